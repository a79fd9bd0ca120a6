"""Numbers, in the notations of different countries."""

import re

import numpy as np
import polars as pl

from wardlight.tables.column import Column
from wardlight.tables.options import option
from wardlight.tables.text import NO, YES, blank_out
from wardlight.tables.value_labels import restore_codes

_ORNAMENT = r"^[$€£] ?| ?[$€£%]$"
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 and 1.234
# The minus sign, and the full-width forms of +,-./ and the digits.
_AS_PLAIN = {"\u2212": "-"} | {chr(0xFEE0 + code): chr(code) for code in range(0x2B, 0x3A)}
_OLDEST = (
    r"(?i)^(> ?89|(>=|\u2265) ?90|90 ?\+|90 (or|and) (older|over))$"  # as HIPAA has ages written
)
_BOUND = (
    r"(?i)([<>\u2264\u2265\uff1c\uff1e]=?|=[<>]|less than|more than|greater than|under|over|below"
    r"|above|up to|at least) ?[-+]?[.,]?\d|[\d.,]+ ?%? ?(\+|(or|and) \w+)$"
)
_BOTH_MARKS = r"[.,].*[.,]"


def numbers(column: Column, percent: bool = False) -> pl.Series:
    if column.label_codes:
        column = column.replace_text(restore_codes(column.text, column.label_codes))
    if not percent and _is_read_already(column):
        return column.cells.cast(pl.Float64)
    values = _plain(column)
    has_sign = pl.repeat(False, len(values), eager=True)
    if column.cells.dtype == pl.String and values.count() < column.text.count():
        lower = column.text.str.to_lowercase()
        if lower.is_in(YES | NO).all():
            return lower.is_in(YES).cast(pl.Float64)
        values = _written(column)
        has_sign = column.text.str.ends_with("%").fill_null(False)
    if not column.cells.dtype.is_numeric():
        _refuse_words(column, values)
    if column.options.missing:
        values = blank_out(values, column.is_marker(values))
    values = values.fill_nan(None)
    if values.is_infinite().any():
        way_out = option("missing", column.first(values.is_infinite()))
        raise column.error_at(
            values.is_infinite(), f"is infinite. Correct it, or treat it as missing with {way_out}."
        )
    if has_sign.any() and not percent and (bare := ~has_sign & (values != 0)).any():
        raise column.error_at(
            bare, f"has no % sign, but {column.first(has_sign)!r} has. Write them all one way."
        )
    return _hundredths(values) if percent or has_sign.any() else values


def is_number(text: pl.Series) -> pl.Series:
    """Where text is a number in some notation."""
    plain = text.cast(pl.Float64, strict=False).is_not_null()
    if plain.sum() == text.count():
        return plain
    bare = _bare(text)
    return plain | bare.str.contains(f"{_notation('.')}|{_notation(',')}")


def _is_read_already(column: Column) -> bool:
    """Whether the cells are typed and finite numbers, none of which marks a missing value."""
    if column.cells.dtype != pl.Float64 and not column.cells.dtype.is_integer():
        return False
    values = column.cells.cast(pl.Float64)
    is_finite = np.isfinite(values.to_numpy()).sum() == len(values) - values.null_count()
    return is_finite and not (column.options.missing and column.is_marker(values).any())


def _plain(column: Column) -> pl.Series:
    """The numbers that need no decision about notation."""
    cells = column.cells
    if cells.dtype.is_integer() or cells.dtype in (pl.Float64, pl.Boolean):
        values = cells.cast(pl.Float64)
        return blank_out(values, column.text.is_null()) if column.options.missing else values
    values = column.text.cast(pl.Float64, strict=False)
    if cells.dtype != pl.String or column.options.decimal == ".":
        return values
    has_point = column.text.str.contains(".", literal=True)
    is_open = (
        column.options.decimal or column.text.filter(has_point).str.contains(_EITHER_WAY).all()
    )
    return blank_out(values, has_point) if is_open else values


