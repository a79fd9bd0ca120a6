import numpy as np
import pytest

from wardlight.stats.censoring import censoring_weights


def follow_up(seed, rows=200_000):
    """Half are lost within 180 days, and far more of the riskier group."""
    random = np.random.default_rng(seed)
    group = random.integers(2, size=rows)
    event = random.exponential(np.where(group, 300, 1500))
    loss = random.exponential(np.where(group, 130, 600))
    is_lost = loss < np.minimum(event, 180)
    days = np.minimum(np.minimum(event, loss), 180).astype(np.int64)
    return group, event < 180, days, is_lost


def test_weights_restore_the_true_rate_which_dropping_rows_misses():
    group, happened, days, is_lost = follow_up(0)
    weights = censoring_weights(days, is_lost, [group])
    assert happened[~is_lost].mean() / happened.mean() > 1.08
    for rows in (group == 0, group == 1, group >= 0):
        assert np.average(happened[rows], weights=weights[rows]) == pytest.approx(
            happened[rows].mean(), rel=0.02
        )


def test_without_factors_they_are_kaplan_meiers():
    from statsmodels.duration.survfunc import SurvfuncRight

    _, _, days, is_lost = follow_up(1, rows=2000)
    curve = SurvfuncRight(days + 0.5 * is_lost, is_lost)
    staying = np.append(1, curve.surv_prob)[np.searchsorted(curve.surv_times, days)]
    assert censoring_weights(days, is_lost, []) == pytest.approx(np.where(is_lost, 0, 1 / staying))
