"""Screens each input, alone, for how nearly it gives the outcome away."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.cohort.cohort import Cohort
from wardlight.cohort.history import FEWEST_PATIENTS_TO_NAME, History, association, is_count
from wardlight.stats.discrimination import auroc_influence
from wardlight.stats.estimate import Estimate, binomial_size, wilson
from wardlight.stats.sample import Sample

_BINS = 16
_FOLDS = 5
_SUSPECTS = 30
_MOST_ROWS_A_CLASS = 25_000


@dataclass(frozen=True)
class Giveaway:
    feature: str
    label: str
    by_absence: bool  # whether it is the column's missingness that tells
    auroc: Estimate


def screen(cohort: Cohort) -> Iterator[Giveaway]:
    """For each input and label, the AUROC of the best use of that input alone."""
    for label in cohort.labels:
        truth = cohort.truth[label].to_numpy()
        rows = _thinned(truth)
        truth, patients = truth[rows], cohort.patients[rows]
        if truth.all() or not truth.any():
            continue
        # Folds come from a hash, since taking turns would follow a cohort sorted by an input.
        folds = np.random.default_rng(0).integers(_FOLDS, size=patients.max() + 1)[patients]
        inputs = cohort.inputs[rows] if cohort.inputs.width else ()
        suspects = _suspects(cohort.history.take(rows), truth, patients) if cohort.history else ()
        for column in (*inputs, *suspects):
            uses = [_rate_elsewhere(_bins(column), truth, folds)]
            if column.dtype.is_numeric():
                uses.append(column.fill_null(column.median() or 0).to_numpy())
            areas = [_auroc(truth, use, patients) for use in uses]
            best = max(areas, key=lambda area: area.value)
            absence = _auroc(truth, column.is_null().to_numpy().astype(np.float64), patients)
            by_absence = column.has_nulls() and absence.value >= best.value - 0.02
            yield Giveaway(column.name, label, by_absence, absence if by_absence else best)


def _suspects(history: History, truth: Bools, patients: Ints) -> Iterator[pl.Series]:
    """The few features of a history that go most with the outcome, by presence or by value."""
    common = np.flatnonzero(history.patients_having(patients) >= FEWEST_PATIENTS_TO_NAME)
    values = history.matrix(common)
    present, centred = values.copy(), values.copy()
    present.data[:] = 1
    centred.data -= (values.sum(axis=0) / present.sum(axis=0))[values.indices]
    strength = np.maximum(*(association(each, truth[:, None]) for each in (present, centred)))
    strongest = np.argsort(-strength, kind="stable")[:_SUSPECTS]
    shown = set()
    for place, (code, summary, title) in zip(
        strongest, history.described(common[strongest]), strict=True
    ):
        if code not in shown:
            shown.add(code)
            column, has = (each[:, [place]].toarray().ravel() for each in (values, present))
            column = column if is_count(summary) else np.where(has, column, np.nan)
            yield pl.Series(f"{title}: {summary}", column, pl.Float64, nan_to_null=True)


def _thinned(truth: Bools) -> Ints:
    """Evenly spaced rows of each class. The AUROC does not depend on their ratio."""
    sides = np.flatnonzero(truth), np.flatnonzero(~truth)
    return np.concatenate([side[:: len(side) // _MOST_ROWS_A_CLASS + 1] for side in sides])


def _bins(column: pl.Series) -> Ints:
    """A code for each row, 0 for missing. Equal values share a bin."""
    codes = column.rank("dense")
    if column.dtype.is_numeric() and column.n_unique() > 4 * _BINS:
        codes = column.rank("average") * _BINS // len(column) + 1
    return codes.fill_null(0).cast(pl.Int64).to_numpy()


def _rate_elsewhere(codes: Ints, truth: Bools, folds: Ints) -> Floats:
    """The share of events among other patients' rows with the same code."""
    cells, size = codes * _FOLDS + folds, (codes.max() + 1) * _FOLDS
    rows, events = (np.bincount(cells, w, size).reshape(-1, _FOLDS) for w in (None, truth))
    rows, events = (each.sum(axis=1, keepdims=True) - each for each in (rows, events))
    return np.take((events + truth.mean()) / (rows + 1), cells)


def _auroc(truth: Bools, score: Floats, patients: Ints) -> Estimate:
    """In whichever direction is better."""
    sample = Sample.ranked(truth, score, None, patients)
    area, influence = auroc_influence(sample)
    area, support = min(max(area, 1 - area), 1.0), min(sample.class_sizes)
    se = float(np.linalg.norm(sample.by_patient(influence)))
    limits = wilson(area, binomial_size(area, se, support), support - 1)
    return Estimate(area, se, limits, "DeLong", support=support)
