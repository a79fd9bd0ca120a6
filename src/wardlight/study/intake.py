"""From a study's table to its cohort. Only the columns that the study needs are parsed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from wardlight.analyses import AuditSettings
from wardlight.base.errors import InputError
from wardlight.base.settings import PUBLIC
from wardlight.cohort import Cohort, Outcome, Source
from wardlight.cohort.splits import ColumnSplit, Split
from wardlight.experiments.treatment.leakage import validate_covariates
from wardlight.models.model import Model
from wardlight.study.duplicates import validate_distinct_rows, validate_single_version
from wardlight.study.eligibility import eligible, first_row, make_public_values
from wardlight.study.horizon import CENSORED, apply_horizon
from wardlight.study.labels import refuse_lone_labels
from wardlight.study.measures import measures, refuse_late_covariates
from wardlight.study.patients import ask_for_patient as ask_for_patient
from wardlight.study.public_values import PublicValues
from wardlight.study.roles import Roles
from wardlight.study.schema import Data, Study, Task
from wardlight.study.truth import describe_non_events, read_truth
from wardlight.tables import Table, read_table


@dataclass(frozen=True, eq=False)
class Intake:
    cohort: Cohort
    treated: Cohort | None  # the same rows, with a treatment's covariates as their inputs
    audit: AuditSettings
    models: Mapping[str, Model]
    split: Split | None
    parts: pl.DataFrame | None  # each row's part of a column split
    sources: tuple[Source, ...]
    settings: Mapping[str, object]  # the study's, as they may be told in public
    notes: tuple[str, ...]
    patient: str | None  # what names patients
    weight: str | None = None
    missing: tuple[str, ...] = ()
    recipe: dict[str, Any] | None = None
    sent_to: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()  # the columns whose values were taken out of the text


def take_in(study: Study) -> Intake:
    task = study.task
    main, outcomes = _read(study.data)
    sources = tuple(Source(t.name, t.sha256) for t in (main, outcomes) if t is not None)
    all_rows = main if outcomes is None else main.join(outcomes, study.data.on)
    sieve = eligible(study, all_rows, outcomes)
    table = sieve.table
    recorded_truth = read_truth(study, table)
    roles = Roles(study, table, recorded_truth)
    if task.patient is None:
        key = study.data.on[0] if len(study.data.on) == 1 else None
        ask_for_patient(
            table,
            [task.encounter, key],
            by_content=study.learns,
            outcomes=task.outcome_columns if task.kind != "multilabel" else (),
            scores=study.score_columns,
            excluded=[task.site, task.weight, task.time, *task.text],
        )
    rows = _rows(task, table)
    if task.duplicates != "keep":
        _validate_repeated_rows(study, table, recorded_truth)
    _require_distinct_encounters(task, table, rows)
    inputs, dropped = roles.inputs(candidates=main.columns)
    at_horizon = apply_horizon(study, table, rows, recorded_truth)
    rows = at_horizon.rows
    truth = at_horizon.truth
    treatment = roles.treatment()
    covariates = None
    if (
        task.kind == "multilabel"
        and not (task.graph or task.label_columns)
        and study.audit.min_cell > 1
    ):
        refuse_lone_labels(task, table, rows, truth)
    if treatment is not None:
        covariates, unfit = roles.covariates(candidates=main.columns)
        refuse_late_covariates(study, table, [*covariates.columns, *study.attributes])
        rows, dropped = (
            rows.with_columns(treatment=treatment),
            list(dict.fromkeys([*dropped, *unfit])),
        )
    public_values = make_public_values(study, all_rows)
    event = _redact_event(task, public_values)
    assemble = partial(
        Cohort.assemble,
        rows=rows,
        truth=truth,
        outcome=Outcome(task.outcome, task.kind, event, task.graph),
        source=sources[0],
        attributes=roles.attributes(),
        scores=roles.scores(),
        texts=roles.texts(),
        measures=measures(study, table, treatment),
        exclusions=tuple(sieve.exclusions),
    )
    settings = _dump_public_settings(study, public_values)
    settings["task"] |= {"event": list(event), "exclude": list(sieve.rules)}
    if task.horizon:
        settings["task"]["horizon_verified"] = at_horizon.is_verified
    cohort = _exclude_censored(assemble(inputs=inputs))
    treated = None
    if covariates is not None:  # a cohort is ordered by its inputs
        is_same = covariates.columns == inputs.columns
        treated = cohort if is_same else _exclude_censored(assemble(inputs=covariates))
        validate_covariates(
            treated, {n for n in covariates.columns if table.resolve(n) in roles.baseline}
        )
    return Intake(
        cohort=cohort,
        treated=treated,
        audit=study.audit,
        models=study.models,
        split=study.split,
        parts=parts_of(study.split, table) if isinstance(study.split, ColumnSplit) else None,
        sources=sources,
        settings=settings,
        notes=(
            *describe_non_events(study, table, recorded_truth),
            *at_horizon.notes,
            *table.notes,
            *sieve.notes,
            *dropped,
        ),
        patient=task.patient_column,
        weight=task.weight,
        missing=study.data.missing,
        identifiers=tuple(roles.identifiers),
    )


def _read(data: Data) -> tuple[Table, Table | None]:
    table = read_table(data.path, data)
    if not len(table):
        raise InputError(f"{table.name} has no rows. Export it again with its data.")
    if data.outcomes is None:
        return table, None
    return table, read_table(data.outcomes, data.model_copy(update={"sheet": None}))


def _dump_public_settings(study: Study, public_values: PublicValues) -> dict[str, Any]:
    """A value that a setting quotes may be one patient's, such as a record number."""
    task = study.task
    settings = study.model_dump(
        mode="json", context=PUBLIC, exclude={"data": {"path", "outcomes"}, "task": {"exclude"}}
    )
    settings["data"]["missing"] = public_values.redact_markers(study.data.missing)
    if task.non_event:
        settings["task"]["non_event"] = public_values.redact(
            task.outcome_columns[0], task.non_event
        )
    for name, values in (task.classes or {}).items():
        settings["task"]["classes"][name] = public_values.redact(task.outcome, values)
    return settings


