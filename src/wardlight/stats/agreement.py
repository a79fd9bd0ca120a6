"""How far people who answered yes or no about the same cases agree."""

import math

import numpy as np

from wardlight.base.arrays import Floats, Ints
from wardlight.stats.estimate import Estimate, binomial_size, mapped, undefined, wilson
from wardlight.stats.influence import mean

_NO_PAIRS = undefined("no case has two answers")


def agreement(yes: Floats, answers: Floats, patients: Ints) -> dict[str, Estimate]:
    """The share of pairs of answers that agree, and Fleiss' kappa. Each row is a case."""
    paired = answers > 1
    if not paired.any():
        return {"agreement": _NO_PAIRS, "kappa": _NO_PAIRS}
    yes, answers, patients = yes[paired], answers[paired], patients[paired]
    alike = 1 - 2 * yes * (answers - yes) / (answers * (answers - 1))
    observed, rate = (mean(each, np.ones(len(yes)), patients) for each in (alike, yes / answers))
    se = float(np.linalg.norm(observed.influence))
    limits = wilson(observed.value, binomial_size(observed.value, se, observed.support))
    found = {"agreement": Estimate(observed.value, se, limits, "Wilson")}
    by_chance = 2 * rate.value * (1 - rate.value)  # that two answers differ
    if by_chance < 1e-12:
        return found | {"kappa": undefined("every answer is the same")}
    differ = 1 - observed.value
    pull = differ / by_chance * 2 * (1 - 2 * rate.value)
    se = float(np.linalg.norm(observed.influence + pull * rate.influence))
    # Kappa falls with the share that differ, whose skew its interval keeps.
    size = binomial_size(differ, se, observed.support)
    limits = mapped(wilson(differ, size), lambda limit: max(1 - limit / by_chance, -1.0))
    kappa = 1 - differ / by_chance
    return found | {"kappa": Estimate(kappa, se / by_chance or math.nan, limits, "Fleiss")}
