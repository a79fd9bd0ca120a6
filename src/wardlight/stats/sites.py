"""Random-effects summaries over held-out sites, as estimates that can be tested and compared."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from wardlight.stats.estimate import FEWEST_PATIENTS, Estimate, mapped, spread, wald
from wardlight.stats.pooling import METHOD, random_effects
from wardlight.stats.sample import Sample
from wardlight.stats.scales import IDENTITY, Scale

Sites = tuple[int, ...]  # the fold numbers in one stratum

_MIN_OBSERVED_SUPPORT = 5  # effective patients in each class, for a usable variance
_MIN_SE = 1e-7  # above the rounding error of single-precision resamples


def split_sites(sample: Sample) -> dict[Sites, Sample]:
    """Return a stratum for each large site (fold), and one for the small sites together.

    A small site's estimate and variance are correlated or undefined, which would bias the summary.
    Size is the count that the overall outcome rate implies, since selecting sites by their own
    events would select those with high O/E. If the small sites together are small, they join the
    next smallest site. If they hold most rows, there are no strata.
    """
    if sample.folds is None or sample.lacking:
        return {}
    support_per_row = min(sample.class_sizes) / len(sample)

    def is_small(rows: Sample) -> bool:
        is_short = len(rows) * support_per_row < FEWEST_PATIENTS - 1e-9
        return is_short or min(rows.class_sizes) < _MIN_OBSERVED_SUPPORT - 1e-9

    site_numbers = (int(sample.folds[indices[0]]) for indices in sample.fold_indices)
    sites = dict(zip(site_numbers, sample.fold_samples, strict=True))
    large = [number for number, site in sites.items() if not is_small(site)]
    rest = sample.where(~np.isin(sample.folds, large))
    if 2 * len(rest) > len(sample):
        return {}
    if len(rest) and is_small(rest):
        large.remove(min(large, key=lambda number: len(sites[number])))
        rest = sample.where(~np.isin(sample.folds, large))
    strata: dict[Sites, Sample] = {(number,): sites[number] for number in large}
    if len(rest):
        strata[tuple(number for number in sites if number not in large)] = rest
    return strata


def summarize_strata(strata: Mapping[Sites, Estimate], scale: Scale) -> Estimate | None:
    """Return the random-effects mean on `scale`, or None unless two strata have a variance."""
    points = [
        (estimate, point) for estimate in strata.values() if (point := _transform(estimate, scale))
    ]
    if len(points) < 2:
        return None
    if scale is not IDENTITY and {round(estimate.value, 9) for estimate, _ in points} in ({0}, {1}):
        return None  # a share of 0 or 1 at every site stands, with no continuity correction
    values, variances = np.array([point for _, point in points]).T
    summary = random_effects(values, variances)
    value = float(scale.back(summary.mean))
    se = summary.se * scale.stretch(value)
    df = len(points) - 1
    # Contrasts without common strata use the resamples, so these are scaled to `se`.
    deviations = sum(
        np.nan_to_num(estimate.draws - estimate.value) / (variance + summary.tau**2)
        for estimate, (_, variance) in points
    )
    draws = np.asarray(value + deviations * se / (spread(np.asarray(deviations)) or math.inf))
    lower, upper = (float(scale.back(limit)) for limit in summary.prediction)
    omitted_count = len(strata) - len(points)
    return Estimate(
        value,
        se,
        mapped(wald(summary.mean, summary.se, df), scale.back),
        f"{METHOD}; scale: {scale.name}",
        draws.astype(np.float32),
        sum(estimate.support for estimate, _ in points),
        df,
        note=f"sites without an estimate left out: {omitted_count}" if omitted_count else "",
        strata=strata,
        prediction=(lower, upper),
    )


def combine_strata(
    combine: Callable[..., Estimate], *summaries: Estimate, scale: Scale = IDENTITY
) -> Estimate | None:
    """Apply `combine` within each stratum and summarize; None unless the strata are the same."""
    keys = summaries[0].strata.keys()
    if not keys or any(summary.strata.keys() != keys for summary in summaries):
        return None
    strata = {sites: combine(*(summary.strata[sites] for summary in summaries)) for sites in keys}
    # Two models with one ranking differ by exactly 0 at a site, which must not outweigh the others.
    errors = [estimate.se for estimate in strata.values() if estimate.se > _MIN_SE]
    min_se = min(errors, default=_MIN_SE)
    floored = {
        sites: replace(estimate, se=min_se) if estimate.se < min_se else estimate
        for sites, estimate in strata.items()
    }
    return summarize_strata(floored, scale)


def _transform(estimate: Estimate, scale: Scale) -> tuple[float, float] | None:
    if not math.isfinite(estimate.value + estimate.se):
        return None
    lower, upper = estimate.interval
    return scale.place(
        {"estimate": estimate.value, "se": estimate.se, "lower": lower, "upper": upper}
    )
