"""An event that is unknown, unmatched or absent from an export never becomes a non-event."""

import hashlib
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import wardlight
from tests.audits import one
from tests.monitoring.feeds import COLUMNS, as_seismometer, day, discharges, ward
from wardlight import InputError

pytestmark = pytest.mark.usefixtures("no_figures")

OPTIONS = {**COLUMNS, "horizon": "30 days", "as_of": day(1200), "event_time": "when"}
INDEX = pl.int_range(pl.len())
MRN = pl.col("mrn")
WHEN = pl.col("when")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rows = discharges(rng, 3000, 1095).select("mrn", "at", "risk", "back")
    wait = pl.Series(rng.integers(1, 29 * 24, len(rows))) * timedelta(hours=1)
    return rows.with_columns(when=pl.when("back").then(pl.col("at") + wait))


@pytest.fixture(scope="module")
def events(table):
    return table.filter("back").select("mrn", "when")


def run_monitor(scores, **options):
    return wardlight.monitor(scores, **OPTIONS | options, resamples=50, period="year")


def run_with_events(table, events, **options):
    return run_monitor(table.drop("back", "when"), outcomes=events, **options)


def count_events(monitored):
    return monitored.cohort.truth.to_series().sum()


@pytest.mark.parametrize("is_separate", [False, True])
def test_blank_outcome_is_excluded_and_counted(table, is_separate):
    masked = table.with_columns(pl.when(INDEX % 4 > 0).then(pl.col("back", "when")))
    monitored = run_monitor(masked, outcome="back", outcomes=masked if is_separate else None)
    assert one(monitored.results, metric="excluded", stratum="no outcome in 'back'")["n"] == 750
    assert len(monitored.cohort) == 2250
    assert count_events(monitored) == masked["back"].sum()


@pytest.mark.parametrize("is_separate", [False, True])
@pytest.mark.parametrize("event_time", [None, "when"])
def test_outcome_of_only_events_and_blanks_needs_a_declaration(table, is_separate, event_time):
    masked = table.with_columns(back=pl.when("back").then(1))
    options = {"outcome": "back", "event_time": event_time}
    options["outcomes"] = masked if is_separate else None
    with pytest.raises(InputError, match="either an event or blank"):
        run_monitor(masked, **options)
    monitored = run_monitor(masked, **options, non_event="(missing)")
    assert len(monitored.cohort) == len(table)
    assert count_events(monitored) == table["back"].sum()


@pytest.mark.parametrize(("outcome", "step"), [("back", 2), ("back", 20), (None, 20)])
def test_key_absent_from_a_status_table_is_excluded(table, outcome, step):
    statuses = table.filter(INDEX % step > 0)
    assert len(run_with_events(table, statuses, outcome=outcome).cohort) == len(statuses)


def test_ambiguous_partial_table_with_follow_up_times_is_refused(table):
    statuses = table.with_columns(WHEN.fill_null(pl.col("at") + timedelta(days=30)))
    with pytest.raises(InputError, match="could be non-events or unknown"):
        run_with_events(table, statuses.filter(INDEX % 4 > 0), outcome="back")


def test_unknown_type_in_an_event_list_is_refused(table, events):
    typed = events.with_columns(kind=pl.when(INDEX % 3 > 0).then(pl.lit("Death")))
    with pytest.raises(InputError, match="unknown whether this is the event"):
        run_with_events(table, typed, outcome="kind", event="Death")


def add_other_types(table, events, other_type, step):
    others = table.filter(INDEX % step > 0).select("mrn", when=pl.col("at") + timedelta(days=2))
    return pl.concat(
        [
            events.with_columns(kind=pl.lit("Readmission")),
            others.with_columns(kind=pl.lit("Clinic visit")),
            others.head(100).with_columns(kind=pl.lit(other_type)),
        ]
    )


