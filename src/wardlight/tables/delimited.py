"""Text files whose fields are separated by commas, semicolons, tabs, bars or spaces."""

import codecs
import csv
import io
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from wardlight.base.decoding import decode_text
from wardlight.base.errors import InputError
from wardlight.tables.layout import (
    SAMPLE_ROWS,
    TITLE_NOTE,
    Row,
    find_data,
    find_header,
    has_figure_column,
)
from wardlight.tables.limits import MAX_CELL_BYTES, check_shape
from wardlight.tables.names import may_name_identifiers, may_name_patients
from wardlight.tables.options import option
from wardlight.tables.quotes import (
    UNQUOTED_NOTE,
    UNQUOTED_SEPARATORS,
    raise_if_rows_are_joined,
    unquote_cells,
)
from wardlight.tables.sheet import Sheet

SEPARATORS = "\t;|,"  # rarest within a cell first, which settles a tie
_BATCH_CELLS = 1_000_000
_HEAD_BYTES = 2**22

csv.field_size_limit(MAX_CELL_BYTES)  # a clinical note can pass the default of 128 KiB


def to_utf8(name: str, data: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """The file's text as UTF-8, and a note if it was anything else."""
    try:
        decoded = decode_text(data, encoding)
    except UnicodeError as error:
        raise make_encoding_error(name, encoding) from error
    if decoded.encoding == "utf_8":
        return data.removeprefix(codecs.BOM_UTF8), []
    return decoded.text.encode(), [f"The text was read as {decoded.encoding}."]


def make_encoding_error(name: str, encoding: str | None) -> InputError:
    return InputError(
        f"{name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as "
        f"UTF-8, or name its encoding, as in {option('encoding', 'cp1250')}."
    )


@dataclass(frozen=True)
class Delimited:
    name: str
    data: bytes  # UTF-8
    separator: str
    is_quoted: bool = True

    def records(self, strict: bool = False) -> Iterator[list[str]]:
        lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline="")
        if self.separator == " ":
            lines = map(str.strip, lines)
        elif strict and self.is_quoted:  # which would refuse padding after a closing quote
            separator = re.escape(self.separator)
            padded = re.compile(rf'((?:^|{separator}) *"[^"]*") +(?={separator}|\r?$)')
            lines = (padded.sub(r"\1", line) if '" ' in line else line for line in lines)
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.is_quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )

    def sample(self) -> list[list[str]]:
        try:
            return list(itertools.islice(self.records(), SAMPLE_ROWS))
        except csv.Error as error:
            raise _unreadable(self.name, error) from error

    def regularity(self) -> float:
        """Return the share of the first rows that have the commonest number of fields."""
        rows = [row for row in self.sample() if row]
        split = [row for row in rows if len(row) > 1]
        if not any(re.search(r"[^\W\d]", cell) for row in split for cell in row):
            return 0  # it splits no names, so it may be the comma in 0,5
        width = statistics.mode(map(len, reversed(split)))
        return (sum(len(row) == width for row in split) + (len(split[0]) == width - 1)) / len(rows)

    def splits_prose(self) -> bool:
        """Return whether the separator is only punctuation in a one-column file."""
        rows = [row for row in self.sample() if row]
        if not rows or len(rows[0]) > 1:
            return False
        split = [row for row in rows if len(row) > 1]
        if not split:
            return True
        width = statistics.mode(map(len, reversed(split)))
        table = list(itertools.dropwhile(lambda row: len(row) != width, rows))
        regular = [row for row in table if len(row) == width]
        if len(regular) < 2 or 2 * len(regular) <= len(table):
            return True
        if len(table) == len(rows) - 1 and _resembles_later_rows(regular):
            return True
        if has_figure_column(regular[1:]):
            return False
        # Otherwise the first line is a title, if what follows is regular and starts with names.
        lines = self.data[:_HEAD_BYTES].split(self.separator.encode(), 1)
        is_punctuation = self.separator == " " or lines[-1].startswith(b" ")
        return is_punctuation or len(regular) < len(table) - 1 or len(table) < len(rows) / 2

    def regular_body(self, header: int, width: int) -> pl.DataFrame | None:
        """The rows below the header, at Polars' speed, if all are plain and of full width."""
        separator = self.separator.encode()
        above = list(itertools.islice(io.BytesIO(self.data), header + 1))
        is_plain = (
            self.separator != " "
            and self.is_quoted
            and b' "' not in self.data
            and self.data.count(b"\r") == self.data.count(b"\r\n")
            and not any(text.count(b'"') % 2 for text in (*above, self.data))
        )
        if not is_plain:
            return None
        try:
            body = pl.read_csv(
                self.data,
                has_header=False,
                separator=self.separator,
                skip_lines=header + 1,
                schema=_text_schema(width),
            )
        except pl.exceptions.PolarsError:
            return None
        # Polars pads a short row in silence, so account for every separator.
        found = self.data.count(separator, sum(map(len, above)))
        if b'"' in self.data:
            within = pl.all().str.count_matches(self.separator, literal=True).sum()
            found -= sum(body.select(within).row(0))
        if width > 1:
            body = body.head(body.height - _blank_lines_at_end(self.data))
        return body if found == body.height * (width - 1) else None

    def any_body(self, header: int, width: int) -> tuple[pl.DataFrame, pl.Series]:
        """The rows below the header, padded to `width`, and how many fields each really has."""
        frames, batch, widths = [], [], []
        try:
            for record in itertools.islice(self.records(strict=True), header + 1, None):
                is_blank = len(record) < 2 and not "".join(record).strip()
                widths.append(0 if is_blank else len(record))
                if len(record) > width and "".join(record).strip():
                    raise self.ragged(header + 1 + len(widths), len(record), width)
                batch.append(record[:width] + [""] * (width - len(record)))
                if len(batch) * width >= _BATCH_CELLS:
                    frames.append(pl.DataFrame(batch, _text_schema(width), orient="row"))
                    batch = []
        except csv.Error as error:
            raise _unreadable(f"{self.name}, row {header + 2 + len(widths)}", error) from error
        frames.append(pl.DataFrame(batch, _text_schema(width), orient="row"))
        return pl.concat(frames), pl.Series(widths, dtype=pl.Int64)

    def ragged(self, row: int, found: int, expected: int) -> InputError:
        cause = (
            f"Put quotes around any cell that holds {self.separator!r}."
            if found > expected
            else "Complete the row, or export the file again if it was cut short."
        )
        return InputError(
            f"{self.name}, row {row}: expected {expected} fields but found {found}. {cause}"
        )


