"""The deletion of trials, with all that only they refer to."""

import json
from collections.abc import Sequence
from pathlib import Path

from trialyard._store.files.connection import StoreConnection
from trialyard._store.migration import write_transaction
from trialyard._store.schema import TRIAL_TABLES

_PRUNED_AT_ONCE = 500  # so that a run which is writing meanwhile is not kept waiting
_KEYS = "(SELECT value FROM json_each(?))"


def delete_trials(connection: StoreConnection, path: Path, keys: Sequence[int]) -> None:
    """Delete the trials that have these keys, and shrink the file."""
    for start in range(0, len(keys), _PRUNED_AT_ONCE):
        batch = [json.dumps(keys[start : start + _PRUNED_AT_ONCE])]
        with write_transaction(connection, path):
            for table in TRIAL_TABLES:
                connection.execute(f"DELETE FROM {table} WHERE trial IN {_KEYS}", batch)
            connection.execute(f"DELETE FROM trials WHERE key IN {_KEYS}", batch)
    with connection.writing():
        connection.executescript(
            "DELETE FROM setups WHERE digest NOT IN (SELECT setup FROM trials);"
            " PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE)"
        )
