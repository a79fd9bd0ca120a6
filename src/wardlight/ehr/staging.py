"""Turns the columns that a format needs into typed Parquet, a batch at a time."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from wardlight.base.errors import InputError
from wardlight.ehr.layout import Field, Kind, Layout
from wardlight.tables import ReadOptions, Table
from wardlight.tables.sheet import Sheet

_ISO_DAY = r"^\d{4}-\d\d-\d\d"
_ZONED = r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"
_GROUPED = r"^-?\d{1,3}([,\xa0\u202f]\d{3})+$"
_IMPOSSIBLE_DAY = "1800-01-01"  # which the quality checks then count


@dataclass(frozen=True)
class Stored:
    """A table that an engine can read as it lies: Parquet files, or a name in Spark's catalog."""

    place: tuple[Path, ...] | str
    columns: Mapping[Field, str]
    schema: pa.Schema
    found: Collection[Field]  # which the source had, whereas staging fills in the rest


def is_well_typed(schema: pa.Schema, columns: Mapping[Field, str], zone: str | None) -> bool:
    """Whether SQL alone gives each column its meaning."""
    return all(_suits(field.kind, schema.field(name).type, zone) for field, name in columns.items())


def stage(layout: Layout, tables: Iterable[Table], path: Path, zone: str | None) -> Stored | None:
    """None if there are no rows."""
    writer, found = None, set[Field]()
    with ExitStack() as stack:
        for table in tables:
            found.update(own := layout.match(table.name, table.columns))
            typed = [_typed(table, field, own.get(field), zone) for field in layout.fields]
            batch = pl.DataFrame(typed).filter(pl.any_horizontal(pl.all().is_not_null())).to_arrow()
            writer = writer or stack.enter_context(pq.ParquetWriter(path, batch.schema))
            writer.write_table(batch)
    if writer is None:
        return None
    columns = {field: field.name for field in layout.fields}
    return Stored((path,), columns, writer.schema, [field for field in columns if field in found])


def as_tables(
    name: str,
    batches: Iterable[pa.RecordBatch],
    options: ReadOptions,
    separator: str = "",
    first_row: int = 1,
) -> Iterator[Table]:
    """`separator` is that of a text file, and `first_row` the number of its first data row."""
    for batch in batches:
        if batch.num_rows:
            # Drivers wrap decimals in an extension type, whose storage is their text.
            cells = [pl.Series(getattr(column, "storage", column)) for column in batch.columns]
            rows = pl.int_range(first_row, first_row := first_row + batch.num_rows, eager=True)
            sheet = Sheet.assemble(name, batch.schema.names, cells, rows)
            yield Table.of(replace(sheet, has_semicolons=separator == ";"), "", options)


def identifiers(table: Table, column: str) -> pl.Series:
    """Without a spreadsheet's thousands separators, with which only the first 999 would join."""
    keys = table.identifiers(column)
    if table.dtype(column) != pl.String or not (is_grouped := keys.str.contains(_GROUPED)).any():
        return keys
    return keys.str.replace_all(r"[^\d-]", "").zip_with(is_grouped.fill_null(False), keys)


def local_times(table: Table, column: str, zone: str | None) -> pl.Series:
    """By the hospital's clock, on which midnight stands for a bare date."""
    moments, stored = _times(table, column), table.dtype(column)
    if getattr(stored, "time_zone", None):
        is_zoned = moments.is_not_null()
    elif stored == pl.String:
        is_zoned = table.text(column).str.contains(_ZONED).fill_null(False)
    else:
        return moments
    if not is_zoned.any():
        return moments
    if zone is None:
        raise InputError(
            f"{table.name}, column {column!r}: its times have a zone, so it is unclear which are "
            "bare dates. Give the hospital's in data.time_zone, such as America/New_York, or UTC "
            "if they are already by its clock."
        )
    local = (
        moments.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
    )
    return local.zip_with(is_zoned, moments)


def _suits(kind: Kind, stored: pa.DataType, zone: str | None) -> bool:
    if kind == "time":
        is_local = getattr(stored, "tz", None) is None or zone == "UTC"
        return bool(
            pa.types.is_date32(stored) or (is_local and getattr(stored, "unit", "") in ("ms", "us"))
        )
    if kind == "number":
        return bool(pa.types.is_signed_integer(stored) or pa.types.is_floating(stored))
    # An identifier in text may have been padded or rounded on its way, which the parsers know.
    return bool(
        pa.types.is_signed_integer(stored) or (kind in ("text", "code") and is_text(stored))
    )


def is_text(stored: pa.DataType) -> bool:
    plain = stored.value_type if pa.types.is_dictionary(stored) else stored
    return plain in (pa.string(), pa.large_string(), pa.string_view())


def _typed(table: Table, field: Field, column: str | None, zone: str | None) -> pl.Series:
    if column is None:
        dtype = {"time": pl.Datetime("us"), "number": pl.Float64()}.get(field.kind, pl.String())
        return pl.repeat(None, len(table), dtype=dtype, eager=True).alias(field.name)
    read: dict[Kind, Callable[[str], pl.Series]] = {
        "patient": lambda name: identifiers(table, name),
        "id": lambda name: identifiers(table, name),
        "number": table.numbers,
        "text": table.text,
        "code": table.verbatim,
        "time": lambda name: local_times(table, name, zone),
    }
    return read[field.kind](column).alias(field.name)


def _times(table: Table, column: str) -> pl.Series:
    """A day that the calendar lacks, such as 0000-00-00, is counted and does not stop the run."""
    try:
        return table.times(column)
    except InputError:
        text = table.text(column)
        year = text.str.head(10).str.to_date("%Y-%m-%d", strict=False).dt.year().fill_null(0)
        impossible = (text.str.contains(_ISO_DAY) & (year < 1000)).fill_null(False)
        if not impossible.any():
            raise
        return table.with_cells(column, text.set(impossible, _IMPOSSIBLE_DAY)).times(column)