@pytest.mark.parametrize("step", [2, 20])
def test_other_types_in_an_event_list_need_no_declaration(table, events, step):
    typed = add_other_types(table, events, "Transfer", step)
    monitored = run_with_events(table, typed, outcome="kind", event="Readmission")
    assert len(monitored.cohort) == len(table)
    assert count_events(monitored) == len(events)


@pytest.mark.parametrize("other_type", ["Lost to follow-up", "UNK", "99", "Readmision"])
def test_type_that_may_be_unknown_or_the_event_is_refused(table, events, other_type):
    typed = add_other_types(table, events, other_type, 2)
    with pytest.raises(InputError, match=other_type):
        run_with_events(table, typed, outcome="kind", event="Readmission")


def test_other_values_in_a_status_table_need_a_declaration(table):
    other_value = pl.when(INDEX % 4 == 0).then(pl.lit("Moved")).otherwise(pl.lit("Home"))
    statuses = table.with_columns(
        WHEN.fill_null(pl.col("at") + timedelta(days=30)),
        kind=pl.when("back").then(pl.lit("Readmission")).otherwise(other_value),
    )
    with pytest.raises(InputError, match="'Moved'"):
        run_with_events(table, statuses, outcome="kind", event="Readmission")


def test_undated_row_in_an_event_list_is_refused(table, events):
    with pytest.raises(InputError, match="an event on an unknown date"):
        run_with_events(table, events.with_columns(pl.when(INDEX % 3 > 0).then(WHEN)))


def test_second_marker_of_a_missing_time_is_refused(table):
    text = pl.when(INDEX % 4 == 0).then(pl.lit("Unknown")).otherwise(WHEN.dt.to_string("%F %T"))
    with pytest.raises(InputError, match="one of these may mean unknown"):
        run_monitor(table.drop("back").with_columns(when=text), missing="Unknown")


def test_unknown_row_that_other_scores_depend_on_is_refused(table):
    earlier = table.with_columns(pl.col("at") - timedelta(hours=1), back=False, when=None)
    scores = pl.concat([table, earlier], how="vertical_relaxed")
    masked = scores.with_columns(pl.when(INDEX % 4 > 0).then(pl.col("back", "when")))
    with pytest.raises(InputError, match="into non-events"):
        run_monitor(masked, outcome="back")


def test_seismometer_value_declared_missing_is_not_an_event(tmp_path):
    scores, events = ward(np.random.default_rng(0), 200)
    events = events.with_columns(Value=INDEX % 3 - 1)
    with pytest.raises(InputError, match="means unknown"):
        wardlight.monitor(as_seismometer(tmp_path, scores, events), as_of=day(400), missing="-1")


def test_blank_event_key_is_refused(table, events):
    with pytest.raises(InputError, match="the key is blank"):
        run_with_events(table, events.with_columns(pl.when(INDEX % 2 == 0).then(MRN)))


def hash_keys(keys):
    return keys.map_elements(lambda key: hashlib.sha256(key.encode()).hexdigest()[:16], pl.String)


@pytest.mark.parametrize(
    ("scheme", "other_scheme"),
    [
        (MRN, "E" + MRN),
        (MRN, "9" + MRN.str.slice(1)),
        ("7" + MRN, MRN.str.slice(3)),
        (MRN, hash_keys(MRN)),
        (hash_keys(MRN), MRN),
        (MRN, pl.lit("0003333")),
    ],
    ids=["prefix", "range", "length", "hashed events", "hashed scores", "placeholder"],
)
def test_events_in_another_identifier_scheme_are_refused(table, events, scheme, other_scheme):
    mixed = events.with_columns(mrn=pl.when(INDEX % 3 == 0).then(other_scheme).otherwise(scheme))
    with pytest.raises(InputError, match="--allow-unmatched-events"):
        run_with_events(table.with_columns(mrn=scheme), mixed)


