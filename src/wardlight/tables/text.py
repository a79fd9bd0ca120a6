"""Cells as text, and the spellings of a missing one."""

import unicodedata

import polars as pl

MISSING = (
    *("", ".", "NA", "na", "N/A", "n/a", "N/a", "n.a.", "<NA>", "NaN", "nan", "NAN", "NaT"),
    *("NULL", "Null", "null", "(null)", r"\N"),
    *("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"),
)
YES, NO = {"1", "true", "yes"}, {"0", "false", "no"}
SYNONYMS = (YES | {"y", "t"}, NO | {"n", "f"})
INVISIBLE = "\0\u200b\ufeff"
PADDING = f" \t\r\n\x1a\xa0\u202f\u3000{INVISIBLE}"
EXACT_BELOW = 1e15  # spreadsheets keep 15 digits, and floats hardly more


def as_text(cells: pl.Series) -> pl.Series:
    """Trimmed text, null where blank; typed cells read as a CSV would hold them."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
        whole = (cells == cells.floor()) & (cells.abs() < EXACT_BELOW)
        digits = cells.cast(pl.Int64, strict=False).cast(pl.String)
        return digits.zip_with(whole.fill_null(False), cells.cast(pl.String))
    text = cells.cast(pl.String).str.strip_chars(PADDING)
    if text.str.starts_with('="').any():  # how exports keep Excel from dropping leading zeros
        text = text.str.replace(r'^="(.*)"$', "$1")
    return blank_out(text, text == "")


def blank_out(cells: pl.Series, where: pl.Series) -> pl.Series:
    return cells.set(where.fill_null(False), None) if where.any() else cells


def tidy_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).strip(PADDING).split())


def loose_name(name: str) -> str:
    """A column's name without what people vary when they type it."""
    return tidy_name(name).casefold().replace(" ", "").replace("_", "")
