"""Rows, outcomes and features of records small enough to work out by hand."""

from datetime import datetime

import polars as pl
import pytest

import wardlight
from tests.ehr import worlds
from tests.ehr.building import attrition, cohort_of, events, features, remarks
from wardlight import InputError

BLEEDS = events("""
    1 1950-06-15 BIRTH
    1 2020-01-01T10:00 DRUG//warfarin
    1 2020-01-20T10:00 BLEED//gut
    2 1950-06-15 BIRTH
    2 2020-01-01T10:00 DRUG//warfarin
    2 2020-01-03T10:00 BLEED//gut
    3 2010-06-15 BIRTH
    3 2020-01-01T10:00 DRUG//warfarin
    4 1950-06-15 BIRTH
    4 2019-01-01T10:00 BLEED//nose
    4 2020-01-01T10:00 DRUG//warfarin
    5 1920-06-15 BIRTH
    5 2020-01-01T10:00 DRUG//warfarin
    5 2020-02-01T10:00 DRUG//warfarin
    5 2020-01-31T10:01 BLEED//gut
    6 1950-06-15 BIRTH
    6 2020-12-20T10:00 DRUG//warfarin
    6 2020-12-30T10:00 BLEED//gut
    7 1950-06-15 BIRTH
    7 2019-12-25 DEATH
    7 2020-01-01T10:00 DRUG//warfarin
""")
OWN = {"trigger": "DRUG//warfarin", "outcome": "BLEED", "horizon": "30 days"}
STAYS = events("""
    1 2020-01-01T08:00 ED_REGISTRATION - e1
    1 2020-01-01T12:00 ED_OUT - e1
    1 2020-03-01T08:00 ED_REGISTRATION - e2
    1 2020-03-01T12:00 HOSPITAL_ADMISSION - a
    1 2020-03-01T13:00 DIAGNOSIS//ICD//10//I500 - a
    1 2020-03-01T13:00 DIAGNOSIS//ICD//10//E112 - a
    1 2020-03-01T13:00 DIAGNOSIS//ICD//10//E119 - a
    1 2020-03-02T09:00 NA 140 a
    1 2020-03-07T09:00 NA 130 a
    1 2020-03-08T09:00 NA 0 a
    1 2020-03-08T12:00 HOSPITAL_DISCHARGE - a
    1 2020-03-20T12:00 HOSPITAL_ADMISSION//ELECTIVE - b
    1 2020-03-23T08:00 HOSPITAL_DISCHARGE - b
""")


def long(table, task, **data):
    return cohort_of("events", table, task, **{"ends": "2020-12-31", **data})


def by_time(cohort):
    return cohort.take(cohort.rows["time"].arg_sort().to_numpy())


def test_an_own_task_accounts_for_every_row():
    task = OWN | {"index": "first", "min_age": 18, "without": "BLEED", "gap": "7 days"}
    cohort = long(BLEEDS, task)
    assert attrition(cohort) == {
        "Already dead": 1,
        "Under 18, or of unknown age": 1,
        "An earlier BLEED": 2,
        "The horizon passes the end of the data, 31 December 2020": 1,
        "The outcome came within the gap of 7 days": 1,
    }
    found = zip(cohort.rows["patient"], cohort.truth.to_series(), cohort.inputs["age"], strict=True)
    assert sorted(found) == [("1", True, 69), ("5", False, 90)]


def test_the_end_of_the_data_is_found_and_ignores_stragglers():
    routine = pl.concat([events("8 2020-12-01T10:00 LAB 1")] * 3000)
    cohort = cohort_of("events", pl.concat([BLEEDS, routine]), OWN)
    assert "The horizon passes the end of the data, 1 December 2020" in attrition(cohort)


def test_windows_and_summaries():
    history = {
        "windows": ["2 days", "all"],
        "summaries": ["count", "mean", "min", "last"],
        "codes": "NA",
    }
    first, second = features(
        by_time(long(STAYS, {"name": "readmission-30d", "history": history})).history
    )
    ever = {"NA: count ever": 3, "NA: mean ever": 90, "NA: min ever": 0, "NA: last": 0}
    assert first == ever | {
        "NA: count in 2 days": 2,
        "NA: mean in 2 days": 65,
        "NA: min in 2 days": 0,
    }
    assert second == ever


def test_the_dream_preset_has_bins_and_rolls_up():
    _, second = features(
        by_time(long(STAYS, {"name": "readmission-30d", "preset": "dream"})).history
    )
    assert second["DIAGNOSIS//ICD//10//E11: count 7 days to 30 days ago"] == 2
    assert second["VISIT//emergency: count 30 days to 90 days ago"] == 1
    assert not any("count in 7 days" in name for name in second)


