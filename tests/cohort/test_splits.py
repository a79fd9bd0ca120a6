from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from tests.models.wards import cohort_of, ward
from wardlight.base.errors import InputError
from wardlight.cohort import Exclusion
from wardlight.cohort.splits import (
    ColumnSplit,
    CrossValidation,
    RandomSplit,
    SiteSplit,
    Split,
    TemporalSplit,
    divide,
    inner_folds,
    whole,
)


def returning(size=2000, patients=700, seed=0):
    numbers = np.random.default_rng(seed).integers(patients, size=size)
    return ward(size, seed).with_columns(patient=pl.Series(numbers).cast(pl.String))


def rows_at(cohort, positions):
    return sorted(cohort.rows["row"][positions])


def share_no_patient(cohort, fold):
    parts = [set(cohort.patients[part]) for part in (fold.train, fold.validation, fold.test)]
    return len(set.union(*parts)) == sum(map(len, parts))


@given(st.integers(2, 10), st.integers(0, 2**32))
def test_cross_validation_tests_each_row_once_and_no_patient_it_trained_on(folds, seed):
    cohort, plan = divide(CrossValidation(folds=folds), cohort_of(returning()), seed)
    assert sorted(np.concatenate([fold.test for fold in plan.folds])) == list(range(2000))
    assert all(len(fold.train) + len(fold.test) == 2000 for fold in plan.folds)
    assert all(share_no_patient(cohort, fold) for fold in plan.folds)
    assert len(plan.folds) == folds
    assert len(plan.training) == 2000


def test_folds_share_out_a_rare_outcome_evenly():
    table = ward(1000).with_columns(event=pl.int_range(pl.len()) < 10)
    cohort, plan = divide(CrossValidation(), cohort_of(table), 3)
    assert [cohort.truth["event"][fold.test].sum() for fold in plan.folds] == [2] * 5
    assert [len(fold.test) for fold in plan.folds] == [200] * 5


def test_folds_share_out_every_class_evenly():
    cohort, plan = divide(CrossValidation(), cohort_of(ward(), classes=True), 0)
    counts = np.array([cohort.truth[fold.test].sum().row(0) for fold in plan.folds])
    assert np.ptp(counts, axis=0).max() <= 1


def test_folds_follow_the_seed_and_not_the_order_of_rows():
    def tested(table, seed):
        cohort, plan = divide(CrossValidation(), cohort_of(table), seed)
        return sorted(cohort.inputs["age"][plan.folds[0].test])

    table = returning()
    assert tested(table, 0) == tested(table.reverse(), 0) != tested(table, 1)


def test_as_many_patients_as_folds_leaves_no_fold_empty():
    table = ward(5).with_columns(event=pl.int_range(pl.len()) < 2)
    _, plan = divide(CrossValidation(), cohort_of(table), 0)
    assert [len(fold.test) for fold in plan.folds] == [1] * 5
    with pytest.raises(InputError, match="no rows to test on"):
        divide(CrossValidation(folds=6), cohort_of(table), 0)


def test_one_event_cannot_be_in_every_training_part():
    table = ward(50).with_columns(event=pl.int_range(pl.len()) < 1)
    with pytest.raises(InputError, match="no training row with the event"):
        divide(CrossValidation(), cohort_of(table), 0)


def test_a_random_split_takes_its_shares_of_patients_and_of_events():
    table = ward(1000).with_columns(event=pl.int_range(pl.len()) < 100)
    cohort, plan = divide(RandomSplit(test=0.3, validation=0.1), cohort_of(table), 0)
    (fold,) = plan.folds
    parts = fold.train, fold.validation, fold.test
    assert [len(part) for part in parts] == [600, 100, 300]
    assert [cohort.truth["event"][part].sum() for part in parts] == [60, 10, 30]

    cohort, plan = divide(RandomSplit(validation=0.2), cohort_of(returning()), 0)
    assert share_no_patient(cohort, plan.folds[0])


def stays():
    days = [1, 2, 3, 8, 9, 10, 12, 13, None]
    return pl.DataFrame(
        {
            "patient": list("abcdeadfg"),
            "time": [day and datetime(2020, 1, day, 6) for day in days],
            "event": [True, False] * 4 + [True],
        }
    ).with_columns(outcome_time=pl.col("time") + timedelta(days=2))


def test_no_training_outcome_reaches_the_test_period():
    cohort, plan = divide(TemporalSplit(test_from=date(2020, 1, 10)), cohort_of(stays()), 0)
    (fold,) = plan.folds
    assert rows_at(cohort, fold.train) == [0, 1, 2]
    assert rows_at(cohort, fold.test) == [5, 6, 7]
    assert cohort.exclusions == (
        Exclusion("no time", 1),
        Exclusion("outcome window reaches the test period", 2, by_design=True),
    )
    history = dict(zip(cohort.rows["row"], cohort.attributes["patient history"], strict=True))
    assert [history[row] for row in (5, 6, 7)] == ["returning", "new", "new"]


