"""Which columns are inputs and which are audited. An identifier is neither."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property

import polars as pl

from wardlight.base.errors import InputError, listed
from wardlight.base.markup import extract_texts
from wardlight.cohort.splits import ColumnSplit, SiteSplit
from wardlight.models.column import percentages, read_scores
from wardlight.study.follow_up import FOLLOW_UP_TIME, detect_follow_up_time
from wardlight.study.identifiers import identifying, is_nearly_unique, is_serial, seems_assigned
from wardlight.study.measures import validate_treatment_levels
from wardlight.study.placeholders import validate_measurements
from wardlight.study.schema import Study
from wardlight.tables import Table
from wardlight.tables.scrubbing import scrubbed
from wardlight.tables.serial_dates import resemble_serial_dates

DROPPED_INPUTS_PREFIX = "Left out of the inputs"

_TEXT = "the text"
_POSSIBLE_FOLLOW_UP_TIME = "distributed like a follow-up time"
_UNUSABLE = {"time": "a raw date", "other": "neither numbers nor text"}


class Roles:
    """Reads the columns of `table` for the parts that `study` gives them."""

    def __init__(self, study: Study, table: Table, truth: pl.DataFrame) -> None:
        self.study, self.task, self.table = study, study.task, table
        self.truth = truth
        self.baseline = self._resolved(self.task.baseline)
        self._values, self._unfit = cache(self._read), cache(self._why_unfit)
        self.categorical = self._resolved([*self.task.categorical, self.task.site])
        alerts = study.audit.alerts
        self.secret = self._described(
            {
                "the outcome": self.task.outcome_columns,
                "the patient identifier": [self.task.patient_column],
                "the encounter identifier": [self.task.encounter],
                "the key that joins the outcomes": study.data.on,
                "the outcome's time": [
                    self.task.outcome_time,
                    self.task.follow_up,
                    alerts.event_time if alerts else None,
                ],
            }
        )

    def scores(self) -> pl.DataFrame:
        for name in self.study.score_columns:
            self._refuse(name, "a score", self.secret.get(self.table.resolve(name)))
        in_percent = percentages(self.study.models.values())
        return read_scores(self.table, self.study.score_columns, in_percent)

    def texts(self) -> pl.DataFrame:
        for name in self.task.text:
            why = self._reserved.get(self.table.resolve(name))
            if why == _TEXT:
                why = "an identifier" if is_serial(name, self.table.text(name)) else None
            self._refuse(name, _TEXT, why)
        own = [self.table.identifiers(name) for name in self.identifiers]
        texts = map(self.table.text, dict.fromkeys(self.task.text))
        return pl.DataFrame([scrubbed(extract_texts(text), own) for text in texts])

    @cached_property
    def identifiers(self) -> list[str]:
        """The columns whose values are taken out of a row's text."""
        if not self.task.text:
            return []
        named = self._resolved([self.task.patient_column, self.task.encounter, *self.study.data.on])
        return [name for name in self.table.columns if name in named or self._is_own_serial(name)]

    def _is_own_serial(self, name: str) -> bool:
        """A code that patients share may be the outcome, which its removal would then mark."""
        if name in self.secret or self.table.kind(name) in _UNUSABLE:
            return False
        values = self.table.identifiers(name)
        return is_serial(name, values) and is_nearly_unique(values, self._patients)

    def attributes(self) -> pl.DataFrame:
        """Groups are named in public, so no column that could name a patient is accepted."""
        for name in self.study.attributes:
            why = self.secret.get(self.table.resolve(name)) or self._unfit(name, chosen=True)
            self._refuse(name, "audited by group", why)
        return self._frame(self.study.attributes)

    def inputs(self, candidates: Sequence[str]) -> tuple[pl.DataFrame, list[str]]:
        """The inputs, and a sentence for each kind of candidate that was left out."""
        models = self.study.models.values()
        if self.task.inputs is not None:
            return self._chosen_inputs(self.task.inputs), []
        if not any(model.trains and not model.members for model in models):
            return self._chosen_inputs([name for m in models for name in m.input_columns]), []
        return self._usual_inputs(candidates)

    def covariates(self, candidates: Sequence[str]) -> tuple[pl.DataFrame, list[str]]:
        """For the treatment audit: by default, what the inputs would be."""
        named = (self.study.treatment and self.study.treatment.covariates) or self.task.inputs
        return (self._chosen_inputs(named), []) if named else self._usual_inputs(candidates)

    def treatment(self) -> pl.Series | None:
        settings = self.study.treatment
        if settings is None or (name := settings.column) is None:
            return None
        why = self.secret.get(self.table.resolve(name)) or self._unfit(name, chosen=True)
        self._refuse(name, "the treatment", why)
        if name in self._resolved(self.study.attributes):
            self._refuse(name, "audited by group", "the treatment")
        levels = self.table.categories(name)
        validate_treatment_levels(self.table, levels, settings)
        return levels

    def _usual_inputs(self, candidates: Sequence[str]) -> tuple[pl.DataFrame, list[str]]:
        taken = self._reserved.keys() | self._resolved(self.study.score_columns)
        by_reason: dict[str | None, list[str]] = {}
        for name in candidates:
            if name not in taken:
                by_reason.setdefault(self._unfit(name, chosen=False), []).append(name)
        if ambiguous_names := by_reason.get(_POSSIBLE_FOLLOW_UP_TIME):
            raise InputError(
                f"{self.table.name}, column {listed(ambiguous_names, most=len(ambiguous_names))}: "
                f"the values are {_POSSIBLE_FOLLOW_UP_TIME}, which ends at the event and would "
                "reveal it. List such a time in task.ignore or, if the column is known at "
                "prediction, list it in task.baseline."
            )
        inputs = self._frame(by_reason.pop(None, []))
        return inputs, [
            f"{DROPPED_INPUTS_PREFIX}, as {why}: {listed(names, most=len(names))}."
            + " List in task.baseline any that is known at prediction." * (why == FOLLOW_UP_TIME)
            for why, names in by_reason.items()
        ]

    @cached_property
    def _reserved(self) -> dict[str, str]:
        """The columns that are never inputs, and what each is."""
        split = self.study.split
        treatment, audit = self.study.treatment, self.study.audit
        others = {
            _TEXT: self.task.text,
            "the treatment": [audit.treated, treatment.column if treatment else None],
            "a system's advice": [treatment.recommendation, treatment.benefit] if treatment else [],
            "a clinician's call": self.study.experiments.clinicians,
            "the length of stay": [audit.stay],
            "listed in task.ignore": self.task.ignore,
            "the time of prediction": [self.task.time],
            "the sampling weight": [self.task.weight],
            "the split": [split.column] if isinstance(split, ColumnSplit) else [],
            "the site that is held out": [self.task.site] if isinstance(split, SiteSplit) else [],
        }
        return self._described(others) | self.secret

    @cached_property
    def _patients(self) -> pl.Series | None:
        name = self.task.patient_column
        return None if name is None else self.table.identifiers(name)

    def _chosen_inputs(self, names: Sequence[str]) -> pl.DataFrame:
        for name in names:
            why = self._reserved.get(self.table.resolve(name)) or self._unfit(name, chosen=True)
            self._refuse(name, "an input", why)
        return self._frame(names)

    def _why_unfit(self, name: str, *, chosen: bool) -> str | None:
        """Numbers that only seem to be identifiers are trusted once the study chooses them."""
        if why := _UNUSABLE.get(self.table.kind(name)):
            return why
        values = self._values(name)
        if why := identifying(name, values, self._patients):
            return why
        if not chosen and resemble_serial_dates(name, values):
            return "a date, by the look of its numbers"
        if not chosen and seems_assigned(values, self._patients):
            return "an identifier, by the look of its numbers"
        if chosen or name in self.baseline or self.task.kind == "multilabel":
            return None
        evidence = {detect_follow_up_time(values, label) for label in self.truth}
        if "name" in evidence:
            return FOLLOW_UP_TIME
        return _POSSIBLE_FOLLOW_UP_TIME if "distribution" in evidence else None

    def _read(self, name: str) -> pl.Series:
        is_code = self.table.resolve(name) in self.categorical
        return self.table.categories(name) if is_code else self.table.values(name)

    def _frame(self, names: Sequence[str]) -> pl.DataFrame:
        for name in names:
            validate_measurements(self.table, name, self._values(name))
        return pl.DataFrame({name: self._values(name) for name in names})

    def _refuse(self, name: str, role: str, why: str | None) -> None:
        if why:
            raise InputError(
                f"{self.table.name}: column {name!r} cannot be {role}, because it is {why}. "
                "Leave it out, or name another column."
            )

    def _resolved(self, names: Collection[str | None]) -> set[str]:
        return {self.table.resolve(name) for name in names if name is not None}

    def _described(self, roles: Mapping[str, Collection[str | None]]) -> dict[str, str]:
        return {name: role for role, names in roles.items() for name in self._resolved(names)}
