import numpy as np
import pytest

from tests.audits import analysed, one, risks
from wardlight.base.errors import InputError

TRUTH, RISK = risks(np.random.default_rng(0), 2000)
POINTS = np.round(RISK * 20)


def thresholds(results, model):
    return results.filter(analysis="threshold", model=model)["estimate"].to_list()


def test_the_default_is_the_outcome_rate_or_the_score_that_flags_that_share():
    results = analysed(TRUTH, {"risk": RISK, "points": POINTS}, scales={"points": "points"})
    assert thresholds(results, "risk") == [round(TRUTH.mean(), 2)]
    flagged = one(results, model="points", metric="flag_rate")["estimate"]
    assert flagged == pytest.approx(TRUTH.mean(), abs=0.05)


def test_a_risk_takes_only_thresholds_inside_0_to_1():
    scores, scales = {"risk": RISK, "points": POINTS}, {"points": "points"}
    results = analysed(TRUTH, scores, scales=scales, thresholds=[0.2, 5])
    assert (thresholds(results, "risk"), thresholds(results, "points")) == ([0.2], [5])
    with pytest.raises(InputError, match="20 cannot apply to a risk"):
        analysed(TRUTH, {"risk": RISK}, thresholds=[20])
    with pytest.raises(InputError, match="Did you mean 'risk'"):
        analysed(TRUTH, {"risk": RISK}, thresholds={"risc": [0.2]})


def test_reversed_points_flag_at_or_below_a_threshold_in_their_own_units():
    scale = 20 - POINTS
    results = analysed(TRUTH, {"m": -scale}, scales={"m": "reversed points"}, thresholds=[14])
    flagged = one(results, metric="flag_rate")
    assert (flagged["threshold"], flagged["estimate"]) == (14, pytest.approx((scale <= 14).mean()))
    for metric in "brier", "calibration_slope", "net_benefit":
        assert one(results, metric=metric)["note"].startswith("not applicable")


def test_ties_do_not_make_the_default_flag_everybody():
    points = np.digitize(RISK, [0.45, 0.6, 0.8])
    assert thresholds(analysed(TRUTH, {"m": points}, scales={"m": "points"}), "m") == [1]


def test_points_and_a_risk_are_compared_each_at_its_own_threshold():
    scores, given = {"risk": RISK, "points": POINTS}, {"risk": [0.2], "points": [8]}
    results = analysed(TRUTH, scores, scales={"points": "points"}, thresholds=given)
    lead = one(results, versus="points", metric="flag_rate")
    assert lead["estimate"] == pytest.approx((RISK >= 0.2).mean() - (POINTS >= 8).mean())
    assert lead["note"].endswith("own threshold, 8")
