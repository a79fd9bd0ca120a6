"""A saved model, ready to score batches of cases."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import compress, starmap, zip_longest
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from wardlight.base.addresses import allowing
from wardlight.base.cache import Cache
from wardlight.base.errors import InputError, listed, suggestion
from wardlight.base.markup import extract_texts
from wardlight.models import Cases, load_model
from wardlight.models.ensemble import Mean
from wardlight.models.input_checks import InputIssues, RowIssues
from wardlight.models.model import Scores
from wardlight.models.trained import Finish, Trained
from wardlight.serve.case import Case, Scored, Subject, Value
from wardlight.serve.log import Version, version_of
from wardlight.serve.rows import RowReader, table_of
from wardlight.serve.settings import Serving
from wardlight.tables.scrubbing import scrubbed

_TRIAL_TEXT = "The patient is comfortable."


class Served:
    def __init__(self, folder: Path, settings: Serving) -> None:
        self.predictor, self._allow = load_model(folder), settings.allow
        card, trained = self.predictor.card, self.predictor.trained
        self.task = (card.recipe or {}).get("task", {})
        self.version = version_of(folder)
        self._inputs = pl.Schema({name: each.dtype for name, each in card.inputs.items()})
        self._names = (*card.inputs, *trained.score_columns)
        self._scores = pl.Schema(dict.fromkeys(trained.score_columns, pl.Float64()))
        self.about = Version(
            name=folder.resolve().name,
            kind=trained.finish.kind,
            folder=str(folder.resolve()),
            outcome=card.outcome,
            labels=card.labels,
            label=self._label(settings.label),
            scale=self.predictor.scale,
            horizon=self.task.get("horizon"),
            inputs={
                name: "category" if dtype == pl.String else "number"
                for name, dtype in (*self._inputs.items(), *self._scores.items())
            },
            often_missing=card.often_missing,
        )
        self._place = card.labels.index(self.about.label) if self.about.label else None
        self.threshold = self._threshold(settings.threshold)
        self.forms: list[str] = []  # a sentence for each encoder
        self._records = None
        if settings.records:
            from wardlight.serve.records import Records  # which is slow to import

            self._records = Records(card, settings.records, self._names, settings.time_zone)
        elif trained.leading_codes or (trained.finish.kind == "container" and card.recipe):
            raise InputError(
                "This model learnt from patients' histories, which a request lacks. Name an "
                "extract of the records with --records, and send each row's patient and time."
            )
        validate_case = self._records.validate_case if self._records else None
        self.read = RowReader(self.predictor, settings, validate_case)

    @property
    def has_records(self) -> bool:
        return self._records is not None

    @property
    def why_no_notes(self) -> str | None:
        trained = self.predictor.trained
        if not trained.text_columns:
            return "The model does not read text. Send rows to /predict."
        if self.about.inputs or self._records:
            return "The model needs more than a note's text. Send rows to /predict."
        return None

    def case_of_text(self, subject: Subject, text: str) -> Case:
        others = [None] * (len(self.predictor.trained.text_columns) - 1)
        return Case(subject, (), (text, *others), (subject.patient, subject.encounter))

    def quicken(self, cache: Cache) -> None:
        """Put each encoder in its fastest form that gives the same scores."""
        self.predictor = replace(
            self.predictor, trained=self._quickened(self.predictor.trained, cache)
        )
        cache.prune()

    def _quickened(self, model: Any, cache: Cache) -> Any:
        match model:
            case Trained(finish=Finish(kind="encoder")):
                from wardlight.models.text.forms import quickest

                fitted, choice = quickest(model.fitted, cache, [self.version, len(self.forms)])
                self.forms.append(choice)
                return replace(model, fitted=fitted)
            case Trained(fitted=Mean() as mean):
                members = [self._quickened(member, cache) for member in mean.members]
                return replace(model, fitted=replace(mean, members=members))
        return model

    def rehearse(self) -> None:
        """Score a patient who does not exist, so that what is wrong is told at the start."""
        card, trained = self.predictor.card, self.predictor.trained
        values = [each.typical for each in card.inputs.values()] + [0] * len(trained.score_columns)
        texts = [_TRIAL_TEXT] * len(trained.text_columns)
        self([Case(Subject.of("nobody", None, None, datetime(2000, 1, 1)), values, texts)])

    def __call__(self, cases: Sequence[Case]) -> list[Scored]:
        nothing: list[Any] = [None] * len(cases)
        with allowing(self._allow):
            if self._records:
                cases, frame = self._records.score(self.predictor, cases)
                scores = Scores(frame[:, : len(self.about.labels)].to_numpy(), frame["reason"])
                issues = InputIssues.from_frame(frame, self._names)
                texts = nothing
            else:
                batch = self._batch(cases)
                scores, issues = self.predictor.score(batch)
                columns = batch.texts.columns
                texts = batch.text(columns).to_list() if columns else nothing
        reasons = nothing if scores.reasons is None else scores.reasons.to_list()
        calls = nothing if scores.calls is None else scores.calls.tolist()
        rows = zip(
            cases, scores.values.tolist(), calls, reasons, texts, issues.to_rows(), strict=True
        )
        return list(starmap(self._scored, rows))

    def _scored(
        self,
        case: Case,
        risks: list[float],
        calls: list[bool] | None,
        reason: str | None,
        text: str | None,
        issues: RowIssues,
    ) -> Scored:
        inputs = _json(dict(zip(self._names, case.values, strict=True))) if self._names else None
        if math.isnan(risks[0]):
            return Scored(None, None, None, reason or "no score", inputs, text, issues)
        bound_subject = case.subject if self._records else None
        if self.about.outcome.kind == "binary":
            return Scored(risks[0], None, None, None, inputs, text, issues, bound_subject)
        score = max(risks) if self._place is None else risks[self._place]
        labels = _json(list(compress(self.about.labels, calls))) if calls else None
        return Scored(score, _json(risks), labels, None, inputs, text, issues, bound_subject)

    def _batch(self, cases: Sequence[Case]) -> Cases:
        count = len(self._inputs)
        inputs = _frame([case.values[:count] for case in cases], self._inputs)
        scores = _frame([case.values[count:] for case in cases], self._scores)
        patients = None
        if self.predictor.card.patient:  # a container is never shown one patient twice
            patients = pl.Series([case.subject.patient for case in cases], dtype=pl.String)
        return Cases(inputs, scores, texts=self._texts(cases), patients=patients)

    def _texts(self, cases: Sequence[Case]) -> pl.DataFrame:
        if not (names := self.predictor.trained.text_columns):
            return pl.DataFrame()
        columns = {name: [case.texts[at] for case in cases] for at, name in enumerate(names)}
        identifiers = zip_longest(*(case.own for case in cases))
        own = [pl.Series(column, dtype=pl.String) for column in identifiers if any(column)]
        table = table_of(columns, self.read.options)
        return pl.DataFrame([scrubbed(extract_texts(table.text(name)), own) for name in names])

    def _label(self, label: str | None) -> str | None:
        card = self.predictor.card
        if label is not None and card.outcome.kind == "binary":
            raise InputError("The outcome has no classes or labels. Leave out --label.")
        if label is not None and label not in card.labels:
            raise InputError(f"--label cannot be {label!r}. {suggestion(label, card.labels)}")
        return label

    def _threshold(self, given: float | None) -> float | None:
        """On the scale of the scores, on which higher is riskier."""
        if self.about.outcome.kind != "binary" and self._place is None:
            if given is not None:
                raise InputError(f"--threshold needs --label, one of {listed(self.about.labels)}.")
            return None
        if given is None:
            own = self.predictor.trained.thresholds
            return own[self._place or 0] if own else None
        if self.about.scale == "risk" and not 0 <= given <= 1:
            raise InputError(f"--threshold cannot be {given:g}. Give a risk from 0 to 1.")
        return -given if self.about.scale == "reversed points" else given


def _frame(rows: Sequence[Sequence[Value]], schema: pl.Schema) -> pl.DataFrame:
    return pl.DataFrame(rows, schema, orient="row") if schema else pl.DataFrame()


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
