"""A table that is saved as people and their tools save it is read whole, or the cause is named."""

import bz2
import gzip
import io
import zipfile
from datetime import datetime

import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

from tests.ehr import worlds
from tests.ehr.building import assert_same, cohort_of
from wardlight import InputError
from wardlight.ehr import Extract, folders, paths
from wardlight.ehr.intake import fingerprint
from wardlight.ehr.layout import Layout

LAYOUT = Layout.of("lab", patient="person_id", id="item", number="value", time="drawn")
LAB = pl.DataFrame(
    {
        "person_id": [1, 1, 2, 3],
        "item": [7, 8, 7, 8],
        "value": [1.5, None, 140.0, 0.25],
        "drawn": [datetime(2020, 1, day, 9, 30) for day in (13, 14, 15, 16)],
    }
)
FIRST, SECOND = LAB[:2], LAB[2:]
SEVENS, EIGHTS = (LAB.filter(item=item).drop("item") for item in (7, 8))
APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X"


def csv(table=LAB, **options):
    return table.write_csv(**options).encode()


def parquet(table=LAB, **options):
    pq.write_table(table.to_arrow(), file := io.BytesIO(), **options)
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def read(work, files):
    root = save(work / "records", files)
    found, extract = paths.Folder(root).find(["lab"]), Extract(format="omop", path=root)
    stored = folders.store(LAYOUT, found, extract, work / "staged.parquet")
    table = pl.concat(pl.DataFrame(pq.ParquetFile(file).read()) for file in stored.place)
    return table.select(**{f.name: name for f, name in stored.columns.items()}).cast(LAB.schema)


@pytest.fixture(params=["whole", "streamed"])
def either_way(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(folders, "STREAMED_FROM", 0)


READ = {
    "capitals": {"LAB.CSV": csv(LAB.rename(str.upper))},
    "gzip": {"Lab.csv.GZ": gzip.compress(csv())},
    "beside its zipped original": {"lab.csv": csv(), "lab.zip": zipped({"lab.csv": csv()})},
    "zip": {"lab.csv.zip": zipped({"lab.csv": csv()})},
    "zip without the inner ending": {"lab.zip": zipped({"export/lab.csv": csv()})},
    "bzip2": {"lab.csv.bz2": bz2.compress(csv())},
    "Feather": {"lab.feather": LAB.write_ipc(None).getvalue()},
    "JSON Lines": {"lab.jsonl": LAB.write_ndjson().encode()},
    "partitioned Feather": {
        "lab/item=7/0.arrow": SEVENS.write_ipc(None).getvalue(),
        "lab/item=8/0.arrow": EIGHTS.write_ipc(None).getvalue(),
    },
    "a title": {"lab.csv": b"Laboratory export\n\n" + csv()},
    "a total and a row count": {"lab.csv": csv() + b"  \nTotal,,141.75,\n\n(4 rows affected)\n"},
    "pipes": {"lab.psv": csv(separator="|")},
    "nested": {"export/2024 final/hosp/lab.csv": csv()},
    "unpacked into its own name": {"lab.csv/lab.csv": csv()},
    "litter": {
        "lab.csv": csv(),
        "._lab.csv": APPLE_DOUBLE,
        "__MACOSX/lab.csv": APPLE_DOUBLE,
        "~$lab.xlsx": b"\x05owner",
        ".~lock.lab.csv#": b"owner",
        ".ipynb_checkpoints/lab-checkpoint.csv": csv(),
        "$RECYCLE.BIN/lab.csv": csv(),
        "lab.csv.md5": b"0",
        "lab.csv.bak": csv(),
        "Thumbs.db": b"0",
    },
    "another table that starts alike": {"lab.csv": csv(), "labels.csv": csv(FIRST)},
    "numbered": {"lab_0999.csv": csv(FIRST), "lab_1000.csv": csv(SECOND)},
    "parts": {"lab.part1.csv": csv(FIRST), "lab.part2.csv": csv(SECOND[:, ::-1])},
    "BigQuery": {"lab000000000000.csv": csv(FIRST), "lab000000000001.csv": csv(SECOND)},
    "of two": {"lab-0-of-2.parquet": parquet(FIRST), "lab-1-of-2.parquet": parquet(SECOND)},
    "mixed and empty parts": {
        "lab/a.csv": csv(FIRST),
        "lab/b.parquet": parquet(SECOND),
        "lab/c.csv": csv(LAB[:0]),
    },
    "Spark": {
        "lab.parquet/part-0.snappy.parquet": parquet(use_deprecated_int96_timestamps=True),
        "lab.parquet/.part-0.snappy.parquet.crc": b"0",
        "lab.parquet/_SUCCESS": b"",
    },
    "Hive": {"lab/000000_0": parquet(FIRST), "lab/000001_0": parquet(SECOND)},
    "partitioned by another column": {
        "lab/year=2020/0.parquet": parquet(FIRST),
        "lab/year=2021/0.parquet": parquet(SECOND),
    },
    "partitioned by its own column": {
        "lab/item=7/0.parquet": parquet(SEVENS),
        "lab/item=8/0.csv": csv(EIGHTS),
    },
    "rows of bare separators": {"lab.csv": csv() + b",,,\r\n,,,\r\n"},
    "joined end to end": {"lab.csv": csv(FIRST) + csv(SECOND)},
    "joined with their marks": {
        "lab.csv": csv(FIRST, include_bom=True) + csv(SECOND, include_bom=True)
    },
    "joined once compressed": {
        "lab.csv.gz": gzip.compress(csv(FIRST)) + gzip.compress(csv(SECOND))
    },
}


@pytest.mark.parametrize("files", READ.values(), ids=READ)
def test_it_is_read_whole(files, tmp_path, either_way):
    assert_frame_equal(read(tmp_path, files), LAB, check_row_order=False)


TWICE, UNREAD = "holds lab more than once", "in a form that is not read"
REFUSED = {
    "beside its gzip": ({"lab.csv": csv(), "lab.csv.gz": gzip.compress(csv())}, TWICE),
    "beside a folder": ({"lab.csv": csv(), "lab/sample.csv": csv()}, TWICE),
    "beside a part": ({"lab.csv": csv(), "lab_part2.csv": csv()}, TWICE),
    "by year": ({"lab_2023.csv": csv(), "lab_2024.csv": csv()}, TWICE),
    "downloaded again": ({"lab.csv": csv(), "lab (1).csv": csv()}, TWICE),
    "an old export": ({"lab.csv": csv(), "old/lab.csv": csv()}, TWICE),
    "cut by bytes": ({"lab.csv.aa": csv()[:50], "lab.csv.ab": csv()[50:]}, UNREAD),
    "half downloaded": ({"lab.csv.crdownload": csv()[:50]}, UNREAD),
    "another program's": ({"lab.rds": b"X\n"}, UNREAD),
    "a part in another form": ({"lab/a.csv": csv(), "lab/b.orc": b"ORC"}, UNREAD),
    "a part without names": (
        {"lab_1.csv": csv(FIRST), "lab_2.csv": csv(SECOND, include_header=False)},
        r"lab_2\.csv.* names",
    ),
    "cut short": ({"lab.csv.gz": gzip.compress(csv())[:-12]}, r"lab\.csv\.gz"),
    "Parquet cut short": ({"lab.parquet": parquet()[:-9]}, "damaged"),
    "zip of two tables": ({"lab.zip": zipped({"a.csv": csv(), "b.csv": csv()})}, "Unpack"),
    "a zipped part": ({"lab_1.csv": csv(), "lab_2.zip": zipped({"2.csv": csv()})}, UNREAD),
    "Delta Lake": (
        {"lab/0.parquet": parquet(), "lab/_delta_log/0.json": b"", "lab/_delta_log/1.json": b""},
        "may hold deleted rows",
    ),
}


@pytest.mark.parametrize(("files", "cause"), REFUSED.values(), ids=REFUSED)
def test_what_may_be_a_copy_or_incomplete_is_refused(files, cause, tmp_path, either_way):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, files)


