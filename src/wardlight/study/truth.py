"""A table's outcome, as a column of truth for each class or label."""

import polars as pl

from wardlight.base.errors import InputError, listed
from wardlight.study.eligibility import first_row, make_public_values, read_events
from wardlight.study.labels import read_labels
from wardlight.study.schema import Study
from wardlight.tables import Table
from wardlight.tables.events import BLANK, format_missing_option


def read_truth(study: Study, table: Table) -> pl.DataFrame:
    task = study.task
    if task.kind == "multilabel":
        return read_labels(task, table)
    if task.classes is None:
        return read_events(study, table).to_frame()
    truth = pl.DataFrame({c: table.matches(task.outcome, v) for c, v in task.classes.items()})
    if (astray := truth.sum_horizontal() != 1).any():
        value = table.categories(task.outcome).filter(astray)[0]
        raise InputError(
            f"{table.name}, column {task.outcome!r}, {first_row(table, astray)}: {value!r} must be "
            "in exactly one of task.classes. Put it in one or, if it means unknown, give "
            f"{format_missing_option(table.column(task.outcome), value)}."
        )
    if empty := [column.name for column in truth if not column.any()]:
        raise InputError(
            f"{table.name}, column {task.outcome!r}: no row is of class {listed(empty)}. "
            "Remove it from task.classes."
        )
    return truth


def describe_non_events(study: Study, table: Table, truth: pl.DataFrame) -> list[str]:
    """Return a note that lists the non-event values, unless they are the default 0, false or no."""
    task = study.task
    is_declared = task.event or task.non_event or study.data.unmatched != "exclude"
    if task.kind != "binary" or not is_declared:
        return []
    values = table.categories(task.outcome).filter(~truth.to_series())
    distinct_values = values.drop_nulls().unique().sort().to_list()
    descriptions = make_public_values(study, table).describe(task.outcome, distinct_values)
    if values.has_nulls() and BLANK in task.non_event:
        descriptions.append("blank cells")
    if values.has_nulls() and study.data.unmatched != "exclude":
        descriptions.append("rows that the outcomes table does not list")
    return [f"These count as non-events: {' and '.join(descriptions)}."] if descriptions else []
