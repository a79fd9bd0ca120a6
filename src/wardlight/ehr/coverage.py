"""Counts the records that have no mapping, and rejects a task whose result they would change.

An extract to be scored may hold one patient. So there nothing is rejected for being absent, and
a share counts only with enough rows.
"""

from collections.abc import Collection, Mapping

import polars as pl

from wardlight.base.errors import InputError, listed
from wardlight.ehr import severity
from wardlight.ehr.catalogue import Entry
from wardlight.ehr.codes import is_icd_pattern
from wardlight.ehr.concepts import SOURCE_VALUE
from wardlight.ehr.conversions import OTHER_UNIT
from wardlight.ehr.features import Lookup
from wardlight.ehr.measures import MEASURES, NOT_RECORDED
from wardlight.ehr.queries import sql
from wardlight.ehr.records import Records
from wardlight.ehr.task import Definition

_HOSPITAL_KINDS = {"inpatient", "emergency", "icu"}
# Long-term care, skilled nursing, nursing facility and home visits, which rightly last for days.
_NON_HOSPITAL_CONCEPTS = ("42898160", "8863", "8676", "581476")
_DIAGNOSIS_PREFIX = (
    r"(?i)^((?:DIAG|DX|ICD|CIM|KCD).*?)[/:_ -]+(?:[A-Z]\d\d\.?[0-9A-Z]{0,4}|\d{3}\.?\d{0,2})$"
)
_MIN_ROWS_WHEN_SCORING = 20
_MAX_UNMAPPED_ICD_SHARE = 0.05
_MAX_UNCODED_PATIENT_SHARE = 0.25


def validate_visit_concepts(records: Records, task: Definition) -> None:
    """Raise if `task` is about stays, and OMOP concepts that seem to be stays are not mapped."""
    if records.extract.format != "omop" or records.extract.mapping_version == 1:
        return
    codes = records.codes
    patterns = [*task.outcome, *task.resolved_by, *task.trigger, *task.having, *task.without]
    task_codes = codes.table["code"][codes.matching(patterns)]
    kinds = {*task.visits, *task_codes.str.extract(r"^VISIT//(\w+)")} & _HOSPITAL_KINDS
    is_about_stays = bool(kinds) or task_codes.str.starts_with("STAY//").any()
    declared = [concept for ids in records.extract.visit_concepts.values() for concept in ids]
    min_count = _MIN_ROWS_WHEN_SCORING if records.is_scoring else 2

    concepts = records.engine.frame(sql("visit_concepts", now=records.now))
    concepts = concepts.with_columns(pl.col("concept").fill_null("0"))
    inpatient_count = concepts.filter(kind="inpatient")["visit_count"].sum()
    concepts = concepts.filter(
        pl.col("kind") != "inpatient",
        ~pl.col("concept").is_in([*declared, *_NON_HOSPITAL_CONCEPTS]),
    )
    records.tally.count([("visits", "multiday", int(concepts["multiday_count"].sum()))])
    # Some emergency visits board for days, and some outpatient claims span a course of treatment.
    share = pl.col("multiday_count") / pl.col("visit_count")
    is_frequent = (share >= 0.05) & (pl.col("multiday_count") >= 10)
    stays = concepts.filter((share >= 0.25) | (is_frequent & (pl.col("kind") != "outpatient")))
    stay_count = stays["multiday_count"].sum()
    if is_about_stays and stay_count >= max(min_count, 0.01 * int(inpatient_count)):
        stays = stays.sort("multiday_count", "concept", descending=True).head(12)
        counts = ", ".join(
            f"{concept} ({multiday_count:,} of {visit_count:,})"
            for concept, _, visit_count, multiday_count in stays.rows()
        )
        raise InputError(
            "visit_occurrence: visits that span two or more midnights have a visit_concept_id "
            f"that is not inpatient: {counts}. The task would miss these stays. Give each "
            "concept's kind (inpatient, icu, emergency, outpatient or other) in "
            f"data.visit_concepts, such as {{inpatient: [{', '.join(stays['concept'])}]}}."
        )
    if "icu" not in kinds:
        return
    units = records.engine.frame(sql("icu_names")).filter(~pl.col("concept").is_in(declared))
    if units["visit_count"].sum() >= min_count:
        ids = ", ".join(units["concept"].sort().head(12))
        raise InputError(
            f"visit_detail: rows with the visit_detail_concept_id {ids} are named like intensive "
            "care, but their concept is not an ICU. The task would miss these stays. Give each "
            f"concept's kind in data.visit_concepts, such as {{icu: [{ids}]}}, or `other`."
        )


