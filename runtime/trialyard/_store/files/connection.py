"""A SQLite connection that keeps its locks when its process opens and closes the store's files.

SQLite's POSIX locks vanish when any code in the process closes one of those files, as
`shutil.copytree` does. So each is backed by an OFD lock, on the bytes that
https://sqlite.org/walformat.html gives or on bytes of our own.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path

from trialyard._base.errors import StoreError
from trialyard._store.files.file_locks import LockableFile, Span
from trialyard._store.files.file_watch import FileWatch, sidecars

BUSY_SECONDS = 600.0
"""How long a write waits for another process's."""

# In the database file:
_SHARED = (2**30 + 2, 510)  # while this is held, nobody deletes the WAL
_OPENING_OR_CLOSING = (2**30 + 512, 1)  # ours
_WRITING = (2**30 + 513, 1)  # ours, since a lock on SQLite's own byte would shut out SQLite
# In the WAL's index:
_READER_0 = (123, 1)  # while this is held, no checkpoint overwrites what a reader sees
_INDEX_IN_USE = (128, 1)  # while this is held, nobody resets the index

_WAL_VERSIONS = b"\2\2"  # at byte 18 of a database in WAL mode
_SECONDS_TO_CLOSE = 2.0


class StoreConnection(sqlite3.Connection):
    """A connection to a store. Until `guard` is called, it has only SQLite's own locks."""

    is_up_to_date = False
    """Whether this connection has written to the store, which is then in today's format."""
    _database: LockableFile | None = None
    _index: LockableFile | None = None
    _watch: FileWatch | None = None
    _read_lock: "_ReadLock | None" = None

    def guard(self, path: Path) -> None:
        """Take the locks that last until `close`. Call it again after switching to WAL mode."""
        if self._index:
            return
        database = self._database = self._database or LockableFile(path.resolve())
        with _locked(database, _OPENING_OR_CLOSING):
            _check_sidecars(database)
            if database.read(18, 2) != _WAL_VERSIONS:
                return
            _lock(database, _SHARED)
            # SQLite must open the index first: it rebuilds a stale one only if that is unlocked.
            self.execute("PRAGMA schema_version").fetchall()
            index = sidecars(database.path)[1]
            try:
                self._index = LockableFile(index)
            except FileNotFoundError:
                raise StoreError(
                    f"The store {path} is open in this process under an earlier name, or its "
                    f"{index.name} was deleted. Close what has it open, and try again."
                ) from None
            _lock(self._index, _INDEX_IN_USE)
        self._watch = FileWatch(database, self._index)
        self._read_lock = _ReadLock(self._index)

    def reading(self, *, wait: bool = True) -> AbstractContextManager[None]:
        """Protect the snapshots read in a `with` block. It waits for a checkpoint under way."""
        if not self._read_lock:
            return nullcontext()
        self._read_lock.wait = wait
        return self._read_lock

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other writers out. Raise `StoreError` if the store moves before the block ends."""
        if not self._database:
            yield
            return
        with _locked(self._database, _WRITING):
            # Every system call hands the GIL to a busy loop, so only this much is checked first.
            if self._watch and self._watch.may_be_overwritten():
                self._watch.check(self)
            yield
            if self._watch:
                self._watch.check(self)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.writing():
            self.execute("BEGIN IMMEDIATE")
            try:
                yield
                self.execute("COMMIT")
            finally:
                if self.in_transaction:
                    self.execute("ROLLBACK")

    @contextmanager
    def read_transaction(self) -> Iterator[None]:
        """Let a block's queries see the same commits."""
        with self.reading():
            self.execute("BEGIN")
            try:
                yield
            finally:
                self.rollback()

    def may_have_moved(self) -> bool:
        """Whether `writing` could find the store moved or overwritten. Any thread may ask."""
        watch = self._watch
        return watch is not None and watch.may_have_moved()

    def close(self) -> None:
        database, index, watch = self._database, self._index, self._watch
        try:
            if database and watch and database.is_open:
                with suppress(StoreError, sqlite3.Error, OSError):
                    patience = _SECONDS_TO_CLOSE if watch.has_moved() else 0
                    if database.lock(_WRITING, exclusive=True, seconds=patience):
                        watch.check(self)
                database.unlock(_WRITING)
            # Without our lock in the way, the last connection folds the WAL in and deletes it.
            if (
                database
                and not (watch and watch.loss)
                and database.lock(_OPENING_OR_CLOSING, exclusive=True, seconds=_SECONDS_TO_CLOSE)
            ):
                database.unlock(_SHARED)
        finally:
            super().close()
            self._database = self._index = self._watch = self._read_lock = None
            for each in (watch, index, database):
                if each:
                    each.close()

    def __del__(self) -> None:
        if self._database:
            with suppress(Exception):  # the interpreter may be shutting down
                self.close()


class _ReadLock:
    """A reentrant lock against checkpoints. Every query takes it, so it has to be cheap."""

    def __init__(self, index: LockableFile) -> None:
        self.wait = True
        self._index = index
        self._depth = 0

    def __enter__(self) -> None:
        if not self._depth and not self._index.lock(_READER_0) and self.wait:
            _lock(self._index, _READER_0)
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._index.unlock(_READER_0)


def _check_sidecars(database: LockableFile) -> None:
    """Keep off a WAL that is in use for an earlier file of this name."""
    if not (database.writable and database.lock(_SHARED, exclusive=True)):
        return
    log, index = sidecars(database.path)
    try:  # nobody has this database open, so nobody should have its index
        with suppress(FileNotFoundError), closing(LockableFile(index)) as probe:
            if probe.lock(_INDEX_IN_USE, exclusive=True, seconds=_SECONDS_TO_CLOSE / 4):
                return
            if database.stat().st_size:
                raise StoreError(
                    f"The store {database.path} replaced one that is still in use. Close or stop "
                    "what has the earlier one open, and try again."
                )
            index.unlink()  # their users keep them open, and can still checkpoint
            log.unlink()
    finally:
        database.unlock(_SHARED)


def _lock(file: LockableFile, span: Span, *, exclusive: bool = False) -> None:
    if not file.lock(span, exclusive=exclusive, seconds=BUSY_SECONDS):
        error = sqlite3.DatabaseError("database is locked")
        error.sqlite_errorname = "SQLITE_BUSY"
        raise error


@contextmanager
def _locked(file: LockableFile, span: Span) -> Iterator[None]:
    _lock(file, span, exclusive=True)
    try:
        yield
    finally:
        file.unlock(span)
