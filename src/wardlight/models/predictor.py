"""A trained model that reads new data as its training data were read."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import Field

from wardlight.base.addresses import allowing
from wardlight.base.errors import InputError, is_there
from wardlight.base.markup import extract_texts
from wardlight.base.settings import several
from wardlight.cohort import Cohort, History, Outcome, Scale
from wardlight.cohort.charts import Charts
from wardlight.models.checksums import Checksums
from wardlight.models.column import read_scores
from wardlight.models.folders import replace_model
from wardlight.models.input_checks import InputChecker, InputIssues, ValueRange, is_often_missing
from wardlight.models.inputs import Input
from wardlight.models.model import Cases, Scores
from wardlight.models.reasons import main_reasons
from wardlight.models.state import State
from wardlight.models.trained import Trained
from wardlight.tables import ReadOptions, Table, read_table
from wardlight.tables.scrubbing import scrubbed
from wardlight.tables.text import loose_name
from wardlight.tables.typed import read_frame

FORMAT_VERSION = 1


class Card(State):
    """What a saved model predicts, and from what."""

    format_version: int = FORMAT_VERSION
    wardlight: str
    outcome: Outcome
    labels: tuple[str, ...]
    inputs: dict[str, Input]
    missing: tuple[str, ...]
    percentages: tuple[str, ...]
    recipe: dict[str, Any] | None = None  # how its rows are built from a health record
    identifiers: tuple[str, ...] = ()  # columns whose values are taken out of a row's text
    patient: str | None = None  # the column by which a patient's rows are kept from a container
    ranges: dict[str, ValueRange] = Field(default={})  # of numeric inputs and columns of points
    often_missing: tuple[str, ...] = ()  # inputs for which training showed what missing means


@dataclass(frozen=True)
class Predictor:
    card: Card
    trained: Trained

    @classmethod
    def of(
        cls,
        trained: Trained,
        cohort: Cohort,
        missing: Sequence[str],
        in_percent: Collection[str],
        full_cohort: Cohort | None = None,
    ) -> Self:
        """`cohort` has the training rows, and `full_cohort` the held-out rows too."""
        card = Card(
            wardlight=version("wardlight"),
            outcome=cohort.outcome,
            labels=tuple(cohort.labels),
            inputs={name: Input.of(cohort.inputs[name]) for name in trained.input_columns},
            missing=tuple(missing),
            percentages=tuple(name for name in trained.score_columns if name in in_percent),
            ranges=_compute_ranges(trained, cohort, full_cohort or cohort, in_percent),
            often_missing=tuple(
                name for name in trained.input_columns if is_often_missing(cohort.inputs[name])
            ),
        )
        return cls(card, trained)

    def built_by(
        self, recipe: dict[str, Any] | None, identifiers: tuple[str, ...], patient: str | None
    ) -> Self:
        how = {"recipe": recipe, "identifiers": identifiers, "patient": patient}
        return replace(self, card=self.card.model_copy(update=how))

    @property
    def scale(self) -> Scale:
        return self.trained.finish.scale

    def __repr__(self) -> str:
        return f"<Predictor of {self.card.outcome.name!r}: {self.trained.finish.kind}>"

    def predict(
        self,
        data: Any,
        reasons: int = 0,
        options: ReadOptions | None = None,
        *,
        history: History | None = None,
        charts: Charts | None = None,
        allow: str | Sequence[str] = (),
    ) -> pl.DataFrame:
        """A `score` for each row in order, or the `reason` that there is none.

        `data` is a file, a data frame or a `Table`. `reasons` names that many of each row's
        main inputs. A higher score is always riskier. `allow` lists the addresses on other
        machines to which the model may send the rows.
        """
        if reasons < 0:
            raise InputError(f"The number of reasons cannot be {reasons}. Give 0 or more.")
        cases = replace(self.cases(data, options), history=history, charts=charts)
        with allowing(several(allow)):
            cases, scores, issues = self._score_checked(cases)
            explained = main_reasons(self.trained, cases, scores.values, self._typical, reasons)
        return self._frame(scores).with_columns(*issues.to_columns(), *explained)

    def score(self, cases: Cases) -> tuple[Scores, InputIssues]:
        """Return the scores and input issues that `predict` would, for rows that are read."""
        return self._score_checked(cases)[1:]

    def _score_checked(self, cases: Cases) -> tuple[Cases, Scores, InputIssues]:
        """Also return `cases` without the impossible values, which could fail a whole batch."""
        if not len(cases):
            values = np.empty((0, len(self.card.labels)))
            calls = values > 0 if self.trained.finish.calling else None
            return cases, Scores(values, calls=calls), InputIssues({}, 0)
        issues, impossible = self._checker.check(cases)
        replacements = [
            cases.inputs[name].set(pl.Series(mask), self.card.inputs[name].typical)
            for name, mask in impossible.items()
            if name in self.card.inputs
        ]
        if replacements:
            cases = replace(cases, inputs=cases.inputs.with_columns(replacements))
        scores = self.trained.predict(cases)
        for name, mask in impossible.items():
            scores = scores.mask_rows(mask, f"{name} is far outside its range in the study")
        return cases, scores, issues.drop_imputed(np.isnan(scores.values[:, 0]))

    def cases(self, data: Any, options: ReadOptions | None = None) -> Cases:
        """The rows as the model reads them."""
        table = data if isinstance(data, Table) else self._table(data, options or ReadOptions())
        inputs = {name: each.read_from(table, name) for name, each in self.card.inputs.items()}
        scores = read_scores(table, self.trained.score_columns, self.card.percentages)
        own = [table.identifiers(name) for name in self.card.identifiers if name in table.columns]
        texts = [
            scrubbed(extract_texts(table.text(name)), own) for name in self.trained.text_columns
        ]
        patient = self.card.patient
        is_named = patient and loose_name(patient) in map(loose_name, table.columns)
        patients = table.identifiers(patient) if patient and is_named else None
        return Cases(pl.DataFrame(inputs), scores, texts=pl.DataFrame(texts), patients=patients)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a directory that only its owner can read.

        It replaces any unmodified model saved there. Every other file stays.
        """
        replace_model(Path(folder).resolve(), self._write)

    def _write(self, folder: Path) -> None:
        self.trained.save(folder)
        self.card.save(folder)

    def _table(self, data: Any, options: ReadOptions) -> Table:
        options = options.model_copy(update={"missing": (*options.missing, *self.card.missing)})
        if isinstance(data, str | PathLike):
            return read_table(data, options, keep_empty_rows=True)
        return Table.of(read_frame(data), "", options)  # no manifest wants its hash

    @cached_property
    def _typical(self) -> pl.DataFrame:
        inputs = self.card.inputs.items()
        return pl.DataFrame([pl.Series(name, [each.typical], each.dtype) for name, each in inputs])

    @cached_property
    def _checker(self) -> InputChecker:
        score_names = [n for n in self.trained.score_columns if n not in self.card.percentages]
        return InputChecker(self.card.inputs, score_names, self.card.ranges)

    def _frame(self, scores: Scores) -> pl.DataFrame:
        binary = self.card.outcome.kind == "binary"
        names = ["score"] if binary else [f"score_{label}" for label in self.card.labels]
        frame = pl.DataFrame(scores.values, names, orient="row").fill_nan(None)
        if self.card.outcome.kind == "multiclass":
            likeliest = pl.Series(self.card.labels)[scores.values.argmax(axis=1)]
            frame = frame.with_columns(
                pl.when(pl.first().is_not_null()).then(likeliest).alias("class"),
                score=pl.max_horizontal(pl.all()),
            )
        flags = [pl.col(n) >= cut for n, cut in zip(names, self.trained.thresholds, strict=False)]
        if scores.calls is not None:
            flags = [pl.when(pl.first().is_not_null()).then(pl.Series(c)) for c in scores.calls.T]
        for name, flagged in zip(names, flags, strict=False):
            frame = frame.with_columns(flagged.alias(name.replace("score", "flagged", 1)))
        return frame.with_columns(reason=pl.when(pl.first().is_null()).then(scores.why_none()))


