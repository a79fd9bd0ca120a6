"""Discrimination under cross-validation, and summaries over held-out sites."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import wardlight
from tests.audits import one, risks
from tests.reference import compute_within_fold_auroc

pytestmark = pytest.mark.usefixtures("no_figures")

LOGISTIC = {"kind": "logistic", "splines": False, "penalty": 1}
SCORE = {"kind": "column", "column": "score"}


def run_study(table, models, split, task=(), **sections):
    return wardlight.run(
        {
            "data": table,
            "task": {"outcome": "event", "patient": "none", **dict(task)},
            "split": split,
            "models": models,
            "audit": {"resamples": 100, "by": "sex", "min_cell": 0},
            **sections,
        }
    )


@pytest.fixture(scope="module")
def recalibrated():
    rng = np.random.default_rng(1)
    truth, risk = risks(rng, 300)
    table = pl.DataFrame(
        {
            "event": truth,
            "score": risk,
            "sex": rng.choice(["F", "M"], 300),
            "doctor": truth ^ (rng.random(300) < 0.3),
        }
    )
    models = {"raw": SCORE, "mapped": SCORE | {"recalibrate": "logistic"}}
    return run_study(
        table, models, {"kind": "cv", "folds": 10}, experiments={"clinicians": "doctor"}
    )


def test_monotone_recalibration_changes_no_discrimination_estimate(recalibrated):
    is_discrimination = pl.col("metric").is_in(["auroc", "auprc", "sensitivity_gain"])
    results = recalibrated.results.filter(is_discrimination)
    estimates = results.filter(pl.col("versus").is_null())
    raw, mapped = (
        estimates.filter(model=model).select("estimate", "lower", "upper").to_numpy()
        for model in ("raw", "mapped")
    )
    assert {"performance", "subgroup", "clinicians"} <= set(estimates["analysis"])
    np.testing.assert_allclose(mapped, raw, atol=1e-6)
    assert results.filter(analysis="comparison")["estimate"].abs().max() < 1e-9
    assert not any("better than" in finding.headline for finding in recalibrated.findings)


@pytest.mark.parametrize("fold_count", [3, 15])
def test_recalibrating_a_fitted_model_changes_no_discrimination_estimate(fold_count):
    models = {"raw": LOGISTIC, "mapped": LOGISTIC | {"recalibrate": "logistic"}}
    split = {"kind": "cv", "folds": fold_count}
    results = run_study(make_sites([200]), models, split, {"inputs": ["marker"]}).results
    differences = results.filter(pl.col("metric").is_in(["auroc", "auprc"]), analysis="comparison")
    assert differences["estimate"].abs().max() < 1e-9


@pytest.mark.parametrize("has_fixed_score", [False, True])
def test_fitted_model_is_ranked_within_folds_and_fixed_score_over_all_rows(has_fixed_score):
    table = make_sites([200]).with_columns(noisy=pl.col("marker") + pl.int_range(200) % 3)
    models = {"fitted": LOGISTIC} | ({"fixed": SCORE} if has_fixed_score else {})
    evaluation = run_study(table, models, {"kind": "cv"}, {"inputs": ["noisy"]})

    def compute_expected(model):
        scored = evaluation.predictions.table.filter(model=model).sort("row")
        return compute_within_fold_auroc(table["event"], scored["score"], scored["fold"])

    def get_auroc(analysis, model, versus=None):
        where = {"analysis": analysis, "model": model, "versus": versus, "metric": "auroc"}
        return one(evaluation.results, **where)["estimate"]

    assert get_auroc("performance", "fitted") == pytest.approx(compute_expected("fitted"))
    if has_fixed_score:
        pooled = roc_auc_score(table["event"], table["score"])
        assert get_auroc("performance", "fixed") == pytest.approx(pooled)
        difference = compute_expected("fitted") - compute_expected("fixed")
        assert get_auroc("comparison", "fitted", "fixed") == pytest.approx(difference)


def make_sites(site_sizes, seed=0):
    """Sites with one true slope. The mean risk differs by site, but the event rate does not."""
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(site_sizes)), site_sizes)
    truth, risk = risks(rng, len(site))
    shift = np.linspace(-1.5, 1.5, len(site_sizes))[site]
    return pl.DataFrame(
        {
            "event": truth,
            "marker": logit(risk) + shift,
            "score": expit(logit(risk) + shift),
            "hospital": [f"H{index}" for index in site],
            "sex": rng.choice(["F", "M"], len(site)),
        }
    )


def run_site_study(table, models):
    return run_study(table, models, {"kind": "site"}, {"site": "hospital", "inputs": ["marker"]})


@pytest.fixture(scope="module")
def site_study():
    return run_site_study(make_sites([900] * 5), {"vendor": SCORE, "local": LOGISTIC})


@pytest.mark.parametrize("metric", ["auroc", "oe_ratio", "calibration_slope"])
def test_site_summary_equals_pool_of_separate_audits(site_study, separate_audits, metric):
    where = {"analysis": "performance", "metric": metric}
    expected = one(separate_audits, split="(pooled)", **where)
    actual = one(site_study.results, split="cv", model="vendor", **where)
    assert actual["estimate"] == pytest.approx(expected["estimate"], abs=0.003)
    for column in ("lower", "upper", "prediction_lower", "prediction_upper"):
        assert actual[column] == pytest.approx(expected[column], rel=0.02)


@pytest.fixture(scope="module")
def separate_audits():
    audits = {
        name: wardlight.audit(rows, outcome="event", score="score", patient="none", resamples=500)
        for (name,), rows in make_sites([900] * 5).group_by("hospital")
    }
    return wardlight.pool(audits).results


def test_site_shifts_raise_no_slope_finding_overall_or_in_a_group(site_study):
    slopes = site_study.results.filter(
        pl.col("attribute").ne_missing("site"),
        pl.col("reference").is_null() & pl.col("versus").is_null(),
        split="cv",
        model="vendor",
        metric="calibration_slope",
    )
    assert slopes["estimate"].to_list() == pytest.approx([1, 1, 1], abs=0.12)
    assert "beyond" not in slopes["verdict"]
    assert any("At a new site, expect of “local”" in each.text for each in site_study.findings)
    assert "random-effects" in site_study.report.html


def test_models_with_one_ranking_at_each_site_do_not_differ(site_study):
    difference = one(site_study.results, analysis="comparison", versus="local", metric="auroc")
    assert difference["estimate"] == pytest.approx(0, abs=1e-4)
    assert difference["p_value"] > 0.05


def test_small_sites_are_merged_and_not_dropped():
    table = make_sites([400, 400, *[6] * 40]).with_columns(score=expit(pl.col("marker") * 0 - 1.2))
    results = run_site_study(table, {"constant": SCORE}).results
    ratio = one(results, analysis="performance", split="cv", metric="oe_ratio")
    assert ratio["prediction_lower"] is not None
    assert ratio["estimate"] == pytest.approx(table["event"].mean() / expit(-1.2), rel=0.03)


@pytest.mark.parametrize("site_sizes", [[30] * 60, [500, 500, *[30] * 25]])
def test_sites_are_not_selected_by_their_own_event_counts(site_sizes):
    table = make_sites(site_sizes)
    table = table.with_columns(score=pl.col("event").mean())
    results = run_site_study(table, {"calibrated": SCORE}).results
    ratio = one(results, analysis="performance", split="cv", metric="oe_ratio")
    assert ratio["estimate"] == pytest.approx(1, abs=0.03)


def test_group_miscalibration_is_found_with_two_sites():
    rng = np.random.default_rng(0)
    truth, risk = risks(rng, 4000)
    sex = rng.choice(["F", "M"], 4000)
    table = pl.DataFrame(
        {
            "event": truth,
            "marker": risk,
            "score": np.where(sex == "F", 0.6 * risk, risk),
            "hospital": rng.choice(["north", "south"], 4000),
            "sex": sex,
        }
    )
    evaluation = run_site_study(table, {"vendor": SCORE})
    gaps = evaluation.results.filter(attribute="sex", metric="oe_ratio").drop_nulls("reference")
    assert gaps["verdict"].to_list() == ["beyond"]
    assert any(each.severity == "serious" and "sex" in each.text for each in evaluation.findings)
    assert not any("large enough" in each.headline for each in evaluation.findings)


def test_two_good_sites_are_not_reported_as_chance():
    table = make_sites([150, 150])
    findings = run_site_study(table, {"vendor": SCORE}).findings
    assert not any("better than chance" in finding.headline for finding in findings)


def test_auroc_of_one_at_every_site_is_summarized_as_one():
    table = make_sites([100] * 3).with_columns(score=0.1 + 0.8 * pl.col("event"))
    results = run_site_study(table, {"perfect": SCORE}).results
    assert one(results, analysis="performance", split="cv", metric="auroc")["estimate"] == 1


def test_named_test_sites_share_one_model_and_are_not_stratified():
    table = make_sites([200] * 3)
    split = {"kind": "site", "test": ["H0", "H2"]}
    results = run_study(table, {"vendor": SCORE}, split, {"site": "hospital"}).results
    tested = table.filter(pl.col("hospital") != "H1")
    result = one(results, analysis="performance", split="test", metric="auroc")
    assert result["estimate"] == pytest.approx(roc_auc_score(tested["event"], tested["score"]))
