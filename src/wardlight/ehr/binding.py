"""Binds scoring requests to a task's rows, which are built by the same code as in training.

A request has a patient, and a time, an encounter or both. It never creates a row at its own time,
except for a task whose prediction times came with its labels.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import override

import polars as pl

from wardlight.ehr.clock import DAY, FOREVER, LAST_SECOND, span
from wardlight.ehr.moments import select_task_visits
from wardlight.ehr.records import Part, Records
from wardlight.ehr.sieve import Sieve
from wardlight.ehr.stays import STALE
from wardlight.ehr.task import Definition

_UNKNOWN_PATIENT = "the patient is unknown to the records"
_NO_TIME = "the request has no time; give its `time`"
_IMPOSSIBLE_TIME = "the time is before the patient's birth or in the future"
_DEAD = "the patient had died by the requested time"
_AMBIGUOUS = "several encounters have this prediction time; give the request's `encounter`"
_PENDING = "the encounter has not reached the task's prediction time"
_NO_MIDNIGHT = "the encounter did not span the last midnight, or the records end before it"
_NO_ENCOUNTER = "the task has no row for this patient, encounter and time"
_NO_ROW = "the task has no row for this patient at or shortly before the requested time"
_EXCLUDED = "excluded by the task: "

_GRACE_PERIOD = DAY  # after a row's prediction time and visit, for requests without an encounter
_VISIT_PREFIX = r"^(ed|icu-visit|icu)-"  # added to a source's identifiers to make them unique
_ROW_KEY = ("pid", "visit", "t")
_CANDIDATE_SCHEMA: Mapping[str, pl.DataType] = {
    "pid": pl.Int32(),
    "visit": pl.String(),
    "stay": pl.String(),
    "began": pl.Int64(),
    "ended": pl.Int64(),
    "t": pl.Int64(),  # null for a visit without a prediction time
    "reason": pl.String(),  # null for a row that can be scored
}


class RecordingSieve(Sieve):
    """Also retains the excluded rows, so that a request for one of them gets its reason."""

    def __init__(self) -> None:
        super().__init__()
        self.excluded_rows: list[pl.DataFrame] = []

    @override
    def drop(
        self,
        rows: pl.DataFrame,
        where: pl.Expr | pl.Series,
        reason: str,
        *,
        by_design: bool = False,
    ) -> pl.DataFrame:
        self.excluded_rows.append(_make_candidates(rows.filter(where), _EXCLUDED + reason))
        return super().drop(rows, where, reason, by_design=by_design)


class RequestBinder:
    """Selects, for each request, the latest row of its patient or encounter at its time.

    Excluded rows and visits that have not reached their prediction time are candidates too, so a
    request for one of them is never answered with the score of an earlier encounter.
    """

    def __init__(self, records: Records, task: Definition, requests: pl.DataFrame) -> None:
        """`requests` has the columns `patient`, `encounter` and `requested` (microseconds)."""
        self._records = records
        self._task = task
        self.sieve = RecordingSieve()
        requested = pl.col("requested")
        needs_time = pl.col("encounter").is_null() | (task.labels is not None)
        patients = records.patients.select("pid", "earliest", patient="person")
        self._requests = (
            requests.with_row_index("request")
            .join(patients, "patient", "left", maintain_order="left")
            .with_columns(
                error=pl.when(pl.col("pid").is_null())
                .then(pl.lit(_UNKNOWN_PATIENT))
                .when(requested.is_null() & needs_time)
                .then(pl.lit(_NO_TIME))
                .when(~requested.is_between("earliest", records.now))
                .then(pl.lit(_IMPOSSIBLE_TIME))
            )
        )
        self._valid_requests = self._requests.filter(pl.col("error").is_null())
        self._matches: list[pl.DataFrame] = []

    @property
    def requested_times(self) -> pl.DataFrame:
        """The distinct `pid` and time `t` of the valid requests that have a time."""
        return self._valid_requests.select("pid", t="requested").drop_nulls().unique()

    def restrict_part(self, part: Part) -> Part:
        """Return `part` with only the requested patients."""
        return replace(
            part,
            patients=part.patients.join(self._valid_requests, "pid", "semi"),
            visits=part.visits.join(self._valid_requests, "pid", "semi"),
        )

    def select_rows(self, rows: pl.DataFrame, part: Part) -> pl.DataFrame:
        """Return those of the eligible `rows` of `part` to which a request is bound."""
        task = self._task
        candidates = [_make_candidates(rows, None), *self.sieve.excluded_rows]
        self.sieve.excluded_rows.clear()
        if task.labels is None and not task.trigger:
            reason = _NO_MIDNIGHT if task.at == "midnight" else _PENDING
            candidates.append(_make_candidates(select_task_visits(part.visits, task), reason))
        matches = _select_best(self._match_candidates(pl.concat(candidates), part))
        self._matches.append(matches)
        bound = matches.filter(pl.col("reason").is_null())
        return rows.join(bound, _ROW_KEY, "semi", nulls_equal=True, maintain_order="left")

    def get_bindings(self, rows: pl.DataFrame | None) -> pl.DataFrame:
        """Return, for each request in order, its `row_index` in `rows` or else a `reason`.

        `rows` are all that `select_rows` returned, or None if there were none.
        """
        is_ambiguous = (pl.col("visit").n_unique() > 1) & pl.col("t").is_not_null().all()
        # In eICU a patient's stays may lie in different parts.
        matches = (
            _select_best(pl.concat(self._matches))
            .sort("reason")
            .group_by("request")
            .agg(
                pl.col(_ROW_KEY).first(),
                reason=pl.when(is_ambiguous)
                .then(pl.lit(_AMBIGUOUS))
                .otherwise(pl.col("reason").first()),
            )
        )
        rows = matches.clear() if rows is None else rows
        indices = rows.select(_ROW_KEY).with_row_index("row_index")
        matches = matches.join(indices, _ROW_KEY, "left", nulls_equal=True)
        bindings = (
            self._requests.sort("request", "error")
            .unique("request", keep="first", maintain_order=True)
            .join(matches, "request", "left", maintain_order="left")
        )
        no_match = (
            pl.when(pl.col("row_index").is_not_null())
            .then(None)
            .when(pl.col("encounter").is_null())
            .then(pl.lit(_NO_ROW))
            .otherwise(pl.lit(_NO_ENCOUNTER))
        )
        reason = pl.coalesce("error", "reason", no_match)
        return bindings.select(pl.when(reason.is_null()).then("row_index"), reason=reason)

    def _match_candidates(self, candidates: pl.DataFrame, part: Part) -> pl.DataFrame:
        """Return the pairs of a request and a candidate that could answer it, with their ranks."""
        encounter = pl.col("encounter")
        t = pl.col("t")
        as_of = pl.col("as_of")
        encounter_rank = (
            pl.when(encounter.is_null() | (pl.col("visit") == encounter))
            .then(2)
            .when(pl.col("stay") == pl.col("requested_stay"))
            .then(1)
            .when(pl.col("visit").str.replace(_VISIT_PREFIX, "") == encounter)
            .then(0)
        )
        # A time that is only a date is stored as the end of its day, and may be any time that day.
        is_date_only = (t % DAY >= LAST_SECOND) & (not self._records.exact)
        current_from = (
            pl.when(t.is_null() & encounter.is_not_null())
            .then(-FOREVER)
            .when(is_date_only & (as_of < t))
            .then(t // DAY * DAY)
            .otherwise(pl.coalesce(t, "began"))
        )
        is_dead = pl.col("dead_from") <= pl.col("requested")
        return (
            self._prepare_requests(part)
            .lazy()
            .join(candidates.lazy(), "pid")
            .filter(encounter_rank.is_not_null(), current_from <= as_of, ~self._is_expired())
            .select(
                "request",
                *_ROW_KEY,
                reason=pl.coalesce("reason", pl.when(is_dead).then(pl.lit(_DEAD))),
                encounter_rank=encounter_rank,
                current_from=current_from,
                specificity=t.is_not_null().cast(pl.Int8)
                + pl.col("reason").fill_null(_EXCLUDED).str.starts_with(_EXCLUDED),
            )
            .collect(engine="streaming")
        )

    def _prepare_requests(self, part: Part) -> pl.DataFrame:
        """Add each request's stay, and the time `as_of` which it is answered."""
        stays = part.visits.select("pid", encounter="visit", requested_stay="stay")
        requests = self._valid_requests.join(part.patients.select("pid", "dead_from"), "pid")
        requests = requests.join(stays, ["pid", "encounter"], "left")
        if self._task.after or self._task.at == "midnight":
            # No record marks these prediction times, so the default is where the records end.
            requests = requests.join(self._records.last_facts(), "pid", "left")
            return requests.with_columns(as_of=pl.coalesce("requested", "last"))
        return requests.with_columns(as_of=pl.col("requested").fill_null(FOREVER))

    def _is_expired(self) -> pl.Expr:
        """Whether a candidate is too old for a request. A named encounter's only row never is."""
        task = self._task
        requested = pl.col("requested")
        age = requested - pl.col("t")
        if task.labels is not None:
            return age != 0
        visit_end = pl.coalesce("ended", pl.col("began") + STALE)
        is_expired = requested > pl.max_horizontal("t", visit_end) + _GRACE_PERIOD
        if task.horizon:
            is_expired |= age > span(task.horizon)
        if task.at == "midnight":
            return (is_expired | (age >= DAY)).fill_null(False)
        return (is_expired & pl.col("encounter").is_null()).fill_null(False)


def _make_candidates(rows: pl.DataFrame, reason: str | None) -> pl.DataFrame:
    rows = rows.with_columns(reason=pl.lit(reason, pl.String))
    return rows.with_columns(
        pl.lit(None).alias(name) for name in _CANDIDATE_SCHEMA if name not in rows.columns
    ).select(pl.col(name).cast(dtype) for name, dtype in _CANDIDATE_SCHEMA.items())


def _select_best(matches: pl.DataFrame) -> pl.DataFrame:
    """Return each request's highest-ranked matches, ties included."""
    for rank in ("encounter_rank", "current_from", "specificity"):
        matches = matches.filter(pl.col(rank) == pl.col(rank).max().over("request"))
    return matches
