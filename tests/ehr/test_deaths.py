"""A death that is undated, contradicted or only a discharge disposition is never a non-event."""

from datetime import date, datetime

import polars as pl
import pytest

from tests.ehr import worlds
from tests.ehr.building import attrition, cohort_of, events
from tests.ehr.omop_tables import (
    build_omop_cohort,
    get_outcomes,
    make_concept,
    make_death,
    make_tables,
    make_visit,
)
from wardlight import InputError

UNDATED = "The patient's date of death is missing, impossible or disproved by a later stay"
CONFLICTING = "The patient has dates of death both within and after the horizon"


@pytest.mark.parametrize("death_date", [None, "1900-01-01", "2999-01-01", "0000-00-00"])
def test_undated_death_excludes_the_patients_rows(death_date):
    visits = [make_visit(1), make_visit(2), make_visit(2, day=300), make_visit(3)]
    deaths = [
        {"person_id": 1, "death_date": "2021-04-01"},
        {"person_id": 2, "death_date": death_date},
    ]
    deaths += [{"person_id": 1, "death_date": "2021-04-01"}] * 200  # too few future dates to refuse
    cohort = build_omop_cohort(make_tables(visits, death=deaths), "mortality-180d")
    assert get_outcomes(cohort) == [(1, True), (3, False)]
    assert attrition(cohort) == {UNDATED: 2}


@pytest.mark.parametrize("task", ["inpatient-mortality", "readmission-30d"])
def test_undated_death_excludes_only_the_last_stay_from_stay_outcomes(task):
    visits = [make_visit(1), make_visit(2), make_visit(2, day=300)]
    tables = make_tables(visits, death=[make_death(1, 50), make_death(2, None)])
    cohort = build_omop_cohort(tables, task)
    assert get_outcomes(cohort) == [(1, False), (2, False)]
    assert attrition(cohort) == {UNDATED: 1}


def test_fatal_discharge_dates_an_undated_death():
    visits = [make_visit(1, discharged_to_concept_id=4216643), make_visit(2)]
    cohort = build_omop_cohort(make_tables(visits, death=[make_death(1, None)]), "mortality-180d")
    assert get_outcomes(cohort) == [(1, True), (2, False)]


@pytest.mark.parametrize("format", ["events", "meds"])
def test_undated_death_event_excludes_the_patient(format):
    table = events("""
        1 2020-01-01T09:00 OUTPATIENT_VISIT
        1 2020-02-01T09:00 DEATH
        2 2020-01-01T09:00 OUTPATIENT_VISIT
    """)
    undated = pl.DataFrame({"patient": ["2"], "code": ["MEDS_DEATH"]})
    table = pl.concat([table, undated], how="diagonal")
    cohort = cohort_of(format, table, "mortality-180d", ends="2021-01-01")
    assert get_outcomes(cohort) == [(1, True)]
    assert attrition(cohort) == {UNDATED: 1}


def test_death_date_before_a_later_visit_yields_to_one_that_fits():
    visits = [make_visit(1), make_visit(1, day=400), make_visit(2), make_visit(2, day=20)]
    deaths = [make_death(1, 10), make_death(1, 420), make_death(2, 10), make_death(2, 190)]
    cohort = build_omop_cohort(make_tables(visits, death=deaths), "mortality-180d")
    assert get_outcomes(cohort) == [(1, False), (1, True), (2, False), (2, True)]


def test_death_dates_on_both_sides_of_the_horizon_exclude_the_row():
    deaths = [make_death(1, 30), make_death(1, 400), make_death(2, 30), make_death(2, 40)]
    tables = make_tables([make_visit(1), make_visit(2)], death=deaths)
    cohort = build_omop_cohort(tables, "mortality-180d")
    assert get_outcomes(cohort) == [(2, True)]
    assert attrition(cohort) == {CONFLICTING: 1}


@pytest.mark.parametrize("source", ["death", "disposition"])
def test_only_death_disproved_by_a_later_stay_is_unknown(source):
    disposition = 4216643 if source == "disposition" else None
    visits = [make_visit(1, discharged_to_concept_id=disposition), make_visit(1, day=200)]
    deaths = [make_death(2, 30), *([make_death(1, 30)] if source == "death" else [])]
    tables = make_tables([*visits, make_visit(2)], death=deaths)
    cohort = build_omop_cohort(tables, "mortality-180d")
    assert get_outcomes(cohort) == [(2, True)]
    assert attrition(cohort) == {UNDATED: 2}