class Header(NamedTuple):
    separator: str
    names: list[str]
    row_number: int
    end: int  # the offset in bytes of the next row


def read_delimited(
    name: str, data: bytes, notes: Sequence[str], keep_empty_rows: bool, may_be_spaced: bool
) -> Sheet:
    file = _with_separator(name, data, may_be_spaced)
    try:
        return _read_sheet(file, notes, keep_empty_rows)
    except InputError:
        if file.separator in UNQUOTED_SEPARATORS and b'"' in data:
            with suppress(InputError):
                unquoted = replace(file, is_quoted=False)
                return _read_sheet(unquoted, [*notes, UNQUOTED_NOTE], keep_empty_rows)
        raise


def sniff_header(name: str, head: bytes) -> Header:
    """Find the separator and the column names in the first bytes of a UTF-8 file."""
    data = head.removeprefix(codecs.BOM_UTF8)
    file = _with_separator(name, data, may_be_spaced=False)
    if file.separator in UNQUOTED_SEPARATORS and b'"' not in data.partition(b"\n")[0]:
        file = max(file, replace(file, is_quoted=False), key=Delimited.regularity)
    sample = _read_sample(file)
    start = find_header(name, sample)
    lines = data.splitlines(keepends=True)
    reader = csv.reader(map(bytes.decode, lines), delimiter=file.separator, skipinitialspace=True)
    next(itertools.islice(reader, start, None), None)
    end = len(head) - len(data) + sum(map(len, lines[: reader.line_num]))
    return Header(file.separator, _header(file, sample, start), start + 1, end)


def _read_sample(file: Delimited) -> list[list[str]]:
    sample = file.sample()
    check_shape(file.name, 1, max(map(len, sample), default=0))
    return sample


def _read_sheet(file: Delimited, notes: Sequence[str], keep_empty_rows: bool) -> Sheet:
    sample = _read_sample(file)
    start = find_header(file.name, sample)
    header = _header(file, sample, start)
    check_shape(file.name, max(file.data.count(b"\n"), file.data.count(b"\r")), len(header))
    body, rows, found = _data_rows(file, start, header, keep_empty_rows)
    if any("".join(row).strip() and row[0] != "sep=" for row in sample[:start]):
        notes = [*notes, TITLE_NOTE]
    sheet = Sheet.assemble(file.name, header, body.get_columns(), rows, [*notes, *found])
    return replace(sheet, has_semicolons=file.separator == ";")


