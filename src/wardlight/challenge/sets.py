"""Which rows entries learn from, which rank them meanwhile, and which stay sealed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wardlight.base.errors import InputError
from wardlight.cohort import Cohort
from wardlight.cohort.splits import (
    CrossValidation,
    Fold,
    Plan,
    RandomSplit,
    SiteSplit,
    Split,
    TemporalSplit,
    absent_class,
    divide,
)
from wardlight.study.intake import Intake

_RANKING_SHARE = 0.25  # of four fifths, so as many as are sealed


@dataclass(frozen=True, eq=False)
class Sets:
    cohort: Cohort
    plan: Plan  # of `cohort`: one fold, from the training rows to the sealed ones
    leaderboard: Cohort
    resplit: tuple[Cohort, Cohort]  # for training and for testing

    @classmethod
    def of(cls, intake: Intake, split: Split | None, is_shifted: bool, seed: int) -> Self:
        """The study's test rows are sealed. If it names none, the latest are, or a random fifth."""
        whole = intake.cohort
        is_dated = not is_shifted and not whole.rows["outcome_time"].has_nulls()
        by_time = isinstance(split, TemporalSplit) or (
            is_dated and not isinstance(split, RandomSplit)
        )
        fifth = TemporalSplit() if by_time else RandomSplit()
        rotates = isinstance(split, CrossValidation) or split == SiteSplit()
        cohort, outer = divide(fifth if rotates else split or fifth, whole, seed, intake.parts)
        sealed = np.sort(np.concatenate([fold.test for fold in outer.folds]))
        training, leaderboard = outer.training, cohort.take(outer.folds[0].validation)
        ranked_on = "the validation rows"
        if not len(leaderboard):
            inner = fifth if by_time else RandomSplit(test=_RANKING_SHARE)
            learnt, leaderboard = _halves(inner, cohort.take(training), seed)
            training = np.flatnonzero(np.isin(cohort.rows["row"], learnt.rows["row"]))
            ranked_on = "the latest fifth" if by_time else "a random quarter"
            ranked_on += " of the other rows"
        description = (
            f"{outer.description} The test rows stayed sealed until the challenge closed. Until "
            f"then entries were ranked on {ranked_on}, which they did not learn from."
        )
        fold = Fold("temporal" if outer.folds[0].split == "temporal" else "test", training, sealed)
        sets = cls(
            cohort,
            Plan((fold,), training, description),
            leaderboard,
            _halves(fifth, whole, seed + 1),
        )
        tests = {"sealed": sets.sealed, "leaderboard": leaderboard, "re-split": sets.resplit[1]}
        for name, test in tests.items():
            if absent := absent_class(test, np.arange(len(test))):
                raise InputError(
                    f"The {name} set would have no row {absent}, so entries could not be ranked. "
                    "Use more patients, or another `split`."
                )
        return sets

    @property
    def training(self) -> Cohort:
        return self.cohort.take(self.plan.training)

    @property
    def sealed(self) -> Cohort:
        return self.cohort.take(self.plan.folds[0].test)

    @property
    def sizes(self) -> dict[str, tuple[int, int]]:
        """Rows and events, for the host's eyes."""
        parts = {"training": self.training, "leaderboard": self.leaderboard, "sealed": self.sealed}
        return {name: (len(c), int(c.truth.to_series().sum())) for name, c in parts.items()}


def _halves(split: Split, cohort: Cohort, seed: int) -> tuple[Cohort, Cohort]:
    try:
        cohort, plan = divide(split, cohort, seed)
    except InputError as error:
        way_out = "Use a longer record, or `split: {kind: random}`."
        raise InputError(
            "There are too few rows to train, rank and test on, each with events. "
            + (way_out if isinstance(split, TemporalSplit) else "Use more patients.")
        ) from error
    return cohort.take(plan.training), cohort.take(plan.folds[0].test)
