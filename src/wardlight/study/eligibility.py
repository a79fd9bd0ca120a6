"""Which rows enter the cohort. Every other row is counted, under one reason."""

from dataclasses import dataclass, field

import polars as pl

from wardlight.analyses.groups import MISSING
from wardlight.base.errors import InputError, listed
from wardlight.cohort import Exclusion
from wardlight.study.duplicates import mark_duplicates
from wardlight.study.marks import is_uncertain, rule
from wardlight.study.public_values import PublicValues
from wardlight.study.schema import Study, Task
from wardlight.study.timing import AFTER_THE_EVENT, hours_to_event
from wardlight.tables import Table
from wardlight.tables.events import BLANK, mark_declared_missing
from wardlight.tables.options import option

_MAX_CHECKED_VALUES = 20
_NO_MATCH = "no match in {}"


@dataclass
class Sieve:
    """The rows left so far. Reasons, rules and notes are public, so none quotes a cell."""

    table: Table
    exclusions: list[Exclusion] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def drop(self, where: pl.Series, reason: str, *, by_design: bool = False) -> None:
        where = where.fill_null(False)
        if not where.any():
            return
        self.exclusions.append(Exclusion(reason, int(where.sum()), by_design))
        self.table = self.table.filter(~where)
        if not len(self.table):
            counts = "; ".join(f"{each.rows:,} with {each.reason}" for each in self.exclusions)
            raise InputError(f"{self.table.name}: every row is excluded ({counts}).")


def eligible(study: Study, table: Table, outcomes: Table | None) -> Sieve:
    """`table` is already joined to any `outcomes`."""
    task = study.task
    sieve = Sieve(table)
    public_values = make_public_values(study, table)
    if outcomes is not None:
        _require_match(sieve, study, table, outcomes)
    for name, values in task.exclude.items():
        _apply_rule(sieve, public_values, name, values)
    if task.duplicates == "drop":
        sieve.drop(mark_duplicates(sieve.table), "a copy of an earlier row", by_design=True)
    _require_scores_in_time(sieve, study)
    for name in task.outcome_columns:
        _require_outcome(sieve, study, name)
    if outcomes is not None:
        _require_both_classes(sieve, study, outcomes)
    if patient := task.patient_column:
        sieve.drop(sieve.table.identifiers(patient).is_null(), f"no patient in {patient!r}")
    if task.weight:
        _require_weight(sieve, task.weight)
    _require_later_outcome(sieve, task)
    return sieve


def first_row(table: Table, where: pl.Series) -> str:
    """The first of these rows, for a message."""
    return f"data row {table.positions.filter(where)[0] + 1}"


def make_public_values(study: Study, table: Table) -> PublicValues:
    task = study.task
    identifiers = (task.encounter, *study.data.on)
    return PublicValues(table, task.patient_column, study.audit.min_cell, identifiers)


def read_events(study: Study, table: Table) -> pl.Series:
    task = study.task
    is_event = table.events(task.outcome, task.event, task.non_event)
    if study.data.unmatched == "exclude":
        return is_event
    is_unmatched = table.column(task.outcome).sheet.rows.is_null()
    return (is_event & ~is_unmatched).alias(task.outcome)


def _require_match(sieve: Sieve, study: Study, table: Table, outcomes: Table) -> None:
    on = study.data.on
    if study.data.unmatched == "exclude":
        sieve.drop(~_has_match(table, outcomes, on), _NO_MATCH.format(outcomes.name))
        return
    if (is_orphan := ~_has_match(outcomes, table, on)).any():
        raise InputError(
            f"{outcomes.name}, {first_row(outcomes, is_orphan)}: the key of {is_orphan.sum():,} "
            f"row(s) is blank or not in {table.name}, so `unmatched: non-event` could count their "
            "patients as non-events. Correct those keys, or remove the rows if they have no score."
        )
    for key in on:
        sieve.drop(sieve.table.identifiers(key).is_null(), f"no key in {key!r}")


def _require_both_classes(sieve: Sieve, study: Study, outcomes: Table) -> None:
    """A table that lists events alone would otherwise exclude every non-event as unmatched."""
    has_unmatched = any(e.reason == _NO_MATCH.format(outcomes.name) for e in sieve.exclusions)
    if has_unmatched and study.task.kind == "binary" and read_events(study, sieve.table).all():
        raise InputError(
            f"{outcomes.name}, column {study.task.outcome!r}: every matched row is an event, so "
            "the table seems to list events alone. If a row that it does not list had no event, "
            "give --unmatched non-event (in a study, unmatched: non-event). Otherwise, add the "
            "non-events to it."
        )


