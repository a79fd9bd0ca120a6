"""Several labels to a row: listed in one column, or marked in a column each."""

import polars as pl

from wardlight.base.errors import InputError
from wardlight.cohort.graph import MOST_LABELS, spelling
from wardlight.study.eligibility import first_row
from wardlight.study.marks import marks
from wardlight.study.schema import Task
from wardlight.tables import Table, read_table
from wardlight.tables.categories import keys_of
from wardlight.tables.events import format_missing_option
from wardlight.tables.non_events import NO_FINDING
from wardlight.tables.unknown_values import may_mean_unknown

_MIN_EXPECTED_COMBINATIONS = 4


def read_labels(task: Task, table: Table) -> pl.DataFrame:
    """A column of truth for each label. A graph's are all there, each with what it implies."""
    truth = _marked(task, table) if task.label_columns else _listed(task, table)
    if task.graph is None:
        if not task.label_columns:
            _validate_listed_labels(task, table, truth)
        return truth
    implied = task.graph.implied
    return pl.DataFrame(
        {
            x: truth[[y for y in implied if x in implied[y]]].max_horizontal()
            for x in task.graph.labels
        }
    )


def _marked(task: Task, table: Table) -> pl.DataFrame:
    truth = {name: marks(task, table, name).fill_null(False) for name in task.label_columns}
    if task.graph is None:
        return pl.DataFrame(truth)
    named: dict[str, pl.Series] = {}
    for column in truth:
        if (label := task.graph.named(column, "task.label_columns")) in named:
            raise InputError(f"task.label_columns has two columns for {label!r}. Keep one.")
        named[label] = truth[column]
    for name in (name for name in task.graph.labels if name not in named):
        raise InputError(f"task.label_columns has no column for the graph's {name!r}. Add it.")
    return pl.DataFrame(named)


def _listed(task: Task, table: Table) -> pl.DataFrame:
    """Spellings are made alike as a category's are."""
    column, separator, graph = task.outcome, task.label_separator, task.graph
    cells = table.text(column).to_frame("label").with_row_index()
    if separator:
        cells = cells.with_columns(pl.col("label").str.split(separator)).explode("label")
    written = cells.select("label")
    alike = read_table(written, keep_empty_rows=True).categories("label")
    every = pl.int_range(len(table), eager=True)
    if graph is None:
        rows = cells.with_columns(alike).drop_nulls().group_by("label").agg("index").sort("label")
        if not 2 <= len(rows) <= MOST_LABELS:
            raise InputError(
                f"{table.name}, column {column!r}: parted at {separator!r}, it has {len(rows):,} "
                f"label(s), and 2 to {MOST_LABELS} are needed. Check task.label_separator."
            )
        return pl.DataFrame({label: every.is_in(own) for label, own in rows.rows()})
    # A label of the graph, such as None, may look like a missing value.
    known = [spelling(text or "") in graph.spellings for text in cells["label"]]
    cells = cells.with_columns(pl.when(pl.Series(known)).then("label").otherwise(alike))
    advice = "" if separator else " If a cell lists several, give task.label_separator."
    found: dict[str, list[int]] = {name: [] for name in graph.labels}
    for text, own in cells.drop_nulls().group_by("label", maintain_order=True).agg("index").rows():
        where = f"{table.name}, column {column!r}, data row {table.positions[own[0]] + 1}"
        found[graph.named(text, where, advice)] += own
    return pl.DataFrame({label: every.is_in(own) for label, own in found.items()})


def _validate_listed_labels(task: Task, table: Table, truth: pl.DataFrame) -> None:
    """A row whose only label means unknown would be a non-event for every other label."""
    is_alone = truth.sum_horizontal() == 1
    combined_share = float((truth.sum_horizontal() > 1).sum()) / len(truth)
    accepted_keys = NO_FINDING | {"none", "other", *keys_of(task.non_event)}
    for label, key in zip(truth, keys_of(truth.columns), strict=True):
        if key in accepted_keys or not is_alone.filter(label).all():
            continue
        # A finding is listed with others at times. This many rows would have shown that.
        is_exclusive = int(label.sum()) * combined_share >= _MIN_EXPECTED_COMBINATIONS
        if is_exclusive or may_mean_unknown(key):
            column = table.column(task.outcome)
            raise column.error_at(
                label,
                "is never listed with another label, so it may mean unknown. If so, exclude those "
                f"rows with {format_missing_option(column, label.name)}. If it means that no "
                "other label applies, list it in task.non_event.",
            )


def refuse_lone_labels(task: Task, table: Table, rows: pl.DataFrame, truth: pl.DataFrame) -> None:
    """Labels are named in public, and one that a single patient has is that patient's."""
    patients = rows["patient" if task.patient_column else "row"]
    for label in (label for label in truth if patients.filter(label).n_unique() == 1):
        raise InputError(
            f"{table.name}, column {task.outcome!r}, {first_row(table, label)}: only one patient "
            f"has the label {label.name!r}. Correct it, or merge it into another."
        )
