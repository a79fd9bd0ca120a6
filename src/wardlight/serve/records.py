"""Scoring patients from their histories, in an extract that is read again for each batch."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from wardlight.base.errors import InputError
from wardlight.ehr.calendars import is_shifted
from wardlight.ehr.features import SIZE
from wardlight.models import Predictor
from wardlight.models.predictor import Card
from wardlight.serve.case import Case, Subject
from wardlight.serve.faults import RefusedError
from wardlight.study.extracts import PREDICTION_TIME, new_extract, score_extract

_REQUEST_SCHEMA = pl.Schema(
    {"patient": pl.String(), "encounter": pl.String(), "time": pl.Datetime("us")}
)
_SET_TIME_ZONE = "start the service with --time-zone, such as America/New_York"


class Records:
    def __init__(
        self, card: Card, path: Path, inputs: Sequence[str], time_zone: str | None
    ) -> None:
        if card.recipe is None:
            raise InputError("--records is for a model that learnt from a health record.")
        # `time_zone` is for requests alone: the extract is read as in training.
        self._extract = new_extract(card.recipe, path, {})
        self._inputs = inputs
        time_zone = time_zone or self._extract.time_zone
        if time_zone and time_zone not in available_timezones():
            raise InputError(
                f"--time-zone {time_zone!r} is not a time zone. Give one such as America/New_York."
            )
        self._zone = ZoneInfo(time_zone) if time_zone else None
        self._is_shifted = is_shifted(self._extract)

    def validate_case(self, case: Case) -> None:
        """Raise `RefusedError` if the time of `case` cannot be expressed in the records' clock."""
        if not case.is_time_omitted:
            if case.subject.utc_offset is not None and self._zone is None:
                raise RefusedError(
                    "The time has a UTC offset, but the records have no `time_zone`. Send the "
                    f"hospital's local time without an offset, or {_SET_TIME_ZONE}."
                )
        elif case.subject.encounter is None and self._get_local_time(case) is None:
            cause = (
                "their dates are shifted, so no `time_zone` applies. Send either"
                if self._is_shifted
                else f"they have no `time_zone`. Send either, or {_SET_TIME_ZONE}"
            )
            raise RefusedError(
                "The row has neither a time nor an encounter, and the current time is unknown in "
                f"the records: {cause}."
            )

    def score(self, predictor: Predictor, cases: Sequence[Case]) -> tuple[list[Case], pl.DataFrame]:
        """Return the cases with the inputs, encounter and time of their rows, and their scores."""
        requests = [(*case.subject[:2], self._get_local_time(case)) for case in cases]
        times = pl.DataFrame(requests, _REQUEST_SCHEMA, orient="row")
        keep = [name for name in self._inputs if name != SIZE]
        kept, scores = score_extract(predictor, self._extract, times, keep, 0)
        bound_cases = [
            replace(
                case,
                subject=self._bind_subject(case.subject, row["encounter"], row[PREDICTION_TIME]),
                values=[row.get(name) for name in self._inputs],
            )
            for case, row in zip(cases, pl.DataFrame(kept).iter_rows(named=True), strict=True)
        ]
        return bound_cases, scores

    def _get_local_time(self, case: Case) -> datetime | None:
        """Return the case's naive time in the records' clock, or None if that is unknown."""
        time = case.subject.written_time
        if time.tzinfo is None:
            return time
        if self._zone is None or (case.is_time_omitted and self._is_shifted):
            return None
        return time.astimezone(self._zone).replace(tzinfo=None)

    def _bind_subject(
        self, subject: Subject, encounter: str | None, prediction_time: datetime | None
    ) -> Subject:
        """Date a score by its row, because its horizon starts then and not at the request."""
        if prediction_time is None:
            return subject
        if subject.utc_offset is not None:
            prediction_time = prediction_time.replace(tzinfo=self._zone)
        return Subject.of(subject.patient, encounter, subject.clinician, prediction_time)
