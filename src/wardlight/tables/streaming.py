"""Reading a delimited text file of any size in batches."""

import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wardlight.base.decoding import transcode_to_utf8
from wardlight.base.errors import InputError
from wardlight.tables.compression import open_content
from wardlight.tables.delimited import make_encoding_error, sniff_header
from wardlight.tables.layout import find_data
from wardlight.tables.quotes import UNQUOTED_SEPARATORS, raise_if_rows_are_joined, unquote_cells
from wardlight.tables.text import PADDING, tidy_name

BATCH_BYTES = 2**25

# Blank, or what psql and SQL Server print below a result.
_FILLER_LINE = re.compile(r"|\(\d+ rows?( affected)?\)|Completion time: \S+")


@dataclass(frozen=True)
class StreamedFile:
    path: Path
    encoding: str | None
    separator: str
    header: list[str]
    first_row: int  # the spreadsheet number of the first data row
    data_offset: int  # bytes of UTF-8 before the first data row
    is_quoted: bool = True

    @classmethod
    def from_path(cls, path: Path, encoding: str | None) -> Self:
        blocks = _read_utf8_blocks(path, encoding)
        header = sniff_header(path.name, next(blocks, b""))
        names = [tidy_name(name) for name in header.names]
        return cls(path, encoding, header.separator, names, header.row_number + 1, header.end)

    def read_batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        """Yield `columns` as text. If quoting fails, go on without it, as `read_delimited` does."""
        row_count = 0
        try:
            for batch in self._parse():
                row_count += batch.num_rows
                yield _drop_repeated_headers(batch.select(columns))
        except InputError as error:
            if not self.is_quoted or self.separator not in UNQUOTED_SEPARATORS:
                raise
            try:
                for batch in replace(self, is_quoted=False)._parse():
                    unquoted = self._unquote(batch.slice(row_count).select(columns))
                    yield _drop_repeated_headers(unquoted)
                    row_count = max(row_count - batch.num_rows, 0)
            except InputError:
                raise error from None

    def _parse(self) -> Iterator[pa.RecordBatch]:
        blocks = _read_utf8_blocks(self.path, self.encoding)
        stream = _BlockStream(chain([next(blocks, b"")[self.data_offset :] or b"\n"], blocks))
        keys = [str(index) for index in range(len(self.header))]
        first_row = self.first_row
        previous = None
        try:
            for batch in pyarrow.csv.open_csv(
                io.BufferedReader(stream),
                pyarrow.csv.ReadOptions(column_names=keys, block_size=BATCH_BYTES),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char='"' if self.is_quoted else False,
                    newlines_in_values=self.is_quoted,
                    invalid_row_handler=_skip_if_filler,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
            ):
                if self.is_quoted and _contains_bytes(batch, [b"\n", b"\r"]):
                    row_numbers = pl.int_range(batch.num_rows, eager=True) + first_row
                    body = pl.DataFrame(batch)
                    raise_if_rows_are_joined(self.path.name, body, row_numbers, self.separator)
                if previous is not None:
                    yield previous
                previous = batch.rename_columns(self.header)
                first_row += batch.num_rows
            if previous is not None:
                yield self._drop_footer(previous, first_row - previous.num_rows)
        except pa.ArrowException as error:
            # Arrow's message goes on to quote the row, which is a patient's.
            cause = ":".join(str(error).split(":")[:2])
            raise InputError(
                f"{self.path.name} cannot be read ({cause}). A file this large must be whole, with "
                "as many fields in each row as it has column names, and with every quote closed."
            ) from error

    def _drop_footer(self, batch: pa.RecordBatch, first_row: int) -> pa.RecordBatch:
        """Remove totals and footnotes from the last batch."""
        if not batch.num_rows:
            return batch
        body = pl.DataFrame([pl.Series(cells) for cells in batch.columns])
        row_numbers = pl.int_range(batch.num_rows, eager=True) + first_row
        is_data, _ = find_data(self.path.name, self.header, body, row_numbers, keep_empty_rows=True)
        return batch.filter(is_data.to_arrow())

    def _unquote(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if not batch.num_rows or not _contains_bytes(batch, [b'"']):
            return batch
        # The caller reports the first pass's error, so these row numbers are never shown.
        row_numbers = pl.int_range(batch.num_rows, eager=True)
        unquoted = unquote_cells(self.path.name, pl.DataFrame(batch), row_numbers).to_arrow()
        return unquoted.cast(batch.schema).combine_chunks().to_batches()[0]


class _BlockStream(io.RawIOBase):
    """An iterator of non-empty blocks as a readable file."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._pending = self._pending or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._pending))
        buffer[:size] = self._pending[:size]
        self._pending = self._pending[size:]
        return size


def _read_utf8_blocks(path: Path, encoding: str | None) -> Iterator[bytes]:
    with open_content(path) as content:
        try:
            yield from filter(None, transcode_to_utf8(content.stream, encoding))
        except (UnicodeError, LookupError) as error:
            raise make_encoding_error(path.name, encoding) from error


def _skip_if_filler(row: pyarrow.csv.InvalidRow) -> str:
    return "skip" if _FILLER_LINE.fullmatch(row.text.strip(PADDING)) else "error"


def _contains_bytes(batch: pa.RecordBatch, substrings: Collection[bytes]) -> bool:
    contents = (buffer.to_pybytes() for cells in batch.columns if (buffer := cells.buffers()[2]))
    return any(substring in content for content in contents for substring in substrings)


def _drop_repeated_headers(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Parts that were joined end to end repeat their names, perhaps after a byte order mark."""
    is_header = pa.scalar(True)
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        is_name = pc.is_in(cells, pa.array([name, f"\ufeff{name}", f'\ufeff"{name}"']))
        if not pc.any(is_header := pc.and_(is_header, is_name)).as_py():
            return batch
    return batch.filter(pc.invert(is_header))
