"""Visits, diagnoses, measures and notes are mapped, or the task that needs them is refused."""

from datetime import timedelta

import polars as pl
import pytest

import wardlight
from tests.ehr import worlds
from tests.ehr.building import cohort_of, events, remarks
from tests.ehr.omop_tables import (
    ADMITTED,
    build_omop_cohort,
    get_outcomes,
    make_concept,
    make_death,
    make_measurement,
    make_tables,
    make_visit,
)
from wardlight import InputError

CHARLSON = {"name": "readmission-30d", "inputs": ["charlson"], "history": "none"}
NORMAL_VALUES = {
    **{3027018: 80, 3004249: 120, 3024171: 14, 3020891: 37, 40762499: 98, 3019977: 7.4},
    **{3010813: 7, 3016723: 1, 3024128: 0.5, 3019550: 140, 3023103: 4},
}
# Lactate, platelets, mean pressure and motor response: a whole point each.
ABNORMAL_VALUES = {3047181: 5, 3024929: 30, 3027598: 45, 3008223: 2}


def make_detail(detail_id, concept, start_hour, end_hour, **columns):
    start = ADMITTED + timedelta(hours=start_hour)
    return {
        "person_id": 1,
        "visit_occurrence_id": 10_000,
        "visit_detail_id": detail_id,
        "visit_detail_concept_id": concept,
        "visit_detail_start_date": start.date(),
        "visit_detail_start_datetime": start,
        "visit_detail_end_datetime": ADMITTED + timedelta(hours=end_hour),
        **columns,
    }


def make_diagnosis(person_id, source_concept, stem="condition", **columns):
    date_column = "condition_start_date" if stem == "condition" else f"{stem}_date"
    return {
        "person_id": person_id,
        "visit_occurrence_id": 10_000 * person_id,
        f"{stem}_concept_id": 1,
        f"{stem}_source_concept_id": source_concept,
        date_column: ADMITTED.date(),
        **columns,
    }


def get_charlson(tables, **settings):
    cohort = build_omop_cohort(tables, CHARLSON, coding_delay="0 days", **settings)
    return cohort.inputs["charlson"].to_list()


@pytest.mark.parametrize("concept", [8870, 9202, 0, 2_000_000_123])
def test_multiday_visits_of_another_kind_are_refused_until_mapped(concept):
    visits = [make_visit(1), make_visit(1, day=10, concept=concept), make_visit(2, concept=concept)]
    tables = make_tables(visits, death=[make_death(2, 90)])
    with pytest.raises(InputError, match=rf"{concept} \(2 of 2\).*data\.visit_concepts"):
        build_omop_cohort(tables, "readmission-30d")
    mapped = build_omop_cohort(tables, "readmission-30d", visit_concepts={"inpatient": concept})
    assert get_outcomes(mapped) == [(1, True), (1, False), (2, False)]
    ignored = build_omop_cohort(tables, "readmission-30d", visit_concepts={"other": concept})
    assert get_outcomes(ignored) == [(1, False)]
    mortality = build_omop_cohort(tables, "mortality-180d")
    assert (
        remarks(mortality)["visits", "Not counted as a stay, though it spans two or more midnights"]
        == 2
    )


def test_occasional_long_emergency_visits_and_nursing_homes_are_accepted():
    visits = [make_visit(i, concept=9203, nights=3 if i < 4 else 0) for i in range(1, 60)]
    visits += [make_visit(i, day=20, concept=8863, nights=30) for i in range(1, 9)]
    assert len(build_omop_cohort(make_tables([*visits, make_visit(99)]), "readmission-30d")) == 1


@pytest.mark.parametrize("concept", [40481392, 4305366, 4149943, 763903, 55])
def test_icu_concepts_and_their_descendants_are_one_stay_across_transfers(concept):
    details = [make_detail(1, concept, 2, 12), make_detail(2, 32037, 12, 40)]
    ancestry = {"ancestor_concept_id": 32037, "descendant_concept_id": 55}
    tables = make_tables(
        [make_visit(1, discharged_to_concept_id=4216643)],
        visit_detail=details,
        concept_ancestor=[ancestry | {"min_levels_of_separation": 1}],
    )
    cohort = build_omop_cohort(tables, "icu-mortality")
    assert cohort.rows["time"].to_list() == [ADMITTED + timedelta(hours=26)]


def test_unmapped_concept_named_like_an_icu_is_refused_until_mapped():
    tables = make_tables(
        [make_visit(1, discharged_to_concept_id=4216643)],
        visit_detail=[
            make_detail(1, 32037, 1, 2),
            make_detail(2, 77, 3, 30, care_site_id=1),
            make_detail(3, 77, 35, 70, care_site_id=1),
        ],
        care_site=[{"care_site_id": 1, "care_site_name": "4 West SICU"}],
    )
    with pytest.raises(InputError, match=r"\{icu: \[77\]\}"):
        build_omop_cohort(tables, "icu-mortality")
    assert len(build_omop_cohort(tables, "icu-mortality", visit_concepts={"icu": 77})) == 2


