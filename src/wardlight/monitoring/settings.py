"""What `monitor` is asked. Each key is one of its options."""

from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from wardlight.base.errors import InputError
from wardlight.base.settings import Duration, Located, Settings, Texts, duration, several
from wardlight.ehr.settings import Zone
from wardlight.study.document import Place
from wardlight.tables import ReadOptions

Period = Literal["week", "month", "quarter", "year"]
Tolerance = Annotated[float, Field(ge=0)]


class Tolerances(Settings):
    """The largest change from the baseline that raises no alarm, however certain it is."""

    auroc: Tolerance = 0.02
    oe_ratio: Tolerance = 0.1  # as a share of the baseline's
    calibration_slope: Tolerance = 0.1
    ppv: Tolerance = 0.02
    drift: Tolerance = 0.15  # Cohen's h


class Watch(ReadOptions):
    missing: Texts = ()
    score: Texts = ()
    percent: Texts = ()
    points: Texts = ()
    lower_is_riskier: Texts = ()
    threshold: Any = ()
    model_version: str | None = None
    patient: str | None = None
    encounter: str | None = None
    time: str | None = None
    time_zone: Zone | None = None
    duplicates: Literal["drop", "keep"] | None = None

    outcomes: Located = None
    on: Texts = ()
    outcome: str | None = None
    event: Texts = ()
    non_event: Texts = ()
    event_time: str | None = None
    allow_unmatched_events: bool = False
    horizon: Duration | None = None
    gap: Duration | None = None
    as_of: date | None = None

    baseline: Located = None
    since: date | None = None
    period: Period = "month"
    tolerance: Tolerances = Tolerances()
    input: Texts = ()
    codes: Texts = ()
    text: Texts = ()
    ignore: Texts = ()
    categorical: Texts = ()
    by: Texts = ()
    snooze: Duration | None = None

    worksheet: Path | None = None
    sample: int = Field(default=100, ge=1)
    reviews: Annotated[tuple[Located, ...], BeforeValidator(several)] = ()
    question: Texts = ("unplanned", "penalised", "preventable")

    resamples: int = Field(default=2000, ge=50, le=100_000)
    seed: int = Field(default=0, ge=0, lt=2**31)
    min_cell: int = Field(default=11, ge=0)
    title: str | None = None

    @field_validator("reviews", mode="before")
    @classmethod
    def _may_be_one_frame(cls, given: object) -> object:
        return given if isinstance(given, list | tuple) else [given]

    @field_validator("tolerance", mode="before")
    @classmethod
    def _may_be_pairs(cls, given: Any) -> object:
        if isinstance(given, dict | Tolerances):
            return given
        if not all("=" in str(pair) for pair in several(given)):
            raise ValueError("write each as METRIC=SIZE, such as auroc=0.03")
        return dict(pair.split("=", 1) for pair in several(given))

    @field_validator("as_of", mode="before")
    @classmethod
    def _may_be_yesterday(cls, given: object) -> object:
        return date.today() - timedelta(days=1) if given == "yesterday" else given

    @field_validator("as_of")
    @classmethod
    def _has_come(cls, day: date | None) -> date | None:
        if day and day > date.today():
            raise ValueError("it is in the future. Give the last day that the outcomes cover")
        return day

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        rules = {
            "give --baseline or --since, not both": self.baseline is None or not self.since,
            "--gap counts back from each event, so give --event-time": (
                not self.gap or bool(self.event_time)
            ),
            "--event names a value of --outcome, so give that": (
                not self.event or bool(self.outcome)
            ),
            "--on names the key of --outcomes, so give that": (
                not self.on or self.outcomes is not None
            ),
            "--horizon must be longer than 0 for an event to fall within it": (
                not (self.horizon and self.event_time) or bool(self.window)
            ),
            "--gap must be shorter than --horizon": (
                not (self.gap and self.horizon) or duration(self.gap) < duration(self.horizon)
            ),
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            raise ValueError(broken[0])
        return self

    @property
    def end(self) -> datetime | None:
        """The midnight that ends the day `as_of`."""
        return midnight(self.as_of + timedelta(days=1)) if self.as_of else None

    @property
    def window(self) -> timedelta:
        return duration(self.horizon) if self.horizon else timedelta()

    def join_keys(self, *usual: str | None) -> tuple[list[str], list[str]]:
        """The key's columns among the scores and among the outcomes."""
        pairs = [key.partition("=") for key in self.on or filter(None, usual)]
        if not pairs and self.outcomes is not None:
            raise InputError("Name the key that joins the outcomes to the scores: --on COL.")
        return [ours for ours, _, _ in pairs], [theirs or ours for ours, _, theirs in pairs]

    def changed(self, **settings: object) -> Self:
        return self.model_copy(update=settings)

    def by_default(self, **settings: object) -> Self:
        """What a file says about itself yields to what the user says."""
        return self.changed(**{k: v for k, v in settings.items() if k not in self.model_fields_set})


def midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day)


def as_option(place: Place) -> str:
    if not place:
        return "The options"
    return " ".join(["--" + str(place[0]).replace("_", "-"), *map(str, place[1:2])])
