"""A spreadsheet's damage is named as such, with advice that keeps the result right."""

from datetime import datetime

import polars as pl
import pytest

from tests.tables.test_workbook import workbook
from wardlight.base.errors import InputError
from wardlight.tables import ReadOptions, read_table


@pytest.mark.parametrize("bound", ["<0.02", "> 0.9", "≤1%", "less than 0.1", "0.9+"])
def test_bound_among_numbers_is_not_advised_to_be_missing(column, bound):
    table = column(["0.3", "0.4", "0.5", bound])
    for accessor in (table.numbers, table.values):
        with pytest.raises(InputError, match=r"row 4: .*It is a bound") as error:
            accessor("x")
        assert "--missing" not in str(error.value)


@pytest.mark.parametrize("pattern", ["({})", "{}-"])
def test_negatives_in_accounting_notation_do_not_become_categories(column, pattern):
    cells = [*(pattern.format(n / 2) for n in range(1, 30)), *map(str, range(12))]
    with pytest.raises(InputError, match="minus sign first"):
        column(cells).values("x")


@pytest.mark.parametrize("date_format", [None, "%d/%m/%Y", "excel"])
@pytest.mark.parametrize("converted", [datetime(2024, 4, 3), "2024-04-03", "03-Apr-2024", 45385])
def test_dates_that_excel_partly_converted_are_refused(read, converted, date_format):
    rows = [["id", "seen"], [1, converted], [2, "15/03/2024"], [3, "28/03/2024"]]
    with pytest.raises(InputError, match=r"row 2: .* day and month swapped"):
        read(workbook(Data=rows), "data.xlsx", date_format=date_format).times("seen")


def test_partly_converted_dates_are_refused_beside_another_source(column):
    unconverted = [f"{month}/{day}/2024" for month in (1, 3) for day in range(13, 30)]
    with pytest.raises(InputError, match=r"row 2: .* day and month swapped"):
        column(["2024-05-20", "2024-04-03", *unconverted]).times("x")


@pytest.mark.parametrize("other", ["2024-03-20", "04/03/2024"])
def test_dates_in_two_unambiguous_forms_are_read(column, other):
    assert column(["2024-04-03", "15/03/2024", other]).times("x")[0] == datetime(2024, 4, 3)


@pytest.mark.parametrize("label", ["Subtotal", "{} Total", "Total", "Total {}"])
def test_subtotals_that_add_up_are_left_out(read, label):
    north = f"North,1,0.5\nNorth,1,0.7\nNorth,0,0.1\n{label.format('North')},2,1.3\n"
    south = f"South,0,0.2\nSouth,1,0.4\n{label.format('South')},1,0.6\nGrand Total,3,1.9\n"
    table = read("ward,died,risk\n" + north + south)
    assert table.events("died").to_list() == [True, True, False, False, True]
    assert table.notes == ("A row of totals was left out.",)


@pytest.mark.parametrize("row", ["Subtotal,0,0.2", "Ward A average,0.5,0.2"])
def test_summary_row_among_record_numbers_is_refused(read, row):
    with pytest.raises(InputError, match=r"row 4: .* is in a subtotal row"):
        read(f"mrn,died,risk\n1,0,0.1\n2,0,0.3\n{row}\n3,1,0.6\n4,0,0.2\n")


def test_category_named_total_is_kept(read):
    assert len(read("hip,died\nPartial,1\nPartial,0\nTotal,1\nPartial,0\nPartial,1\n")) == 5


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,died,risk\n,0/1,%\n1,1,50\n2,0,20\n3,0,10\n", "row 2: .*row of units"),
        ("id,died,risk\ntext,yes or no,0-1\nA1,1,0.5\nA2,0,0.2\nA3,0,0\n", "row 2: .*row of units"),
        ("id,died,risk\n1,1,0.5\n2,1,0.3\n,2,0.8\n3,0,0.1\n", "row 4: .*subtotal row"),
        ("id,died,risk\n1,1,0.5\n2,0,0.3\nWard mean,0.5,\n3,0,0.1\n", "row 4: .*subtotal row"),
    ],
)
def test_row_that_is_not_data_is_named_instead_of_the_event(read, content, cause):
    with pytest.raises(InputError, match=cause) as error:
        read(content).events("died")
    assert "--event" not in str(error.value)


def test_first_patient_with_an_unknown_outcome_is_not_a_units_row(read):
    with pytest.raises(InputError, match="--missing"):
        read("id,died,risk\nA1,unknown,\nA2,1,0.5\nA3,0,0.2\nA4,0,0.1\n").events("died")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("DischargeDate", [45323, 45400]),
        ("dob", ["9000", "25000", "31000"]),
        ("admitted", [45323, 45400]),
        ("x", [45323.62777778, 45324.33333333, 45325.04166667]),
    ],
)
def test_excel_serials_are_dates_in_a_column_without_a_role(name, values):
    frame = pl.DataFrame({name: values})
    assert read_table(frame).kind(name) == "time"
    with pytest.raises(InputError, match="--date-format 'excel'"):
        read_table(frame).values(name)
    assert read_table(frame, ReadOptions(date_format="excel")).values(name).dtype == pl.Datetime


@pytest.mark.parametrize(
    ("name", "values"),
    [("charges", [45323.5, 30000.25]), ("days_to_date", [30, 900]), ("visit_id", [45323, 45324])],
)
def test_other_numbers_in_the_range_of_serials_stay_numbers(name, values):
    assert read_table(pl.DataFrame({name: values})).values(name).to_list() == values
