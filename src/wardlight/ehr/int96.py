"""Parquet's INT96 timestamps, which Spark and Hive write as UTC instants with no zone annotation.

They equal local times only if the writing session's zone was UTC. Bare dates show whether it was,
because they are at midnight by one clock alone.
"""

from base64 import b64decode
from collections.abc import Collection
from datetime import time
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from wardlight.base.errors import InputError
from wardlight.ehr.settings import Reading
from wardlight.tables import Table

# Of the values that share one time of day, for them to be taken as bare dates.
_MIN_DATE_COUNT = 20
_MIN_DATE_SHARE = 0.25


def find_int96_columns(source: object, reading: Reading) -> list[str]:
    """Return the columns of the Parquet file `source` that may need conversion from UTC."""
    if not isinstance(source, Path) or reading.mapping_version == 1 or reading.time_zone == "UTC":
        return []
    try:
        metadata = pq.read_metadata(source)
    except pa.ArrowException, OSError:  # another format, or damage that its reader reports
        return []
    names = [column.name for column in metadata.schema if column.physical_type == "INT96"]
    if encoded_schema := (metadata.metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(b64decode(encoded_schema)))
        return [field.name for field in schema if field.name in names and field.type.tz]
    return names


def mark_int96_as_utc(
    table: Table, columns: Collection[str], source: object, reading: Reading
) -> Table:
    """Return `table` with those of `columns` that `source` stores as INT96 in the zone UTC.

    Without `time_zone` they stay naive.
    """
    for name in filter(columns.__contains__, find_int96_columns(source, reading)):
        times = table.times(name)
        _validate_bare_dates(times, table.name, reading.time_zone)
        if reading.time_zone:
            table = table.with_cells(name, times.dt.replace_time_zone("UTC"))
    return table


def _validate_bare_dates(times: pl.Series, table_name: str, time_zone: str | None) -> None:
    """Raise if `time_zone`, or its absence, would move bare dates away from midnight."""
    times = times.drop_nulls()
    if time_zone:
        local = times.dt.replace_time_zone("UTC").dt.convert_time_zone(time_zone)
        is_shifted = (times.dt.time() == time()) & (local.dt.time() != time())
        shifted_count = int(is_shifted.sum())
        remedy = (
            f"at midnight UTC, which data.time_zone: {time_zone} would move off their dates. If "
            "they are already local times, set data.time_zone: UTC"
        )
    else:
        is_shifted = (times == times.dt.truncate("30m")) & (times.dt.time() != time())
        shifted_count = max(times.filter(is_shifted).dt.time().unique_counts(), default=0)
        remedy = (
            "at one time of day, as bare dates are after conversion to UTC. Give the hospital's "
            "zone in data.time_zone, such as America/New_York, or UTC if they are already local"
        )
    if shifted_count >= max(_MIN_DATE_COUNT, _MIN_DATE_SHARE * len(times)):
        raise InputError(
            f"{table_name}, column {times.name!r}: {shifted_count:,} of {len(times):,} INT96 "
            f"timestamps are {remedy}."
        )
