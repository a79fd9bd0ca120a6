import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wardlight.base.errors import InputError


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([" 007", "7", "ab", "AB", "12E45", ""], ["007", "7", "ab", "AB", "12E45", None]),
        ([12.0, float("nan"), 1e14], ["12", None, "100000000000000"]),
        (["12.0", "1e+05"], ["12", "100000"]),
        (["12.0", "12.10", "12.1"], ["12.0", "12.10", "12.1"]),
    ],
)
def test_identifiers(column, cells, expected):
    assert column(cells).identifiers("x").to_list() == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["1.23E+15"],
        ["1,23457E+11"],
        ["9007199254740992.0"],
        [2.0**53],
        [-1e19],
        pl.Series([2.0**24], dtype=pl.Float32),
    ],
)
def test_rounded_identifiers_are_refused(column, cells):
    with pytest.raises(InputError, match=r"row 1: .* rounded number"):
        column(cells).identifiers("x")


@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=6))
def test_integers_and_their_text_are_the_same_identifiers(column, integers):
    text = [str(integer) for integer in integers]
    assert column(integers).identifiers("x").to_list() == text
    assert column(text).identifiers("x").to_list() == text
