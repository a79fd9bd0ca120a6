"""Weights that let the rows which were followed to the end stand for those that were lost."""

from collections.abc import Sequence

import numpy as np

from wardlight.base.arrays import Bools, Floats, Ints

# A column of a cohort's measures: the weights that would apply if its rows were censored.
CENSORING_WEIGHT = "censoring weight"

_ROUNDS = 25
_PRIOR_LOSSES = 5.0  # pulls the hazard of a small group towards everyone's
_MOST = 20.0


def censoring_weights(days: Ints, is_lost: Bools, factors: Sequence[Ints]) -> Floats:
    """Return the inverse probability of remaining uncensored for `days`, or 0 for a lost row.

    The daily hazard of loss is a baseline times a ratio for each of the row's levels of `factors`.
    A row that ends on a day was no longer at risk of being lost on it.
    """
    at_risk_for = days + is_lost
    length = int(at_risk_for.max()) + 1
    losses = np.bincount(days[is_lost], minlength=length)
    ratio = np.ones(len(days))
    effects = [np.ones(factor.max() + 1) for factor in factors]
    for _ in range(_ROUNDS):
        leaving = np.bincount(at_risk_for, ratio, length)
        at_risk = leaving.sum() - np.cumsum(leaving)
        hazard = np.divide(losses, at_risk, out=np.zeros(length), where=losses > 0)
        exposure = np.concatenate([[0], np.cumsum(hazard)])[at_risk_for]
        for factor, effect in zip(factors, effects, strict=True):
            ratio /= effect[factor]
            expected = np.bincount(factor, exposure * ratio)
            effect[:] = (np.bincount(factor, is_lost) + _PRIOR_LOSSES) / (expected + _PRIOR_LOSSES)
            ratio *= effect[factor]
    log_staying = np.concatenate([[0], np.cumsum(np.log1p(-np.minimum(hazard, 1 - 1e-9)))])
    weights = np.exp(np.minimum(-log_staying[days] * ratio, np.log(_MOST)))
    return np.where(is_lost, 0.0, weights)
