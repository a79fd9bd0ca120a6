import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.audits import analysed, assembled, one, risks
from wardlight.analyses import exact_curves


@pytest.mark.parametrize("digits", [1, 12])
def test_the_exact_curve_encloses_the_tabled_area(digits):
    rng = np.random.default_rng(0)
    truth, risk = risks(rng, 800)
    score, weight = risk.round(digits), rng.uniform(1, 3, 800)
    curve = exact_curves(*assembled(truth, {"m": score}, weight=weight))
    area = np.trapezoid([0, *curve["sensitivity"]], [0, *(1 - curve["specificity"])])
    assert area == pytest.approx(roc_auc_score(truth, score, sample_weight=weight))


def test_a_curve_passes_through_the_tabled_threshold():
    truth, risk = risks(np.random.default_rng(1), 3000)
    results = analysed(truth, {"m": risk}, thresholds=[0.234])
    for curve, metric in ("roc_curve", "sensitivity"), ("decision_curve", "net_benefit"):
        drawn, tabled = (one(results, metric=name, threshold=0.234) for name in (curve, metric))
        assert [drawn[key] for key in ("estimate", "lower")] == pytest.approx(
            [tabled[key] for key in ("estimate", "lower")]
        )
    everyone = one(results, metric="treat_all_curve", threshold=0.234)["estimate"]
    assert everyone == pytest.approx(truth.mean() - (1 - truth.mean()) * 0.234 / 0.766)


@pytest.mark.parametrize(("floor", "extent"), [(0, 1), (0.5, 0.004), (0.999, 0.001), (0, 1e-6)])
def test_the_public_curve_is_close_to_the_tabled_area_on_any_scale(floor, extent):
    truth, risk = risks(np.random.default_rng(2), 5000)
    results = analysed(truth, {"m": floor + extent * risk})
    curve = results.filter(metric="roc_curve", withheld=False)
    area = np.trapezoid([0, *curve["estimate"], 1], [0, *curve["x"], 1])
    assert area == pytest.approx(one(results, metric="auroc")["estimate"], abs=0.005)
