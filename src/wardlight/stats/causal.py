"""Augmented inverse probability weighting, and what would undo it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.stats.estimate import FEWEST_PATIENTS
from wardlight.stats.influence import Influenced, kish, mean

MOST_CLIPPED = 0.1  # of the rows, beyond which the answer would be the outcome model's guess
_FEWEST_EVENTS = 3


@dataclass(frozen=True, eq=False)
class Effect:
    """Of one level of treatment against the control."""

    treated: Influenced  # the risk if everyone had it
    control: Influenced

    @property
    def difference(self) -> Influenced:
        return self.treated - self.control

    @property
    def log_ratio(self) -> Influenced | None:
        is_positive = min(self.treated.value, self.control.value) > 0
        return self.treated.log() - self.control.log() if is_positive else None


@dataclass(frozen=True, eq=False)
class Aipw:
    """Arms count from 0, the control. Predictions are `[row, arm]`, and were made out of fold."""

    truth: Bools
    arms: Ints
    propensity: Floats
    risks: Floats
    weights: Floats
    patients: Ints
    clip: Floats  # each arm's least propensity

    @cached_property
    def inverse(self) -> Floats:
        """Each row's weight in each arm: 0 in those that it was not in."""
        is_own = self.arms[:, None] == np.arange(self.propensity.shape[1])
        return np.asarray(is_own / self.propensity.clip(self.clip, 1 - self.clip.min()))

    @cached_property
    def scores(self) -> Floats:
        """Their mean is an arm's risk if either model is right."""
        return self.risks + self.inverse * (self.truth[:, None] - self.risks)

    def is_clipped(self, arm: int) -> Bools:
        return np.asarray((self.propensity < self.clip)[:, [0, arm]].any(axis=1))

    def effective_patients(self, arm: int, rows: Bools) -> float:
        return kish(self.weights * self.inverse[:, arm] * rows, self.patients)

    def effect(self, arm: int, rows: Bools) -> Effect | str:
        """Or why it is not estimable."""
        if np.average(self.is_clipped(arm), weights=self.weights * rows) > MOST_CLIPPED:
            return "not estimable: the treatment of many of these patients is all but certain"
        support = min(self.effective_patients(each, rows) for each in (arm, 0))
        if support < FEWEST_PATIENTS:
            return "not estimable: too few comparable patients had each treatment"
        risks = (
            mean(self.scores[:, each], self.weights * rows, self.patients) for each in (arm, 0)
        )
        return Effect(*(replace(risk, support=support) for risk in risks))


def has_events(truth: Bools, arms: Ints, arm: int, rows: Bools, patients: Ints) -> bool:
    """Whether both arms have enough of each outcome for a variance that a test can rest on."""
    cells = (rows & (arms == each) & (truth == side) for each in (0, arm) for side in (False, True))
    return all(np.count_nonzero(np.bincount(patients[cell])) >= _FEWEST_EVENTS for cell in cells)


def e_value(ratio: float) -> float:
    """How strongly a confounder must go with both treatment and outcome to give this ratio."""
    ratio = max(ratio, 1 / ratio)
    return ratio + math.sqrt(ratio * (ratio - 1))


def e_value_of_interval(lower: float, upper: float) -> float:
    return 1.0 if lower <= 1 <= upper else e_value(lower if lower > 1 else upper)


def partner(bias: float, with_treatment: Floats) -> Floats:
    """The risk ratio with the outcome at which a confounder's bounding factor reaches `bias`."""
    return bias * (with_treatment - 1) / (with_treatment - bias)


def standardised_difference(values: Floats, first: Floats, second: Floats, scale: float) -> float:
    """Between the means of `values` under two sets of weights."""
    return float(np.average(values, weights=first) - np.average(values, weights=second)) / scale
