from datetime import datetime

import numpy as np
import polars as pl
import pytest

import wardlight
from tests.ehr.building import events
from tests.experiments.wards import QUICK, audited, covers, one, ward
from wardlight import InputError
from wardlight.stats.causal import e_value, partner


@pytest.fixture(scope="module")
def unequal():
    table = ward(20_000, effects=(-0.2, -1.2))
    return table, audited(table, benefit="benefit", threshold=0.05)


def test_effects_by_group_are_found_despite_confounding(unequal):
    table, evaluation = unequal
    assert covers(one(evaluation, "treatment", "risk_difference"), -table["benefit"].mean())
    for (group,), rows in table.group_by("group"):
        assert covers(
            one(evaluation, "treatment", "risk_difference", group=group), -rows["benefit"].mean()
        )
    for scale in ("difference", "ratio"):
        assert (
            one(evaluation, "treatment", "heterogeneity", attribute="group", stratum=scale)[
                "p_adjusted"
            ]
            < 0.001
        )
    assert "differs by group" in repr(evaluation)
    before, after = (
        one(evaluation, "treatment_diagnostics", "balance", feature="severity", stratum=s)
        for s in ("before", "after")
    )
    assert before["estimate"] > 0.5 > 0.05 > after["estimate"]


def test_the_bootstrap_agrees_with_the_influence_function(unequal):
    for metric in ("risk_difference", "risk_ratio"):
        first, second = (
            one(unequal[1], each, metric, group="b")
            for each in ("treatment", "treatment_bootstrap")
        )
        for end in ("estimate", "lower", "upper"):
            assert second[end] == pytest.approx(first[end], abs=0.4 * first["se"])


def test_the_report_draws_everything_and_neither_prescribes_nor_accuses(unequal):
    html = unequal[1].report.html
    for title in (
        "Overlap",
        "Balance",
        "Effects by group",
        "What would erase a difference",
        "The Pareto frontier",
    ):
        assert f'aria-label="{title}"' in html
    assert "criteria side by side" in html
    assert "Performance" not in html
    assert not any(word in repr(unequal[1]).lower() for word in ("bias", "should be treated"))


def test_e_values_are_vanderweele_and_dings(unequal):
    assert (e_value(3.9), e_value(1 / 1.8)) == pytest.approx((7.26, 3.0), abs=0.005)
    with_outcome = partner(1.5, np.array([2.0, 5.0]))
    assert np.array([2, 5]) * with_outcome / (np.array([2, 5]) + with_outcome - 1) == pytest.approx(
        1.5
    )
    evaluation, between = unequal[1], {"group": "b", "reference": "a"}
    factor = one(evaluation, "treatment", "bias_factor", stratum="difference", **between)[
        "estimate"
    ]
    treated, control = (
        one(evaluation, "treatment", f"risk_if_{arm}", group="b")["estimate"]
        for arm in ("treated", "control")
    )
    assert treated * factor - control == pytest.approx(
        one(evaluation, "treatment", "risk_difference", group="a")["estimate"]
    )


def test_a_system_that_knows_the_benefit_is_calibrated_and_one_that_halves_it_is_not(unequal):
    table, evaluation = unequal
    assert covers(one(evaluation, "recommendation", "benefit_error", group="b"), 0)
    assert covers(one(evaluation, "recommendation", "benefit_slope"), 1)
    parity = one(evaluation, "recommendation", "flag_rate", group="b", reference="a")
    rates = table.group_by("group").agg((pl.col("benefit") > 0.05).mean()).sort("group")["benefit"]
    assert (parity["estimate"], parity["verdict"]) == (pytest.approx(rates[1] - rates[0]), "beyond")
    halved = audited(table.with_columns(pl.col("benefit") / 2), benefit="benefit")
    assert one(halved, "recommendation", "benefit_error", group="b")["upper"] < -0.04


def test_matched_pairs_tell_case_mix_from_unlike_advice():
    table = ward(30_000).with_columns(pl.col("severity") + 0.6 * (pl.col("group") == "b"))
    for shift, verdict in ((0, "within"), (0.6, "beyond")):
        advised = pl.col("severity") - shift * (pl.col("group") == "b") > 0.5
        evaluation = audited(table.with_columns(advice=advised), recommendation="advice")
        between = {"group": "b", "reference": "a"}
        assert (
            one(evaluation, "recommendation", "individual_fairness", **between)["verdict"]
            == verdict
        )
        assert one(evaluation, "recommendation", "flag_rate", **between)["verdict"] != verdict


