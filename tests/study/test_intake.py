from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from wardlight import InputError
from wardlight.study.intake import take_in
from wardlight.study.loading import load_study

ROW = pl.int_range(pl.len())
VENDOR = {"vendor": {"kind": "column", "column": "risk"}}


@pytest.fixture
def intake(study):
    return lambda *args, **sections: take_in(load_study(study(*args, **sections)))


def excluded(intake):
    return {exclusion.reason: exclusion.rows for exclusion in intake.cohort.exclusions}


def test_every_row_is_analysed_or_excluded_once(intake, stays):
    table = stays.with_columns(
        stay=ROW,
        ward=pl.when(ROW < 15).then(9).otherwise("ward"),
        died=pl.when(ROW >= 18).then("died"),
        mrn=pl.when(ROW >= 20).then("mrn"),
        w=pl.when(ROW >= 25).then(2).when(ROW >= 21).then(0),
    )
    data = {"path": table.drop("died"), "outcomes": table.select("stay", "died")[10:], "on": "stay"}
    taken = intake(data, {"exclude": {"ward": 9}, "weight": "w"})
    assert list(excluded(taken).values()) == [10, 5, 3, 2, 1, 4]
    assert list(excluded(taken))[1:3] == [
        "'ward' equal to a value that the study lists",  # 8 patients have it
        "no outcome in 'died'",
    ]
    assert sorted(taken.cohort.rows["row"]) == list(range(25, 600))
    assert taken.cohort.truth["died"].sum() == stays["died"][25:].sum()
    assert set(taken.cohort.weights) == {2}


@pytest.mark.parametrize("column", ["mrn", "badge"])
def test_a_rule_that_lists_identifiers_is_not_quoted(intake, stays, column):
    taken = intake(stays.with_columns(badge="mrn"), {"exclude": {column: ["MRN77001", "MRN1"]}})
    assert list(excluded(taken).values()) == [2]
    assert "MRN" not in str([taken.settings, taken.notes, taken.cohort.exclusions])


def test_a_rule_that_matches_nothing_is_noted(intake, stays):
    table = stays.with_columns(sex=pl.when(ROW >= 4).then("sex"))
    taken = intake(table, {"exclude": {"sex": ["Unknwn", "(missing)"]}})
    assert list(excluded(taken).values()) == [4]
    assert taken.notes == (
        "No row has 'sex' equal to value number 1 of its exclusion rule, so none was excluded "
        "for it.",
    )


def test_default_inputs_leave_out_every_role(intake, stays):
    table = stays.with_columns(stay=ROW * 7 % 601, w=1.5, part=pl.lit("train"), late=pl.col("died"))
    outcomes = table.select("stay", "died", follow_up=ROW % 5)
    taken = intake(
        {"path": table.drop("died"), "outcomes": outcomes, "on": "stay"},
        {"weight": "w", "ignore": "LATE", "categorical": "ward"},
        split={"kind": "column", "column": "part"},
        models=VENDOR | {"own": {"kind": "logistic"}},
        audit={"by": ["ward", "age"]},
    )
    assert taken.cohort.inputs.columns == ["sex", "age", "ward", "marker"]
    assert taken.cohort.attributes.dtypes == [pl.String, pl.Float64]
    assert taken.notes == ()


def numbers(low, high):
    return pl.Series(np.random.default_rng(1).choice(high - low, 600, replace=False) + low)


PATIENT = ROW // 2
IDENTIFYING = {
    "counter": ROW + 1,
    "ticket": numbers(1000, 3000),
    "billing": numbers(10**8, 10**9),
    "visit_id": numbers(1, 90_000),
    "AccountNo": numbers(1, 90_000),
    "surname": pl.format("Name{}", PATIENT),
    "copy": PATIENT * PATIENT * 3 + 7,
    "token": pl.format("x{}y", ROW),
    "seen": pl.date(2024, 1, 1) + pl.duration(days=ROW % 30),
    "comment": pl.format(
        "seen on the ward and was {}", pl.when(ROW % 2 == 0).then(ROW).otherwise(0)
    ),
}
MEASURED = {
    "admission_type_id": ROW % 8,
    "cost": pl.Series(np.random.default_rng(2).lognormal(9.5, 1, 600).round()),
    "birth_weight": (PATIENT + 2).log(),
    "diagnosis": pl.format("I{}", ROW % 150),
    "patient_age": PATIENT % 70,
}


def test_identifiers_never_become_inputs_and_are_named(intake, stays):
    taken = intake(stays.select("mrn", "died", **IDENTIFYING, **MEASURED))
    assert taken.cohort.inputs.columns == list(MEASURED)
    assert all(repr(name) in " ".join(taken.notes) for name in IDENTIFYING)


