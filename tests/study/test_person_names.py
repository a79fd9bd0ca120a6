import numpy as np
import polars as pl
import pytest

from tests.study.factories import VENDOR, build_cohort, make_scores
from wardlight import InputError

SURNAMES = ["Smith", "Nguyen", "Garcia", "Patel", "O'Brien", "Lindqvist", "Abara", "Kim"]


def build_with_attribute(name, values):
    table = make_scores().with_columns(pl.Series(name, np.resize(values, 400)))
    return build_cohort(table, VENDOR, {"audit": {"by": name}}, patient="none")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("PAT_LAST_NAME", ["Lindqvist", "Abara"]),
        ("PAT_LAST_NM_2", ["Lindqvist", "Abara"]),
        ("name", [f"Zhy{letter}ko" for letter in "abcdefghijklmnopqrstuvwxyz"]),
        ("group", SURNAMES),
        ("seen_by", [f"{surname.upper()}, A." for surname in SURNAMES]),
    ],
)
def test_names_are_refused_as_attributes(name, values):
    with pytest.raises(InputError, match="cannot be audited by group, because it is a person's"):
        build_with_attribute(name, values)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("race", ["White", "Black", "Asian", "Other"]),
        ("hospital_name", ["St John", "St Mary", "St Paul", "St Thomas", "St George"]),
        ("provider_name", ["Mercy General", "North Clinic", "Lakeside"]),
        ("drug_name", ["heparin", "aspirin", "warfarin"]),
    ],
)
def test_categories_are_accepted_as_attributes(name, values):
    assert set(build_with_attribute(name, values).attributes[name]) == set(values)