def _written(column: Column) -> pl.Series:
    text = _bare(column.text)
    mark = column.options.decimal or _decimal_mark(column, text)
    digits = text.str.replace_all(_thousands(mark), "").str.replace(",", ".", literal=True)
    values = blank_out(digits, ~text.str.contains(_notation(mark))).cast(pl.Float64, strict=False)
    if (contrary := values.is_null() & text.str.contains(_notation(_other(mark)))).any():
        raise column.error_at(
            contrary,
            f"does not have the decimal mark {mark!r} that the column is read with. Write all "
            f"its numbers one way, or give {option('decimal', _other(mark))}.",
        )
    return values


def _decimal_mark(column: Column, text: pl.Series) -> str:
    """The mark that the column shows, or else the file. A cell such as 1,234 shows none."""
    either = text.str.contains(_EITHER_WAY)
    if not either.any():
        return next(iter(_marks_shown(text)), ".")
    has_point = text.filter(either).str.contains(".", literal=True)
    whole = _bare(column.unfiltered_text)
    shown = _marks_shown(whole) or _marks_shown(_bare(column.sheet.sample))
    if not shown and has_point.all() and not column.sheet.has_semicolons:
        return "."
    # Reading 1.234 as over a thousand takes proof from the column itself, such as 1.234,5.
    is_proven = not has_point.any() or whole.str.contains(_BOTH_MARKS).any()
    if shown == ["."] or (shown == [","] and is_proven):
        return shown[0]
    raise column.error_at(
        either,
        "could have a decimal mark or a thousands separator. Say which mark is the decimal one, "
        f"as in {option('decimal', ',')}.",
    )


def _marks_shown(text: pl.Series) -> list[str]:
    """The decimal marks that some cell cannot be read without, the commoner first."""
    point, comma = (text.str.contains(_notation(mark)) for mark in ".,")
    counts = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
    return sorted((mark for mark in counts if counts[mark]), key=lambda mark: -counts[mark])


def _refuse_words(column: Column, values: pl.Series) -> None:
    if (is_word := values.is_null() & column.text.is_not_null()).any():
        raise column.error_at(is_word, f"is not a number. {advise_on_text(column, is_word)}")


def advise_on_text(column: Column, is_word: pl.Series) -> str:
    """Return the remedy for the first cell of `is_word`, among numbers.

    Declaring a bound such as `<0.05` missing would drop the most extreme rows, and bias the rest.
    """
    value = column.first(is_word)
    if re.match(_BOUND, value):
        return (
            "It is a bound, so these rows have the most extreme values, and leaving them out would "
            "bias the results. Export the exact values, or replace the bound by one number on its "
            "side of the limit, such as 0.025 for <0.05."
        )
    if re.search(r"\d", value) and value not in column.label_codes:
        return "Write it as one number, with any minus sign first, and no unit, range or comment."
    return (
        "If it stands for a low or high value, replace it by a number. If the value is unknown, "
        f"treat it as missing with {option('missing', value)}."
    )


def _hundredths(values: pl.Series) -> pl.Series:
    """Moves the decimal point, since 0.7 / 100 is not quite 0.007 and could miss a threshold."""
    moved = (values.cast(pl.String) + "e-2").cast(pl.Float64, strict=False)
    return moved.fill_null(values / 100)


def _bare(text: pl.Series) -> pl.Series:
    plain = text.str.replace_all(_ORNAMENT, "").str.replace_many(_AS_PLAIN)
    return plain.str.replace(_OLDEST, "90")


def _notation(mark: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}({_thousands(mark)}[0-9]{{3}})+"
    return f"^[-+]?(([0-9]+|{grouped})([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$"


def _thousands(mark: str) -> str:
    return f"[{_other(mark)} '\u2019\xa0\u202f]"


def _other(mark: str) -> str:
    return "," if mark == "." else "."
