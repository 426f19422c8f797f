"""Reading one state of a store, whatever other processes write meanwhile."""

from collections.abc import Iterator
from contextlib import contextmanager

from trialyard._store.files.connection import StoreConnection


@contextmanager
def read_transaction(connection: StoreConnection) -> Iterator[None]:
    """Let a block's queries see the same commits."""
    with connection.reading():
        connection.execute("BEGIN")
        try:
            yield
        finally:
            connection.rollback()
