import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from wardlight.stats.contrasts import paired
from wardlight.stats.label_sets import METRICS, label_sets
from wardlight.stats.resampling import Resampler


def measured(truth, calls, weights=None, patients=None, resamples=50):
    weights = np.ones(len(truth)) if weights is None else weights
    patients = np.arange(len(truth)) if patients is None else patients
    return label_sets(truth, calls, weights, patients, Resampler(resamples))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 40), st.integers(2, 6), st.integers(0, 2**31))
def test_every_figure_is_that_of_scikit_learn(rows, labels, seed):
    random = np.random.default_rng(seed)
    truth, calls = random.random((2, rows, labels)) < random.random()
    truth[0, 0], weights = True, random.uniform(0.1, 5, rows)
    found = {name: each.value for name, each in measured(truth, calls, weights).items()}
    expected = {
        "exact_match": metrics.accuracy_score(truth, calls, sample_weight=weights),
        "hamming_loss": metrics.hamming_loss(truth, calls, sample_weight=weights),
    }
    used = truth | calls
    for average in ("samples", "micro", "macro"):
        kept = used.any(axis=1)
        *rates, _ = metrics.precision_recall_fscore_support(
            truth[kept],
            calls[kept],
            labels=np.flatnonzero(used.any(axis=0)) if average == "macro" else None,
            average=average,
            sample_weight=weights[kept],
            zero_division=0,
        )
        expected |= {
            f"{n}_{average}": x for n, x in zip(("precision", "recall", "f1"), rates, strict=True)
        }
    assert found == pytest.approx(expected)


def test_rows_that_rightly_have_no_label_cost_nothing():
    truth = np.array([[True, False], [False, False]])
    found = measured(truth, truth)
    assert found["f1_samples"].value == found["f1_macro"].value == 1
    assert "left out" in found["f1_samples"].note
    assert not measured(truth[1:], truth[1:])["f1_micro"].defined


def test_intervals_cover_the_truth_when_patients_repeat():
    def world(patients, random):
        hardness = np.repeat(random.uniform(0, 0.2, (patients, 1)), 3, axis=0)
        truth = np.repeat(random.random((patients, 4)) < [0.5, 0.3, 0.2, 0.15], 3, axis=0)
        first, second = truth ^ (random.random((2, *truth.shape)) < [hardness, 1.3 * hardness])
        numbers = np.arange(len(truth)) // 3
        both = [
            measured(truth, calls, None, numbers, 256 if patients < 1000 else 50)
            for calls in (first, second)
        ]
        return [*both[0].values(), paired(*(each["f1_samples"] for each in both))]

    random = np.random.default_rng(0)
    true = [each.value for each in world(100_000, random)]
    covered = [
        [
            each.interval[0] <= x <= each.interval[1]
            for each, x in zip(world(150, random), true, strict=True)
        ]
        for _ in range(300)
    ]
    assert len(true) == len(METRICS) + 1
    assert np.mean(covered, axis=0) == pytest.approx(0.955, abs=0.04)