def test_large_measurements_can_be_chosen_as_inputs(intake, stays):
    taken = intake(stays.with_columns(cost=IDENTIFYING["billing"]), {"inputs": ["cost"]})
    assert taken.cohort.inputs.columns == ["cost"]


@pytest.mark.parametrize("column", ["mrn", "died", "counter", "surname", "seen", "comment"])
def test_outcomes_and_identifiers_are_refused_as_inputs_and_groups(intake, stays, column):
    table = stays.with_columns(**IDENTIFYING)
    with pytest.raises(InputError, match=f"'{column}' cannot be an input"):
        intake(table, {"inputs": ["age", column]})
    with pytest.raises(InputError, match=f"'{column}' cannot be audited"):
        intake(table, audit={"by": [column]})


def test_an_audit_parses_only_what_it_needs(intake, stays):
    table = stays.with_columns(nested=pl.concat_list("age"))
    assert intake(table, models=VENDOR).cohort.inputs.width == 0


@pytest.mark.parametrize("name", ["mrn", "Patient ID", "PAT_MRN_ID", "subject_id", "patient_nbr"])
def test_a_repeating_patient_column_must_be_declared(intake, stays, name):
    table = stays.rename({"mrn": name})
    with pytest.raises(InputError, match=f"{name!r} repeat.*'none'"):
        intake(table, {"patient": None})
    cohort = intake(table, {"patient": "none"}).cohort
    assert len(set(cohort.patients)) == 600
    assert name not in cohort.inputs.columns


def test_a_repeating_join_key_must_be_declared(intake, stays):
    table = stays.rename({"mrn": "key"})
    data = {"path": table.drop("died"), "outcomes": table["key", "died"][::2], "on": "key"}
    with pytest.raises(InputError, match="'key' repeat"):
        intake(data, {"patient": None})


def test_a_percentage_is_the_same_with_its_sign(intake, stays):
    models = {"vendor": VENDOR["vendor"] | {"percent": True}}
    for risk in (pl.lit(7), pl.lit("7%")):
        assert set(intake(stays.with_columns(risk=risk), models=models).cohort.scores["risk"]) == {
            7
        }


def test_the_outcome_is_settled_after_the_horizon(intake, stays):
    table = stays.with_columns(at=datetime(2024, 1, 31, 8), end=pl.date(2024, 1, 31 - (ROW < 3)))
    by_horizon = intake(table, {"time": "at", "horizon": "2 weeks"}).cohort
    assert set(by_horizon.rows["outcome_time"].dt.date()) == {date(2024, 2, 14)}
    by_column = intake(table, {"time": "at", "outcome_time": "end"})
    assert excluded(by_column) == {"'end' before 'at'": 3}


def test_classes_are_declared(intake, stays):
    task = {"outcome": "ward", "classes": {"low": 1, "mid": [2], "high": [3, 4]}}
    truth = intake(task=task).cohort.truth
    assert truth.sum().row(0) == tuple((stays["ward"] == ward).sum() for ward in (1, 2, 3))


@pytest.mark.parametrize(
    ("change", "task", "message"),
    [
        ({"w": 4 - ROW}, {"weight": "w"}, "data row 6: the weight -1 is negative"),
        ({"visit": ROW // 4}, {"encounter": "visit"}, "data row 2: an earlier row has the same"),
        ({}, {"outcome": "ward"}, "Say which are the event"),
        ({}, {"outcome": "ward", "classes": [1, 2, 4]}, "'3' must be in exactly one"),
        ({}, {"outcome": "ward", "classes": [1, 2, 3, 4]}, "no row is of class '4'"),
        ({}, {"exclude": {"sex": ["F", "M"]}}, "every row is excluded"),
        ({}, {"ignore": "agee"}, "Did you mean 'age'"),
    ],
)
def test_what_cannot_be_right_is_refused(intake, stays, change, task, message):
    with pytest.raises(InputError, match=message):
        intake(stays.with_columns(**change), task)


def test_the_diabetes_cohort_has_its_known_size(shared):
    taken = take_in(load_study(shared / "studies/diabetes.yaml"))
    cohort = taken.cohort
    assert (len(cohort), cohort.truth["readmitted"].sum()) == (99_343, 11_314)
    assert (len(set(cohort.patients)), sum(excluded(taken).values())) == (69_990, 2_423)
    assert cohort.inputs.width == 47
    assert "None" in cohort.inputs["A1Cresult"]


def test_serial_dates_are_not_default_inputs(intake, stays):
    taken = intake(stays.with_columns(x=45_000 + numbers(0, 4000) // 10))
    assert "Left out of the inputs, as a date, by the look of its numbers: 'x'." in taken.notes


def test_iu_reports_study_has_no_undeclared_label(shared):
    assert len(take_in(load_study(shared / "studies/iu-reports.yaml")).cohort.labels) == 20
