"""The moments at which a task predicts, each with its patient and the visit in progress."""

from collections.abc import Sequence

import polars as pl

from wardlight.ehr.clock import DAY, FOREVER, span
from wardlight.ehr.labels import read_labels
from wardlight.ehr.notes import first_signed
from wardlight.ehr.queries import VISIT_FACTS
from wardlight.ehr.records import Part, Records
from wardlight.ehr.sieve import Sieve
from wardlight.ehr.stays import STALE, TRANSFER
from wardlight.ehr.task import Definition

_LONGEST_OPEN_STAY, _LONGEST_EMERGENCY = 365 * DAY, 3 * DAY
_LATEST_ADMISSION_NOTE, _LATEST_NOTE = 2 * DAY, 7 * DAY
_MAX_EXTRACT_LAG = DAY
# Rows are ordered by what they hold, so that renumbering visits cannot change which comes last.
_CONTENT = ("pid", "t", "began", "ended", "kind", *(f"visit_{name}" for name in VISIT_FACTS))


class Moments:
    def __init__(
        self,
        records: Records,
        task: Definition,
        sieve: Sieve,
        *,
        labelled: bool,
        requested_times: pl.DataFrame | None = None,
    ) -> None:
        """`requested_times` has the `pid` and time `t` of scoring requests, if there are any."""
        self._records, self._task, self._sieve = records, task, sieve
        self._is_labelled = labelled
        self._requested_times = requested_times
        if task.trigger:
            records.engine.put("triggers", records.codes.matching(task.trigger).to_frame("code"))
        if task.labels is not None and requested_times is not None:
            self._labels = requested_times
        elif task.labels is not None:
            labels = read_labels(task.labels, records.extract, labelled=labelled)
            known = records.patients.select("pid", "earliest", pl.col("timeline").cast(pl.String))
            labels = labels.join(known, "timeline", "left")
            labels = sieve.drop(
                labels, pl.col("pid").is_null(), "The patient is not in the records"
            )
            labels = sieve.drop(
                labels, pl.any_horizontal(pl.all().is_null()), "No time or no label"
            )
            is_possible = pl.col("t").is_between("earliest", records.now)
            self._labels = sieve.drop(labels, ~is_possible, "The time is impossible")

    def of(self, part: Part) -> pl.DataFrame:
        task = self._task
        if task.labels is not None:
            rows = _in_progress(
                self._labels.join(part.patients, "pid", "semi"), part.visits, task.visits
            )
        elif task.trigger:
            rows = _in_progress(self._triggered(), part.visits, task.visits)
        else:
            rows = self._of_visits(part.visits)
        if task.wait_for_note:
            rows = self._once_signed(rows, part)
        rows = described(rows.select("pid", "t", "visit", pl.col("^label$")), part)
        if task.after and not self._is_labelled:
            rows = rows.join(self._get_coverage(), "pid", "left")
            is_early = pl.col("t") > pl.max_horizontal("covered_until", "ended")
            rows = self._sieve.drop(rows, is_early, "The records end before the prediction time")
        is_dead = pl.col("dead_from") <= pl.col("t")
        if task.at == "end":
            is_dead |= pl.col("died") & (pl.col("settled") <= pl.col("t"))
        rows = self._sieve.drop(rows, is_dead, "Already dead", by_design=True)
        return rows.sort(*_CONTENT, pl.col("^label$"), "visit")

    def _get_coverage(self) -> pl.DataFrame:
        """Return each `pid`'s `last` recorded time, and the time that it is `covered_until`.

        An extract's last fact precedes the time at which it was taken, so a request extends the
        coverage to its own time. An extract that lags by over `_MAX_EXTRACT_LAG` is out of date.
        """
        last = pl.col("last")
        coverage = self._records.last_facts()
        if self._requested_times is None:
            return coverage.with_columns(covered_until=last)
        # With shifted dates, `last` is the patient's own last fact, and says less of the extract.
        limit = last + (STALE if self._records.shifted else _MAX_EXTRACT_LAG)
        requested = self._requested_times.group_by("pid").agg(requested=pl.col("t").max())
        return coverage.join(requested, "pid", "left").select(
            "pid", last, covered_until=pl.col("requested").fill_null(last).clip(last, limit)
        )

    def _once_signed(self, rows: pl.DataFrame, part: Part) -> pl.DataFrame:
        """A note that was signed too late could tell of the outcome."""
        task, drop, signed = self._task, self._sieve.drop, pl.col("signed")
        rows = first_signed(self._records, part, rows, task.note_types)
        rows = drop(rows, signed.is_null(), "The visit has no such note")
        rows = rows.with_columns(t=pl.max_horizontal("t", signed))
        if task.at == "start":
            is_late = signed > pl.col("began") + _LATEST_ADMISSION_NOTE
            rows = drop(rows, is_late, "The note was signed over two days into the visit")
            return drop(
                rows, pl.col("ended") <= signed, "The note was signed after the visit ended"
            )
        stays = part.visits.filter(kind="inpatient").select("pid", next="began", other="stay")
        returned = rows.join(stays, "pid").filter(
            pl.col("other") != pl.col("stay"),
            pl.col("next") >= pl.col("ended"),
            pl.col("next") < signed,
        )
        is_late = pl.struct("pid", "visit").is_in(returned["pid", "visit"].to_struct().implode())
        rows = drop(rows, is_late, "The patient was back before the note was signed")
        return drop(
            rows, signed > pl.col("ended") + _LATEST_NOTE, "The note was signed over a week late"
        )

    def _triggered(self) -> pl.DataFrame:
        rows = self._records.engine.frame(
            "SELECT DISTINCT pid, known AS t FROM facts e JOIN triggers s ON s.code = e.code "
            f"WHERE known BETWEEN {-FOREVER // 4} AND {FOREVER // 4}"
        )
        return rows.with_columns(pl.col("t") + span(self._task.after or "0 days"))

    def _of_visits(self, visits: pl.DataFrame) -> pl.DataFrame:
        task, drop = self._task, self._sieve.drop
        began, ended, t = map(pl.col, ("began", "ended", "t"))
        visits = select_task_visits(visits, task)
        visits = drop(visits, pl.col("fault").is_not_null(), "The visit's dates are impossible")
        if task.at == "end":
            return drop(visits, ended.is_null(), "The visit has not ended").with_columns(t=ended)
        if task.at == "midnight":
            visits = visits.join(self._get_coverage(), "pid", "left")
            is_stale = ended.is_null() & (began < pl.col("last") - STALE)
            visits = drop(visits, is_stale, "The visit has not ended")
            last = pl.coalesce(ended - 1, "covered_until", began)
            days = pl.int_ranges(-(-pl.col("opened") // DAY), last // DAY + 1)
            nights = visits.select("pid", "visit", t=days).explode("t", empty_as_null=False)
            return nights.with_columns(t * DAY)
        visits = visits.with_columns(t=began + span(task.after or "0 days"))
        if task.after:
            visits = drop(visits, ended < t, f"The visit lasted under {task.after}", by_design=True)
        return visits


def select_task_visits(visits: pl.DataFrame, task: Definition) -> pl.DataFrame:
    """Return the visits from which `task` takes its rows, before any exclusion."""
    kind = pl.col("kind")
    if task.visits:
        return visits.filter(kind.is_in(task.visits))
    visits = visits.filter(~kind.is_in(["icu", TRANSFER]))
    if (visits["visit"] == visits["stay"]).all():
        return visits
    # An emergency visit that became a stay is one visit, and starts as an emergency.
    first = (kind == "emergency") != (task.at == "start")
    return visits.sort(first).unique(["pid", "stay", "began"], keep="first")


def described(rows: pl.DataFrame, part: Part) -> pl.DataFrame:
    """Rows of `pid`, `t` and `visit`, with what the records hold of that visit and patient."""
    visits = part.visits.rename({name: f"visit_{name}" for name in (*VISIT_FACTS, "urgent")})
    patients = part.patients.select(
        "pid",
        "person",
        "born",
        "died_on",
        "dead_from",
        pl.col("sex", "race", "ethnicity").name.prefix("own_"),
        pl.col("^.*_known$"),
    )
    rows = rows.join(visits, ["pid", "visit"], "left", maintain_order="left")
    return rows.join(patients, "pid", maintain_order="left")


def _in_progress(rows: pl.DataFrame, visits: pl.DataFrame, kinds: Sequence[str]) -> pl.DataFrame:
    """Give each row the visit in progress at its time: one that ends then, or the latest stay."""
    rows = rows.with_row_index("place")
    t, kind = pl.col("t"), pl.col("kind")
    # A visit whose end was never recorded must not claim all that follows.
    longest = pl.when(kind == "emergency").then(_LONGEST_EMERGENCY).otherwise(_LONGEST_OPEN_STAY)
    holds = t.is_between("opened", pl.min_horizontal("ended", pl.col("began") + longest))
    if kinds:  # the task's own kind of visit may be asked about from its very start
        holds = (holds | (t == pl.col("began"))) & kind.is_in(kinds)
    is_unplaced = (kind == "inpatient") & (pl.col("placed") > t).fill_null(False)
    goes_on = pl.col("ended").ne_missing(t)
    open_ones = (
        rows.join(visits.filter(pl.col("fault").is_null(), kind != TRANSFER), "pid")
        .filter(holds)
        .sort(is_unplaced, goes_on, kind != "inpatient", -pl.col("began"), "kind", *VISIT_FACTS)
        .unique("place", keep="first")
    )
    return rows.join(open_ones.select("place", "visit"), "place", "left")
