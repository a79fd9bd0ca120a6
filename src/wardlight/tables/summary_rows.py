"""Rows that describe other rows: subtotals, and units under the column names."""

import numpy as np
import polars as pl

from wardlight.tables.text import MISSING, as_text

_TOTAL = r"(sub.?|grand |sous.|zwischen|teil)?(totals?|totale|sum|summe|gesamt|ergebnis)"
_AVERAGE = r"(mean|average|count)"
_SUMMARY_LABEL = rf"(?i)^\s*((.{{1,60}}\W)?({_TOTAL}|{_AVERAGE})\W*|{_TOTAL}\W.{{1,60}})$"
_LABEL_COLUMN_COUNT = 4
_MAX_COLUMNS = 100
_SAMPLE_SIZE = 1000


def find_subtotals(body: pl.DataFrame, is_data: pl.Series) -> pl.Series:
    """Return the indices of rows that are labelled as totals and hold the sums of their blocks."""
    columns = body.get_columns()[:_MAX_COLUMNS]
    labels = (cells.str.contains(_SUMMARY_LABEL) for cells in columns[:_LABEL_COLUMN_COUNT])
    is_labelled = pl.select(pl.any_horizontal(labels).fill_null(False)).to_series() & is_data
    indices = is_labelled.arg_true()
    if 1 < len(indices) < is_data.sum() / 2:  # one sum could be a coincidence
        for cells in columns:
            values = _parse_numbers(cells)
            ordinary = values.set(is_labelled | ~is_data, None)
            running = ordinary.fill_null(0).cum_sum().gather(indices).to_numpy()
            stated = values.gather(indices).to_numpy()
            is_sum = np.isclose(stated, np.diff(running, prepend=0)) | np.isclose(stated, running)
            if is_sum.all() and (ordinary < float(stated.max())).all() and ordinary.count() > 1:
                return indices
    return indices.clear()


def find_summary_label(keys: pl.Series, is_data: pl.Series) -> int | None:
    """Return the index of a label such as `Subtotal` among `keys` that are record numbers."""
    is_labelled = keys.str.contains(_SUMMARY_LABEL).fill_null(False) & is_data
    if not is_labelled.any():
        return None
    others = keys.filter(is_data & ~is_labelled)
    are_record_numbers = others.str.contains(r"^\s*\S*\d\S*\s*$").all(ignore_nulls=False)
    if are_record_numbers and 2 * others.n_unique() > len(others) > 2 * is_labelled.sum():
        return int(is_labelled.arg_true()[0])
    return None


def diagnose_row(cells: pl.DataFrame, index: int) -> str | None:
    """Return the cause of an error in row `index`, if that row is not an observation."""
    columns = [as_text(c) for c in cells.get_columns()[:_MAX_COLUMNS] if _is_scalar(c)]
    columns = [text.set(text.is_in(MISSING).fill_null(False), None) for text in columns]
    if index < 2 and _is_units_row(columns, index):
        return (
            "is in a row of units or descriptions under the column names, which is not data. "
            "Delete that row."
        )
    if _is_subtotal_row(columns, index):
        return "is in a subtotal row, which summarises other rows. Delete every subtotal row."
    return None


def _is_units_row(columns: list[pl.Series], index: int) -> bool:
    """Return whether every cell is unlike its column, and two of the columns hold digits."""
    digit_column_count = 0
    for text in columns:
        cell = text.slice(index, 1)
        below = text.slice(2, _SAMPLE_SIZE).drop_nulls()
        if below.is_empty():
            continue
        if _parse_numbers(below).is_not_null().mean() > 0.9:  # type: ignore[operator]
            is_alike = _parse_numbers(cell).is_not_null().item()
        elif below.str.contains(r"\d").all():
            is_alike = cell.str.contains(r"\d").item()
        else:
            is_alike = cell.is_in(below.implode()).item()
        if is_alike:
            return False
        digit_column_count += below.str.contains(r"\d").any()
    return digit_column_count > 1


def _is_subtotal_row(columns: list[pl.Series], index: int) -> bool:
    """Require two signs, of a label, sums, and blanks in columns that are otherwise complete."""
    has_label = has_blank = has_number = False
    sum_count = 0
    for text in columns:
        cell = text.slice(index, 1)
        above = text.head(index)
        value = _parse_numbers(cell).item()
        has_number |= value is not None
        has_label |= bool(cell.str.contains(_SUMMARY_LABEL).item())
        has_blank |= cell.has_nulls() and index > 1 and not above.has_nulls()
        if value and index > 1 and (numbers := _parse_numbers(above)).count() > 1:
            sum_count += bool(np.isclose(value, float(numbers.sum())) and (numbers < value).all())
    return has_number and has_label + has_blank + sum_count > 1


def _parse_numbers(text: pl.Series) -> pl.Series:
    plain = text.str.strip_chars(" %").str.replace(",", ".", literal=True)
    return plain.cast(pl.Float64, strict=False)


def _is_scalar(cells: pl.Series) -> bool:
    return cells.dtype == pl.String or cells.dtype.is_numeric()
