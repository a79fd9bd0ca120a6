"""Joining scores to labels, to events and to seismometer's files."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import wardlight
from tests.audits import one
from tests.monitoring.feeds import COLUMNS, as_seismometer, day, discharges, ward
from wardlight import InputError

OPTIONS = {**COLUMNS, "horizon": "30 days", "as_of": "2024-12-31", "min_cell": 0, "resamples": 64}
NOON = datetime(2024, 3, 1, 12)


def truths(monitored):
    rows = monitored.cohort.rows.with_columns(truth=monitored.cohort.truth.to_series())
    return rows.sort("row")["truth"].to_list()


def scores(*patients):
    return pl.DataFrame({"mrn": patients, "at": NOON, "risk": np.linspace(0.1, 0.9, len(patients))})


def test_an_event_counts_from_after_the_score_to_the_horizon():
    hours = {"before": -1, "at once": 0, "soon": 1, "last moment": 720, "too late": 721}
    events = pl.DataFrame(
        {"person": [*hours], "when": [NOON + timedelta(hours=h) for h in hours.values()]}
    )
    monitored = wardlight.monitor(
        scores(*hours, "never"), **OPTIONS, outcomes=events, on="mrn=person", event_time="when"
    )
    assert truths(monitored) == [False, False, True, True, False, False]


def test_an_event_with_only_a_date_may_be_any_time_that_day():
    dates = {"a": "2024-02-29", "b": "2024-03-01", "c": "2024-03-31", "d": "2024-04-01"}
    events = pl.DataFrame({"mrn": [*dates], "died": [*dates.values()]})
    monitored = wardlight.monitor(scores(*dates), **OPTIONS, outcomes=events, event_time="died")
    assert truths(monitored) == [False, True, True, False]


def test_times_with_a_zone_are_put_on_the_hospitals_clock():
    events = pl.DataFrame({"mrn": ["a", "b"], "when": ["2024-03-01T16:30Z", "2024-03-01T17:30Z"]})
    options = {**OPTIONS, "outcomes": events, "event_time": "when"}
    with pytest.raises(InputError, match="--time-zone"):
        wardlight.monitor(scores("a", "b"), **options)
    found = wardlight.monitor(scores("a", "b"), **options, time_zone="America/New_York")
    assert truths(found) == [False, True]


def test_events_are_chosen_by_type_and_labels_join_on_a_key():
    table = pl.DataFrame(
        {"mrn": ["c", "a"], "kind": ["Death", "Transfer"], "when": NOON.replace(day=5)}
    )
    options = {**OPTIONS, "outcomes": table, "outcome": "kind", "event": "Death"}
    options["non_event"] = "Transfer"
    assert truths(wardlight.monitor(scores(*"abc"), **options, event_time="when")) == [0, 0, 1]
    assert truths(wardlight.monitor(scores(*"abc"), **options)) == [0, 1]


def test_rows_that_name_no_patient_each_have_their_own_event():
    rows = scores(*"abc").with_columns(
        died=pl.Series([NOON.replace(day=5), None, NOON.replace(month=5)])
    )
    options = OPTIONS | {"patient": "none", "event_time": "died"}
    assert truths(wardlight.monitor(rows, **options)) == [True, False, False]


def test_identifiers_that_lost_their_zeros_are_refused():
    events = pl.DataFrame({"mrn": [7, 12], "when": NOON.replace(day=5)})
    with pytest.raises(InputError, match="leading zeros"):
        wardlight.monitor(scores("007", "12"), **OPTIONS, outcomes=events, event_time="when")


def test_a_list_of_events_that_stops_short_is_refused():
    rows = discharges(np.random.default_rng(0), 4000)
    events = rows.filter("back").select("mrn", when=pl.col("at") + timedelta(days=9))
    options = {**OPTIONS, "as_of": day(729), "event_time": "when"}
    assert sum(truths(wardlight.monitor(rows, **options, outcomes=events))) > 500
    for kept, message in (
        (pl.col("when") < day(680), "seems out of date"),
        (pl.col("when") > day(90), "Export the events from that day on"),
    ):
        with pytest.raises(InputError, match=message):
            wardlight.monitor(rows, **options, outcomes=events.filter(kept))


@pytest.fixture(scope="module")
def files():
    return ward(np.random.default_rng(0), 3000)


def rolled_up(monitored, metric, rule="highest"):
    return one(monitored.results, analysis="alerts", stratum=rule, metric=metric)


def test_seismometers_files_give_its_figures(files, tmp_path):
    """As seismometer 0.5.0 gave them for these files. bench/monitoring.py runs it again."""
    monitored = wardlight.monitor(as_seismometer(tmp_path, *files), as_of=day(400), resamples=64)
    area = rolled_up(monitored, "auroc")
    assert (area["n"], area["events"]) == (3000, 477)
    theirs = {
        "auroc": 0.9455288,
        "flag_rate": 0.3023333,
        "sensitivity": 0.9140461,
        "specificity": 0.8133175,
        "ppv": 0.4807056,
        "npv": 0.9804109,
        "number_needed_to_evaluate": 2.0802752,
    }
    for metric, figure in theirs.items():
        assert rolled_up(monitored, metric)["estimate"] == pytest.approx(figure, abs=1e-6)
    assert rolled_up(monitored, "lead_hours", "every score")["estimate"] == round(12.777)
    assert "The median warning is 13 hours." in repr(monitored)
    assert monitored.report.context.title == "Sepsis model"
    assert {*monitored.results.filter(analysis="subgroup")["group"]} == {"under 50", "50 and over"}


def test_an_encounter_scored_only_too_late_is_left_out_and_not_called_a_non_event(files, tmp_path):
    scores, events = files
    config = as_seismometer(tmp_path, scores, events, window=20, offset=4)
    onsets = events.filter(Type="Sepsis").join(scores.group_by("Stay").agg(pl.min("Time")), "Stay")
    too_late = onsets.filter(pl.col("EventTime") - pl.col("Time") < timedelta(hours=4)).height
    area = rolled_up(wardlight.monitor(config, as_of=day(400), resamples=64), "auroc")
    assert too_late > 0
    assert (area["n"], area["events"]) == (3000 - too_late, len(onsets) - too_late)


def test_without_a_window_any_later_event_of_the_encounter_counts(files, tmp_path):
    monitored = wardlight.monitor(
        as_seismometer(tmp_path, *files, window=None).parent, resamples=64
    )
    assert rolled_up(monitored, "auroc")["events"] == files[1].filter(Type="Sepsis").height


def test_what_seismometer_would_guess_or_filter_is_refused(files, tmp_path):
    config = as_seismometer(tmp_path, files[0].with_columns(pl.col("Score") * 100), files[1])
    with pytest.raises(InputError, match="--percent Score or --points Score"):
        wardlight.monitor(config, as_of=day(400))
    usage = tmp_path / "usage.yml"
    usage.write_text("data_usage:\n  load_time_filters:\n    - {source: Age, range: {min: 50}}\n")
    with pytest.raises(InputError, match=r"line 2: data_usage\.load_time_filters: these are not"):
        wardlight.monitor(config, as_of=day(400))
    events = "  events:\n    - {source: Sepsis, window_hr: 24, impute_val: -1}\n"
    usage.write_text(f"data_usage:\n  primary_target: Sepsis\n  cohorts:\n{events}")
    with pytest.raises(InputError, match="impute_val of 'Sepsis'"):
        wardlight.monitor(config, as_of=day(400), percent="Score")


def test_a_dated_score_waits_for_the_whole_last_day_of_its_horizon():
    rows = scores(*"ab").with_columns(at=pl.Series(["2024-03-01", "2024-02-29"]))
    events = pl.DataFrame({"mrn": ["b"], "died": ["2024-03-30"]})
    options = OPTIONS | {"outcomes": events, "event_time": "died", "as_of": "2024-03-30"}
    monitored = wardlight.monitor(rows, **options)
    assert truths(monitored) == [True]
    assert "Scores and events have only dates" in monitored.report.html


@pytest.mark.parametrize("patient", ["mrn", "none"])
def test_a_score_after_its_own_rows_event_is_dropped(patient):
    died = [NOON - timedelta(hours=1), NOON, NOON + timedelta(hours=1), None]
    rows = scores(*"abcd").with_columns(died=pl.Series(died))
    monitored = wardlight.monitor(rows, **OPTIONS | {"patient": patient}, event_time="died")
    assert truths(monitored) == [True, True, False]
    assert one(monitored.results, stratum="a score made after the event")["n"] == 1


def test_a_score_at_the_moment_of_its_encounters_event_is_no_false_alert():
    hours = [NOON + timedelta(hours=h) for h in range(3)]
    rows = scores(*"aaa").with_columns(at=pl.Series(hours), csn=pl.lit("s"))
    events = pl.DataFrame({"mrn": ["a"], "when": hours[1]})
    options = {"outcomes": events, "event_time": "when", "encounter": "csn"}
    assert truths(wardlight.monitor(rows, **OPTIONS, **options)) == [True]


def test_the_hour_that_the_clocks_repeat_holds_no_copies():
    times = pl.Series(["2024-11-03T05:00Z", "2024-11-03T06:00Z"])
    rows = scores(*"aa").with_columns(at=times, csn=pl.lit("s"), back=False)
    options = {"outcome": "back", "encounter": "csn", "time_zone": "America/New_York"}
    assert truths(wardlight.monitor(rows, **OPTIONS, **options)) == [False, False]
    with pytest.raises(InputError, match="Remove the copies"):
        wardlight.monitor(rows.with_columns(at=pl.lit(times[0])), **OPTIONS, **options)


def test_no_stale_list_of_events_passes_for_a_fall_in_risk():
    rows = discharges(np.random.default_rng(0), 4000, 200)
    events = rows.filter("back").select("mrn", when=pl.col("at") + timedelta(days=20))
    options = {**OPTIONS, "as_of": day(300), "event_time": "when"}
    assert sum(truths(wardlight.monitor(rows, **options, outcomes=events))) == len(events)
    never = pl.DataFrame({"mrn": ["0000001"], "when": datetime(2999, 12, 31)})
    with_the_last_score = events.filter(pl.col("when") < day(201))
    for stale in with_the_last_score, pl.concat([with_the_last_score, never]):
        with pytest.raises(InputError, match="seems out of date"):
            wardlight.monitor(rows, **options, outcomes=stale)
    dated = events.filter(pl.col("when") < day(185)).with_columns(pl.col("when").dt.date())
    with pytest.raises(InputError, match="seems out of date"):
        wardlight.monitor(rows, **options | {"as_of": day(199)}, outcomes=dated)


def test_a_study_of_a_table_waits_for_the_horizon_too():
    rows = discharges(np.random.default_rng(0), 600, 60).with_columns(pl.col("at").dt.date())
    task = {"outcome": "back", "patient": "mrn", "time": "at"}
    study = {"data": rows, "task": task, "models": {"m": {"kind": "logistic"}}}
    options = OPTIONS | {"outcomes": study, "as_of": day(59)}
    assert len(wardlight.monitor(rows, **options).cohort) == (rows["at"] <= day(29)).sum()
    with pytest.raises(InputError, match="--horizon '30 days'"):
        wardlight.monitor(rows, **options | {"horizon": None})