def test_mimic_in_omop_agrees_with_its_source_tables_once_mapped(shared):
    directory = shared / "data/mimic-iv-demo-omop"
    with pytest.raises(InputError, match=r"\{inpatient: \[8870, 581385, 8883\]\}"):
        cohort_of("omop", directory, "readmission-30d", shifted_dates=True)
    settings = {"shifted_dates": True, "visit_concepts": {"inpatient": [8870, 581385, 8883]}}
    task = {"name": "icu-mortality", "history": "none"}
    cohorts = [
        cohort_of("omop", directory, task, **settings),
        cohort_of("mimic", shared / "data/mimic-iv-demo", task),
    ]
    omop, mimic = (sorted(zip(c.rows["time"], c.truth.to_series(), strict=True)) for c in cohorts)
    assert [died for _, died in omop] == [died for _, died in mimic]
    assert len(omop) == 117


def test_icd_diagnoses_count_in_every_domain_table():
    codes = {11: "I21.4", 12: "C78.7", 13: "Z99.2", 14: "Z49.0"}
    tables = make_tables(
        [make_visit(person_id) for person_id in range(1, 5)],
        concept=[make_concept(i, vocabulary="ICD10CM", code=code) for i, code in codes.items()],
        condition_occurrence=[make_diagnosis(1, 11)],
        measurement=[make_diagnosis(2, 12, "measurement")],
        observation=[make_diagnosis(3, 13, "observation")],
        procedure_occurrence=[make_diagnosis(4, 14, "procedure")],
    )
    assert get_charlson(tables) == [1, 6, 2, 2]


@pytest.mark.parametrize("vocabulary", ["ICD10GM", "ICD10CN", "CIM10", "KCD7"])
def test_national_icd_editions_count_and_procedure_vocabularies_do_not(vocabulary):
    tables = make_tables(
        [make_visit(1), make_visit(2)],
        concept=[
            make_concept(11, vocabulary=vocabulary, code="J44.1"),
            make_concept(12, vocabulary="ICD10PCS", code="B2111ZZ"),  # B21 is AIDS in ICD-10
        ],
        condition_occurrence=[make_diagnosis(1, 11)],
        procedure_occurrence=[make_diagnosis(2, 12, "procedure")],
    )
    assert get_charlson(tables) == [1, 0]


@pytest.mark.parametrize("code", ["DIAGNOSIS//ICD//10CM//J441", "ICD10GM/J44.1", "CIM10:J44.1+"])
def test_icd_editions_count_in_a_table_of_events(code):
    table = events(f"""
        1 2020-01-01T09:00 HOSPITAL_ADMISSION
        1 2020-01-02T09:00 {code}
        1 2020-01-05T09:00 HOSPITAL_DISCHARGE
    """)
    cohort = cohort_of("events", table, CHARLSON, ends="2021-01-01", coding_delay="0 days")
    assert cohort.inputs["charlson"].to_list() == [1]


@pytest.mark.parametrize("name", ["charlson", "lace", "elixhauser_obesity"])
def test_comorbidity_input_is_refused_without_icd_diagnoses(name):
    tables = make_tables([make_visit(1)], condition_occurrence=[make_diagnosis(1, 0)])
    with pytest.raises(InputError, match=r"no ICD diagnoses.*data\.icd_vocabularies"):
        build_omop_cohort(tables, CHARLSON | {"inputs": [name]})


@pytest.mark.parametrize(
    ("source_concept", "vocabulary"), [(12, "HOUSE"), (0, "condition_source_value")]
)
def test_partly_unmapped_icd_codes_are_refused_until_declared(source_concept, vocabulary):
    tables = make_tables(
        [make_visit(1), make_visit(2)],
        concept=[
            make_concept(11, vocabulary="ICD10", code="I21.4"),
            make_concept(12, vocabulary="HOUSE", code="C78.7"),
        ],
        condition_occurrence=[
            make_diagnosis(1, 11),
            make_diagnosis(2, source_concept, condition_source_value="C78.7"),
        ],
    )
    with pytest.raises(InputError, match=rf"data\.icd_vocabularies: \{{{vocabulary}: 10\}}"):
        get_charlson(tables)
    assert get_charlson(tables, icd_vocabularies={vocabulary: 10}) == [1, 6]
    assert get_charlson(tables, icd_vocabularies={vocabulary: "none"}) == [1, 0]


def test_diagnosis_prefix_without_an_icd_version_is_refused_until_declared():
    table = events("""
        1 2020-01-01T09:00 HOSPITAL_ADMISSION
        1 2020-01-02T09:00 DIAGNOSIS//ICD//10//J441
        1 2020-01-02T09:00 DX_C78.7
        1 2020-01-05T09:00 HOSPITAL_DISCHARGE
    """)
    settings = {"ends": "2021-01-01", "coding_delay": "0 days"}
    with pytest.raises(InputError, match=r"data\.icd_vocabularies: \{DX: 10\}"):
        cohort_of("events", table, CHARLSON, **settings)
    cohort = cohort_of("events", table, CHARLSON, icd_vocabularies={"DX": 10}, **settings)
    assert cohort.inputs["charlson"].to_list() == [7]


