import numpy as np
import polars as pl
import pytest

from tests.study.factories import build_cohort, make_scores
from wardlight import InputError

AGES = np.random.default_rng(0).integers(18, 90, 400).astype(float)


def build_with_input(name, values, missing=()):
    table = make_scores().with_columns(pl.Series(name, values))
    models = {"equation": {"kind": "coefficients", "intercept": -4, "terms": {name: 0.05}}}
    return build_cohort({"path": table, "missing": missing}, models)


@pytest.mark.parametrize(
    ("name", "placeholders"),
    [
        ("age", [300] * 20),
        ("x1", [300] * 20),
        ("x1", [300.002, 303.5, 310.1]),
        ("AgeAtAdmission", [150]),
        ("age", [-1] * 5),
        ("weight", [999] * 5),
        ("weight", [-99] * 5),
    ],
)
def test_placeholder_is_refused(name, placeholders):
    with pytest.raises(InputError, match=f"--missing '{name}={placeholders[0]}'"):
        build_with_input(name, np.concatenate([placeholders, AGES[len(placeholders) :]]))


def test_placeholder_declared_missing_is_null():
    cohort = build_with_input("age", np.concatenate([[300] * 20, AGES[20:]]), "age=300")
    assert cohort.inputs["age"].null_count() == 20


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", AGES - 54),
        ("age", (AGES - 18) * 2.3),
        ("age_days", np.where(AGES > 85, 300, AGES - 18)),
        ("glucose", np.where(AGES > 85, 300, AGES + 60)),
        ("troponin", np.where(AGES > 85, 999, AGES * 10)),
    ],
)
def test_real_measurement_is_kept(name, values):
    assert build_with_input(name, values).inputs[name].max() == values.max()
