"""A fitted model of any kind, with its recalibration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from wardlight.base.arrays import Bools
from wardlight.cohort import Cohort, Scale
from wardlight.cohort.calls import USUAL_CUT, call
from wardlight.cohort.graph import Graph
from wardlight.models.model import Cases, Fitted, Model, Scores
from wardlight.models.recalibration import Recalibration
from wardlight.models.record import TrackRecord
from wardlight.models.registry import model_kind
from wardlight.models.state import State

EMPTY_ROW_REASON = "every input of the model is missing"


class Calling(State):
    """How scores become a set of labels."""

    labels: tuple[str, ...]
    graph: Graph | None
    never_none: bool

    @classmethod
    def of(cls, cohort: Cohort, scale: Scale) -> Self | None:
        """Where a row must have a label, risks name the likeliest. Points do not."""
        if cohort.outcome.kind != "multilabel":
            return None
        graph, truth = cohort.outcome.graph, cohort.truth.to_numpy()
        must = bool(graph and graph.default) or (len(truth) > 0 and bool(truth.any(axis=1).all()))
        return cls(labels=tuple(cohort.labels), graph=graph, never_none=must and scale == "risk")


class Finish(State):
    kind: str
    scale: Scale
    recalibration: Recalibration | None = None
    calling: Calling | None = None


@dataclass(frozen=True)
class Trained(Fitted):
    fitted: Fitted
    finish: Finish
    record: TrackRecord | None = None

    @property
    def input_columns(self) -> tuple[str, ...]:
        return self.fitted.input_columns

    @property
    def score_columns(self) -> tuple[str, ...]:
        return self.fitted.score_columns

    @property
    def text_columns(self) -> tuple[str, ...]:
        return self.fitted.text_columns

    @property
    def leading_codes(self) -> Mapping[str, str]:
        return self.fitted.leading_codes

    @property
    def thresholds(self) -> tuple[float, ...]:
        own, curves = self.fitted.thresholds, self.finish.recalibration
        return tuple(curves(np.array([own]))[0].round(6).tolist()) if own and curves else own

    @property
    def parameter_count(self) -> int | None:
        return self.fitted.parameter_count

    @property
    def remark(self) -> str:
        return self.fitted.remark

    @property
    def prompted(self) -> tuple[Model, ...]:
        return self.fitted.prompted

    @property
    def is_confined(self) -> bool:
        return self.fitted.is_confined

    def predict(self, cases: Cases) -> Scores:
        scores = self.fitted.predict(cases)
        if (is_empty := self._find_empty_rows(cases)) is not None:
            scores = scores.mask_rows(is_empty, EMPTY_ROW_REASON)
        if recalibration := self.finish.recalibration:
            scores = replace(scores, values=recalibration(scores.values))
        if how := self.finish.calling:
            cuts = self.thresholds or USUAL_CUT
            calls = call(scores.values, cuts, how.labels, how.graph, never_none=how.never_none)
            scores = replace(scores, calls=calls)
        return scores

    def _find_empty_rows(self, cases: Cases) -> Bools | None:
        """Return a mask of the rows that give the model no data, or None if there is none."""
        has_records = cases.history is not None or cases.charts is not None
        if has_records and (self.leading_codes or self.prompted or self.is_confined):
            return None
        columns = [
            *map(cases.inputs.get_column, self.input_columns),
            *map(cases.scores.get_column, self.score_columns),
            *map(cases.texts.get_column, self.text_columns),
        ]
        if not columns or not all(column.has_nulls() for column in columns):
            return None
        is_empty = np.logical_and.reduce([column.is_null().to_numpy() for column in columns])
        return is_empty if is_empty.any() else None

    def save(self, folder: Path) -> None:
        self.fitted.save(folder)
        self.finish.save(folder)
        if self.record:
            self.record.save(folder)

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str]) -> Self:
        finish = Finish.read(folder)
        return cls(
            model_kind(finish.kind).restore(folder, trusted), finish, TrackRecord.read(folder)
        )
