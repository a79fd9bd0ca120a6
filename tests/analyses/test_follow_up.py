"""Observation periods that end before the horizon, when `censoring` does not say what they mean."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from statsmodels.duration.survfunc import SurvfuncRight

import wardlight
from wardlight.report.pack.facts import Facts

pytestmark = pytest.mark.usefixtures("no_figures")

PATIENT_COUNT = 3000
HORIZON_DAYS = 180
EHR_PERIOD = 32817


def simulate_records(lost_share):
    """Return a study whose one model gives each patient's true risk, and the Kaplan-Meier rate."""
    rng = np.random.default_rng(4)
    risk = rng.uniform(0.2, 0.7, PATIENT_COUNT)
    death_day = np.ceil(rng.exponential(-HORIZON_DAYS / np.log1p(-risk)))
    is_lost = rng.random(PATIENT_COUNT) < lost_share
    last_day = np.where(is_lost, rng.integers(1, 90, PATIENT_COUNT), 400)
    has_died = death_day <= last_day
    followed_days = np.minimum(death_day, last_day)
    curve = SurvfuncRight(followed_days, has_died)
    expected_rate = 1 - curve.surv_prob[curve.surv_times <= HORIZON_DAYS][-1]

    start = pl.lit(date(2020, 1, 1))
    patients = pl.DataFrame({"risk": risk, "days": followed_days.astype(int), "died": has_died})
    patients = patients.with_row_index("person_id").with_columns(
        end=start + pl.duration(days="days")
    )
    tables = {
        "person": patients.select(
            "person_id", gender_concept_id=8507 + 25 * (pl.col("person_id") % 2), year_of_birth=1950
        ),
        "visit_occurrence": patients.select(
            "person_id",
            visit_occurrence_id="person_id",
            visit_concept_id=9202,
            visit_start_date=start,
            visit_end_date=start,
        ),
        "death": patients.filter("died").select("person_id", death_date="end"),
        "observation_period": patients.select(
            "person_id",
            observation_period_start_date=start,
            observation_period_end_date="end",
            period_type_concept_id=EHR_PERIOD,
        ),
    }
    scores = {"path": patients["person_id", "risk"], "patient": "person_id", "time": "none"}
    study = {
        "data": {"format": "omop", "path": tables, "extra": {"vendor": scores}},
        "task": {"name": "mortality-180d", "history": "none"},
        "models": {"vendor": {"kind": "column", "column": "risk"}},
        "audit": {"by": ["sex"], "resamples": 100},
    }
    return study, expected_rate, int((is_lost & ~has_died).sum())


def get_result(evaluation, **filters):
    return evaluation.results.filter(**filters).row(0, named=True)


def get_ratio_verdicts(evaluation):
    ratios = evaluation.results.filter(pl.col("reference").is_null(), metric="oe_ratio")
    return set(ratios["verdict"].drop_nulls())


def test_ambiguous_follow_up_gives_both_estimates_and_no_verdict():
    study, expected_rate, lost_count = simulate_records(lost_share=0.6)
    evaluation = wardlight.run(study)
    assert get_result(evaluation, analysis="flow", metric="incomplete_follow_up")["n"] == lost_count
    rates = evaluation.results.filter(analysis="follow_up", metric="outcome_rate")
    rates = dict(rates["stratum", "estimate"].rows())
    assert rates["censoring: true"] == pytest.approx(expected_rate, abs=0.003)
    assert rates["censoring: false"] == pytest.approx(evaluation.cohort.truth.to_series().mean())
    assert rates["censoring: false"] < expected_rate - 0.1
    ratio = get_result(evaluation, stratum="censoring: true", metric="oe_ratio")
    assert ratio["lower"] < 1 < ratio["upper"]
    assert get_ratio_verdicts(evaluation) == {"inconclusive"}
    texts = [finding.text for finding in evaluation.findings]
    assert any(f"{lost_count:,} rows" in text and "data.censoring" in text for text in texts)
    assert not any("miscalibrated" in text for text in texts)
    assert "With censoring" in evaluation.report.html

    study["data"]["censoring"] = True
    censored = wardlight.run(study)
    actual = get_result(censored, analysis="performance", metric="oe_ratio")
    assert actual["estimate"] == pytest.approx(ratio["estimate"])
    assert censored.results.filter(analysis="follow_up").is_empty()

    study["data"]["censoring"] = False
    assert get_ratio_verdicts(wardlight.run(study)) == {"beyond"}


def test_verdict_is_given_where_both_analyses_agree():
    study, _, _ = simulate_records(lost_share=0.05)
    scores = study["data"]["extra"]["vendor"]
    scores["path"] = scores["path"].with_columns(pl.col("risk") / 3)
    evaluation = wardlight.run(study)
    assert len(evaluation.results.filter(analysis="follow_up"))
    assert get_ratio_verdicts(evaluation) == {"beyond"}


def test_estimates_are_suppressed_when_few_rows_are_censored():
    study, _, lost_count = simulate_records(lost_share=0.002)
    assert 0 < lost_count < 11
    results = wardlight.run(study).results
    assert results.filter(analysis="follow_up")["estimate"].is_null().all()
    assert results.filter(metric="incomplete_follow_up")["n"].to_list() == [None]


def test_methods_describe_censoring_weights_as_inverse_probabilities():
    study, *_ = simulate_records(lost_share=0.6)
    study["data"]["censoring"] = True
    evaluation = wardlight.run(study)
    methods = Facts(evaluation.report.views, evaluation.findings, evaluation.manifest).methods
    assert "inverse probability of remaining uncensored" in " ".join(methods)
