"""What a study says: its data, task, split, models and audit."""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticKnownError

from wardlight.analyses import AuditSettings
from wardlight.base.addresses import Address
from wardlight.base.errors import suggestion
from wardlight.base.settings import (
    Duration,
    Located,
    Settings,
    SomeTexts,
    Texts,
    duration,
    listing,
    several,
)
from wardlight.cohort.graph import MOST_LABELS, Graph
from wardlight.cohort.splits import Split
from wardlight.ehr import Definition, Extract, label_files, preset_inputs
from wardlight.ehr.settings import Format
from wardlight.experiments.privacy import Privacy
from wardlight.experiments.refitting import Experiments
from wardlight.experiments.treatment import Treatment
from wardlight.models import ModelSpec
from wardlight.report.pack.about import About
from wardlight.tables import ReadOptions

NO_PATIENT = "none"  # as `task.patient`: each row is another patient

_DEFAULT_MODELS = {"boosted": {"kind": "boosted"}, "logistic": {"kind": "logistic"}}


class Data(ReadOptions):
    format: Literal["table", Format] = "table"  # any other makes it a `RecordStudy`
    path: Located
    outcomes: Located = None
    on: Texts = ()
    unmatched: Literal["exclude", "non-event"] = "exclude"  # a row that `outcomes` does not list

    @model_validator(mode="before")
    @classmethod
    def _may_be_only_a_source(cls, given: object) -> object:
        return listing(given, "missing") if isinstance(given, Mapping) else {"path": given}

    @model_validator(mode="after")
    def _joins_on_a_key(self) -> Self:
        if (self.outcomes is None) == bool(self.on):
            raise ValueError("give both `outcomes` and `on`, the key that the two tables share")
        if self.outcomes is None and self.unmatched != "exclude":
            raise ValueError("`unmatched` is for rows that `outcomes` does not list, so give that")
        return self

    @property
    def files(self) -> list[Path]:
        return [source for source in (self.path, self.outcomes) if isinstance(source, Path)]


Uncertain = Literal["positive", "negative", "exclude"]


class Task(Settings):
    outcome: str
    label_columns: Annotated[Texts, Field(max_length=MOST_LABELS)] = ()
    graph: Graph | None = None
    uncertain: Uncertain | dict[str, Uncertain] | None = None  # for all label columns, or by name
    event: Texts = ()
    non_event: Texts = ()
    classes: Annotated[dict[str, SomeTexts], Field(min_length=3)] | None = None
    label_separator: str | None = Field(default=None, min_length=1)
    blank_labels: Literal["none", "unknown"] | None = None
    patient: str | None = None
    encounter: str | None = None
    time: str | None = None
    horizon: Duration | None = None
    outcome_time: str | None = None
    follow_up: str | None = None  # the time from the prediction to the event or the last contact
    follow_up_unit: Literal["hours", "days", "weeks", "months", "years"] | None = None
    censoring: bool | None = None  # whether a non-event that ends before `horizon` is unknown
    duplicates: Literal["drop", "keep"] | None = None
    site: str | None = None
    weight: str | None = None
    exclude: dict[str, SomeTexts] = Field(default={})
    ignore: Texts = ()
    baseline: Texts = ()  # columns known at the prediction time, though they reveal the outcome
    inputs: SomeTexts | None = None
    categorical: Texts = ()
    text: Texts = ()

    @model_validator(mode="before")
    @classmethod
    def _may_have_a_column_for_each_label(cls, given: object) -> object:
        if not isinstance(given, Mapping) or "outcome" in given:
            return given
        if given.get("label_columns"):
            return {**given, "outcome": "labels"}
        if isinstance(graph := given.get("graph"), Graph):
            return {**given, "outcome": "labels", "label_columns": list(graph.labels)}
        return given

    @field_validator("classes", mode="before")
    @classmethod
    def _may_name_themselves(cls, given: object) -> object:
        if given is None or isinstance(given, Mapping):
            return given
        return {str(value): value for value in several(given)}

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if (self.event or self.non_event) and self.classes:
            raise ValueError("give `event` for two outcomes or `classes` for more, not both")
        if self.kind == "multilabel" and (self.event or self.classes):
            raise ValueError("here each label is an outcome, so give no `event` or `classes`")
        if self.label_columns and (self.label_separator or len(set(self.label_columns)) < 2):
            raise ValueError("name one `outcome` that lists labels, or two or more `label_columns`")
        if self.uncertain and not self.label_columns:
            raise ValueError("`uncertain` is for the value -1 in `label_columns`")
        if self.follow_up and self.outcome_time:
            raise ValueError("give `follow_up` or `outcome_time`, not both")
        if (self.follow_up or self.follow_up_unit) and not (
            self.follow_up and self.follow_up_unit and self.horizon
        ):
            raise ValueError("give `follow_up` together with `follow_up_unit` and `horizon`")
        if self.horizon and not (self.time or self.follow_up):
            raise ValueError("`horizon` counts from each prediction, so name its `time` column")
        is_timed = self.horizon and (self.follow_up or self.outcome_time)
        if is_timed and self.kind != "binary":
            raise ValueError("`horizon` is applied to the event times of a binary outcome only")
        if self.censoring is not None and not is_timed:
            raise ValueError("`censoring` needs `horizon`, and `follow_up` or `outcome_time`")
        return self

    @property
    def kind(self) -> Literal["binary", "multiclass", "multilabel"]:
        if self.label_separator or self.label_columns or self.graph:
            return "multilabel"
        return "multiclass" if self.classes else "binary"

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        return self.label_columns or (self.outcome,)

    @property
    def patient_column(self) -> str | None:
        return None if (self.patient or "").lower() == NO_PATIENT else self.patient

    @property
    def window(self) -> timedelta | None:
        """The horizon as a length of time."""
        return duration(self.horizon) if self.horizon else None


