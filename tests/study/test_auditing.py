import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import wardlight

ROW = pl.int_range(pl.len())
OPTIONS = {"outcome": "died", "score": "risk", "patient": "mrn", "resamples": 100, "min_cell": 0}


def audit(table, **options):
    return wardlight.audit(table, **OPTIONS | options)


def overall(evaluation, metric, **where):
    found = evaluation.results.filter(analysis="performance", metric=metric, **where)
    return found.row(0, named=True)


def test_a_model_is_named_after_its_column(stays):
    evaluation = audit(stays.to_pandas(), score=["risk", "marker"], threshold=0.3)
    for model in ("risk", "marker"):
        expected = roc_auc_score(stays["died"], stays[model])
        assert overall(evaluation, "auroc", model=model)["estimate"] == pytest.approx(expected)
    assert set(evaluation.results["split"]) == {"all"}
    assert evaluation.models == {}


def test_a_score_can_be_a_percentage_that_falls_with_risk(stays):
    survival = stays.with_columns(risk=100 * (1 - pl.col("risk")))
    turned = audit(survival, percent="risk", lower_is_riskier=["risk"])
    brier = ((stays["died"] - stays["risk"]) ** 2).mean()
    assert overall(turned, "brier")["estimate"] == pytest.approx(brier)


@pytest.mark.parametrize("intersect", ["sex, ward", ["sex", "ward"], [("sex", "ward")]])
def test_groups_can_be_crossed_and_given_a_reference(stays, intersect):
    results = audit(stays, intersect=intersect, reference="ward=3", categorical="ward").results
    assert results.filter(attribute="sex & ward")["group"].drop_nulls().n_unique() == 6
    assert set(results.filter(analysis="subgroup", attribute="ward")["reference"]) == {None, "3"}


def test_rows_can_be_excluded_and_numbers_banded(stays):
    results = audit(stays, exclude=["ward=1", "ward=3"], by="age", bands="age=50, 65").results
    assert results.filter(metric="judged")["n"].item() == (~stays["ward"].is_in([1, 3])).sum()
    groups = results.filter(attribute="age", metric="share")["group"].to_list()
    assert groups == ["under 50", "50 to under 65", "65 and over"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": "ward"}, "--exclude is written COLUMN=VALUE"),
        ({"by": "age", "bands": "age=50,old"}, "--bands should be .*number.*'old'"),
        ({"resamples": 3}, "--resamples should be .* 50, not 3"),
        ({"min_cell": -1}, "--min-cell should be"),
        ({"threshold": float("nan")}, "--threshold should be a finite number"),
        ({"percent": "rsk"}, "--percent takes a --score column.*Did you mean 'risk'"),
        ({"percent": "risk", "points": "risk"}, "either a percentage or points"),
        ({"reference": "F"}, "COLUMN=GROUP"),
        ({"intersect": "sex"}, "--intersect needs at least 2"),
        ({"on": "mrn"}, "give both"),
        ({"score": []}, "--score needs at least 1"),
        ({"score": "died"}, "'died' cannot be a score"),
        ({"treshold": 0.2}, "treshold"),
    ],
)
def test_a_bad_option_is_named(stays, options, message):
    with pytest.raises(wardlight.InputError, match=message):
        audit(stays, **options)


@settings(max_examples=3)
@given(seed=st.integers(0, 2**31), decimals=st.integers(1, 3))
def test_row_order_and_identifiers_change_nothing(stays, seed, decimals):
    table = stays.with_columns(pl.col("risk").round(decimals))
    relabelled = table.with_columns(pl.col("mrn").hash(seed).cast(pl.String))
    shuffled = relabelled.sample(fraction=1, shuffle=True, seed=seed)
    assert_frame_equal(audit(table, by="sex").results, audit(shuffled, by="sex").results)


@settings(max_examples=3)
@given(seed=st.integers(0, 2**31), copies=st.integers(2, 5))
def test_copying_rows_under_the_same_patient_narrows_no_interval(stays, seed, copies):
    def widths(table):
        results = audit(table, by="sex", threshold=0.3, duplicates="keep").results
        judged = results.filter(pl.col("analysis").is_in(["performance", "subgroup"]))
        return judged.select(
            "group", "reference", "metric", width=pl.col("upper") - pl.col("lower")
        )

    table = stays.sample(300, seed=seed)
    once, copied = widths(table), widths(pl.concat([table] * copies))
    assert once.drop("width").equals(copied.drop("width"))
    assert once["width"].count() > 30
    assert once.filter(copied["width"] < 0.99 * once["width"]).is_empty()


@pytest.mark.parametrize(
    ("change", "metric", "expected"),
    [
        ({"died": 0}, "auroc", None),
        ({"died": 1}, "specificity", None),
        ({"died": ROW == 0, "risk": 0.4 - ROW / 2000}, "auroc", 1.0),
        ({"risk": 0.2}, "auroc", 0.5),
        ({"risk": 0.2}, "calibration_slope", None),
        ({"risk": 0.9 - pl.col("died") / 2}, "auroc", 0.0),
        ({"risk": pl.col("risk") / 10}, "ppv", None),
        ({"risk": pl.col("risk") / 10}, "sensitivity", 0.0),
    ],
)
def test_degenerate_input_gives_an_honest_row(stays, change, metric, expected):
    evaluation = audit(stays.with_columns(**change), by="sex", threshold=0.5)
    row = overall(evaluation, metric)
    assert row["estimate"] == expected
    assert expected is not None or row["note"]
    assert evaluation.findings


def test_an_attribute_with_thousands_of_values_is_refused(stays):
    table = pl.concat([stays] * 20).with_columns(street=pl.format("s{}", ROW // 5))
    with pytest.raises(wardlight.InputError, match="'street' has 2,400 groups"):
        audit(table, by="street")


@pytest.mark.parametrize("text", ["", "mrn,died,risk\n"])
def test_an_empty_file_is_refused(tmp_path, text):
    (tmp_path / "empty.csv").write_text(text)
    with pytest.raises(wardlight.InputError, match=r"empty\.csv"):
        audit(tmp_path / "empty.csv")
