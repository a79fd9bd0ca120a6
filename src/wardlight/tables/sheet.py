"""What every reader returns: named columns of cells, and where each row came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import polars as pl

from wardlight.base.errors import InputError, NoRowsError
from wardlight.tables.text import as_text, tidy_name

UNNAMED = r"(Unnamed: \d+(\.\d+)?|__index_level_\d+__)?"  # blank, or as pandas fills the blank


@dataclass(frozen=True, eq=False)
class Sheet:
    name: str
    cells: pl.DataFrame
    rows: pl.Series  # each row's number as the user sees it, for messages
    notes: tuple[str, ...]
    all_cells: pl.DataFrame  # rows that were filtered out still show how the file writes things
    has_semicolons: bool = False  # between cells, as where the decimal mark is a comma
    # For each column whose cells are value labels, the stored code of each label.
    label_codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @classmethod
    def assemble(
        cls,
        name: str,
        header: Sequence[str],
        columns: Sequence[pl.Series],
        rows: pl.Series | None = None,
        notes: Sequence[str] = (),
    ) -> Self:
        """Give each column its name, leaving out row numbers and columns that hold nothing."""
        if not columns or columns[0].is_empty():
            raise NoRowsError(f"{name} has no rows of data. Export it again.")
        if rows is None:
            rows = pl.int_range(1, len(columns[0]) + 1, eager=True)
        titles = pl.Series([tidy_name(title) for title in header])
        titles = titles.str.replace(f"^{UNNAMED}$", "")
        named: dict[str, pl.Series] = {}
        notes = list(notes)
        for place, (title, cells) in enumerate(zip(titles, columns, strict=True)):
            if title in named and not named[title].equals(cells):
                raise InputError(f"{name} has two different columns named {title!r}. Rename one.")
            if title in named:
                notes.append("A column that repeated another was left out.")
            elif title:
                named[title] = cells
            elif (filled := as_text(cells).drop_nulls()).is_empty():
                continue
            elif _is_row_numbers(filled, len(rows)) and (not named or header[place].strip()):
                notes.append("An unnamed column of row numbers was left out.")
            else:
                raise InputError(
                    f"{name}: column {place + 1} has no name, but holds {filled[0]!r} in row "
                    f"{rows.filter(as_text(cells).is_not_null())[0]}. Name the column or delete it."
                )
        if not named:
            raise InputError(f"{name} has no named columns. Add a row of column names.")
        frame = pl.DataFrame(named)
        return cls(name, frame, rows, tuple(dict.fromkeys(notes)), frame)

    @cached_property
    def sample(self) -> pl.Series:
        """Cells from the first rows and columns, which show how the file writes things."""
        columns = self.all_cells.head(100).select(pl.col(pl.String)).get_columns()
        return as_text(pl.concat(columns[:100], rechunk=True))

    def take(self, positions: pl.Series) -> Self:
        """The rows at these positions; a null position gives an empty row."""
        cells = self.cells.select(pl.all().gather(positions))
        return replace(self, cells=cells, rows=self.rows.gather(positions))


def _is_row_numbers(filled: pl.Series, height: int) -> bool:
    # R writes 1e+05 for row 100000, and 7.1 for the second copy of row 7.
    return len(filled) == height and not filled.cast(pl.Float64, strict=False).has_nulls()
