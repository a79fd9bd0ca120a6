"""A scoring request gets the score of the task's own row, or no score and a reason."""

from datetime import datetime, timedelta
from random import Random

import polars as pl
import pytest

import wardlight
from tests.ehr import worlds
from tests.ehr.building import events
from tests.serve.clients import serving
from wardlight.base.definitions import defined

pytestmark = pytest.mark.usefixtures("no_figures")

SECOND = timedelta(seconds=1)
DELAYS = (timedelta(0), SECOND, timedelta(minutes=1), timedelta(minutes=50))
WORLD = worlds.world(11, patients=130)

# For each table: when a row is recorded; and when a visit ends, with the columns filled in then.
RECORDED_AT = {
    "admissions": ("admittime", "dischtime deathtime discharge_location hospital_expire_flag"),
    "edstays": ("intime", "outtime disposition"),
    "icustays": ("intime", "outtime"),
    "labevents": ("storetime", ""),
    "death": ("death_date", ""),
    "visit_occurrence": ("visit_start_datetime", "visit_end_datetime discharged_to_concept_id"),
    "visit_detail": ("visit_detail_start_datetime", "visit_detail_end_datetime"),
    "condition_occurrence": ("condition_start_date", ""),
    "measurement": ("measurement_datetime", ""),
    "note": ("note_datetime", ""),
    "data": ("time", ""),
    "events": ("recorded", ""),
}


def truncate_tables(tables, cutoffs):
    """Return the extract as of each patient's cutoff, in which later stays' ends are missing."""
    truncated = dict(tables)
    for name in RECORDED_AT.keys() & tables.keys():
        table = tables[name]
        recorded, at_end = RECORDED_AT[name]
        recorded = pl.coalesce("known", "time") if name == "events" else pl.col(recorded)
        cutoff = pl.first().replace_strict(cutoffs, default=datetime(2100, 1, 1))
        table = table.filter((recorded <= cutoff).fill_null(True))
        if columns := at_end.split():
            table = table.with_columns(pl.when(pl.col(columns[0]) <= cutoff).then(pl.col(columns)))
        truncated[name] = table
    return truncated


def write_tables(tables, directory):
    directory.mkdir()
    for name, table in tables.items():
        table.write_parquet(directory / f"{name}.parquet")
    return directory


def train_model(data, task, model=None):
    study = {
        "data": data,
        "task": task,
        "split": {"kind": "random"},
        "models": {"m": model or {"kind": "logistic", "penalty": 1}},
        "audit": {"resamples": 50, "by": []},
    }
    return wardlight.run(study)


def get_held_out_rows(evaluation):
    """Return each test row with its score, or with that of its most likely class."""
    scores = evaluation.predictions.table.filter(model="m", split="test").group_by("row")
    rows = evaluation.cohort.rows.join(scores.agg(expected=pl.max("score")), "row")
    return rows.select("patient", "encounter", "time", "expected").sort(pl.all())


def assert_scores_match(actual, rows, *, min_scored_share):
    actual = actual.with_columns(rows["expected"], expected_time=rows["time"])
    scored = actual.drop_nulls("score")
    assert scored["score"].to_list() == pytest.approx(scored["expected"].to_list(), abs=1e-6)
    assert scored["prediction_time"].equals(scored["expected_time"])
    assert (actual["score"].is_null() == actual["reason"].is_not_null()).all()
    assert len(scored) >= min_scored_share * len(actual)


@pytest.mark.parametrize(("seed", "task"), list(enumerate(defined("tasks"))))
def test_request_at_or_after_prediction_time_gets_held_out_score(seed, task, tmp_path):
    random = Random(seed)
    reads_notes = task.startswith("notes")
    formats = ("events", "omop") if reads_notes else ("omop", "mimic", "meds", "events")
    format = formats[seed % len(formats)]
    tables = worlds.with_notes(format, WORLD) if reads_notes else worlds.FORMATS[format](WORLD)
    extract = write_tables(tables, tmp_path / "extract")
    data = {"format": format, "path": extract, "shifted_dates": True}
    evaluation = train_model(data, task, {"kind": "tfidf"} if reads_notes else None)
    model = evaluation.models["m"]
    rows = get_held_out_rows(evaluation)
    assert rows["expected"].n_unique() > 1
    delays = pl.Series(random.choices(DELAYS, k=len(rows)))
    rows = rows.with_columns(requested=pl.col("time") + delays)
    requests = rows.select("patient", "encounter", time="requested")

    actual = wardlight.predict(model, extract, times=requests)
    assert_scores_match(actual, rows, min_scored_share=0.95)
    actual = wardlight.predict(model, extract, times=requests.drop("encounter"))
    assert_scores_match(actual, rows, min_scored_share=0.4)  # two visits may start at one time

    # The service reads an extract that ends at each patient's request, often with an open stay.
    rows = rows.sample(fraction=1, shuffle=True, seed=seed).unique("patient", keep="first")
    cutoffs = dict(rows.select(pl.col("patient").cast(pl.Int64), "requested").rows())
    live_extract = write_tables(truncate_tables(tables, cutoffs), tmp_path / "live")
    model.save(tmp_path / "model")
    requests = rows.select("patient", "encounter", time=pl.col("requested").cast(pl.String))
    with serving(tmp_path / "model", tmp_path / "log.sqlite", records=live_extract) as service:
        response = service.predict(*requests.to_dicts()).json()
    actual = pl.DataFrame(
        {
            "score": [max(s.values()) if isinstance(s, dict) else s for s in response["scores"]],
            "reason": response.get("reasons"),
            "prediction_time": pl.Series(response["prediction_times"]).str.to_datetime(),
        }
    )
    assert_scores_match(actual, rows, min_scored_share=0.9)


