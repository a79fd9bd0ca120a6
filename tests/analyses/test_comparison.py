import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.multitest import multipletests

from tests.audits import analysed, one, risks, rows


def test_a_model_against_itself_is_a_tie():
    truth, risk = risks(np.random.default_rng(0), 500)
    pair = rows(analysed(truth, {"a": risk, "b": risk}), versus="b")
    area = one(pair, versus="b", metric="auroc")
    assert (area["estimate"], area["p_value"]) == (0, 1)
    assert one(pair, versus="b", metric="bayes_factor")["estimate"] == 1
    assert set(pair["p_value"].drop_nulls()) == {1}


def test_a_clean_sweep_is_a_bound_and_not_infinity():
    rng = np.random.default_rng(1)
    truth, risk = risks(rng, 2000)
    results = analysed(truth, {"good": risk, "noise": rng.random(2000)})
    ratio = one(results, versus="noise", metric="bayes_factor")
    assert ratio["estimate"] == 256
    assert ratio["note"].startswith("a bound")


def test_models_are_compared_on_the_rows_that_both_scored():
    rng = np.random.default_rng(2)
    truth, risk = risks(rng, 900)
    first, second = risk.copy(), rng.random(900)
    first[:100], second[-200:] = np.nan, np.nan
    area = one(analysed(truth, {"a": first, "b": second}), versus="b", metric="auroc")
    both = slice(100, 700)
    lead = roc_auc_score(truth[both], first[both]) - roc_auc_score(truth[both], second[both])
    assert (area["estimate"], area["n"]) == (pytest.approx(lead), 600)


def test_models_with_no_shared_row_are_not_compared():
    truth, risk = risks(np.random.default_rng(3), 200)
    early = np.arange(200) < 100
    scores = {"a": np.where(early, risk, np.nan), "b": np.where(early, np.nan, risk)}
    area = one(analysed(truth, scores), versus="b", metric="auroc")
    assert (area["estimate"], area["note"]) == (None, "no scored rows")


def test_holm_covers_all_pairs():
    rng = np.random.default_rng(4)
    truth, risk = risks(rng, 600)
    scores = {f"m{k}": np.clip(risk + rng.normal(0, k / 30, 600), 0, 1) for k in range(5)}
    areas = analysed(truth, scores).filter(analysis="comparison", metric="auroc")
    assert len(areas) == 10
    assert areas["p_adjusted"].to_numpy() == pytest.approx(
        multipletests(areas["p_value"], method="holm")[1]
    )


def test_gaps_between_groups_are_compared_too():
    rng = np.random.default_rng(5)
    truth, risk = risks(rng, 4000)
    group = rng.choice(["large", "small"], 4000, p=[0.7, 0.3])
    scores = {"even": risk, "uneven": np.where(group == "small", risk / 3, risk)}
    results = analysed(truth, scores, {"g": group}, thresholds=[0.2])
    where = {"group": "small", "reference": "large", "metric": "sensitivity"}
    even, uneven = (one(results, model=model, **where)["estimate"] for model in scores)
    between = one(results, versus="uneven", **where)
    assert between["estimate"] == pytest.approx(even - uneven)
    assert between["p_adjusted"] < 0.001


def test_the_published_procedure_runs_only_on_request_and_overstates():
    rng = np.random.default_rng(6)
    truth, risk = risks(rng, 1500)
    scores = {name: np.clip(risk + rng.normal(0, 0.1, 1500), 0.001, 0.999) for name in "ab"}
    assert rows(analysed(truth, scores), analysis="as_published").is_empty()

    results = analysed(truth, scores, as_published=True)
    published = results.filter(analysis="as_published")
    assert published["note"].str.contains("overstates significance").all()
    a, b = (one(published, model=name, metric="auroc") for name in "ab")
    welch = stats.ttest_ind_from_stats(
        *(a["estimate"], a["se"] * 30**0.5, 30, b["estimate"], b["se"] * 30**0.5, 30),
        equal_var=False,
        alternative="greater",
    )
    assert one(published, versus="b", metric="auroc")["p_value"] == pytest.approx(
        welch.pvalue, 1e-3
    )
    assert a["se"] < one(results, analysis="performance", model="a", metric="auroc")["se"] / 3
    curve = published.filter(model="a", metric="averaged_roc_curve")
    assert np.trapezoid(curve["estimate"], curve["x"]) == pytest.approx(a["estimate"], abs=0.015)
    assert published.filter(pl.col("metric") == "auroc_anova")["p_value"].is_not_null().all()


def test_two_perfect_models_are_not_certain_to_stay_equal():
    truth, score = np.arange(40) < 20, np.linspace(0.9, 0.1, 40)
    area = one(analysed(truth, {"a": score, "b": score**2}), versus="b", metric="auroc")
    assert area["lower"] < -0.05 < 0.05 < area["upper"]
