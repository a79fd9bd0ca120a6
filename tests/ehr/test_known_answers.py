"""Cohorts from the open demonstration data, against counts that were made without Wardlight."""

from functools import cache

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import wardlight
from tests.ehr.building import attrition, cohort_in, cohort_of, remarks
from wardlight import InputError
from wardlight.base.definitions import defined
from wardlight.ehr.formats import OMOP as CDM

pytestmark = pytest.mark.usefixtures("no_figures")

MIMIC, EICU, MEDS, OMOP = "mimic-iv-demo", "eicu-demo", "mimic-iv-demo-meds", "mimic-iv-demo-omop"
FORMS = ("mimic", MIMIC), ("meds", MEDS)
LAST_VISIT = {"name": "mortality-180d", "index": "last-visit"}


@pytest.fixture(scope="module")
def built(shared, open_records, tmp_path_factory):
    """A task's cohort, from records that are read only once."""
    records = cache(
        lambda format, folder: open_records(format=format, path=shared / "data" / folder)
    )
    work = tmp_path_factory.mktemp("cohorts")
    return lambda format, folder, task: cohort_in(records(format, folder), task, work)


def size(cohort):
    return len(cohort), cohort.truth.to_series().sum()


@pytest.mark.parametrize(
    ("name", "rows", "events"),
    [("mimic-ed", 222, 59), ("eicu", 1603, 140), ("omop-dream", 100, 15)],
)
@pytest.mark.slow
def test_the_studies_run(shared_study, name, rows, events):
    evaluation = wardlight.run(shared_study(name) | {"split": {"kind": "cv", "folds": 2}})
    assert size(evaluation.cohort) == (rows, events)
    assert "Data quality" in evaluation.report.html
    if name == "eicu":
        assert evaluation.cohort.rows["patient"].n_unique() == 1313
        found = evaluation.exact_results.filter(
            analysis="performance", model="apache", metric="auroc"
        )
        assert found.select("estimate", "n", "events").row(0) == (
            pytest.approx(0.832199, abs=1e-6),
            1212,
            104,
        )


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("readmission-30d", (260, 53)),
        ({"name": "readmission-30d", "outcome": "VISIT//inpatient//urgent"}, (260, 50)),
        ("discharge-24h", (1876, 247)),
        ("inpatient-mortality", (275, 15)),
        ({"name": "mortality-180d", "visits": "inpatient", "at": "end"}, (260, 34)),
    ],
)
@pytest.mark.parametrize("form", FORMS, ids=["mimic", "meds"])
def test_mimic_in_either_form(built, form, task, expected):
    assert size(built(*form, task)) == expected


def test_the_meds_copy_gives_the_same_readmission_cohort(built):
    cohorts = [built(*form, "readmission-30d") for form in FORMS]
    tables = [
        c.rows.drop("row").hstack(c.truth).hstack(c.inputs["age", "sex", "admissions_365d"])
        for c in cohorts
    ]
    assert_frame_equal(*tables, check_row_order=False)
    assert 6 in remarks(cohorts[0]).values()  # died without being readmitted


def test_the_papers_further_exclusions_are_options(built):
    task = {"name": "ed-icu-24h", "require": "acuity", "exclude": {"race": "unknown"}}
    cohort = built("mimic", MIMIC, task)
    assert attrition(cohort)["No acuity"] == 15
    assert "Unknown" not in cohort.inputs["race"]
    assert cohort.inputs["temperature"].drop_nulls().is_between(26, 45).all()
    assert cohort.inputs["diastolic_bp"].max() < 376


