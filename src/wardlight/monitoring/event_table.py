"""Splits the rows of an outcome table into events, non-events and unknown outcomes."""

import re
from dataclasses import dataclass
from typing import Self

import polars as pl

from wardlight.base.errors import InputError, listed
from wardlight.monitoring.event_keys import read_keys
from wardlight.monitoring.feed import Feed
from wardlight.monitoring.reasons import excluding
from wardlight.monitoring.settings import Watch
from wardlight.study.eligibility import first_row
from wardlight.tables import Table
from wardlight.tables.events import BLANK, find_other_types
from wardlight.tables.unknown_values import may_mean_unknown

# Shares of the scored keys that a separate table contains.
_MIN_STATUS_COVERAGE = 0.9
_MAX_LIST_COVERAGE = 0.5
_MIN_ROWS = 20  # below which a list of events has unique keys by chance
_MAX_LOST_EVENT_SHARE = 0.02
_UNKNOWN_CODE = re.compile(r"9+|-\d+")


@dataclass(frozen=True, eq=False)
class EventTable:
    """`is_event` is true, false or null (unknown) for each row of `table`."""

    table: Table
    is_event: pl.Series
    watch: Watch
    has_other_types: bool  # whether the outcome column may name other events, not non-events

    @classmethod
    def from_table(cls, table: Table, watch: Watch, *, is_separate: bool) -> Self:
        """Without `watch.outcome`, a blank time is a non-event."""
        column = str(watch.event_time)
        is_undated = table.text(column).is_null()
        other_types = _list_other_types(table, watch) if is_separate else []
        if watch.outcome:
            is_event = table.events(watch.outcome, watch.event, [*watch.non_event, *other_types])
        elif isinstance(watch.outcomes, Table):  # seismometer's events of the target type
            is_event = pl.repeat(True, len(table), eager=True)
        else:
            _raise_if_mixed_missing_markers(table.filter(is_undated), column)
            is_event = ~is_undated
        if (is_undated_event := is_undated & is_event.fill_null(False)).any():
            raise InputError(
                f"{table.name}, column {column!r}, {first_row(table, is_undated_event)}: an event "
                "has no time, so it cannot be placed before or after a score. Give it one."
            )
        if not is_event.any():
            raise InputError(
                f"{table.name}, column {column!r}: there is no event yet. Check the file."
            )
        return cls(table, is_event, watch, bool(other_types))

    @property
    def events(self) -> Table:
        return self.table.filter(self.is_event.fill_null(False))

    def exclude_unknown_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Exclude the scores whose own outcome is unknown. `table` is the table of scores.

        Raise `InputError` if the other scores would lose events that the unknown rows recorded.
        """
        is_unknown = self.is_event.is_null()
        if not is_unknown.any():
            return rows
        raise_if_only_events_known(self.table, self.is_event, self.watch)
        rows = excluding(rows, pl.lit(is_unknown), self._unknown_reason)
        is_evaluated_event = rows["why"].is_null() & rows["truth"]
        inherited_count = int((is_evaluated_event & ~self.is_event).sum())
        lost_count = inherited_count * self.is_event.null_count() / self.is_event.count()
        if lost_count > max(1, _MAX_LOST_EVENT_SHARE * int(is_evaluated_event.sum())):
            raise InputError(
                f"{self._locate(is_unknown)}: the outcome is unknown. Scores also take their "
                "events from other rows of the same patient, so excluding such rows would turn "
                f"about {lost_count:,.0f} events into non-events. Fill in the outcomes, or leave "
                "out --event-time to use each row's own."
            )
        return rows

    def exclude_unknown_keys(self, feed: Feed, rows: pl.DataFrame) -> pl.DataFrame:
        """Exclude the scores whose key has an unknown outcome in this separate table.

        In a list of events an absent key is a non-event. In a status table, which has a row for
        every key, an absent key is unknown.
        """
        score_columns, event_columns = self.watch.join_keys(self.watch.patient)
        score_keys = read_keys(feed.table, score_columns)
        keys = read_keys(self.table, event_columns)
        is_matched = keys.is_in(score_keys.drop_nulls().implode()).fill_null(False)
        has_row = score_keys.is_in(keys.drop_nulls().implode()).fill_null(False)
        coverage = score_keys.filter(has_row).n_unique() / max(
            score_keys.drop_nulls().n_unique(), 1
        )
        has_unique_keys = keys.filter(is_matched).is_unique().all()
        is_status_table = self._is_status_table(coverage, has_unique_keys)
        if is_status_table:
            if self.has_other_types:  # they are outcomes after all, so each must be declared
                self.table.events(str(self.watch.outcome), self.watch.event, self.watch.non_event)
            rows = excluding(rows, pl.lit(~has_row), f"no match in {self.table.name}")
        is_unknown = self.is_event.is_null() & is_matched
        if not is_unknown.any():
            return rows
        if not (is_status_table and has_unique_keys):
            raise InputError(
                f"{self._locate(is_unknown)}: it is unknown whether this is the event. In a list "
                "of events, excluding only the patients who have such a row would bias the "
                "outcome rate. Fill it in, or give a table with one row for every scored key."
            )
        raise_if_only_events_known(self.table, self.is_event, self.watch)
        has_unknown_outcome = score_keys.is_in(keys.filter(is_unknown).implode())
        return excluding(rows, pl.lit(has_unknown_outcome), self._unknown_reason)

    def _is_status_table(self, coverage: float, has_unique_keys: bool) -> bool:
        """Raise `InputError` where the content fits both a status table and a list of events."""
        if self.is_event.all(ignore_nulls=False):
            return False
        column = str(self.watch.event_time)
        is_undated = self.table.text(column).is_null()
        has_all_keys = coverage >= _MIN_STATUS_COVERAGE
        if not self.watch.outcome:
            if has_all_keys and (has_unique_keys or 2 * is_undated.sum() > len(self.table)):
                return True
            raise InputError(
                f"{self.table.name}, column {column!r}, {first_row(self.table, is_undated)}: a "
                "blank time could be a non-event or an event on an unknown date, since the file "
                "does not have one row for each scored key. In a list of events, give every row a "
                "time. Otherwise add a column of outcomes, and name it with --outcome COL."
            )
        is_non_event = ~self.is_event.fill_null(True)
        if has_all_keys and (has_unique_keys or not self.has_other_types):
            return True
        if 2 * (is_non_event & is_undated).sum() > is_non_event.sum():
            return True
        if has_unique_keys and coverage > _MAX_LIST_COVERAGE and len(self.table) >= _MIN_ROWS:
            raise InputError(
                f"{self.table.name} has one row for each of {coverage:.0%} of the scored keys, so "
                "the others could be non-events or unknown. If they are non-events, keep only the "
                "rows of events. If they are unknown, add them with a blank outcome."
            )
        return False

    @property
    def _unknown_reason(self) -> str:
        return f"no outcome in {self.watch.outcome!r}"

    def _locate(self, rows: pl.Series) -> str:
        return f"{self.table.name}, column {self.watch.outcome!r}, {first_row(self.table, rows)}"


def raise_if_only_events_known(table: Table, is_event: pl.Series, watch: Watch) -> None:
    """Excluding the blanks of a column that records only events would leave no non-event."""
    if is_event.has_nulls() and is_event.any() and is_event.all():
        raise InputError(
            f"{table.name}, column {watch.outcome!r}: every row is either an event or blank. If "
            f"every blank is a non-event, give --non-event '{BLANK}'. Otherwise write the "
            "non-events as 0 or no."
        )


def _list_other_types(table: Table, watch: Watch) -> list[str]:
    """Return the event types other than `watch.event`, except those that may mean unknown."""
    if not (watch.outcome and watch.event):
        return []
    column = table.column(watch.outcome)
    event, non_event = map(column.label_values, (watch.event, watch.non_event))
    return [
        value
        for value in find_other_types(column, event, non_event)
        if not (may_mean_unknown(value) or _UNKNOWN_CODE.fullmatch(value))
    ]


def _raise_if_mixed_missing_markers(undated: Table, column: str) -> None:
    """One marker of a missing time means "no event". A second one may mean "unknown"."""
    markers = undated.verbatim(column).fill_null("").unique(maintain_order=True)
    if len(markers) > 1:
        raise InputError(
            f"{undated.name}, column {column!r}: missing times are written as {listed(markers)}. "
            "A missing time means no event, but one of these may mean unknown. If all mean no "
            "event, write them alike. Otherwise add a column of outcomes that is blank where the "
            "outcome is unknown, and name it with --outcome COL."
        )
