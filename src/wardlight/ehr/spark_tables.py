"""Tables that only Spark can read: in its catalog, or as Parquet files under a URI."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from wardlight.base.errors import InputError
from wardlight.ehr.engines import Spark
from wardlight.ehr.layout import Field, Layout
from wardlight.ehr.paths import Folder
from wardlight.ehr.settings import Extract
from wardlight.ehr.staging import Stored, is_text, is_well_typed

# Delta Lake and Iceberg keep one such file for each version of a table.
_VERSION_PATTERNS = ("_delta_log/*.json", "metadata/snap-*.avro")


class SparkTables:
    """Finds a format's tables, and gives their columns the meaning that they have in files."""

    def __init__(self, engine: Spark, extract: Extract) -> None:
        if extract.missing:
            raise InputError(
                "data.missing does not apply to tables that Spark reads from its catalog or a URI. "
                "Replace those values with NULL in the tables or in views, and remove the key."
            )
        self._engine = engine
        self._extract = extract

    def find_table(self, layout: Layout, names: Sequence[str]) -> Stored | None:
        """Return the table that has one of `names`, or None if there is none."""
        engine = self._engine
        if self._extract.path is None:
            table = engine.find_table(names, self._extract.schemas)
        else:
            table = self._register_files(layout, names)
        if table is None:
            return None
        schema = engine.get_schema(table)
        columns = layout.match(table, schema.names)
        for field, column in columns.items():
            self._validate_column(table, schema, field, column)
        view = f"normalized_{layout.name}"
        identifiers = [c for f, c in columns.items() if _is_identifier(f, schema.field(c).type)]
        engine.create_normalized_view(view, table, identifiers, self._extract.time_zone)
        return Stored(view, columns, engine.get_schema(view), columns)

    def _validate_column(self, table: str, schema: pa.Schema, field: Field, column: str) -> None:
        dtype = schema.field(column).type
        if getattr(dtype, "tz", None) and self._extract.time_zone is None:
            raise InputError(
                f"{table}, column {column!r}: a TIMESTAMP has a time zone, so it is unclear which "
                "values are bare dates. Give the hospital's in data.time_zone, such as "
                "America/New_York, or UTC if the values are already local times."
            )
        if not (
            is_well_typed(schema, {field: column}, "UTC")
            or _is_identifier(field, dtype)
            or (field.kind == "number" and pa.types.is_decimal(dtype))
        ):
            raise InputError(
                f"{table}, column {column!r}, holds {dtype} where a {field.kind} is needed. "
                "Cast it in a view in Spark's catalog, and name the view in data.tables."
            )

    def _register_files(self, layout: Layout, names: Sequence[str]) -> str | None:
        """Return the name of a view of the table's Parquet files, or None if it has none."""
        uri = self._extract.path.rstrip("/")
        if self._listing == [Path()]:  # the URI is one file
            files = self._listing if layout.name == "events" else []
        else:
            root = Path(uri)
            files = [file.relative_to(root) for file in Folder(root, self._listing).find(names)]
        if not files:
            return None
        if others := [file for file in files if file.suffix.lower() not in (".parquet", ".pq", "")]:
            raise InputError(
                f"{uri}/{others[0].as_posix()} is not Parquet, the only format that is read from "
                "a URI. Convert it, or copy the tables to a local directory."
            )
        # Directories such as `person_id=7` stand for columns, below the table's own directory.
        directory = next((parent for parent in files[0].parents if "=" not in parent.name), Path())
        if any(
            len(self._engine.list_files(uri, parent, pattern)) > 1
            for parent in {directory, directory.parent}  # Iceberg's files are in `data`
            for pattern in _VERSION_PATTERNS
        ):
            raise InputError(
                f"{uri}/{directory.as_posix()} is a Delta Lake or Iceberg table with earlier "
                "versions, so its files may hold deleted rows. Read it from Spark's catalog, with "
                "data.schemas in place of data.path."
            )
        view = f"files_of_{layout.name}"
        is_partitioned = "=" in files[0].parent.name
        self._engine.create_parquet_view(view, uri, files, directory if is_partitioned else None)
        return view

    @cached_property
    def _listing(self) -> list[Path]:
        """The paths of all files under the URI, relative to it."""
        uri = self._extract.path.rstrip("/")
        if not (files := self._engine.list_files(uri)):
            raise InputError(f"Spark finds no files under {uri}. Check data.path.")
        root = PurePosixPath(urlsplit(uri).path or "/")
        return [Path(PurePosixPath(unquote(urlsplit(f).path)).relative_to(root)) for f in files]


def _is_identifier(field: Field, dtype: pa.DataType) -> bool:
    """Whether the column holds identifiers or codes that may be written with a fraction."""
    if pa.types.is_decimal(dtype):
        return field.kind not in ("number", "time")
    return field.kind in ("patient", "id") and is_text(dtype)
