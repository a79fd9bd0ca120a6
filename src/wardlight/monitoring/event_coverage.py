"""Checks that event times cover the scored period. A missing event would be a non-event."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

from wardlight.base.errors import InputError
from wardlight.monitoring.settings import Watch

_TIME = pl.col("time")
_DELAY = pl.col("event") - pl.col("time")
_DAY = 86_400_000_000  # microseconds
_MIN_MISSED_EVENTS = 20  # expected events in a period without any, which chance cannot explain
_MAX_CLUSTER_CHANCE = 0.01
_MAX_BREAK_RATIO = 3  # of a gap to the 90th percentile of the intervals between days with events
_DELAY_QUANTILES = np.linspace(0.025, 0.975, 20)


def validate_event_coverage(events: pl.Series, rows: pl.DataFrame, watch: Watch, name: str) -> None:
    """Raise `InputError` if the scored patients' sorted `events` start late, end early or pause."""
    times = rows["time"]
    start, end = rows.select(_TIME.min().alias("start"), _TIME.max()).row(0)
    if watch.end:  # a date such as 9999-12-31 is a placeholder, and shows no cover
        events = events.filter(events.dt.date() <= date.today())
    if events.is_empty() or not rows["why"].has_nulls():
        return
    first, last = events[0], events[-1]
    covered = int(times.is_between(first, last).sum())
    if covered:
        for_each_score = int(events.is_between(start, end).sum()) / covered
    else:
        for_each_score = 1.0 if len(events) >= _MIN_MISSED_EVENTS else 0.0
    # A few events can lie close together by chance, which overstates their rate.
    if (covered / len(times)) ** (len(events) - 1) > _MAX_CLUSTER_CHANCE and covered:
        for_each_score = 0.0
    missed = int((times > last).sum()) * for_each_score
    if max(missed, _estimate_missed_events(rows, last, watch.window)) >= _MIN_MISSED_EVENTS:
        raise InputError(
            f"{name} has no matched event after {last:%Y-%m-%d}, although more were due, so it "
            f"seems out of date. Export it again, or give --as-of {last:%Y-%m-%d}."
        )
    if (
        watch.horizon
        and int((times < first - watch.window).sum()) * for_each_score >= _MIN_MISSED_EVENTS
    ):
        raise InputError(
            f"{name} has no matched event before {first:%Y-%m-%d}, although scores start on "
            f"{start:%Y-%m-%d}. Export the events from that day on."
        )
    _raise_if_interrupted(events, rows, name)


def _raise_if_interrupted(events: pl.Series, rows: pl.DataFrame, name: str) -> None:
    """Raise if a run of days has no event, although the scores before and in it predict many.

    Breaks that recur, such as weekends or dates that are truncated to months, are not gaps.
    """
    evaluated = rows.filter(pl.col("why").is_null())
    positives = evaluated.filter("truth")
    days = events.dt.truncate("1d").unique().sort()
    if positives.is_empty() or len(days) < 2:
        return
    day_starts = days.dt.epoch("us").to_numpy()
    score_times = evaluated["time"].dt.epoch("us").sort().to_numpy()
    waits = positives.select(_DELAY.dt.total_microseconds()).to_series().to_numpy()
    typical_waits = np.quantile(waits, _DELAY_QUANTILES, method="inverted_cdf")[:, None]
    due_before_end = np.searchsorted(score_times, day_starts[1:] - typical_waits)
    due_before_start = np.searchsorted(score_times, day_starts[:-1] + _DAY - typical_waits)
    shares = (due_before_end - due_before_start).mean(axis=0) / len(score_times)
    expected_counts = positives.n_unique(["key", "event"]) * shares / np.maximum(1 - shares, 0.01)
    lengths = np.diff(day_starts)
    is_unusual = lengths > _MAX_BREAK_RATIO * np.quantile(lengths, 0.9, method="lower")
    index = int(np.argmax(expected_counts * is_unusual))
    if is_unusual[index] and expected_counts[index] >= _MIN_MISSED_EVENTS:
        raise InputError(
            f"{name} has no matched event between {days[index]:%Y-%m-%d} and "
            f"{days[index + 1]:%Y-%m-%d}, although about {expected_counts[index]:,.0f} were due, "
            "so it seems to have a gap. Export the events of that period too, with the scores' "
            "identifiers, or remove the scores whose horizon overlaps it."
        )


def _estimate_missed_events(rows: pl.DataFrame, last: datetime, horizon: timedelta) -> float:
    """Return the event count expected after `last`, from the delays in complete follow-up."""
    evaluated = rows.select("time", "event", "key", "truth").filter(rows["why"].is_null())
    is_complete = _TIME + horizon <= last
    complete = evaluated.filter(is_complete)
    if (true_rows := complete.filter("truth")).is_empty():
        return 0.0
    delays = true_rows.select(_DELAY.sort()).to_series()
    follow_up = evaluated.filter(~is_complete).select(last - _TIME).to_series()
    later_fraction = 1 - delays.search_sorted(follow_up, "right") / len(delays)
    return float(later_fraction.sum()) * true_rows.n_unique(["key", "event"]) / len(complete)
