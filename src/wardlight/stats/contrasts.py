"""Estimates made from other estimates: gaps between groups, differences between models."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from wardlight.base.arrays import Floats
from wardlight.stats.discrimination import delong
from wardlight.stats.estimate import Estimate, binomial_size, spread, undefined, wald, wilson
from wardlight.stats.scales import get_scale
from wardlight.stats.sites import combine_strata


def difference(
    first: Estimate, second: Estimate, *, times: float = 1.0, correlation: float = 0.0
) -> Estimate:
    """`first` minus `times` `second`, keeping the skew of both intervals.

    This is the method of variance estimates recovery; for two rates it is Newcombe's interval.
    """
    if lacking := _lacking(first, second):
        return lacking
    value = first.value - times * second.value

    def joint(a: float, b: float) -> float:
        return math.sqrt(max(a * a + b * b - 2 * correlation * a * b, 0.0))

    def limits(z: float) -> tuple[float, float]:
        down, up = (abs(limit - first.value) for limit in first.limits(z))
        ends = sorted(times * (limit - second.value) for limit in second.limits(z))
        return value - joint(down, ends[1]), value + joint(up, -ends[0])

    return Estimate(
        value,
        joint(first.se, abs(times) * second.se),
        limits,
        "MOVER",
        first.draws - np.float32(times) * second.draws,
        support=min(first.support, second.support),
        df=min(first.df, second.df),
        grain=math.hypot(first.grain, times * second.grain),
    )


def gap(group: Estimate, reference: Estimate, *, overlap: bool, times: float = 1.0) -> Estimate:
    """A difference between two sets of rows, which `overlap` if a patient is in both.

    It uses all sites' rows together: with few sites, a random-effects interval excludes no gap.
    """
    group = group.unstratified or group
    reference = reference.unstratified or reference
    if group.within_folds and reference.within_folds:
        combine = partial(gap, overlap=overlap, times=times)
        pooled = combine(replace(group, within_folds=None), reference)
        return replace(pooled, within_folds=combine(group.within_folds, reference.within_folds))
    correlation = 0.0
    if overlap and group.defined and reference.defined:
        a, b = spread(group.draws), spread(reference.draws)
        if a > 0 and b > 0:
            shared = (a * a + b * b - spread(group.draws - reference.draws) ** 2) / (2 * a * b)
            correlation = math.copysign(1, times) * float(np.clip(shared, -1, 1))
    return difference(group, reference, times=times, correlation=correlation)


def align_folds(first: Estimate, second: Estimate) -> tuple[Estimate, Estimate]:
    """Return both estimates within folds, unless both are of fixed scores."""
    if first.within_folds and second.within_folds:
        return first, second
    return first.within_folds or first, second.within_folds or second


def paired(first: Estimate, second: Estimate) -> Estimate:
    """A difference between two models on the same rows."""
    first, second = align_folds(first, second)
    if lacking := _lacking(first, second):
        return lacking
    if summary := combine_strata(paired, first, second):
        return summary
    if max(first.se, second.se) < 1e-6 and not first.grain:
        return difference(first, second)  # no resample moves a perfect or a constant score
    value, draws = first.value - second.value, first.draws - second.draws
    # As if each model were right once more where the other is wrong (Bonett and Price), so that
    # two rates that happen to agree do not look certain to.
    se = math.hypot(spread(draws), first.grain, second.grain)
    df, support = min(first.df, second.df), min(first.support, second.support)
    return Estimate(value, se, wald(value, se, df), "paired bootstrap", draws, support, df)


def auroc_lead(first: Estimate, second: Estimate, *influences: Floats) -> Estimate:
    """A paired difference in AUROC, with DeLong's error from the two `patient_influence`s."""
    lead = paired(first, second)
    if first.strata or lead.method == "MOVER" or not math.isfinite(lead.se):
        return lead
    return delong(lead, *influences)


