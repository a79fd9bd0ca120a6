"""Whether risks mean what they say.

Each metric is linearised: its estimate comes with every row's influence on it. The squares of the
patients' influences add up to the clustered sandwich variance, and a resample only reweights them,
so nothing is refitted.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from wardlight.base.arrays import Floats, Singles
from wardlight.stats.estimate import (
    Estimate,
    Limits,
    binomial_size,
    jeffreys,
    mapped,
    satterthwaite,
    student,
    undefined,
    wald,
)
from wardlight.stats.logistic import fit_logistic
from wardlight.stats.resampling import Resampler
from wardlight.stats.sample import Sample
from wardlight.stats.saturation import is_saturated
from wardlight.stats.smoothing import CalibrationCurve, smooth

METRICS = ("brier", "scaled_brier", "oe_ratio", "calibration_intercept", "calibration_slope", "ici")
SEPARATED = "the scores separate the classes, so no finite fit exists"
_MIN_MEAN_RISK = 1e-30  # below this, observed over expected overflows single precision


@dataclass(frozen=True)
class Linearised:
    value: float
    influence: Floats  # by row
    support: float
    shape: Callable[[float, float], Limits]  # from the standard error and its degrees of freedom
    note: str = ""


def calibration(
    sample: Sample, resampler: Resampler
) -> tuple[dict[str, Estimate], CalibrationCurve | None]:
    metrics: dict[str, Estimate] = {}
    pending: dict[str, tuple[Linearised, float, float]] = {}
    columns: list[Singles] = []
    for name, linearise in zip(METRICS, _LINEARISERS, strict=False):
        metric = linearise(sample)
        if isinstance(metric, str):
            metrics[name] = undefined(metric)
            continue
        influence = sample.by_patient(metric.influence)
        pending[name] = metric, float(np.linalg.norm(influence)), satterthwaite(influence)
        columns.append(influence.astype(np.float32))
    smoothed = None if sample.lacking else smooth(sample)
    if smoothed:
        smoother, fit = smoothed
        distance, case_mix = _mean(sample, np.abs(fit.fitted - sample.score))
        columns += [sample.by_patient(c).astype(np.float32) for c in (case_mix, *fit.influence)]

    patients = sample.numbering[0]
    moves = resampler.deviations(patients, np.stack(columns, axis=1))
    for (name, (metric, se, df)), move in zip(pending.items(), moves, strict=False):
        metrics[name] = _finished(metric, se, df, move, len(patients))
    curve = None
    metrics["ici"] = undefined(sample.lacking or "no curve can be fitted to these scores")
    if smoothed:
        curve = CalibrationCurve.of(sample, smoother, moves[len(pending) + 1 :].copy())
        metrics["ici"] = curve.ici(sample, fit.fitted, distance, moves[len(pending)])
    return {name: metrics[name] for name in METRICS}, curve


def unresampled(name: str, sample: Sample) -> Estimate:
    """One metric other than the ICI, for uses that pair it with no other."""
    metric = _LINEARISERS[METRICS.index(name)](sample)
    if isinstance(metric, str):
        return undefined(metric)
    influence = sample.by_patient(metric.influence)
    se, df = float(np.linalg.norm(influence)), satterthwaite(influence)
    return _finished(metric, se, df, np.full(1, np.nan, np.float32), len(influence))


def _finished(metric: Linearised, se: float, df: float, move: Singles, patients: int) -> Estimate:
    draws = np.float32(metric.value) + move
    if patients < 2:
        return Estimate(metric.value, draws=draws, note="no interval: a single patient")
    limits = metric.shape(se, min(df, patients - 1))
    return Estimate(
        metric.value, se, limits, "sandwich", draws, metric.support, df, note=metric.note
    )


def _mean(sample: Sample, values: Floats) -> tuple[float, Floats]:
    shares = sample.weight / sample.weight.sum()
    mean = float(shares @ values)
    return mean, shares * (values - mean)


def _brier(sample: Sample) -> Linearised:
    value, influence = _mean(sample, (sample.truth - sample.score) ** 2)
    patients = sample.effective_patients()

    def shape(se: float, df: float) -> Limits:
        # With no event seen, the rows' own spread says nothing of what one would cost.
        size = patients if sample.lacking else binomial_size(value, se, patients)
        return jeffreys(value, size, df)

    return Linearised(value, influence, min(sample.class_sizes), shape)


def _scaled_brier(sample: Sample) -> Linearised | str:
    if sample.lacking:
        return sample.lacking
    brier, brier_influence = _mean(sample, (sample.truth - sample.score) ** 2)
    rate, rate_influence = _mean(sample, sample.truth.astype(np.float64))
    null = rate * (1 - rate)
    value = 1 - brier / null
    influence = (brier / null * (1 - 2 * rate) * rate_influence - brier_influence) / null
    support = min(sample.class_sizes)

    def shape(se: float, df: float) -> Limits:
        return mapped(wald(value, se, min(df, support - 1)), lambda limit: min(limit, 1.0))

    return Linearised(value, influence, support, shape)


def _oe_ratio(sample: Sample) -> Linearised | str:
    rate, rate_influence = _mean(sample, sample.truth.astype(np.float64))
    expected, expected_influence = _mean(sample, sample.score)
    if expected < _MIN_MEAN_RISK:
        return "every risk is 0"
    value, patients = rate / expected, sample.effective_patients()
    rate_se = float(np.linalg.norm(sample.by_patient(rate_influence))) / expected

    def shape(se: float, df: float) -> Limits:
        # A binomial interval can hold no more than the outcome rate's own variance. Where nearly
        # all rows are events, the rest comes from the expected count, and is added by MOVER.
        size = binomial_size(rate, min(se, rate_se) * expected, patients)
        rate_limits = mapped(jeffreys(min(rate, 1.0), size, df), lambda limit: limit / expected)
        excess_se = math.sqrt(max(se**2 - rate_se**2, 0.0))

        def limits(z: float) -> tuple[float, float]:
            excess_arm = student(z, df) * excess_se
            below, above = (math.hypot(end - value, excess_arm) for end in rate_limits(z))
            return max(value - below, 0.0), value + above

        return limits

    influence = (rate_influence - value * expected_influence) / expected
    return Linearised(value, influence, _count_support(sample, expected), shape)


def _intercept(sample: Sample) -> Linearised | str:
    inner = _Inner(sample)
    if inner.lacking:
        return inner.lacking
    rows = inner.sample
    fit = fit_logistic(np.ones((1, len(rows))), rows.truth, rows.weight, logit(rows.score))
    if fit is None:
        return SEPARATED
    value, patients = float(fit.coefficients[0]), rows.effective_patients()
    rate = float(np.average(rows.truth, weights=rows.weight))

    def shape(se: float, df: float) -> Limits:
        """The skew of the event rate's own interval, on the logit."""
        size = binomial_size(rate, se * rate * (1 - rate), patients)
        shift = value - float(logit(rate))
        return mapped(jeffreys(rate, size, df), lambda limit: shift + logit(limit))

    support = _count_support(rows, float(np.average(rows.score, weights=rows.weight)))
    return Linearised(value, inner.spread_out(fit.influence[0]), support, shape, inner.note)


