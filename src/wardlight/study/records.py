"""From a study's health record to its cohort, and the models and split that suit it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from wardlight.analyses import AuditSettings
from wardlight.base.cache import Cache
from wardlight.base.errors import InputError, listed
from wardlight.base.settings import PUBLIC, duration
from wardlight.cohort import Cohort
from wardlight.cohort.cohort import STAY
from wardlight.cohort.splits import ColumnSplit, Split, TemporalSplit
from wardlight.ehr import Definition, severity
from wardlight.ehr.calendars import is_exact, is_shifted
from wardlight.ehr.catalogue import readable_names
from wardlight.ehr.features import PERSONAL, SIZE
from wardlight.ehr.label_timing import LABEL_TIMING, infer_label_timing
from wardlight.ehr.settings import Reading
from wardlight.experiments.treatment.leakage import validate_covariates
from wardlight.models import Model, Offer, model_kind
from wardlight.study.intake import Intake, parts_of
from wardlight.study.measures import measures
from wardlight.study.public_values import redact_markers
from wardlight.study.schema import RecordStudy
from wardlight.tables import read_table

_WEIGHTED = (
    "Some patients were lost to follow-up, so estimates weight each row by the inverse "
    "probability of remaining uncensored, given site, race, sex and age; counts are unweighted."
)


def take_in_records(study: RecordStudy, cache: Cache | None, *, charts: bool = False) -> Intake:
    """`charts` keeps the rows' own records for entries, though no model asks for them."""
    from wardlight.study.record_stage import PLACES, cohort_of  # DuckDB is slow to import

    data, split = study.data, study.split
    if isinstance(split, TemporalSplit) and is_shifted(data):
        raise InputError(
            "Each patient's dates were shifted, so a temporal split would mean nothing. "
            "Use `split: {kind: cv}`."
        )
    study = _with_containers_inputs(study)
    charts = charts or any(model.is_confined for model in study.models.values())
    task = _with_models_inputs(study)
    if study.experiments.months and is_shifted(data):
        raise InputError("Each patient's dates were shifted, so their months mean nothing.")
    named = [
        *study.attributes,
        *study.experiments.clinicians,
        *([split.column] if isinstance(split, ColumnSplit) else []),
    ]
    treatment, audit = study.treatment, _audit(study)
    covariates = _covariates(study)
    advice = [treatment.recommendation, treatment.benefit] if treatment else []
    named += filter(None, [audit.severity, audit.stay, audit.treated, *advice, *covariates])
    cohort, provenance = cohort_of(study, task, named, cache, charts=charts)
    parts = None
    if isinstance(split, ColumnSplit):
        parts = parts_of(split, read_table(cohort.attributes)).with_columns(cohort.rows["row"])
    audited = read_table(cohort.attributes)
    attributes = [
        audited.categories(name)
        if cohort.attributes[name].dtype == pl.String
        else cohort.attributes[name]
        for name in study.attributes
    ]
    settings = study.model_dump(mode="json", context=PUBLIC, exclude=PLACES)
    settings["task"]["exclude"] = list(task.exclude)  # whose values may name patients
    for table in (settings["data"], *settings["data"]["extra"].values()):
        table["missing"] = redact_markers(table["missing"])
    if task.labels is not None and task.horizon:
        settings["task"]["horizon_verified"] = False  # the labels' event times are unknown
    is_weighted = bool((cohort.weights != 1).any())
    levels = cohort.rows["treatment"] if treatment else None
    found = cohort.measures.to_dict() | measures(study, audited, levels).to_dict()
    if not (audit.stay or (task.is_about_the_stay and task.outcome and task.at == "start")):
        del found[STAY]  # which is an outcome only of a prediction early in the stay
    recipe = _recipe(study, task, provenance) | ({"charts": True} if charts else {})
    if LABEL_TIMING in found:
        recipe["label_timing"] = infer_label_timing(found.pop(LABEL_TIMING))
    columns = cohort.attributes
    cohort = replace(cohort, attributes=pl.DataFrame(attributes), measures=pl.DataFrame(found))
    treated = None
    if treatment:
        inputs = [] if treatment.covariates else list(cohort.inputs)
        inputs += [columns[name] for name in covariates if name not in [i.name for i in inputs]]
        history = None if treatment.covariates else cohort.history
        treated = replace(cohort, inputs=pl.DataFrame(inputs), history=history)
        # Every other covariate is cut off at the prediction time.
        if untimed := [column for column in inputs if column.name in provenance["untimed_columns"]]:
            screened = replace(cohort, inputs=pl.DataFrame(untimed), history=None)
            validate_covariates(screened, task.baseline)
    models = _models(study, task, cohort)
    return Intake(
        cohort=cohort,
        treated=treated,
        audit=audit,
        models=models,
        split=split or _usual_split(study, models, cohort),
        parts=parts,
        sources=(cohort.source,),
        settings=settings,
        notes=(
            task.prediction_time(),
            "Each saw only what was on record by then.",
            *_describe_coding_delay(data),
            *[_WEIGHTED] * is_weighted,
        ),
        patient="as the records name them",
        recipe=recipe,
        sent_to=(data.spark.split(";")[0],) if data.spark else (),
    )


