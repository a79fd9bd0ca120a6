import io
import zipfile
from datetime import datetime

import pytest
import xlsxwriter

from wardlight.base.errors import InputError

TABLE = [["id", "score"], [1, 0.5], [2, 0.25]]


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy", "in_memory": True}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    return file.getvalue()


def test_cells_keep_their_values_below_a_title_and_beside_a_margin(read):
    rows = [
        [None, "Ward 7 audit"],
        [],
        [None, "id", "died", "score", "seen"],
        [None, "007", True, 0.1234567890123456, datetime(2024, 2, 1, 8, 30)],
        [],
        [None, 12, False, "NA", datetime(2024, 3, 1)],
        [None, "9007199254740993", "yes", 1e-12, "2024-04-01"],
        [None, "Total", 2],
    ]
    table = read(workbook(Data=rows), "data.xlsx")
    assert table.identifiers("id").to_list() == ["007", "12", "9007199254740993"]
    assert table.events("died").to_list() == [True, False, True]
    assert table.numbers("score").to_list() == [0.1234567890123456, None, 1e-12]
    assert table.values("seen").to_list() == [
        datetime(2024, 2, 1, 8, 30),
        datetime(2024, 3, 1),
        datetime(2024, 4, 1),
    ]
    with pytest.raises(InputError, match="row 4: 'true'"):
        table.times("died")
    assert table.numbers("died").to_list() == [1, 0, 1]


def test_a_stated_decimal_mark_leaves_true_numbers_alone(read):
    table = read(workbook(Data=[["id", "x"], [1, 1.234], [2, "0,5"]]), "data.xlsx", decimal=",")
    assert table.numbers("x").to_list() == [1.234, 0.5]


def test_an_identifier_that_excel_has_rounded_is_refused(read):
    table = read(workbook(Data=[["id", "x"], [1234567890123450, 1]]), "data.xlsx")
    with pytest.raises(InputError, match=r"row 2: .* rounded number"):
        table.identifiers("id")


def test_a_cell_merged_down_holds_for_each_of_its_rows(read):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        book.add_worksheet("Blank")
        sheet = book.add_worksheet("R&D")
        sheet.write_column("D3", ["score", 0.1, 0.2, 0.3, None, 0.4])
        sheet.write_row("B3", ["id", "sex"])
        sheet.write_row("B8", [3, None])
        for cells, value in {"B4:B5": 1, "C4:C5": "F", "B6:B7": 2, "C6:C7": "M"}.items():
            sheet.merge_range(cells, value)
    table = read(file.getvalue(), "data.xlsx")
    assert table.identifiers("id").to_list() == ["1", "1", "2", "3"]
    assert table.categories("sex").to_list() == ["F", "F", "M", None]


def test_a_chart_a_far_colour_and_the_mac_calendar_change_nothing(read):
    file = io.BytesIO()
    options = {"in_memory": True, "date_1904": True, "default_date_format": "dd/mm/yy"}
    with xlsxwriter.Workbook(file, options) as book:
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Data!$A$2:$A$3"})
        book.add_chartsheet("Chart").set_chart(chart)
        sheet = book.add_worksheet("Data")
        sheet.write_column("A1", ["id", 1, 2])
        sheet.write_column("B1", ["seen", *[datetime(2024, 2, 1)] * 2])
        sheet.write_blank("XFD40000", None, book.add_format({"bg_color": "red"}))
    assert read(file.getvalue(), "data.xlsx").times("seen").to_list() == [datetime(2024, 2, 1)] * 2


def test_a_page_of_notes_is_passed_over(read):
    table = read(workbook(Notes=[["Read me"], ["By Dr Jones"]], Data=TABLE, Blank=[]), "data.xlsx")
    assert table.numbers("score").to_list() == [0.5, 0.25]


def test_the_user_chooses_between_tables(read):
    content = workbook(March=TABLE, April=TABLE[:2])
    with pytest.raises(InputError, match=r"'March', 'April'.*--sheet"):
        read(content, "data.xlsx")
    with pytest.raises(InputError, match="Did you mean 'April'"):
        read(content, "data.xlsx", sheet="Apirl")
    assert len(read(content, "data.xlsx", sheet="april")) == 1


def test_unusable_workbooks_are_refused(read):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("data.csv", "a,b\n1,2\n")
        writer.writestr("more.csv", "a,b\n3,4\n")
    far_corner = [*TABLE, *[[]] * 100_000, [None] * 16_000 + ["x"]]
    for content, message in [
        (workbook(Data=[]), "is empty"),
        (workbook(Data=TABLE[:1]), "no rows of data"),
        (workbook(Data=TABLE)[:-200], "not a readable Excel workbook"),
        (archive.getvalue(), "Unpack it"),
        (workbook(Data=far_corner), "the limit is 500,000,000 cells"),
    ]:
        with pytest.raises(InputError, match=message):
            read(content, "data.xlsx")
