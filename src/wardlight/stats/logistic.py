"""Small weighted logistic regressions, with each row's influence on the coefficients."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from wardlight.base.arrays import Bools, Floats

_MOST_STEPS = 60
_LONGEST_STEP = 4.0  # on the logit of any row that still matters


@dataclass(frozen=True)
class Fit:
    coefficients: Floats
    fitted: Floats
    influence: Floats  # [coefficient, row]; its sum of squares is the sandwich variance


def fit_logistic(
    design: Floats, truth: Bools, weight: Floats, offset: Floats | float = 0.0
) -> Fit | None:
    """Newton's method on `design[coefficient, row]`. None if no finite maximum exists."""
    coefficients = np.zeros(len(design))
    logit = np.zeros(len(truth)) + offset
    reach = _LONGEST_STEP
    last = np.zeros(len(design))
    for _ in range(_MOST_STEPS):
        fitted = expit(logit)
        residual = weight * (truth - fitted)
        information = (design * (weight * fitted * (1 - fitted))) @ design.T
        if not 0 < np.linalg.cond(information) < 1e13:
            return None
        inverse = np.linalg.inv(information)
        step = inverse @ (design @ residual)
        move = step @ design
        longest = np.abs(move).max()
        if longest < 1e-8:
            return Fit(coefficients, fitted, inverse @ design * residual)
        # Far from the maximum a full step overshoots: shorten it, and more after each turn back.
        reach = reach / 2 if step @ last < 0 and longest > reach else reach
        share = min(1.0, reach / np.sqrt(np.average(move**2, weights=weight)))
        coefficients, logit, last = coefficients + share * step, logit + share * move, step
    return None


def natural_spline(x: Floats, knots: Floats) -> Floats:
    """A basis `[term, row]` that is cubic between the knots and linear beyond them."""
    terms = [np.ones_like(x), x]
    if len(knots) > 2:

        def cube(knot: float) -> Floats:
            beyond = np.maximum(x - knot, 0)
            return np.asarray(beyond * beyond * beyond)

        last = cube(knots[-1])
        bends = [(cube(knot) - last) / (knots[-1] - knot) for knot in knots[:-1]]
        terms += [(bend - bends[-1]) / (knots[-1] - knots[0]) for bend in bends[:-1]]
    return np.stack(terms)