def test_billed_codes_are_known_at_discharge_or_after_a_delay():
    task = {"name": "discharge-24h", "inputs": ["charlson"]}
    assert by_time(long(STAYS, task)).inputs["charlson"].to_list() == [0] * 7 + [3] * 3
    task = {"name": "readmission-30d", "inputs": ["charlson"]}
    assert by_time(long(STAYS, task, coding_delay="0 days")).inputs["charlson"].to_list() == [3, 3]
    assert by_time(long(STAYS, task, coding_delay="5 days")).inputs["charlson"].to_list() == [0, 3]


def test_lace_by_hand():
    cohort = by_time(long(STAYS, "readmission-30d", scores=["lace"], coding_delay="0 days"))
    # 7 days, urgent, Charlson 3, one earlier emergency visit; then 3 days, planned, two visits.
    assert cohort.scores["lace"].to_list() == [5 + 3 + 3 + 1, 3 + 0 + 3 + 2]
    assert cohort.truth.to_series().to_list() == [True, False]


def test_length_of_stay_counts_midnights():
    cohort = by_time(long(STAYS, "length-of-stay"))
    assert cohort.truth.to_numpy().argmax(axis=1).tolist() == [3, 1]
    assert cohort.labels == ["0-2 days", "3 days", "4-5 days", "over 5 days"]


def test_a_bare_date_is_known_only_when_its_day_ends():
    table = pl.concat([STAYS, events("1 2020-03-01 LAB//lactate 9")])
    task = {
        "name": "inpatient-mortality",
        "lookups": {"latest": {"codes": "LAB//lactate", "take": "last"}},
    }
    assert by_time(long(table, task)).inputs["latest"].to_list() == [None, 9]
    assert by_time(long(table, task, exact_times=True)).inputs["latest"].to_list() == [9, 9]


def test_visits_are_paired_without_identifiers_and_under_a_sites_own_names():
    table = events("""
        1 2020-01-01T08:00 IN
        1 2020-01-05T08:00 IN
        1 2020-01-05T08:00 OUT
        1 2020-01-07T08:00 OUT
        1 2020-05-01T08:00 IN
        1 2020-05-01T08:00 OUT
        1 2020-09-01T08:00 IN
    """).rename({"patient": "MRN", "time": "When"})
    own = {
        "columns": {"patient": "mrn", "time": "when"},
        "codes": {"admission": "IN", "discharge": "OUT"},
    }
    cohort = by_time(long(table, "readmission-30d", **own))
    assert cohort.inputs["days_in_visit"].to_list() == [4, 2, 0]
    assert cohort.truth.to_series().to_list() == [True, False, False]
    assert attrition(cohort) == {"The visit has not ended": 1}


def test_a_claim_that_is_undecided_is_no_label():
    claims = pl.DataFrame({"visit": ["a"], "denied": ["Yes"], "decided": [datetime(2020, 4, 1)]})
    cohort = long({"events": STAYS, "claims": claims}, "insurance-denial")
    assert cohort.truth.to_series().to_list() == [True]
    assert attrition(cohort) == {"The outcome is not on record": 1}


def test_labels_as_aces_writes_them(tmp_path):
    for shard, (day, label) in enumerate([(5, True), (15, False)]):
        (tmp_path / str(shard)).mkdir()
        labels = {
            "subject_id": [1, 99],
            "prediction_time": datetime(2020, 3, day),
            "boolean_value": label,
        }
        pl.DataFrame(labels).with_columns(integer_value=None).write_parquet(
            tmp_path / str(shard) / "0.parquet"
        )
    cohort = by_time(long(STAYS, {"labels": tmp_path}))
    assert cohort.rows["encounter"].to_list() == ["a", None]
    assert cohort.truth.to_series().to_list() == [True, False]
    assert [row["NA: count ever"] for row in features(cohort.history)] == [1, 3]
    assert attrition(cohort) == {"The patient is not in the records": 2}


def test_an_extra_table_gives_what_was_known_in_this_visit():
    log = pl.DataFrame(
        {
            "who": "1",
            "at": [datetime(2020, 3, day, 9) for day in (3, 6, 21)],
            "chart_opens": [4, 9999999, 2],
            "team": ["red", "blue", "red"],
        }
    )
    extra = {"audit_log": {"path": log, "patient": "who", "time": "at"}}
    inputs = by_time(long(STAYS, "discharge-24h", extra=extra)).inputs
    assert inputs["chart_opens"].to_list() == [None, None, 4, 4, 4, 9999999, 9999999, None, 2, 2]
    assert inputs["team"][5] == "blue"


