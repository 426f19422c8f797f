"""A store as SQLite sees it, for what no public reader shows or can do."""

import sqlite3
from contextlib import closing


def rows(store, statement, *parameters):
    """Run one statement, and commit what it changes."""
    with closing(sqlite3.connect(store)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


def column(store, query):
    return [row[0] for row in rows(store, query)]


def check_integrity(store):
    assert column(store, "PRAGMA integrity_check") == ["ok"]
