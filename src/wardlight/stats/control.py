"""Control limits around a baseline that is itself an estimate."""

import math
from dataclasses import dataclass

import numpy as np

from wardlight.stats import calibration
from wardlight.stats.contrasts import difference
from wardlight.stats.discrimination import auroc_influence
from wardlight.stats.estimate import Estimate, binomial_size, satterthwaite, undefined, wilson
from wardlight.stats.sample import Sample


@dataclass(frozen=True)
class Limits:
    lower: float = math.nan
    upper: float = math.nan

    def exclude(self, value: float) -> bool:
        return value < self.lower or value > self.upper


def charted(metric: str, sample: Sample) -> Estimate:
    """The AUROC or a measure of calibration. None is resampled, since a chart needs many."""
    if metric != "auroc":
        return calibration.unresampled(metric, sample)
    if sample.lacking:
        return undefined(sample.lacking)
    area, influence = auroc_influence(sample)
    area, influence = min(max(area, 0.0), 1.0), sample.by_patient(influence)
    se, support = float(np.linalg.norm(influence)), min(sample.class_sizes)
    df = min(satterthwaite(influence), support - 1)
    limits = wilson(area, binomial_size(area, se, support), df)
    return Estimate(area, se, limits, "DeLong", support=support, df=df)


def control_limits(now: Estimate, baseline: Estimate, z: float, tolerance: float) -> Limits:
    """`now` is outside them if it differs from `baseline` at `z`, and by over `tolerance`."""
    change = difference(now, baseline)
    if not change.testable:
        return Limits()
    lower, upper = change.limits(z)
    return Limits(
        baseline.value - max(upper - change.value, tolerance),
        baseline.value + max(change.value - lower, tolerance),
    )
