"""Rejects records in which the absence of a recorded death does not imply survival."""

import numpy as np
import polars as pl

from wardlight.base.errors import InputError
from wardlight.ehr.clock import DAY, as_date
from wardlight.ehr.records import Records
from wardlight.ehr.task import Definition

_MIN_DEATH_COUNT = 20  # expected or undated, for a pattern not to be chance
_BASELINE_DAYS = 4 * 365
_MIN_LAG_DAYS = 32  # some sources date each death on the first of its month
_MAX_LAGGING_RATIO = 1 / 3  # of recorded to expected deaths


def validate_death_coverage(records: Records, task: Definition) -> None:
    """Raise if missing or undated deaths would bias the outcome rate of `task`."""
    if not task.outcome:
        return
    _validate_undated_deaths(records.patients)
    codes = records.codes
    if task.is_about_the_stay or "DEATH" not in codes.table["code"][codes.matching(task.outcome)]:
        return
    if "death" in records.tables.absent and _count_survivors(records):
        raise InputError(
            "These omop records hold no deaths after discharge: there is no table `death`, or the "
            "database does not show it to this user. Export it or grant SELECT on it, or give its "
            "name in data.tables.death. To count only deaths in hospital, give an empty table."
        )
    if records.end is not None and records.extract.ends is None:
        _validate_reporting_lag(records, records.end // DAY)


def _count_survivors(records: Records) -> int:
    """Return the number of patients with a visit but no fatal discharge."""
    query = (
        "SELECT count(DISTINCT pid) - count(DISTINCT CASE WHEN died THEN pid END) "
        "FROM gathered_visits"
    )
    return int(records.engine.frame(query).item())


def _validate_undated_deaths(patients: pl.DataFrame) -> None:
    """A table with a row for every patient leaves the date blank, or far off, for the living."""
    undated_count = int(patients["has_undated_death"].sum())
    living_count = patients["died_on"].null_count() - undated_count
    if undated_count >= _MIN_DEATH_COUNT and undated_count > living_count:
        raise InputError(
            f"{undated_count:,} of {len(patients):,} patients have a record of death with no "
            f"usable date, and only {living_count:,} have no such record, so the records of death "
            "seem to include the living. Remove the rows of living patients, or export the dates."
        )


def _validate_reporting_lag(records: Records, last_day: int) -> None:
    """Raise if deaths fall away while visits go on, as when a death registry is linked late."""
    visit_days = records.engine.frame(
        f"SELECT day, count(*) AS n FROM (SELECT began // {DAY} AS day FROM gathered_visits) "
        f"dated WHERE day BETWEEN {last_day - _BASELINE_DAYS} AND {last_day} GROUP BY day"
    )
    if visit_days.is_empty():
        return
    # Both are indexed by the days before `last_day`.
    visits = np.bincount(last_day - visit_days["day"].cast(pl.Int64), visit_days["n"])
    death_lags = (last_day - records.patients["died_on"].drop_nulls() // DAY).to_numpy()
    deaths = np.bincount(death_lags[death_lags >= 0], minlength=len(visits))[: len(visits)]
    if deaths.sum() < _MIN_DEATH_COUNT:
        return
    # The share of deaths that the last 1, 2, ... days should hold, by time and by activity.
    shares = np.minimum(visits.cumsum() / visits.sum(), np.arange(1, len(visits) + 1) / len(visits))
    # A CUSUM change point, whose reference rate lies between the complete and the lagging one.
    reference_counts = shares * deaths.sum() * (1 + _MAX_LAGGING_RATIO) / 2
    lag = int(np.argmax(reference_counts - deaths.cumsum())) + 1
    share = shares[lag - 1]
    if lag < _MIN_LAG_DAYS or share == 1:
        return
    recorded_count = int(deaths[:lag].sum())
    expected_count = deaths[lag:].sum() * share / (1 - share)
    if expected_count >= _MIN_DEATH_COUNT and recorded_count < _MAX_LAGGING_RATIO * expected_count:
        last_date = as_date(last_day * DAY)
        complete_date = as_date((last_day - lag) * DAY)
        raise InputError(
            f"The records go on to {last_date:%Y-%m-%d}, but hold {recorded_count:,} deaths after "
            f"{complete_date:%Y-%m-%d}, where about {expected_count:,.0f} are expected. Deaths "
            "that are not yet reported would count as survival. Set data.ends to the last day on "
            f"which deaths are complete, such as {complete_date:%Y-%m-%d}."
        )
