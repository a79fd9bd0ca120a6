"""What a column naturally is, when nobody has said."""

from typing import Literal

import polars as pl

from wardlight.tables.categories import categories
from wardlight.tables.column import Column
from wardlight.tables.numbers import advise_on_text, is_number, numbers
from wardlight.tables.serial_dates import are_excel_dates
from wardlight.tables.times import is_date, times
from wardlight.tables.typed import is_plain

Kind = Literal["number", "time", "text", "other"]

_CODE = r"^([A-Za-z]{1,3}\d[\w.]*|\d+[A-Fabc])$"  # V27 among ICD-9's numbers, or stage 3a
# With a unit, as a bound, or negative as accountants write it: 70 kg, <5, (0.3) and 0.3-.
_DECORATED_NUMBER = r"^[-(<>]?\d[\d.,]*( ?\pL[\pL/]*|[-)])?$"
_MEASURED = 10  # so many different numbers suggest a measurement, not a few labels


def kind(column: Column) -> Kind:
    """Numbers or dates with a few stray words keep their kind, so that reading them fails."""
    dtype = column.cells.dtype
    if dtype.is_numeric():
        return _classify_numbers(column, column.cells)
    if dtype in (pl.Date, pl.Datetime):
        return "time"
    if not is_plain(column.cells):
        return "other"
    text = column.text
    is_word = _is_word(column)
    if not is_word.any():
        return _classify_numbers(column, text.str.replace(",", ".", literal=True))
    if 2 * is_date(column).sum() > text.count():
        return "time"
    words, figures = text.filter(is_word).unique(), text.filter(~is_word).drop_nulls()
    if figures.n_unique() < min(_MEASURED, len(figures) / _MEASURED):
        return "text"  # labels such as 0, 1, 2 and 3+
    is_measured = figures.n_unique() >= _MEASURED * len(words)
    codes = words.str.contains(_CODE).sum()
    if 2 * codes >= len(words) and (codes > 1 or not is_measured):  # a lone one may be a slip
        return "text"
    is_decorated = len(words) >= _MEASURED and words.str.contains(_DECORATED_NUMBER).all()
    is_mostly_numbers = 2 * is_word.sum() < text.count()
    return "number" if is_mostly_numbers or is_measured or is_decorated else "text"


def values(column: Column) -> pl.Series:
    natural = kind(column)
    if natural != "number":
        return times(column) if natural == "time" else categories(column)
    if not column.cells.dtype.is_numeric() and (is_word := _is_word(column)).any():
        raise column.error_at(
            is_word,
            f"is text in a column of numbers. {advise_on_text(column, is_word)} If the column "
            "holds codes, declare it categorical (--categorical, or a study's task.categorical).",
        )
    return numbers(column)


def stray_words(column: Column) -> tuple[str, ...]:
    if column.cells.dtype.is_numeric() or kind(column) != "number":
        return ()
    return tuple(column.text.filter(_is_word(column)).unique().sort())


def _classify_numbers(column: Column, cells: pl.Series) -> Kind:
    values = cells.cast(pl.Float64, strict=False)
    if column.options.missing:
        values = values.filter(~column.is_marker(values))
    return "time" if are_excel_dates(column.name, values, column.options.date_format) else "number"


def _is_word(column: Column) -> pl.Series:
    return column.text.is_not_null() & ~is_number(column.text)
