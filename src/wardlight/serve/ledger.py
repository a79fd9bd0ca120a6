"""Writing the log. All that a batch writes is on disk, or none of it."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout

from wardlight.base.errors import InputError
from wardlight.serve.case import Case, Prediction, Scored, Subject
from wardlight.serve.faults import ConflictError, UnavailableError, logger
from wardlight.serve.log import Version, read_versions
from wardlight.serve.schema import TABLES, check_format, has_input_issues_column
from wardlight.study.folder import writing_to

_PREDICTIONS = """
SELECT p.id, p.scores, p.labels, p.input_issues,
       p.patient, p.encounter, p.clinician, p.time, p.utc_offset,
       p.version, p.score, p.reason, p.threshold, p.state, n.document
FROM predictions p LEFT JOIN notes n ON n.id = p.note
WHERE """


def now() -> int:
    return time.time_ns() // 1000


class LogFiles:
    """Detects that an open log was deleted, moved or replaced, after which SQLite still commits."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        paths = self.path, Path(f"{path.resolve()}-wal")
        self._initial_stats = {file: file.stat() for file in paths}

    @property
    def are_intact(self) -> bool:
        try:
            return self.path.stat().st_size > 0 and all(
                os.path.samestat(file.stat(), initial)
                for file, initial in self._initial_stats.items()
            )
        except OSError:
            return False


class MissingLogError(UnavailableError):
    def __init__(self) -> None:
        super().__init__(
            "Nothing was scored or stored: the log was deleted, moved or replaced. Move it back, "
            "or restart the service."
        )


