"""Risks at extreme logits, where the logistic function would round to tied values of 0 or 1."""

import math

import numpy as np

from wardlight.base.arrays import Bools, Floats

MAX_EXACT_LOGIT = 20.0  # a risk of 1 - 2e-9, which leaves 2e7 doubles below 1
_MIN_EXACT_LOGIT = -690.0  # doubles underflow below -708
_MAX_EXACT_RISK = 1 / (1 + math.exp(-MAX_EXACT_LOGIT))
_MIN_EXACT_RISK = math.exp(_MIN_EXACT_LOGIT)


def compute_ordered_risks(logits: Floats) -> Floats:
    """Apply the logistic function, with tails compressed so that distinct logits stay distinct.

    A risk moves by at most 2e-9. NaN stays NaN.
    """
    bounded = np.clip(logits, _MIN_EXACT_LOGIT, MAX_EXACT_LOGIT)
    excess = logits - bounded
    if excess.any():
        bounded = bounded + np.copysign(np.log1p(np.log1p(np.abs(excess))), excess)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.exp(-np.logaddexp(0, -bounded)))


def is_saturated(risks: Floats) -> Bools:
    """Whether each risk is 0, 1, or in a compressed tail, and so has no usable logit."""
    return (risks < _MIN_EXACT_RISK) | (risks > _MAX_EXACT_RISK)
