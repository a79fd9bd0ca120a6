"""Wherever the records are kept, and whichever engine reads them, the cohort is the same."""

import gzip
from urllib.parse import quote

import duckdb
import polars as pl
import pytest

import wardlight
from tests.ehr import worlds
from tests.ehr.building import assert_same, cohort_of, remarks
from tests.ehr.conftest import PASSWORD
from wardlight import InputError

TASK = {
    "name": "readmission-30d",
    "preset": "dream",
    "inputs": ["age", "lace", "heart_rate"],
    "notes": "visit",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    wardlight.synthesize(folder, patients=120, parquet=True)
    return folder


@pytest.fixture(scope="module")
def tables(folder):
    return {file.stem: pl.read_parquet(file) for file in folder.glob("*.parquet")}


@pytest.fixture(scope="module")
def expected(folder):
    return cohort_of("omop", folder, TASK)


def assert_equal(cohort, expected):
    assert_same(cohort, expected)
    assert remarks(cohort) == remarks(expected)
    assert cohort.notes.equals(expected.notes)


@pytest.fixture(scope="module")
def server(postgresql, tables):
    driver = pytest.importorskip("adbc_driver_postgresql.dbapi")
    url = f"postgresql://reader:{quote(PASSWORD, safe='')}@127.0.0.1:{postgresql}/postgres"
    with driver.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        for made in ('SCHEMA "C""dm"', "SCHEMA old", "TABLE old.person (a int)"):
            cursor.execute(f"CREATE {made}")
        for name, table in tables.items():
            rows = table.to_arrow(compat_level=pl.CompatLevel.oldest())
            cursor.adbc_ingest(name, rows, db_schema_name='C"dm')
        cursor.execute('ALTER TABLE "C""dm".measurement ALTER value_as_number TYPE numeric')
    return {
        "url": f"postgresql://reader@127.0.0.1:{postgresql}/postgres",
        "odbc": f"Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={postgresql};"
        "Database=postgres;UID=reader",
    }


@pytest.mark.parametrize("way", ["url", pytest.param("odbc", marks=pytest.mark.slow)])
def test_a_live_database(server, expected, way, monkeypatch, tmp_path):
    data = {"format": "omop", way: server[way], "schemas": 'C"dm'}
    monkeypatch.setenv("WARDLIGHT_DB_PASSWORD", PASSWORD)
    assert_equal(wardlight.build_cohort({"data": data, "task": TASK}, out=tmp_path), expected)
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert PASSWORD.encode() not in file.read_bytes()
    assert "127.0.0.1" not in (tmp_path / "manifest.json").read_text()

    with pytest.raises(InputError, match="List the schemas"):
        wardlight.build_cohort({"data": data | {"schemas": []}, "task": TASK})
    monkeypatch.setenv("WARDLIGHT_DB_PASSWORD", "not the secret")
    with pytest.raises(InputError, match="authentication failed") as refusal:
        wardlight.build_cohort({"data": data, "task": TASK})
    assert "not the secret" not in str(refusal.value)


def test_postgresql_is_opened_read_only(server, monkeypatch):
    from wardlight.ehr import Extract
    from wardlight.ehr.databases import connected

    monkeypatch.setenv("WARDLIGHT_DB_PASSWORD", PASSWORD)
    extract = Extract(format="omop", url=server["url"])
    with pytest.raises(InputError, match="read-only"), connected(extract) as database:
        list(database.query("DELETE FROM old.person"))


@pytest.mark.parametrize(
    "place",
    [
        {"url": "postgresql://me:secret@db/x"},
        {"url": "postgresql://db/x?password=secret"},
        {"odbc": "DSN=a;PWD=secret"},
    ],
)
def test_a_password_in_a_study_is_refused_and_not_repeated(place):
    with pytest.raises(InputError, match="WARDLIGHT_DB_PASSWORD") as refusal:
        wardlight.build_cohort({"data": {"format": "omop", **place}, "task": TASK})
    assert "=secret" not in str(refusal.value)
    assert ":secret" not in str(refusal.value)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    sessions = pytest.importorskip("pyspark.sql").SparkSession
    from wardlight.ehr.engines import local_settings

    # Compiling costs more than it saves on so few rows.
    settings = local_settings(tmp_path_factory.mktemp("spark")) | {
        "spark.master": "local[1]",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms2g",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    }
    session = sessions.builder.config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.mark.xdist_group("spark")
@pytest.mark.slow
def test_spark_reads_its_own_catalog(spark, folder, tables, expected):
    spark.sql("CREATE DATABASE cdm")
    for name in tables:
        spark.sql(f"CREATE VIEW cdm.{name} AS SELECT * FROM parquet.`{folder / name}.parquet`")
    assert_equal(cohort_of("omop", None, TASK, engine="spark", schemas="cdm"), expected)


@pytest.mark.xdist_group("spark")
@pytest.mark.parametrize(
    ("format", "task"),
    [("mimic", "comorbidity-index"), ("eicu", "icu-mortality"), ("meds", "discharge-24h")],
)
@pytest.mark.slow
def test_spark_reads_files_in_each_format(spark, format, task, tmp_path, monkeypatch):
    # The check for a look ahead has the same SQL in every format, which the test above runs.
    monkeypatch.setattr("wardlight.ehr.building.Builder._check", lambda *given: 1)
    if format == "eicu":  # each part repeats the queries, and it has the fewest
        monkeypatch.setattr("wardlight.ehr.records.ROWS_A_PART", 100)
    (folder := tmp_path / "50% [new] {1}").mkdir()
    for name, table in worlds.FORMATS[format](worlds.world(5)).items():
        table.write_parquet(folder / f"{name}.parquet")
    assert_same(
        *(
            cohort_of(format, folder, task, engine=e, shifted_dates=True)
            for e in ("duckdb", "spark")
        )
    )


@pytest.mark.xdist_group("spark")
@pytest.mark.slow
def test_spark_catalog_converts_time_zone_and_decimal_identifiers(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("wardlight.ehr.building.Builder._check", lambda *arguments: 1)
    zone = "America/New_York"
    tables = worlds.as_omop(worlds.world(5))
    spark.sql("CREATE DATABASE zoned")
    for name in ("person", "visit_occurrence", "measurement"):
        table = tables[name].with_columns(
            pl.col(pl.Datetime).dt.replace_time_zone(zone).dt.convert_time_zone("UTC"),
            pl.col("^.*_id$").cast(pl.Decimal(38, 10)),
        )
        table.write_parquet(tmp_path / f"{name}.parquet")
        spark.sql(f"CREATE VIEW zoned.{name} AS SELECT * FROM parquet.`{tmp_path / name}.parquet`")
    catalog = {"engine": "spark", "schemas": "zoned"}
    with pytest.raises(InputError, match=r"data\.time_zone"):
        cohort_of("omop", None, "readmission-30d", **catalog)
    actual = cohort_of("omop", None, "readmission-30d", time_zone=zone, **catalog)
    expected = cohort_of("omop", tmp_path, "readmission-30d", time_zone=zone)
    assert_same(actual, expected)
    assert set(actual.rows["encounter"]) == set(expected.rows["encounter"])


@pytest.mark.xdist_group("spark")
@pytest.mark.slow
def test_spark_reads_parquet_files_under_a_uri(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("wardlight.ehr.building.Builder._check", lambda *arguments: 1)
    # Hadoop's viewfs maps this scheme and bucket to a local directory.
    hadoop = spark.sparkContext._jsc.hadoopConfiguration()
    hadoop.set("fs.viewfs.mounttable.bucket.link./exports", tmp_path.as_uri())
    (directory := tmp_path / "50% [new]").mkdir()
    tables = worlds.as_omop(worlds.world(5))
    tables["person"].write_parquet(directory / "PERSON.parquet")
    tables["visit_occurrence"].write_parquet(directory / "visit_occurrence.parquet")
    tables["measurement"].write_parquet(directory / "measurement", partition_by="person_id")
    uri = "viewfs://bucket/exports/50% [new]/"
    expected = cohort_of("omop", directory, "readmission-30d")
    assert_same(cohort_of("omop", uri, "readmission-30d", engine="spark"), expected)

    (log := directory / "measurement/_delta_log").mkdir()
    for version in range(2):
        (log / f"{version:020}.json").write_text("{}")
    for path, message in {
        uri: "earlier versions",
        "viewfs://bucket/exports/absent": "no files",
        "unregistered://bucket/cdm": "Spark cannot read unregistered://bucket/cdm",
    }.items():
        with pytest.raises(InputError, match=message):
            cohort_of("omop", path, "readmission-30d", engine="spark")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"path": "s3://bucket/cdm"}, "needs `engine: spark`"),
        ({"path": "s3a://key:secret@bucket/cdm", "engine": "spark"}, "remove the credentials"),
        (
            {"schemas": "cdm", "engine": "spark", "spark": "sc://localhost/;token=secret"},
            "SPARK_CONNECT_AUTHENTICATE_TOKEN",
        ),
    ],
)
def test_spark_address_errors_name_the_remedy(data, message):
    with pytest.raises(InputError, match=message):
        wardlight.build_cohort({"data": {"format": "omop", **data}, "task": TASK})


