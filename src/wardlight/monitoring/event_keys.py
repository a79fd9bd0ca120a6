"""Checks that the keys of events can match the keys of scores."""

import polars as pl
from scipy.special import bdtrc

from wardlight.analyses.flow import UNMATCHED_EVENTS
from wardlight.base.errors import InputError
from wardlight.cohort.cohort import Remark
from wardlight.monitoring.feed import Feed
from wardlight.study.eligibility import first_row
from wardlight.tables import Table

_MAX_FOREIGN_SHARE = 0.02  # of the number of matched events
_PLACEHOLDER_RATIO = 10
SIGNIFICANCE_LEVEL = 0.001
KEY_MISMATCH_REMEDY = (
    "Their patients would count as non-events. Export both files with the same identifier. If "
    "those patients were not scored, give --allow-unmatched-events."
)
_UNSCORED_EVENTS = "Events of patients who were not scored"


def read_keys(table: Table, columns: list[str]) -> pl.Series:
    """Return each row's composite key, or null if any of its parts is blank."""
    parts = pl.DataFrame({str(i): table.identifiers(name) for i, name in enumerate(columns)})
    return parts.select(pl.concat_str(pl.all(), separator="\0")).to_series()


def validate_event_keys(
    feed: Feed, events: Table, score_columns: list[str], event_columns: list[str]
) -> tuple[Remark, ...]:
    """Return a count of the `events` that match no score.

    Raise `InputError` if a key is blank, or if the unmatched keys follow another identifier
    scheme: either would silently remove events from scored patients.
    """
    for column in event_columns:
        if (is_blank := events.identifiers(column).is_null()).any():
            raise InputError(
                f"{events.name}, column {column!r}, {first_row(events, is_blank)}: the key is "
                f"blank for {is_blank.sum():,} of {len(events):,} events, so they cannot be "
                "matched to scores. Fill it in. Remove such a row only if its patient was not "
                "scored."
            )
    score_keys = read_keys(feed.table, score_columns).drop_nulls()
    is_matched = read_keys(events, event_columns).is_in(score_keys.implode())
    unmatched = events.filter(~is_matched)
    if not len(unmatched):
        return ()
    if feed.watch.allow_unmatched_events:
        return (Remark(events.name, _UNSCORED_EVENTS, len(unmatched)),)
    for score_column, event_column in zip(score_columns, event_columns, strict=True):
        known_keys = feed.table.identifiers(score_column).drop_nulls().unique(maintain_order=True)
        unmatched_keys = unmatched.identifiers(event_column)
        is_foreign = unmatched_keys.is_in(_find_foreign_keys(unmatched_keys, known_keys).implode())
        matched_keys = events.identifiers(event_column).filter(is_matched)
        is_foreign |= _is_placeholder(unmatched_keys, matched_keys)
        if is_foreign.sum() > _MAX_FOREIGN_SHARE * len(matched_keys):
            raise InputError(
                f"{events.name}, column {event_column!r}, {first_row(unmatched, is_foreign)}: "
                f"{is_foreign.sum():,} of {len(events):,} events have a key such as "
                f"{unmatched_keys.filter(is_foreign)[0]!r}, but the scores' keys look like "
                f"{known_keys[0]!r}. {KEY_MISMATCH_REMEDY}"
            )
    return (Remark(events.name, UNMATCHED_EVENTS, len(unmatched)),)


def _is_placeholder(keys: pl.Series, matched_keys: pl.Series) -> pl.Series:
    """Whether each key, such as 0000000, has far more events than any scored patient."""
    max_count = int(matched_keys.unique_counts().to_numpy().max(initial=1))
    is_frequent = pl.len().over("key") > _PLACEHOLDER_RATIO * max_count
    return keys.to_frame("key").select(is_frequent).to_series()


def _find_foreign_keys(keys: pl.Series, known_keys: pl.Series) -> pl.Series:
    """Return the `keys` whose format or numeric range differs from all of `known_keys`.

    The result is empty if chance explains their number.
    """
    for describe in (_describe_serial_number, _describe_characters):
        formats = (
            describe(known_keys)
            .group_by("format")
            .agg(
                count=pl.len(),
                low=pl.col("number").min(),
                high=pl.col("number").max(),
                min_length=pl.col("key").str.len_chars().min(),
            )
        )
        # Good-Turing estimate of the chance that another key of the same scheme is foreign.
        novelty = min(((formats["count"] == 1).sum() + 3) / (len(known_keys) + 1), 1.0)
        low = pl.col("low")
        high = pl.col("high")
        is_out_of_range = ~pl.col("number").is_between(2 * low - high, 2 * high - low)
        is_too_short = pl.col("key").str.len_chars() < pl.col("min_length")
        foreign_keys = (
            describe(keys)
            .join(formats, "format", "left")
            .filter(pl.col("count").is_null() | is_out_of_range | is_too_short)["key"]
        )
        if bdtrc(len(foreign_keys) - 1, len(keys), novelty) < SIGNIFICANCE_LEVEL:
            return foreign_keys
    return keys.clear()


def _describe_serial_number(keys: pl.Series) -> pl.DataFrame:
    """`MR-0042` has the format `MR-0` and the number 42."""
    key = pl.col("key")
    return keys.to_frame("key").with_columns(
        format=key.str.replace_all(r"\d+", "0"),
        number=key.str.extract(r"^\D*(\d+)\D*$").cast(pl.Float64, strict=False),
    )


def _describe_characters(keys: pl.Series) -> pl.DataFrame:
    """For hashes and UUIDs, of which only the length and punctuation are constant."""
    return keys.to_frame("key").with_columns(
        format=pl.col("key").str.replace_all(r"[^\W_]", "x"), number=pl.lit(None, pl.Float64)
    )