STAYS = """
    back 1950-01-01 BIRTH
    back 2021-03-01T09:00 HOSPITAL_ADMISSION//URGENT - first
    back 2021-03-09T15:00 HOSPITAL_DISCHARGE//HOME - first
    back 2021-03-09T19:00 HOSPITAL_ADMISSION//URGENT - second
    back 2021-03-09T20:00 ICU_ADMISSION - second
    back 2021-03-10T08:00 LAB//50912 2 second
    dies 1940-01-01 BIRTH
    dies 2021-03-01T09:00 HOSPITAL_ADMISSION//URGENT - fatal
    dies 2021-03-03T11:00 HOSPITAL_DISCHARGE//DIED - fatal
    dated 1960-01-01 BIRTH
    dated 2021-03-01 HOSPITAL_ADMISSION//ELECTIVE - undated
    dated 2021-03-04 HOSPITAL_DISCHARGE//HOME - undated
    twice 1970-01-01 BIRTH
    twice 2021-03-02T10:00 HOSPITAL_ADMISSION//URGENT - ward
    twice 2021-03-02T10:00 ED_REGISTRATION - triage
"""


@pytest.fixture(scope="module")
def extract(tmp_path_factory):
    table = events(STAYS).with_columns(known=pl.lit(None, pl.Datetime("us")))
    claims = worlds.as_events(WORLD)["claims"].clear()
    return write_tables({"events": table, "claims": claims}, tmp_path_factory.mktemp("new") / "x")


def train_on_events(task):
    data = {"format": "events", "path": worlds.as_events(WORLD)}
    return train_model(data, {"history": "none", **task}).models["m"]


@pytest.fixture(scope="module")
def readmission_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("readmission") / "model"
    train_on_events({"name": "readmission-30d"}).save(directory)
    return directory


def assert_bindings(model, extract, cases):
    """Each case is a patient, encounter and time, and a prediction time or a part of a reason."""
    requests = pl.DataFrame([c[:3] for c in cases], ["patient", "encounter", "time"], orient="row")
    actual = wardlight.predict(model, extract, times=requests)
    assert actual["patient"].equals(requests["patient"])
    for case, row in zip(cases, actual.iter_rows(named=True), strict=True):
        assert (row["score"] is None) == (row["reason"] is not None)
        assert case[3] in (row["reason"] or row["prediction_time"].isoformat()), case


def test_request_is_not_answered_by_another_encounter(readmission_model, extract):
    cases = [
        ("back", None, "2021-03-09 15:01", "2021-03-09T15:00"),
        ("back", None, "2021-03-09 15:01", "2021-03-09T15:00"),
        ("back", None, "2021-03-05 12:00", "has not reached"),
        ("back", None, "2021-03-09 21:00", "The visit has not ended"),
        ("back", "first", "2021-03-09 21:00", "2021-03-09T15:00"),
        ("back", "first", None, "2021-03-09T15:00"),
        ("back", "first", "2021-03-09 14:59", "has not reached"),
        ("back", "second", None, "The visit has not ended"),
        ("back", "fatal", None, "no row for this patient, encounter"),
        ("back", None, None, "no time"),
        ("back", None, "1900-01-01 10:00", "before the patient's birth"),
        ("dies", None, "2021-03-03 11:01", "Already dead"),
        ("dated", None, "2021-03-04 13:00", "2021-03-04T23:59:59"),
        ("dated", None, "2021-03-08 13:00", "no row for this patient at or shortly before"),
        ("nobody", None, "2021-03-04 13:00", "unknown"),
    ]
    assert_bindings(readmission_model, extract, cases)


def test_requests_without_any_row_all_get_reasons(readmission_model, extract):
    assert_bindings(readmission_model, extract, [("back", None, "2021-03-05 12:00", "not reached")])


