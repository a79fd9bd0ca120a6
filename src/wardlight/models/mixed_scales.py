"""Detecting a score column in which some rows run from 0 to 1 and others from 0 to 100."""

import numpy as np

from wardlight.base.arrays import Bools, Floats
from wardlight.stats.discrimination import auroc_influence
from wardlight.stats.sample import Sample

MAX_SENTINELS = 2  # distinct codes for a missing score, such as -1

_SPLIT_POINTS = np.arange(-1.0, 0.51, 0.125)  # log10 of a score
_WINDOW = 0.5  # in log10
_MIN_Z = 2.5
_RESCALING_POINTS = (1.0, 0.3, 0.1)
_MAX_SAMPLE_SIZE = 50_000
_MIN_AUROC_Z = 3.0
_MIN_GAIN_Z = 3.0
_MIN_GAIN_Z_IF_ALIKE = 1.0
_MAX_DISTANCE = 0.5  # Kolmogorov-Smirnov
_MIN_JUMP = 5.0
_MAX_SPREAD_RATIO = 4.0
_MAX_DECIMALS = 8
_MIN_GROUP_SIZE = 3


def has_mixed_scales(scores: Floats, events: Bools | None = None) -> bool:
    """Return whether `scores` form two groups that have one distribution, a factor of 100 apart.

    A biomarker or a percentage that passes smoothly through 1 forms one group. NaN is ignored.
    """
    is_in_range = (scores >= 0) & (scores <= 100)
    if len(np.unique(scores[~is_in_range & np.isfinite(scores)])) > MAX_SENTINELS:
        return False
    scores = scores[is_in_range]
    if not (scores > 1).any():
        return False
    logs = np.sort(np.log10(scores[scores > 0]))
    if len(np.unique(logs[logs < 0])) < 3:  # points, perhaps with halves
        return False
    if _has_two_precisions(scores) or _has_separate_tail(logs):
        return True
    if events is not None and any(
        _improves_when_rescaled(scores, events[is_in_range], split) for split in _RESCALING_POINTS
    ):
        return True
    return any(
        _has_trough(logs, split) and _are_alike(logs[logs <= split], logs[logs > split] - 2)
        for split in _SPLIT_POINTS
    )


def _improves_when_rescaled(scores: Floats, events: Bools, split: float) -> bool:
    """Return whether dividing the scores above `split` by 100 raises the AUROC.

    That restores the order of a mixture, and scrambles the order of one scale.
    """
    stride = len(scores) // _MAX_SAMPLE_SIZE + 1
    scores = scores[::stride]
    events = events[::stride]
    is_high = scores > split
    groups = [scores[~is_high & (scores > 0)], scores[is_high] / 100]
    if min(map(len, (*groups, scores[events], scores[~events]))) < _MIN_GROUP_SIZE:
        return False
    excess, influence = _measure_discrimination(np.where(is_high, scores / 100, scores), events)
    if excess < _MIN_AUROC_Z * np.linalg.norm(influence):
        return False
    original_excess, original_influence = _measure_discrimination(scores, events)
    are_alike = _are_alike(*(np.sort(np.log10(group)) for group in groups))
    min_z = _MIN_GAIN_Z_IF_ALIKE if are_alike else _MIN_GAIN_Z
    return bool(excess - original_excess > min_z * np.linalg.norm(influence - original_influence))


def _measure_discrimination(scores: Floats, events: Bools) -> tuple[float, Floats]:
    """Return the AUROC's distance from 0.5, in either direction, and each row's influence on it."""
    sample = Sample.ranked(events, scores)
    auroc, influence = auroc_influence(sample)
    return abs(auroc - 0.5), np.sign(auroc - 0.5) * np.bincount(sample.patients, influence)


def _has_two_precisions(scores: Floats) -> bool:
    """Return whether scores just below 1 have two more decimals than those just above it.

    Rounding one scale, to decimals or to significant figures, makes a difference of at most one.
    """
    below = scores[(scores > 0.1) & (scores < 1)]
    above = scores[(scores > 1) & (scores < 10)]
    if min(len(np.unique(below)), len(np.unique(above))) < _MIN_GROUP_SIZE:
        return False
    decimals_above = _count_decimals(above)
    return decimals_above < _MAX_DECIMALS - 2 and _count_decimals(below) >= decimals_above + 2


def _count_decimals(scores: Floats) -> int:
    """Return the number of decimals that is enough for nine scores in ten."""
    for decimals in range(_MAX_DECIMALS):
        if np.mean(np.abs(scores - scores.round(decimals)) < 1e-9) >= 0.9:
            return decimals
    return _MAX_DECIMALS


def _has_separate_tail(logs: Floats) -> bool:
    """Return whether a few scores above 1 lie far beyond all the others, which are fractions."""
    fractions = logs[logs <= 0]
    percentages = logs[logs > 0]
    if not _MIN_GROUP_SIZE <= len(percentages) <= len(logs) / 10:
        return False
    jump = np.median(percentages) - np.quantile(fractions, 0.99)
    return bool(jump > np.log10(_MIN_JUMP)) and _are_alike(fractions, percentages - 2)


def _has_trough(logs: Floats, split: float) -> bool:
    """Return whether the window at `split` has significantly fewer scores than one on each side."""
    offsets = np.arange(_WINDOW, 2.01, _WINDOW / 4)
    trough = _count_near(logs, np.array([split]))[0]
    peak = min(_count_near(logs, split - offsets).max(), _count_near(logs, split + offsets).max())
    return bool(peak > 1.25 * trough and peak - trough > _MIN_Z * np.sqrt(peak + trough))


def _count_near(logs: Floats, centres: Floats) -> Floats:
    upper = np.searchsorted(logs, centres + _WINDOW / 2)
    return (upper - np.searchsorted(logs, centres - _WINDOW / 2)).astype(np.float64)


def _are_alike(first: Floats, second: Floats) -> bool:
    """Compare two sorted samples, allowing for another case mix and for sampling error."""
    spreads = [np.subtract(*np.quantile(sample, [0.8, 0.2])) for sample in (first, second)]
    if max(spreads) > _MAX_SPREAD_RATIO * min(spreads):
        return False
    pooled = np.concatenate([first, second]) + 1e-9
    shares = [np.searchsorted(sample, pooled) / len(sample) for sample in (first, second)]
    tolerance = max(_MAX_DISTANCE, 1.5 / np.sqrt(min(len(first), len(second))))
    return bool(np.abs(shares[0] - shares[1]).max() < tolerance)