def _require_outcome(sieve: Sieve, study: Study, name: str) -> None:
    task = study.task
    if task.label_columns and rule(task, sieve.table, name) == "exclude":
        sieve.drop(is_uncertain(sieve.table, name), f"{name!r} uncertain", by_design=True)
    table = sieve.table
    is_unknown = (
        read_events(study, table) if task.kind == "binary" else table.text(name)
    ).is_null()
    if task.kind == "multilabel":
        # A value that is declared missing is unknown, whatever a blank means.
        is_declared = mark_declared_missing(table.column(name))
        # Where -1 marks what is uncertain, a blank marks what the report does not mention.
        meaning = task.blank_labels or ("none" if task.uncertain else None)
        if (is_blank := is_unknown & ~is_declared).any() and not meaning:
            raise InputError(
                f"{table.name}, column {name!r}, {first_row(table, is_blank)}: a blank may "
                "mean no label or no answer. Say which with task.blank_labels: none or unknown."
            )
        is_unknown = is_declared if meaning == "none" else is_unknown
    sieve.drop(is_unknown, f"no outcome in {name!r}")
    if task.kind == "binary" and is_unknown.any() and read_events(study, sieve.table).all():
        raise InputError(
            f"{table.name}, column {name!r}, {first_row(table, is_unknown)}: every row is either "
            f"an event or blank. If every blank is a non-event, give {option('non_event', BLANK)}. "
            "Otherwise write the non-events as 0 or no, and leave only unknown outcomes blank."
        )


def lead_hours(study: Study, table: Table) -> pl.Series | None:
    """How long before its encounter's event each score was made, if the study says."""
    task, alerts = study.task, study.audit.alerts
    if not (alerts and alerts.event_time and task.encounter and task.time):
        return None
    rows = {
        "patient": table.identifiers(task.patient_column or task.encounter),
        "encounter": table.identifiers(task.encounter),
        "time": table.times(task.time),
        "event": table.times(alerts.event_time),
    }
    return hours_to_event(pl.DataFrame(rows))


def _require_scores_in_time(sieve: Sieve, study: Study) -> None:
    if study.audit.alerts and (time := study.task.time):
        sieve.drop(sieve.table.times(time).is_null(), f"no time in {time!r}")
    if (lead := lead_hours(study, sieve.table)) is not None:
        sieve.drop(lead < 0, AFTER_THE_EVENT, by_design=True)


def _has_match(table: Table, outcomes: Table, on: tuple[str, ...]) -> pl.Series:
    ours, theirs = (
        pl.DataFrame({key: t.identifiers(key) for key in on}) for t in (table, outcomes)
    )
    return ours.to_struct().is_in(theirs.drop_nulls().to_struct().implode())


def _apply_rule(
    sieve: Sieve, public_values: PublicValues, name: str, values: tuple[str, ...]
) -> None:
    def match_values(table: Table, requested: tuple[str, ...]) -> pl.Series:
        return table.matches(name, requested).fill_null(MISSING in requested)

    quoted = public_values.select(name, values)
    descriptions = [listed(quoted, most=len(quoted))] if quoted else []
    if set(values) - set(quoted):
        descriptions.append(f"{'another' if quoted else 'a'} value that the study lists")
    sieve.rules.append(f"{name!r} equal to {' or '.join(descriptions)}")
    # A mistyped value would otherwise keep its rows without a word.
    is_short = len(values) <= _MAX_CHECKED_VALUES
    for number, requested in enumerate([(value,) for value in values] if is_short else [values], 1):
        if not match_values(public_values.table, requested).any():
            what = f"value number {number}" if is_short else "any value"
            sieve.notes.append(
                f"No row has {name!r} equal to {what} of its exclusion rule, so none was excluded "
                "for it."
            )
    sieve.drop(match_values(sieve.table, values), sieve.rules[-1], by_design=True)


def _require_weight(sieve: Sieve, name: str) -> None:
    table, weights = sieve.table, sieve.table.numbers(name)
    if (negative := weights < 0).any():
        raise InputError(
            f"{table.name}, column {name!r}, {first_row(table, negative)}: the weight "
            f"{weights.filter(negative)[0]:g} is negative. Correct it, or declare it as missing."
        )
    sieve.drop(weights.is_null(), f"no weight in {name!r}")
    sieve.drop(weights.drop_nulls() == 0, f"a weight of zero in {name!r}")


def _require_later_outcome(sieve: Sieve, task: Task) -> None:
    if task.time and task.outcome_time:
        # By day, since one of the two may have no time of day.
        made, settled = (sieve.table.times(n).dt.date() for n in (task.time, task.outcome_time))
        sieve.drop(settled < made, f"{task.outcome_time!r} before {task.time!r}")
