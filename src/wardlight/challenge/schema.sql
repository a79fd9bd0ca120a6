-- Times are seconds since 1970.
CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT NOT NULL);

-- Rows that lie in the future are the schedule.
CREATE TABLE phases (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    round INTEGER NOT NULL,
    since REAL NOT NULL
);

CREATE TABLE teams (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    folded TEXT NOT NULL UNIQUE,
    token_sha256 TEXT UNIQUE
);

CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    team INTEGER NOT NULL REFERENCES teams,
    sha256 TEXT NOT NULL,
    folder TEXT NOT NULL,
    phase TEXT NOT NULL,
    round INTEGER NOT NULL,
    is_trial INTEGER NOT NULL,
    is_withdrawn INTEGER NOT NULL DEFAULT 0,
    submitted REAL NOT NULL
);
CREATE INDEX entries_of_team ON entries (team);

-- The queue, and then the results. `result` is one of a fixed set of words, and empty until then.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    entry INTEGER NOT NULL REFERENCES entries,
    data TEXT NOT NULL,
    starts INTEGER NOT NULL DEFAULT 0,
    result TEXT,
    auroc REAL,
    auprc REAL,
    published REAL,
    UNIQUE (entry, data)
);
CREATE INDEX unfinished_runs ON runs (starts, id) WHERE result IS NULL;

CREATE VIEW jobs AS
SELECT runs.*, team, teams.name AS team_name, sha256, folder, phase, round, is_trial, is_withdrawn
FROM runs JOIN entries ON entries.id = entry JOIN teams ON teams.id = team;

CREATE TABLE log (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    team TEXT,
    entry INTEGER,
    sha256 TEXT,
    detail TEXT
);
CREATE TRIGGER log_is_not_changed BEFORE UPDATE ON log
BEGIN SELECT RAISE(ABORT, 'the log only grows'); END;
CREATE TRIGGER log_is_not_cut BEFORE DELETE ON log
BEGIN SELECT RAISE(ABORT, 'the log only grows'); END;
