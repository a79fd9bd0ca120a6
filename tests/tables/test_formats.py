"""Each supported format gives the cells that were saved in it."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import tracemalloc
import zipfile
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pyreadstat
import pytest

from wardlight.base.errors import InputError
from wardlight.tables import ReadOptions, limits, read_table

FRAME = pl.DataFrame(
    {
        "id": [3, 1, None],
        "score": [0.7, 0.0, None],
        "site": ["Zürich", "York", None],
        "seen": [date(2024, 2, 1), date(2024, 3, 1), date(2024, 3, 2)],
    }
)
CSV = FRAME.write_csv().encode()


def make_zip(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


WRITERS = {
    "SPSS": lambda path: pyreadstat.write_sav(FRAME, path),
    "compressed SPSS": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
    "Stata 15": lambda path: pyreadstat.write_dta(FRAME, path),
    "Feather": lambda path: FRAME.write_ipc(path, compression="lz4"),
    "Arrow stream": FRAME.write_ipc_stream,
    "JSON Lines": FRAME.write_ndjson,
    "JSON array": FRAME.write_json,
    "UTF-16 JSON Lines": lambda path: path.write_text(FRAME.write_ndjson(), "utf-16"),
    "zip": lambda path: path.write_bytes(
        make_zip({"out/a.csv": CSV, "__MACOSX/out/._a.csv": b"\0", "README.txt": b"Export"})
    ),
    "zipped Feather": lambda path: path.write_bytes(
        make_zip({"a.feather": FRAME.write_ipc(None).getvalue()})
    ),
    "bzip2": lambda path: path.write_bytes(bz2.compress(CSV)),
    "xz": lambda path: path.write_bytes(lzma.compress(CSV)),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_read_table_reads_each_format(tmp_path, write):
    write(path := tmp_path / "data")
    table = read_table(path)
    assert table.identifiers("id").to_list() == ["3", "1", None]
    assert table.numbers("score").to_list() == [0.7, 0.0, None]
    assert table.values("site").to_list() == ["Zürich", "York", None]
    assert table.values("seen")[0] == datetime(2024, 2, 1)


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_read_table_refuses_each_format_when_truncated(tmp_path, write):
    write(path := tmp_path / "data")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4 // 2 * 2])
    with pytest.raises(InputError, match=r"^data"):
        read_table(path)


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_float_keeps_its_decimal_value(tmp_path, version):
    frame = pl.DataFrame({"score": [0.7, 0.1]}, {"score": pl.Float32}).to_pandas()
    frame.to_stata(path := tmp_path / "data.dta", version=version, write_index=False)
    assert read_table(path).numbers("score").to_list() == [0.7, 0.1]


def test_xls_is_read_with_its_merged_cells():
    table = read_table(Path(__file__).with_name("merged.xls"))
    assert table.categories("site").to_list() == ["Leeds", "Leeds", "York"]
    assert table.identifiers("id").to_list() == ["007", "008", "009"]
    assert table.numbers("score").to_list() == [0.1234567890123456, 0.5, 0.25]
    assert table.times("seen")[2] == datetime(2024, 2, 3)


def test_json_lines_keep_digits_and_late_keys(read):
    records = [{"id": 2**53 + 1, "score": float("nan")}, {"id": 1.5, "score": 0.5, "tags": ["a"]}]
    table = read("\n".join(map(json.dumps, records)), "data.jsonl")
    assert table.text("id").to_list() == ["9007199254740993", "1.5"]
    assert table.numbers("score").to_list() == [None, 0.5]
    assert table.kind("tags") == "other"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": 2,\n', "line 3: invalid JSON"),
        ('{"a": 1}\n{"a": 2, "a": 3}\n', "line 2: .*same key twice"),
        ('{"a": {"0": 1}, "b": {"0": 2}}', "orient='records'"),
    ],
)
def test_invalid_json_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, "data.json")


def test_zip_of_several_tables_is_refused(read):
    with pytest.raises(InputError, match=r"holds 'a\.csv', 'b\.csv'"):
        read(make_zip({"a.csv": CSV, "b.csv": CSV}), "data.zip")


@pytest.mark.parametrize("compress", [gzip.compress, lambda data: make_zip({"a.csv": data})])
def test_oversized_content_is_refused_without_being_held(read, monkeypatch, compress):
    monkeypatch.setattr(limits, "MAX_BYTES", 2**26)
    monkeypatch.setattr(limits, "MAX_BUFFERED_BYTES", 2**20, raising=False)
    content = compress(bytes(2**26 + 1))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="uncompressed data"):
            read(content)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 2**23


def test_content_larger_than_the_buffer_is_read_whole(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BUFFERED_BYTES", 10)
    assert len(read(gzip.compress(CSV))) == 3


@pytest.fixture(params=[pyreadstat.write_sav, pyreadstat.write_dta], ids=["SPSS", "Stata"])
def read_labelled(request, tmp_path):
    def read_labelled(values, labels, **options):
        frame = pl.DataFrame({"x": values})
        request.param(frame, tmp_path / "data", variable_value_labels={"x": labels})
        return read_table(tmp_path / "data", ReadOptions(**options))

    return read_labelled


def test_user_missing_values_are_null(tmp_path):
    frame = pl.DataFrame({"age": [70, 999, -3], "sex": ["F", "U", "M"]})
    ranges = {"age": [999, {"lo": -9, "hi": -1}], "sex": ["U"]}
    pyreadstat.write_sav(frame, tmp_path / "data.sav", missing_ranges=ranges)
    table = read_table(tmp_path / "data.sav")
    assert table.numbers("age").to_list() == [70, None, None]
    assert table.categories("sex").to_list() == ["F", None, "M"]


def test_stata_extended_missing_values_are_null(tmp_path):
    frame = pl.DataFrame({"died": pl.Series([1, "a", 0], dtype=pl.Object)})
    labels = {"died": {0: "No", 1: "Yes", "a": "Emigrated"}}
    path = tmp_path / "data.dta"
    pyreadstat.write_dta(
        frame, path, variable_value_labels=labels, missing_user_values={"died": ["a"]}
    )
    assert read_table(path).events("died").to_list() == [True, None, False]


@pytest.mark.parametrize(
    ("labels", "event", "expected"),
    [
        ({0: "Lebend", 1: "Verstorben", 9: "Unknown"}, [], [False, True, None]),
        ({0: "Alive", 1: "Dead", 9: "9. Don't know/Refused"}, ["dead"], [False, True, None]),
        ({0: "Alive", 1: "Dead", 9: "Lost to follow-up"}, ["1"], [False, True, None]),
        ({0: "Yes", 1: "No", 9: "Not recorded"}, [], [True, False, None]),
        ({1: "No", 2: "Yes", 3: "Missing"}, [], [False, True, None]),
    ],
)
def test_labelled_outcome_is_read_by_label_or_code(read_labelled, labels, event, expected):
    assert read_labelled(list(labels), labels).events("x", event).to_list() == expected


def test_code_one_is_not_the_default_event_if_labelled_alive(read_labelled):
    table = read_labelled([0, 1], {0: "Dead", 1: "Alive"})
    with pytest.raises(InputError, match="--event"):
        table.events("x")
    assert table.events("x", ["Dead"]).to_list() == [True, False]


def test_tar_archive_is_named_in_its_refusal(tmp_path):
    with tarfile.open(tmp_path / "export.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("scores.csv"), io.BytesIO())
    with pytest.raises(InputError, match="is a tar archive"):
        read_table(tmp_path / "export.tar.gz")


def test_unrecognised_label_is_never_a_non_event_or_a_number(read_labelled):
    labels = {0: "Alive", 1: "Dead", 9: "unbekannt"}
    table = read_labelled([0, 1, 9], labels)
    for accessor in (table.events, table.numbers):
        with pytest.raises(InputError, match=r"'unbekannt'.*--missing"):
            accessor("x")
    for marker in ("x=9", "unbekannt"):
        table = read_labelled([0, 1, 9], labels, missing=(marker,))
        assert table.events("x").to_list() == [False, True, None]


def test_labelled_sentinel_among_measurements_is_refused(read_labelled):
    with pytest.raises(InputError, match=r"'keine Angabe'.*--missing"):
        read_labelled([50, 60, 70, 999], {999: "keine Angabe"}).values("x")
    table = read_labelled([50, 60, 70, 999], {999: "Not measured"})
    assert table.values("x").to_list() == [50, 60, 70, None]


def test_labelled_ends_of_a_scale_stay_numbers(read_labelled):
    table = read_labelled([0, 1, 5, 9, 10], {0: "No pain", 10: "Worst pain"})
    assert table.values("x").to_list() == [0, 1, 5, 9, 10]


def test_fully_labelled_column_has_categories_and_codes(read_labelled):
    table = read_labelled([1, 3, 2], {1: "Mild", 2: "Moderate", 3: "Severe"})
    assert table.values("x").to_list() == ["Mild", "Severe", "Moderate"]
    assert table.numbers("x").to_list() == [1, 3, 2]
    assert table.matches("x", [3, "mild"]).to_list() == [True, True, False]


def test_numeric_labels_take_precedence_over_their_codes(read_labelled):
    assert read_labelled([1, 2], {1: "0", 2: "1"}).events("x").to_list() == [False, True]
