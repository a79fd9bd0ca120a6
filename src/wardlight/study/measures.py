"""A table's columns for audits: of severity, treatment and clinicians' calls."""

import polars as pl

from wardlight.analyses.alerts import HOURS_TO_EVENT
from wardlight.base.errors import InputError
from wardlight.cohort.cohort import BENEFIT, CALL, RECOMMENDED, SEVERITY, STAY, TREATED
from wardlight.experiments.treatment import Treatment
from wardlight.study.eligibility import first_row, lead_hours
from wardlight.study.schema import BaseStudy, Study
from wardlight.tables import Table
from wardlight.tables.categories import keys_of
from wardlight.tables.events import format_missing_option
from wardlight.tables.text import SYNONYMS
from wardlight.tables.unknown_values import may_mean_unknown

_UNKNOWN_CODES = ("9", "99", "999", "-1", "-9", "-99")


def measures(study: BaseStudy, table: Table, treatment: pl.Series | None) -> pl.DataFrame:
    audit, settings, found = study.audit, study.treatment, {}
    for name in study.experiments.clinicians:
        found[CALL + name] = table.events(name)
    if isinstance(study, Study) and (lead := lead_hours(study, table)) is not None:
        found[HOURS_TO_EVENT] = lead
    if audit.severity:
        found[SEVERITY] = table.numbers(audit.severity)
    if audit.stay:
        found[STAY] = table.numbers(audit.stay)
    if audit.treated:
        found[TREATED] = table.events(audit.treated)
    elif settings and treatment is not None:
        found[TREATED] = _mark_treated(treatment, settings.control)
    if settings and settings.benefit:
        found[BENEFIT] = benefit = table.numbers(settings.benefit)
        if (outside := benefit.abs() > 1).any():
            raise InputError(
                f"{table.name}, column {settings.benefit!r}, {first_row(table, outside)}: a "
                "benefit is a fall in risk, between -1 and 1. Divide percentages by 100."
            )
        found[RECOMMENDED] = benefit > settings.threshold
    if settings and settings.recommendation and treatment is not None:
        found[RECOMMENDED] = _recommended(table, settings.recommendation, treatment, settings)
    return pl.DataFrame(found).cast(pl.Float64)


def _mark_treated(treatment: pl.Series, control: str) -> pl.Series:
    """Any level but `control` is a treatment, except that a third answer to yes or no is null."""
    levels = treatment.drop_nulls().unique().to_list()
    keys = treatment.replace(levels, keys_of(levels)) if levels else treatment
    (control_key,) = keys_of([control])
    yes, no = (words - {"0", "1"} for words in SYNONYMS)
    if control_key in no and keys.is_in(yes).any():
        keys = keys.set(~keys.is_in(yes | no).fill_null(False), None)
    return keys != control_key


def validate_treatment_levels(table: Table, levels: pl.Series, settings: Treatment) -> None:
    """Raise `InputError` for a level that may mean unknown, since it would count as treated."""
    names = levels.drop_nulls().unique(maintain_order=True).to_list()
    declared_keys = keys_of(filter(None, [settings.control, settings.level]))
    for name, key in zip(names, keys_of(names), strict=True):
        if key not in declared_keys and (key in _UNKNOWN_CODES or may_mean_unknown(key)):
            column = table.column(levels.name)
            raise column.error_at(
                levels == name,
                "may mean that the treatment is unknown, and would count as treated. Exclude those "
                f"rows from the comparison with {format_missing_option(column, name)} or, if it "
                "is a treatment, name it in treatment.level.",
            )


def refuse_late_covariates(study: Study, table: Table, covariates: list[str]) -> None:
    """Adjusting for what treatment has already changed can erase its effect, or invent one."""
    settings = study.treatment
    if settings is None or settings.time is None:
        return
    if not (settings.measured or study.task.time):
        raise InputError(
            "Nothing says when covariates were measured. Give task.time or treatment.measured."
        )
    measured = {table.resolve(name): time for name, time in settings.measured.items()}
    times = {name: measured.get(table.resolve(name), study.task.time) for name in covariates}
    began = table.times(settings.time)
    for time in dict.fromkeys(filter(None, times.values())):
        if (is_late := (table.times(time) > began).fill_null(False)).any():
            name = next(name for name in times if times[name] == time)
            raise InputError(
                f"{table.name}, {first_row(table, is_late)}: {name!r} was measured ({time!r}) "
                f"after treatment began ({settings.time!r}). Use an earlier value, drop it from "
                "treatment.covariates, or exclude those who were already being treated."
            )


def _recommended(table: Table, column: str, treatment: pl.Series, settings: Treatment) -> pl.Series:
    """A column of the treatment's own levels, or of yes and no."""
    levels = [settings.control, *treatment.drop_nulls().unique().sort()]
    others = [level for level in levels if keys_of([level]) != keys_of([settings.control])]
    if not others or not table.matches(column, levels).all():
        return table.events(column)
    as_level = table.matches(column, [settings.level or others[0]])
    try:
        as_answer = table.events(column)
    except InputError:
        return as_level
    if not as_answer.equals(as_level):
        raise InputError(
            f"{table.name}: {column!r} could hold levels of the treatment or yes and no, which "
            "would mean different things. Give the treatment's levels names of their own."
        )
    return as_level
