"""The store's tables, by the format that added them. docs/reference/records.md describes them."""

import re
import sqlite3

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"TYRD")

_FORMAT_1 = """
CREATE TABLE proto_files (
    protos TEXT NOT NULL, name TEXT NOT NULL, descriptor BLOB NOT NULL, PRIMARY KEY (protos, name)
);
CREATE TABLE setups (
    digest TEXT PRIMARY KEY, parameters TEXT NOT NULL, protos TEXT NOT NULL,
    git_commit TEXT, git_dirty INTEGER, release TEXT NOT NULL
);
CREATE TABLE runs (
    id TEXT PRIMARY KEY, kind TEXT NOT NULL, started REAL NOT NULL, details TEXT NOT NULL
);
CREATE TABLE trials (
    key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, scenario TEXT, seed INTEGER NOT NULL,
    setup TEXT NOT NULL REFERENCES setups, run TEXT, label TEXT, parent TEXT, parent_tick INTEGER,
    writer TEXT NOT NULL, started REAL NOT NULL, ended REAL, state TEXT NOT NULL, outcome TEXT,
    reason TEXT NOT NULL, ticks INTEGER NOT NULL, error TEXT, warnings TEXT
);
CREATE INDEX trials_by_id ON trials (id);
CREATE INDEX trials_by_run ON trials (run);
CREATE INDEX trials_by_scenario ON trials (scenario);
CREATE INDEX trials_by_seed ON trials (seed);
CREATE INDEX trials_by_outcome ON trials (outcome);
CREATE TABLE seats (
    trial INTEGER NOT NULL REFERENCES trials, position INTEGER NOT NULL, name TEXT NOT NULL,
    implementation TEXT NOT NULL, total REAL, PRIMARY KEY (trial, position)
) WITHOUT ROWID;
CREATE TABLE chunks (
    trial INTEGER NOT NULL REFERENCES trials, first_tick INTEGER NOT NULL,
    has_late_rewards INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (trial, first_tick)
);
CREATE TABLE models (
    name TEXT NOT NULL, version INTEGER NOT NULL, published REAL NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (name, version)
);
CREATE TABLE played (
    trial INTEGER NOT NULL REFERENCES trials, position INTEGER NOT NULL, name TEXT NOT NULL,
    version INTEGER NOT NULL, tick INTEGER NOT NULL,
    PRIMARY KEY (trial, tick, position, name, version)
) WITHOUT ROWID
"""
_FORMAT_2 = """
CREATE TABLE tick_indexes (
    trial INTEGER PRIMARY KEY REFERENCES trials, scanned INTEGER NOT NULL, data BLOB NOT NULL
);
CREATE TABLE samples (
    trial INTEGER PRIMARY KEY REFERENCES trials, task TEXT NOT NULL, sample INTEGER NOT NULL,
    variant TEXT NOT NULL, task_digest TEXT
);
CREATE INDEX samples_by_task ON samples (task);
CREATE TABLE totals (
    trial INTEGER NOT NULL REFERENCES trials, position INTEGER NOT NULL, kind TEXT NOT NULL,
    name TEXT NOT NULL, total REAL, PRIMARY KEY (trial, position, kind, name)
) WITHOUT ROWID;
CREATE TABLE notes (
    id INTEGER PRIMARY KEY, trial INTEGER NOT NULL REFERENCES trials, name TEXT NOT NULL,
    value TEXT NOT NULL, actor TEXT, tick INTEGER, author TEXT, created REAL NOT NULL
);
CREATE INDEX notes_by_trial ON notes (trial, name);
CREATE TABLE registered_models (
    name TEXT PRIMARY KEY, properties TEXT, keeps_numbers INTEGER NOT NULL,
    last_removed INTEGER NOT NULL
);
CREATE TABLE model_properties (
    name TEXT NOT NULL, version INTEGER NOT NULL, properties TEXT NOT NULL, digest TEXT NOT NULL,
    size INTEGER NOT NULL, created INTEGER NOT NULL, archived INTEGER NOT NULL,
    PRIMARY KEY (name, version)
);
CREATE INDEX unarchived_versions ON model_properties (name, version) WHERE NOT archived
"""
_ADDED = (_FORMAT_1, _FORMAT_2)

TICK_TABLES = ("chunks", "tick_indexes", "played", "totals")
"""The tables that a trial fills as it plays. Their column `trial` is its key."""
TRIAL_TABLES = (*TICK_TABLES, "seats", "samples", "notes")
"""Every table that has such a column."""


def tables_of(version: int) -> list[str]:
    return re.findall(r"CREATE TABLE (\w+)", "".join(_ADDED[:version]))


def format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchall()[0][0])


def add_tables(connection: sqlite3.Connection, version: int = FORMAT_VERSION) -> None:
    """Add the tables that an empty database or an older store lacks, and mark it as this format."""
    for statement in ";".join(_ADDED[format_of(connection) : version]).split(";"):
        connection.execute(statement)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {version}")


def stand_in_for_newer_tables(connection: sqlite3.Connection) -> None:
    """Let queries on an older store find the tables that it lacks, empty and in memory.

    SQLite looks in the file first, so the real ones take over once it has been migrated.
    """
    if newer := ";".join(_ADDED[format_of(connection) :]):
        connection.execute("ATTACH ':memory:' AS newer")
        connection.executescript(re.sub("CREATE (TABLE|INDEX) ", r"\g<0>newer.", newer))
