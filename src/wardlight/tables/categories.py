"""Categories: text in which different spellings of one value are made the same."""

from collections.abc import Iterable

import polars as pl

from wardlight.tables.column import Column
from wardlight.tables.text import INVISIBLE, as_text

_WHOLE = r"^(0|-?[1-9]\d*)(\.0+|,00?)$"  # 1,000 may be a thousand


def categories(column: Column) -> pl.Series:
    """Where spellings have the same key, the commonest stands for them all."""
    counts = column.text.alias("typed").drop_nulls().value_counts()
    counts = counts.with_columns(spelling=_tidy(counts["typed"])).with_columns(
        uses=pl.col("count").sum().over("spelling"), key=_key(counts["typed"])
    )
    chosen = counts.sort("uses", "spelling", descending=[True, False]).select(
        "typed", pl.col("spelling").first().over("key")
    )
    return column.text.replace(chosen["typed"], chosen["spelling"])


def keys(column: Column) -> pl.Series:
    """The form in which two cells are equal if they are the same category."""
    typed = column.text.drop_nulls().unique()
    return column.text.replace(typed, _key(typed))


def keys_of(values: Iterable[object]) -> list[str]:
    """The keys of values that a user names."""
    text = as_text(pl.Series([str(value) for value in values], dtype=pl.String)).fill_null("")
    return _key(text).to_list()


def _key(text: pl.Series) -> pl.Series:
    """Without case, full-width forms or a full stop after a word."""
    return _tidy(text.str.normalize("NFKC")).str.to_lowercase().str.replace(r"(\pL)\.$", "$1")


def _tidy(text: pl.Series) -> pl.Series:
    return (
        text.str.normalize("NFC")
        .str.replace_all(f"[{INVISIBLE}]", "")
        .str.replace_all(r"\s+", " ")
        .str.replace(_WHOLE, "$1")
        .str.replace("(?i)^true$", "true")
        .str.replace("(?i)^false$", "false")
    )
