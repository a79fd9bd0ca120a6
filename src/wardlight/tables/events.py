"""Binary outcomes. A cell is an event, a non-event or unknown, and none of these is guessed."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from wardlight.base.errors import InputError, listed, suggestion
from wardlight.tables.categories import categories, keys, keys_of
from wardlight.tables.column import Column
from wardlight.tables.non_events import infer_non_events
from wardlight.tables.options import option
from wardlight.tables.text import NO, SYNONYMS, YES

BLANK = "(missing)"  # as a `non_event`: a cell with no value

_LONGEST_WORD = 100


def events(column: Column, event: Sequence[str], non_event: Sequence[str] = ()) -> pl.Series:
    """Return true for an event, false for a non-event and null for a missing cell.

    `event` defaults to 1, true and yes. Any other value raises `InputError` unless it is in
    `non_event` or is the opposite of the event (`infer_non_events`). If `non_event` holds `BLANK`,
    a missing cell is a non-event, unless a `missing` marker matches it or a join found no row.
    """
    cells = keys(column)
    counts: dict[str, int] = dict(cells.alias("key").drop_nulls().value_counts().iter_rows())
    if len(counts) == 1 and column.options.missing and BLANK not in non_event:
        _refuse_a_lost_class(column)
    declared_keys = set(keys_of(non_event))
    event_keys = _resolve_event_keys(column, event, counts) if event else YES & counts.keys()
    if conflicts := event_keys & declared_keys:
        raise column.error_at(
            cells.is_in(conflicts), "is both an event and a non-event. Remove it from one of them."
        )
    other_keys = counts.keys() - event_keys
    inferred_keys = infer_non_events(event_keys, other_keys) if event else NO
    undeclared_keys = other_keys - inferred_keys - declared_keys
    if undeclared_keys and not event:
        first_value = column.first(cells.is_in(undeclared_keys))
        raise column.error_at(
            cells.is_in(undeclared_keys),
            f"is not 1, true, yes, 0, false or no. The values are {listed(_values(column))}. "
            f"Say which are the event with {option('event', 'VALUE')}. If it means unknown, give "
            f"{format_missing_option(column, first_value)}.",
        )
    _raise_if_misspelled(column, cells, counts, event_keys, undeclared_keys)
    if undeclared_keys:
        raise _make_undeclared_error(column, cells.is_in(undeclared_keys))
    is_event = cells.is_in(event_keys)
    if BLANK not in non_event:
        return is_event
    is_unknown = mark_declared_missing(column) | column.sheet.rows.is_null()
    return is_event.fill_null(False).set(is_unknown, None)


def find_other_types(column: Column, event: Sequence[str], non_event: Sequence[str]) -> list[str]:
    """Return the values of a column of event types that name another event than `event`.

    The result is empty if a value denies the event, since the column then holds outcomes.
    """
    cells = keys(column)
    counts: dict[str, int] = dict(cells.alias("key").drop_nulls().value_counts().iter_rows())
    event_keys = _resolve_event_keys(column, event, counts)
    other_keys = counts.keys() - event_keys
    if infer_non_events(event_keys, other_keys):
        return []
    _raise_if_misspelled(column, cells, counts, event_keys, other_keys - set(keys_of(non_event)))
    return categories(column).filter(cells.is_in(other_keys)).unique().sort().to_list()


def _make_undeclared_error(column: Column, is_undeclared: pl.Series) -> InputError:
    """Return the error for cells that could be either non-events or unknown outcomes."""
    value = column.first(is_undeclared)
    all_values = categories(column).filter(is_undeclared).unique(maintain_order=True)
    likewise = f" Likewise for {listed(all_values[1:])}." if len(all_values) > 1 else ""
    return column.error_at(
        is_undeclared,
        "is not the event, and is not known to be a non-event. If the outcome is unknown there, "
        f"exclude those rows with {format_missing_option(column, value)}. If the event did not "
        f"occur, give {option('non_event', value)}.{likewise}",
    )


def format_missing_option(column: Column, value: str) -> str:
    """Return the option that declares `value` missing in this column only."""
    return option("missing", f"{column.name}={value}")


def replace_markers(column: Column, markers: tuple[str, ...]) -> Column:
    """Return the column as it reads with these `missing` markers."""
    return replace(column, options=column.options.model_copy(update={"missing": markers}))


def mark_declared_missing(column: Column) -> pl.Series:
    """Return whether each cell is missing only because of a `missing` marker."""
    return column.text.is_null() & replace_markers(column, ()).text.is_not_null()


def _resolve_event_keys(column: Column, event: Sequence[str], present: Collection[str]) -> set[str]:
    event_keys: set[str] = set()
    is_yes_or_no = set(present) <= YES | NO
    for value, key in zip(event, keys_of(event), strict=True):
        spellings = next((side for side in (YES, NO) if is_yes_or_no and key in side), {key})
        if spellings.isdisjoint(present):
            advice = suggestion(str(value), _values(column)) if present else "The column is empty."
            raise column.error(f"the event {value!r} never occurs. {advice}")
        event_keys |= spellings.intersection(present)
    return event_keys


def _raise_if_misspelled(
    column: Column,
    cells: pl.Series,
    counts: Mapping[str, int],
    event_keys: Collection[str],
    undeclared_keys: Collection[str],
) -> None:
    for other in sorted(undeclared_keys):
        for key in sorted(event_keys):
            # Real categories can be a letter apart too (HFrEF, HFpEF), but are seldom so rare.
            is_rare = 2 * counts[other] <= counts[key] and len(counts) > len(event_keys) + 1
            if _same_word(other, key) or (is_rare and _one_slip_apart(other, key)):
                value = column.first(cells == other)
                raise column.error_at(
                    cells == other,
                    f"is very like the event {column.first(cells == key)!r}. If it is the event "
                    f"too, add {option('event', value)}. If it is not, give "
                    f"{option('non_event', value)} or {format_missing_option(column, value)}.",
                )


def _refuse_a_lost_class(column: Column) -> None:
    """A marker that was meant for another column must not take every non-event with it."""
    unmarked = replace_markers(column, ())
    if (lost := mark_declared_missing(column)).any():
        way_out = option("missing", f"COLUMN={unmarked.first(lost)}")
        raise unmarked.error_at(
            lost,
            "is declared missing, which leaves one outcome. If the marker is for another column, "
            f"limit it to that: {way_out}. Otherwise, add the rows that have the other outcome.",
        )


def _values(column: Column) -> list[str]:
    return categories(column).drop_nulls().unique().sort().to_list()


def _same_word(one: str, other: str) -> bool:
    """Signs stay significant: <30 is not >30, nor ER+ the same as ER-."""
    ignored = r"""[\s_'"*?!:;()]|[.,](?!\d)|(?<=[^\W\d])-(?=\w)"""
    one, other = re.sub(ignored, "", one), re.sub(ignored, "", other)
    return one == other or any({one, other} <= words for words in SYNONYMS)


def _one_slip_apart(one: str, other: str) -> bool:
    """One letter added, dropped, changed or moved, but not the first, as in (a)febrile."""
    if not (one.isalpha() and other.isalpha() and one[0] == other[0] and len(other) > 3):
        return False
    if max(len(one), len(other)) > _LONGEST_WORD:
        return False
    return not _shortenings(one).isdisjoint(_shortenings(other))


def _shortenings(word: str) -> set[str]:
    return {word[:place] + word[place + 1 :] for place in range(len(word) + 1)}
