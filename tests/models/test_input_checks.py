from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import wardlight
from tests.models.wards import ward
from wardlight.models.known_limits import get_known_limits

pytestmark = pytest.mark.usefixtures("no_figures")

ROW = {"age": 70.0, "lactate": 2.0, "charlson": 2.0, "base_excess": -1.0, "unit": "Cardiac"}
RANDOM = np.random.default_rng(0)
TABLE = ward(400).with_columns(
    charlson=RANDOM.poisson(2, 400).astype(float),
    base_excess=RANDOM.normal(0, 4, 400),
    part=pl.when(pl.int_range(400) < 300).then(pl.lit("train")).otherwise(pl.lit("test")),
)


def run_study(table, models, out=None):
    study = {
        "data": table,
        "task": {"outcome": "event", "patient": "patient", "inputs": list(ROW)},
        "split": {"kind": "column", "column": "part"},
        "models": models,
        "audit": {"resamples": 50},
    }
    return wardlight.run(study, out=out)


def predict_row(model, **changes):
    row = pl.DataFrame([ROW | changes], TABLE[list(ROW)].schema)
    return model.predict(row, reasons=1).row(0, named=True)


@pytest.fixture(scope="module")
def models(no_figures):
    kinds = {
        "logistic": {"kind": "logistic"},
        "equation": {"kind": "coefficients", "intercept": -6, "terms": {"age": 0.07}},
        "points": {"kind": "column", "column": "charlson", "recalibrate": "logistic"},
        "mean": {"kind": "ensemble", "of": ["logistic", "points"]},
        "pipeline": {
            "kind": "sklearn",
            "estimator": make_pipeline(FunctionTransformer(np.log), LogisticRegression()),
            "inputs": ["age"],
        },
    }
    return run_study(TABLE, kinds).models


@pytest.mark.parametrize(
    ("model", "name", "value"),
    [
        ("logistic", "age", -70),
        ("logistic", "age", 999),
        ("logistic", "age", 300),
        ("logistic", "lactate", 1e308),
        ("logistic", "lactate", -1),
        ("logistic", "charlson", 9999),
        ("logistic", "base_excess", -9999),
        ("equation", "age", 25_000),
        ("points", "charlson", 9999),
        ("mean", "charlson", -9),
        ("pipeline", "age", -70),
    ],
)
def test_impossible_value_gets_no_score(models, model, name, value):
    result = predict_row(models[model], **{name: value})
    assert (result["score"], result["reason_1"]) == (None, None)
    assert result["reason"] == f"{name} is far outside its range in the study"
    assert result["out_of_range"] == name


@pytest.mark.parametrize(
    ("model", "name", "value", "is_scored"),
    [
        ("logistic", "age", -70, False),
        ("logistic", "age", 999, False),
        ("logistic", "charlson", 9999, False),
        ("points", "charlson", 9999, False),
        ("mean", "charlson", -9, False),
        ("logistic", "age", 112, True),
        ("logistic", "base_excess", -35, True),
        ("points", "charlson", 30, True),
    ],
)
def test_model_without_ranges_applies_known_limits(models, model, name, value, is_scored):
    card = models[model].card.model_copy(update={"ranges": {}})
    result = predict_row(replace(models[model], card=card), **{name: value})
    assert (result["score"] is not None) == is_scored
    assert result["out_of_range"] == (None if is_scored else name)


def test_known_limits_do_not_apply_to_rescaled_columns():
    table = TABLE.with_columns(pl.col("age", "charlson") - pl.col("age", "charlson").mean())
    model = run_study(table, {"risk": {"kind": "logistic"}}).models["risk"]
    without_ranges = replace(model, card=model.card.model_copy(update={"ranges": {}}))
    assert without_ranges.predict(table)["score"].null_count() == 0


@pytest.mark.parametrize(
    ("name", "expected"),
    [("AgeAtAdmission", (0, 125)), ("ageyrs", (0, 125)), ("age_days", None), ("stage", None)],
)
def test_age_limits_apply_to_names_of_ages_in_years(name, expected):
    assert get_known_limits(name, 60) == expected


def test_empty_row_gets_no_score(models):
    result = predict_row(models["logistic"], **dict.fromkeys(ROW))
    assert (result["score"], result["reason"]) == (None, "every input of the model is missing")
    assert result["imputed"] is None


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, (None, None, None)),
        ({"lactate": None}, ("lactate", None, None)),  # a tenth of the training rows lack it
        ({"age": None, "unit": None}, ("age, unit", None, None)),
        (
            {"age": 112, "lactate": 28, "base_excess": -35},
            (None, "age, lactate, base_excess", None),
        ),
        ({"age": 0, "charlson": None, "unit": "Burns"}, ("charlson", "age", "unit")),
    ],
)
def test_unusual_inputs_are_scored_and_named(models, changes, expected):
    result = predict_row(models["logistic"], **changes)
    assert 0 < result["score"] < 1
    assert (result["imputed"], result["out_of_range"], result["unseen"]) == expected


@given(st.lists(st.sampled_from([None, -70.0, 1e308, 45.0, 115.0]), min_size=2, max_size=5))
def test_row_result_does_not_depend_on_other_rows(models, ages):
    rows = pl.DataFrame([ROW | {"age": age} for age in ages], TABLE[list(ROW)].schema)
    together = models["logistic"].predict(rows, reasons=1).rows(named=True)
    assert together == [pytest.approx(predict_row(models["logistic"], age=age)) for age in ages]


def test_held_out_rows_get_their_study_scores_and_extremes_stay_private(tmp_path):
    table = TABLE.clone()
    table[3, "lactate"] = 31.4159
    table[4, "charlson"] = 640.0
    table[390, "lactate"] = 87_340.0
    table[391, "lactate"] = -0.4
    for name in ROW:
        table[392, name] = None
    evaluation = run_study(table, {"risk": {"kind": "logistic"}}, tmp_path / "out")
    held_out = evaluation.predictions.table.sort("row")
    scores = wardlight.predict(tmp_path / "out/private/models/risk", table[300:])
    assert scores["score"].to_list() == pytest.approx(held_out["score"].to_list())
    assert scores["reason"].to_list() == held_out["reason"].to_list()
    assert scores["score"].is_null().arg_true().to_list() == [92]
    assert scores["out_of_range"][90:92].to_list() == ["lactate", "lactate"]
    model = evaluation.models["risk"]
    assert predict_row(model, lactate=-7)["score"] is None
    assert predict_row(model, charlson=99)["out_of_range"] == "charlson"
    for file in (tmp_path / "out").rglob("*.*"):
        if "private" not in file.relative_to(tmp_path).parts or file.name == "card.json":
            assert b"31.4159" not in file.read_bytes()
            assert b"87340.0" not in file.read_bytes()


def test_real_extremes_are_scored_by_a_model_of_few_rows(shared):
    table = pl.read_csv(shared / "data/rhc/rhc.csv.gz", infer_schema=False)
    inputs = ["age", "meanbp1", "hrt1", "wblc1", "crea1", "bili1", "pafi1", "sod1", "alb1", "ph1"]
    study = {
        "data": table.head(250),
        "task": {"outcome": "dth30", "event": "Yes", "patient": "ptid", "inputs": inputs},
        "split": {"kind": "random"},
        "models": {"risk": {"kind": "logistic"}},
        "audit": {"resamples": 50},
    }
    scores = wardlight.run(study).models["risk"].predict(table)
    unscored = table.filter(scores["score"].is_null())
    assert [float(albumin) for albumin in unscored["alb1"]] == [29]  # in g/dL, a recording error
    assert scores["out_of_range"].count() > 100
