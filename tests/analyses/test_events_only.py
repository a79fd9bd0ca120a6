"""Observed over expected events where nearly every row is an event."""

import numpy as np
import pytest

from tests.audits import analysed, one

RISK = np.random.default_rng(0).beta(2, 4, 400)


@pytest.mark.parametrize("non_event_count", [0, 1, 3])
def test_oe_interval_includes_the_variance_of_the_expected_count(non_event_count):
    results = analysed(np.arange(400) >= non_event_count, {"m": RISK})
    ratio = one(results, analysis="performance", metric="oe_ratio")
    arms = [ratio["estimate"] - ratio["lower"], ratio["upper"] - ratio["estimate"]]
    assert arms == pytest.approx([1.96 * ratio["se"]] * 2, rel=0.1)


def test_events_only_rows_get_no_calibration_verdict():
    group = np.where(RISK > 0.3, "high", "low")
    results = analysed(np.ones(400, bool), {"m": RISK}, {"group": group})
    assert set(results.filter(metric="oe_ratio")["verdict"]) == {"inconclusive"}
