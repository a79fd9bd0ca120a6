from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import stats

import wardlight
from tests.study.factories import VENDOR, build_cohort, count_exclusions, make_scores
from wardlight import InputError

pytestmark = pytest.mark.usefixtures("no_figures")

RNG = np.random.default_rng(0)
EVENT_DAYS = RNG.exponential(500, 400).round() + 1
CENSORING_DAYS = RNG.integers(1, 1200, 400)
TABLE = (
    make_scores()
    .with_columns(
        died=EVENT_DAYS <= CENSORING_DAYS,
        days=np.minimum(EVENT_DAYS, CENSORING_DAYS),
        start=date(2020, 1, 1),
    )
    .with_columns(end=pl.col("start") + pl.duration(days="days"))
)
EVENTS_IN_A_YEAR = TABLE.filter("died", pl.col("days") <= 365).height
BY_DATE = {"time": "start", "outcome_time": "end", "horizon": "365 days"}
BY_DURATION = {"follow_up": "days", "follow_up_unit": "days", "horizon": "365 days"}


@pytest.mark.parametrize("task", [BY_DATE, BY_DURATION])
def test_weighted_rate_equals_kaplan_meier(task):
    cohort = build_cohort(TABLE, censoring=True, **task)
    times = stats.CensoredData.right_censored(TABLE["days"], ~TABLE["died"].to_numpy())
    rate = np.average(cohort.truth["died"], weights=cohort.weights)
    assert rate == pytest.approx(stats.ecdf(times).cdf.evaluate(365), abs=1e-3)
    assert cohort.truth["died"].sum() == EVENTS_IN_A_YEAR
    censored_count = TABLE.filter(~pl.col("died"), pl.col("days") < 365).height
    assert count_exclusions(cohort) == {"follow-up that ended before the horizon": censored_count}


def test_short_follow_up_is_refused_until_censoring_is_set():
    with pytest.raises(InputError, match=r"end before the horizon.*task\.censoring"):
        build_cohort(TABLE, **BY_DATE)
    cohort = build_cohort(TABLE, censoring=False, **BY_DATE)
    assert (len(cohort), cohort.truth["died"].sum()) == (400, EVENTS_IN_A_YEAR)


@pytest.mark.parametrize("horizon", ["365 days", "366 days"])
def test_twelve_months_are_at_a_horizon_of_one_year(horizon):
    table = make_scores().with_columns(months=12)
    cohort = build_cohort(table, follow_up="months", follow_up_unit="months", horizon=horizon)
    assert cohort.truth.to_series().sum() == table["died"].sum()


def test_event_without_time_is_refused():
    with pytest.raises(InputError, match="the outcome's time is blank"):
        build_cohort(TABLE.with_columns(end=pl.when(pl.col("days") > 50).then("end")), **BY_DATE)


def test_horizon_is_applied_to_alert_event_times():
    table = TABLE.with_columns(stay=pl.int_range(400), end=pl.when("died").then("end"))
    sections = {"audit": {"alerts": {"event_time": "end"}}}
    cohort = build_cohort(table, VENDOR, sections, encounter="stay", time="start", horizon="365 d")
    assert cohort.truth["died"].sum() == EVENTS_IN_A_YEAR


def test_horizon_without_event_times_is_reported_as_unverified(tmp_path):
    task = {"outcome": "died", "time": "start", "horizon": "365 days"}
    study = {"data": TABLE, "task": task, "models": VENDOR, "audit": {"resamples": 50}}
    wardlight.run(study, out=tmp_path)
    pages = [path.read_text() for path in (tmp_path / "evidence").rglob("*.*")]
    pages = [page for page in pages if "365 days" in page]
    assert pages
    assert all("unverified" in page for page in pages)
