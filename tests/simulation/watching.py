"""How often a year of monitoring raises an alarm, with nothing changed and with something."""

import numpy as np
import polars as pl

import wardlight
from tests.monitoring.feeds import LABELLED, day, discharges
from wardlight.monitoring import drift
from wardlight.monitoring.comparisons import within_feed
from wardlight.monitoring.feed import table_feed
from wardlight.monitoring.scored import Scored
from wardlight.monitoring.settings import Tolerances, Watch, midnight

# Rows over three years: one of baseline, one that fills the windows, and the one that is counted.
WORLDS = {
    "small": {"rows": 3000},
    "common": {"rows": 18_000},
    "repeated": {"rows": 18_000, "each": 5},
    "rare": {"rows": 60_000, "base": -5.2},
}
DAYS, SINCE, COUNTED_FROM = 1095, 365, 730
CHANGES = {"odds up by 35%": {"shift": 0.3}, "slope down to 0.6": {"slope": 0.6}}
NO_TOLERANCE = dict.fromkeys(Tolerances.model_fields, 0)


def performance_alarms(rows):
    """The months of the last year that raised one. Tolerances could only make them fewer."""
    monitored = wardlight.monitor(
        rows.select("mrn", "at", "risk", "back"),
        **LABELLED,
        **{"since": day(SINCE), "as_of": day(DAYS + 29), "min_cell": 0, "tolerance": NO_TOLERANCE},
    )
    raised = monitored.results.filter(analysis="over_time", verdict="beyond")
    months = raised["stratum"].str.tail(7).unique().sort()
    return [int(month[5:]) for month in months if month >= str(day(COUNTED_FROM).year)]


def drift_alarm(rows):
    """At the end of any month of the last year, since a run tests only its latest windows."""
    watch = Watch(score="risk", time="at", patient="mrn", codes="dx", ignore="back")
    scored, since = Scored.of(table_feed(rows, watch)), midnight(day(SINCE))
    (whole,) = within_feed(scored, since, since)
    for end in pl.date_range(day(COUNTED_FROM + 31), day(DAYS), "1mo", eager=True):
        so_far = drift.Comparison(whole.before, whole.after, midnight(end))
        if drift.drift_tests([so_far], "month", 0, 11)["alarm"].any():
            return True
    return False


def of_performance(world, run):
    rows = discharges(np.random.default_rng(run), days=DAYS, **world)
    return {"performance": bool(performance_alarms(rows))}


def of_drift(world, run):
    return {"drift": drift_alarm(discharges(np.random.default_rng(run), days=DAYS, **world))}


def of_changes(world, run):
    found = {}
    for name, change in CHANGES.items():
        rng = np.random.default_rng(run)
        rows = discharges(rng, days=DAYS, since=COUNTED_FROM, **world, **change)
        first = min(performance_alarms(rows), default=99)
        found |= {f"{name}, within {months} months": first <= months for months in (3, 12)}
    return found


def how_often(alarms, world, runs):
    return pl.DataFrame([alarms(world, run) for run in range(runs)]).mean().row(0, named=True)
