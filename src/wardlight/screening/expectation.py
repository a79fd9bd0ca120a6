"""The precision and recall to expect: the same screen, run on the model's held-out patients."""

import numpy as np
import polars as pl

from wardlight.base.errors import listed
from wardlight.models import Predictor
from wardlight.screening.criteria import Criteria
from wardlight.screening.patients import Within, fit, standings
from wardlight.stats.decisions import share

_CUTOFFS = (0.1, 0.3, 0.5, 0.7, 0.9)
EXPECTED = pl.Schema(
    {
        "cutoff": pl.Float64(),
        "metric": pl.String(),
        **dict.fromkeys(("estimate", "lower", "upper"), pl.Float64()),
        "n": pl.Int64(),  # the held-out patients that it is a share of
    }
)


def explain_unknown_accuracy(predictor: Predictor, criteria: Criteria) -> str | None:
    """Return why precision and recall cannot be estimated, or None if they can."""
    record = predictor.trained.record
    if record is None or not len(record.truth):
        return "the model has no held-out record"
    # A study of `rules` needs no real labels, and a constant label is only a placeholder.
    is_constant = record.truth.all(axis=0) | ~record.truth.any(axis=0)
    labels = predictor.card.labels
    if constant := [label for label in criteria.labels if is_constant[labels.index(label)]]:
        return (
            "the model's study has no held-out reports labelled both with and without "
            f"{listed(constant)}. Label some, such as those in to-label.csv, and run it again"
        )
    return None


def expected(
    predictor: Predictor, criteria: Criteria, within: Within, cutoff: float
) -> pl.DataFrame:
    """No rows, if `explain_unknown_accuracy` gives a reason."""
    record = predictor.trained.record
    if record is None or explain_unknown_accuracy(predictor, criteria):
        return EXPECTED.to_frame()
    patients = np.unique(record.patients, return_inverse=True)[1]
    truth, score = (
        fit(criteria, values, predictor.card, patients, record.order, within).score
        for values in (
            record.truth.astype(np.float64),
            standings(predictor, record.scores, record.calls),
        )
    )
    weights, rows = np.bincount(patients, record.weights) / np.bincount(patients), []
    for each in sorted({*_CUTOFFS, cutoff}):
        fits = truth == 1
        is_listed = score >= each
        for metric, chosen, among in ("precision", fits, is_listed), ("recall", is_listed, fits):
            found = share(chosen[among], weights[among], np.flatnonzero(among))
            rows.append((each, metric, found.value, *found.interval, int(among.sum())))
    return pl.DataFrame(rows, EXPECTED, orient="row").fill_nan(None)
