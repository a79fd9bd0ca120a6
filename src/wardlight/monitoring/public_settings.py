"""The settings that quote cells, with the values that few patients have suppressed."""

import polars as pl

from wardlight.monitoring.feed import Feed
from wardlight.study.public_values import SUPPRESSED, PublicValues
from wardlight.tables import Table


def redact_settings(feed: Feed, outcome_table: Table | None) -> dict[str, list[str]]:
    """Return `missing`, `event` and `non_event` as the manifest and the report may show them."""
    watch = feed.watch
    missing = _make_public_values(feed, feed.table).redact_markers(watch.missing)
    if outcome_table is None:
        return {"missing": missing, "event": [], "non_event": []}
    public_values = _make_public_values(feed, outcome_table)
    alternatives = public_values.redact_markers(watch.missing)
    column = str(watch.outcome)
    return {
        "missing": [
            a if a != SUPPRESSED else b for a, b in zip(missing, alternatives, strict=True)
        ],
        "event": public_values.redact(column, watch.event),
        "non_event": public_values.redact(column, watch.non_event),
    }


def describe_non_events(feed: Feed, outcome_table: Table, is_event: pl.Series) -> tuple[str, ...]:
    """Return a note that lists the non-event values, unless they are the default 0, false or no."""
    watch = feed.watch
    if not (watch.outcome and (watch.event or watch.non_event)):
        return ()
    values = outcome_table.categories(watch.outcome).filter(~is_event).unique().sort().to_list()
    descriptions = _make_public_values(feed, outcome_table).describe(watch.outcome, values)
    return (f"These count as non-events: {' and '.join(descriptions)}.",) if descriptions else ()


def _make_public_values(feed: Feed, table: Table) -> PublicValues:
    watch = feed.watch
    if table is feed.table:
        return PublicValues(table, watch.patient, watch.min_cell, [watch.encounter])
    default_key = watch.patient if watch.event_time else watch.encounter or watch.patient
    _, key_columns = watch.join_keys(default_key)
    return PublicValues(table, key_columns[0], watch.min_cell, key_columns)
