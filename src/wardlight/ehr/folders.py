"""Reads a table's files: where they lie if it can, and otherwise a piece at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from wardlight.base.errors import InputError, NoRowsError
from wardlight.ehr.int96 import find_int96_columns, mark_int96_as_utc
from wardlight.ehr.layout import Layout
from wardlight.ehr.paths import partitions
from wardlight.ehr.settings import Extract
from wardlight.ehr.staging import Stored, as_tables, is_well_typed, stage
from wardlight.tables import ReadOptions, Table, read_table
from wardlight.tables.compression import open_content
from wardlight.tables.formats import detect_format
from wardlight.tables.streaming import StreamedFile
from wardlight.tables.text import loose_name

STREAMED_FROM = 16 * 2**20  # bytes; a smaller file is read whole, with every allowance

_BATCH_ROWS = 1_000_000
_UNQUOTED = "concept"  # Athena's files are split by tabs, and a quote in a name is only a quote


def store(layout: Layout, files: Sequence[Path], options: Extract, draft: Path) -> Stored | None:
    """Well-typed Parquet stays where it is, and all else is staged at `draft`."""
    is_whole = not any(_outside(layout, file) for file in files)
    tables = (
        mark_int96_as_utc(table, table.columns, file, options)
        for file in files
        for table in tables_of(layout, file, options)
    )
    has_int96 = any(find_int96_columns(file, options) for file in files)
    needs_parsing = options.missing or (has_int96 and options.time_zone)
    if is_whole and all(map(_is_parquet, files)) and not needs_parsing:
        schemas, sizes = zip(*map(_shape, files), strict=True)
        columns = layout.match(files[0].name, schemas[0].names)
        is_alike = all(schema == schemas[0] for schema in schemas)
        if is_alike and is_well_typed(schemas[0], columns, options.time_zone):
            if has_int96:
                next(tables, None)  # validates the first batch
            return Stored(tuple(files), columns, schemas[0], columns) if any(sizes) else None
    return stage(layout, tables, draft, options.time_zone)


def tables_of(
    layout: Layout, file: Path, options: ReadOptions, rows: int = _BATCH_ROWS
) -> Iterator[Table]:
    """A file in pieces, if it is large."""
    if _is_parquet(file):
        with _parquet(file) as parquet:
            names, outside = _needed(layout, file, parquet.schema_arrow.names)
            batches = parquet.iter_batches(rows, columns=names)
            yield from as_tables(file.name, (_with(outside, each) for each in batches), options)
    elif _is_streamed(layout, file):
        streamed = StreamedFile.from_path(file, options.encoding)
        if streamed.separator == "\t" and layout.name == _UNQUOTED:
            streamed = replace(streamed, is_quoted=False)
        names, outside = _needed(layout, file, streamed.header)
        batches = (_with(outside, batch) for batch in streamed.read_batches(names))
        yield from as_tables(file.name, batches, options, streamed.separator, streamed.first_row)
    else:
        try:
            table = read_table(file, options)
        except NoRowsError:
            return
        _, outside = _needed(layout, file, table.columns) if _outside(layout, file) else ([], {})
        yield table.with_constants(outside)


def _outside(layout: Layout, file: Path) -> dict[str, str | None]:
    """The table's columns that the file's folders stand for."""
    given = partitions(file)
    return {name: given[name] for name in sorted(layout.knows(given))}


def _needed(
    layout: Layout, file: Path, header: Sequence[str]
) -> tuple[list[str], dict[str, str | None]]:
    """The columns to read from the file, and those that only its folders give."""
    own = set(map(loose_name, header))
    outside = {k: v for k, v in _outside(layout, file).items() if loose_name(k) not in own}
    found = layout.match(file.name, [*header, *outside]).values()
    return [name for name in found if name not in outside], outside


def _with(constants: dict[str, str | None], batch: pa.RecordBatch) -> pa.RecordBatch:
    for name, value in constants.items():
        batch = batch.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(batch)))
    return batch


def _is_parquet(file: Path) -> bool:
    if file.suffix:
        return file.suffix.lower() in (".parquet", ".pq")
    return file.is_file() and _start(file).startswith(b"PAR1")


@contextmanager
def _parquet(file: Path) -> Iterator[pq.ParquetFile]:
    try:
        # Spark's times would otherwise be nanoseconds, in which the year 9999 wraps round to 1816.
        with pq.ParquetFile(file, coerce_int96_timestamp_unit="us") as parquet:
            yield parquet
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{file} is missing, damaged or not Parquet. Copy or export it again."
        ) from error


def _shape(file: Path) -> tuple[pa.Schema, int]:
    with _parquet(file) as parquet:
        return parquet.schema_arrow, parquet.metadata.num_rows


def _is_streamed(layout: Layout, file: Path) -> bool:
    if not file.is_file() or detect_format(file.name, head := _start(file)) != "text":
        return False
    is_athenas = layout.name == _UNQUOTED and b"concept_id\t" in head[:20].lower()
    return is_athenas or file.stat().st_size >= STREAMED_FROM


def _start(file: Path) -> bytes:
    with open_content(file) as content:
        return content.stream.read(2**10)
