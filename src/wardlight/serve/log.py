"""Reading the service's log, which may be in use."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import polars as pl

from wardlight.base.cache import sha256_of_file, sha256_of_text
from wardlight.base.errors import InputError
from wardlight.cohort import Outcome, Scale
from wardlight.models.input_checks import ISSUE_KINDS
from wardlight.models.llm.ledger import FILE as ANSWERS
from wardlight.models.state import State
from wardlight.serve.schema import APPLICATION_ID, check_format, has_input_issues_column

_ROWS_AT_ONCE = 50_000
_TIME = pl.Datetime("us")
_COLUMNS: dict[str, tuple[str, pl.DataType]] = {
    "id": ("p.id", pl.Int64()),
    "source": ("p.source", pl.String()),  # predict, fhir or hl7
    "patient": ("p.patient", pl.String()),
    "encounter": ("p.encounter", pl.String()),
    "clinician": ("p.clinician", pl.String()),
    "document": ("n.document", pl.String()),
    "time": ("p.time", _TIME),  # clinical: in UTC if it came with an offset, or else as written
    "utc_offset": ("p.utc_offset", pl.Int64()),  # minutes
    "received": ("p.received", _TIME),
    "version": ("p.version", pl.String()),
    "score": ("p.score", pl.Float64()),
    "scores": ("p.scores", pl.String()),  # one for each label, where there are several
    "labels": ("p.labels", pl.String()),  # those that a multi-label model gave the row
    "reason": ("p.reason", pl.String()),
    "threshold": ("p.threshold", pl.Float64()),
    "flagged": ("p.score >= p.threshold", pl.Boolean()),
    "state": ("p.state", pl.String()),  # current, superseded or withdrawn
    "ended": ("p.ended", _TIME),  # when it ceased to be current
    "alert": ("a.state", pl.String()),  # waiting, sent, failed, unaddressed or cancelled
    "alerted": ("a.sent", _TIME),
    "shown": ("c.shown", _TIME),  # first, as a card
    "text_length": ("length(p.text)", pl.Int64()),
    "inputs": ("p.inputs", pl.String()),
}
_SOURCES = """predictions p
LEFT JOIN notes n ON n.id = p.note
LEFT JOIN alerts a ON a.prediction = p.id
LEFT JOIN (SELECT prediction, min(shown) AS shown FROM cards GROUP BY 1) c ON c.prediction = p.id"""


class Version(State):
    """One version of the model that was served."""

    name: str
    kind: str
    folder: str
    outcome: Outcome
    labels: tuple[str, ...]
    label: str | None = None  # which of several labels `score` is the risk of
    scale: Scale = "risk"
    horizon: str | None = None
    inputs: dict[str, Literal["number", "category"]]
    often_missing: tuple[str, ...] = ()  # inputs that many training rows lacked

    @property
    def meaning(self) -> str:
        """Versions may share a log only if this is the same."""
        return self.model_dump_json(include={"outcome", "labels", "label", "scale", "horizon"})


@dataclass(frozen=True, eq=False)
class Log:
    """`predictions` and `inputs` are row for row, in order of arrival."""

    predictions: pl.DataFrame
    inputs: pl.DataFrame  # as the model read them; it has no columns if the model has no inputs
    versions: Mapping[str, Version]  # the earliest first


def version_of(folder: Path) -> str:
    """Changes with any byte of a saved model, and not with where it is kept or what it answers."""
    names = (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    own = sorted(name for name in names if "/." not in f"/{name}" and ANSWERS not in name)
    return sha256_of_text(repr([(name, sha256_of_file(folder / name)) for name in own]))[:12]


def is_log(path: str | PathLike[str]) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3") and header[68:] == APPLICATION_ID.to_bytes(4)


def read_log(path: str | PathLike[str], *, texts: bool = False) -> Log:
    """Every prediction, superseded ones too. With `texts`, each has the `text` that was read."""
    columns = _COLUMNS | ({"text": ("p.text", pl.String())} if texts else {})
    with _reading(Path(path)) as database:
        source = "p.input_issues" if has_input_issues_column(database) else "NULL"
        versions = read_versions(database)
        frame = _select(database, columns | {"input_issues": (source, pl.String())})
    kinds = [pair for each in versions.values() for pair in each.inputs.items()]
    categories = {name for name, kind in kinds if kind == "category"}  # in any version
    fields = {name: pl.String if name in categories else pl.Float64 for name, _ in kinds}
    inputs = pl.DataFrame()
    if fields:
        inputs = frame["inputs"].str.json_decode(pl.Struct(fields)).struct.unnest()
    scores = pl.col("scores").str.json_decode(pl.List(pl.Float64))
    labels = pl.col("labels").str.json_decode(pl.List(pl.String))
    issue_lists = pl.Struct(dict.fromkeys(ISSUE_KINDS, pl.List(pl.String)))
    issues = pl.col("input_issues").str.json_decode(issue_lists)
    predictions = frame.drop("inputs").with_columns(scores, labels, issues).unnest("input_issues")
    return Log(predictions, inputs, versions)


def meanings_in(path: Path) -> set[str]:
    with _reading(path) as database:
        return {each.meaning for each in read_versions(database).values()}


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        # `as_uri` would name a Windows share's server as the host, which SQLite refuses.
        address = f"file:///{quote(path.resolve().as_posix().removeprefix('/'), '/:')}?mode=ro"
        with closing(sqlite3.connect(address, uri=True)) as database:
            check_format(database, path)
            database.execute("BEGIN")
            yield database
    except sqlite3.Error as error:
        raise InputError(
            f"Cannot read the log {path}: {error}. Give the file that `wardlight serve` wrote."
        ) from error


def read_versions(database: sqlite3.Connection) -> dict[str, Version]:
    found = database.execute("SELECT version, description FROM models ORDER BY rowid")
    return {version: Version.model_validate_json(text) for version, text in found}


def _select(
    database: sqlite3.Connection, columns: Mapping[str, tuple[str, pl.DataType]]
) -> pl.DataFrame:
    wanted = ", ".join(source for source, _ in columns.values())
    cursor = database.execute(f"SELECT {wanted} FROM {_SOURCES} ORDER BY p.id")
    dtypes = {name: dtype for name, (_, dtype) in columns.items()}
    stored = {name: pl.Int64 if d in (_TIME, pl.Boolean) else d for name, d in dtypes.items()}
    parts = [pl.DataFrame(schema=stored)]
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        parts.append(pl.DataFrame(rows, stored, orient="row"))
    return pl.concat(parts).cast(pl.Schema(dtypes))
