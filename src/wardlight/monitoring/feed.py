"""Time-stamped scores, whatever they came from."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from wardlight.base.errors import InputError
from wardlight.cohort import Exclusion
from wardlight.ehr.staging import local_times
from wardlight.monitoring.settings import Watch
from wardlight.tables import Table, read_table


@dataclass(frozen=True, eq=False)
class Feed:
    """`watch` is completed with what the source says about itself."""

    table: Table
    watch: Watch
    files: tuple[Path, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    notes: tuple[str, ...] = ()
    outcome: str | None = None  # what it is called
    label: str | None = None  # which of a served model's classes the scores are for
    descriptions: dict[str, str] = field(default_factory=dict)  # of each score's model
    bands: dict[str, tuple[float, ...]] = field(default_factory=dict)
    is_log: bool = False
    is_open_ended: bool = False  # any later event of an encounter counts, with no horizon


def table_feed(source: object, watch: Watch) -> Feed:
    table = read_table(source, watch)
    for name, what in ("score", "the scores"), ("time", "their times"), ("patient", "the patients"):
        if not getattr(watch, name):
            raise InputError(f"Name the column of {table.name} that holds {what}: --{name} COL.")
    if watch.model_version:
        raise InputError("--model-version is for the log of `wardlight serve`. Leave it out.")
    return Feed(table, watch, notes=table.notes)


def other_table(source: object, watch: Watch) -> Table:
    return source if isinstance(source, Table) else read_table(source, watch.changed(sheet=None))


def clock_times(table: Table, column: str, zone: str | None) -> pl.Series:
    """By the hospital's clock, so that times from different files can be compared."""
    table.times(column)  # refuses what is no date
    try:
        return local_times(table, column, zone)
    except InputError:
        raise InputError(
            f"{table.name}, column {column!r}: its times have a zone. Give the hospital's with "
            "--time-zone, such as America/New_York, or UTC."
        ) from None