def validate_icd_coverage(records: Records, task: Definition, entries: Mapping[str, Entry]) -> None:
    """Raise if `task` or its `entries` need ICD diagnoses that are absent or partly unmapped."""
    lookups = {name: entry for name, entry in entries.items() if isinstance(entry, Lookup)}
    needs_index = task.quantity == "charlson" or any(
        name.startswith(("charlson_", "elixhauser_")) and name not in task.lookups
        for name in lookups
    )
    patterns = [*task.outcome, *task.trigger, *task.having, *task.without]
    patterns += [code for lookup in task.lookups.values() for code in lookup.codes]
    if records.extract.mapping_version == 1 or not (
        needs_index or any(map(is_icd_pattern, patterns))
    ):
        return
    if records.extract.format == "omop":
        _validate_condition_vocabularies(records)
    elif records.format.script == "events":
        _validate_diagnosis_prefixes(records)
    has_icd = len(records.codes.matching(["ICD9//*", "ICD10//*"]))
    if needs_index and not has_icd and not records.is_scoring:
        remedy = (
            "Export condition_source_concept_id and the table concept, or name your ICD "
            f"vocabulary, or {SOURCE_VALUE}, in data.icd_vocabularies"
            if records.extract.format == "omop"
            else "Include diagnoses. In a table of events, name the prefix of their codes in "
            "data.icd_vocabularies"
        )
        raise InputError(
            f"These {records.extract.format} records hold no ICD diagnoses, so the Charlson, "
            f"Elixhauser and LACE indices cannot be computed. {remedy}. Or remove the index from "
            "the study; task.ignore removes an input."
        )


def _validate_condition_vocabularies(records: Records) -> None:
    query = sql("icd_coverage", source_value=SOURCE_VALUE)
    vocabularies = records.engine.frame(query).sort("row_count", "vocabulary", descending=True)
    is_icd = pl.col("version").is_in(["9", "10"]).fill_null(False)
    icd_count = int(vocabularies.filter(is_icd)["row_count"].sum())
    records.tally.count(
        [("condition_occurrence", "not_icd", int(vocabularies["row_count"].sum()) - icd_count)]
    )
    if not icd_count and not records.is_scoring:
        return
    patient_count = records.engine.frame(
        "SELECT count(DISTINCT person_id) FROM stays WHERE kind = 'inpatient'"
    ).item()
    min_count = _MIN_ROWS_WHEN_SCORING if records.is_scoring else 1
    max_row_count = max(_MAX_UNMAPPED_ICD_SHARE * icd_count, min_count - 1)
    max_patient_count = max(_MAX_UNCODED_PATIENT_SHARE * patient_count, min_count - 1)
    unmapped = vocabularies.filter(
        pl.col("version").is_null(),
        (pl.col("icd_like_count") > max_row_count)
        | (pl.col("uncoded_patient_count") > max_patient_count),
    )
    if len(unmapped):
        vocabulary = unmapped.row(0, named=True)
        name = vocabulary["vocabulary"]
        source = (
            "have no source concept in the table concept"
            if name == SOURCE_VALUE
            else f"are in the vocabulary {name!r}"
        )
        choice = (
            f"{{{name}: 10}} (or 9, or none to ignore them)"
            if vocabulary["icd_like_count"] > max_row_count
            else f"{{{name}: none}} to ignore them"
        )
        raise InputError(
            f"condition_occurrence: {vocabulary['row_count']:,} rows {source}, so they would not "
            f"count as ICD diagnoses. {vocabulary['icd_like_count']:,} of them have a code like "
            f"ICD's, and {vocabulary['uncoded_patient_count']:,} inpatients with them have no "
            f"ICD diagnosis. Export the ICD concepts, or set data.icd_vocabularies: {choice}."
        )


def _validate_diagnosis_prefixes(records: Records) -> None:
    census = records.census.join(records.codes.table.select("code", "icd"), "code")
    icd_count = int(census.drop_nulls("icd")["n"].sum())
    prefix = pl.col("code").str.extract(_DIAGNOSIS_PREFIX)
    unmapped = (
        census.filter(pl.col("icd").is_null(), ~pl.col("code").str.contains("(?i)PCS|PROC"))
        .group_by(prefix=prefix)
        .agg(pl.col("n").sum())
        .filter(~pl.col("prefix").is_in(list(records.extract.icd_vocabularies)))
        .drop_nulls("prefix")
        .sort("n", "prefix")
    )
    records.tally.count([("events", "not_icd", int(unmapped["n"].sum()))])
    min_count = _MIN_ROWS_WHEN_SCORING if records.is_scoring else 1
    if unmapped["n"].sum() > max(_MAX_UNMAPPED_ICD_SHARE * icd_count, min_count - 1):
        name, row_count = unmapped.row(-1)
        raise InputError(
            f"events: {row_count:,} codes that start with {name!r} end like ICD codes but state no "
            f"known ICD version, so they would not count as ICD diagnoses. Set "
            f"data.icd_vocabularies: {{{name}: 10}} (or 9, or none to ignore them)."
        )