def test_the_default_test_period_is_the_latest_fifth_from_a_whole_day():
    table = ward(1001).drop("patient").with_columns(outcome_time="time")
    cohort, plan = divide(TemporalSplit(), cohort_of(table), 0)
    times, (fold,) = cohort.rows["time"], plan.folds
    assert times[fold.train].max().date() < times[fold.test].min().date() == date(2020, 8, 21)
    assert len(fold.test) == 202
    assert "21" not in plan.description
    assert not cohort.attributes.width


def test_a_temporal_split_needs_times_and_outcome_times():
    with pytest.raises(InputError, match=r"task\.horizon"):
        divide(TemporalSplit(), cohort_of(ward()), 0)
    with pytest.raises(InputError, match=r"task\.time"):
        divide(TemporalSplit(), cohort_of(ward().drop("time")), 0)
    with pytest.raises(InputError, match="no rows to test on"):
        divide(TemporalSplit(test_from=date(2030, 1, 1)), cohort_of(stays()), 0)


def hospitals():
    return pl.DataFrame(
        {
            "patient": list("abcadefghi"),
            "site": [*"NNNSSSEEE", None],
            "event": [True, False, True, True, False, True, False, True, False, True],
        }
    )


def test_a_held_out_sites_patients_never_train_its_model():
    cohort, plan = divide(SiteSplit(), cohort_of(hospitals()), 0)
    trained_on = {fold.split: rows_at(cohort, fold.train) for fold in plan.folds}
    assert trained_on == {"E": [0, 1, 2, 3, 4, 5], "N": [4, 5, 6, 7, 8], "S": [1, 2, 6, 7, 8]}
    assert cohort.exclusions == (Exclusion("no site", 1),)
    assert cohort.attributes["site"].equals(cohort.rows["site"])
    assert len(plan.training) == 9


def test_named_test_sites_share_one_training_part():
    cohort, plan = divide(SiteSplit(test=("S", "E")), cohort_of(hospitals()), 0)
    assert [fold.split for fold in plan.folds] == ["S", "E"]
    assert [rows_at(cohort, fold.train) for fold in plan.folds] == [[1, 2], [1, 2]]
    assert cohort.exclusions[-1] == Exclusion(
        "patient was also seen at a test site", 1, by_design=True
    )
    with pytest.raises(InputError, match="Did you mean 'S'"):
        divide(SiteSplit(test=("s",)), cohort_of(hospitals()), 0)


def by_column(parts, **values):
    assigned = pl.DataFrame({"row": range(10), "part": parts}).reverse()
    return divide(ColumnSplit(column="set", **values), cohort_of(hospitals()), 0, assigned)


def test_a_column_assigns_each_row_its_part():
    parts = ["train"] * 5 + ["validation", None, "test", "test", "test"]
    cohort, plan = by_column(parts, validation="val")
    (fold,) = plan.folds
    assert rows_at(cohort, fold.train) == [0, 1, 2, 3, 4]
    assert rows_at(cohort, fold.validation) == [5]
    assert rows_at(cohort, fold.test) == [7, 8, 9]
    assert cohort.exclusions == (Exclusion("in no part of the split", 1),)


def test_a_column_may_not_divide_a_patient_or_name_an_absent_part():
    with pytest.raises(InputError, match=r"rows 1 \(train\) and 4 \(test\) are one patient"):
        by_column(["train"] * 3 + ["test"] * 7)
    with pytest.raises(InputError, match="No row has 'val' in column 'set'"):
        by_column(["train"] * 5 + ["test"] * 5, validation="val")


def test_inner_folds_keep_patients_together_and_every_class_in_training():
    cohort = cohort_of(returning())
    assert [share_no_patient(cohort, fold) for fold in inner_folds(cohort, 5, 0)] == [True] * 5
    one_event = cohort_of(ward(50).with_columns(event=pl.int_range(pl.len()) < 1))
    assert len(inner_folds(one_event, 5, 0)) == 4


def test_a_scores_file_trains_nothing():
    (fold,) = whole(cohort_of(ward(20))).folds
    assert (fold.split, len(fold.train), len(fold.test)) == ("all", 0, 20)


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "cv", "folds": 1},
        {"kind": "cv", "test": 0.2},
        {"kind": "random", "test": 0.6, "validation": 0.4},
        {"kind": "column", "column": "set", "train": "a", "test": "a"},
    ],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        TypeAdapter(Split).validate_python(settings)