def test_the_frontier_matches_what_the_best_allocations_would_truly_give():
    table = ward(40_000, effects=(-1, -1))
    points = audited(table, frontier={"budget": 0.3}).results.filter(
        analysis="frontier", metric="risk"
    )
    for point in points.drop_nulls("threshold").rows(named=True):
        rows = table.filter(group=point["group"])
        share = point["threshold"] if point["group"] == "a" else 1 - point["threshold"]
        untreated = (1 / (1 + np.exp(1.5 - rows["severity"]))).mean()
        best = untreated - rows["benefit"].top_k(round(share * 0.3 * len(table))).sum() / len(rows)
        assert point["estimate"] == pytest.approx(best, abs=3.5 * point["se"])
    now = points.filter(stratum="current practice", group="a")["estimate"].item()
    assert now == pytest.approx(table.filter(group="a")["died"].mean())


def test_one_odds_ratio_raises_no_alarm_on_the_ratio_scale():
    evaluation = audited(ward(60_000, baseline=(-3.6, -2.6)))
    difference, ratio = (
        one(evaluation, "treatment", "heterogeneity", attribute="group", stratum=s)
        for s in ("difference", "ratio")
    )
    assert difference["p_adjusted"] < 0.05 < ratio["p_adjusted"]
    assert "One relative effect" in repr(evaluation)


@pytest.mark.parametrize("models", [QUICK, {"propensity": {"kind": "boosted"}}])
def test_without_overlap_there_is_no_answer(models):
    found = one(
        audited(ward(600, steepness=1e6), folds=2, **models), "treatment", "risk_difference"
    )
    assert found["estimate"] is None
    assert found["note"].startswith("not estimable")


def test_copies_of_a_patient_narrow_nothing():
    table = ward(2000).with_row_index("patient_id")
    once, thrice = (
        one(
            audited(
                pl.concat([table] * copies), task={"patient": "patient_id", "duplicates": "keep"}
            ),
            "treatment",
            "risk_difference",
        )
        for copies in (1, 3)
    )
    assert thrice["se"] == pytest.approx(once["se"], rel=0.05)


def test_small_groups_are_withheld_and_the_papers_preset_runs():
    table = ward(3000).with_columns(
        pl.when(pl.int_range(pl.len()) < 70).then(pl.lit("c")).otherwise("group").alias("group")
    )
    treatment = {
        "column": "drug",
        "control": "no",
        "covariates": "severity",
        "preset": "paper",
        "folds": 2,
    }
    study = {
        "data": table,
        "task": {"outcome": "died", "patient": "none"},
        "audit": {"by": "group"},
    }
    evaluation = wardlight.run(study | {"treatment": treatment})
    assert "fitted for each group" in evaluation.report.context.treatment
    assert covers(one(evaluation, "treatment", "risk_difference"), -table["benefit"].mean())
    assert evaluation.results.filter(analysis="treatment", group="c")["estimate"].is_null().all()


def test_the_treatment_is_no_input_of_a_prediction_model():
    treatment = {"column": "drug", "control": "no", "benefit": "benefit", **QUICK}
    study = {
        "data": ward(1000),
        "task": {"outcome": "died", "patient": "none"},
        "treatment": treatment,
    }
    evaluation = wardlight.run(study | {"models": {"m": {"kind": "logistic"}}})
    assert evaluation.predictions.models["m"].inputs == ("severity", "group")
    assert "Covariates: severity, group." in evaluation.report.html


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"time": "given", "measured": {"severity": "scored"}}, "after treatment began"),
        ({"control": "none"}, "no row has 'none'"),
        ({"column": "severity", "covariates": ["benefit"]}, "needs 2 to 8"),
        ({"covariates": ["drug"]}, "because it is the treatment"),
        ({"benefit": "severity", "covariates": ["group"]}, "between -1 and 1"),
        ({"frontier": {"attribute": "race"}}, "not audited"),
        ({"outcome": {"kind": "column", "column": "benefit"}}, "kinds that learn"),
    ],
)
def test_mistakes_get_a_clear_message(changes, message):
    table = ward(300).with_columns(given=datetime(2020, 1, 1, 8), scored=datetime(2020, 1, 1, 9))
    with pytest.raises(InputError, match=message):
        audited(table, **changes)


