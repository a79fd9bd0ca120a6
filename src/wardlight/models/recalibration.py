"""Monotone maps from a model's scores to risks that hold here."""

from typing import Literal, Self

import numpy as np

from wardlight.base.arrays import Bools, Floats
from wardlight.base.errors import TooLittleDataError
from wardlight.cohort import Scale
from wardlight.models.links import risks
from wardlight.models.state import State

TINY = 1e-12


class Line(State):
    """Log odds that are linear in points, or in the logit of a risk."""

    intercept: float
    slope: float
    margin: float | None  # keeps the logits of 0 and 1 finite, with no new ties; None for points

    @classmethod
    def fit(cls, scores: Floats, events: Bools, weights: Floats, scale: Scale) -> Self:
        from sklearn.linear_model import LogisticRegression

        margin = _margin(scores) if scale == "risk" else None
        x = _linear(scores, margin)
        centre, spread = x.mean(), max(x.std(), TINY) if np.ptp(x) else 1.0
        # The slight penalty keeps the slope finite when the scores separate the outcomes.
        fit = LogisticRegression(alpha=0.1, solver="newton-cholesky", tol=1e-8)
        fit.fit(((x - centre) / spread)[:, None], events, weights / weights.mean())
        slope = fit.coef_.item() / spread
        return cls(intercept=fit.intercept_.item() - slope * centre, slope=slope, margin=margin)

    def __call__(self, scores: Floats) -> Floats:
        return risks(self.intercept + self.slope * _linear(scores, self.margin)[:, None])[:, 0]


class Steps(State):
    """Isotonic regression, with straight lines between the centres of its steps."""

    scores: list[float]
    risks: list[float]

    @classmethod
    def fit(cls, scores: Floats, events: Bools, weights: Floats, scale: Scale) -> Self:
        from scipy.optimize import isotonic_regression

        distinct, place = np.unique(scores, return_inverse=True)
        totals = np.bincount(place, weights / weights.mean())
        hits = np.bincount(place, weights / weights.mean() * events)
        # Half an event at the bottom and half a non-event at the top: no risk is ever 0 or 1.
        hits[0] += 0.5
        totals[0] += 0.5
        totals[-1] += 0.5
        fit = isotonic_regression(hits / totals, weights=totals)
        starts = fit.blocks[:-1]
        centres = np.add.reduceat(distinct * totals, starts) / fit.weights
        return cls(scores=centres.tolist(), risks=fit.x[starts].tolist())

    def __call__(self, scores: Floats) -> Floats:
        return np.interp(scores, self.scores, self.risks)


class Recalibration(State):
    curves: list[Line | Steps]  # one for each label
    exclusive: bool  # whether the labels are classes, whose risks add up to 1

    @classmethod
    def fit(
        cls,
        method: Literal["logistic", "isotonic"],
        scores: Floats,
        truth: Bools,
        weights: Floats,
        scale: Scale,
        exclusive: bool,
    ) -> Self:
        usable = ~np.isnan(scores).any(axis=1) & (weights > 0)
        scores, truth, weights = scores[usable], truth[usable], weights[usable]
        if not truth.any(axis=0).all() or truth.all(axis=0).any():
            raise TooLittleDataError(
                "recalibration needs held-out, scored rows of every outcome, and one is absent. "
                "Use more patients, or leave out recalibrate."
            )
        curve = Line if method == "logistic" else Steps
        curves = [curve.fit(*pair, weights, scale) for pair in zip(scores.T, truth.T, strict=True)]
        return cls(curves=curves, exclusive=exclusive)

    def __call__(self, scores: Floats) -> Floats:
        mapped = np.column_stack([curve(s) for curve, s in zip(self.curves, scores.T, strict=True)])
        if self.exclusive:
            mapped /= mapped.sum(axis=1, keepdims=True)
        return np.where(np.isnan(scores), np.nan, mapped)


def _margin(scores: Floats) -> float:
    """Where scores reach 0 or 1, half the nearest that the others come."""
    gaps = np.minimum(scores, 1 - scores)
    if gaps.all():
        return min(TINY, float(gaps.min()))  # a larger margin would tie the smallest risks
    return float(np.clip(gaps[gaps > 0].min(initial=1) / 2, 1e-6, 0.005))


def _linear(scores: Floats, margin: float | None) -> Floats:
    return scores if margin is None else np.log(scores + margin) - np.log(1 - scores + margin)
