"""Detects a survival table's follow-up time, which ends at the event and so reveals it."""

import math
import re
from typing import Literal

import numpy as np
import polars as pl

from wardlight.base.arrays import Floats
from wardlight.tables.names import snake_case

FOLLOW_UP_TIME = "a follow-up time"

_UNIT = "(time|hours?|days?|weeks?|months?|mos?|years?|yrs?)"
_ENDPOINT = "(follow_?up|fup?|(overall_)?surv(ival)?|os|pfs|dfs|rfs|efs|event|censor(ing)?)"
_FOLLOW_UP_NAME = re.compile(
    rf"{_ENDPOINT}_?{_UNIT}(_\w+)?|(person_?|p)years|lenfol|tte"
    rf"|{_UNIT}_(of_|to_|until_)?({_ENDPOINT}|followed|observed|survived|death|last_\w+)(_{_UNIT})?"
)
_DURATION_NAME = re.compile(
    rf"t|(\w_?|obs_?)?{_UNIT}|(time|duration)(_in)?_{_UNIT}|duration|t?stop|{_ENDPOINT}"
)

_MIN_DISTINCT_VALUES = 10
_MIN_CLASS_SIZE = 10
_MAX_CLASS_SIZE = 20_000
_MIN_AUROC = 0.57

Evidence = Literal["name", "distribution"]


def detect_follow_up_time(values: pl.Series, truth: pl.Series) -> Evidence | None:
    """Return what shows that `values` are the time to an event or to censoring, if anything does.

    A name is conclusive. A distribution is not, since a protective measurement can share it.
    """
    name = snake_case(values.name)
    if not values.dtype.is_numeric() or "age" in name.split("_"):
        return None
    events, non_events = (_sample_sorted(values.filter(side)) for side in (truth, ~truth))
    times = np.concatenate([events, non_events])
    # Values up to 1 may be a predicted probability of survival.
    if len(np.unique(times)) < _MIN_DISTINCT_VALUES or times.max() <= 1:
        return None
    if _FOLLOW_UP_NAME.fullmatch(name):
        return "name"
    # A negative code, such as -1 for survivors, is not a time.
    events, non_events = (side[side >= 0] for side in (events, non_events))
    if min(len(events), len(non_events)) < _MIN_CLASS_SIZE:
        return None
    ranks = (np.searchsorted(events, non_events, side) for side in ("left", "right"))
    auroc = sum(each.mean() for each in ranks) / (2 * len(events))
    if auroc < 0.5 + 3 * math.sqrt((1 / len(events) + 1 / len(non_events)) / 12):
        return None
    if _DURATION_NAME.fullmatch(name):
        return "name"
    is_complete = times.min() >= 0 and 4 * values.null_count() <= len(values)
    if is_complete and auroc >= _MIN_AUROC and _has_survival_shape(events, non_events):
        return "distribution"
    return None


def _has_survival_shape(events: Floats, non_events: Floats) -> bool:
    """Return whether events start near zero, and non-events are followed up to a bound."""
    # A rating scale has events at its bounds.
    if np.mean(events == 0) > 0.15 or np.mean(events == max(events[-1], non_events[-1])) > 0.1:
        return False
    q02, q10, median, q90, q98 = np.quantile(non_events, [0.02, 0.1, 0.5, 0.9, 0.98])
    if np.quantile(events, 0.1) > 0.5 * median:
        return False
    # Censoring starts late, so that most events precede nearly all of it.
    if q10 >= 0.4 * median and np.mean(events < q02) >= 0.6:
        return True
    # Most non-events reach a fixed end of follow-up, which few events do.
    if q98 - median <= 0.35 * (median - q02) and np.mean(events >= median) <= 0.05:
        return True
    # A laboratory value has a long upper tail, with some events in it.
    if q98 - median > 2.5 * (median - q02) or np.mean(events > (q90 + q98) / 2) > 0.03:
        return False
    # The number at risk falls with time, whereas a measurement's density is bell-shaped or flat.
    times = np.concatenate([events, non_events])
    quarters = np.histogram(times, bins=4, range=(0, q98))[0]
    event_share = len(events) / len(times)
    is_falling = quarters[:2].sum() >= (0.5 + event_share / 8) * quarters.sum()
    return bool(is_falling and quarters[0] >= 0.8 * quarters[1:].max())


def _sample_sorted(values: pl.Series) -> Floats:
    ordered = np.sort(values.drop_nulls().to_numpy())
    return ordered[:: len(ordered) // _MAX_CLASS_SIZE + 1]