def _describe_coding_delay(data: Reading) -> list[str]:
    """Return the sentence for the methods, unless there is no delay or no billed code."""
    if data.format == "eicu" or not duration(data.coding_delay):
        return []
    return [
        f"Billed codes counted as known {data.coding_delay} after their visit ended, so inputs "
        "and scores such as Charlson and LACE use only the diagnoses of earlier visits."
    ]


def _audit(study: RecordStudy) -> AuditSettings:
    """The built-in score of severity comes with its bands."""
    audit = study.audit
    usual = {"severity": severity.BANDS} if audit.severity == "severity" else {}
    return audit.model_copy(update={"bands": usual | audit.bands})


def _covariates(study: RecordStudy) -> list[str]:
    """Those that are named. By default severity joins the inputs."""
    if study.treatment is None:
        return []
    return list(study.treatment.covariates or filter(None, [study.audit.severity]))


def _with_containers_inputs(study: RecordStudy) -> RecordStudy:
    """In OMOP an entry is shown the tables themselves, so it sees what `person` holds."""
    entries = {name: m for name, m in study.models.items() if m.is_confined}
    if study.data.format != "omop" or not entries:
        return study
    for name, model in entries.items():
        if getattr(model, "inputs", None) is not None or study.privacy:
            raise InputError(
                f"Model {name!r} reads OMOP's own tables, which neither `inputs` nor `privacy` "
                f"changes. Leave that out. task.ignore can hide {listed(PERSONAL)}."
            )
    seen = {"inputs": tuple(name for name in PERSONAL if name not in study.task.ignore)}
    entries = {name: model.model_copy(update=seen) for name, model in entries.items()}
    return study.model_copy(update={"models": {**study.models, **entries}})


def _with_models_inputs(study: RecordStudy) -> Definition:
    """The task, with what single models ask for, and without a split's or a system's columns."""
    task, split = study.task, study.split
    asked = [
        name for model in study.models.values() for name in model.input_columns if name != SIZE
    ]
    hidden = [split.column] if isinstance(split, ColumnSplit) else []
    hidden += study.experiments.clinicians
    if study.treatment:
        hidden += filter(None, [study.treatment.recommendation, study.treatment.benefit])
    inputs, ignore = tuple(dict.fromkeys([*task.inputs, *asked])), (*task.ignore, *hidden)
    return task.model_copy(update={"inputs": inputs, "ignore": ignore})


def _models(study: RecordStudy, task: Definition, cohort: Cohort) -> Mapping[str, Model]:
    """Learners take the task's inputs and its preset's settings, unless they have their own."""
    others = set(task.inputs) - set(study.task.inputs)
    offer = Offer(
        inputs=tuple(name for name in cohort.inputs.columns if name not in others),
        empty=set(task.inputs) - set(cohort.inputs.columns) - set(task.ignore),
        has_history=cohort.history is not None,
        names=readable_names([*cohort.inputs.columns, *task.inputs]),
        settings={} if is_shifted(study.data) else task.model_defaults,
    )
    models = dict(study.models)
    if task.wait_for_note:
        if "models" not in study.model_fields_set:
            models = {"tfidf": model_kind("tfidf")(kind="tfidf")}
        if offer.inputs and models and not any(model.is_tabular for model in models.values()):
            models.setdefault("structured baseline", model_kind("boosted")(kind="boosted"))
    return {name: model.offered(offer) for name, model in models.items()}


def _usual_split(study: RecordStudy, models: Mapping[str, Model], cohort: Cohort) -> Split | None:
    """Real dates allow the honest test: learn from the past, and be judged on what came after."""
    is_dated = not is_shifted(study.data) and not cohort.rows["outcome_time"].has_nulls()
    return TemporalSplit() if is_dated and any(m.learns for m in models.values()) else None


def _recipe(study: RecordStudy, task: Definition, provenance: Mapping[str, Any]) -> dict[str, Any]:
    kept = {*Reading.model_fields, "missing"}
    return {
        "data": study.data.model_dump(mode="json", include=kept)
        | {"exact_times": is_exact(study.data), "reference_units": provenance["reference_units"]},
        "task": task.model_dump(mode="json", exclude={"labels", "name"}),
        "has_labels": task.labels is not None,
        "extra": {
            name: table.model_dump(mode="json", include={"within", "exact_times"})
            for name, table in study.data.extra.items()
        },
        "columns": provenance["columns"],
    }
