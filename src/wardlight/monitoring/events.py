"""Outcomes from the times of events: whether one followed each score within its horizon."""

from datetime import datetime, timedelta

import polars as pl

from wardlight.base.settings import duration
from wardlight.cohort.cohort import Remark
from wardlight.monitoring.event_coverage import validate_event_coverage
from wardlight.monitoring.event_keys import read_keys, validate_event_keys
from wardlight.monitoring.event_shortfall import raise_if_shortfall_is_unmatched
from wardlight.monitoring.event_table import EventTable
from wardlight.monitoring.feed import Feed, clock_times
from wardlight.monitoring.public_settings import describe_non_events
from wardlight.monitoring.reasons import TOO_LATE, excluding
from wardlight.study.timing import AFTER_THE_EVENT, are_dates, hours_to_event, latest
from wardlight.tables import Table

_TIME, _WAIT = pl.col("time"), pl.col("event") - pl.col("time")
# By whether the scores and the events have only dates.
_VAGUE = {
    (False, True): "Events have only dates, so one on the day of a score counts as following it.",
    (True, False): "Scores have only dates, so each one's horizon runs from the start of its day.",
    (True, True): (
        "Scores and events have only dates, so an event on the day of a score counts only if it "
        "is that row's or that encounter's own."
    ),
}


def from_events(
    feed: Feed, table: Table, rows: pl.DataFrame, risks: pl.DataFrame
) -> tuple[pl.DataFrame, tuple[str, ...], tuple[Remark, ...]]:
    """`rows` with their `truth` and `lead`, and notes and remarks for the report."""
    watch, column, is_apart = feed.watch, str(feed.watch.event_time), table is not feed.table
    ours, theirs = watch.join_keys(watch.patient, None if is_apart else watch.encounter)
    event_table = EventTable.from_table(table, watch, is_separate=is_apart)
    events = event_table.events
    times = clock_times(events, column, watch.time_zone)
    dated = pl.DataFrame({"earliest": times, "event": latest(times, rows["time"])})
    remarks: tuple[Remark, ...] = ()
    if is_apart:
        end = watch.end or datetime.max
        if watch.horizon:
            end = min(end, rows.select(_TIME.max() + watch.window).item())
        is_relevant = (dated["event"] >= rows["time"].min()) & (dated["earliest"] <= end)
        remarks = validate_event_keys(feed, events.filter(is_relevant), ours, theirs)
    if ours:
        rows = _with_next_event(feed, rows, events, dated, (ours, theirs))
    else:  # each row is another patient's, and has its own
        rows = rows.join(dated.with_columns(events.positions), "row", "left", maintain_order="left")
        rows = rows.with_columns(key="row")
    if ours and not (is_apart or watch.encounter):  # a row's own event holds even if it is past
        own = rows.select("row", "time").join(dated.with_columns(events.positions), "row")
        rows = rows.update(own.filter(pl.col("event") <= _TIME), on="row").sort("row")
    hours = pl.lit(hours_to_event(rows))
    is_prompted = (hours == 0) & pl.col("event").ne_missing(_TIME)
    rows = excluding(rows, (hours < 0) | is_prompted, AFTER_THE_EVENT)
    if watch.gap:
        rows = excluding(rows, duration(watch.gap) > _WAIT, TOO_LATE)
    limit = _TIME + watch.window if watch.horizon else watch.end or datetime.max
    rows = rows.with_columns(
        truth=(pl.col("earliest") <= limit).fill_null(False), lead=_WAIT / timedelta(hours=1)
    )
    if is_apart:
        rows = event_table.exclude_unknown_keys(feed, rows)
    else:
        rows = event_table.exclude_unknown_rows(rows)
    if is_apart or not watch.outcome:  # otherwise each score's own row states its outcome
        keys = read_keys(events, theirs) if ours else events.positions
        is_matched = keys.is_in(read_keys(feed.table, ours).implode()) if ours else pl.lit(True)
        keyed = dated.select("event", key=keys, is_matched=is_matched)
        matched_times = keyed.filter("is_matched").unique()["event"].sort()
        validate_event_coverage(matched_times, rows, watch, table.name)
        if is_apart and not watch.allow_unmatched_events:
            relevant = keyed.filter(is_relevant).unique()
            raise_if_shortfall_is_unmatched(relevant, rows, risks, table.name)
    notes = describe_non_events(feed, table, event_table.is_event)
    if note := _VAGUE.get((are_dates(rows["time"]), are_dates(times))):
        notes = (note, *notes)
    return rows, notes, remarks


def _with_next_event(
    feed: Feed,
    rows: pl.DataFrame,
    events: Table,
    dated: pl.DataFrame,
    key: tuple[list[str], list[str]],
) -> pl.DataFrame:
    """Or with the first, where events belong to the encounter. `dated` has the events' times."""
    watch, (ours, theirs) = feed.watch, key
    firsts = events.filter(read_keys(events, theirs).is_first_distinct())
    dated = dated.with_columns(key=events.look_up(firsts, theirs, theirs)).drop_nulls()
    rows = rows.with_columns(key=feed.table.look_up(firsts, ours, theirs))
    key_names = {feed.table.resolve(name) for name in ours}
    is_own = bool(watch.encounter) and feed.table.resolve(str(watch.encounter)) in key_names
    if is_own:
        first = dated.group_by("key").agg(pl.all().min())
        rows = rows.join(first, "key", "left", maintain_order="left")
    else:  # an event at the very moment of a score is the one that prompted it
        rows = (
            rows.sort("time")
            .join_asof(
                dated.sort("event"),
                left_on="time",
                right_on="event",
                by="key",
                strategy="forward",
                allow_exact_matches=False,
                check_sortedness=False,
            )
            .sort("row")
        )
    for name in ours:
        rows = excluding(rows, pl.lit(feed.table.identifiers(name).is_null()), f"no {name!r}")
    return rows