def test_simultaneous_encounters_need_the_encounter(extract):
    cases = [
        ("twice", None, "2021-03-02 10:05", "several encounters"),
        ("twice", "triage", "2021-03-02 10:05", "2021-03-02T10:00"),
        ("dies", "fatal", "2021-03-05 10:00", "had died"),
    ]
    assert_bindings(train_on_events({"name": "mortality-180d"}), extract, cases)


def test_open_stay_is_not_scored_past_the_end_of_the_records(extract):
    model = train_on_events({"name": "icu-mortality"})
    cases = [
        ("back", "second", "2021-03-10 19:59", "has not reached"),
        ("back", "second", None, "has not reached"),
    ]
    assert_bindings(model, extract, cases)
    assert_bindings(model, extract, [("back", "second", "2021-03-10 20:01", "2021-03-10T20:00")])
    with pytest.raises(wardlight.InputError, match="records end before the prediction time"):
        wardlight.predict(model, extract)

    cases = [
        ("back", "second", "2021-03-11 00:01", "2021-03-11T00:00"),
        ("back", "second", None, "2021-03-10T00:00"),
        ("back", "second", "2021-03-14 00:01", "the records end before it"),
    ]
    assert_bindings(train_on_events({"name": "discharge-24h"}), extract, cases)


@pytest.mark.parametrize(
    ("moment", "during_stay", "after_discharge"),
    [
        (lambda stay: stay.ended, "has not reached", "2021-03-09T15:00"),
        (lambda stay: stay.ended - worlds.STEP / 3, "2021-03-05T12:00", "No visit_type"),
    ],
)
def test_model_trained_on_labels_keeps_their_timing(extract, moment, during_stay, after_discharge):
    stays = [stay for stay in WORLD.stays if stay.ended.hour and stay.began.hour]
    labels = pl.DataFrame(
        [(stay.patient, moment(stay), stay.denied) for stay in stays],
        ["patient", "time", "label"],
        orient="row",
    )
    cases = [
        ("back", None, "2021-03-05 12:00", during_stay),
        ("back", None, "2021-03-09 15:01", after_discharge),
    ]
    assert_bindings(train_on_events({"labels": labels, "visits": "inpatient"}), extract, cases)


def test_service_converts_utc_offset_and_logs_prediction_time(readmission_model, extract, tmp_path):
    options = {"records": extract, "time_zone": "America/Chicago"}
    with serving(readmission_model, tmp_path / "log.sqlite", **options) as service:
        response = service.predict(
            {"patient": "back", "time": "2021-03-09T21:10:00Z"},
            {"patient": "back", "time": "2021-03-09T15:10:00"},
            {"patient": "back", "encounter": "first"},
            {"patient": "back", "time": "2021-03-09T15:10:00Z"},
            {"patient": "back"},
        ).json()
        logged = service.logged
    score = wardlight.predict(readmission_model, extract).filter(encounter="first")["score"].item()
    assert response["scores"] == pytest.approx([score, score, score, None, None])
    assert response["prediction_times"][:2] == ["2021-03-09T15:00:00-06:00", "2021-03-09T15:00:00"]
    assert logged["encounter"][:3].to_list() == ["first"] * 3
    assert logged["time"][0] == datetime(2021, 3, 9, 21)  # in UTC


def test_service_time_zone_does_not_change_how_the_extract_is_read(extract, tmp_path):
    data = {"format": "events", "path": worlds.as_events(WORLD), "time_zone": "UTC"}
    model = train_model(data, {"name": "readmission-30d", "history": "none"}).models["m"]
    model.save(tmp_path / "model")
    tables = {file.stem: pl.read_parquet(file) for file in extract.iterdir()}
    tables["events"] = tables["events"].with_columns(pl.col("time").dt.replace_time_zone("UTC"))
    options = {"records": write_tables(tables, tmp_path / "zoned"), "time_zone": "America/Chicago"}
    with serving(tmp_path / "model", tmp_path / "log.sqlite", **options) as service:
        response = service.predict({"patient": "back", "time": "2021-03-09T21:10:00Z"}).json()
    assert response["prediction_times"] == ["2021-03-09T15:00:00-06:00"]


def test_service_without_time_zone_refuses_only_unknown_times(readmission_model, extract, tmp_path):
    with serving(readmission_model, tmp_path / "log.sqlite", records=extract) as service:
        for row in ({"patient": "back", "time": "2021-03-09T21:10:00Z"}, {"patient": "back"}):
            response = service.predict(row)
            assert response.status_code == 422
            assert "time_zone" in response.text
        assert service.http.get("/health").status_code == 200
        response = service.predict({"patient": "back", "encounter": "first"}).json()
    assert response["scores"][0] is not None
    assert response["prediction_times"] == ["2021-03-09T15:00:00"]
