"""`Scratch`: a temporary database, for rows that would otherwise fill the memory."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from trialyard._base.errors import StoreError


class Scratch:
    """SQLite makes its file only once the small cache is full, and deletes it on closing."""

    def __init__(self, table: str) -> None:
        """`table` is as after CREATE TABLE. It is closed when it is no longer referred to."""
        self._connection = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._connection.close)
        self._connection.executescript(
            f"PRAGMA cache_size = -512; PRAGMA journal_mode = OFF; CREATE TABLE {table}"
        )

    def write(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with _explained():
            self._connection.executemany(statement, rows)

    def read(self, query: str, *values: Any) -> Iterator[tuple[Any, ...]]:
        with _explained():
            yield from self._connection.execute(query, values)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise StoreError(
            f"A temporary file cannot be written: {error}. Free some space, or set TMPDIR."
        ) from None
