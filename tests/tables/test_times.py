from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wardlight.base.errors import InputError

DAY = datetime(2024, 2, 1)
AFTERNOON = datetime(2024, 2, 1, 15, 4)


@pytest.mark.parametrize(
    ("cells", "date_format", "expected"),
    [
        (["2024-02-01", "NA", "2024-02-01 15:04"], None, DAY),
        (["2024/02/01"], None, DAY),
        ([20240201], None, DAY),
        (["01FEB2024:15:04:00"], None, AFTERNOON),
        (["1 February 2024"], None, DAY),
        (["Feb 1, 2024"], None, DAY),
        (["2024-02-01T16:04:00+01:00", "2024-07-01T00:00:00Z"], None, AFTERNOON),
        (["01.02.2024", "13.02.2024"], None, DAY),
        (["2/1/2024 3:04 PM", "2/13/2024"], None, AFTERNOON),
        (["01/02/2024 15:04"], "%d/%m/%Y", AFTERNOON),
        (["02/01/24"], "%m/%d/%y", DAY),
        (["2024-02-01"], "%d/%m/%Y", DAY),
        (["2024-02-01"], "excel", DAY),
        ([45323.62777777778], "excel", AFTERNOON),
        ([23407], "sas", DAY),
        (["1706799840"], "unix", AFTERNOON),
        ([None], None, None),
    ],
)
def test_times(column, cells, date_format, expected):
    times = column(cells, date_format=date_format).times("x")
    assert (times.dtype, times[0]) == (pl.Datetime("us"), expected)


@pytest.mark.parametrize(
    ("cells", "date_format", "message"),
    [
        (["01/01/2024", "01/02/2024"], None, "row 2: .* day first or month first.*--date-format"),
        (["13/01/2024", "14/01/2024", "01/13/2024"], None, "row 3: .* same order"),
        (["31/01/24"], None, "two-digit year"),
        (["31-Jan-24"], None, "two-digit year"),
        ([45323], None, "could count from any date"),
        (["2024-02-30"], None, "is not a date"),
        (["01/02/24"], "%d/%m/%Y", "not a date in the form"),
        (["01/02/2024"], "DD/MM/YYYY", "not a date in the form"),
        ([1706799840], "excel", "outside the years"),
    ],
)
def test_nothing_is_guessed(column, cells, date_format, message):
    with pytest.raises(InputError, match=message):
        column(cells, date_format=date_format).times("x")


def test_filtering_keeps_the_order_of_day_and_month(column):
    assert column(["01/02/2024", "13/02/2024"]).filter([True, False]).times("x").to_list() == [DAY]


@given(
    st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2250, 1, 1)), max_size=6),
    st.sampled_from(["%Y-%m-%dT", "%d/%m/%Y ", "%m/%d/%Y ", "%d%b%Y:"]),
)
def test_every_time_survives_as_text(column, moments, date):
    moments = [*moments, datetime(2024, 1, 31)]
    cells = [moment.strftime(date + "%H:%M:%S.%f") for moment in moments]
    assert column(cells).values("x").to_list() == moments
