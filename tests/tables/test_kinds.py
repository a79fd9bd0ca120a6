from datetime import datetime

import pytest

from wardlight.base.errors import InputError


@pytest.mark.parametrize(
    ("cells", "kind", "first"),
    [
        (["1", "2.5", "NA"], "number", 1.0),
        (["0,5", "1"], "number", 0.5),
        (["2024-02-01", None], "time", datetime(2024, 2, 1)),
        (["250.10", "428", "486", "V27", "E909"], "text", "250.10"),
        (["1", "2", "3a", "3b", "4"], "text", "1"),
        (["0", "low", "high"], "text", "0"),
        ([True, False], "text", "true"),
        ([None], "number", None),
    ],
)
def test_natural_types(column, cells, kind, first):
    table = column(cells)
    assert (table.kind("x"), table.values("x")[0], table.stray_words("x")) == (kind, first, ())


@pytest.mark.parametrize(
    ("cells", "kind", "message"),
    [
        (["70", "80", "> 85"], "number", "row 3: '> 85' .*is a bound.*categorical"),
        ([*map(str, range(10)), *["not done"] * 30], "number", "row 11: 'not done'"),
        ([f"{weight} kg" for weight in range(60, 80)], "number", "row 1: '60 kg'"),
        ([*map(str, range(30, 40)), "37C"], "number", "row 11: '37C'"),
        (["01/02/2024"], "time", "day first or month first"),
        (["2024-02-01", "2024-02-02", "soon"], "time", "row 3: 'soon'"),
    ],
)
def test_a_flawed_column_does_not_become_categories(column, cells, kind, message):
    assert column(cells).kind("x") == kind
    with pytest.raises(InputError, match=message):
        column(cells).values("x")


def test_stray_words_can_be_declared_missing(column):
    cells = ["1", "2", "3", "?", "ERROR"]
    assert column(cells).stray_words("x") == ("?", "ERROR")
    assert column(cells, missing=("?", "error")).values("x").to_list() == [1, 2, 3, None, None]
