"""Recognising dates that were exported as serial numbers."""

import re

import numpy as np
import polars as pl

from wardlight.tables.names import may_name_identifiers, may_name_patients, snake_case

_RECENT_EXCEL_DAYS = (29_221, 54_789)  # 1980 to 2050
_EXCEL_DAYS = (1, 109_574)  # 1900 to 2200, which covers births and MIMIC's shifted years
_SAS_DAYS = (7_305, 32_872)  # 1980 to 2050
_UNIX_SECONDS = (3e8, 2.6e9)
_MIN_TYPICAL_EXCEL_DAY = 14_611  # 1940; a duration in days is seldom as long
_MIN_DISTINCT_DAYS = 20

_DATE_NAME = re.compile(
    r"(^|_)(dob|dod|dt|dtm|dttm|datum|fecha)(_|$)|(date|dte|datetime)(_|$)|^date"
)
_EVENT_NAME = re.compile(r"time|admi|disch|born|birth|death|died|seen|when|start|end|_(at|on)$")


def are_excel_dates(name: str, values: pl.Series, date_format: str | None) -> bool:
    """Return whether the range of `values`, and the column's name or times of day, show dates."""
    values = values.drop_nulls().drop_nans()
    if values.is_empty() or may_name_identifiers(name) or may_name_patients(name):
        return False
    if _DATE_NAME.search(snake_case(name)):
        is_typical = (values > _MIN_TYPICAL_EXCEL_DAY).sum() > len(values) / 2
        return is_typical and values.is_between(*_EXCEL_DAYS).all()
    if not values.is_between(*_RECENT_EXCEL_DAYS).all():
        return False
    return (
        date_format == "excel" or bool(_EVENT_NAME.search(snake_case(name))) or _has_clock(values)
    )


def resemble_serial_dates(name: str, values: pl.Series) -> bool:
    """Return whether numbers are probably dates, on evidence that a user may overrule."""
    if not values.dtype.is_numeric() or (values := values.drop_nulls()).is_empty():
        return False
    if _DATE_NAME.search(snake_case(name)):
        ranges = (_SAS_DAYS, _UNIX_SECONDS, (1000 * _UNIX_SECONDS[0], 1000 * _UNIX_SECONDS[1]))
        return any(values.is_between(*bounds).all() for bounds in ranges)
    # No measurement stays within so narrow a band, so far from zero.
    return values.is_between(*_RECENT_EXCEL_DAYS).all() and values.n_unique() >= _MIN_DISTINCT_DAYS


def _has_clock(values: pl.Series) -> bool:
    """Return whether the fractions are whole seconds of a day, and not cents."""
    sample = values.head(1000).to_numpy()
    seconds = sample * 86_400
    is_cents = np.abs(sample * 100 - np.round(sample * 100)) < 1e-6
    return bool((np.abs(seconds - np.round(seconds)) < 0.05).all() and (~is_cents).sum() > 2)