def largest_size(first: Estimate, second: Estimate, *, times: float = 1.0) -> Estimate:
    """`times` the larger absolute value, with an interval that is valid at zero too."""
    if lacking := _lacking(first, second):
        return lacking

    def limits(z: float) -> tuple[float, float]:
        either = -float(ndtri(ndtr(-z) / 2))  # each part gets a chance to exclude zero
        lower = max(max(low, -high) for low, high in (p.limits(either) for p in parts))
        upper = max(max(-low, high) for low, high in (p.limits(z) for p in parts))
        return (times * lower, times * upper) if bounded else (math.nan, math.nan)

    parts, bounded = (first, second), math.isfinite(first.se + second.se)
    larger = max(parts, key=lambda part: abs(part.value))
    return Estimate(
        times * abs(larger.value),
        times * larger.se,
        limits,
        "MOVER",
        np.float32(times) * np.maximum(np.abs(first.draws), np.abs(second.draws)),
        support=min(first.support, second.support),
        df=min(first.df, second.df),
        grain=times * max(first.grain, second.grain),
        least=0.0,
    )


def odds_gaps(
    sensitivity: Estimate, specificity: Estimate, *, overlap: bool
) -> tuple[Estimate, Estimate]:
    """The larger and the mean of the absolute gaps in the true and false positive rates."""
    # |a| + |b| is the larger of |a + b| and |a - b|.
    both_ways = (gap(sensitivity, specificity, overlap=overlap, times=sign) for sign in (1, -1))
    return largest_size(sensitivity, specificity), largest_size(*both_ways, times=0.5)


def mean_of(areas: Sequence[Estimate], *, is_many: bool = False) -> Estimate:
    """The mean of several estimates between 0 and 1 from the same rows.

    Where there are many, the weakest does not decide how well the mean is known.
    """
    if lacking := _lacking(*areas):
        return lacking
    if summary := combine_strata(
        lambda *parts: mean_of(parts, is_many=is_many), *areas, scale=get_scale("auroc")
    ):
        return summary
    if all(area.within_folds for area in areas):
        pooled = mean_of([replace(area, within_folds=None) for area in areas], is_many=is_many)
        within_folds = mean_of([area.within_folds or area for area in areas], is_many=is_many)
        return replace(pooled, within_folds=within_folds)
    value = sum(area.value for area in areas) / len(areas)
    draws = np.mean(np.broadcast_arrays(*(area.draws for area in areas)), axis=0)
    se, weakest = spread(draws), min(areas, key=lambda area: area.support)
    if not weakest.support:
        return Estimate(value, note=weakest.note)
    if is_many:
        variances, dfs = np.array([(area.se**2, max(area.df, 1)) for area in areas]).T
        df = variances.sum() ** 2 / (variances**2 / dfs).sum() if se > 1e-6 else weakest.df
        weakest = replace(weakest, df=df, support=max(weakest.support, df))
    limits = wilson(value, binomial_size(value, se, weakest.support), weakest.df)
    return Estimate(
        value, se, limits, weakest.method, draws, weakest.support, weakest.df, note=weakest.note
    )


def resamples_won(first: Estimate, second: Estimate) -> tuple[float, int]:
    """In how many resamples `first` is higher, a tie counting half, and of how many."""
    lead = first.draws - second.draws
    lead = lead[np.isfinite(lead)]
    return float((np.sign(lead) + 1).sum(dtype=np.float64) / 2), len(lead)


def win_ratio(won: float, total: int) -> float:
    """The DREAM Challenge's "Bayes factor". After a clean sweep it is a bound, not infinity."""
    return max(won, 1) / max(total - won, 1)


def percentile_p_value(won: float, total: int, df: float) -> float:
    """Two-sided. Resamples spread too little where few patients dominate, so tails widen to t's."""
    z = ndtri(min((min(won, total - won) + 1) / (total + 1), 0.5))
    df = min(max(df, 1.0), 1e9)
    return 2 * float(stdtr(df, z * math.sqrt(df / (df + 1))))


def _lacking(*parts: Estimate) -> Estimate | None:
    return next((undefined(part.note) for part in parts if not part.defined), None)
