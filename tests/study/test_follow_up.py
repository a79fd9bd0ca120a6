import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import wardlight
from tests.study.factories import build_cohort
from wardlight import InputError
from wardlight.cli import app

pytestmark = pytest.mark.usefixtures("no_figures")

LOGISTIC = {"model": {"kind": "logistic"}}


def make_survival_table(earliest_censoring=0, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.normal(60, 12, 600).round()
    event_days = rng.exponential(2000 * np.exp((60 - age) / 30))
    censoring_days = rng.uniform(earliest_censoring, 3000, 600)
    days = np.minimum(event_days, censoring_days).round()
    return pl.DataFrame({"age": age, "x2": days, "died": event_days <= censoring_days})


@pytest.mark.parametrize("days_per_unit", [1, 30.4, 365.25])
@pytest.mark.parametrize("earliest_censoring", [0, 1500, 3000])
def test_follow_up_time_with_neutral_name_is_refused(earliest_censoring, days_per_unit):
    table = make_survival_table(earliest_censoring).with_columns(pl.col("x2") / days_per_unit)
    with pytest.raises(InputError, match=r"'x2'.*follow-up time.*task.ignore.*task.baseline"):
        build_cohort(table, LOGISTIC)
    assert build_cohort(table, LOGISTIC, ignore="x2").inputs.columns == ["age"]


@pytest.mark.parametrize("name", ["time", "rtime", "Overall Survival (Months)", "time_days", "OS"])
def test_named_follow_up_time_is_not_a_default_input(name):
    table = make_survival_table().rename({"x2": name})
    assert build_cohort(table, LOGISTIC).inputs.columns == ["age"]


@pytest.mark.parametrize("placeholder", [None, -1])
def test_time_that_only_events_have_is_not_a_default_input(placeholder):
    days = pl.when("died").then("x2").otherwise(placeholder)
    table = make_survival_table().with_columns(days_to_death=days).drop("x2")
    assert build_cohort(table, LOGISTIC).inputs.columns == ["age"]


@pytest.mark.parametrize("task", [{"baseline": "X2"}, {"inputs": ["age", "x2"]}])
def test_declared_column_is_an_input(task):
    assert build_cohort(make_survival_table(), LOGISTIC, **task).inputs.columns == ["age", "x2"]


@pytest.mark.parametrize("log_odds_ratio", [0.5, 1, 2])
@pytest.mark.parametrize("seed", range(2))
def test_protective_measurements_stay_inputs(seed, log_odds_ratio):
    rng = np.random.default_rng(seed)
    reserve = rng.normal(size=2000)
    table = pl.DataFrame(
        {
            "filtration": (75 + 20 * reserve).clip(5),
            "cd4": (350 + 200 * reserve).clip(0).round(),
            "platelets": (200 + 90 * reserve).clip(2),
            "receptor": np.exp(3 + reserve),
            "survival_chance": 1 / (1 + np.exp(-reserve)),
            "independence": (60 + 40 * reserve).clip(0, 100) // 5 * 5,
            "died": rng.random(2000) < 1 / (1 + np.exp(1 + log_odds_ratio * reserve)),
        }
    )
    assert build_cohort(table, LOGISTIC).inputs.columns == table.columns[:-1]


def test_init_ignores_the_follow_up_time(tmp_path):
    make_survival_table().write_csv(tmp_path / "cohort.csv")
    study = wardlight.init(tmp_path / "cohort.csv", outcome="died", out=tmp_path / "study.yaml")
    assert "as a follow-up time, which ends at the event: [x2]" in study.read_text()
    assert wardlight.build_cohort(study).inputs.columns == ["age"]


def test_run_names_the_follow_up_time(tmp_path):
    make_survival_table().rename({"x2": "days"}).write_csv(tmp_path / "cohort.csv")
    study = tmp_path / "study.yaml"
    study.write_text("{data: cohort.csv, task: {outcome: died}, models: {m: {kind: logistic}}}")
    result = CliRunner().invoke(app, ["run", str(study), "--out", str(tmp_path / "out")])
    assert "as a follow-up time: 'days'" in result.output