@dataclass(eq=False)
class Ledger:
    """For one thread at a time. A prediction is entered first, and scored with its batch."""

    database: sqlite3.Connection
    version: str
    threshold: float | None
    versions: dict[str, Version]
    files: LogFiles
    unscored: dict[int, Case] = field(default_factory=dict)
    _was_intact: bool = True

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Raise `MissingLogError` rather than commit to a file that is no longer the log."""
        self.unscored = {}
        if not self.check_files():
            raise MissingLogError
        with self.database:
            self.database.execute("BEGIN IMMEDIATE")
            yield
            if not self.files.are_intact:  # scoring may have taken long
                raise MissingLogError

    def check_files(self) -> bool:
        """Return whether the log is intact. Call it outside a transaction.

        A moved database lacks the commits that are still in its write-ahead log, and SQLite does
        not checkpoint it on closing. So the first failed check does, through the open files.
        """
        is_intact = self.files.are_intact
        if self._was_intact and not is_intact:
            logger.error("The log %s was deleted, moved or replaced.", self.files.path)
            with suppress(sqlite3.Error):
                self.database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self._was_intact = is_intact
        return is_intact

    def execute(self, statement: str, *values: object) -> list[Any]:
        return self.database.execute(statement, values).fetchall()

    def insert(self, statement: str, *values: object) -> int:
        return self.database.execute(statement, values).lastrowid or 0

    def enter(
        self,
        source: str,
        case: Case,
        note: int | None = None,
        notes_read: Sequence[int] = (),
        reason: str | None = None,
    ) -> int:
        """With a `reason`, it will not be scored."""
        read = orjson.dumps(notes_read).decode() if notes_read else None
        entered = self.insert(
            "INSERT INTO predictions (patient, encounter, clinician, time, utc_offset, source, "
            "received, version, threshold, note, notes_read, reason) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(*case.subject, source, now(), self.version, self.threshold, note, read, reason),
        )
        if reason is None:
            self.unscored[entered] = case
        return entered

    def enter_rows(self, cases: Sequence[Case], key: str | None, digest: str) -> range:
        """A request whose key is known is given the predictions that it had before."""
        if key and (
            known := self.execute("SELECT digest, first, count FROM requests WHERE key = ?", key)
        ):
            same, first, count = known[0]
            if same != digest:
                raise ConflictError("This Idempotency-Key was used for other rows. Use a new one.")
            return range(first, first + count)
        entered = [self.enter("predict", case) for case in cases]
        if not entered:
            return range(0)
        if key:
            values = key, digest, entered[0], len(entered)
            self.execute("INSERT INTO requests VALUES (?, ?, ?, ?)", *values)
        return range(entered[0], entered[-1] + 1)

    def complete(self, scored: Sequence[Scored]) -> None:
        self.database.executemany(
            "UPDATE predictions SET score = ?, scores = ?, labels = ?, reason = ?, inputs = ?, "
            "text = ?, input_issues = ? WHERE id = ?",
            [
                (
                    *(row.score, row.scores, row.labels, row.reason, row.inputs, row.text),
                    orjson.dumps(row.input_issues).decode() if row.input_issues else None,
                    prediction_id,
                )
                for prediction_id, row in zip(self.unscored, scored, strict=True)
            ],
        )
        self.database.executemany(
            "UPDATE predictions SET encounter = ?, time = ?, utc_offset = ? WHERE id = ?",
            [
                (subject.encounter, subject.time, subject.utc_offset, entered)
                for entered, each in zip(self.unscored, scored, strict=True)
                if (subject := each.bound_subject)
            ],
        )

    def predictions(self, condition: str, *values: object) -> list[Prediction]:
        """`condition` is SQL of ours, in which `p` is the prediction."""
        return [_prediction(*row) for row in self.execute(_PREDICTIONS + condition, *values)]

    def numbered(self, numbers: range) -> list[Prediction]:
        return self.predictions("p.id >= ? AND p.id < ? ORDER BY 1", numbers.start, numbers.stop)


def _prediction(
    number: int, scores: str | None, labels: str | None, issues: str | None, *rest: Any
) -> Prediction:
    risks, given = orjson.loads(scores or "null"), orjson.loads(labels or "null")
    return Prediction(
        number, risks, given, orjson.loads(issues or "{}"), Subject(*rest[:5]), *rest[5:]
    )


@contextmanager
def opened(path: Path, version: str, about: Version, threshold: float | None) -> Iterator[Ledger]:
    """Made, if need be, for its owner alone. Two services would each send its alerts."""
    with ExitStack() as stack:
        try:
            with writing_to(path):
                stack.enter_context(_alone_with(path))
                os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            database = stack.enter_context(closing(connection))
            versions = _prepare(database, path, version, about)
        except sqlite3.Error as error:
            raise InputError(f"Cannot use {path} as the log: {error}. Give another.") from error
        ledger = Ledger(database, version, threshold, versions, LogFiles(path))
        stack.callback(ledger.check_files)
        yield ledger


def _alone_with(path: Path) -> AbstractContextManager[object]:
    lock = FileLock(f"{path.resolve()}.lock", thread_local=False)
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another service is using {path}. Stop it, or give --log.") from None


def _prepare(
    database: sqlite3.Connection, path: Path, version: str, about: Version
) -> dict[str, Version]:
    if not database.execute("PRAGMA page_count").fetchone()[0]:
        path.chmod(0o600)
        database.executescript(TABLES)
    check_format(database, path)
    # A start that scored nothing, such as one with the wrong --label, does not claim the log.
    database.execute("DELETE FROM models WHERE NOT EXISTS (SELECT 1 FROM predictions)")
    for earlier in read_versions(database).values():
        if earlier.meaning != about.meaning:
            raise InputError(
                f"{path} holds scores that mean something else than this model's: another "
                "outcome, horizon, scale or --label. Give a new file with --log."
            )
    if not has_input_issues_column(database):
        database.execute("ALTER TABLE predictions ADD COLUMN input_issues TEXT")
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    database.execute("PRAGMA fullfsync = ON")  # macOS needs it to reach the disk
    database.execute(
        "INSERT INTO models VALUES (:version, :about) "
        "ON CONFLICT (version) DO UPDATE SET description = :about",
        {"version": version, "about": about.model_dump_json()},
    )
    return read_versions(database)
