"""Decides which results would give a small count away. The report then blanks them.

The counts at stake are each group's rows by class and, for a model, by side of each threshold.
Groups add up to the whole, to their pool and to coarser groups, so hiding one can take others.
"""

from collections.abc import Sequence

import numpy as np

from wardlight.analyses.cells import Cells
from wardlight.analyses.groups import Group, Grouping
from wardlight.analyses.veil import Veil
from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.stats.small_cells import is_small, protect

# With so few distinct scores, the overall metrics give the counts at each.
MOST_LEVELS_SOLVABLE = 3
# With more, curves and steps give most of them, and a search can find this many of the rest.
_MOST_LEVELS_SEARCHABLE = 10

# Limits on the unscored rows that are excluded because of their few events or non-events.
_MAX_UNSCORED_CELLS = 5  # in multiples of min_cell
_MAX_UNSCORED_SHARE = 0.1


def is_small_subset(
    subset: Bools, rows: Bools, has_score: Bools, truth: Bools, min_cell: int
) -> bool:
    """Whether to exclude `subset` of `rows`, which a model did not score, for all models.

    Subtracting that model's counts from the totals would reveal the subset's outcomes. From
    `min_cell` rows, it is excluded only if no model scored it (`has_score`), so that no model's
    estimates depend on another's. `truth` has a column for each label.
    """
    row_count = int(subset.sum())
    if row_count < min_cell:
        return 0 < row_count < int(rows.sum())
    if has_score[subset].any():
        return False
    if row_count >= _MAX_UNSCORED_CELLS * min_cell or row_count > _MAX_UNSCORED_SHARE * rows.sum():
        return False
    event_counts = truth[subset].sum(axis=0)
    return bool(is_small(np.append(event_counts, row_count - event_counts), min_cell))


class Shield:
    """What is withheld of the judged rows, whatever the model. `None` is the whole of them."""

    def __init__(
        self,
        groupings: Sequence[Grouping],
        classes: Bools,
        patients: Ints,
        min_cell: int,
        *,
        weights: Floats | None = None,
        described: Sequence[Grouping] = (),
        pools: bool = True,
    ) -> None:
        """`classes[row, class]`; a binary outcome's are non-event and event.

        Groups that are only `described` show their sizes and outcomes, and nothing finer.
        """
        cells = Cells([*groupings, *described], min_cell)
        few = np.stack([cells.has_few(patients, members) for members in classes.T], axis=1)
        totals = np.append(classes.sum(axis=0), len(classes))[:, None]
        total = [(classes.shape[1], range(classes.shape[1]))]
        self.hidden_classes = protect(totals, total, min_cell, np.append(few[0], False))[:-1]
        # Withheld classes are counted as one, since their total can be worked out.
        kinds = np.where(self.hidden_classes, 0, np.arange(classes.shape[1]) + 1)
        self._classes = kinds[classes.argmax(axis=1)]

        by_class = cells.counts(np.arange(len(classes)), self._classes)
        few_in_all = cells.has_few(patients, np.ones(len(classes), bool))
        few_in_all |= cells.has_dominant_patient(patients, weights)
        sizes = cells.protect(by_class.sum(axis=1, keepdims=True), few_in_all)
        outcomes = cells.protect(by_class, sizes | few[:, kinds > 0].any(axis=1))
        self._sizes, self._outcomes = cells.named(sizes), cells.named(outcomes)

        pooled = (self._pool(grouping) for grouping in (*groupings, *described) if pools)
        self.pools = {pool.grouping: pool for pool in pooled if pool}
        self.cells = Cells(groupings, min_cell, [*filter(None, map(self.pools.get, groupings))])
        self._hidden = np.array([self.hides_outcomes(group) for group in self.cells.groups])

    def hides_size(self, group: Group | None) -> bool:
        return self._sizes.get(group, False)

    def hides_outcomes(self, group: Group | None) -> bool:
        return self._outcomes.get(group, False)

    def hidden_of(self, counts: Ints) -> dict[Group | None, bool]:
        """Which groups must not show these, finer `counts` of their outcomes."""
        return self.cells.named(self.cells.protect(counts, self._hidden))

    def veil(self, rows: Ints, score: Floats, gaps: Sequence[Ints] = ()) -> Veil:
        """What is withheld of one model's ranked `score` on some of the `rows`.

        Each of the `gaps` holds the rows by which other published figures exceed these. Where a
        group has few of them, subtraction would show those patients' records.
        """
        cells, hidden = self.cells, self._hidden
        if not cells.min_cell or not len(rows):
            return Veil(cells, hidden)
        kinds = self._classes[rows]
        level = _levels(score)
        if level[-1] < MOST_LEVELS_SOLVABLE:
            kinds = MOST_LEVELS_SOLVABLE * kinds + level
        for gap in gaps:
            hidden = cells.protect(cells.counts(gap), hidden)
        return Veil(cells, cells.protect(cells.counts(rows, kinds), hidden))

    def leaves_few_unknowns(self, rows: Ints, score: Floats) -> bool:
        """Whether a group has small counts at some values of the ranked `score`, but not many."""
        if not len(rows):
            return False
        level = _levels(score)
        classes, levels = self._classes.max() + 1, level[-1] + 1
        counts = self.cells.counts(rows, classes * level + self._classes[rows], classes * levels)
        small = is_small(counts[~self._hidden].reshape(-1, levels, classes), self.cells.min_cell)
        return bool(is_small(small.sum(axis=1), _MOST_LEVELS_SEARCHABLE + 1))

    def _pool(self, grouping: Grouping) -> Group | None:
        """Withheld groups' total follows from the rest anyway, and keeps them in the audit."""
        codes = tuple(group.codes[0] for group in grouping.groups if self.hides_outcomes(group))
        is_pool = 1 < len(codes) < len(grouping.names) and not self.hides_outcomes(None)
        return Group(grouping, codes) if is_pool else None


def _levels(ranked: Floats) -> Ints:
    return np.cumsum(np.diff(ranked, prepend=ranked[0]) != 0)
