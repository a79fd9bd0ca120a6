"""Runs the package's SQL, which is written once in DuckDB's dialect, on DuckDB or on Spark."""

import glob
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa

from wardlight.base.errors import InputError, import_extra
from wardlight.ehr.settings import Extract

_MEMORY = "3GB"  # past this DuckDB works on disk
_IN_PARTS = (
    "FORMAT parquet, PARTITION_BY part, WRITE_PARTITION_COLUMNS, COMPRESSION lz4, "
    "ROW_GROUP_SIZE 61440"
)
_IN_A_SESSION = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",  # or 007 would become 7
    "spark.sql.variable.substitute": "false",
    # Each query's plan holds those of all the tables before it, so work on plans is kept short.
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.maxPlanStringLength": "1024",
    "spark.sql.constraintPropagation.enabled": "false",
}


class Engine(ABC):
    micros: str  # SQL for a date or timestamp as microseconds

    @abstractmethod
    def attach(self, name: str, place: Sequence[Path] | str, columns: Sequence[str]) -> None:
        """Show stored columns as the view `name`, where they are called c0, c1 and so on."""

    @abstractmethod
    def put(self, name: str, frame: pl.DataFrame) -> None: ...

    @abstractmethod
    def run(self, script: str) -> None: ...

    @abstractmethod
    def frame(self, query: str) -> pl.DataFrame: ...

    @abstractmethod
    def keep(self, name: str, query: str) -> None:
        """Compute a table once, for several queries to come."""

    @abstractmethod
    def divide(self, name: str, query: str) -> None:
        """Like `keep`, for a table beyond memory that will be read one `part` at a time."""

    @abstractmethod
    def close(self) -> None: ...


class DuckDB(Engine):
    micros = "epoch_us({})"

    def __init__(self, work: Path) -> None:
        self._work = work
        self._connection = duckdb.connect(
            config={
                "memory_limit": _MEMORY,
                "temp_directory": str(work / "spill"),
                "preserve_insertion_order": False,
                "autoinstall_known_extensions": False,
            }
        )
        self.run("SET enable_progress_bar = false; SET TimeZone = 'UTC'")

    def attach(self, name: str, place: Sequence[Path] | str, columns: Sequence[str]) -> None:
        assert not isinstance(place, str)
        files = self._read(place)
        escaped = (column.replace('"', '""') for column in columns)
        files.project(", ".join(f'"{c}" AS c{i}' for i, c in enumerate(escaped))).create_view(name)

    def put(self, name: str, frame: pl.DataFrame) -> None:
        # A real table has the statistics that the planner needs to order its joins.
        self._connection.register("given", frame.to_arrow())
        self.keep(name, "SELECT * FROM given")
        self._connection.unregister("given")

    def run(self, script: str) -> None:
        self._connection.execute(script)

    def frame(self, query: str) -> pl.DataFrame:
        return pl.DataFrame(self._connection.sql(query).to_arrow_table())

    def batches(self, query: str) -> Iterator[pl.DataFrame]:
        """None of its rows, and then all of them, some at a time."""
        reader = self._connection.sql(query).to_arrow_reader(500_000)
        yield pl.DataFrame(reader.schema.empty_table())
        yield from map(pl.DataFrame, reader)

    def keep(self, name: str, query: str) -> None:
        self.run(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} AS {query}")

    def divide(self, name: str, query: str) -> None:
        folder = self._work / name
        # A row in part -1 leaves a file to read even if the query finds nothing.
        padded = f"SELECT * FROM ({query}) UNION ALL BY NAME SELECT -1 AS part"
        self._connection.execute(f"COPY ({padded}) TO ? ({_IN_PARTS})", [str(folder)])
        self._read(sorted(folder.glob("*/*.parquet"))).filter("part >= 0").create_view(name)

    def close(self) -> None:
        self._connection.close()

    def _read(self, files: Sequence[Path]) -> duckdb.DuckDBPyRelation:
        """A path is no pattern, and a user's folder named `site=North` is no column."""
        exact = [glob.escape(file.absolute().as_posix()) for file in files]
        return self._connection.read_parquet(exact, hive_partitioning=False)


