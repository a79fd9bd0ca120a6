"""One patient on the way to a score, and the prediction that results."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from wardlight.models.input_checks import RowIssues
from wardlight.serve.faults import RefusedError
from wardlight.serve.schema import microseconds, moment

Value = float | str | None

LONGEST_IDENTIFIER = 256
_YEARS = range(1800, 9000)


def instant(time: datetime) -> int:
    if time.year not in _YEARS:
        raise RefusedError(f"The year {time.year} is not a patient's. Correct the time.")
    return microseconds(time)


class Subject(NamedTuple):
    patient: str | None
    encounter: str | None
    clinician: str | None
    time: int
    utc_offset: int | None  # minutes

    @classmethod
    def of(
        cls,
        patient: str | None,
        encounter: str | None,
        clinician: str | None,
        time: datetime | None,
    ) -> Subject:
        """With no time, it is now by this machine's clock."""
        if any(each and len(each) > LONGEST_IDENTIFIER for each in (patient, encounter, clinician)):
            raise RefusedError(f"An identifier has over {LONGEST_IDENTIFIER} characters.")
        time = time or datetime.now().astimezone()
        offset = time.utcoffset()
        minutes = None if offset is None else int(offset.total_seconds() / 60)
        return cls(patient, encounter, clinician, instant(time), minutes)

    @property
    def written_time(self) -> datetime:
        if self.utc_offset is None:
            return moment(self.time).replace(tzinfo=None)
        return moment(self.time).astimezone(timezone(timedelta(minutes=self.utc_offset)))


@dataclass(slots=True)
class Case:
    subject: Subject
    values: Sequence[Value] = ()  # of the model's inputs and then its columns of scores
    texts: Sequence[str | None] = ()
    own: Sequence[str | None] = ()  # identifiers, which are taken out of the texts
    is_time_omitted: bool = False  # the subject's time is then that of the request's arrival


class Scored(NamedTuple):
    score: float | None
    scores: str | None  # as JSON, where there are several labels
    labels: str | None  # as JSON, those that a multi-label model gives
    reason: str | None
    inputs: str | None  # as JSON
    text: str | None
    input_issues: RowIssues
    bound_subject: Subject | None = None  # with the encounter and time of its row in the records


class Prediction(NamedTuple):
    """As it stands in the log."""

    id: int
    scores: list[float] | None
    labels: list[str] | None
    input_issues: RowIssues
    subject: Subject
    version: str
    score: float | None
    reason: str | None
    threshold: float | None
    state: str
    document: str | None

    @property
    def is_flagged(self) -> bool | None:
        if self.score is None or self.threshold is None:
            return None
        return self.score >= self.threshold