def test_a_duckdb_file(tables, expected, tmp_path):
    with duckdb.connect(tmp_path / "cdm.duckdb") as connection:
        for name, table in tables.items():
            connection.from_arrow(table.to_arrow()).create(name.upper())
    before = (tmp_path / "cdm.duckdb").read_bytes()
    assert_equal(cohort_of("omop", tmp_path / "cdm.duckdb", TASK), expected)
    assert (tmp_path / "cdm.duckdb").read_bytes() == before


@pytest.mark.parametrize("streamed_from", [0, 2**30])
def test_text_files_in_any_case_and_in_shards(
    tables, expected, tmp_path, monkeypatch, streamed_from
):
    monkeypatch.setattr("wardlight.ehr.folders.STREAMED_FROM", streamed_from)
    (tmp_path / "deep").mkdir()
    for place, (name, table) in enumerate(tables.items()):
        if name == "measurement":
            for shard, rows in enumerate(table.iter_slices(9000)):
                rows.write_csv(tmp_path / f"Measurement_{shard:03}.csv", separator=";")
        elif place % 2:
            text = table.rename(str.upper).write_csv(line_terminator="\r\n", null_value="NULL")
            (tmp_path / f"{name.upper()}.CSV.GZ").write_bytes(
                gzip.compress(text.encode("utf-8-sig"))
            )
        else:
            table.write_csv(tmp_path / "deep" / f"{name}.tsv", separator="\t")
    assert_equal(cohort_of("omop", tmp_path, TASK), expected)


