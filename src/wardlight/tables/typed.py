"""Sources whose columns come with names and types: data frames, Parquet and Arrow."""

import hashlib
import io
import sys
from collections.abc import Sequence
from typing import Any

import polars as pl

from wardlight.base.errors import InputError
from wardlight.tables.damage import unless_damaged
from wardlight.tables.limits import check_bytes, check_shape
from wardlight.tables.sheet import Sheet

FRAME_NAME = "the data frame"


def read_frame(source: Any) -> Sheet:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.DataFrame):
        return _assemble(FRAME_NAME, _from_pandas(source))
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(
            f"A {type(source).__name__} is not a table. "
            "Give a file's path, or a pandas, Polars or Arrow table."
        )
    try:
        return _assemble(FRAME_NAME, pl.DataFrame(source).get_columns())
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The data frame cannot be read: {error}") from error


def read_parquet(name: str, data: bytes) -> Sheet:
    import pyarrow.parquet as pq

    with unless_damaged(
        f"{name} is a damaged or incomplete Parquet file. Copy or export it again."
    ):
        about = pq.read_metadata(io.BytesIO(data))
        check_shape(name, about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        check_bytes(name, sum(group.total_byte_size for group in groups))
        frame = pl.read_parquet(data)
    return _assemble(name, frame.get_columns())


def read_arrow(name: str, data: bytes) -> Sheet:
    """Read Feather, which is Arrow's IPC file format, or an Arrow IPC stream."""
    import pyarrow as pa

    with unless_damaged(
        f"{name} is a damaged or incomplete Feather or Arrow file, or is in Feather version 1. "
        "Copy or export it again."
    ):
        if data.startswith(b"\xff"):
            reader = source = pa.ipc.open_stream(data)
        else:
            reader = pa.ipc.open_file(data)
            source = map(reader.get_batch, range(reader.num_record_batches))
        batches = []
        row_count = byte_count = 0
        for batch in source:  # the format does not declare its uncompressed size
            row_count += batch.num_rows
            byte_count += batch.nbytes
            check_shape(name, row_count, batch.num_columns)
            check_bytes(name, byte_count)
            batches.append(batch)
        table = pa.Table.from_batches(batches, reader.schema)
        columns = [pl.Series(cells) for cells in table.columns]
    return Sheet.assemble(name, table.column_names, columns)


def content_hash(frame: pl.DataFrame) -> str:
    """Depends on names and values, but not on how they lie in memory."""
    digest = hashlib.sha256()
    for cells in frame:
        text = cells.to_frame().write_csv() if is_plain(cells) else repr([cells.name, *cells])
        digest.update(text.encode())
    return digest.hexdigest()


def is_plain(cells: pl.Series) -> bool:
    """Whether each cell is one number, time or text."""
    return not cells.dtype.is_nested() and cells.dtype not in (pl.Binary, pl.Duration, pl.Object)


def _assemble(name: str, columns: Sequence[pl.Series]) -> Sheet:
    check_shape(name, len(columns[0]) if columns else 0, len(columns))
    return Sheet.assemble(name, [cells.name for cells in columns], columns)


def _from_pandas(frame: Any) -> list[pl.Series]:
    named_levels = [name for name in frame.index.names if name is not None and name not in frame]
    columns = [(name, frame.index.get_level_values(name).to_series()) for name in named_levels]
    return [_from_series(cells).alias(str(name)) for name, cells in [*columns, *frame.items()]]


def _from_series(cells: Any) -> pl.Series:
    if hasattr(cells, "sparse"):
        cells = cells.sparse.to_dense()
    if cells.dtype.kind in "biufmMU" or cells.dtype in ("str", "string"):
        return pl.Series(pl.from_pandas(cells))
    # Objects can be of any mix of types, and each says what it is as text.
    pairs = zip(cells.astype(object), cells.isna(), strict=True)
    return pl.Series([None if absent else str(cell) for cell, absent in pairs], dtype=pl.String)