@pytest.mark.parametrize(
    ("is_rekeyed", "options"),
    [(INDEX % 2 == 0, {}), ((INDEX % 4 > 0) & (day(850) < WHEN), {"points": "risk"})],
    ids=["throughout", "after a migration"],
)
def test_events_with_wrong_keys_of_the_same_format_are_refused(table, events, is_rekeyed, options):
    scores = table.with_columns(mrn=hash_keys(MRN))
    rekeyed = events.with_columns(mrn=hash_keys(pl.when(is_rekeyed).then("x" + MRN).otherwise(MRN)))
    with pytest.raises(InputError, match="their keys may be wrong"):
        run_with_events(scores, rekeyed, **options)
    allowed = run_with_events(scores, rekeyed, **options, allow_unmatched_events=True)
    assert count_events(allowed) == len(events.filter(~is_rekeyed))


def test_labels_whose_events_have_another_identifier_scheme_are_refused(table):
    labels = table.with_columns(
        mrn=pl.when(pl.col("back") & (INDEX % 2 == 0)).then("E" + MRN).otherwise(MRN)
    )
    with pytest.raises(InputError, match="same identifier"):
        run_with_events(table, labels, outcome="back", event_time=None)


@pytest.mark.parametrize("scheme", [MRN, hash_keys(MRN)], ids=["serial", "hashed"])
def test_events_of_unscored_patients_are_counted(table, events, scheme):
    scored = table.filter(INDEX % 2 == 0).with_columns(mrn=scheme)
    monitored = run_with_events(scored, events.with_columns(mrn=scheme))
    assert count_events(monitored) == scored["back"].sum()
    unmatched_count = one(monitored.results, analysis="quality")["n"]
    assert unmatched_count == pytest.approx(len(events) - scored["back"].sum(), abs=3)
    assert "match no score" in monitored.report.html


def test_falling_outcome_rate_beside_unscored_patients_is_not_a_key_mismatch(table, events):
    is_prevented = (pl.col("at") > day(365)) & (INDEX % 2 == 0)
    drifted = table.with_columns(back=pl.col("back") & ~is_prevented)
    scored = drifted.filter(INDEX % 7 < 5)
    monitored = run_with_events(scored, drifted.filter("back").select("mrn", "when"))
    assert count_events(monitored) == scored["back"].sum()


def test_few_events_close_together_are_not_a_truncated_list(table, events):
    clustered = events.filter(day(500) < WHEN).sort("when").head(2)
    scored = table.filter((INDEX % 10 == 0) | MRN.is_in(clustered["mrn"].implode()))
    scored = scored.with_columns(pl.col("risk") / 20)
    clustered = clustered.with_columns(when=pl.Series([day(500), day(530)]))
    assert len(run_with_events(scored, clustered).cohort) == len(scored)


def test_allow_unmatched_events_accepts_another_scheme(table, events):
    others = pl.concat([events, events.with_columns(mrn="E" + MRN)])
    monitored = run_with_events(table, others, allow_unmatched_events=True)
    assert count_events(monitored) == len(events)
    assert "match no score" not in monitored.report.html


@pytest.mark.parametrize("day_count", [365, 90])
def test_gap_in_event_times_is_refused(table, events, day_count):
    is_exported = ~WHEN.is_between(day(365), day(365 + day_count))
    with pytest.raises(InputError, match="seems to have a gap"):
        run_with_events(table, events.filter(is_exported))
    with pytest.raises(InputError, match="seems to have a gap"):
        run_monitor(table.drop("back").with_columns(pl.when(is_exported).then(WHEN)))


def test_pause_in_scoring_is_not_a_gap(table):
    scored = table.filter(pl.col("at").dt.year() != 2022)
    monitored = run_with_events(scored, scored.filter("back").select("mrn", "when"))
    assert count_events(monitored) == scored["back"].sum()


def test_weekly_event_dates_are_not_gaps():
    rows = discharges(np.random.default_rng(1), 6000, 100, base=0).select(
        "mrn", "at", "risk", "back"
    )
    events = rows.filter("back").select(
        "mrn", when=(pl.col("at") + timedelta(days=14)).dt.truncate("1w")
    )
    assert count_events(run_monitor(rows.drop("back"), outcomes=events, as_of=day(100))) > 1500
