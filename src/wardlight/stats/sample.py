"""One model's scores on one set of rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wardlight.base.arrays import Bools, Floats, Ints

_MIN_FOLD_EVENTS = 5  # with fewer, percentiles are too coarse and bias precision downward


def effective_size(totals: Floats) -> float:
    """Kish's count: as many equal, independent patients would carry the same weight as these."""
    return float(totals.sum() ** 2 / (totals @ totals)) if totals.any() else 0.0


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows from the highest score down. `patients` numbers each row's patient.

    `folds` numbers the fitted model that scored each row, if there were several. Scores are
    ranked against each other only within a fold.
    """

    truth: Bools
    score: Floats
    weight: Floats
    patients: Ints
    repeats: bool  # whether a patient may have several rows
    folds: Ints | None = None
    # Minus the flag rate in the whole fold, which a subset of rows keeps.
    fold_ranks: Floats | None = None

    @classmethod
    def ranked(
        cls,
        truth: Bools,
        score: Floats,
        weight: Floats | None = None,
        patients: Ints | None = None,
        folds: Ints | None = None,
    ) -> Self:
        """Rank unsorted rows. By default each has weight 1 and is its own patient."""
        return cls.in_order(np.argsort(-score), truth, score, weight, patients, folds)

    @classmethod
    def in_order(
        cls,
        order: Ints,
        truth: Bools,
        score: Floats,
        weight: Floats | None,
        patients: Ints | None,
        folds: Ints | None = None,
    ) -> Self:
        sample = cls(
            truth[order],
            score[order],
            np.ones(len(order)) if weight is None else weight[order] / weight.max(initial=1e-300),
            order if patients is None else patients[order],
            repeats=patients is not None and bool(np.bincount(patients).max(initial=0) > 1),
            folds=None if folds is None else folds[order],
        )
        if sample.folds is None or not len(sample):
            return sample
        event_counts = [sample.truth[indices].sum() for indices in sample.fold_indices]
        if np.median(event_counts) < _MIN_FOLD_EVENTS:
            return sample
        return replace(sample, fold_ranks=-sample.compute_fold_flag_rates())

    def __len__(self) -> int:
        return len(self.score)

    def where(self, chosen: Bools) -> Self:
        return self.take(np.flatnonzero(chosen))

    def take(self, indices: Ints) -> Self:
        """Return the rows at `indices`, which must list them from the highest score down."""
        return type(self)(
            self.truth[indices],
            self.score[indices],
            self.weight[indices],
            self.patients[indices],
            self.repeats,
            None if self.folds is None else self.folds[indices],
            None if self.fold_ranks is None else self.fold_ranks[indices],
        )

    @cached_property
    def fold_indices(self) -> list[Ints]:
        """The ascending row indices of each non-empty fold."""
        if self.folds is None or not len(self):
            return [np.arange(len(self))]
        order = np.argsort(self.folds, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.folds[order])) + 1)

    @property
    def fold_samples(self) -> list[Self]:
        """The rows of each of `fold_indices`. They are copies, so they are not cached."""
        if self.folds is None or len(self.fold_indices) == 1:
            return [self]
        return [self.take(indices) for indices in self.fold_indices]

    def compute_fold_flag_rates(self) -> Floats:
        """Return, for each row, the share of its fold's rows with a score at least as high."""
        flag_rates = np.empty(len(self))
        for indices in self.fold_indices:
            ascending = -self.score[indices]
            flag_rates[indices] = np.searchsorted(ascending, ascending, "right") / len(indices)
        return flag_rates

    def merge_folds(self) -> Self:
        """Return the rows as one fold, ordered by `fold_ranks` if there are any."""
        scores = self.score if self.fold_ranks is None else self.fold_ranks
        merged = replace(self, score=scores, folds=None, fold_ranks=None)
        return merged.take(np.argsort(-scores, kind="stable"))

    def flagged(self, thresholds: Floats) -> Ints:
        """How many rows score at or above each threshold."""
        return len(self) - np.searchsorted(self.score[::-1], thresholds)

    def tie_ends(self) -> Ints:
        """The end of each run of equal scores."""
        return np.append(np.flatnonzero(self.score[1:] != self.score[:-1]) + 1, len(self))

    @cached_property
    def numbering(self) -> tuple[Ints, Ints]:
        """The distinct patients, and each row's place among them."""
        if not self.repeats:
            return self.patients, np.arange(len(self))
        return np.unique(self.patients, return_inverse=True)

    def by_patient(self, values: Floats) -> Floats:
        """Add up each patient's rows."""
        if not self.repeats:
            return values
        return np.bincount(self.numbering[1], values).astype(np.float64, copy=False)

    def effective_patients(self, among: Bools | bool = True) -> float:
        return effective_size(self.by_patient(self.weight * among))

    @cached_property
    def class_sizes(self) -> tuple[float, float]:
        """Effective patients among non-events and among events."""
        return self.effective_patients(~self.truth), self.effective_patients(self.truth)

    @property
    def lacking(self) -> str:
        """Why there are not both events and non-events, or else nothing."""
        if not len(self):
            return "no scored rows"
        others, events = self.class_sizes
        return "no events" if not events else "no non-events" if not others else ""

    @cached_property
    def unranked_reason(self) -> str:
        """Why no event can be ranked against a non-event, or an empty string."""
        if self.lacking or self.folds is None:
            return self.lacking
        events = np.bincount(self.folds, self.weight * self.truth)
        non_events = np.bincount(self.folds, self.weight * ~self.truth)
        return "" if events @ non_events else "no fold has both events and non-events"
