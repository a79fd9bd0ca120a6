"""The groups whose counts are shown, and the ways in which they add up."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from wardlight.analyses.groups import Group, Grouping
from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.stats.small_cells import Sum, is_dominated, is_small, protect

_ROWS_IN_A_GLANCE = 5000


class Cells:
    """The whole (`None`), each group and each pool. Arrays by cell are in this order."""

    def __init__(
        self, groupings: Sequence[Grouping], min_cell: int, pools: Sequence[Group] = ()
    ) -> None:
        self.min_cell, self._groupings, self._pools = min_cell, groupings, pools
        self.groups = [None, *(group for each in groupings for group in each.groups), *pools]
        self.place = {group: place for place, group in enumerate(self.groups)}
        self._sums = [*self._nestings(), *self._poolings()] if min_cell else []

    def counts(self, rows: Ints, kinds: Ints | None = None, width: int | None = None) -> Ints:
        """`[cell, kind]` for these rows, which by default are all of one kind."""
        kinds = np.zeros_like(rows) if kinds is None else kinds
        width = width or int(kinds.max(initial=0)) + 1
        tables = {
            grouping: np.bincount(
                grouping.codes[rows] * width + kinds, minlength=len(grouping.names) * width
            ).reshape(-1, width)
            for grouping in self._groupings
        }
        pooled = [tables[pool.grouping][list(pool.codes)].sum(axis=0) for pool in self._pools]
        return np.vstack([np.bincount(kinds, minlength=width), *tables.values(), *pooled])

    def protect(self, counts: Ints, withheld: Bools) -> Bools:
        """The cells that are `withheld`, and any more that must be if these counts are shown."""
        return protect(counts, self._sums, self.min_cell, withheld)

    def named(self, hidden: Bools) -> dict[Group | None, bool]:
        return dict(zip(self.groups, hidden.tolist(), strict=True))

    def has_few(self, patients: Ints, among: Bools) -> Bools:
        """For each cell, whether these of its rows come from too few patients."""
        if not self.min_cell:
            return np.zeros(len(self.groups), bool)

        def distinct(cell: Group | None) -> int:
            ids = patients[among if cell is None else among & cell.holds(cell.grouping.codes)]
            early = len(np.unique(ids[: 100 * self.min_cell]))
            return early if early >= self.min_cell else len(np.unique(ids))

        return is_small(np.array([[distinct(cell)] for cell in self.groups]), self.min_cell)

    def has_dominant_patient(self, patients: Ints, weights: Floats | None) -> Bools:
        """For each cell, whether its weighted mean score and outcome rate are one patient's."""
        result = np.zeros(len(self.groups), bool)
        if self.min_cell <= 1:
            return result
        row_counts = self.counts(np.arange(len(patients)))[:, 0]
        weights = np.ones(len(patients)) if weights is None else weights
        by_group = [np.bincount(each.codes, weights, len(each.names)) for each in self._groupings]
        cell_weights = np.concatenate([np.array([weights.sum()]), *by_group])
        # The two largest contributors and half of the largest bound a dominated cell's weight.
        max_weight = 2.5 * np.bincount(patients, weights).max(initial=0)
        is_candidate = cell_weights < max_weight
        for index in np.flatnonzero(is_candidate & (row_counts >= self.min_cell)):
            cell = self.groups[index]
            rows = slice(None) if cell is None else cell.holds(cell.grouping.codes)
            result[index] = is_dominated(np.bincount(patients[rows], weights[rows]))
        return result

    def _nestings(self) -> Iterator[Sum]:
        """Every way in which the groups of one attribute add up to another group."""
        yield from ((0, self._places(each.groups)) for each in self._groupings)
        for coarse, fine in permutations(self._groupings, 2):
            # Most pairs cross everywhere, and a few rows are enough to show that.
            stride = len(coarse.codes) // _ROWS_IN_A_GLANCE + 1
            if any(_divisions(coarse, fine, stride)):
                for whole, parts in _divisions(coarse, fine, 1):
                    yield self.place[whole], self._places(parts)

    def _poolings(self) -> Iterator[Sum]:
        for pool in self._pools:
            groups = pool.grouping.groups
            yield self.place[pool], self._places(pool.members)
            yield 0, self._places([pool, *(g for g in groups if g not in pool.members)])

    def _places(self, groups: Sequence[Group]) -> list[int]:
        return [self.place[group] for group in groups]


def _divisions(
    coarse: Grouping, fine: Grouping, stride: int
) -> Iterator[tuple[Group, list[Group]]]:
    """The coarse groups that are made of whole fine ones, as far as every `stride`th row shows."""
    shape = len(coarse.names), len(fine.names)
    crossed = coarse.codes[::stride] * shape[1] + fine.codes[::stride]
    meets = np.bincount(crossed, minlength=shape[0] * shape[1]).reshape(shape) > 0
    undivided = meets.sum(axis=0) == 1
    for whole, met in zip(coarse.groups, meets, strict=True):
        if undivided[met].all():
            yield whole, [Group(fine, (code,)) for code in np.flatnonzero(met).tolist()]
