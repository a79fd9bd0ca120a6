"""Applies a table's `task.horizon` to its outcome, where the table gives event times."""

from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from wardlight.base.errors import InputError
from wardlight.stats.censoring import censoring_weights
from wardlight.study.eligibility import first_row, lead_hours
from wardlight.study.schema import Study
from wardlight.study.timing import are_dates
from wardlight.tables import Table

CENSORED = "follow-up that ended before the horizon"

_HOURS_PER_UNIT = {"hours": 1, "days": 24, "weeks": 168, "months": 730.5, "years": 8766}
_MAX_ROUNDING_HOURS = 72  # six months are 180 to 184 days


@dataclass(frozen=True, eq=False)
class HorizonOutcome:
    rows: pl.DataFrame  # with the `status` and `weight` that censoring gives them
    truth: pl.DataFrame
    is_verified: bool = False
    notes: tuple[str, ...] = ()


def apply_horizon(
    study: Study, table: Table, rows: pl.DataFrame, truth: pl.DataFrame
) -> HorizonOutcome:
    """Make an event after the horizon a non-event, and censor follow-up that ends before it."""
    task = study.task
    if task.window is None:
        return HorizonOutcome(rows, truth)
    horizon_hours = task.window / timedelta(hours=1)
    column, hours = _read_hours_to_outcome(study, table, horizon_hours)
    if hours is None or task.kind != "binary":
        return HorizonOutcome(rows, truth)
    is_event = truth.to_series()
    if (is_unplaced := (is_event & hours.is_null()) | (hours < 0).fill_null(False)).any():
        raise InputError(
            f"{table.name}, column {column!r}, {first_row(table, is_unplaced)}: the outcome's time "
            "is blank or negative, so task.horizon cannot be applied. Correct it, or remove "
            "task.horizon."
        )
    hours = hours.round(3).fill_null(horizon_hours)  # a non-event has no date of death
    truth = truth.select(pl.first() & (hours <= horizon_hours))
    notes = [f"An event counts only within {task.horizon}, by {column!r}."]
    is_early = ~is_event & (hours < horizon_hours)
    if is_early.any() and (task.follow_up or task.outcome_time):
        if task.censoring is None:
            raise InputError(
                f"{table.name}, column {column!r}, {first_row(table, is_early)}: "
                f"{is_early.sum():,} non-event(s) end before the horizon of {task.horizon}. If "
                "their outcome at the horizon is unknown, set task.censoring: true. If the event "
                "could no longer occur, as after discharge from hospital, set it to false."
            )
        if task.censoring:
            rows = _weight_uncensored(rows, hours, is_early, horizon_hours)
            notes.append(
                "Estimates weight each row by the inverse probability of remaining uncensored; "
                "counts are unweighted."
            )
    return HorizonOutcome(rows, truth, True, tuple(notes))


def _read_hours_to_outcome(
    study: Study, table: Table, horizon_hours: float
) -> tuple[str | None, pl.Series | None]:
    """Return the column that times the outcome, and the hours from each prediction to it."""
    task = study.task
    if task.follow_up and task.follow_up_unit:
        durations = table.numbers(task.follow_up)
        return task.follow_up, _convert_to_hours(durations, task.follow_up_unit, horizon_hours)
    if task.outcome_time and task.time:
        start, end = table.times(task.time), table.times(task.outcome_time)
        if are_dates(end):
            start = start.dt.truncate("1d")
        # A negative difference is within one day: earlier days are already excluded.
        return task.outcome_time, ((end - start).dt.total_seconds() / 3600).clip(0)
    alerts = study.audit.alerts
    return alerts.event_time if alerts else None, lead_hours(study, table)


def _convert_to_hours(durations: pl.Series, unit: str, horizon_hours: float) -> pl.Series:
    """Months and years vary in length, so 12 months is the horizon if that is 365 or 366 days."""
    hours = durations * _HOURS_PER_UNIT[unit]
    if unit not in ("months", "years"):
        return hours
    is_at_horizon = (durations % 1 == 0) & ((hours - horizon_hours).abs() <= _MAX_ROUNDING_HOURS)
    return hours.set(is_at_horizon.fill_null(False), horizon_hours)


def _weight_uncensored(
    rows: pl.DataFrame, hours: pl.Series, is_censored: pl.Series, horizon_hours: float
) -> pl.DataFrame:
    if not (hours >= horizon_hours).any():
        raise InputError(
            "No row is followed to task.horizon. Shorten it, or check the time's unit."
        )
    time_indices = hours.clip(upper_bound=horizon_hours).rank("dense").cast(pl.Int64).to_numpy()
    weights = pl.Series(censoring_weights(time_indices, is_censored.to_numpy(), []))
    return rows.with_columns(
        status=pl.when(is_censored).then(pl.lit("censored")),
        weight=weights * rows.get_column("weight", default=1.0),
    )
