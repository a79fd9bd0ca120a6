"""Dates and times. The order of day and month comes from the data or the user, never a guess."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from wardlight.tables.column import Column
from wardlight.tables.numbers import numbers
from wardlight.tables.options import option
from wardlight.tables.text import blank_out

TIME = pl.Datetime("us")

# What serial numbers count from, and the seconds in each unit.
_SERIALS = {
    "excel": (datetime(1899, 12, 30), 86_400),
    "sas": (datetime(1960, 1, 1), 86_400),
    "unix": (datetime(1970, 1, 1), 1),
}
_CLOCKS = [
    "",
    *(
        f"{lead}{clock}{zone}"
        for lead in " T:"
        for clock in ("%H:%M:%S%.f", "%H:%M")
        for zone in ("", "%#z", " UTC")
    ),
    *(" %I:%M:%S %p", " %I:%M %p"),
]
_PLAIN = [
    *(f"%Y{s}%m{s}%d" for s in "-/."),
    *(f"%d{s}%B{s}%Y" for s in ("-", "/", " ")),  # a space also matches none, as in 31JAN2024
    *("%B %d, %Y", "%B %d %Y"),
]
_DAY_FIRST = [f"%d{s}%m{s}%Y" for s in "/.-"]
_MONTH_FIRST = [f"%m{s}%d{s}%Y" for s in "/.-"]

_COMPACT = r"^(19|20|21)[0-9]{6}$"
_YEAR_LAST = r"^(\d\d?)([-/.])(\d\d?)[-/.]\d{4}"
_ABOVE_12 = r"(1[3-9]|2\d|3[01])"
_NUMERIC_DATE = r"^\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?\b"
_EXCEL_SERIAL = r"^([0-9]{5})([.,]\d+)?$"
_CONCLUSIVE_DATE_COUNT = 20  # by chance, all are after the 12th with probability 0.00005
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SHAPE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|\d\d[-.]\d\d[-.]\d\d|\d\d?[-/ ]?{_MONTH}[-/ ]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
    r"([ T:]\d.*)?$"
)


def times(column: Column) -> pl.Series:
    if column.cells.dtype in (pl.Date, pl.Datetime):
        moments = _without_zone(column.cells)
        return blank_out(moments, column.text.is_null()) if column.options.missing else moments
    text, stated = column.text, column.options.date_format
    if stated in _SERIALS and not is_date(column).any():
        return _from_serials(column, *_SERIALS[stated])
    if stated and stated not in _SERIALS:
        moments = _parse(text, _with_clocks([stated]) + _with_clocks(_PLAIN))
    elif text.str.contains(_COMPACT).all():
        moments = _parse(text, ["%Y%m%d"])
    elif text.str.contains(_YEAR_LAST).any():
        moments = _parse(text, _with_clocks(_PLAIN + _order(column)))
    else:
        moments = _parse(text, _with_clocks(_PLAIN))
    _raise_if_partly_converted(column, moments)
    if (unread := moments.is_null() & text.is_not_null()).any():
        raise column.error_at(unread, _why_unread(column.text.filter(unread).head(1), stated))
    return moments


def _raise_if_partly_converted(column: Column, moments: pl.Series) -> None:
    """Excel converts the dates that are valid in its own order of day and month, swapping the two.

    It leaves the rest as text, and each of those has a number above 12.
    """
    text = column.text
    is_unconverted = text.str.contains(_NUMERIC_DATE).fill_null(False)
    is_converted = text.is_not_null() & ~is_unconverted
    if not is_unconverted.any() or not is_converted.any():
        return
    unconverted = text.filter(is_unconverted)
    if not unconverted.str.contains(rf"^(\d\d?[-/.])?{_ABOVE_12}[-/.]").all():
        return
    serials = text.str.extract(_EXCEL_SERIAL).cast(pl.Int64)
    from_serials = pl.select(pl.lit(_SERIALS["excel"][0]) + pl.duration(days=pl.lit(serials)))
    converted = moments.fill_null(from_serials.to_series().cast(TIME))
    days = converted.dt.day()
    is_swappable = is_converted & (days <= 12) & (days != converted.dt.month())
    # Rows from another source may have later days. Many dates above 12 are then the evidence.
    is_conclusive = unconverted.n_unique() >= _CONCLUSIVE_DATE_COUNT
    if is_swappable.any() and (is_conclusive or (days.filter(is_converted) <= 12).all()):
        raise column.error_at(
            is_swappable,
            f"probably has its day and month swapped: dates such as {unconverted[0]!r} are still "
            "text, as when Excel converts only days 1 to 12, in the wrong order. Export the "
            "column again from its source, without opening the file in Excel or with the column "
            "imported as text.",
        )


def _order(column: Column) -> list[str]:
    """Day first or month first, as numbers above 12 show."""
    everything = column.unfiltered_text
    day_first = everything.str.contains(rf"^{_ABOVE_12}[-/.]\d\d?[-/.]\d{{4}}").sum()
    month_first = everything.str.contains(rf"^\d\d?[-/.]{_ABOVE_12}[-/.]\d{{4}}").sum()
    if not day_first and not month_first:
        first, second = (column.text.str.extract(_YEAR_LAST, n).str.zfill(2) for n in (1, 3))
        if (differs := first != second).any():
            mark = column.text.filter(differs).str.extract(_YEAR_LAST, 2)[0]
            raise column.error_at(
                differs,
                "could be day first or month first, and no other row settles it. Give "
                f"{option('date_format', f'%d{mark}%m{mark}%Y')}, or '%m{mark}%d{mark}%Y'.",
            )
    return _DAY_FIRST if day_first >= month_first else _MONTH_FIRST


def is_date(column: Column) -> pl.Series:
    """Where a cell is written like a date, whether or not it is clear which one."""
    shaped = column.text.str.contains(_SHAPE)
    if stated := column.options.date_format:
        return shaped | _convert(column.text, stated).is_not_null()
    return shaped


def _with_clocks(dates: Sequence[str]) -> list[str]:
    return [date + clock for clock in _CLOCKS for date in dates]


def _parse(text: pl.Series, layouts: Sequence[str]) -> pl.Series:
    """Read with the layout of each cell that is still unread, up to one that fits none."""
    moments = pl.repeat(None, len(text), dtype=TIME, eager=True)
    untried = list(layouts)
    while len(unread := text.filter(moments.is_null() & text.is_not_null())):
        fitting = (layout for layout in untried if _convert(unread.head(1), layout).count())
        if (layout := next(fitting, None)) is None:
            break
        untried.remove(layout)
        moments = moments.fill_null(_convert(text, layout))
    return moments


def _convert(text: pl.Series, layout: str) -> pl.Series:
    try:
        moments = _without_zone(text.str.to_datetime(layout, time_unit="us", strict=False))
    except pl.exceptions.PolarsError:  # a layout that can match nothing
        return pl.repeat(None, len(text), dtype=TIME, eager=True)
    return blank_out(moments, moments.dt.year() < 1000)  # %Y would take 24 for the year 24


def _without_zone(moments: pl.Series) -> pl.Series:
    if getattr(moments.dtype, "time_zone", None):
        moments = moments.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return moments.cast(TIME)


def _from_serials(column: Column, origin: datetime, unit: int) -> pl.Series:
    seconds = numbers(column) * unit
    earliest, latest = ((datetime(year, 1, 1) - origin).total_seconds() for year in (1800, 2300))
    if (outside := ~seconds.is_between(earliest, latest)).any():
        raise column.error_at(
            outside,
            f"is outside the years 1800 to 2300 as a serial number of {column.options.date_format}."
            " Correct it or the date format.",
        )
    milliseconds = (seconds * 1000).round().cast(pl.Int64)
    return (
        pl.select(pl.lit(origin) + pl.duration(milliseconds=pl.lit(milliseconds)))
        .to_series()
        .cast(TIME)
    )


def _why_unread(cell: pl.Series, stated: str | None) -> str:
    if stated:
        return f"is not a date in the form {stated!r}. Correct it or the date format."
    if cell.str.contains(r"^-?\d+([.,]\d+)?$").item():
        return (
            "is a number, which could count from any date. Say whose serial number it is with "
            f"{option('date_format', 'excel')}, 'sas' or 'unix', or give a form such as '%Y'."
        )
    if cell.str.contains(r"^\d\d?[-/. ]?(\d\d?[-/.]|\pL+[-/ ]?)\d\d([ T:]|$)").item():
        return (
            "has a two-digit year, so its century and order are unclear. Write years in full, "
            f"or give its form, as in {option('date_format', '%d/%m/%y')}."
        )
    return (
        "is not a date, or not in the same order as the others. Correct it, treat it as missing "
        f"with --missing, or give the column's form, as in {option('date_format', '%d/%m/%Y')}."
    )
