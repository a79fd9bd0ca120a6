"""INT96 timestamps give the cohort that the same local times give in any other format."""

from datetime import date, datetime, timedelta

import polars as pl
import pyarrow.parquet as pq
import pytest

from tests.ehr.building import assert_same, cohort_of
from wardlight import InputError

ZONE = "America/Denver"
TASK = {"inputs": ["creatinine"], "history": "none"}
PATIENTS = range(1, 31)


def get_admission_time(patient):
    return datetime(2021, 1, 1, 11, patient) + timedelta(days=11 * patient)


def make_events():
    """Each result has only a date, that of the admission, so it is not known at admission."""
    rows = []
    for patient in PATIENTS:
        admitted = get_admission_time(patient)
        midnight = admitted.replace(hour=0, minute=0)
        rows += [
            (patient, admitted - timedelta(minutes=5), "HOSPITAL_ADMISSION", None),
            (patient, admitted - timedelta(minutes=1), "LAB//50912", 1.0),
            *((patient, midnight, f"LAB//{item}", 9.0) for item in (50912, 50971, 50983)),
        ]
    return pl.DataFrame(rows, ["patient", "time", "code", "value"], orient="row")


def write_int96(frame, path, *, session_zone):
    """Write `frame` as Spark does, with no Arrow schema."""
    table = frame.with_columns(pl.col("time").dt.replace_time_zone(session_zone)).to_arrow()
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    return path


LABELS = pl.DataFrame(
    [(patient, get_admission_time(patient), patient % 2) for patient in PATIENTS],
    ["patient", "time", "label"],
    orient="row",
)
VENDOR_SCORES = LABELS.select("patient", pl.col("time") - timedelta(minutes=2), risk="patient")


def build_cohort(events, labels=LABELS, vendor_scores=VENDOR_SCORES, **settings):
    vendor = {"path": vendor_scores, "patient": "patient", "time": "time", "within": "1 hours"}
    task = TASK | {"labels": labels, "lookups": {"sodium_count": {"codes": "LAB//50983"}}}
    settings |= {"ends": date(2023, 1, 1), "extra": {"vendor": vendor}}
    return cohort_of("events", events, task, **settings)


@pytest.mark.parametrize(
    ("session_zone", "time_zone"), [(ZONE, ZONE), ("UTC", "UTC"), ("UTC", None)]
)
def test_int96_tables_equal_local_times(tmp_path, session_zone, time_zone):
    frames = {"events": make_events(), "labels": LABELS, "vendor": VENDOR_SCORES}
    files = [
        write_int96(frame, tmp_path / f"{name}.parquet", session_zone=session_zone)
        for name, frame in frames.items()
    ]
    expected = build_cohort(make_events())
    assert expected.inputs["risk"].count() == len(PATIENTS)
    assert_same(build_cohort(*files, time_zone=time_zone), expected)


def test_int96_that_arrow_declares_naive_is_not_converted(tmp_path):
    file = tmp_path / "events.parquet"
    pq.write_table(make_events().to_arrow(), file, use_deprecated_int96_timestamps=True)
    assert_same(build_cohort(file, time_zone=ZONE), build_cohort(make_events()))


@pytest.mark.parametrize(
    ("session_zone", "time_zone", "message"),
    [(ZONE, None, "zone in data.time_zone"), ("UTC", ZONE, "set data.time_zone: UTC")],
)
def test_time_zone_that_moves_bare_dates_is_refused(tmp_path, session_zone, time_zone, message):
    file = write_int96(make_events(), tmp_path / "events.parquet", session_zone=session_zone)
    with pytest.raises(InputError, match=message):
        build_cohort(file, time_zone=time_zone)