def test_notes_come_along_once_they_are_stored():
    tables = worlds.as_mimic(world := worlds.world(2))
    stay = world.stays[0]
    note = {"subject_id": stay.patient, "hadm_id": stay.id, "charttime": stay.began}
    tables["radiology"] = pl.DataFrame([note | {"storetime": stay.began, "text": "Clear,\nlungs"}])
    tables["discharge"] = pl.DataFrame([note | {"storetime": stay.ended, "text": "Went home"}])
    cohort = cohort_of("mimic", tables, {"name": "inpatient-mortality", "notes": "visit"})
    assert cohort.notes.join(cohort.rows, "row")["encounter", "text"].rows() == [
        (str(stay.id), "Clear,\nlungs")
    ]


def test_faults_are_set_aside_and_counted():
    table = pl.concat([STAYS, *[events("1 2020-02-01T09:00 LAB 1")] * 300])
    faulty = events("""
        1 1950-06-15 BIRTH
        1 1890-01-01 LAB 1
        1 2999-01-01 LAB 1
        1 2020-03-02T09:00 PULSE 9999999 a
        1 2020-03-02T10:00 PULSE 900 a
        1 2020-03-02T11:00 MEASURE//temperature 104 a
        1 2020-03-02T11:00 LAB 1 elsewhere
    """)
    text = pl.concat([table, faulty]).with_columns(pl.col("time").cast(pl.String))
    text = pl.concat([text, text.tail(1).with_columns(time=pl.lit("2020-02-30 10:00:00"))])
    task = {"name": "readmission-30d", "inputs": ["heart_rate", "temperature"]}
    cohort = by_time(long(text, task, measures={"heart_rate": "PULSE"}))
    assert cohort.inputs["temperature"][0] == pytest.approx(40)
    assert {
        finding: rows for (name, finding), rows in remarks(cohort).items() if name == "events"
    } == {
        "Set aside: dated in the future": 1,
        "Set aside: an impossible date, or one before birth": 2,
        "Value set aside: a sentinel such as 9999999": 1,
        "Value set aside: a vital sign out of range": 1,
        "Converted from Fahrenheit": 1,
        "Kept, though its visit is unknown": 1,
    }


def test_orphans_are_counted_and_a_table_of_nothing_else_is_refused():
    tables = worlds.as_omop(worlds.world(1))
    some = tables | {"person": tables["person"].filter(pl.col("person_id") > 1)}
    counted = remarks(cohort_of("omop", some, "inpatient-mortality"))
    assert counted["measurement", "Set aside: the patient is unknown"] == len(
        tables["measurement"].filter(person_id=1)
    )
    padded = tables["measurement"].with_columns(pl.col("person_id").cast(pl.String).str.zfill(5))
    with pytest.raises(InputError, match="No row of measurement belongs to a known patient"):
        cohort_of("omop", tables | {"measurement": padded}, "inpatient-mortality")


def test_codes_are_data_and_never_sql():
    code = "'); DROP TABLE facts; --{{ 1/0 }}"
    table = BLEEDS.with_columns(pl.col("code").replace("DRUG//warfarin", code))
    assert len(long(table, OWN | {"trigger": code})) == len(long(BLEEDS, OWN))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task": "readmision-30d"}, "Did you mean 'readmission-30d'"),
        ({"task": OWN | {"outcome": "BLEEDS"}}, "no code 'BLEEDS'"),
        ({"task": OWN | {"horizon": None}}, "needs a `horizon`"),
        ({"task": OWN | {"inputs": "agee"}}, "Did you mean 'age'"),
        ({"task": OWN | {"exclude": {"sex": "Femal"}}}, "no row's sex is 'Femal'"),
        ({"task": OWN | {"min_age": 90, "having": "BLEED//nose"}}, "leaves no rows"),
        ({"task": OWN | {"outcome": ["BLEED", "DEATHH"]}}, "no code 'DEATHH'"),
        ({"task": OWN | {"history": {"codes": "nonsense"}}}, "no code 'nonsense'"),
        ({"task": OWN | {"horizon": "0 days"}}, "longer than 0"),
        ({"task": {"name": "inpatient-mortality", "at": "end"}}, "predict earlier"),
        ({"data": {"path": BLEEDS}, "task": {"name": "mortality-180d"}}, "needs `format`"),
        ({"task": "readmission-30d"}, "no inpatient visits"),
        ({"data": {"format": "omp", "path": "x"}}, "omop"),
        ({"data": {"format": "omop", "path": "nowhere"}}, "not a folder"),
        (
            {"data": {"format": "mimic", "path": "x"}, "split": {"kind": "temporal"}},
            "dates were shifted",
        ),
    ],
)
def test_mistakes_get_a_clear_message(change, message):
    study = {"data": {"format": "events", "path": BLEEDS, "ends": "2020-12-31"}, "task": OWN}
    with pytest.raises(InputError, match=message):
        wardlight.build_cohort(study | change)