def test_identifiers_lose_their_thousands_separators(tmp_path, either_way):
    written = LAB.with_columns(person_id=pl.Series(["1", "1,001", "2\xa0000\xa0000", None]))
    found = read(tmp_path, {"lab.csv": csv(written)})
    assert found["person_id"].to_list() == [1, 1001, 2_000_000, None]


def test_a_point_between_semicolons_may_mark_thousands(tmp_path, either_way):
    written = LAB.with_columns(value=pl.Series(["1.959", "1.200", None, "7"]))
    with pytest.raises(InputError, match="decimal mark or a thousands separator"):
        read(tmp_path, {"lab.csv": csv(written, separator=";")})


def test_a_far_date_of_sparks_does_not_wrap_round(tmp_path):
    table = LAB.with_columns(drawn=datetime(9999, 12, 31))
    as_text = table.cast({"person_id": pl.String})  # so that it is staged
    files = {"lab.parquet": parquet(as_text, use_deprecated_int96_timestamps=True)}
    assert_frame_equal(read(tmp_path, files), table)


def test_too_many_or_too_deep_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="folders deep"):
        read(tmp_path / "deep", {"a/" * (paths.DEEPEST + 1) + "lab.csv": csv()})
    monkeypatch.setattr(paths, "MOST_FILES", 1)
    with pytest.raises(InputError, match="over 1 tables"):
        read(tmp_path, READ["numbered"])


def test_renaming_a_partition_changes_the_hash(tmp_path):
    extract = Extract(format="omop", path=save(tmp_path, {"person/site=1/0.csv": csv()}))
    before = fingerprint(extract, notes=False)
    (tmp_path / "person/site=1").rename(tmp_path / "person/site=2")
    assert fingerprint(extract, notes=False) != before


@pytest.mark.parametrize("format", ["omop", "mimic", "eicu", "meds"])
def test_each_format_gives_its_cohort_from_an_untidy_folder(format, tmp_path):
    tables, files = worlds.FORMATS[format](worlds.world(1)), {}
    for place, (name, table) in enumerate(tables.items()):
        if place % 3 == 0:
            key = table.columns[0]
            for (value,), rows in table.group_by(key):
                files[f"{name}/{key}={value}/0.parquet"] = parquet(rows.drop(key))
        elif place % 3 == 1:
            files[f"{name.upper()}.CSV.GZ"] = gzip.compress(csv(table[:5]) + csv(table[5:]))
        else:
            files[f"more/{name}.parquet"] = parquet(table)
    folder = save(tmp_path / "it's [new] {1}" / "site=North", files)
    given = (cohort_of(format, each, "icu-mortality") for each in (tables, folder))
    assert_same(*given)


def test_labels_may_be_a_folder_of_text_files(tmp_path):
    world = worlds.world(1)
    rows = [(stay.patient, stay.began, stay.denied) for stay in world.stays]
    labels = pl.DataFrame(rows, ["Patient", "Time", "Label"], orient="row")
    files = {"a.csv": csv(labels[:9]), "b/c.csv": csv(labels[9:]), "._a.csv": APPLE_DOUBLE}
    given = (labels, save(tmp_path, files))
    assert_same(*(cohort_of("mimic", worlds.as_mimic(world), {"labels": each}) for each in given))
