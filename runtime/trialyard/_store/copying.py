"""The copy of a store: one snapshot of some of its trials, with all that they refer to."""

import json
import os
import sqlite3
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._store.files.connection import StoreConnection
from trialyard._store.files.database import explained
from trialyard._store.files.drafts import already_exists, cannot_write, drafted
from trialyard._store.results import INTERRUPTED_REASON
from trialyard._store.schema import TRIAL_TABLES, add_tables, format_of, tables_of

_KEYS = "(SELECT value FROM json_each(:keys))"
_SETUPS = f"(SELECT setup FROM trials WHERE key IN {_KEYS})"
_ROWS_KEPT = {
    "trials": f"key IN {_KEYS}",
    **dict.fromkeys(TRIAL_TABLES, f"trial IN {_KEYS}"),
    "setups": f"digest IN {_SETUPS}",
    "proto_files": f"protos IN (SELECT protos FROM setups WHERE digest IN {_SETUPS})",
    "runs": f":whole OR id IN (SELECT run FROM trials WHERE key IN {_KEYS}) ORDER BY rowid",
    "models": "1",
    "registered_models": "1",
    "model_properties": "1",
}
"""Every table of the format, with the condition on the rows that a copy gets."""
_COMPANIONS = ("-wal", "-shm", "-journal")


def write_copy(
    source: StoreConnection, store: Path, out: Path, keys: Sequence[int], *, whole: bool
) -> None:
    """Write a new store with the trials that have these keys. `source` is in a transaction.

    A `whole` copy also has the runs that have no trial yet. The copy is in the source's format.
    """
    _check_target(out, store)
    values = {"keys": json.dumps(keys), "whole": whole}
    version = format_of(source)

    def rows(query: str, values: Mapping[str, Any]) -> Generator[Any, None, None]:
        with explained(store):  # so that the error below is the copy's own
            cursor = source.execute(query, values)
            while row := cursor.fetchone():
                yield row

    with drafted(out, overwrite=False) as draft:
        try:
            with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
                copy.executescript(
                    "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF; BEGIN"
                )
                add_tables(copy, version)
                for table in tables_of(version):
                    condition = _ROWS_KEPT[table]
                    marks = ", ".join("?" for _ in copy.execute(f"PRAGMA table_info({table})"))
                    with closing(rows(f"SELECT * FROM {table} WHERE {condition}", values)) as kept:
                        copy.executemany(f"INSERT INTO {table} VALUES ({marks})", kept)
                copy.execute(
                    "UPDATE trials SET outcome = 'interrupted', state = 'ended', reason = ?"
                    " WHERE outcome IS NULL",
                    [INTERRUPTED_REASON],
                )
                copy.execute("COMMIT")
                copy.execute("PRAGMA journal_mode = WAL")
        except sqlite3.Error as error:
            raise cannot_write(out, error) from None


def _check_target(out: Path, store: Path) -> None:
    if os.path.lexists(out):
        raise already_exists(out)
    if os.path.realpath(out) in [f"{store.resolve()}{ending}" for ending in _COMPANIONS]:
        raise UsageError(f"{out} is a name that the store itself uses. Name another file.")
    for ending in _COMPANIONS:
        if os.path.lexists(f"{out}{ending}"):
            raise UsageError(
                f"{out}{ending} is left from another database, and would damage the copy. "
                "Remove it, or name another file."
            )
