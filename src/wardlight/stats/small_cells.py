"""Which counts to withhold so that no small one is shown or can be worked out."""

from collections.abc import Iterator, Sequence

import numpy as np

from wardlight.base.arrays import Bools, Floats, Ints

Sum = tuple[int, Sequence[int]]  # a cell, and the cells that add up to it


def is_small(counts: Ints, min_cell: int) -> Bools:
    """Whether any count along the last axis is above 0 and below `min_cell`."""
    return np.asarray(((counts > 0) & (counts < min_cell)).any(axis=-1))


def is_dominated(contributions: Floats) -> bool:
    """Whether a total would reveal the largest of these non-negative per-patient contributions.

    This is the p% rule with p = 50: the second largest contributor can subtract their own value,
    so the others must add up to at least half of the largest.
    """
    second, largest = np.partition(np.append(contributions, [0.0, 0.0]), -2)[-2:]
    return bool(contributions.sum() - largest - second < largest / 2)


def is_mean_dominated(values: Floats, weights: Floats, patients: Ints) -> bool:
    """Whether one patient's value could be estimated from the weighted mean and SD of `values`.

    That patient dominates either the sum of squared deviations or the total weight. Rows with a
    NaN value or a zero weight are ignored.
    """
    rows = ~np.isnan(values) & (weights > 0)
    if not rows.any():
        return False
    values = values[rows] / (np.abs(values[rows]).max() or 1.0)  # so that squares cannot overflow
    weights = weights[rows]
    squares = weights * (values - np.average(values, weights=weights)) ** 2
    return any(is_dominated(np.bincount(patients[rows], terms)) for terms in (squares, weights))


def protect(
    counts: Ints, sums: Sequence[Sum], min_cell: int, withheld: Bools | None = None
) -> Bools:
    """Withhold the small cells of `counts[cell, kind]`, and a few of the smallest others.

    Afterwards no combination of the `sums` gives a small cell, or a small total of the withheld
    parts of one sum. Cells that are `withheld` already stay so.
    """
    required = is_small(counts, min_cell) | (False if withheld is None else withheld)
    if not required.any() or not sums:
        return required
    members = np.zeros((len(sums), len(counts)))
    for row, (total, parts) in enumerate(sums):
        members[row, list(parts)], members[row, total] = 1, -1

    hidden, sizes = required.copy(), counts.sum(axis=1)
    while (exposed := _exposed(counts, members, hidden, min_cell)) is not None:
        choices = _cover(members, exposed, hidden, sizes > 0)
        if not choices.any():
            break
        hidden[np.flatnonzero(choices)[np.argmin(sizes[choices])]] = True
    # A cell that still follows from the rest hides nothing, so it may as well be shown.
    hidden[hidden] = ~_follows(members[:, hidden], np.eye(hidden.sum(), dtype=bool))
    return hidden | required


def _exposed(counts: Ints, members: Floats, hidden: Bools, min_cell: int) -> Bools | None:
    """Some withheld cells whose small total follows from what is shown."""
    unknown = members[:, hidden]
    unknown = unknown[unknown.any(axis=1)]
    for totals in _known_totals(unknown):
        if (small := is_small(totals @ counts[hidden], min_cell)).any():
            exposed = np.zeros(len(counts), bool)
            exposed[np.flatnonzero(hidden)[totals[np.argmax(small)]]] = True
            return exposed
    return None


def _known_totals(unknown: Floats) -> Iterator[Bools]:
    """Sets of withheld cells whose total can be worked out, the cheapest to find first."""
    yield unknown[(unknown >= 0).all(axis=1)] > 0
    singles = np.eye(unknown.shape[1], dtype=bool)
    totals = np.vstack([singles, unknown > 0])
    known = _follows(unknown, totals)
    yield totals[known]
    totals = totals[known] & ~known[: len(singles)]
    totals = np.unique(totals[totals.any(axis=1)], axis=0)
    yield totals
    outer, inner = np.nonzero(totals.astype(float) @ totals.T == totals.sum(axis=1))
    yield totals[outer] & ~totals[inner]


def _follows(unknown: Floats, totals: Bools) -> Bools:
    """Whether each total stays fixed under every change of the unknowns that the sums allow."""
    strengths, directions = np.linalg.eigh(unknown.T @ unknown)
    changes = totals @ directions[:, strengths < 1e-9]
    return np.asarray(np.abs(changes).max(axis=1, initial=0) < 1e-7)


def _cover(members: Floats, exposed: Bools, hidden: Bools, useful: Bools) -> Bools:
    """The shown cells of the sums nearest to the exposed cells."""
    holds = members != 0
    for sums in (
        holds[:, exposed].all(axis=1) & ~holds[:, hidden & ~exposed].any(axis=1),
        holds[:, exposed].any(axis=1),
        holds[:, hidden].any(axis=1),
    ):
        if (choices := holds[sums].any(axis=0) & ~hidden & useful).any():
            break
    return np.asarray(choices)


def well_spaced(steps: Ints, anchors: Ints, min_cell: int) -> Bools:
    """Choose rising `steps[step, kind]` at least `min_cell` from each other and every anchor."""
    kept = (np.abs(steps[:, None] - anchors[None]) >= min_cell).all(axis=(1, 2))
    last = np.zeros(steps.shape[1], np.int64)
    for step in np.flatnonzero(kept):
        kept[step] = (steps[step] - last >= min_cell).all()
        last = steps[step] if kept[step] else last
    return np.asarray(kept)
