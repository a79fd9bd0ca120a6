"""The log's tables. Times are microseconds since 1970."""

import sqlite3
from datetime import UTC, datetime, timedelta
from pathlib import Path

from wardlight.base.errors import InputError

FORMAT_VERSION = 1
APPLICATION_ID = 0x574C6F67  # "WLog"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

TABLES = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE models (version TEXT PRIMARY KEY, description TEXT NOT NULL);
CREATE TABLE predictions (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    patient TEXT,
    encounter TEXT,
    clinician TEXT,
    time INTEGER NOT NULL,
    utc_offset INTEGER,
    received INTEGER NOT NULL,
    version TEXT NOT NULL REFERENCES models,
    score REAL,
    scores TEXT,
    labels TEXT,
    reason TEXT,
    threshold REAL,
    inputs TEXT,
    text TEXT,
    note INTEGER REFERENCES notes,
    notes_read TEXT,
    state TEXT NOT NULL DEFAULT 'current',
    ended INTEGER,
    input_issues TEXT
);
CREATE INDEX predictions_of_patient ON predictions (patient, time) WHERE patient IS NOT NULL;
CREATE TABLE requests (
    key TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    first INTEGER NOT NULL REFERENCES predictions,
    count INTEGER NOT NULL
);
CREATE TABLE notes (
    id INTEGER PRIMARY KEY,
    document TEXT NOT NULL,
    alias TEXT,
    digest TEXT NOT NULL,
    replaces TEXT,
    appends TEXT,
    patient TEXT,
    encounter TEXT,
    time INTEGER NOT NULL,
    revised INTEGER,
    is_amended INTEGER NOT NULL,
    text TEXT,
    state TEXT NOT NULL
);
CREATE INDEX notes_of_document ON notes (document);
CREATE INDEX notes_by_alias ON notes (alias) WHERE alias IS NOT NULL;
CREATE INDEX notes_of_patient ON notes (patient);
CREATE INDEX notes_replacing ON notes (replaces) WHERE replaces IS NOT NULL;
CREATE TABLE alerts (
    prediction INTEGER PRIMARY KEY REFERENCES predictions,
    reference TEXT NOT NULL UNIQUE,
    address TEXT,
    state TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due INTEGER NOT NULL,
    sent INTEGER
);
CREATE INDEX alerts_waiting ON alerts (due) WHERE state = 'waiting';
CREATE TABLE cards (
    uuid TEXT PRIMARY KEY,
    prediction INTEGER NOT NULL REFERENCES predictions,
    clinician TEXT,
    shown INTEGER NOT NULL,
    outcome TEXT
);
COMMIT;
"""


def check_format(database: sqlite3.Connection, path: Path) -> None:
    marks = ("application_id", "user_version")
    application, found = (database.execute(f"PRAGMA {mark}").fetchone()[0] for mark in marks)
    if application != APPLICATION_ID:
        raise InputError(f"{path} is not a log of `wardlight serve`. Give another file.")
    if found != FORMAT_VERSION:
        raise InputError(
            f"{path} is in format {found}, and this Wardlight reads format {FORMAT_VERSION}. "
            "If a later release wrote it, upgrade."
        )


def has_input_issues_column(database: sqlite3.Connection) -> bool:
    """The column is optional in format 1: a log gains it when a service next opens it."""
    query = "SELECT 1 FROM pragma_table_info('predictions') WHERE name = 'input_issues'"
    return database.execute(query).fetchone() is not None


def microseconds(time: datetime) -> int:
    """A time with no offset is kept as it is written."""
    return ((time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


def moment(stored: int) -> datetime:
    return _EPOCH + stored * _MICROSECOND
