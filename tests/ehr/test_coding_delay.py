"""Billed codes become known a week after their visit, unless `coding_delay` says otherwise."""

import polars as pl
import pytest

import wardlight
from tests.ehr import worlds
from tests.ehr.building import attrition, cohort_of, events

pytestmark = pytest.mark.usefixtures("no_figures")

STAYS = events("""
    a 1950-01-01 BIRTH
    a 2021-03-01T09:00 HOSPITAL_ADMISSION - first
    a 2021-03-04T15:00 DIAGNOSIS//ICD//10//I509 - first
    a 2021-03-04T15:00 HOSPITAL_DISCHARGE - first
    a 2021-03-06T09:00 HOSPITAL_ADMISSION - second
    a 2021-03-12T15:00 DIAGNOSIS//ICD//10//C787 - second
    a 2021-03-12T15:00 HOSPITAL_DISCHARGE - second
""")


@pytest.mark.parametrize(("data", "expected"), [({}, [0, 1]), ({"coding_delay": "0 days"}, [1, 7])])
def test_discharge_prediction_does_not_see_its_own_billed_codes(data, expected):
    task = {"name": "readmission-30d", "preset": "lace"}
    cohort = cohort_of("events", STAYS, task, ends="2021-12-31", **data)
    assert cohort.inputs["charlson"].to_list() == expected


def test_comorbidity_label_excludes_stays_that_are_not_yet_coded():
    cohort = cohort_of("events", STAYS, "comorbidity-index", ends="2021-03-15")
    assert cohort.rows["encounter"].to_list() == ["first"]
    assert cohort.truth["1-2"].to_list() == [True]
    assert attrition(cohort) == {"The stay's coding is not complete by the end of the data": 1}


def test_saved_model_keeps_its_coding_delay(tmp_path):
    data = {"format": "events", "path": worlds.as_events(worlds.world(2, patients=80))}
    study = {
        "data": data | {"coding_delay": "0 days"},
        "task": {"name": "readmission-30d", "preset": "lace"},
        "split": {"kind": "random"},
        "models": {"m": {"kind": "logistic"}},
        "audit": {"resamples": 50},
    }
    evaluation = wardlight.run(study)
    evaluation.models["m"].save(tmp_path / "model")
    scores = wardlight.predict(tmp_path / "model", data, keep="charlson")
    cohort = evaluation.cohort
    trained = cohort.rows.select("encounter", expected=cohort.inputs["charlson"])
    assert (
        trained.join(scores, "encounter")
        .select(pl.col("charlson") == pl.col("expected"))
        .to_series()
        .all()
    )
    with pytest.raises(wardlight.InputError, match="coding_delay: 0 days"):
        wardlight.predict(tmp_path / "model", data | {"coding_delay": "7 days"})
