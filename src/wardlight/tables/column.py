"""One column's cells, with what it takes to point at one of them in a message."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import polars as pl

from wardlight.base.errors import InputError
from wardlight.tables.limits import MAX_CELL_BYTES
from wardlight.tables.options import ReadOptions
from wardlight.tables.sheet import Sheet
from wardlight.tables.summary_rows import diagnose_row
from wardlight.tables.text import MISSING, as_text, blank_out
from wardlight.tables.typed import is_plain


@dataclass(frozen=True, eq=False)
class Column:
    sheet: Sheet
    name: str
    options: ReadOptions

    @property
    def cells(self) -> pl.Series:
        return self.sheet.cells[self.name]

    @property
    def unfiltered_text(self) -> pl.Series:
        return as_text(self.sheet.all_cells[self.name])

    @property
    def label_codes(self) -> Mapping[str, str]:
        """The stored code of each value label, in an SPSS or Stata file."""
        return self.sheet.label_codes.get(self.name, {})

    def label_values(self, values: Iterable[object]) -> list[str]:
        """Return values that a user names as text, with any code replaced by its value label."""
        labels = {code: label for label, code in self.label_codes.items()}
        return [labels.get(str(value), str(value)) for value in values]

    def replace_text(self, text: pl.Series) -> Self:
        """Return the column with `text` as its cells."""
        cells = self.sheet.cells.with_columns(text.alias(self.name))
        return replace(self, sheet=replace(self.sheet, cells=cells, label_codes={}))

    @cached_property
    def text(self) -> pl.Series:
        """Each cell as trimmed text, null where it is missing."""
        if not is_plain(self.cells):
            raise self.error(
                f"cells of type {self.cells.dtype} are not numbers, times or text. "
                "Convert the column, or leave it out."
            )
        text = as_text(self.cells)
        if (is_long := text.str.len_bytes() > MAX_CELL_BYTES).any():
            raise self.error(
                f"row {self.sheet.rows.filter(is_long)[0]} is longer than the limit of "
                f"{MAX_CELL_BYTES // 2**20} MiB for a cell. Shorten it, or leave the column out."
            )
        is_missing = text.is_in(MISSING)
        if markers := [marker.strip().lower() for marker in self.options.missing]:
            is_missing |= text.str.to_lowercase().is_in(markers)
            is_missing |= self.is_marker(text.cast(pl.Float64, strict=False))
        return blank_out(text, is_missing)

    def is_marker(self, numbers: pl.Series) -> pl.Series:
        """Where a number is one that the user says stands for a missing value."""
        markers = pl.Series(self.options.missing, dtype=pl.String).cast(pl.Float64, strict=False)
        return numbers.is_in(markers.drop_nulls().to_list()).fill_null(False)

    def first(self, where: pl.Series) -> str:
        return str(self.text.filter(where)[0])

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.sheet.name}, column {self.name!r}: {problem}")

    def error_at(self, where: pl.Series, problem: str) -> InputError:
        """An error that quotes the first of these cells, and goes on with `problem`.

        If the whole row is not an observation, the error says that instead.
        """
        value = self.first(where)
        shown = value if len(value) <= 60 else f"{value[:57]}..."
        index = where.arg_true()[0]
        row = self.sheet.rows[index]
        problem = diagnose_row(self.sheet.cells, index) or problem
        return InputError(
            f"{self.sheet.name}, column {self.name!r}, row {row}: {shown!r} {problem}"
        )
