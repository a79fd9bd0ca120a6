"""From a score for each label to a set of labels that agrees with the graph."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from wardlight.base.arrays import Bools, Floats
from wardlight.cohort.graph import Graph

USUAL_CUT = 0.5


def call(
    scores: Floats,
    cuts: ArrayLike,
    labels: Sequence[str],
    graph: Graph | None,
    *,
    never_none: bool = False,
) -> Bools:
    """`[row, label]`. Labels are taken from the highest down, each with all that it implies.

    One that conflicts with those already taken is passed over, and a finding wins a tie with a
    label that excludes all. With `never_none`, a row that has neither the default nor any label
    that it excludes then gets the highest of those; without a default, the highest of all.
    """
    implied, barred, needed = _relations(labels, graph)
    lead, calls = standing(scores, cuts), np.zeros(scores.shape, bool)
    if graph:
        lead -= [1e-9 * ((name in graph.solitary) + (name == graph.default)) for name in labels]

    def take_highest(among: Bools) -> None:
        rows = np.flatnonzero(among.any(axis=1))
        best = np.where(among[rows], lead[rows], -np.inf).argmax(axis=1)
        calls[rows] |= implied[best]
        among[rows] &= ~(implied[best] | barred[best])

    wanted = scores >= np.asarray(cuts)
    while wanted.any():
        take_highest(wanted)
    if never_none:
        rows, among = ~(calls & needed).any(axis=1), np.zeros_like(calls)
        among[rows] = needed & ~(calls[rows] @ barred) & ~np.isnan(scores[rows])
        take_highest(among)
    return calls


def standing(scores: Floats, cuts: ArrayLike) -> Floats:
    """Scores from 0 to 1, stretched so that every label's cut is at one half."""
    cuts = np.asarray(cuts)
    above = 0.5 + 0.5 * (scores - cuts) / np.maximum(1 - cuts, 1e-12)
    return np.asarray(np.where(scores >= cuts, above, 0.5 * scores / cuts))


def _relations(labels: Sequence[str], graph: Graph | None) -> tuple[Bools, Bools, Bools]:
    """What each label implies and rules out, and the labels of which a row must have one."""
    size = len(labels)
    if graph is None:
        return np.eye(size, dtype=bool), np.zeros((size, size), bool), np.ones(size, bool)
    implied, excluded = (
        np.array([[b in related[a] for b in labels] for a in labels])
        for related in (graph.implied, graph.excluded)
    )
    needed = np.ones(size, bool)
    if graph.default:
        place = labels.index(graph.default)
        needed = excluded[place] | (np.arange(size) == place)
    return implied, implied @ excluded @ implied.T, needed
