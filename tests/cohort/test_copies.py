from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wardlight.cohort import Cohort, Outcome, Source
from wardlight.cohort.splits import (
    CrossValidation,
    RandomSplit,
    SiteSplit,
    TemporalSplit,
    divide,
    inner_folds,
)

SPLITS = CrossValidation(folds=3), RandomSplit(validation=0.2), TemporalSplit(), SiteSplit()


def cohort_of(seed, texts, rows_each, kind="multilabel"):
    random, count = np.random.default_rng(seed), 120
    times = pl.Series(np.arange(count) * 86_400_000_000).cast(pl.Datetime("us"))
    patients = np.arange(count) // rows_each
    rows = {
        "row": np.arange(count),
        "patient": patients.astype(str),
        "time": times,
        "outcome_time": times,
    }
    spellings = "Finding {}.", "finding  {}", "FINDING: {}"
    said = [
        random.choice(spellings).format(number) for number in random.integers(texts, size=count)
    ]
    return Cohort.assemble(
        rows=pl.DataFrame(rows | {"site": (patients % 3).astype(str)}),
        truth=pl.DataFrame(random.random((count, 1 if kind == "binary" else 2)) < 0.4),
        outcome=Outcome("labels", kind),
        source=Source("", ""),
        texts=pl.DataFrame({"text": said}),
    )


def numbers(cohort, rows):
    return set(cohort.texts["text"][rows].str.extract(r"(\d+)"))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 999), st.integers(60, 400), st.integers(1, 4), st.sampled_from(SPLITS))
def test_no_text_or_patient_is_on_both_sides(seed, texts, rows_each, split):
    cohort, plan = divide(split, cohort_of(seed, texts, rows_each), seed)
    assert len(cohort) + sum(each.rows for each in cohort.exclusions) == 120
    for fold in plan.folds:
        train, test, validation = (
            numbers(cohort, x) for x in (fold.train, fold.test, fold.validation)
        )
        assert len(train | test | validation) == len(train) + len(test) + len(validation)
        if split.kind != "temporal":
            assert not np.isin(cohort.patients[fold.train], cohort.patients[fold.test]).any()
    if len(plan.folds) == 1:
        assert np.array_equal(plan.training, plan.folds[0].train)


def test_copies_go_together_and_none_is_lost():
    whole = cohort_of(0, 60, 1)
    cohort, plan = divide(CrossValidation(), whole, 0)
    for fold in (*plan.folds, *inner_folds(cohort, 5, 0)):
        assert len(fold.train) + len(fold.test) == 120
        assert not numbers(cohort, fold.train) & numbers(cohort, fold.test)


def test_common_texts_do_not_chain_all_patients_into_one_fold():
    _, plan = divide(CrossValidation(folds=3), cohort_of(0, 70, 4), 0)
    assert [len(fold.test) for fold in plan.folds] == pytest.approx([40] * 3, abs=8)


def test_a_few_words_beside_another_outcome_are_no_copy():
    cohort, plan = divide(RandomSplit(), cohort_of(0, 3, 1, "binary"), 0)
    assert len(cohort) == 120
    assert numbers(cohort, plan.folds[0].test) == numbers(cohort, plan.training)


@pytest.mark.parametrize("share", [0.2, 0.3, 0.5])
def test_a_template_keeps_its_share_of_the_test_rows(share):
    whole = cohort_of(0, 10**6, 1)
    template = pl.when(pl.int_range(pl.len()) % 5 < 2).then(pl.lit("Finding 0")).otherwise("text")
    cohort, plan = divide(
        RandomSplit(test=share), replace(whole, texts=whole.texts.select(text=template)), 0
    )
    tested = cohort.texts["text"][plan.folds[0].test]
    assert len(tested) == 120 * share
    assert (tested == "Finding 0").mean() == pytest.approx(0.4, abs=0.15)
    assert "0" not in numbers(cohort, plan.training)
