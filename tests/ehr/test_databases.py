"""A database's tables are found and read whatever kind of relation and dates they have."""

from datetime import date, timedelta
from urllib.parse import quote

import duckdb
import polars as pl
import pytest

import wardlight
from tests.ehr.building import attrition
from tests.ehr.conftest import PASSWORD
from wardlight import InputError
from wardlight.ehr import Extract
from wardlight.ehr.databases import Database

# Of 12 patients, 4 die within 180 days of admission, and the last is still in hospital.
TABLES = """
CREATE TABLE {schema}.person AS
  SELECT n AS person_id, 8507 AS gender_concept_id, 1950 AS year_of_birth
  FROM generate_series(1, 12) AS numbers(n);
CREATE TABLE {schema}.visit_occurrence AS
  SELECT person_id, person_id AS visit_occurrence_id, 9201 AS visit_concept_id,
         DATE '2020-01-01' AS visit_start_date,
         CASE WHEN person_id = 12 THEN DATE 'infinity' ELSE DATE '2020-01-05' END AS visit_end_date,
         CASE WHEN person_id = 12 THEN TIMESTAMP 'infinity' END AS visit_end_datetime
  FROM {schema}.person;
CREATE TABLE {schema}.observation_period AS
  SELECT person_id, DATE '-infinity' AS observation_period_start_date,
         DATE 'infinity' AS observation_period_end_date, 32813 AS period_type_concept_id
  FROM {schema}.person;
CREATE {death_kind} {schema}.death AS
  SELECT person_id, DATE '2020-03-01' AS death_date FROM {schema}.person WHERE person_id <= 4
"""


def build_cohort(task, **data):
    data = {"format": "omop", "ends": date(2020, 1, 1) + timedelta(days=400), **data}
    return wardlight.build_cohort({"data": data, "task": task})


def assert_known_answers(**data):
    cohort = build_cohort("mortality-180d", **data)
    assert (len(cohort), cohort.truth.to_series().sum()) == (12, 4)
    assert attrition(build_cohort("length-of-stay", **data)) == {"The visit has not ended": 1}


@pytest.fixture(scope="module")
def port(postgresql):
    driver = pytest.importorskip("adbc_driver_postgresql.dbapi")
    url = f"postgresql://reader:{quote(PASSWORD, safe='')}@127.0.0.1:{postgresql}/postgres"
    statements = [
        "CREATE DATABASE materialized",
        f"CREATE USER analyst PASSWORD '{PASSWORD}'",
    ]
    with driver.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
    statements = [
        *TABLES.format(schema="public", death_kind="MATERIALIZED VIEW").split(";"),
        "GRANT SELECT ON person, visit_occurrence, observation_period TO analyst",
    ]
    url = url.removesuffix("postgres") + "materialized"
    with driver.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
    return postgresql


@pytest.mark.parametrize("key", ["url", pytest.param("odbc", marks=pytest.mark.slow)])
def test_postgresql_materialized_views_and_infinite_dates_are_read(port, key, monkeypatch):
    monkeypatch.setenv("WARDLIGHT_DB_PASSWORD", PASSWORD)
    addresses = {
        "url": f"postgresql://reader@127.0.0.1:{port}/materialized",
        "odbc": f"Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={port};"
        "Database=materialized;UID=reader",
    }
    assert_known_answers(**{key: addresses[key]})


def test_death_table_without_select_privilege_is_refused(port, monkeypatch):
    monkeypatch.setenv("WARDLIGHT_DB_PASSWORD", PASSWORD)
    with pytest.raises(InputError, match=r"may not read public\.death.*Grant it SELECT"):
        build_cohort("mortality-180d", url=f"postgresql://analyst@127.0.0.1:{port}/materialized")


def test_duckdb_infinite_dates_are_read(tmp_path):
    with duckdb.connect(tmp_path / "cdm.duckdb") as connection:
        connection.execute(TABLES.format(schema="main", death_kind="VIEW"))
    assert_known_answers(path=tmp_path / "cdm.duckdb")


def test_catalog_query_suits_case_sensitive_sql_server():
    def query(sql):
        """Such a server knows its information schema only in upper case."""
        if not {"INFORMATION_SCHEMA.TABLES", "TABLE_SCHEMA,", "TABLE_NAME"} <= set(sql.split()):
            raise RuntimeError("Invalid object name")
        return (
            pl.DataFrame({"TABLE_SCHEMA": ["dbo"], "TABLE_NAME": ["Death"]}).to_arrow().to_batches()
        )

    database = Database(query, Extract(format="omop", odbc="DSN=warehouse"))
    assert database.find(["death"]) == '"dbo"."Death"'
