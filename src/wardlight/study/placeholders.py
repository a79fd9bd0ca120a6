"""Detects numbers that stand for a masked or missing measurement, such as an age of 300."""

import numpy as np
import polars as pl

from wardlight.base.arrays import Floats
from wardlight.models.known_limits import MAX_AGE, is_named_age_in_years
from wardlight.tables import Table
from wardlight.tables.events import format_missing_option

_MASKED_AGES = (289, 320)  # MIMIC-III moves the birth of those over 89 to 300 years earlier
_MISSING_CODES = [-99, *(sign * (10**digits - 1) for digits in (3, 4, 5) for sign in (1, -1))]
_MIN_DISTINCT_VALUES = 10


def validate_measurements(table: Table, name: str, values: pl.Series) -> None:
    """Raise `InputError` if the column `name`, read as `values`, holds a placeholder."""
    if not values.dtype.is_numeric():
        return
    numbers = values.drop_nulls().to_numpy()
    for placeholders, problem in (
        (
            _find_impossible_ages(name, numbers),
            "is not a possible age. If it masks an age over 89, as in MIMIC-III, replace all such "
            "values with 90 in the file. If it is unknown,",
        ),
        (
            _find_missing_codes(numbers),
            "is far outside the column's other values. If it means missing,",
        ),
    ):
        if len(placeholders):
            column, is_placeholder = table.column(name), values.is_in(placeholders.tolist())
            remedy = format_missing_option(column, column.first(is_placeholder))
            raise column.error_at(is_placeholder, f"{problem} give {remedy}.")


def _find_impossible_ages(name: str, numbers: Floats) -> Floats:
    """An age is recognised by its column's name, or by the gap between 90 and 300."""
    is_possible = (numbers >= 0) & (numbers <= MAX_AGE)
    ages, outliers = numbers[is_possible], numbers[~is_possible]
    if not 0 < len(outliers) < len(ages):
        return numbers[:0]
    is_named = is_named_age_in_years(name)
    # Ages in months run on past the limit, and centred ages below zero, without a gap.
    is_adult = np.median(ages) >= 18 and (outliers >= 0).sum() + 0.2 * len(ages) > len(outliers)
    is_detached = not ((outliers > 0) & (outliers < 1.2 * ages.max())).any()
    if is_named and is_detached and (is_adult or outliers.min() > 2 * ages.max()):
        return outliers
    is_masked = ((outliers >= _MASKED_AGES[0]) & (outliers <= _MASKED_AGES[1])).all()
    is_top_coded = np.median(ages) >= 40 and 80 <= ages.max() < 92
    return outliers if is_masked and is_top_coded else numbers[:0]


def _find_missing_codes(numbers: Floats) -> Floats:
    """Return repeated codes such as 999 that lie further from the rest than the rest's range."""
    is_code = np.isin(numbers, _MISSING_CODES)
    codes, others = numbers[is_code], numbers[~is_code]
    if len(codes) < 2 or len(np.unique(others)) < _MIN_DISTINCT_VALUES:
        return numbers[:0]
    distance = np.maximum(codes - others.max(), others.min() - codes)
    return codes[(distance > np.ptp(others)) | ((codes < 0) & (others.min() >= 0))]
