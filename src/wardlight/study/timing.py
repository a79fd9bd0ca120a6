"""When each score was made in relation to its encounter's event."""

import polars as pl

AFTER_THE_EVENT = "a score made after the event"

_HOUR = 3_600_000_000


def are_dates(times: pl.Series) -> bool:
    return bool((times.dt.date().cast(times.dtype) == times).all())


def latest(events: pl.Series, scores: pl.Series) -> pl.Series:
    """An event with only a date may have come at any time of that day."""
    if are_dates(events) and not are_dates(scores):
        return events.dt.offset_by("23h59m59s")
    return events


def hours_to_event(rows: pl.DataFrame) -> pl.Series:
    """From each row's `time` to the first `event` of its `patient` and `encounter`."""
    rows = rows.with_columns(event=latest(rows["event"], rows["time"]))
    earliest = pl.col("event").min().over("patient", "encounter")
    first = pl.when(pl.col("encounter").is_null()).then("event").otherwise(earliest)
    return rows.select((first - pl.col("time")).dt.total_microseconds() / _HOUR).to_series()