def test_mimic_death_time_disproved_by_a_later_stay_yields_to_the_date_of_death():
    patients = {"subject_id": [1], "gender": "F", "anchor_age": 60, "anchor_year": 2150}
    admissions = {
        "subject_id": 1,
        "hadm_id": [1, 2],
        "admission_type": "URGENT",
        "hospital_expire_flag": 0,
        "admittime": [datetime(2150, 1, 1, 9), datetime(2151, 1, 1, 9)],
        "dischtime": [datetime(2150, 1, 4, 9), datetime(2151, 1, 4, 9)],
        "deathtime": [datetime(2150, 1, 4, 9), None],
    }
    tables = {
        "patients": pl.DataFrame(patients | {"dod": date(2151, 2, 1)}),
        "admissions": pl.DataFrame(admissions),
    }
    cohort = cohort_of("mimic", tables, "mortality-180d")
    outcomes = zip(cohort.rows["encounter"], cohort.truth.to_series(), strict=True)
    assert dict(outcomes) == {"1": False, "2": True}


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"discharged_to_concept_id": 32218}, {}),
        ({"discharged_to_concept_id": 2_000_000_007}, {}),
        ({"discharged_to_concept_id": 0, "discharged_to_source_value": "20 - EXPIRED"}, {}),
        ({"discharged_to_source_value": "Expired (or did not recover)"}, {}),
        ({"discharged_to_source_value": "Deceased - no autopsy"}, {}),
        ({"discharged_to_source_value": "Verstorben"}, {"fatal_dispositions": "verstorben"}),
    ],
)
def test_fatal_disposition_is_a_death_without_a_death_table(columns, settings):
    alive = {"discharged_to_concept_id": 8536, "discharged_to_source_value": "Not deceased"}
    tables = make_tables(
        [make_visit(1, **columns), make_visit(2, **alive)],
        concept=[make_concept(2_000_000_007, name="Died in hospital")],
    )
    mortality = build_omop_cohort(tables, "inpatient-mortality", **settings)
    assert get_outcomes(mortality) == [(1, True), (2, False)]
    assert get_outcomes(build_omop_cohort(tables, "readmission-30d", **settings)) == [(2, False)]


def test_uninformative_disposition_yields_to_a_date_of_death():
    concepts = {1: 32218, 2: 44814650, 3: 44814653, 4: 8536}
    visits = [make_visit(person, discharged_to_concept_id=c) for person, c in concepts.items()]
    tables = make_tables(visits, death=[make_death(2, 3), make_death(4, 3)])
    outcomes = get_outcomes(build_omop_cohort(tables, "inpatient-mortality"))
    assert outcomes == [(1, True), (2, True), (3, False), (4, False)]


def test_inpatient_mortality_is_refused_without_any_source_of_deaths():
    tables = make_tables([make_visit(1, discharged_to_concept_id=2_000_000_009), make_visit(2)])
    with pytest.raises(InputError, match=r"no table `death`.*data\.fatal_dispositions"):
        build_omop_cohort(tables, "inpatient-mortality")


def test_discharge_event_is_fatal_by_its_text_or_by_a_death_in_the_stay():
    table = events("""
        1 2020-01-01T09:00 HOSPITAL_ADMISSION
        1 2020-01-05T09:00 HOSPITAL_DISCHARGE//Expired_in_hospital
        2 2020-01-01T09:00 HOSPITAL_ADMISSION
        2 2020-01-05T09:00 HOSPITAL_DISCHARGE//UNK
        2 2020-01-05T08:00 DEATH
        3 2020-01-01T09:00 HOSPITAL_ADMISSION
        3 2020-01-05T09:00 HOSPITAL_DISCHARGE//DIED
        4 2020-01-01T09:00 HOSPITAL_ADMISSION
        4 2020-01-05T09:00 HOSPITAL_DISCHARGE//UNK
    """)
    cohort = cohort_of("events", table, "inpatient-mortality")
    assert sorted(get_outcomes(cohort)) == [(1, True), (2, True), (3, True), (4, False)]


@pytest.mark.parametrize("seed", range(3))
def test_removing_death_dates_never_changes_a_remaining_rows_outcome(seed):
    tables = worlds.as_omop(worlds.world(seed, patients=60))
    tables["visit_occurrence"] = tables["visit_occurrence"].drop("discharged_to_concept_id")
    is_removed = pl.int_range(pl.len()).shuffle(seed) % (seed + 2) == 0
    deaths = tables["death"].with_columns(pl.when(~is_removed).then("death_date").name.keep())
    for task in ("mortality-180d", "inpatient-mortality"):
        outcomes = []
        for extract in (tables, tables | {"death": deaths}):
            cohort = build_omop_cohort(extract, {"name": task, "history": "none"})
            outcomes.append(
                set(zip(cohort.rows["encounter"], cohort.truth.to_series(), strict=True))
            )
        complete, partial = outcomes
        assert partial < complete
        assert attrition(cohort)[UNDATED] >= len(complete - partial)


def test_age_masked_as_300_is_top_coded():
    tables = make_tables([make_visit(1), make_visit(2)])
    tables["person"] = tables["person"].with_columns(year_of_birth=pl.Series([1821, 2060]))
    tables["visit_occurrence"] = tables["visit_occurrence"].with_columns(
        pl.col("^visit_(start|end)_.*$").dt.offset_by("100y")
    )
    task = {"name": "readmission-30d", "min_age": 18}
    assert sorted(cohort_of("omop", tables, task, shifted_dates=True).inputs["age"]) == [60, 90]
