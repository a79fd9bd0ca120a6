"""Reading a saved model's inputs from new data, as its training data were read."""

from functools import cached_property, lru_cache
from typing import Self

import polars as pl

from wardlight.models.levels import commonest
from wardlight.models.state import State
from wardlight.tables import ReadOptions, Table, read_table
from wardlight.tables.categories import keys_of
from wardlight.tables.text import SYNONYMS


class Input(State):
    """How to read one column, and its typical value in training."""

    typical: float | str | None
    spellings: tuple[str, ...] | None = None  # of its categories; None for a number

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        if column.dtype != pl.String:
            return cls(typical=pl.select(pl.lit(column).quantile(0.5, "lower")).item())
        values = commonest(column)
        return cls(typical=values[0], spellings=tuple(values.drop_nulls()))

    @property
    def dtype(self) -> pl.DataType:
        return pl.Float64() if self.spellings is None else pl.String()

    def read_from(self, table: Table, name: str) -> pl.Series:
        """Reading costs more than scoring, so only new spellings are read, and each once."""
        if self.spellings is None:
            return table.numbers(name)
        column = table.column(name)
        cells = (column.cells if column.cells.dtype == pl.String else column.text).alias(name)
        if (is_new := _outside(cells, _unmarked(self.spellings, column.options.missing))) is None:
            return cells
        is_first = is_new & cells.is_first_distinct()
        read = table.filter(is_first).categories(name)
        same = {None, *self.spellings}
        meant = [
            spelling if spelling in same else self._by_key.get(key, spelling)
            for spelling, key in zip(read, _keys(read.to_list()), strict=True)
        ]
        return cells.replace(cells.filter(is_first), pl.Series(meant, dtype=pl.String))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        spellings = list(reversed(self.spellings or ()))  # so that the commonest wins
        known = dict(zip(_keys(spellings), spellings, strict=True))
        for words in SYNONYMS:
            if same := sorted(words & known.keys()):
                known = dict.fromkeys(words, known[same[0]]) | known
        return known


@lru_cache(4096)
def _unmarked(spellings: tuple[str, ...], missing: tuple[str, ...]) -> pl.Enum:
    """Those that do not stand for a missing value."""
    given = pl.Series("cell", [*spellings, None], pl.String)
    text = read_table(given.to_frame(), ReadOptions(missing=missing)).text("cell")
    return pl.Enum(given.filter(text.is_not_null()))


def _outside(cells: pl.Series, known: pl.Enum) -> pl.Series | None:
    placed = cells.cast(known, strict=False)
    if placed.null_count() == cells.null_count():
        return None
    return placed.is_null() & cells.is_not_null()


def _keys(spellings: list[str]) -> list[str]:
    return [key.casefold() for key in keys_of(spellings)]
