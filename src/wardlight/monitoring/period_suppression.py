"""Suppression of periods whose counts add up with those of the audited groups."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from wardlight.analyses.groups import Group, Grouping
from wardlight.analyses.judged import Judged
from wardlight.analyses.scoring import Scoring
from wardlight.stats.measures import Key


class PeriodSuppression:
    """An attribute such as the year or a model version can split the rows where periods do.

    Each block of periods then has the same total as a block of groups. If any member of either is
    suppressed, so are all of those periods.
    """

    def __init__(self, by_period: Judged, by_attribute: Judged) -> None:
        """Both have the same rows and models. The one grouping of `by_period` is the periods."""
        self._by_period = by_period
        self._by_attribute = by_attribute
        self._periods = by_period.groupings[0]
        self._blocks = [
            block
            for grouping in by_attribute.groupings
            for block in _find_blocks(self._periods, grouping)
        ]

    def is_suppressed(self, scoring: Scoring, period_index: int, key: Key) -> bool:
        period = Group(self._periods, (period_index,))
        return scoring.withholds(period, key) or any(
            self._is_block_suppressed(scoring, periods, groups, key)
            for periods, groups in self._blocks
            if period in periods
        )

    def _is_block_suppressed(
        self, scoring: Scoring, periods: list[Group], groups: list[Group], key: Key
    ) -> bool:
        audited = self._by_attribute.scorings[self._by_period.scorings.index(scoring)]
        return any(scoring.withholds(period, key) for period in periods) or any(
            audited.withholds(group, key) for group in groups
        )


def _find_blocks(
    periods: Grouping, grouping: Grouping
) -> Iterator[tuple[list[Group], list[Group]]]:
    """Yield each minimal set of periods and set of groups that hold the same rows, except all."""
    period_count = len(periods.names)
    node_count = period_count + len(grouping.names)
    edges = np.ones(len(periods.codes), bool), (periods.codes, period_count + grouping.codes)
    graph = sparse.coo_array(edges, shape=(node_count, node_count)).tocsr()
    block_count, labels = connected_components(graph, directed=False)
    nodes = [*periods.groups, *grouping.groups]
    for block in range(block_count) if block_count > 1 else ():
        indices = np.flatnonzero(labels == block)
        yield (
            [nodes[index] for index in indices[indices < period_count]],
            [nodes[index] for index in indices[indices >= period_count]],
        )