def test_parts_and_blocks_of_any_size(folder, expected, monkeypatch):
    monkeypatch.setattr("wardlight.ehr.records.ROWS_A_PART", 5000)
    monkeypatch.setattr("wardlight.ehr.history._PAIRS_A_QUERY", 3000)
    monkeypatch.setattr("wardlight.cohort.history._CELLS_AT_ONCE", 1000)
    cohort = cohort_of("omop", folder, TASK)
    assert_same(cohort, expected)
    assert cohort.notes.equals(expected.notes)


def test_a_table_twice_or_damaged_is_named(tables, tmp_path, monkeypatch):
    for name in ("person", "visit_occurrence"):
        tables[name].write_csv(tmp_path / f"{name}.csv")
    tables["person"].write_parquet(tmp_path / "person.parquet")
    with pytest.raises(InputError, match="holds person more than once"):
        cohort_of("omop", tmp_path, TASK)
    (tmp_path / "person.parquet").unlink()
    with (tmp_path / "visit_occurrence.csv").open("a") as file:
        file.write("987654,321\n")
    monkeypatch.setattr("wardlight.ehr.folders.STREAMED_FROM", 0)
    with pytest.raises(InputError, match=r"visit_occurrence\.csv cannot be read") as refusal:
        cohort_of("omop", tmp_path, TASK)
    assert "987654" not in str(refusal.value)


@pytest.mark.xdist_group("spark")
@pytest.mark.slow
def test_spark_maps_deaths_diagnoses_and_units_like_duckdb(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("wardlight.ehr.building.Builder._check", lambda *given: 1)
    tables = worlds.as_omop(worlds.world(5))
    is_odd = pl.col("person_id") % 2 == 1
    tables["death"] = tables["death"].with_columns(pl.when(is_odd).then("death_date").name.keep())
    tables["concept"] = tables["concept"].with_columns(vocabulary_id=pl.lit("ICD10GM"))
    tables["visit_occurrence"] = tables["visit_occurrence"].with_columns(
        discharged_to_concept_id=0,
        discharged_to_source_value=pl.when(is_odd, discharged_to_concept_id=4216643).then(
            pl.lit("Expired")
        ),
    )
    tables["measurement"] = tables["measurement"].with_columns(
        unit_source_value=(pl.col("person_id") % 3).replace_strict(
            {0: "umol/L", 1: "g/24h", 2: "mmol/L"}
        )
    )
    for name, table in tables.items():
        table.write_parquet(tmp_path / f"{name}.parquet")
    task = {"name": "icu-mortality", "inputs": ["charlson", "creatinine", "severity"]}
    duckdb_cohort, spark_cohort = (
        cohort_of("omop", tmp_path, task, engine=engine) for engine in ("duckdb", "spark")
    )
    assert_same(spark_cohort, duckdb_cohort)
    assert remarks(spark_cohort) == remarks(duckdb_cohort)
    assert remarks(spark_cohort)["measurement", "Converted from another unit"]
