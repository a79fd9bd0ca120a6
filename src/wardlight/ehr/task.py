"""A task: whom to predict for and when, what the outcome is, and what models may learn from."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wardlight.base.definitions import defined
from wardlight.base.errors import suggestion
from wardlight.base.settings import Duration, Located, Settings, SomeTexts, Texts, duration, several
from wardlight.ehr.clock import Within
from wardlight.ehr.features import HistorySettings, Lookup
from wardlight.ehr.patterns import Patterns

VisitKind = Literal["inpatient", "emergency", "icu", "outpatient", "other"]

MOST_LOOKUPS, MOST_CLASSES = 1000, 50

_VISITS = {
    "inpatient": "hospital stay",
    "emergency": "emergency visit",
    "icu": "ICU stay",
    "outpatient": "outpatient visit",
    "other": "other visit",
}


def _is_a_name(name: str) -> str:
    if name == "*" or (name.startswith("^") and name.endswith("$")):  # patterns, to Polars
        raise ValueError(f"{name!r} cannot be a name. Start it with a letter")
    return name


_Name = Annotated[str, AfterValidator(_is_a_name)]
_Classes = Annotated[dict[_Name, float], Field(min_length=2, max_length=MOST_CLASSES)]


class Definition(Settings):
    name: str | None = None  # a built-in task, whose keys these change
    title: _Name = "The outcome"

    visits: Annotated[tuple[VisitKind, ...], BeforeValidator(several)] = ()
    trigger: Patterns = ()
    labels: Located = None
    at: Literal["start", "end", "midnight"] = "start"
    after: Duration | None = None
    index: Literal["every", "first", "last-visit"] = "every"

    min_age: float | None = Field(default=None, ge=0, le=90)
    having: Patterns = ()
    without: Patterns = ()
    exclude: dict[str, SomeTexts] = Field(default={})
    require: Texts = ()

    outcome: Patterns = ()
    resolved_by: Patterns = ()  # makes the outcome a matter of the row's own stay
    gap: Duration | None = None
    horizon: Duration | None = None
    quantity: Literal["days", "charlson"] | None = None
    classes: _Classes | None = None  # by their least value

    preset: str = "standard"
    inputs: Texts = ()
    lookups: dict[_Name, Lookup] = Field(default={}, max_length=MOST_LOOKUPS)
    history: HistorySettings | None = None
    ignore: Texts = ()
    baseline: Texts = ()  # untimed covariates that reveal the outcome but precede treatment
    notes: Within | None = None
    note_types: Texts = ()
    wait_for_note: bool = False  # predict once the visit's first such note is signed

    @model_validator(mode="before")
    @classmethod
    def _builds_on_what_it_names(cls, given: Any) -> Any:
        given = {"name": given} if isinstance(given, str) else given
        if not isinstance(given, Mapping):
            return given
        if given.get("name") is not None:
            given = {**_named("tasks", given["name"]), **given}
        preset = _named("presets", given.get("preset", "standard"))
        history = given.get("history", {} if "history" in preset else None)
        if str(history).lower() in ("none", "false"):
            history = None
        elif isinstance(history, Mapping):
            history = {**preset.get("history", {}), **history}
        return {"inputs": preset["inputs"], **given, "history": history}

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        is_labelled = self.labels is not None
        has_visit = not (is_labelled or self.trigger)
        rules = {
            "give one of `outcome`, `quantity` and `labels`, or a built-in task's `name`": (
                bool(self.outcome) + bool(self.quantity) + is_labelled == 1
            ),
            "give `trigger` or `labels`, not both": not (self.trigger and is_labelled),
            "the `horizon` must be longer than 0": not self.horizon or bool(duration(self.horizon)),
            "each of the `classes` needs a least value of its own": (
                len(set(bounds := list((self.classes or {}).values()))) == len(bounds)
            ),
            "how a stay ends is known at its end, so predict earlier": (
                self.at != "end" or not any(code.startswith("STAY") for code in self.resolved_by)
            ),
            "give `quantity` and `classes` together": bool(self.quantity) == bool(self.classes),
            "an `outcome` needs a `horizon`, or `resolved_by` if it ends with the stay": (
                not self.outcome or bool(self.horizon or self.resolved_by)
            ),
            "`gap` and `resolved_by` belong to an `outcome`": (
                bool(self.outcome) or not (self.gap or self.resolved_by)
            ),
            "a `quantity` is measured when the visit ends: it has no `horizon`, nor `at: end`": (
                not self.quantity or not (self.horizon or self.at == "end")
            ),
            "the `gap` must be shorter than the `horizon`": (
                not (self.gap and self.horizon) or duration(self.gap) < duration(self.horizon)
            ),
            "`at` and `quantity` need `visits`, not a `trigger` or `labels`": (
                has_visit or (self.at == "start" and not self.quantity)
            ),
            "`note_types` and `wait_for_note` need `notes`": (
                bool(self.notes) or not (self.note_types or self.wait_for_note)
            ),
            "`wait_for_note` is for the start or end of `visits`": (
                not self.wait_for_note or (has_visit and self.at != "midnight")
            ),
            "`after` counts from a visit's start or a `trigger`": (
                not self.after or (self.at == "start" and not is_labelled)
            ),
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            raise ValueError(broken[0])
        return self

    @property
    def is_about_the_stay(self) -> bool:
        return bool(self.resolved_by or self.quantity)

    @property
    def model_defaults(self) -> Mapping[str, object]:
        return dict(_named("presets", self.preset).get("models", {}))

    def prediction_time(self) -> str:
        """A sentence for the report."""
        if self.labels is not None:
            return "Predictions were made at the times that came with the labels."
        which = {
            "every": "each",
            "first": "a patient's first eligible",
            "last-visit": "a patient's last",
        }
        what = " or ".join(_VISITS[kind] for kind in self.visits) or "visit"
        when = {
            "start": "at the start of",
            "end": "at the end of",
            "midnight": "at each midnight of",
        }
        moment = when[self.at]
        if self.trigger:
            what, moment = f"record of {', '.join(self.trigger)}", "at"
        if self.after:
            moment = moment.replace("at", f"{self.after} after", 1)
        waited = f", or when its {' or '.join(self.note_types)} note was signed if that was later"
        waited = waited.replace("  ", " ") * self.wait_for_note
        return f"Predictions were made {moment} {which[self.index]} {what}{waited}."


def preset_inputs(name: object) -> list[str]:
    """For one model of a study."""
    preset = _named("presets", name)
    if "history" in preset:
        raise ValueError(f"{name!r} builds a history, which models share. Give it as task.preset")
    return list(preset["inputs"])


def _named(file: str, name: object) -> Mapping[str, Any]:
    known = defined(file)
    if not isinstance(name, str) or name not in known:
        raise ValueError(f"there is no {file[:-1]} {name!r}. {suggestion(str(name), known)}")
    return dict(known[name])
