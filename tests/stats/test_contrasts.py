import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from wardlight.stats.contrasts import gap, odds_gaps, resamples_won
from wardlight.stats.decisions import share
from wardlight.stats.estimate import Estimate, wald


def rate(count, total):
    return share(np.arange(total) < count, np.ones(total), np.arange(total))


@pytest.mark.parametrize("counts", [(56, 70, 48, 80), (0, 12, 300, 1000), (10, 10, 0, 20)])
def test_a_gap_between_rates_has_newcombes_interval(counts):
    found = gap(rate(*counts[:2]), rate(*counts[2:]), overlap=False)
    assert found.interval == pytest.approx(confint_proportions_2indep(*counts, method="newcomb"))


@pytest.mark.parametrize("df", [3, 30, np.inf])
@pytest.mark.parametrize("value", [-0.3, 2.5, 9])
def test_p_values_invert_the_interval(value, df):
    p_value = Estimate(value, 1, wald(value, 1, df)).p_value()
    assert p_value == pytest.approx(2 * stats.t.sf(abs(value), df), rel=1e-4)


def test_gaps_of_opposite_sign_do_not_cancel():
    sensitivity = gap(rate(700, 1000), rate(500, 1000), overlap=False)
    specificity = gap(rate(400, 1000), rate(500, 1000), overlap=False)
    larger, mean = odds_gaps(sensitivity, specificity, overlap=False)
    assert (larger.value, mean.value) == pytest.approx((0.2, 0.15))
    assert 0.1 < mean.interval[0] < 0.15 < mean.interval[1] < 0.2


def test_a_tied_resample_counts_half():
    first, second = np.float32([[1, 2, 2, 3, np.nan], [0, 2, 2, 4, 1]])
    assert resamples_won(Estimate(draws=first), Estimate(draws=second)) == (2, 4)


@pytest.mark.parametrize("found", [500, 520, 560])
def test_the_larger_gap_is_tested_as_the_better_of_two_chances(found):
    sensitivity = gap(rate(found, 1000), rate(500, 1000), overlap=False)
    specificity = gap(rate(501, 1000), rate(500, 1000), overlap=False)
    larger = odds_gaps(sensitivity, specificity, overlap=False)[0]
    assert larger.p_value() == pytest.approx(min(2 * sensitivity.p_value(), 1), rel=1e-3)
    assert larger.interval[0] >= 0


def test_a_gap_of_almost_nothing_has_a_p_value_near_1():
    clustered = share(np.arange(90) % 4 == 0, np.ones(90), np.arange(90) // 3)
    assert np.isfinite(clustered.limits(1e-18)).all()
    assert gap(clustered, rate(23_000, 90_001), overlap=False).p_value() > 0.99
