"""Finds a format's tables, wherever they are kept, and shows each to the engine as a typed view."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from wardlight.base.cache import sha256_of_file, sha256_of_text
from wardlight.base.errors import InputError, listed, suggestion
from wardlight.base.progress import track
from wardlight.ehr import folders
from wardlight.ehr.cdm import widened
from wardlight.ehr.databases import connected, is_duckdb_file
from wardlight.ehr.engines import Engine, Spark
from wardlight.ehr.formats import FORMATS
from wardlight.ehr.layout import Field, Layout
from wardlight.ehr.paths import Folder, partitions
from wardlight.ehr.settings import Extract
from wardlight.ehr.spark_tables import SparkTables
from wardlight.ehr.staging import Stored, stage
from wardlight.tables import read_table
from wardlight.tables.text import MISSING

_OF_OUTCOMES = ("death", "observation_period")  # which give no feature
_MISSING = ", ".join(f"'{word}'" for word in MISSING)
_TYPES = {"time": "BIGINT", "number": "DOUBLE"}


@dataclass(frozen=True)
class Tables:
    present: tuple[str, ...]
    absent: tuple[str, ...]
    empty: tuple[str, ...]
    columns: tuple[str, ...]  # of the tables that are present, as table.column
    rows: int


def layouts(extract: Extract, *, notes: bool) -> list[Layout]:
    """The tables to read, under the site's own names for them."""
    format = FORMATS[extract.format]
    names = [layout.name for layout in (*format.layouts, *format.notes)]
    if unknown := [name for name in extract.tables if name not in names]:
        raise InputError(f"data.tables cannot name {unknown[0]!r}. {suggestion(unknown[0], names)}")
    first, *rest = (*format.layouts, *(format.notes if notes else ()))
    return [first.renamed(extract.columns), *rest]


def files_of(extract: Extract, wanted: Sequence[Layout]) -> dict[str, list[Path]] | None:
    """Each table's files, if the records lie in files of tables."""
    path = extract.path
    if not isinstance(path, Path) or is_duckdb_file(path):
        return None
    if path.is_file() and FORMATS[extract.format].script == "events":
        return {"events": [path]}
    folder = Folder(path)
    return {layout.name: folder.find(_names(extract, layout)) for layout in wanted}


def table_files(extract: Extract) -> list[Path]:
    tables = files_of(extract, layouts(extract, notes=True)) or {}
    return [file for files in tables.values() for file in files]


def fingerprint(extract: Extract, *, notes: bool) -> str | None:
    """A hash of every byte that would be read. A live database or a data frame has none."""
    files = files_of(extract, layouts(extract, notes=notes))
    if is_duckdb_file(extract.path):
        log = extract.path.with_name(f"{extract.path.name}.wal")
        files = {"database": [extract.path, *filter(Path.exists, [log])]}
    return None if files is None else hash_files(files)


def hash_files(files: Mapping[str, Sequence[Path]]) -> str:
    try:
        hashes = {name: list(map(_hashed, paths)) for name, paths in files.items()}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return sha256_of_text(repr(hashes))


def _hashed(file: Path) -> str:
    outside = partitions(file)
    return sha256_of_file(file) + (repr(outside) if outside else "")


def show(
    engine: Engine,
    extract: Extract,
    work: Path,
    *,
    notes: bool,
    like: Collection[str] | None,
    wide: bool,
) -> Tables:
    format, wanted = FORMATS[extract.format], layouts(extract, notes=notes)
    usual = {(layout.name, field) for layout in wanted for field in layout.fields}
    wanted = list(map(widened, wanted)) if wide else wanted
    learnt = {column.split(".")[0] for column in like or ()}
    read = [each for each in wanted if like is None or each.name in (*learnt, *_OF_OUTCOMES)]
    located: dict[str, Stored | None] = {}
    for layout, is_there, table in _stored(engine, extract, read, work):
        if (layout.needed and not table) or (layout.name in extract.tables and not is_there):
            raise InputError(
                f"The records have no rows in a table {_names(extract, layout)[0]!r}, which "
                f"the format {extract.format} needs. Check data.format and where the data are, "
                "or give the table's own name in data.tables."
            )
        located |= {layout.name: table} if is_there else {}
    found = {name: table for name, table in located.items() if table}
    columns = tuple(
        f"{name}.{field.name}"
        for name, table in found.items()
        for field in table.found
        if (name, field) in usual
    )
    _require(set(like or ()) - set(columns), located)
    # Joins on whole numbers are faster, but one table's text makes all of them text.
    patient_type = "BIGINT"
    for table in found.values():
        for field, column in table.columns.items():
            if field.kind == "patient" and not pa.types.is_integer(table.schema.field(column).type):
                patient_type = "VARCHAR"
    for layout in {each.name: each for each in (*format.notes, *wanted)}.values():
        _view(engine, layout, found.get(layout.name), patient_type)
    absent = tuple(layout.name for layout in wanted if layout.name not in located)
    empty = tuple(name for name in located if name not in found)
    on_timelines = [t for t in found.values() if any(f.kind == "patient" for f in t.columns)]
    return Tables(
        tuple(found), absent, empty, columns, sum(_rows(engine, table) for table in on_timelines)
    )


