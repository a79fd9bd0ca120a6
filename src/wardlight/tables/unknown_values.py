"""Common spellings of "unknown", for open vocabularies such as labels and treatments.

A binary outcome does not depend on this list: `non_events` accepts only what it recognises.
"""

import re

_UNKNOWN = re.compile(
    r"[\W_]+|unk|u|nk|nd|nr|tbd|ltfu|lost|censored|pending|missing|withdrawn|withdrew|refused"
    r"|declined|indeterminate|inconclusive|(other\W+)?unknown(\W.*)?|lost to .*|unable to .*"
    r"|un(clear|certain|sure|determined|specified|available|recorded|documented|labell?ed|read)"
    r"|not (yet )?(known|recorded|stated|available|documented|assessed|reported|specified|reviewed)"
    r"|no (data|information|answer|record)|do(n'?t| not) know|unbekannt|inconnue?|desconocid[oa]"
)


def may_mean_unknown(value: str) -> bool:
    return _UNKNOWN.fullmatch(value.strip().lower().replace("_", " ")) is not None
