"""Excel workbooks."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

import fastexcel
import numpy as np
import polars as pl

from wardlight.base.arrays import Ints
from wardlight.base.errors import InputError, listed, suggestion
from wardlight.tables import xls
from wardlight.tables.damage import unless_damaged
from wardlight.tables.layout import SAMPLE_ROWS, TITLE_NOTE, find_data, find_header
from wardlight.tables.options import ReadOptions, option
from wardlight.tables.sheet import Sheet
from wardlight.tables.text import as_text, loose_name
from wardlight.tables.xlsx import check_size, merged_down


def read_workbook(name: str, data: bytes, options: ReadOptions, keep_empty_rows: bool) -> Sheet:
    with unless_damaged(
        f"{name} is not a readable Excel workbook, or is a password-protected Excel workbook. "
        "Save it again as plain .xlsx or CSV."
    ):
        archive = None if data.startswith(xls.SIGNATURE) else zipfile.ZipFile(io.BytesIO(data))
        if archive:
            check_size(name, archive)
        book = fastexcel.read_excel(data)
        sheet, grid = _choose_sheet(name, book, options.sheet)
        # As text, numbers keep only nine decimals. Only true numbers also load as booleans.
        numbers = _load(book, sheet.name, "float").to_polars()
        flags = _load(book, sheet.name, "boolean").to_polars()
        if archive:
            merged = merged_down(archive, sheet.name)
        else:
            merged = xls.find_merged_cells(data, book.sheet_names.index(sheet.name))
        margin = sheet.selected_columns[0].absolute_index
        grid, numbers, flags = _unmerged([grid, numbers, flags], merged, margin)

    sample = grid.head(SAMPLE_ROWS).fill_null("").rows()
    start = find_header(name, sample)
    used = [column.name for column in grid if column.slice(start).is_not_null().any()]
    header = grid.select(used).fill_null("").row(start)
    grid, numbers, flags = (part.select(used).slice(start + 1) for part in (grid, numbers, flags))
    rows = pl.int_range(grid.height, eager=True) + start + 2
    is_data, notes = find_data(name, header, grid, rows, keep_empty_rows)
    if any(map(any, sample[:start])):
        notes.insert(0, TITLE_NOTE)
    if options.sheet is None and len(book.sheet_names) > 1:
        notes.insert(0, "The workbook's only visible sheet that holds a table was read.")
    grid, numbers, flags = (part.filter(is_data) for part in (grid, numbers, flags))
    columns = [_exact(grid[key], numbers[key], flags[key], options) for key in used]
    return Sheet.assemble(name, header, columns, rows.filter(is_data), notes)


def _unmerged(
    parts: Sequence[pl.DataFrame], merged: Iterable[tuple[int, int, int]], margin: int
) -> Sequence[pl.DataFrame]:
    """A cell that is merged down holds for each of its rows that has anything else in it."""
    grid = parts[0]
    sources = defaultdict[int, Ints](lambda: np.arange(grid.height))
    for column, top, bottom in merged:
        if 0 <= column - margin < grid.width:
            sources[column - margin][top : bottom + 1] = top
    if not sources:
        return parts
    is_row = grid.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    filled = [pl.when(is_row).then(pl.nth(place).gather(rows)) for place, rows in sources.items()]
    return [part.with_columns(filled) for part in parts]


def _choose_sheet(
    name: str, book: fastexcel.ExcelReader, wanted: str | None
) -> tuple[fastexcel.ExcelSheet, pl.DataFrame]:
    titles = book.sheet_names
    if wanted is not None:
        alike = [title for title in titles if loose_name(title) == loose_name(wanted)]
        if wanted not in titles and len(alike) != 1:
            raise InputError(f"{name} has no sheet {wanted!r}. {suggestion(wanted, titles)}")
        titles = [wanted] if wanted in titles else alike
    sheets = (_load(book, title, "string") for title in titles)
    grids = [(s, s.to_polars()) for s in sheets if s.width and (wanted or s.visible == "visible")]
    if not grids:
        raise InputError(f"{name} is empty. Export it again.")
    tables = [(sheet, grid) for sheet, grid in grids if _is_table(grid)] or grids
    if len(tables) > 1:
        titles = [sheet.name for sheet, _ in tables]
        raise InputError(
            f"{name} has several sheets that could be the table: {listed(titles)}. "
            f"Choose one, as in {option('sheet', titles[0])}."
        )
    return tables[0]


def _is_table(grid: pl.DataFrame) -> bool:
    """A page of notes has its text in one column, or next to no rows."""
    filled = grid.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    return (filled > 1).sum() > 1


def _load(
    book: fastexcel.ExcelReader, title: str, dtype: Literal["string", "float", "boolean"]
) -> fastexcel.ExcelSheet:
    return book.load_sheet(title, header_row=None, skip_rows=0, dtypes=dtype)


def _exact(
    text: pl.Series, numbers: pl.Series, flags: pl.Series, options: ReadOptions
) -> pl.Series:
    """A column as numbers if that is all it holds, else as text that keeps every digit."""
    is_number = numbers.is_not_null() & flags.is_not_null() & ~text.is_in(["true", "false"])
    if is_number.sum() == text.count():
        return numbers
    digits = as_text(numbers).str.replace(".", options.decimal or ".", literal=True)
    return digits.zip_with(is_number, text).str.strip_suffix(" 00:00:00")
