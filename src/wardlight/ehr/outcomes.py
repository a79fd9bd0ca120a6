"""What became of each row. This is the only module that looks past a prediction's time."""

import polars as pl

from wardlight.base.errors import InputError
from wardlight.ehr.catalogue import catalogue, with_needs
from wardlight.ehr.clock import DAY, LAST_SECOND, as_date, span
from wardlight.ehr.features import Lookup
from wardlight.ehr.queries import sql
from wardlight.ehr.records import Records
from wardlight.ehr.sieve import Sieve
from wardlight.ehr.stays import STALE
from wardlight.ehr.task import Definition

_T = pl.col("t")


class Outcomes:
    def __init__(self, records: Records, task: Definition, sieve: Sieve) -> None:
        self._records, self._task, self._drop = records, task, sieve.drop
        self._horizon = span(task.horizon) if task.horizon else None
        self.on_record = 0  # the outcome's events anywhere in the records
        self._charlson = (
            with_needs(["charlson"], catalogue()) if task.quantity == "charlson" else {}
        )
        codes = records.codes
        if task.outcome:
            targets = codes.matching([*task.outcome, *task.resolved_by]).to_frame("code")
            is_outcome = pl.col("code").is_in(codes.matching(task.outcome).implode())
            records.engine.put("targets", targets.with_columns(is_outcome=is_outcome))
        if self._charlson:
            conditions = {n: e.codes for n, e in self._charlson.items() if isinstance(e, Lookup)}
            conditions["coded"] = ("ICD9//*", "ICD10//*")
            sets = [
                codes.matching(c).to_frame("code").with_columns(name=pl.lit(n))
                for n, c in conditions.items()
            ]
            records.engine.put("targets", pl.concat(sets))

    def of(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those of `rows` whose outcome is known, with its `label` and when it was `decided`."""
        rows = rows.with_columns(predicted="t")
        if self._task.wait_for_note and self._task.at == "end":
            # The horizon runs from discharge, however late the summary was signed.
            self._records.want(rows := rows.with_columns(t="ended"))
        return self._apply_censoring(self._decided(rows)).with_columns(t="predicted")

    def _decided(self, rows: pl.DataFrame) -> pl.DataFrame:
        task, end = self._task, self._records.end if self._horizon else None
        if self._horizon and end:
            last = as_date(end)
            reason = f"The horizon passes the end of the data, {last.day} {last:%B %Y}"
            rows = self._drop(rows, _T + self._horizon > end, reason, by_design=True)
        if task.quantity:
            return self._classified(rows)
        if task.outcome:
            rows = self._observed(rows)
        if self._horizon:
            return rows.with_columns(decided=_T + self._horizon)
        return rows.with_columns(decided="resolved" if task.outcome else pl.lit(None, pl.Int64))

    def _apply_censoring(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add the struct `follow_up` if censoring applies, and `possible_follow_up` if it may.

        A period of enrolment says that its patient was lost. Any other may merely end with the
        patient's last record, so only `data.censoring` can tell.
        """
        task = self._task
        periods = self._records.periods
        censoring = self._records.extract.censoring
        if censoring and periods.is_empty():
            raise InputError(
                "`censoring` needs the table observation_period. Add it, or leave it out."
            )
        applies = bool(task.outcome) and not task.is_about_the_stay and task.index != "last-visit"
        if not applies or censoring is False:
            return rows
        is_certain = pl.col("enrolment").fill_null(False) | bool(censoring)
        if len(certain_periods := periods.filter(is_certain)):
            rows = rows.with_columns(follow_up=_compute_follow_up(rows, certain_periods))
            is_unobserved = pl.col("follow_up").struct.field("is_unobserved")
            rows = self._drop(rows, is_unobserved, "Not under observation at the time")
        best_periods = periods.filter(is_certain | ~is_certain.any().over("pid"))
        if len(best_periods) > len(certain_periods):
            rows = rows.with_columns(possible_follow_up=_compute_follow_up(rows, best_periods))
        return rows

    def _observed(self, rows: pl.DataFrame) -> pl.DataFrame:
        task, engine, drop = self._task, self._records.engine, self._drop
        self.on_record += engine.frame(
            "SELECT count(*) FROM facts e JOIN targets s ON s.code = e.code"
        ).item()
        query = sql("outcomes", same_visit=task.is_about_the_stay, at_end=task.at == "end")
        rows = rows.join(engine.frame(query), "row_id", "left", maintain_order="left")
        occurred = pl.col("occurred")
        if task.resolved_by:
            is_unknown = pl.col("resolved").is_null()
            if self._horizon and (end := self._records.end):
                # Someone who is still in hospital has been watched up to the horizon.
                is_unknown &= pl.col("ended").is_not_null() | (pl.col("began") < end - STALE)
            rows = drop(rows, is_unknown, "The outcome is not on record")
            rows = drop(rows, pl.col("was_known"), "The outcome was already known", by_design=True)
        if task.gap:
            reason = f"The outcome came within the gap of {task.gap}"
            rows = drop(rows, occurred <= _T + span(task.gap), reason, by_design=True)
        in_time = occurred <= _T + self._horizon if self._horizon else occurred.is_not_null()
        return rows.with_columns(label=in_time.fill_null(False))

    def _classified(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = self._drop(rows, pl.col("ended").is_null(), "The visit has not ended")
        if self._task.quantity == "days":
            self.on_record += len(rows)
            rows = rows.with_columns(quantity=pl.col("ended") // DAY - pl.col("began") // DAY)
        else:
            rows = rows.join(self._stays_charlson(), "row_id", "left", maintain_order="left")
            rows = self._drop(rows, pl.col("quantity").is_null(), "The stay has no ICD diagnoses")
        least = sorted((self._task.classes or {}).items(), key=lambda each: -each[1])
        label = pl.coalesce(
            pl.when(pl.col("quantity") >= bound).then(pl.lit(c)) for c, bound in least
        )
        rows = self._drop(rows, label.is_null(), "In none of the classes", by_design=True)
        delay = span(self._records.extract.coding_delay) if self._charlson else 0
        rows = rows.with_columns(label=label, decided=pl.col("ended") + delay)
        if delay and (end := self._records.end):
            reason = "The stay's coding is not complete by the end of the data"
            rows = self._drop(rows, pl.col("decided") > end, reason, by_design=True)
        return rows

    def _stays_charlson(self) -> pl.DataFrame:
        found = self._records.engine.frame(
            "SELECT DISTINCT row_id, name FROM facts e JOIN targets s ON s.code = e.code "
            "JOIN wanted r ON r.pid = e.pid AND r.stay = e.visit"
        )
        self.on_record += len(found)
        *conditions, (_, score) = self._charlson.items()
        assert not isinstance(score, Lookup)
        flags = found.group_by("row_id").agg(
            (pl.col("name") == name).any().cast(pl.Int64).alias(name) for name, _ in conditions
        )
        return flags.select("row_id", quantity=score.value)


def _compute_follow_up(rows: pl.DataFrame, periods: pl.DataFrame) -> pl.Series:
    """Return whether each row `is_lost` or `is_unobserved` at its time, and its `days_followed`."""
    spans = _merged(periods.join(rows, "pid", "semi"))
    rows = rows.join_asof(spans, left_on="t", right_on="since", by="pid", check_sortedness=False)
    until = pl.col("until")
    is_unobserved = pl.col("pid").is_in(spans["pid"].implode()) & (until.fill_null(_T - 1) < _T)
    # A death ends the risk of the outcome, so the row is complete.
    settled = pl.min_horizontal(pl.when("label").then("occurred"), "dead_from", "decided")
    is_lost = is_unobserved | (until < settled).fill_null(False)
    days = (pl.when(is_lost).then(until.fill_null(_T)).otherwise(settled) - _T) // DAY
    follow_up = rows.select(
        is_unobserved=is_unobserved, is_lost=is_lost, days_followed=days.clip(0)
    )
    return follow_up.to_struct()


def _merged(periods: pl.DataFrame) -> pl.DataFrame:
    """Each patient's unbroken runs of observation: a plan that is renewed loses nobody."""
    reached = pl.col("ended").cum_max().shift().over("pid")
    is_new = (pl.col("began") > reached + DAY).fill_null(True)
    runs = (
        periods.drop_nulls(["began", "ended"])
        .sort("pid", "began")
        .with_columns(run=is_new.cum_sum())
    )
    spans = runs.group_by("pid", "run").agg(
        since=pl.col("began").min(), until=pl.col("ended").max() // DAY * DAY + LAST_SECOND
    )
    return spans.drop("run").sort("pid", "since")
