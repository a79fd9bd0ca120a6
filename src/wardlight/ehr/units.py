"""Parses units of measurement, as UCUM and laboratories write them."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

# OMOP's `unit_concept_id`, for the units that `parse_unit` knows.
UNIT_CONCEPTS = {
    **{"8840": "mg/dL", "8751": "mg/L", "8713": "g/dL", "8636": "g/L", "8837": "ug/dL"},
    **{"8748": "ug/L", "8817": "ng/dL", "8725": "ng/L", "8845": "pg/mL", "8842": "ng/mL"},
    **{"8753": "mmol/L", "8749": "umol/L", "8736": "nmol/L", "8729": "pmol/L", "9586": "mol/L"},
    **{"9557": "mEq/L", "8647": "/uL", "8784": "/uL", "8785": "/uL", "8888": "/uL"},
    **{"8848": "10*3/uL", "8961": "10*3/uL", "32706": "10*4/uL", "8815": "10*6/uL"},
    **{"9442": "10*6/L", "9444": "10*9/L", "44777588": "10*9/L", "8734": "10*12/L"},
    **{"8554": "%", "8728": "%", "44777604": "L/L", "720868": "fraction", "8523": "ratio"},
    **{"8876": "mmHg", "44777602": "kPa", "9529": "kg", "8504": "g", "8739": "lb"},
    **{"8582": "cm", "9546": "m", "9327": "in", "9330": "in"},
}

_UNSTATED = {"", "0", "unk", "unknown", "none", "null", "n/a", "nomatchingconcept"}
# As OMOP's `concept_name` and some laboratories spell them.
_ABBREVIATIONS = {
    **{"milli": "m", "micro": "u", "deci": "d", "kilo": "k", "nano": "n", "pico": "p"},
    **{"grams?": "g", "moles?": "mol", "equivalents?": "eq", "lit(er|re)s?": "l"},
    **{r"\bper\b": "/", r"/\s*100\s*ml": "/dl", "meters? (of )?mercury( column)?": "mhg"},
}
_PREFIXES = {"": 1, "k": 1e3, "d": 1e-1, "m": 1e-3, "u": 1e-6, "mc": 1e-6, "n": 1e-9, "p": 1e-12}
_PREFIX = "(" + "|".join(_PREFIXES) + ")"
_VOLUME = rf"(?:{_PREFIX}l|(mm3|mm\^3|cmm|cumm|mmcu))"
_CONCENTRATION = re.compile(rf"{_PREFIX}(g|gm|mol|eq)/{_VOLUME}")
_COUNT = re.compile(
    rf"(?:x?(?:10[*^e(]?|e)(3|4|6|9|12)\)?|(k|th|ths|thou|thous|thousand|x?1000))?"
    rf"\.?(?:cells|#)?/{_VOLUME}"
)


class Unit(NamedTuple):
    """Units of one `dimension` convert by the ratio of their `scale`."""

    dimension: str
    scale: float = 1.0


_NAMED_UNITS = {
    **dict.fromkeys(("%", "percent", "pct", "vol%"), Unit("fraction", 0.01)),
    **dict.fromkeys(("l/l", "fraction", "ratio"), Unit("fraction")),
    **dict.fromkeys(("mmhg", "torr"), Unit("pressure")),
    **dict.fromkeys(("lb", "lbs", "lb_av", "lb_us"), Unit("mass", 0.45359237)),
    **dict.fromkeys(("in", "inch", "inches", "in_i", "in_us"), Unit("length", 0.0254)),
    **dict.fromkeys(("gpt/l", "giga/l"), Unit("count/l", 1e9)),
    "kpa": Unit("pressure", 7.500615758),
    "kg": Unit("mass"),
    "g": Unit("mass", 1e-3),
    "m": Unit("length"),
    "cm": Unit("length", 0.01),
    "mg%": Unit("g/l", 0.01),
}


@lru_cache(maxsize=4096)
def normalize_unit(text: str | None) -> str:
    """Return a spelling without case, spaces or brackets, or "" if `text` states no unit."""
    spelling = unicodedata.normalize("NFKC", UNIT_CONCEPTS.get(text or "", text or "")).lower()
    for pattern, abbreviation in _ABBREVIATIONS.items():
        spelling = re.sub(pattern, abbreviation, spelling)
    spelling = re.sub(r"[\s\[\]{}]|\.$", "", spelling).replace("\N{GREEK SMALL LETTER MU}", "u")
    return "" if spelling in _UNSTATED else spelling.replace("\N{MULTIPLICATION SIGN}", "x")


def parse_unit(text: str | None) -> Unit | None:
    """Return None if the unit is unstated or not recognised."""
    spelling = normalize_unit(text)
    if match := _CONCENTRATION.fullmatch(spelling):
        quantity = match[2].replace("gm", "g")
        return Unit(f"{quantity}/l", _PREFIXES[match[1]] / _get_litres(match[3]))
    if match := _COUNT.fullmatch(spelling):
        count = 10 ** int(match[1]) if match[1] else 1000 if match[2] else 1
        return Unit("count/l", count / _get_litres(match[3]))
    return _NAMED_UNITS.get(spelling)


def get_conversion_factor(source: str, target: str) -> float | None:
    """Return what a value in `source` is multiplied by to be in `target`, or None if unknown."""
    if normalize_unit(source) == normalize_unit(target):
        return 1.0
    source_unit = parse_unit(source)
    target_unit = parse_unit(target)
    if target_unit and target_unit.dimension == "count/l" and normalize_unit(source) == "g/l":
        source_unit = parse_unit("giga/L")  # G/L, as a count of cells
    if source_unit and target_unit and source_unit.dimension == target_unit.dimension:
        return float(f"{source_unit.scale / target_unit.scale:.12g}")
    return None


def _get_litres(prefix: str | None) -> float:
    """`prefix` is None for a cubic millimetre."""
    return _PREFIXES["u" if prefix is None else prefix]
