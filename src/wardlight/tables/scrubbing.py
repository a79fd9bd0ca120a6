"""Taking a row's own identifiers out of its text."""

import re
from collections.abc import Iterable

import polars as pl

_SHORTEST = 5  # characters; a shorter one could be a dose or a year


def scrubbed(texts: pl.Series, identifiers: Iterable[pl.Series]) -> pl.Series:
    """Notes are often headed by a record number, at times with more leading zeros."""
    for column in identifiers:
        own = column.cast(pl.String).str.to_lowercase()
        is_there = pl.select(
            pl.lit(texts).str.to_lowercase().str.contains(pl.lit(own), literal=True)
        ).to_series()
        places = (is_there & (own.str.len_chars() >= _SHORTEST)).fill_null(False).arg_true()
        cleaned = [
            re.sub(rf"(?i)(?<![^\W_])0*{re.escape(own[at])}(?![^\W_])", "[identifier]", texts[at])
            for at in places
        ]
        texts = texts.clone().scatter(places, cleaned) if cleaned else texts
    return texts
