import gzip
import hashlib
import io
import subprocess
import sys

import polars as pl
import pytest

from wardlight.base.errors import InputError
from wardlight.tables import ReadOptions, limits, read_table


def test_a_file_is_known_by_its_name_and_bytes(read):
    content = gzip.compress(b"a,b\n1,2\n")
    table = read(content, "ward [7]*.csv.gz")
    assert table.name == "ward [7]*.csv.gz"
    assert table.sha256 == hashlib.sha256(content).hexdigest()


def test_a_path_is_one_existing_file(tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n1,2\n")
    for path in (tmp_path / "*.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_table(path)


def test_damaged_and_foreign_files_are_named_as_such(read):
    with pytest.raises(InputError, match="incomplete gzip"):
        read(gzip.compress(b"a,b\n" + b"1,2\n" * 100)[:-10])
    with pytest.raises(InputError, match="password-protected Excel workbook"):
        read(b"\xd0\xcf\x11\xe0" + bytes(100))


def test_an_unknown_encoding_is_refused(read):
    with pytest.raises(InputError, match="not text in klingon"):
        read("a,b\n1,2\n", encoding="klingon")


def test_a_name_like_a_home_folder_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~draft.csv").write_text("a,b\n1,2\n")
    assert read_table("~draft.csv").columns == ["a", "b"]


def test_a_windows_path_that_lost_its_backslashes_is_named():
    with pytest.raises(InputError, match="forward slashes"):
        read_table("C:\new\table.csv")


@pytest.mark.parametrize("ending", ["\n", "\r"])
def test_too_many_columns_or_cells_are_refused(read, ending):
    with pytest.raises(InputError, match="20,001 columns"):
        read("x," * 20_000 + "x" + ending)
    with pytest.raises(InputError, match="500,000,000 cells"):
        read(",".join(f"x{n}" for n in range(1000)) + ending * 500_001)


def test_the_size_that_counts_is_the_uncompressed_one(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 2000)
    pl.DataFrame({"note": ["a" * 3000]}).write_parquet(parquet := io.BytesIO(), statistics=False)
    for content in (gzip.compress(b"a,b\n" + b"1,2\n" * 1000), parquet.getvalue()):
        assert len(content) < 2000
        with pytest.raises(InputError, match="uncompressed data"):
            read(content)


def test_too_long_a_cell_is_refused(read, column):
    cell = "a" * (limits.MAX_CELL_BYTES + 1)
    with pytest.raises(InputError, match="row 2 is longer than the limit of 16 MiB"):
        column(["a", cell]).text("x")
    with pytest.raises(InputError, match="longer than the limit of 16 MiB"):
        read(f"id,note\n1,{cell}\n")


def test_a_csv_loads_no_other_reader(tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n1,2\n")
    program = (
        "import sys; from wardlight.tables import read_table; read_table('data.csv').values('a');"
        "assert not {'fastexcel', 'pyreadstat', 'pyarrow', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("file", "shape", "outcome", "event", "count"),
    [
        ("support2/scores.csv", (9105, 9), "died_6m", [], 4265),
        ("support2/support2.csv.gz", (9105, 47), "hospdead", [], 2360),
        ("asah/aSAH.csv.gz", (113, 7), "outcome", ["Poor"], 41),
        ("gusto/gusto.csv.gz", (40830, 29), "day30", [], 2851),
        ("ist/IST.csv.gz", (19435, 112), "OCCODE", ["1", "2"], 12125),
        ("rhc/rhc.csv.gz", (5735, 62), "dth30", [], 1918),
        ("diabetes130/diabetic_data.csv.gz", (101766, 50), "readmitted", ["<30"], 11357),
        ("actg175/ACTG175.txt.gz", (2139, 27), "cens", [], 521),
    ],
)
def test_open_data(shared, file, shape, outcome, event, count):
    options = ReadOptions(missing=("OCCODE=0", "OCCODE=9"))  # IST's codes for an unknown outcome
    table = read_table(shared / "data" / file, options)
    assert (len(table), len(table.columns)) == shape
    assert table.events(outcome, event).sum() == count
    assert all(len(table.values(name)) == len(table) for name in table.columns)


def test_quirks_of_the_open_data(shared):
    support = read_table(shared / "data/support2/support2.csv.gz")
    assert support.numbers("age")[0] == 62.84998
    assert support.categories("race").null_count() == 42
    assert read_table(shared / "data/rhc/rhc.csv.gz").identifiers("ptid")[0] == "00005"

    path = shared / "data/diabetes130/diabetic_data.csv.gz"
    diabetes = read_table(path, ReadOptions(missing=("?",)))
    assert diabetes.categories("race").null_count() == 2273
    assert diabetes.matches("A1Cresult", ["None"]).sum() == 84748
    assert diabetes.values("diag_1")[0] == "250.83"
    kept = diabetes.filter(~diabetes.matches("discharge_disposition_id", [11, 13, 14, 19, 20, 21]))
    assert (len(kept), kept.identifiers("patient_nbr").n_unique()) == (99343, 69990)
