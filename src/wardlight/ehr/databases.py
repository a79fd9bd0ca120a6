"""Tables in a database, which is only ever read."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import duckdb
import polars as pl
import pyarrow as pa

from wardlight.base.errors import InputError, import_extra, listed
from wardlight.ehr.layout import Layout
from wardlight.ehr.settings import PASSWORD, Extract
from wardlight.ehr.staging import Stored, as_tables, stage
from wardlight.tables.text import loose_name

Query = Callable[[str], Iterable[pa.RecordBatch]]

# In upper case, which a case-sensitive SQL Server requires and the others accept.
_CATALOG = "SELECT TABLE_SCHEMA, TABLE_NAME FROM INFORMATION_SCHEMA.TABLES"
# PostgreSQL's information schema omits materialized views, and what the user may not read.
_POSTGRESQL_CATALOG = """
SELECT CAST(n.nspname AS text) AS schema_name, CAST(c.relname AS text) AS table_name,
       CAST(pg_catalog.has_any_column_privilege(c.oid, 'SELECT') AS integer) AS is_readable
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')"""
# Without these, outcomes or losses to follow-up would be missed.
_OUTCOME_TABLES = ("death", "observation_period")
_MIN_DATE, _MAX_DATE = "'1000-01-01'", "'9999-01-01'"
_SYSTEM_SCHEMAS = ("information_schema", "pg_catalog", "sys")
_LONGEST_NOTE, _LONGEST_CELL = 2**20, 2**12  # ODBC needs a bound for unbounded text


@dataclass
class Database:
    query: Query
    extract: Extract

    def find(self, names: Sequence[str]) -> str | None:
        """The table's quoted name."""
        schemas = [schema.lower() for schema in self.extract.schemas]
        if unknown := set(schemas) - {schema.lower() for schema, _ in self._tables}:
            raise InputError(
                f"The database shows this user no table in {listed(sorted(unknown))}. Check "
                "data.schemas, and the user's right to read."
            )
        for name in names:
            found = [
                (schema, table)
                for schema, table in self._tables
                if loose_name(table) == loose_name(name)
                and (not schemas or schema.lower() in schemas)
            ]
            if len(found) > 1:
                raise InputError(
                    f"The database has a table {name} in each of {listed(s for s, _ in found)}. "
                    "List the schemas to read in data.schemas."
                )
            if found:
                return ".".join(map(_quoted, found[0]))
            if name in _OUTCOME_TABLES:
                self._raise_if_forbidden(name)
        return None

    def store(self, layout: Layout, table: str, draft: Path) -> Stored | None:
        # Readers tell their columns even when there are no rows.
        present = self.query(f"SELECT * FROM {table} WHERE 1 = 0")
        schema: pa.Schema = present.schema  # type: ignore[attr-defined]
        names = layout.match(table, schema.names).values()
        list(present)
        columns = ", ".join(self._select_column(schema.field(name)) for name in names)
        batches = self.query(f"SELECT {columns} FROM {table}")
        return stage(layout, as_tables(table, batches, self.extract), draft, self.extract.time_zone)

    def _select_column(self, field: pa.Field) -> str:
        """Clamp PostgreSQL's and DuckDB's infinite dates, which Arrow cannot represent."""
        column = _quoted(field.name)
        is_time = pa.types.is_date(field.type) or pa.types.is_timestamp(field.type)
        if not is_time or (self.extract.odbc and not self._is_postgresql):
            return column
        return (
            f"CASE WHEN {column} > {_MAX_DATE} THEN {_MAX_DATE} "
            f"WHEN {column} < {_MIN_DATE} THEN {_MIN_DATE} ELSE {column} END AS {column}"
        )

    def _raise_if_forbidden(self, name: str) -> None:
        """Refuse a table of outcomes that this user may not read, beside tables that it may."""
        schemas = {schema.lower() for schema in self.extract.schemas or dict(self._tables)}
        for schema, table, is_readable in self._relations:
            if not is_readable and schema.lower() in schemas and table.lower() == name.lower():
                raise InputError(
                    f"The database user may not read {schema}.{table}, so outcomes would be wrong. "
                    f"Grant it SELECT, or name another table or view in data.tables.{name}."
                )

    @cached_property
    def _tables(self) -> list[tuple[str, str]]:
        """The schema and name of each table or view that this user may read."""
        return [(schema, table) for schema, table, is_readable in self._relations if is_readable]

    @cached_property
    def _relations(self) -> list[tuple[Any, ...]]:
        """The schema and name of each table or view, and whether this user may read it."""
        if self._is_postgresql:
            rows = self._fetch_rows(_POSTGRESQL_CATALOG)
        else:
            rows = [(*row, True) for row in self._information_schema]
        return [row for row in rows if row[0].lower() not in _SYSTEM_SCHEMAS]

    @cached_property
    def _is_postgresql(self) -> bool:
        return ("pg_catalog", "pg_matviews") in self._information_schema

    @cached_property
    def _information_schema(self) -> list[tuple[Any, ...]]:
        return self._fetch_rows(_CATALOG)

    def _fetch_rows(self, sql: str) -> list[tuple[Any, ...]]:
        return [row for batch in self.query(sql) for row in pl.DataFrame(batch).rows()]


