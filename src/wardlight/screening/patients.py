"""From a model's scores for reports to how well each patient fits the criteria."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.cohort.calls import USUAL_CUT, standing
from wardlight.models import Predictor
from wardlight.models.predictor import Card
from wardlight.screening.criteria import Criteria

Within = Literal["patient", "report", "latest"]

_MARGIN = 1e-6  # keeps a label and its absence from both being at a half


def standings(predictor: Predictor, scores: Floats, calls: Bools | None) -> Floats:
    """`[row, label]`: above a half where the model gives the label, and higher as it is surer."""
    values, kind = (
        standing(scores, predictor.trained.thresholds or USUAL_CUT),
        predictor.card.outcome.kind,
    )
    if kind == "multiclass":
        calls = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
    elif kind == "binary" or calls is None:
        calls = values >= USUAL_CUT
    given, withheld = values.clip(min=USUAL_CUT + _MARGIN), values.clip(max=USUAL_CUT - _MARGIN)
    return np.asarray(np.where(calls, given, withheld).round(6))


@dataclass(frozen=True, eq=False)
class Fit:
    """For each patient; NaN for one with no report that counts."""

    score: Floats
    labels: dict[str, Floats]
    counted: Bools  # for each report, whether the patient's score rests on it


def fit(
    criteria: Criteria,
    values: Floats,
    card: Card,
    patients: Ints,
    order: Ints,
    within: Within,
) -> Fit:
    """A patient has a label if any report that counts has it. NaN marks an unread report.

    A label that excludes all must hold of the reports together: a patient is normal if all are.
    """
    labels, graph = card.labels, card.outcome.graph

    def highest(of_reports: Floats, among: Bools) -> Floats:
        found = np.full(patients.max(initial=-1) + 1, np.nan)
        np.fmax.at(found, patients[among], of_reports[among])
        return found

    own = {label: values[:, labels.index(label)] for label in criteria.labels}
    counted = ~np.isnan(values[:, 0])
    if within == "latest":
        counted &= order == highest(order.astype(float), np.ones_like(counted))[patients]
    elif within == "report":
        scores = np.where(counted, criteria(own), -1)
        best = np.lexsort((-order, -scores, patients))
        counted[best[1:][np.diff(patients[best]) == 0]] = False
    by_patient = {label: highest(column, counted) for label, column in own.items()}
    for label in by_patient if graph else ():
        if graph and label == graph.default:
            by_patient[label] = -highest(-own[label], counted)
        elif graph and (rivals := [*map(labels.index, graph.solitary.get(label, ()))]):
            left = 1 - highest(values[:, rivals].max(axis=1), counted)
            by_patient[label] = np.minimum(by_patient[label], left)
    return Fit(criteria(by_patient).round(6), by_patient, counted)