class BaseStudy(Settings):
    """What a study of a table and a study of a health record share."""

    title: str | None = None
    about: About = About()
    split: Split | None = None
    treatment: Treatment | None = None
    models: dict[Annotated[str, Field(min_length=1)], ModelSpec] = Field(
        default=_DEFAULT_MODELS, validate_default=True, max_length=100
    )
    audit: AuditSettings = AuditSettings()
    privacy: Privacy | None = None
    experiments: Experiments = Experiments()
    allow: Annotated[tuple[Address, ...], BeforeValidator(several)] = ()
    seed: int = Field(default=0, ge=0, lt=2**31)

    @model_validator(mode="before")
    @classmethod
    def _needs_no_model_for_a_treatment(cls, given: object) -> object:
        has_treatment = isinstance(given, Mapping) and given.get("treatment") is not None
        return {"models": {}, **given} if isinstance(given, Mapping) and has_treatment else given

    @field_validator("models")
    @classmethod
    def _are_some(cls, models: object, info: ValidationInfo) -> object:
        # A treatment that is itself wrong is absent here, and has its own message.
        if not models and info.data.get("treatment", True) is None:
            sizes = {"field_type": "Dictionary", "min_length": 1, "actual_length": 0}
            raise PydanticKnownError("too_short", sizes)
        return models

    @model_validator(mode="after")
    def _can_adjust_for_severity(self) -> Self:
        if (self.audit.stay or self.audit.treated) and not self.audit.severity:
            raise ValueError("`stay` and `treated` are compared at equal `severity`, so name that")
        if self.audit.severity and not self.attributes:
            raise ValueError("`severity` adjusts gaps between groups, so name some with `by`")
        return self

    @model_validator(mode="after")
    def _describes_its_own_models(self) -> Self:
        for name in (name for name in self.about.models if name not in self.models):
            raise ValueError(
                f"about.models: no model is named {name!r}. {suggestion(name, self.models)}"
            )
        return self

    @field_validator("audit", mode="before")
    @classmethod
    def _audit_lists(cls, given: object) -> object:
        return listing(given, "by", "thresholds")

    @property
    def attributes(self) -> list[str]:
        crossed = [name for names in self.audit.intersections for name in names]
        return list(dict.fromkeys([*self.audit.by, *crossed]))

    @property
    def score_columns(self) -> list[str]:
        return list({name: None for m in self.models.values() for name in m.score_columns})

    @property
    def learns(self) -> bool:
        return any(model.learns for model in self.models.values())

    @property
    def saves_models(self) -> bool:
        """A score that is only read from a column leaves nothing worth saving."""
        return self.learns or any(model.kind != "column" for model in self.models.values())


class Study(BaseStudy):
    data: Data
    task: Task

    @model_validator(mode="before")
    @classmethod
    def _reads_its_text(cls, given: object) -> object:
        task = given.get("task") if isinstance(given, Mapping) else None
        if not (isinstance(given, Mapping) and isinstance(task, Mapping) and task.get("text")):
            return given
        return (
            given if given.get("treatment") else {"models": {"tfidf": {"kind": "tfidf"}}, **given}
        )

    @model_validator(mode="after")
    def _names_its_treatment(self) -> Self:
        if self.task.kind == "multilabel" and (self.treatment or self.audit.severity):
            raise ValueError("`treatment` and `severity` need one outcome, and not several labels")
        if self.data.unmatched != "exclude" and self.task.kind != "binary":
            raise ValueError("`unmatched: non-event` needs a binary outcome")
        if self.audit.alerts and not (self.task.encounter and self.task.time):
            raise ValueError("to count alerts, name the columns of `encounter` and `time`")
        if self.treatment and self.treatment.levels:
            raise ValueError("a table's treatment is a `column`; `levels` are for a health record")
        return self

    @property
    def files(self) -> list[Path]:
        return self.data.files


class RecordStudy(BaseStudy):
    data: Extract
    task: Definition

    @model_validator(mode="after")
    def _times_its_treatment(self) -> Self:
        if self.audit.alerts and self.audit.alerts.event_time:
            raise ValueError("`event_time` names a table's column. Leave it out")
        if self.treatment and self.treatment.column:
            raise ValueError(
                "a column is known by the prediction time, so covariates would follow the "
                "treatment. Give the treatment's codes in `levels`"
            )
        return self

    @field_validator("models", mode="before")
    @classmethod
    def _may_name_presets(cls, models: object) -> object:
        """A model's `preset` stands for that preset's inputs."""
        if not isinstance(models, Mapping):
            return models
        return {
            name: {"inputs": preset_inputs(model["preset"])}
            | {k: v for k, v in model.items() if k != "preset"}
            if isinstance(model, Mapping) and "preset" in model
            else model
            for name, model in models.items()
        }

    @property
    def files(self) -> list[Path]:
        return [*self.data.files, *label_files(self.task.labels)]


AnyStudy = Study | RecordStudy


def kind_of_study(content: object) -> type[Study] | type[RecordStudy]:
    data = content.get("data") if isinstance(content, Mapping) else None
    is_record = isinstance(data, Mapping) and data.get("format") in get_args(Format)
    task = content.get("task") if isinstance(content, Mapping) else None
    if isinstance(data, Mapping) and "format" not in data and isinstance(task, Mapping):
        is_record = "name" in task and "outcome" not in task  # which then asks for the format
    return RecordStudy if is_record else Study