@pytest.mark.parametrize(
    ("index", "scores"),
    [
        ("charlson", {"charlson": "score_charlson1987", "charlson_2011": "score_quan2011"}),
        ("elixhauser", {"elixhauser_count": "score_count", "elixhauser": "score_vanwalraven2009"}),
    ],
)
def test_comorbidity_flags_and_scores_match_r(shared, index, scores):
    folder = shared / "data"
    admissions, diagnoses = (
        pl.read_csv(folder / MIMIC / "hosp" / f"{name}.csv.gz", infer_schema=False)
        for name in ("admissions", "diagnoses_icd")
    )
    # Each admission becomes a patient of its own, so that no other stay's codes count.
    tables = {
        "patients": admissions.select(
            subject_id="hadm_id", gender=pl.lit("F"), anchor_age=50, anchor_year=2100
        ),
        "admissions": admissions.with_columns(subject_id="hadm_id", hospital_expire_flag=0).drop(
            "deathtime"
        ),
        "diagnoses_icd": diagnoses.with_columns(subject_id="hadm_id"),
    }
    flags = [f"{index}_{name}" for name in defined("comorbidities")[index]]
    task = {"name": "readmission-30d", "inputs": [*flags, *scores]}
    cohort = cohort_of("mimic", tables, task, coding_delay="0 days")
    expected = pl.read_csv(
        folder / "comorbidity-quan2005" / f"expected_{index}_mimic_iv_demo.csv.gz"
    )
    expected = expected.select("hadm_id", *expected.columns[1 : len(flags) + 1], *scores.values())
    found = cohort.inputs.select(cohort.rows["encounter"].cast(pl.Int64), *flags, *scores)
    assert sorted(found.rows()) == sorted(expected.rows())


def test_the_comorbidity_task_bins_each_stays_own_index(shared, built):
    cohort = built("mimic", MIMIC, "comorbidity-index")
    expected = pl.read_csv(
        shared / "data/comorbidity-quan2005/expected_charlson_mimic_iv_demo.csv.gz"
    )
    bins = {
        str(stay): (score > 0) + (score > 2) + (score > 4)
        for stay, score in expected["hadm_id", "score_charlson1987"].rows()
    }
    assert cohort.truth.to_numpy().argmax(axis=1).tolist() == [
        bins[stay] for stay in cohort.rows["encounter"]
    ]


@pytest.mark.parametrize(
    ("folder", "expected"), [("omop-synthea27nj", (28, 3)), ("omop-synpuf50", (38, 3))]
)
def test_other_omop_extracts(shared, folder, expected):
    assert (
        size(cohort_of("omop", shared / "data" / folder, LAST_VISIT, ends="2026-01-01")) == expected
    )


@pytest.mark.parametrize(("concept", "patients"), [(192671, 479), (1118084, 1844)])
def test_a_concept_takes_its_descendants(shared, concept, patients):
    task = {"trigger": concept, "index": "first", "outcome": 192671, "horizon": "30 days"}
    assert len(cohort_of("omop", shared / "data/omop-gibleed", task, ends="2026-01-01")) == patients


@pytest.mark.parametrize(
    ("format", "folder", "task", "message"),
    [
        ("eicu", EICU, "readmission-30d", "nothing after the hospital stay"),
        ("eicu", EICU, "inpatient-mortality", "no inpatient visits"),
        ("mimic", MIMIC, "insurance-denial", "no table `claims`"),
        ("mimic", MIMIC, {"name": "mortality-180d", "horizon": "730 days"}, "only 365 days"),
        ("omop", "omop-gibleed", "mortality-180d", "no deaths"),
        ("omop", "omop-synthea27nj", "comorbidity-index", "no ICD diagnoses"),
        ("omop", OMOP, "mortality-180d", "shifted_dates: true"),
        ("omop", MIMIC, "mortality-180d", "no rows in a table 'person'"),
    ],
)
def test_what_a_source_cannot_support_is_refused_with_the_reason(
    built, format, folder, task, message
):
    with pytest.raises(InputError, match=message):
        built(format, folder, task)


@pytest.mark.parametrize("version", ["5.3", "5.4"])
def test_each_column_that_is_read_is_in_omops_own_specification(shared, version):
    file = shared / f"data/omop-cdm-spec/OMOP_CDMv{version}_Field_Level.csv.gz"
    fields = pl.read_csv(file, infer_schema=False, encoding="utf8-lossy")
    fields = fields.select(pl.all().str.to_lowercase())
    for layout in (*CDM.layouts, *CDM.notes):
        if layout.name != "claims":
            own = fields.filter(cdmTableName=layout.name)
            assert len(layout.match(layout.name, own["cdmFieldName"])) == len(layout.fields)
            layout.match(layout.name, own.filter(isRequired="yes")["cdmFieldName"])
