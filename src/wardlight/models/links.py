"""From log odds to risks."""

import numpy as np

from wardlight.base.arrays import Bools, Floats
from wardlight.stats.saturation import MAX_EXACT_LOGIT, compute_ordered_risks


def risks(logits: Floats) -> Floats:
    """The logistic function of a single column, or the softmax of several.

    Extreme logits keep their order, instead of rounding to tied risks of 0 or 1.
    """
    logits = np.asarray(logits, np.float64)
    if logits.shape[1] == 1:
        return compute_ordered_risks(logits)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)
    is_extreme = np.ptp(logits, axis=1) > MAX_EXACT_LOGIT
    if is_extreme.any():
        extreme = logits[is_extreme]
        rest = [
            np.logaddexp.reduce(np.delete(extreme, index, axis=1), axis=1)
            for index in range(logits.shape[1])
        ]
        probabilities[is_extreme] = compute_ordered_risks(extreme - np.transpose(rest))
    return probabilities


def log_losses(logits: Floats, truth: Bools, *, exclusive: bool) -> Floats:
    """A column for each label, or a single one if they are a row's `exclusive` classes."""
    if not exclusive:
        return np.asarray(np.logaddexp(0, logits) - logits * truth)
    return np.asarray(np.logaddexp.reduce(logits, axis=1) - (logits * truth).sum(axis=1))[:, None]