def _names(extract: Extract, layout: Layout) -> Sequence[str]:
    return [extract.tables[layout.name]] if layout.name in extract.tables else layout.spellings


def _require(lacking: set[str], located: Mapping[str, Stored | None]) -> None:
    """Of the columns that a model learnt from. A table without rows lacks none."""
    named = {
        column if located.get(table) else table
        for column in lacking
        if (table := column.split(".")[0]) not in _OF_OUTCOMES and located.get(table, True)
    }
    if named:
        raise InputError(
            f"The extract lacks {listed(sorted(named))}, which the model learnt from, so its "
            "scores would be wrong. Export each, even if it is empty."
        )


def _stored(
    engine: Engine, extract: Extract, wanted: Sequence[Layout], work: Path
) -> Iterator[tuple[Layout, bool, Stored | None]]:
    """Whether each table is there, and its rows if it has any."""
    files = files_of(extract, wanted)
    with ExitStack() as stack:
        is_database = extract.url or extract.odbc or is_duckdb_file(extract.path)
        database = stack.enter_context(connected(extract)) if is_database else None
        spark_tables = None
        if isinstance(engine, Spark) and not database and isinstance(extract.path, str | None):
            spark_tables = SparkTables(engine, extract)
        for layout in track(wanted, "Reading tables"):
            draft, names = work / f"{layout.name}.parquet", _names(extract, layout)
            if database:
                name = database.find(names)
                yield layout, bool(name), database.store(layout, name, draft) if name else None
            elif files is not None:
                own = files.get(layout.name)
                yield layout, bool(own), folders.store(layout, own, extract, draft) if own else None
            elif spark_tables:
                table = spark_tables.find_table(layout, names)
                yield layout, bool(table), table
            else:
                frames = _frames(extract.path, names)
                tables = (read_table(frame, extract) for frame in frames if len(frame))
                yield layout, bool(frames), stage(layout, tables, draft, extract.time_zone)


def _frames(given: Any, names: Sequence[str]) -> list[Any]:
    """From Python, the records are data frames by their tables' names, or one of events."""
    frames = given if isinstance(given, Mapping) else {"events": given}
    return [frames[key] for key in frames if str(key).lower() in map(str.lower, names)]


def _view(engine: Engine, layout: Layout, table: Stored | None, patient_type: str) -> None:
    stored = table.columns if table else {}
    places = {field: f"c{place}" for place, field in enumerate(stored)}

    def typed(field: Field) -> str:
        cell = places.get(field, "NULL")
        to = patient_type if field.kind == "patient" else _TYPES.get(field.kind, "VARCHAR")
        if table and field in stored:
            held = table.schema.field(stored[field]).type
            if field.kind == "time":
                cell = engine.micros.format(cell)
            elif to == "VARCHAR" and not (pa.types.is_integer(held) or pa.types.is_decimal(held)):
                blanks = "''" if field.kind == "code" else _MISSING
                cell = f"CASE WHEN trim({cell}) NOT IN ({blanks}) THEN trim({cell}) END"
        return f'CAST({cell} AS {to}) AS "{field.name}"'

    if table:
        engine.attach(f"stored_{layout.name}", table.place, list(stored.values()))
    rest = f"FROM stored_{layout.name}" if table else "WHERE false"
    columns = ", ".join(map(typed, layout.fields))
    engine.run(f"CREATE OR REPLACE TEMPORARY VIEW {layout.name} AS SELECT {columns} {rest}")


def _rows(engine: Engine, table: Stored) -> int:
    if isinstance(table.place, str):
        assert isinstance(engine, Spark)
        return engine.count(table.place)
    return sum(pq.read_metadata(file).num_rows for file in table.place)