def _redact_event(task: Task, public_values: PublicValues) -> tuple[str, ...]:
    """Return the public event values. One of an outcome's only two values is always public."""
    if not task.event or public_values.table.categories(task.outcome).drop_nulls().n_unique() <= 2:
        return task.event
    return tuple(dict.fromkeys(public_values.redact(task.outcome, task.event)))


def _validate_repeated_rows(study: Study, table: Table, truth: pl.DataFrame) -> None:
    task = study.task
    keys = [task.patient_column, task.encounter, *study.data.on, task.time]
    has_ties = task.kind == "binary" and not task.text  # identical texts share a label by nature
    outcome = truth.to_series().alias(table.resolve(task.outcome)) if has_ties else None
    validate_distinct_rows(table, keys, outcome)
    if study.score_columns and any(keys[:-1]):
        validate_single_version(table, keys, truth, [*study.attributes, *study.score_columns])


def _exclude_censored(cohort: Cohort) -> Cohort:
    return cohort.exclude((cohort.rows["status"] == "censored").to_numpy(), CENSORED)


def _rows(task: Task, table: Table) -> pl.DataFrame:
    columns = {
        "patient": (task.patient_column, table.identifiers),
        "encounter": (task.encounter, table.identifiers),
        "time": (task.time, table.times),
        "outcome_time": (task.outcome_time, table.times),
        "weight": (task.weight, table.numbers),
        "site": (task.site, table.categories),
    }
    named = {role: read(name) for role, (name, read) in columns.items() if name}
    rows = pl.DataFrame({"row": table.positions, **named})
    if task.window is None or task.time is None:
        return rows
    return rows.with_columns(outcome_time=pl.col("time") + task.window)


def _require_distinct_encounters(task: Task, table: Table, rows: pl.DataFrame) -> None:
    if not task.encounter:
        return
    key = [role for role in ("patient", "encounter", "time") if role in rows.columns]
    again = rows.select(~pl.struct(key).is_first_distinct() & pl.col("encounter").is_not_null())
    if (repeated := again.to_series()).any():
        raise InputError(
            f"{table.name}, column {task.encounter!r}, {first_row(table, repeated)}: an earlier "
            f"row has the same {' and '.join(key)}. Remove the copies or, if an encounter has "
            "several predictions, name their column in task.time."
        )


def parts_of(split: ColumnSplit, table: Table) -> pl.DataFrame:
    values = {"train": split.train, "validation": split.validation, "test": split.test}
    part = pl.coalesce(
        pl.when(table.matches(split.column, [value])).then(pl.lit(name))
        for name, value in values.items()
        if value is not None
    )
    return table.positions.to_frame("row").with_columns(part=part)