def test_in_a_record_treatment_is_what_starts_in_the_window():
    stay = "{0} 2020-01-01T08:00 HOSPITAL_ADMISSION - v\n"
    stay += "{0} {1} HOSPITAL_DISCHARGE//{2} - v\n{0} {3} - v"
    stays = [
        ("2020-01-09T08:00", "HOME", "2020-01-02T20:00 VENT"),
        ("2020-01-09T08:00", "HOME", "2020-01-02T20:00 OXYGEN"),
        ("2020-01-09T08:00", "DIED", "2020-01-05T20:00 VENT"),
        ("2020-01-09T08:00", "HOME", "2020-01-01T20:00 VENT"),
        ("2020-01-02T20:00", "DIED", "2020-01-01T20:00 OXYGEN"),
        ("2020-01-02T20:00", "HOME", "2020-01-01T20:00 OXYGEN"),
    ]
    study = {
        "data": {
            "format": "events",
            "path": events("\n".join(stay.format(i, *s) for i, s in enumerate(stays))),
        },
        "task": {"name": "inpatient-mortality", "after": "24 hours"},
        "treatment": {"levels": {"high": "VENT", "low": "OXYGEN"}, "control": "neither"},
    }
    cohort = wardlight.build_cohort(study)
    found = cohort.rows.select(
        "patient", pl.coalesce("treatment", cohort.measures["why no treatment"])
    )
    assert [text.split(" before")[0] for text in found.sort("patient")["treatment"]] == [
        *("high", "low", "neither", "Already had high treatment"),
        *("Had the outcome", "Left or died, without the outcome,"),
    ]


@pytest.mark.slow
def test_the_synthetic_hospital_supports_the_eicu_study(tmp_path):
    wardlight.synthesize(tmp_path, patients=20_000, parquet=True, notes=False)
    evaluation = wardlight.run(
        {
            "data": {"format": "omop", "path": tmp_path},
            "task": {"name": "icu-mortality", "history": "none", "inputs": ["age", "charlson"]},
            "audit": {"by": ["race"], "severity": "severity", "as_published": True},
            "treatment": {"levels": "intensity", "control": "conservative", **QUICK},
        }
    )
    found = one(evaluation, "treatment", "risk_ratio", contrast="intensive")
    assert covers(found, np.exp(-0.5))
    access = one(
        evaluation,
        "severity",
        "risk_difference",
        group="Black",
        reference="White",
        stratum="standardised",
        outcome="treatment rate",
    )
    assert access["estimate"] < 0


def first(rows, column, value):
    return (
        pl.when(pl.int_range(pl.len()) < rows).then(pl.lit(value)).otherwise(column).alias(column)
    )


@pytest.mark.parametrize("rows", [4, 15])
def test_a_rare_level_does_not_lift_the_need_for_overlap(rows):
    evaluation = audited(ward(3000, steepness=6).with_columns(first(rows, "drug", "z")))
    assert one(evaluation, "treatment", "risk_difference", contrast="yes")["estimate"] is None
    assert ("z" in evaluation.results["contrast"]) == (rows > 10)


def test_a_lone_patients_figures_cannot_be_had_by_subtraction():
    results = audited(ward(1200).with_columns(first(1, "group", "c")), benefit="benefit").results
    for metric in ("predicted_benefit", "risk_if_control", "flag_rate"):
        shown = results.filter(pl.col("reference").is_null(), metric=metric, attribute="group")
        assert shown["estimate"].count() < 2


def test_current_practice_keeps_what_the_report_withholds():
    table = ward(1200).with_columns(first(60, "group", "c"), first(57, "died", 0))
    results = audited(table).results
    assert results.filter(metric="outcome_rate", group="b")["estimate"].item() is None
    assert results.filter(stratum="current practice", group="b")["estimate"].item() is None


def test_recommendation_rates_cover_the_rows_without_a_treatment():
    table = ward(1200).with_columns(first(1, "drug", None), advice=pl.col("severity") > 0)
    found = one(audited(table, recommendation="advice"), "recommendation", "flag_rate")
    assert found["estimate"] == pytest.approx(table["advice"].mean())


@pytest.mark.parametrize(
    ("levels", "advice", "share"),
    [
        (["none", "high", "low"], ["none", "high", "low", "low"], 0.25),
        (["none", "high", "low"], ["none", "low", "low", "low"], 0),
        (["1", "2", "2"], ["0", "0", "0", "1"], 0.25),
    ],
)
def test_a_recommendation_is_of_one_level(levels, advice, share):
    table = ward(1200).with_columns(drug=pl.Series(levels * 400), advice=pl.Series(advice * 300))
    evaluation = audited(table, control=levels[0], recommendation="advice")
    assert one(evaluation, "recommendation", "flag_rate")["estimate"] == pytest.approx(share)