def load_model(folder: str | PathLike[str], trusted: Sequence[str] = ()) -> Predictor:
    """Read a saved model. No code runs, other than that of the types named in `trusted`."""
    folder = Path(folder)
    if not is_there(Card.path(folder)):
        raise InputError(
            f"{folder} is not a saved model. A run saves each of its models in private/models/NAME."
        )
    try:
        found = json.loads(Card.path(folder).read_bytes())["format_version"]
        if found != FORMAT_VERSION:
            raise InputError(
                f"it is in format {found}, and this Wardlight reads format {FORMAT_VERSION}. "
                "If a later release wrote it, upgrade."
            )
        if Checksums.path(folder).exists():  # they are optional in format 1
            Checksums.read(folder).check(folder)
        return Predictor(Card.read(folder), Trained.load(folder, trusted))
    except InputError as error:
        raise InputError(f"Cannot load the model in {folder}: {error}") from error
    except MemoryError, ImportError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # each library has its own
        raise InputError(
            f"The model in {folder} is damaged or unreadable ({type(error).__name__}). "
            "Copy the whole folder again, or run its study again."
        ) from error


def _compute_ranges(
    trained: Trained, training: Cohort, full_cohort: Cohort, in_percent: Collection[str]
) -> dict[str, ValueRange]:
    """A column of risks or percentages gets no range, because its model checks a fixed one."""
    columns = {
        name: (training.scores[name], full_cohort.scores[name])
        for name in trained.score_columns
        if name not in in_percent and not full_cohort.scores[name].is_between(0, 1).all()
    }
    columns |= {
        name: (training.inputs[name], full_cohort.inputs[name])
        for name in trained.input_columns
        if training.inputs[name].dtype != pl.String
    }
    ranges = {name: ValueRange.from_values(*values) for name, values in columns.items()}
    return {name: value_range for name, value_range in ranges.items() if value_range}
