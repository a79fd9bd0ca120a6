import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

import wardlight
from tests.ehr.building import attrition, cohort_of, remarks
from wardlight import InputError

LACE = {"name": "readmission-30d", "preset": "lace"}


def read(folder):
    return {file.stem: pl.read_parquet(file) for file in folder.glob("*.parquet")}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    wardlight.synthesize(folder, patients=12_000, parquet=True)
    return folder


def test_it_is_a_valid_omop_database(shared, large):
    spec = shared / "data/omop-cdm-spec/OMOP_CDMv5.4_Field_Level.csv.gz"
    fields = pl.read_csv(spec, infer_schema=False, encoding="utf8-lossy").select(
        pl.all().str.to_lowercase()
    )
    tables = read(large)
    assert tables.keys() - set(fields["cdmTableName"]) == {"claims", "truth", "vendor_scores"}
    for (name,), described in fields.filter(pl.col("cdmTableName").is_in(tables)).group_by(
        "cdmTableName"
    ):
        assert tables[name].columns == described["cdmFieldName"].to_list()
        for field in described.rows(named=True):
            column = tables[name][field["cdmFieldName"]]
            assert field["isRequired"] == "no" or not column.has_nulls(), column.name
            assert field["isPrimaryKey"] == "no" or column.is_unique().all(), column.name
            if field["isForeignKey"] == "yes" and column.count():
                targets = tables[field["fkTableName"]][field["fkFieldName"]]
                assert column.drop_nulls().is_in(targets.implode()).all(), column.name


def test_a_seed_gives_the_same_files(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        wardlight.synthesize(tmp_path / name, patients=20, seed=seed)
    a, b, c = (
        {file.name: file.read_bytes() for file in (tmp_path / name).iterdir()} for name in "abc"
    )
    assert a == b != c
    with pytest.raises(InputError, match="already there"):
        wardlight.synthesize(tmp_path / "a")


def test_the_written_truth_is_true(large):
    planted, truth = json.loads((large / "truth.json").read_text()), read(large)["truth"]
    extra = {
        "vendor": {
            "path": large / "vendor_scores.parquet",
            "patient": "person_id",
            "time": "scored_at",
        }
    }
    cohort = cohort_of("omop", large, LACE, by=["race"], scores=["vendor_score"], extra=extra)
    rows = cohort.rows.with_columns(*cohort.attributes, *cohort.scores, y=cohort.truth.to_series())
    rows = rows.join(
        truth, left_on=pl.col("encounter").cast(pl.Int64), right_on="visit_occurrence_id"
    )

    def ratio(risk, *where):
        return (
            rows.filter(True, *where)
            .select(pl.col("y").dot("weight") / pl.col(risk).dot("weight"))
            .item()
        )

    assert ratio("readmission_risk") == pytest.approx(1, abs=0.06)
    bias = planted["vendor_score"]["times"]["Black"]
    assert ratio("vendor_score", pl.col("race") == "Black") == pytest.approx(1 / bias, rel=0.12)
    assert any(reason.startswith("Lost to follow-up") for reason in attrition(cohort))
    found = remarks(cohort)
    assert (
        "observation",
        f"Never filled at 1 of 4 sites: {planted['faults']['no_observations']}",
    ) in found
    assert found["measurement", "Converted from Fahrenheit"] > 1000


def test_notes_carry_signal_that_the_codes_lack(large):
    cohort = cohort_of("omop", large, LACE | {"notes": "visit"})
    assert cohort.notes["text"].n_unique() > 0.7 * len(cohort.notes)
    words = cohort.notes.group_by("row").agg(
        pl.col("text").str.contains("nobody|ride|shelter|no one|cost").any()
    )
    told = cohort.rows.join(words, "row", "left", maintain_order="left")["text"]

    def auroc(matrix):
        truth, folds = (
            cohort.truth.to_series(),
            list(GroupKFold().split(matrix, groups=cohort.patients)),
        )
        return roc_auc_score(
            truth,
            cross_val_predict(
                LogisticRegression(), matrix, truth, cv=folds, method="decision_function"
            ),
        )

    coded = cohort.inputs.to_numpy()
    assert auroc(np.column_stack([coded, told])) > auroc(coded) + 0.015


def test_like_copies_only_what_over_a_hundred_patients_share(hospital, tmp_path):
    real = read(hospital)
    visit = (
        real["visit_occurrence"]
        .unique("person_id")
        .select("person_id", measurement_date="visit_start_date")
    )
    added = [
        visit.head(count).with_columns(measurement_concept_id=concept, value_as_number=71.3)
        for concept, count in ((555, 600), (777, 100))
    ]
    real["measurement"] = pl.concat([real["measurement"], *added], how="diagonal_relaxed")
    wardlight.synthesize(tmp_path, patients=2000, like={"path": real}, parquet=True, seed=5)
    made = read(tmp_path)
    common = made["measurement"].filter(measurement_concept_id=555)
    assert common["person_id"].n_unique() / 2000 == pytest.approx(0.4, abs=0.05)
    assert set(common["value_as_number"]) == {71}
    assert 777 not in made["concept"]["concept_id"]
    assert len(made["visit_occurrence"]) / 2000 == pytest.approx(
        len(real["visit_occurrence"]) / 1500, rel=0.1
    )


def test_like_omits_a_mean_that_one_patient_dominates(hospital, tmp_path):
    real = read(hospital)
    patients = real["visit_occurrence"].unique("person_id").head(150)
    viral_loads = patients.select(
        "person_id",
        measurement_date="visit_start_date",
        measurement_concept_id=555,
        value_as_number=pl.Series([900_000.0] + [40.0] * 149),
    )
    real["measurement"] = pl.concat([real["measurement"], viral_loads], how="diagonal_relaxed")
    wardlight.synthesize(tmp_path, patients=200, like={"path": real}, parquet=True, notes=False)
    values = read(tmp_path)["measurement"].filter(measurement_concept_id=555)["value_as_number"]
    assert len(values)
    assert values.is_null().all()