def is_duckdb_file(path: object) -> bool:
    if not isinstance(path, Path) or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"


@contextmanager
def connected(extract: Extract) -> Iterator[Database]:
    connect = _postgresql if extract.url else _odbc if extract.odbc else _duckdb
    with connect(extract) as query:
        yield Database(query, extract)


@contextmanager
def _duckdb(extract: Extract) -> Iterator[Query]:
    sealed = {"enable_external_access": False, "autoinstall_known_extensions": False}
    with (
        _explained(duckdb.Error),
        duckdb.connect(extract.path, read_only=True, config=dict(sealed)) as connection,
    ):
        yield lambda sql: connection.sql(sql).to_arrow_reader(1_000_000)


@contextmanager
def _postgresql(extract: Extract) -> Iterator[Query]:
    driver = import_extra("adbc_driver_postgresql.dbapi", "postgresql")
    url = str(extract.url)
    if password := os.environ.get(PASSWORD):
        url += f"{'&' if '?' in url else '?'}password={quote(password, safe='')}"
    with _explained(driver.Error), driver.connect(url) as connection, connection.cursor() as cursor:
        # One snapshot, so that the tables agree with each other.
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

        def query(sql: str) -> pa.RecordBatchReader:
            cursor.execute(sql)
            return cursor.fetch_record_batch()

        yield query


@contextmanager
def _odbc(extract: Extract) -> Iterator[Query]:
    driver = import_extra("arrow_odbc", "odbc")
    with _explained(driver.Error):
        # The driver appends the password as it is, with no separator before it.
        address, password = f"{str(extract.odbc).rstrip('; ')};", os.environ.get(PASSWORD)
        connection = driver.connect(address, password=password, autocommit=False)
        try:
            yield lambda sql: connection.read_arrow_batches(
                sql,
                max_text_size=_LONGEST_NOTE if 'text"' in sql.lower() else _LONGEST_CELL,
                map_schema=_in_microseconds,
                fetch_concurrently=False,
            )
        finally:
            connection.rollback()


def _in_microseconds(schema: pa.Schema) -> pa.Schema:
    """Nanoseconds, which SQL Server's datetime2 would get, cannot reach the year 9999."""
    return pa.schema(
        field.with_type(pa.timestamp("us")) if pa.types.is_timestamp(field.type) else field
        for field in schema
    )


@contextmanager
def _explained(failure: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (failure, pa.ArrowException) as error:
        cause = " ".join(str(error).split())
        if password := os.environ.get(PASSWORD):
            cause = cause.replace(password, "***").replace(quote(password, safe=""), "***")
        raise InputError(
            f"The database cannot be read: {cause} A password is taken from {PASSWORD}."
        ) from None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
