"""NYUTron's experiments, on tables with planted answers."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_curve

import wardlight
from tests.models.wards import noted
from tests.reference import compute_within_fold_auroc

TABLE = noted(2000).drop("risk", "destination")
SIMPLE = {"kind": "logistic", "penalty": 1, "splines": False}


def run(experiments, table=TABLE, split="random", models=None, **task):
    return wardlight.run(
        {
            "data": table,
            "task": {
                "outcome": "event",
                "patient": "patient",
                "time": "time",
                "horizon": "1 day",
                **task,
            },
            "split": {"kind": split},
            "models": models or {"m": SIMPLE},
            "experiments": experiments,
            "audit": {"resamples": 100},
        }
    )


def areas(evaluation, analysis, **where):
    rows = evaluation.exact_results.filter(analysis=analysis, metric="auroc", **where)
    return dict(rows["stratum", "estimate"].rows())


def reversed_where(condition):
    """Age predicts the other way round in these rows."""
    age = pl.when(condition).then(130 - pl.col("age")).otherwise("age")
    return TABLE.select("patient", "time", "event", age=age)


def test_learning_curves_train_on_just_so_many_rows(monkeypatch):
    from wardlight.models.tabular.logistic import Logistic

    seen, learn = [], Logistic.learn
    monkeypatch.setattr(
        Logistic, "learn", lambda m, rows: seen.append(rows.cohort) or learn(m, rows)
    )
    models = {"m": SIMPLE, "equation": {"kind": "coefficients", "terms": {"age": 0.01}}}
    evaluation = run({"learning_curve": [200, 20]}, models=models)
    whole, small, large = seen
    assert [len(cohort) for cohort in seen] == [1600, 20, 200]
    assert set(small.rows["row"]) < set(large.rows["row"]) < set(whole.rows["row"])
    assert large.truth["event"].mean() == pytest.approx(whole.truth["event"].mean(), abs=0.02)
    curve = areas(evaluation, "learning_curve", model="m")
    assert curve["20"] < curve["all"]
    assert not areas(evaluation, "learning_curve", model="equation")
    assert "Learning curves" in evaluation.report.html


def test_too_little_data_is_a_reason_and_does_not_stop_the_run():
    table = TABLE.with_columns(pl.when(pl.int_range(2000) % 12 == 0).then("note"))
    evaluation = run({"learning_curve": 10}, table, models={"m": {"kind": "tfidf"}}, text="note")
    assert evaluation.results.filter(stratum="10")["note"].item() == "too little data to fit it"


def test_cutting_a_note_loses_what_comes_late():
    table = TABLE.with_columns(note="Seen  today\nin clinic. " * 5 + pl.col("note"))
    evaluation = run(
        {"note_length": [20, 100]}, table, models={"t": {"kind": "tfidf"}, "m": SIMPLE}, text="note"
    )
    cut = areas(evaluation, "note_length")
    assert (cut["20"], cut["100"]) == (0.5, cut["whole"])
    assert cut["whole"] > 0.9
    assert "cut short" in evaluation.report.html


def test_a_planted_drift_shows_in_the_temporal_test_alone():
    evaluation = run(
        {"random_test": True, "months": True}, reversed_where(pl.int_range(2000) > 1600), "temporal"
    )
    found = areas(evaluation, "periods")
    assert found["temporal"] < 0.5 < 0.7 < found["random"]
    assert "does worse in the later period" in repr(evaluation)
    months = evaluation.results.filter(analysis="subgroup", attribute="calendar month")["group"]
    assert {"06 June", "07 July"} <= set(months)
    assert "Temporal minus random" in evaluation.report.html


def test_each_site_is_best_served_by_its_own_model():
    table = reversed_where(pl.int_range(2000) % 2 == 0).with_columns(
        place=pl.Series(["a", "b"] * 1000)
    )
    evaluation = run({"sites": True}, table, "cv", site="place")
    for site, other in "ab", "ba":
        found = areas(evaluation, "sites", group=site)
        assert found[other] < 0.5 < 0.7 < found[site]
        assert found["(all sites)"] < found[site]
        own = (
            evaluation.predictions.variant(f"sites: {other}")
            .collect()
            .sort("row")
            .filter(table["place"] == site)
        )
        assert found[other] == pytest.approx(
            compute_within_fold_auroc(table.filter(place=site)["event"], own["score"], own["fold"])
        )
    assert evaluation.results.filter(analysis="sites", metric="auroc_change")["upper"].max() < 0
    assert "Trained at" in evaluation.report.html


def test_a_model_is_held_to_each_clinicians_specificity_on_their_cases():
    random = np.random.default_rng(0)
    guess = pl.col("event").xor(pl.Series(random.random(2000) < 0.3))
    table = TABLE.with_columns(
        doctor=pl.when(pl.int_range(2000) < 900).then(guess),
        few=pl.when(pl.int_range(2000) < 20).then(guess),
    )
    models = {"t": {"kind": "tfidf"}, "m": SIMPLE}
    evaluation = run({"clinicians": ["doctor", "few"]}, table, "cv", models, text="note")
    assert "doctor" not in evaluation.predictions.models["m"].inputs
    rows = evaluation.results.filter(analysis="clinicians", model="m")
    found, cases = dict(rows.filter(stratum="doctor")["metric", "estimate"].rows()), table[:900]
    percentile = ((pl.col("score").rank("min") - 1) / pl.len()).over("fold")
    ranks = evaluation.predictions.table.filter(model="m").sort("row").select(percentile)["score"]
    wasted, caught, _ = roc_curve(cases["event"], ranks[:900])
    assert found["clinician_sensitivity"] == pytest.approx(cases.filter("event")["doctor"].mean())
    assert found["sensitivity"] == pytest.approx(
        np.interp(1 + 1e-9 - found["clinician_specificity"], wasted, caught)
    )
    assert rows.filter(stratum="few")["estimate"].is_null().all()
    assert "“t” finds more events than “doctor”" in evaluation.report.html
    assert "than “few”" not in evaluation.report.html


@pytest.mark.parametrize(
    ("experiments", "message"),
    [
        ({"learning_curve": 5000}, "below the 1,600"),
        ({"note_length": 100}, "needs text"),
        ({"random_test": True}, "temporal"),
        ({"sites": True}, "2 to 12 sites"),
    ],
)
def test_an_experiment_that_cannot_run_is_refused(experiments, message):
    with pytest.raises(wardlight.InputError, match=message):
        run(experiments)


def test_a_few_rows_that_an_experiment_loses_change_no_headline_and_do_not_show():
    strange = (
        pl.when(pl.int_range(2000) < 4)
        .then(pl.format("w{} ", pl.int_range(2000)))
        .otherwise(pl.lit(""))
    )
    guess = pl.col("event").xor(pl.int_range(2000) % 3 == 0)
    calls = {
        name: pl.when(pl.int_range(2000) < rows).then(guess)
        for name, rows in (("a", 900), ("b", 901))
    }
    table = TABLE.with_columns(note=strange + pl.col("note"), **calls)
    results = run(
        {"note_length": 1, "clinicians": ["a", "b"]},
        table,
        "cv",
        {"t": {"kind": "tfidf"}},
        text="note",
    ).results
    assert set(results.filter(analysis="performance")["n"].drop_nulls()) == {2000}
    assert set(results.filter(analysis="note_length")["n"].drop_nulls()) == {1989}
    assert set(results.filter(analysis="clinicians")["n"].drop_nulls()) == {900}
