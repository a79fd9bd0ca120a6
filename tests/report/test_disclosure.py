"""What is withheld, case by case. tests/leaks searches whole reports."""

import numpy as np
import polars as pl

from tests.audits import analysed, one, risks
from wardlight.analyses.results import table
from wardlight.report.disclosure import public


def published(*data, **audit):
    return public(analysed(*data, **{"resamples": 50, **audit}), 11)


def test_a_tiny_group_costs_another_its_own_row_but_not_its_audit():
    truth, risk = risks(np.random.default_rng(0), 5003)
    results = published(truth, {"m": risk}, {"sex": np.repeat(["f", "m", "x"], [3000, 2000, 3])})
    for group in "m", "(rare values)":
        area = one(results, group=group, metric="auroc")
        assert (area["estimate"], area["n"], area["note"][:8]) == (None, None, "withheld")
    assert one(results, group="m + (rare values)", reference="f", metric="auroc")["n"] == 2003


def test_many_rows_of_a_few_patients_are_withheld():
    truth, risk = risks(np.random.default_rng(1), 900, base=0)
    patient = np.append(np.arange(800), np.repeat([800, 801], 50))
    ward = np.repeat(["a", "b", "c"], [500, 300, 100])
    results = published(truth, {"m": risk}, {"ward": ward}, None, patient)
    estimates = results.filter(group="(rare values)")["estimate"]
    assert estimates.null_count() == len(estimates) > 0


def test_a_serious_verdict_outlives_its_withheld_figures():
    rng = np.random.default_rng(2)
    truth, risk = risks(rng, 4000, base=0)
    group = np.repeat(["a", "b"], [3600, 400])
    score = np.where(group == "b", 0.01, risk)
    score[np.flatnonzero(truth)[-3:]] = 0.9
    results = published(truth, {"m": score}, {"g": group}, thresholds=[0.5])
    gap = one(results, group="b", reference="a", metric="sensitivity")
    assert (gap["estimate"], gap["verdict"]) == (None, "beyond")


def test_a_yes_or_no_score_with_few_misses_shows_no_metric():
    truth = np.arange(1000) < 100
    flag = 1.0 * ((np.arange(1000) > 2) & (np.arange(1000) < 300))
    results = published(truth, {"flag": flag})
    assert results.filter(analysis="performance")["estimate"].drop_nulls().is_empty()


def test_few_events_show_neither_in_counts_nor_in_the_default_threshold():
    results = published(np.arange(100) < 5, {"m": np.linspace(0.9, 0.01, 100)})
    shown = results.filter(pl.col("estimate").is_not_null())
    assert dict(shown.select("metric", "estimate").iter_rows()) == {
        **{"read": 100, "judged": 100, "patients": 100},
        "threshold": 0.11,
    }


def test_a_rare_value_of_an_input_is_never_named():
    truth, risk = risks(np.random.default_rng(3), 600)
    inputs = {"job": ["nurse"] * 400 + ["clerk"] * 197 + ["mayor"] * 3}
    assert "mayor" not in published(truth, {"m": risk}, None, inputs).write_csv()


def test_a_row_that_one_model_alone_scored_cannot_be_subtracted_out():
    truth, risk = risks(np.random.default_rng(4), 600)
    results = published(truth, {"a": risk, "b": np.append(np.nan, risk[1:] / 2)})
    assert set(results.filter(pl.col("model").is_not_null())["n"].drop_nulls()) == {599}
    assert [one(results, metric=name)["n"] for name in ("read", "excluded", "judged")] == [
        600,
        1,
        599,
    ]


def test_one_patients_many_events_or_measurements_are_withheld():
    patient = np.append(np.zeros(20, int), np.arange(1, 281))
    inputs = {"titre": np.where(patient == 0, 5000.0 + np.arange(300), np.nan)}
    results = published(patient == 0, {"m": np.linspace(0.9, 0.1, 300)}, None, inputs, patient)
    assert results.filter(pl.col("metric").is_in(["auroc", "mean"]))["estimate"].is_null().all()


def test_a_remark_on_a_few_records_keeps_its_words_and_loses_its_count():
    remark = {"analysis": "quality", "metric": "records", "method": "No date", "n": 3}
    assert public(table([remark]), 11)["method", "n"].row(0) == ("No date", None)
