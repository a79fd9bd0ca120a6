"""Builds small OMOP extracts, in which each patient is described by a few rows."""

from datetime import date, datetime, timedelta

import polars as pl

from tests.ehr.building import cohort_of

ADMITTED = datetime(2021, 3, 1, 9)


def make_visit(person_id, *, day=0, nights=3, concept=9201, **columns):
    start = ADMITTED + timedelta(days=day)
    return {
        "person_id": person_id,
        "visit_occurrence_id": 10_000 * person_id + day,
        "visit_concept_id": concept,
        "visit_start_date": start.date(),
        "visit_start_datetime": start,
        "visit_end_datetime": start + timedelta(days=nights, hours=2),
        **columns,
    }


def make_measurement(person_id, concept, value, **columns):
    """Return a result from the last morning of the patient's default visit."""
    time = ADMITTED + timedelta(days=3)
    return {
        "person_id": person_id,
        "visit_occurrence_id": 10_000 * person_id,
        "measurement_concept_id": concept,
        "measurement_date": time.date(),
        "measurement_datetime": time,
        "value_as_number": float(value),
        **columns,
    }


def make_concept(concept_id, *, name="A concept", vocabulary="Local", code="x"):
    return {
        "concept_id": concept_id,
        "concept_name": name,
        "vocabulary_id": vocabulary,
        "concept_code": code,
    }


def make_death(person_id, day):
    death_date = None if day is None else ADMITTED.date() + timedelta(days=day)
    return {"person_id": person_id, "death_date": death_date}


def make_tables(visits, **rows):
    person_ids = sorted({visit["person_id"] for visit in visits})
    person = pl.DataFrame(
        {"person_id": person_ids, "gender_concept_id": 8532, "year_of_birth": 1955}
    )
    rows = {"visit_occurrence": visits, **rows}
    tables = {name: pl.DataFrame(rows[name], infer_schema_length=None) for name in rows}
    return {"person": person} | tables


def build_omop_cohort(tables, task, **settings):
    """Return the cohort, sorted by patient and time."""
    cohort = cohort_of("omop", tables, task, ends=date(2023, 6, 30), **settings)
    order = cohort.rows.select(pl.arg_sort_by(pl.col("patient").cast(pl.Int64), "time"))
    return cohort.take(order.to_series().to_numpy())


def get_outcomes(cohort):
    return list(zip(cohort.rows["patient"].cast(pl.Int64), cohort.truth.to_series(), strict=True))