def _unreadable(where: str, error: csv.Error) -> InputError:
    cause = "a quotation mark opens a cell but does not close it"
    if "field limit" in str(error):
        cause = f"a cell is longer than the limit of {MAX_CELL_BYTES // 2**20} MiB, or {cause}"
    return InputError(f'{where}: {cause}. Remove the mark, or quote the cell and double it ("").')


def _data_rows(
    file: Delimited, start: int, header: Row, keep_empty_rows: bool
) -> tuple[pl.DataFrame, pl.Series, list[str]]:
    """The data below row `start`, each row's number, and notes on what was left out."""
    width = len(header)
    body = file.regular_body(start, width)
    if body is None:
        body, widths = file.any_body(start, width)
    else:
        widths = pl.repeat(width, body.height, eager=True)
    rows = pl.int_range(body.height, eager=True) + start + 2
    if not file.is_quoted:
        body = unquote_cells(file.name, body, rows)
    elif b'"' in file.data:
        raise_if_rows_are_joined(file.name, body, rows, file.separator)
    if width > 1 and not (is_row := widths > 0).all():  # a line with no separator and no text
        body, rows, widths = body.filter(is_row), rows.filter(is_row), widths.filter(is_row)
    is_data, notes = find_data(file.name, header, body, rows, keep_empty_rows)
    for place in (is_data & (widths > 0) & (widths < width)).arg_true():
        if "".join(body.row(place)).strip():
            raise file.ragged(rows[place], widths[place], width)
    return body.filter(is_data), rows.filter(is_data), notes


def _with_separator(name: str, data: bytes, may_be_spaced: bool) -> Delimited:
    if declared := re.match(rb'"?sep=([\t -~])"?[,;]*[\r\n]', data):
        return Delimited(name, data, declared[1].decode())
    candidates = [Delimited(name, data, mark) for mark in SEPARATORS + " " * may_be_spaced]
    best = max(candidates, key=Delimited.regularity)
    if best.regularity() and not best.splits_prose():
        return best
    # One column, in which a CSV writer quotes only the cells that hold its own separator.
    unused = (file for file in reversed(candidates) if all(len(row) < 2 for row in file.sample()))
    return next((file for file in unused if file.separator != " "), best)


def _header(file: Delimited, sample: Sequence[Row], start: int) -> list[str]:
    """A name, perhaps blank, for each field of the rows below."""
    names = [re.sub(r'^"(.*)"$', r"\1", cell) for cell in sample[start]]
    below = {p: row for p, row in enumerate(sample) if p > start and "".join(row).strip()}
    widths = [len(row) for row in below.values()]
    if len(names) in widths or not widths:
        return names
    width = statistics.mode(widths)
    if width < len(names):
        return names if "".join(names[width:]).strip() else names[:width]
    if not any("".join(row[len(names) :]).strip() for row in below.values()):
        return names + [""] * (width - len(names))
    # R leaves its row numbers unnamed. An unquoted comma after a real identifier looks the same.
    firsts = {row[0].strip() for row in below.values()}
    is_numbered = len(firsts) == len(below) and all(map(str.isdecimal, firsts))
    may_be_split = (
        file.separator == ","
        and (may_name_patients(names[0]) or may_name_identifiers(names[0]))
        and not file.data.startswith(b'"')
    )
    if width == len(names) + 1 and is_numbered and not may_be_split:
        return ["", *names]
    raise InputError(
        f"{file.name}: row {start + 1} names {len(names)} columns, but the rows below have {width} "
        f"fields. Name every column, and put quotes around any cell that holds {file.separator!r}."
    )


def _resembles_later_rows(rows: Sequence[Row]) -> bool:
    """Return whether each cell of the first row, digits aside, recurs in its column."""
    first, *others = (
        [re.sub(r"\d+", "0", cell) for cell in row]
        for row in (rows[0], *(row for row in rows if row != rows[0]))
    )
    has_words = any(map(str.isalpha, "".join(first)))
    return has_words and all(any(row[i] == cell for row in others) for i, cell in enumerate(first))


def _blank_lines_at_end(data: bytes) -> int:
    end = data[-1000:]
    return max(end[len(end.rstrip(b"\r\n")) :].count(b"\n") - 1, 0)


def _text_schema(width: int) -> pl.Schema:
    return pl.Schema({str(place): pl.String() for place in range(width)})
