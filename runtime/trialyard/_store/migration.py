"""The migration of an older store, which happens when it is first written to."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trialyard._base.errors import StoreError
from trialyard._store.decoding import Types
from trialyard._store.files.connection import StoreConnection
from trialyard._store.files.database import refuse_newer
from trialyard._store.schema import FORMAT_VERSION, add_tables, format_of
from trialyard._store.setups import spec_from_json
from trialyard._store.ticks.stored_ticks import StoredTicks
from trialyard._store.ticks.tick_index import TickIndex

_LONG_TRIAL = 10_000  # a reader indexes a shorter one in a tenth of a second

_log = logging.getLogger("trialyard")


@contextmanager
def write_transaction(connection: StoreConnection, path: Path) -> Iterator[None]:
    """A transaction in today's format. If it fails, an older store stays as it was."""
    with connection.transaction():
        if not connection.is_up_to_date:
            _migrate(connection, path)
        yield
    connection.is_up_to_date = True


def _migrate(connection: StoreConnection, path: Path) -> None:
    version = format_of(connection)
    refuse_newer(version, path)
    if version == FORMAT_VERSION:
        return
    _log.warning(
        "Migrating the store %s from format %d to %d. Earlier releases will not open it.",
        *(path, version, FORMAT_VERSION),
    )
    add_tables(connection)
    long_trials = connection.execute(
        "SELECT key, parameters FROM trials JOIN setups ON digest = setup"
        " WHERE outcome IS NOT NULL AND ticks >= ?",
        [_LONG_TRIAL],
    ).fetchall()
    for key, parameters in long_trials:
        index = TickIndex()
        with suppress(StoreError):  # damaged ticks are reported to whoever reads them
            spec = spec_from_json(parameters)
            index.add(StoredTicks(path, connection.execute, key, spec, Types()))
            connection.execute(
                "INSERT INTO tick_indexes VALUES (?, ?, ?)", [key, index.scanned, index.encode()]
            )
