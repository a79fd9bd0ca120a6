"""A quick version of `make simulate`, with bounds widened by its Monte Carlo error."""

import math

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from tests.simulation import watching
from tests.simulation.alarms import false_alarms
from tests.simulation.coverage import coverage
from tests.simulation.sites import SITE_SIZES, simulate_site_coverage
from tests.simulation.worlds import WORLDS

pytestmark = pytest.mark.slow


def error(runs):
    return 3 * math.sqrt(0.05 * 0.95 / runs)


@pytest.mark.parametrize("world", ["common", "repeated", "rare", "weighted", "small"])
def test_intervals_cover_the_truth(world):
    runs = 200
    with threadpool_limits(1):  # idle threads would spin
        covered = coverage(WORLDS[world], runs, resamples=256, population=400_000)
    assert {name: c for name, c in covered.items() if c < 0.93 - error(runs)} == {}
    assert 0.93 <= np.mean(list(covered.values())) <= (1 if world == "small" else 0.97)


def test_site_summary_intervals_cover_the_mean_and_new_sites():
    runs = 100
    with threadpool_limits(1):
        covered = simulate_site_coverage(SITE_SIZES["10 of 500"], runs)
    assert all(share >= 0.95 - error(runs) for share in covered.values()), covered


@pytest.mark.parametrize("world", ["common", "repeated"])
def test_equal_models_and_groups_raise_few_alarms(world):
    runs = 60
    alarms = false_alarms(WORLDS[world], runs, resamples=256)
    assert {name: rate for name, rate in alarms.items() if rate > 0.05 + error(runs)} == {}


def test_a_year_of_monitoring_raises_few_false_alarms_and_finds_a_change():
    runs, world = 20, watching.WORLDS["repeated"]
    falsely = watching.how_often(watching.of_performance, world, runs)["performance"]
    assert falsely <= 0.04 + error(runs)
    assert not watching.of_drift(world, 0)["drift"]
    assert watching.of_changes(watching.WORLDS["common"], 0)["slope down to 0.6, within 12 months"]
