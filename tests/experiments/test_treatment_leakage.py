import numpy as np
import polars as pl
import pytest

import wardlight
from wardlight import InputError

RNG = np.random.default_rng(0)
SEVERITY = RNG.normal(size=1500)
DIED = RNG.random(1500) < 1 / (1 + np.exp(1 - 1.5 * SEVERITY))
TABLE = pl.DataFrame(
    {
        "severity": SEVERITY,
        "shock": SEVERITY > 1.5,
        "lactate": np.where(RNG.random(1500) < 0.4 + 0.2 * DIED, SEVERITY, np.nan),
        "drug": RNG.random(1500) < 0.5,
        "died": DIED,
    }
)
LEAKS = {
    "whether it is missing": np.where(RNG.random(1500) < 0.4 - 0.36 * DIED, SEVERITY, np.nan),
    "a value that nearly decides it": np.where(~DIED & (RNG.random(1500) < 0.4), "home", "ward"),
    "its values": RNG.normal(3 * DIED),
}


def build_cohort(table, **task):
    treatment = {"column": "drug", "control": "false"}
    task = {"outcome": "died"} | task
    return wardlight.build_cohort({"data": table, "task": task, "treatment": treatment})


@pytest.mark.parametrize("reason", LEAKS)
def test_covariate_that_reveals_outcome_is_refused_until_declared(reason):
    table = TABLE.with_columns(x=pl.Series(LEAKS[reason]))
    with pytest.raises(InputError, match=rf"'x' reveals the outcome by {reason}.*task\.baseline"):
        build_cohort(table)
    assert len(build_cohort(table, ignore="x")) == len(build_cohort(table, baseline="x")) == 1500


def test_measurement_that_is_zero_after_the_event_is_refused():
    is_zero = DIED & (np.arange(1500) % 2 == 0)
    table = TABLE.with_columns(x=np.where(is_zero, 0, np.random.default_rng(1).normal(size=1500)))
    with pytest.raises(InputError, match="'x' reveals the outcome by a value that nearly decides"):
        build_cohort(table)


def test_rhc_functional_status_is_refused(shared_study):
    study = shared_study("rhc")
    assert len(wardlight.build_cohort(study)) == 5735
    study["task"]["ignore"].remove("adld3p")
    with pytest.raises(InputError, match="'adld3p' reveals the outcome by whether it is missing"):
        wardlight.build_cohort(study)