def get_severity(values, **settings):
    results = [make_measurement(1, concept, value) for concept, value in values.items()]
    tables = make_tables([make_visit(1)], measurement=results)
    cohort = build_omop_cohort(tables, "readmission-30d", scores=["severity"], **settings)
    return cohort.scores["severity"].item()


def test_severity_has_omop_concepts_for_every_component():
    assert get_severity(NORMAL_VALUES | ABNORMAL_VALUES) == 4


def test_severity_without_a_component_is_refused_until_declared():
    values = NORMAL_VALUES | ABNORMAL_VALUES
    values[2_000_000_001] = values.pop(3047181)
    with pytest.raises(InputError, match=r"'lactate'.*data\.measures"):
        get_severity(values)
    assert get_severity(values, measures={"lactate": 2_000_000_001}) == 4
    assert get_severity(values, measures={"lactate": "none"}) == 3


def test_severity_refuses_unitless_values_that_do_not_fit_the_reference_unit():
    values = NORMAL_VALUES | ABNORMAL_VALUES | {3016723: 75}
    with pytest.raises(InputError, match=r"creatinine values that state no unit.*data\.units"):
        get_severity(values)
    assert get_severity(values, units={"creatinine": "umol/L"}) == 4


def test_partial_severity_is_an_input_only_if_every_value_is_mapped():
    task = {"name": "readmission-30d", "inputs": ["severity"]}
    results = [make_measurement(1, 3027018, 150)]
    cohort = build_omop_cohort(make_tables([make_visit(1)], measurement=results), task)
    assert cohort.inputs["severity"].item() == 1
    assert any("without systolic_bp" in finding for _, finding in remarks(cohort))
    results.append(make_measurement(1, 2_000_000_001, 9))
    with pytest.raises(InputError, match="would count as normal"):
        build_omop_cohort(make_tables([make_visit(1)], measurement=results), task)


def test_later_mimic_meds_codes_map_to_measures():
    table = events("""
        1 2020-01-01T09:00 HOSPITAL_ADMISSION
        1 2020-01-02T09:00 LAB//RESULT//50912//mg/dL 2.5
        1 2020-01-02T09:00 ICU_CHART//220045//bpm 101
        1 2020-01-05T09:00 HOSPITAL_DISCHARGE
    """)
    task = {"name": "readmission-30d", "inputs": ["creatinine", "heart_rate"]}
    inputs = cohort_of("meds", table, task, ends="2021-01-01").inputs
    assert inputs.select("creatinine", "heart_rate").row(0) == (2.5, 101)


@pytest.mark.parametrize("note_type", ["discharge", "Physician Discharge summary", 99])
def test_note_type_matches_the_note_class(note_type):
    note = {"person_id": 1, "visit_occurrence_id": 10_000, "note_date": ADMITTED.date()}
    tables = make_tables(
        [make_visit(1)],
        concept=[make_concept(99, name="Physician Discharge summary")],
        note=[
            note | {"note_class_concept_id": 99, "note_title": "Ward 4", "note_text": "Home"},
            note | {"note_class_concept_id": 40770449, "note_text": "Admitted"},
        ],
    )
    task = {"name": "readmission-30d", "notes": "visit"}
    assert (
        build_omop_cohort(tables, task | {"note_types": note_type}).notes["text"].item() == "Home"
    )
    admission = build_omop_cohort(tables, task | {"note_types": "admission"})
    assert admission.notes["text"].item() == "Admitted"


@pytest.mark.usefixtures("no_figures")
def test_meds_subject_splits_are_a_split_and_are_not_needed_to_predict():
    tables = worlds.as_meds(worlds.world(3, patients=120))
    subject = pl.col("subject_id")
    splits = pl.DataFrame({"subject_id": range(1, 121)}).with_columns(
        split=(subject % 4).replace_strict({0: "held_out", 1: "tuning"}, default="train")
    )
    study = {
        "data": {"format": "meds", "path": tables | {"subject_splits": splits}},
        "task": {"name": "inpatient-mortality", "history": "none"},
        "split": {"kind": "column", "column": "subject_split", "test": "held_out"},
        "models": {"m": {"kind": "logistic"}},
        "audit": {"resamples": 100},
    }
    evaluation = wardlight.run(study)
    evaluated = evaluation.predictions.table.join(evaluation.cohort.rows, "row")["patient"]
    assert set(evaluated.cast(pl.Int64)) == set(range(4, 121, 4))
    assert "subject_split" not in evaluation.cohort.inputs.columns
    assert wardlight.predict(evaluation.models["m"], tables)["score"].null_count() == 0
    with pytest.raises(InputError, match=r"subject_splits\.parquet"):
        wardlight.build_cohort(study | {"data": {"format": "meds", "path": tables}})
