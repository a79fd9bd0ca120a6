import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wardlight.base.errors import InputError


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ([" 1.5 ", "2.5E-3", "+3", "NA", "nan", "."], {}, [1.5, 0.0025, 3, None, None, None]),
        (["1.234", "2.345"], {}, [1.234, 2.345]),
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1,234", "0.5"], {}, [1234, 0.5]),
        (["1,234", "1,234,567"], {}, [1234, 1234567]),
        (["1.234,5", "1.234"], {}, [1234.5, 1234]),
        (["1\xa0234,5", "\u22122"], {}, [1234.5, -2]),
        (["$1,200.50", "€3"], {}, [1200.5, 3]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["71", "> 89", "90+", ">=90", "90 or older"], {}, [71, 90, 90, 90, 90]),
        (["71", "> 89"], {"missing": ("> 89",)}, [71, None]),
        (["\uff12\uff0e\uff16", "1.5"], {}, [2.6, 1.5]),
        (["1,234", "1.234"], {"decimal": ","}, [1.234, 1234]),
        (["0.7%", "12 %", "0"], {}, [0.007, 0.12, 0]),
        (["-1", "-1.0", "?", "1"], {"missing": (-1, "?")}, [None, None, None, 1]),
        (["-1,0", "0,5"], {"missing": (-1,)}, [None, 0.5]),
        ([-1.0, float("nan"), 1.5], {"missing": (-1,), "decimal": ","}, [None, None, 1.5]),
        (pl.Series([0.1], dtype=pl.Float32), {}, [0.1]),
        ([True, False], {}, [1, 0]),
        ([None, None], {}, [None, None]),
    ],
)
def test_numbers(column, cells, options, expected):
    numbers = column(cells, **options).numbers("x")
    assert (numbers.dtype, numbers.to_list()) == (pl.Float64, expected)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1", "nd"], {}, "row 2: 'nd' is not a number.*--missing 'nd'"),
        (["1", "inf"], {}, "row 2: 'inf' is infinite"),
        ([1.0, float("-inf")], {}, "row 2: '-inf' is infinite"),
        (["12", "1,234"], {}, "row 2: '1,234' could have a decimal mark.*--decimal"),
        (["1.234", "0,5"], {}, "row 1: '1.234' could have a decimal mark"),
        (["0.5", "0.6", "0,7"], {}, "row 3: '0,7' does not have the decimal mark '.'"),
        (["0.5"], {"decimal": ","}, "does not have the decimal mark ','"),
        (["12%", "13"], {}, "row 2: '13' has no % sign"),
    ],
)
def test_refusals(column, cells, options, message):
    with pytest.raises(InputError, match=message):
        column(cells, **options).numbers("x")


def test_other_columns_can_show_the_decimal_mark(read):
    table = read("a;b;c\n0,5;1,234;1.234\n0,7;2,345;2.345\n")
    assert table.numbers("b").to_list() == [1.234, 2.345]
    with pytest.raises(InputError, match="--decimal"):
        table.numbers("c")
    assert read('a,b\n0.5,"1,234"\n').numbers("b").to_list() == [1234]


def test_between_semicolons_a_lone_point_may_mark_thousands(read):
    file = "mrn;cost\na;987\nb;1.959\n"
    with pytest.raises(InputError, match=r"row 3: '1\.959' could have a decimal mark"):
        read(file).numbers("cost")
    assert read(file, decimal=",").numbers("cost").to_list() == [987, 1959]
    assert read(file + "c;0.5\n").numbers("cost").to_list() == [987, 1.959, 0.5]


def test_filtering_keeps_the_notation(column):
    table = column(["0.5", "1,234", "1,234,567"]).filter([False, True, False])
    assert table.numbers("x").to_list() == [1234]


def test_a_percentage_is_divided_once(column):
    assert column(["0.7%", "12"]).numbers("x", percent=True).to_list() == [0.007, 0.12]
    assert column([0.7, 1e-9]).numbers("x", percent=True).to_list() == pytest.approx([0.007, 1e-11])


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=8), st.sampled_from(".,")
)
def test_every_float_survives_as_text(column, values, mark):
    values = [0.5, *values]
    assert column([repr(v).replace(".", mark) for v in values]).numbers("x").to_list() == values