def _slope(sample: Sample) -> Linearised | str:
    inner = _Inner(sample)
    if inner.lacking:
        return inner.lacking
    rows = inner.sample
    if rows.score[0] == rows.score[-1]:
        return "the risks are all the same"
    position = logit(rows.score)
    design = np.stack([np.ones(len(rows)), position - position.mean()])
    fit = fit_logistic(design, rows.truth, rows.weight, position)
    if fit is None:
        return SEPARATED
    value, support = 1 + float(fit.coefficients[1]), min(rows.class_sizes)

    def shape(se: float, df: float) -> Limits:
        return wald(value, se, min(df, support - 1))

    return Linearised(value, inner.spread_out(fit.influence[1]), support, shape, inner.note)


def _count_support(sample: Sample, expected: float) -> float:
    """Few events are still evidence where many were expected."""
    patients = sample.effective_patients()
    others, events = sample.class_sizes
    return min(max(events, patients * expected), max(others, patients * (1 - expected)))


class _Inner:
    """The rows whose risk has a logit."""

    def __init__(self, whole: Sample) -> None:
        self.kept = ~is_saturated(whole.score)
        left_out = len(whole) - int(self.kept.sum())
        self.sample = whole.where(self.kept) if left_out else whole
        self.note = f"scores of exactly 0 or 1 left out: {left_out}" if left_out else ""
        self.lacking = whole.lacking
        if not self.lacking and self.sample.lacking:
            self.lacking = "too few scores lie strictly between 0 and 1"

    def spread_out(self, influence: Floats) -> Floats:
        """The influence of every row; those left out have none."""
        everywhere = np.zeros(len(self.kept))
        everywhere[self.kept] = influence
        return everywhere


_LINEARISERS = (_brier, _scaled_brier, _oe_ratio, _intercept, _slope)
