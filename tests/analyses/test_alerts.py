"""Alert burden, through `audit`."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import wardlight
from tests.monitoring.feeds import ward
from wardlight import InputError
from wardlight.stats.alerts import quantile

OPTIONS = {
    **{"outcome": "septic", "score": "Score", "patient": "Id", "encounter": "Stay", "time": "Time"},
    **{"event_time": "EventTime", "snooze": "8 hours", "resamples": 64},
}


def labelled(scores, events):
    rows = scores.join(events.filter(Type="Sepsis")["Stay", "EventTime"], "Stay", "left")
    wait = pl.col("EventTime") - pl.col("Time")
    return rows.with_columns(septic=(wait <= timedelta(hours=24)).fill_null(False))


def figures(results, rule, **equal):
    own = results.filter(analysis="alerts", stratum=rule, **equal)
    return dict(own["metric", "estimate"].rows())


@pytest.fixture(scope="module")
def table():
    return labelled(*ward(np.random.default_rng(0), 1200))


def test_a_ward_worked_by_hand():
    """Scores come every 6 hours, and count if the event follows within 12."""
    stays = {  # scores, and the hour of the event
        "too early, then in time": ([0.9, 0.1, 0.1, 0.6, 0.7], 27),
        "only after the event": ([0.1, 0.2, 0.9, 0.9], 8),
        "snoozed through": ([0.8, 0.6, 0.1], 16),
        "false three times": ([0.5, 0.5, 0.5], None),
        "quiet": ([0.3, 0.1, 0.1], None),
    }
    start = datetime(2024, 5, 1)
    rows = pl.DataFrame(
        {
            "Id": name,
            "Stay": name,
            "Time": start + timedelta(hours=6 * step),
            "Score": score,
            "EventTime": hour and start + timedelta(hours=hour),
            "septic": bool(hour) and hour - 6 * step <= 12,
        }
        for name, (scores, hour) in stays.items()
        for step, score in enumerate(scores)
    )
    results = wardlight.audit(rows, **OPTIONS, threshold=0.5, min_cell=0).results
    dropped = results.filter(metric="excluded").select("stratum", "n").rows()
    assert dropped == [("a score made after the event", 2)]
    days = 16 * 6 / 24
    expected = {  # alerts, right alerts, events caught, median lead
        "every score": (8, 3, 2, 9),
        "snoozed": (5, 1, 1, 9),
        "first crossing": (3, 0, 0, None),
    }
    for rule, (alerts, right, caught, lead) in expected.items():
        found = figures(results, rule)
        assert found["alerts_per_100_patient_days"] == pytest.approx(100 * alerts / days)
        assert found["alerts_per_day"] == pytest.approx(alerts / 2)
        assert found["number_needed_to_evaluate"] == (
            pytest.approx(alerts / right) if right else None
        )
        assert (found["sensitivity"], found["lead_hours"]) == (pytest.approx(caught / 3), lead)
    highest = figures(results, "highest")
    assert highest["auroc"] == pytest.approx(
        roc_auc_score([1, 1, 1, 0, 0], [0.7, 0.2, 0.6, 0.5, 0.3])
    )
    assert (highest["sensitivity"], highest["ppv"]) == pytest.approx((2 / 3, 2 / 3))


def test_row_order_changes_nothing_and_the_report_tells_the_burden(table):
    first, second = (
        wardlight.audit(rows, **OPTIONS, threshold=0.2)
        for rows in (table, table.sample(fraction=1, shuffle=True, seed=1))
    )
    assert_frame_equal(first.results, second.results)
    rate = figures(first.results, "snoozed")["alerts_per_100_patient_days"]
    assert f"{rate:.1f} per 100 patient-days" in first.report.html
    assert "Encounters, each by its highest score" in first.report.html


@pytest.mark.parametrize("encounters", [150, 400, 1200])
def test_no_small_count_follows_from_the_rules_and_thresholds(table, encounters):
    some = table.filter(pl.col("Stay") < f"S{encounters:06}")
    results = wardlight.audit(some, **OPTIONS, threshold=[0.1, 0.2, 0.21, 0.5]).results
    shown = results.filter(pl.col("estimate").is_not_null(), analysis="alerts")
    caught = shown.filter(metric="sensitivity").select(pl.col("estimate") * pl.col("events"))
    right = shown.filter(pl.col("stratum") != "highest", metric="ppv")
    for counts in (
        [0, *caught.to_series().round(), *right["events"], *shown.filter(metric="auroc")["events"]],
        [0, *(right["n"] - right["events"])],
    ):
        steps = np.diff(np.unique(counts))
        assert len(steps) > 0
        assert steps.min() >= 11


def test_the_interval_of_a_median_covers_it_with_repeated_patients():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        patients = rng.integers(0, 60, 150)
        values = np.exp(rng.normal(size=60)[patients] + rng.normal(size=150))
        lower, upper = quantile(values, 0.5, np.ones(150), patients).interval
        covered += lower <= 1 <= upper
    assert 0.92 <= covered / 400 <= 0.99


def test_alerts_need_encounters_and_times(table):
    with pytest.raises(InputError, match="`encounter` and `time`"):
        wardlight.audit(table, **OPTIONS | {"encounter": None})
    with pytest.raises(InputError, match="--snooze: write '8' in hours"):
        wardlight.audit(table, **OPTIONS | {"snooze": "8"})
