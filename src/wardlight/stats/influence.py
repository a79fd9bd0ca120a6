"""Estimates that carry each patient's influence, so that any contrast of them has its variance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import fdtrc

from wardlight.base.arrays import Floats, Ints
from wardlight.stats.estimate import Estimate, mapped, satterthwaite, wald
from wardlight.stats.sample import effective_size

METHOD = "influence function"


@dataclass(frozen=True, eq=False)
class Influenced:
    value: float
    influence: Floats  # by patient; the sum of its squares is the variance
    support: float  # the effective patients that it rests on

    def __sub__(self, other: Self) -> Self:
        support = min(self.support, other.support)
        return type(self)(self.value - other.value, self.influence - other.influence, support)

    def log(self) -> Self:
        return type(self)(math.log(self.value), self.influence / self.value, self.support)

    def estimate(self) -> Estimate:
        se, df = float(np.linalg.norm(self.influence)), satterthwaite(self.influence)
        return Estimate(
            self.value, se, wald(self.value, se, df), METHOD, support=self.support, df=df
        )

    def exp_estimate(self) -> Estimate:
        """Of a ratio, where this is its logarithm."""
        log, ratio = self.estimate(), math.exp(self.value)
        limits = mapped(log.limits, lambda limit: math.exp(min(limit, 700)))
        return Estimate(ratio, ratio * log.se, limits, METHOD, support=self.support, df=log.df)


def by_patient(values: Floats, patients: Ints, count: int = 0) -> Floats:
    return np.bincount(patients, values, count).astype(np.float64, copy=False)


def kish(weights: Floats, patients: Ints) -> float:
    return effective_size(by_patient(weights, patients))


def mean(values: Floats, weights: Floats, patients: Ints) -> Influenced:
    """Rows that are no part of it have a weight of 0, and may have any value."""
    shares = weights / weights.sum()
    values = np.where(weights > 0, values, 0)
    value = float(shares @ values)
    return Influenced(
        value, by_patient(shares * (values - value), patients), kish(weights, patients)
    )


def linear_fit(design: Floats, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Least squares on `design[term, row]`: the coefficients, and each row's influence on them."""
    values = np.where(weights > 0, values, 0)
    solving = np.linalg.pinv((design * weights) @ design.T, hermitian=True) @ (design * weights)
    coefficients = solving @ values
    return coefficients, solving * (values - coefficients @ design)


def slope(x: Floats, y: Floats, weights: Floats, patients: Ints) -> Influenced:
    coefficients, influence = linear_fit(np.stack([np.ones(len(x)), x]), y, weights)
    return Influenced(coefficients[1], by_patient(influence[1], patients), kish(weights, patients))


def all_equal(estimates: Sequence[Influenced]) -> tuple[float, float]:
    """Wald's statistic and its p-value, with an F's tails since the variances are estimates."""
    gaps = [each - estimates[0] for each in estimates[1:]]
    values, influence = np.array([g.value for g in gaps]), np.array([g.influence for g in gaps])
    statistic = float(values @ np.linalg.pinv(influence @ influence.T, hermitian=True) @ values)
    df = len(gaps) / sum(1 / satterthwaite(gap.influence) for gap in gaps) if statistic else 1.0
    return statistic, float(fdtrc(len(gaps), min(df, 1e9), statistic / len(gaps)))
