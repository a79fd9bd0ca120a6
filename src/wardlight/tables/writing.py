"""CSV files that are safe to open in a spreadsheet."""

from pathlib import Path

import polars as pl

# The signs that start a formula, with their full-width forms, or a tab or line break.
_FORMULA = r"^(\s*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]|[\t\r\n])"
_NUMBER = r"^-\d+(\.\d+)?$"


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        inert_table(frame).write_csv(file)


def inert_table(frame: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    header = pl.select(_as_text(pl.lit(pl.Series(frame.columns)))).to_series()
    safe = frame.with_columns(_as_text(pl.col(pl.String)).name.keep())
    return safe.rename(dict(zip(frame.columns, header, strict=True)))


def _as_text(text: pl.Expr) -> pl.Expr:
    live = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(live).then("'" + text).otherwise(text)
