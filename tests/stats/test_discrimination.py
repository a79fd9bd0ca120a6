import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from tests.audits import risks
from tests.reference import compute_within_fold_auroc
from tests.simulation.folds import simulate_fold_coverage
from tests.simulation.worlds import WORLDS
from wardlight.stats.measures import measure
from wardlight.stats.resampling import Resampler
from wardlight.stats.sample import Sample


def measure_folds(truth, score, folds, weight=None):
    sample = Sample.ranked(truth, score, weight, folds=folds)
    return measure(sample, [0.25], Resampler(64)).metrics


@given(seed=st.integers(0, 10_000), digits=st.sampled_from([1, 9]))
def test_within_fold_auroc_matches_sklearn_and_leaves_rates_unchanged(seed, digits):
    rng = np.random.default_rng(seed)
    truth, risk = risks(rng, 300)
    score = risk.round(digits)
    folds = rng.integers(3, size=300)
    weight = rng.uniform(0.5, 3, 300)
    stratified = measure_folds(truth, score, folds, weight)
    expected = compute_within_fold_auroc(truth, score, folds, weight)
    assert stratified["auroc", None].value == pytest.approx(expected)
    pooled = measure_folds(truth, score, None, weight)
    np.testing.assert_allclose(stratified["ppv", 0.25].draws, pooled["ppv", 0.25].draws, 1e-5)


@pytest.mark.parametrize("digits", [1, 9])
def test_average_precision_of_identical_folds_is_that_of_one(digits):
    truth, risk = risks(np.random.default_rng(0), 200)
    score = risk.round(digits)
    folds = np.repeat(np.arange(3), 200)
    metrics = measure_folds(np.tile(truth, 3), np.tile(score, 3) / (1 + folds), folds)
    assert metrics["auprc", None].value == pytest.approx(average_precision_score(truth, score))


@pytest.mark.parametrize(
    ("row_count", "fold_count", "group_share"), [(400, 100, 1), (4000, 20, 0.03)]
)
def test_average_precision_is_unbiased_with_few_rows_per_fold(row_count, fold_count, group_share):
    rng = np.random.default_rng(0)
    errors = []
    for _ in range(10):
        truth, risk = risks(rng, row_count)
        sample = Sample.ranked(truth, risk, folds=np.arange(row_count) % fold_count)
        group = sample.where(rng.random(row_count) < group_share)
        estimate = measure(group, [], Resampler(64), is_risk=False).metrics["auprc", None]
        errors.append(estimate.value - average_precision_score(group.truth, group.score))
    assert np.mean(errors) == pytest.approx(0, abs=0.03)


def test_subgroup_average_precision_ignores_a_monotone_map_of_each_fold():
    rng = np.random.default_rng(0)
    truth, risk = risks(rng, 600)
    folds = np.arange(600) % 5
    values = []
    for score in (risk, risk / (1 + folds)):
        sample = Sample.ranked(truth, score, folds=folds)
        group = sample.where(sample.patients < 80)
        values.append(measure(group, [], Resampler(64)).metrics["auprc", None].value)
    assert values[0] == pytest.approx(values[1])


def test_auroc_is_undefined_without_a_pair_in_any_fold():
    truth = np.arange(40) < 20
    auroc = measure_folds(truth, np.linspace(0.9, 0.1, 40), truth.astype(int))["auroc", None]
    assert (auroc.defined, auroc.note) == (False, "no fold has both events and non-events")


def test_within_fold_intervals_cover_the_population_value():
    coverage = simulate_fold_coverage(WORLDS["common"], runs=150, population=200_000)
    assert min(coverage.values()) > 0.88
