import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import roc_auc_score

import wardlight
from wardlight.models.links import risks

LOGITS = np.concatenate([-np.geomspace(1e6, 1, 500), np.geomspace(1, 1e6, 500)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logistic_link_keeps_extreme_logits_in_order(dtype):
    logits = LOGITS.astype(dtype)
    values = risks(logits[:, None])[:, 0]
    assert (np.diff(values) > 0).all()
    np.testing.assert_allclose(values, expit(logits.astype(float)), rtol=0, atol=3e-9)


def test_softmax_keeps_extreme_logits_in_order():
    logits = np.column_stack([LOGITS, np.zeros(1000), np.ones(1000)])
    values = risks(logits)
    assert (np.diff(values[:, 0]) > 0).all()
    np.testing.assert_allclose(values, softmax(logits, axis=1), rtol=0, atol=3e-9)


@pytest.mark.parametrize("coefficient", [0.5, 20, -0.5, -20])
def test_saturated_equation_has_the_auroc_of_its_linear_predictor(no_figures, coefficient):
    rng = np.random.default_rng(0)
    creatinine = rng.normal(110, 25, 300).round(1)
    event = rng.random(300) < expit(np.sign(coefficient) * (creatinine - 110) / 15)
    equation = {"kind": "coefficients", "intercept": -2, "terms": {"creatinine": coefficient}}
    evaluation = wardlight.run(
        {
            "data": pl.DataFrame({"creatinine": creatinine, "event": event}),
            "task": {"outcome": "event", "patient": "none"},
            "models": {"risk": equation},
            "audit": {"resamples": 50},
        }
    )
    auroc = evaluation.results.filter(analysis="performance", metric="auroc")["estimate"].item()
    assert auroc == pytest.approx(roc_auc_score(event, coefficient * creatinine))
