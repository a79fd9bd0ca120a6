"""Quotation marks, punctuation and encodings give one result at any file size."""

import csv
import io

import polars as pl
import pytest

from wardlight.base.errors import InputError
from wardlight.ehr import folders
from wardlight.ehr.layout import Layout
from wardlight.tables import ReadOptions

LAYOUT = Layout.of("notes", patient="mrn", text="remark")
COLUMN_ORDERS = [("mrn", "remark", "risk"), ("mrn", "risk", "remark"), ("remark", "mrn")]


@pytest.fixture(params=[0, 2**30], ids=["streamed", "whole"])
def read_remarks(request, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "STREAMED_FROM", request.param)

    def read_remarks(content):
        (path := tmp_path / "notes.txt").write_bytes(content)
        tables = folders.tables_of(LAYOUT, path, ReadOptions())
        return pl.concat(table.text("remark") for table in tables).to_list()

    return read_remarks


def format_unquoted(remarks, columns, separator):
    rows = [{"mrn": f"P{n}", "remark": text, "risk": f"0.{n}"} for n, text in enumerate(remarks)]
    lines = [columns, *([row[name] for name in columns] for row in rows)]
    return "".join(separator.join(line) + "\n" for line in lines).encode()


def format_quoted(rows, separator=","):
    csv.writer(file := io.StringIO(), delimiter=separator).writerows(rows)
    return file.getvalue().encode()


@pytest.mark.parametrize("columns", COLUMN_ORDERS)
@pytest.mark.parametrize("separator", "\t|")
@pytest.mark.parametrize("gap", [0, 12])
@pytest.mark.parametrize("closing", ['wound 3"', "healed"])
def test_lone_quotes_in_an_unquoted_export_are_text(read_remarks, columns, separator, gap, closing):
    remarks = ["stable", '"feels dizzy', *["stable"] * gap, closing, "stable"]
    assert read_remarks(format_unquoted(remarks, columns, separator)) == remarks


@pytest.mark.parametrize("columns", COLUMN_ORDERS)
@pytest.mark.parametrize("separator", ",;")
def test_lone_quotes_in_a_csv_are_refused_with_their_row(read_remarks, columns, separator):
    remarks = ["stable", '"feels dizzy', "stable", "stable", 'wound 3"', "stable"]
    with pytest.raises(InputError, match="row 3: a lone quotation mark"):
        read_remarks(format_unquoted(remarks, columns, separator))


def test_ditto_marks_in_a_tsv_are_refused(read_remarks):
    with pytest.raises(InputError, match="row 3: a lone quotation mark"):
        read_remarks(format_unquoted(["stable", '"', "ill", '"'], COLUMN_ORDERS[0], "\t"))


def test_late_lone_quotes_neither_lose_nor_repeat_rows(read_remarks, monkeypatch):
    monkeypatch.setattr("wardlight.tables.streaming.BATCH_BYTES", 2000)
    remarks = [*(f"day {n}" for n in range(500)), '"feels dizzy', "day 1", 'wound 3"', "day 2"]
    assert read_remarks(format_unquoted(remarks, COLUMN_ORDERS[0], "\t")) == remarks


@pytest.mark.parametrize(
    "note",
    [
        "History:\nAF,CVA, MI\nPlan: admit",
        "History:\nAF,CVA,MI",
        "Labs:\nNa,140,mmol\nK,4.1,mmol\nCl,101,mmol\nUrea,5,mmol",
    ],
)
@pytest.mark.parametrize("separator", ",\t")
def test_note_with_a_line_as_wide_as_the_table_is_read(read_remarks, note, separator):
    note = note.replace(",", separator)
    rows = [("mrn", "risk", "remark"), (1, 0.5, "stable"), (2, 0.25, note), (3, 0.5, "ill")]
    assert read_remarks(format_quoted(rows, separator)) == ["stable", note, "ill"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_default_encodings_are_read_at_any_size(read_remarks, encoding):
    remarks = [*["stable"] * 5, "38 °C, café"]
    content = format_quoted([("mrn", "remark"), *enumerate(remarks)]).decode().encode(encoding)
    assert read_remarks(content) == remarks


@pytest.mark.parametrize(
    "notes",
    [
        ["No effusion; lungs clear", "Normal study", "Mild oedema"],
        ["No effusion; lungs clear", "Small effusion; no oedema", "Tube in place; stable"],
        ["Normal study", "BP 120/80;HR 70;afebrile", "Stable, for discharge; review"],
        ["Normal study", "a|b", "Pain\t3", "Normal study"],
        ["Effusion;oedema", "Normal study", "Effusion;mass", "Normal study", "Normal study"],
    ],
)
@pytest.mark.parametrize("name", ["notes.csv", "notes.txt"])
def test_one_column_of_notes_is_not_split_at_punctuation(read, notes, name):
    table = read(format_quoted([[cell] for cell in ["report", *notes]]), name)
    assert table.text("report").to_list() == notes


@pytest.mark.parametrize("content", ["note,\nNo effusion,\n", "sep=;\nnote\nNo effusion\n"])
def test_one_column_of_notes_is_read_as_excel_saves_it(read, content):
    assert read(content).text("note").to_list() == ["No effusion"]


@pytest.mark.parametrize("pattern", ["HTN;DM{}", "pain score; {}", "Na 13{}\tK 4"])
def test_notes_that_all_split_alike_are_one_column(read, pattern):
    notes = [pattern.format(number) for number in range(9)]
    assert read("\n".join(["note", *notes])).text("note").to_list() == notes


def test_lines_of_quoted_notes_do_not_choose_the_separator(read):
    note = "Findings\n" + "heart; normal\n" * 9 + "End"
    table = read(format_quoted([("mrn", "note"), (1, note), (2, note)]))
    assert table.text("note").to_list() == [note, note]


@pytest.mark.parametrize("body", ["site;sex\nLeeds;F\nYork;M\n", "site; age\nLeeds; 50\nYork; 6\n"])
def test_title_above_a_narrow_table_is_not_a_column_name(read, body):
    assert read("Audit\n" + body).text("site").to_list() == ["Leeds", "York"]
