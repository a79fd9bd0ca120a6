import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from statsmodels.stats.proportion import proportion_confint

from tests import reference
from tests.audits import risks
from wardlight.stats.measures import measure
from wardlight.stats.resampling import Resampler
from wardlight.stats.sample import Sample

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def measured(truth, score, threshold=0.3, weight=None, patients=None, **options):
    sample = Sample.ranked(np.asarray(truth, bool), np.asarray(score, float), weight, patients)
    metrics = measure(sample, [threshold], Resampler(512), **options).metrics
    return {name: estimate for (name, _), estimate in metrics.items()}


@given(seed=st.integers(0, 10_000), weighted=st.booleans(), digits=st.sampled_from([1, 12]))
def test_estimates_equal_other_libraries(seed, weighted, digits):
    rng = np.random.default_rng(seed)
    truth, risk = risks(rng, 300)
    score = np.clip(risk.round(digits), 0.01, 0.99)
    weight = rng.uniform(0.5, 4, 300) if weighted else None
    ours = measured(truth, score, 0.3, weight, rng.integers(100, size=300))
    for name, value in reference.metrics(truth, score, 0.3, weight).items():
        assert ours[name].value == pytest.approx(value, abs=1e-7), name


def test_rates_of_independent_rows_have_wilson_intervals():
    truth, risk = risks(np.random.default_rng(0), 200)
    wilson = proportion_confint((risk[truth] >= 0.3).sum(), truth.sum(), method="wilson")
    assert measured(truth, risk)["sensitivity"].interval == pytest.approx(wilson)


def test_errors_equal_the_clustered_sandwich():
    rng = np.random.default_rng(1)
    truth, risk = risks(rng, 900)
    patients = rng.integers(200, size=900)
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": patients, "use_correction": False}}
    ours = measured(truth, risk, patients=patients)
    slope = reference.logistic(truth, sm.add_constant(logit(risk)), **robust)
    level = reference.logistic(truth, np.ones(900), offset=logit(risk), **robust)
    flagged = sm.OLS(1.0 * (risk >= 0.3), np.ones(900)).fit(**robust)
    assert ours["calibration_slope"].se == pytest.approx(slope.bse[1], rel=1e-5)
    assert ours["calibration_intercept"].se == pytest.approx(level.bse[0], rel=1e-5)
    assert ours["flag_rate"].se == pytest.approx(flagged.bse[0])


def test_calibration_follows_changes_to_the_logit():
    truth, risk = risks(np.random.default_rng(2), 40_000)
    true, doubled, raised = (
        measured(truth, expit(a + b * logit(risk))) for a, b in ((0, 1), (0, 2), (6, 1))
    )
    slope, level = true["calibration_slope"].value, true["calibration_intercept"].value
    assert (slope, level, true["ici"].value) == pytest.approx((1, 0, 0), abs=0.04)
    assert doubled["calibration_slope"].value == pytest.approx(slope / 2)
    assert raised["calibration_intercept"].value == pytest.approx(level - 6)
    distance = np.abs(expit(2 * logit(risk)) - risk).mean()
    assert doubled["ici"].value == pytest.approx(distance, abs=0.005)
    assert true["case_mix_auroc"].value == pytest.approx(true["auroc"].value, abs=0.005)


def test_the_curve_bends_where_slope_and_intercept_cannot():
    rng = np.random.default_rng(3)
    score = rng.uniform(0.05, 0.95, 40_000)
    risk = np.minimum(score, 0.5)
    ici = measured(rng.random(40_000) < risk, score)["ici"]
    assert ici.value == pytest.approx((score - risk).mean(), abs=0.01)


def test_a_constant_score_earns_nothing():
    found = measured([1] * 10 + [0] * 90, [0.1] * 100)
    assert [found[name].value for name in ("auroc", "auprc", "scaled_brier")] == pytest.approx(
        [0.5, 0.1, 0]
    )
    assert found["calibration_slope"].note == "the risks are all the same"
    assert found["ppv"].note == "nobody is flagged"
    assert not found["ppv"].defined


def test_a_perfect_score_is_not_certain_to_stay_so():
    found = measured([1] * 12 + [0] * 12, np.linspace(0.9, 0.1, 24), 0.5)
    assert found["auroc"].value == 1
    assert found["auroc"].interval[0] < 0.85
    assert "separate" in found["calibration_slope"].note


def test_one_class_has_no_ranking():
    found = measured([0] * 50, np.linspace(0.1, 0.5, 50))
    for name in "auroc", "auprc", "sensitivity", "calibration_slope", "scaled_brier", "ici":
        assert (found[name].defined, found[name].note) == (False, "no events")
    assert found["oe_ratio"].value == 0
    assert found["oe_ratio"].interval[1] > 0.1


def test_risks_of_0_and_1_leave_only_slope_and_intercept():
    truth, risk = risks(np.random.default_rng(4), 300)
    found = measured([*truth, 1, 0], [*risk, 0, 1])
    slope = found["calibration_slope"]
    assert slope.value == pytest.approx(measured(truth, risk)["calibration_slope"].value)
    assert slope.note == "scores of exactly 0 or 1 left out: 2"
    assert found["brier"].value == pytest.approx((((truth - risk) ** 2).sum() + 2) / 302)


@given(
    rows=st.lists(
        st.tuples(
            st.booleans(),
            st.sampled_from([0, 1e-300, 1e-9, 0.3, 0.5, 1 - 1e-12, 1]),
            st.integers(0, 4),
        ),
        max_size=12,
    )
)
def test_any_sample_gives_an_ordered_interval_or_a_reason(rows):
    truth, score, patients = np.array(rows, float).reshape(-1, 3).T
    for name, estimate in measured(truth, score, patients=patients.astype(int)).items():
        lower, upper = estimate.interval
        assert estimate.defined or estimate.note, name
        assert np.isnan([lower, upper]).any() or lower <= estimate.value + 1e-9 <= upper + 2e-9, (
            name
        )
