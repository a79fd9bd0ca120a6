"""An untimed extra table escapes the cut at the prediction time, so its covariates are screened."""

from datetime import datetime, timedelta
from random import Random

import polars as pl
import pytest

import wardlight


def make_study(**task):
    random = Random(0)
    events = []
    registry = []
    for patient in range(300):
        admitted = datetime(2021, 1, 1, 9) + timedelta(days=patient)
        has_died = random.random() < 0.3
        disposition = "DIED" if has_died else "HOME"
        events += [
            (patient, datetime(1940 + patient % 40, 1, 1), "BIRTH"),
            (patient, admitted, "HOSPITAL_ADMISSION"),
            (patient, admitted + timedelta(days=4), f"HOSPITAL_DISCHARGE//{disposition}"),
        ]
        if random.random() < 0.5:
            events.append((patient, admitted + timedelta(hours=3), "DRUG//heparin"))
        is_interviewed = random.random() < (0.1 if has_died else 0.8)
        registry.append((patient, random.randrange(100) if is_interviewed else None))
    events = pl.DataFrame(events, ["patient", "time", "code"], orient="row")
    registry = pl.DataFrame(registry, ["patient", "mobility"], orient="row")
    extra = {"registry": {"path": registry, "patient": "patient", "time": "none"}}
    return {
        "data": {"format": "events", "path": events.with_columns(visit="patient"), "extra": extra},
        "task": {"name": "inpatient-mortality", "inputs": ["age"], "history": "none", **task},
        "treatment": {"levels": {"heparin": "DRUG//heparin"}, "control": "none"},
    }


def test_untimed_covariate_that_reveals_the_outcome_is_refused():
    with pytest.raises(wardlight.InputError, match=r"'mobility' reveals the outcome.*task\.ignore"):
        wardlight.build_cohort(make_study())


@pytest.mark.parametrize("key", ["ignore", "baseline"])
def test_untimed_covariate_is_accepted_once_declared(key):
    cohort = wardlight.build_cohort(make_study(**{key: "mobility"}))
    assert ("mobility" in cohort.inputs.columns) == (key == "baseline")
