import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.audits import assembled


@given(seed=st.integers(0, 10_000))
def test_row_order_and_identifiers_do_not_change_the_cohort(seed):
    rng = np.random.default_rng(seed)
    truth, level, patient = (
        rng.random(60) < 0.5,
        rng.integers(3, size=60),
        rng.integers(25, size=60),
    )

    def content(order, names):
        cohort, _ = assembled(
            truth[order], {"m": level}, None, {"x": 1.0 * level[order]}, names[patient[order]]
        )
        return cohort.truth.rows(), cohort.inputs.rows(), cohort.patients.tolist()

    assert content(np.arange(60), np.arange(25)) == content(
        rng.permutation(60), rng.permutation(25)
    )


def test_a_row_without_a_patient_stands_alone():
    inputs = {"x": np.arange(5.0)}
    cohort, _ = assembled([0] * 5, {"m": [0] * 5}, None, inputs, ["a", None, "a", None, "b"])
    assert cohort.patients.tolist() == [0, 0, 1, 2, 3]


def test_renaming_categories_keeps_the_order():
    rng = np.random.default_rng(0)
    ward, age = rng.choice(3, 50, p=[0.6, 0.3, 0.1]), rng.uniform(20, 90, 50)
    first, second = (
        assembled([0] * 50, {"m": age}, None, {"a ward": np.array(names)[ward], "age": age})[0]
        for names in (list("abc"), list("zxy"))
    )
    assert first.rows.equals(second.rows)
