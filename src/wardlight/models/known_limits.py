"""Limits of quantities that have the same possible values in every study."""

import re

from wardlight.tables.names import snake_case

MAX_AGE = 125

_MIN_ADULT_AGE = 18
_AGE_NAME = re.compile(r"(^|_)age(yrs?|years?|at[a-z]+)?(_|$)")
_OTHER_AGE_UNIT = re.compile(r"hour|day|week|month|gest")
# Wide enough for age-adjusted and reweighted versions of each index.
_INDEX_LIMITS = {"charlson": (0, 50), "elixhauser": (-100, 300), "lace": (0, 20)}
_INDEX_NAME = re.compile(
    rf"({'|'.join(_INDEX_LIMITS)})(?:_(?:comorbidity|index|score|count|2011))*"
)


def is_named_age_in_years(name: str) -> bool:
    words = snake_case(name)
    return bool(_AGE_NAME.search(words)) and not _OTHER_AGE_UNIT.search(words)


def get_known_limits(name: str, median: float | None) -> tuple[float, float] | None:
    """Return the minimum and maximum of the column `name`, if it is an adult's age or an index.

    `median` is that of the training rows, if known. It rules out a centred or rescaled column.
    """
    if is_named_age_in_years(name):
        return (0, MAX_AGE) if median is not None and _MIN_ADULT_AGE <= median <= MAX_AGE else None
    if not (match := _INDEX_NAME.fullmatch(snake_case(name))):
        return None
    low, high = _INDEX_LIMITS[match[1]]
    is_rescaled = median is not None and not (low <= median <= high and median % 1 == 0)
    return None if is_rescaled else (low, high)
