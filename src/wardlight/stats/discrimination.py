"""How well scores rank events above non-events."""

import math
from dataclasses import replace

import numpy as np

from wardlight.base.arrays import Floats, Ints
from wardlight.stats.estimate import (
    Estimate,
    binomial_size,
    holding,
    satterthwaite,
    spread,
    undefined,
    wald,
    wilson,
)
from wardlight.stats.resampling import Ranking
from wardlight.stats.sample import Sample


def discrimination(sample: Sample, ranking: Ranking) -> dict[str, Estimate]:
    """Return the AUROC and average precision of a `sample` with a single fold."""
    return {
        "auroc": estimate_auroc(sample, ranking),
        "auprc": estimate_average_precision(sample, ranking),
    }


def estimate_auroc(sample: Sample, ranking: Ranking) -> Estimate:
    if sample.unranked_reason:
        return undefined(sample.unranked_reason)
    auroc, influence = auroc_influence(sample)
    support = min(sample.class_sizes)
    df = min(satterthwaite(sample.by_patient(influence)), support - 1)
    return _area(auroc, ranking.auroc, support, df)


def estimate_average_precision(sample: Sample, ranking: Ranking) -> Estimate:
    """`sample` must have a single fold; see `Sample.merge_folds`."""
    if sample.lacking:
        return undefined(sample.lacking)
    _, non_events, events = _runs(sample, sample.truth.astype(np.float64))
    precision = np.cumsum(events) / np.cumsum(events + non_events)
    average_precision = float(events @ precision / events.sum())
    support = min(sample.class_sizes)
    return _area(average_precision, ranking.auprc, support, support - 1, biased=True)


def auroc_influence(sample: Sample) -> tuple[float, Floats]:
    """Return the AUROC over within-fold pairs, and each row's influence (DeLong's placements)."""
    concordant = np.empty(len(sample))  # the weight of the other class that each row ranks right
    comparable = np.empty(len(sample))  # the weight of the other class in its fold
    for indices, fold in zip(sample.fold_indices, sample.fold_samples, strict=True):
        lengths, non_events, events = _runs(fold, fold.truth.astype(np.float64))
        events_above = np.cumsum(events) - events / 2
        non_events_below = non_events.sum() - np.cumsum(non_events) + non_events / 2
        concordant[indices] = np.where(
            fold.truth, non_events_below.repeat(lengths), events_above.repeat(lengths)
        )
        comparable[indices] = np.where(fold.truth, non_events.sum(), events.sum())
    non_event_weights = sample.weight * ~sample.truth
    pairs = non_event_weights @ comparable
    auroc = float(non_event_weights @ concordant / pairs)
    sizes = np.maximum(sample.class_sizes, 2)
    scale = np.sqrt(sizes / (sizes - 1)) / pairs
    residuals = (concordant - auroc * comparable) * sample.weight
    return auroc, residuals * np.where(sample.truth, scale[1], scale[0])


def patient_influence(sample: Sample) -> Floats:
    """Each patient's part in the AUROC's error, by patient number; zero without both classes."""
    if sample.unranked_reason:
        return np.zeros(sample.patients.max(initial=-1) + 1)
    return np.bincount(sample.patients, auroc_influence(sample)[1]).astype(np.float64, copy=False)


def delong(bootstrapped: Estimate, first: Floats, second: Floats) -> Estimate:
    """Give a paired difference in AUROC DeLong's interval, from two `patient_influence`s."""
    se = float(np.linalg.norm(first - second))
    return replace(
        bootstrapped, se=se, limits=wald(bootstrapped.value, se, math.inf), method="DeLong"
    )


def case_mix_auroc(sample: Sample) -> Estimate:
    """The AUROC that these risks would reach if they were exactly right."""
    concordant = pairs = 0.0
    for fold in sample.fold_samples:
        _, non_events, events = _runs(fold, fold.score)
        concordant += float(non_events @ (np.cumsum(events) - events / 2))
        pairs += non_events.sum() * events.sum()
    if not pairs:
        return undefined("the risks are all 0 or all 1")
    note = "describes the spread of the risks; no interval"
    return Estimate(concordant / pairs, note=note)


def _runs(sample: Sample, chance: Floats) -> tuple[Ints, Floats, Floats]:
    """For each run of equal scores: its length, and its weight of non-events and of events."""
    ends = sample.tie_ends()
    others, events = sample.weight * (1 - chance), sample.weight * chance
    lengths = np.diff(ends, prepend=0)
    if len(ends) < len(sample):
        others, events = (np.add.reduceat(side, ends - lengths) for side in (others, events))
    return lengths, others, events


def _area(
    value: float, draws: Floats, support: float, df: float, *, biased: bool = False
) -> Estimate:
    value = min(max(float(value), 0.0), 1.0)
    if support < 1.5:
        return Estimate(value, note="no interval: one class rests on a single patient")
    se = spread(draws)
    # Where no resample moves it (a perfect or a constant score), the smaller class bounds it.
    size = binomial_size(value, se if se > 1e-6 else 0.0, support)
    # Average precision runs high where events are few, so the interval moves by the bias seen.
    centre = min(max(2 * value - float(np.nanmean(draws)), 0.0), 1.0) if biased else value
    limits = holding(value, wilson(centre, size, df))
    return Estimate(value, se, limits, "bootstrap", draws.astype(np.float32), support, df)
