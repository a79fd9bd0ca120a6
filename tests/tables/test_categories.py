import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.0", "1", "250.10", "007", "1,000"], ["1", "1", "250.10", "007", "1,000"]),
        ([1.0, 2.5, -0.0], ["1", "2.5", "0"]),
        (["male", " Male", "Male", "MALE"], ["Male"] * 4),
        (["Zu\u0308rich", "Zürich", "St\xa0 Mary"], ["Zürich", "Zürich", "St Mary"]),
        (["TRUE", "False"], ["true", "false"]),
        ([True, False], ["true", "false"]),
        (["None", "Na", "-"], ["None", "Na", "-"]),
        (["NA", " ", "N/A", "NaN", "NULL", "#N/A", "."], [None] * 7),
        (pl.Series(["b", "NA"], dtype=pl.Categorical), ["b", None]),
    ],
)
def test_categories(column, cells, expected):
    categories = column(cells).categories("x")
    assert (categories.dtype, categories.to_list()) == (pl.String, expected)


def test_values_match_as_categories(column):
    table = column(["11.0", "Yes", "011", "TRUE", None])
    assert table.matches("x", [11, "yes", True]).to_list() == [True, True, False, True, None]
    assert table.matches("x", []).to_list() == [False] * 4 + [None]


@given(st.lists(st.text("aAbB ", max_size=2), min_size=1, max_size=12))
def test_row_order_does_not_choose_the_spelling(column, cells):
    assert column(cells).categories("x").equals(column(cells[::-1]).categories("x").reverse())