def validate_measures(
    records: Records, entries: Mapping[str, Entry], non_inputs: Collection[str]
) -> None:
    """Raise if `entries` need a measure that has no usable value.

    `non_inputs` are the columns that the study uses as scores, attributes or eligibility rules.
    """
    min_count = _MIN_ROWS_WHEN_SCORING if records.is_scoring else 1
    census = records.census.filter(pl.col("value_count") > 0)
    codes = records.codes
    lookups = (entry for entry in entries.values() if isinstance(entry, Lookup))
    needed = {code for lookup in lookups for code in lookup.codes}
    missing = []
    for name in filter(needed.__contains__, MEASURES):
        measure_codes = codes.table["code"][codes.matching([name])]
        values = census.filter(pl.col("code").is_in(measure_codes.implode()))
        if values.is_empty():
            if NOT_RECORDED not in records.extract.measures.get(name, ()):
                missing.append(name)
        elif (
            values["unit_mark"].eq_missing(OTHER_UNIT).all()
            and values["value_count"].sum() >= min_count
        ):
            unit = values.sort("value_count", "unit_name")["unit_name"][-1]
            raise InputError(
                f"Every value of {name} is in a unit that cannot be converted to "
                f"{next(iter(MEASURES[name].unit_factors))}, such as {unit!r}. Give the multiplier "
                f"in data.unit_factors, as {{{name}: {{UNIT: FACTOR}}}}, or the unit of values "
                f"that state none in data.units, as {{{name}: UNIT}}."
            )
    if "severity" in entries and not records.is_scoring:
        missing = [name for name in missing if name in severity.MEASURE_NAMES]
        _validate_severity_components(records, missing, is_input_only="severity" not in non_inputs)
        _validate_unstated_units(records)


def _validate_severity_components(
    records: Records, missing: list[str], *, is_input_only: bool
) -> None:
    """A learner can use a partial score, unless an unmapped code may hold what it lacks.

    eICU's codes are fixed, and no table of it that is read has every component.
    """
    codes = records.codes
    valued = records.census.filter(pl.col("value_count") > 0)["code"]
    has_unmapped = not valued.is_in(codes.table["code"][codes.matching(MEASURES)].implode()).all()
    if missing and records.extract.format != "eicu" and (has_unmapped or not is_input_only):
        raise InputError(
            f"No record has a value of {listed(missing)}, which `severity` would count as normal "
            f"for everyone. Give your codes in data.measures, such as {{{missing[0]}: [CODE]}}, or "
            f"compute the score without a component, with {{{missing[0]}: {NOT_RECORDED}}}."
        )
    omitted = [
        name
        for name in severity.MEASURE_NAMES
        if name in missing or NOT_RECORDED in records.extract.measures.get(name, ())
    ]
    if omitted:
        records.tally.omitted_components["severity"] = omitted


def _validate_unstated_units(records: Records) -> None:
    """`severity` has fixed thresholds, so values with no unit must fit its reference units."""
    codes = records.codes
    declared = {key.removeprefix("OMOP//") for key in records.extract.units}
    unstated = records.census.filter(
        pl.col("value_count") > 0, pl.col("unit_name").is_null(), unit=""
    )
    limits = [
        (code, name, measure.max_upper_quartile)
        for name, measure in MEASURES.items()
        if measure.max_upper_quartile and name not in declared
        for code in codes.table["code"][codes.matching([name])]
        if code in unstated["code"] and code.removeprefix("OMOP//") not in declared
    ]
    if not limits:
        return
    records.engine.put(
        "quartile_limits", pl.DataFrame(limits, ["code", "measure", "bound"], orient="row")
    )
    implausible = records.engine.frame(
        "SELECT measure, bound FROM gathered e JOIN quartile_limits q ON q.code = e.code "
        "WHERE fault IS NULL AND unit IS NULL AND value IS NOT NULL GROUP BY measure, bound "
        "HAVING 4 * count(CASE WHEN value > bound THEN 1 END) > count(*)"
    )
    if len(implausible):
        name, bound = implausible.sort("measure").row(0)
        raise InputError(
            f"Over a quarter of the {name} values that state no unit exceed {bound:g}, so they do "
            f"not seem to be in {next(iter(MEASURES[name].unit_factors))}, as `severity` needs. "
            f"Export each value's unit, or give it in data.units, as {{{name}: UNIT}}."
        )