class Spark(Engine):
    micros = "unix_micros(CAST({} AS TIMESTAMPTZ))"

    def __init__(self, work: Path, address: str | None) -> None:
        sessions = import_extra("pyspark.sql", "spark").SparkSession
        self._started = not address and not sessions.getActiveSession()
        builder = sessions.builder
        try:
            if address:
                self._session = builder.remote(address).create()
            elif self._started:
                self._session = builder.config(map=local_settings(work)).getOrCreate()
                self._session.sparkContext.setLogLevel("ERROR")
            else:
                self._session = sessions.getActiveSession().newSession()
            for key, value in _IN_A_SESSION.items():
                self._session.conf.set(key, value)
        except import_extra("pyspark.errors", "spark").PySparkException as error:
            raise InputError(
                f"Spark did not start: {error} It needs Java 17 or later, or a server that "
                "answers at the address in data.spark."
            ) from error
        self._is_remote = bool(address)
        self._kept: dict[str, Any] = {}

    def find_table(self, names: Sequence[str], schemas: Sequence[str]) -> str | None:
        """Return the quoted name of a table in Spark's own catalog."""
        for name in names:
            for schema in schemas:
                steps = (*schema.split("."), name)
                table = ".".join("`" + step.replace("`", "``") + "`" for step in steps)
                if self._session.catalog.tableExists(table):
                    return table
        return None

    def get_schema(self, table: str) -> pa.Schema:
        return self._session.table(table).limit(0).toArrow().schema

    def list_files(self, uri: str, directory: Path = Path(), pattern: str = "") -> list[str]:
        """Return the URIs of the files under `directory` of `uri`, or of those that match."""
        location = _join_uri(uri, directory) + (f"/{pattern}" if pattern else "")
        reader = self._session.read.format("binaryFile").option("recursiveFileLookup", True)
        try:
            return list(reader.load(location).inputFiles())
        except Exception as error:  # Py4J's and Spark Connect's have no common base class
            if "PATH_NOT_FOUND" in str(error):
                return []
            cause = " ".join(str(error).splitlines()[:2])
            raise InputError(
                f"Spark cannot read {uri}: {cause} Check data.path, and Spark's connector and "
                "credentials for that file system."
            ) from error

    def create_parquet_view(
        self, name: str, uri: str, files: Sequence[Path], partition_root: Path | None
    ) -> None:
        """`files` and `partition_root` are relative to `uri`."""
        reader = self._session.read.option("mergeSchema", True)
        if partition_root is not None:
            reader = reader.option("basePath", "/".join([uri, *partition_root.parts]))
        reader.parquet(*(_join_uri(uri, file) for file in files)).createOrReplaceTempView(name)

    def create_normalized_view(
        self, name: str, table: str, identifiers: Sequence[str], time_zone: str | None
    ) -> None:
        """Convert TIMESTAMP columns to `time_zone`, and `identifiers` to text without `.000`."""
        functions = import_extra("pyspark.sql.functions", "spark")
        frame = self._session.table(table)
        converted = {}
        for column, dtype in frame.dtypes:
            values = functions.col("`" + column.replace("`", "``") + "`")
            if column in identifiers:
                # Outside ANSI mode, Spark writes the decimal 0.0000000000 as 0E-10.
                pattern = r"^(-?\d+)\.0+$|^(0)E-\d+$"
                converted[column] = functions.regexp_replace(values.cast("string"), pattern, "$1$2")
            elif dtype == "timestamp" and time_zone:
                converted[column] = functions.from_utc_timestamp(values, time_zone)
        (frame.withColumns(converted) if converted else frame).createOrReplaceTempView(name)

    def count(self, table: str) -> int:
        return int(self._session.table(table).count())

    def attach(self, name: str, place: Sequence[Path] | str, columns: Sequence[str]) -> None:
        if isinstance(place, str):
            table = self._session.table(place)
        else:
            table = self._session.read.parquet(*map(_for_hadoop, place))
        escaped = (column.replace("`", "``") for column in columns)
        chosen = (f"`{column}` AS c{i}" for i, column in enumerate(escaped))
        table.selectExpr(*chosen).createOrReplaceTempView(name)

    def put(self, name: str, frame: pl.DataFrame) -> None:
        table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
        # Spark Connect takes no empty table without being told its schema.
        schema = import_extra("pyspark.sql.pandas.types", "spark").from_arrow_schema(table.schema)
        self._session.createDataFrame(table, schema).createOrReplaceTempView(name)

    def run(self, script: str) -> None:
        for statement in _for_spark(script):
            self._session.sql(statement)

    def frame(self, query: str) -> pl.DataFrame:
        return pl.DataFrame(self._session.sql(*_for_spark(query)).toArrow())

    def keep(self, name: str, query: str) -> None:
        self._hold(name, self._session.sql(*_for_spark(query)))

    def divide(self, name: str, query: str) -> None:
        # Spark skips the cached batches whose range lacks the part that is asked for.
        self._hold(name, self._session.sql(*_for_spark(query)).sortWithinPartitions("part"))

    def close(self) -> None:
        for table in self._kept.values():
            table.unpersist()
        if self._started or self._is_remote:
            self._session.stop()

    def _hold(self, name: str, table: Any) -> None:
        if name in self._kept:
            self._kept[name].unpersist()
        self._kept[name] = table.persist()
        table.createOrReplaceTempView(name)


@contextmanager
def started(extract: Extract, work: Path) -> Iterator[Engine]:
    """`work` is a private folder for what does not fit in memory."""
    engine = Spark(work, extract.spark) if extract.engine == "spark" else DuckDB(work)
    with closing(engine):
        yield engine


def local_settings(work: Path) -> dict[str, str]:
    """Nothing listens beyond this machine, and nothing is written outside the private folder."""
    return {
        "spark.master": "local[*]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.driver.maxResultSize": "0",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(work / "spill"),
        "spark.sql.warehouse.dir": str(work / "warehouse"),
        "spark.sql.shuffle.partitions": "8",
    }


def _for_hadoop(file: Path) -> str:
    """Hadoop takes a path for a pattern, and does not decode it as it would a URL."""
    return _escape_glob("file:///" + file.absolute().as_posix().removeprefix("/"))


def _join_uri(uri: str, relative: Path) -> str:
    return _escape_glob("/".join([uri, *relative.parts]))


def _escape_glob(path: str) -> str:
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", path)


@cache
def _for_spark(script: str) -> list[str]:
    import sqlglot

    statements = sqlglot.transpile(
        script, "duckdb", "spark", identify=True, unsupported_level=sqlglot.ErrorLevel.RAISE
    )
    return [statement for statement in statements if statement]
