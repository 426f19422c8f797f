"""A SQLite connection that stays safe when its process opens, closes or moves the store's files.

SQLite's POSIX locks vanish when any code in the process closes one of those files, as
`shutil.copytree` does. So each is backed by an OFD lock, on the bytes that
https://sqlite.org/walformat.html gives or on bytes of our own.
"""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path

from trialyard._base.errors import StoreError
from trialyard._store.file_locks import FileId, LockableFile, Span, file_id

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
_SAMPLED_BYTES = 2**17
_SECONDS_TO_CLOSE = 2.0

_connections: "weakref.WeakValueDictionary[int, StoreConnection]" = weakref.WeakValueDictionary()


class StoreConnection(sqlite3.Connection):
    """A connection to a store. Until `guard` is called, it has only SQLite's own locks."""

    is_up_to_date = False
    """Whether this connection has written to the store, which is then in today's format."""
    _database: LockableFile | None = None
    _index: LockableFile | None = None
    _ids: tuple[tuple[Path, FileId | None], ...] = ()
    _read_lock: "_ReadLock | None" = None
    _modified = 0
    _sample = (0, b"")
    _checkpoint = b""
    _overwritten = False
    _lost = ""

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
            log, index = _sidecars(database.path)
            try:
                self._index = LockableFile(index)
            except FileNotFoundError:
                raise StoreError(
                    f"The store {path} is open in this process under an earlier name, or its "
                    f"{index.name} was deleted. Close what has it open, and try again."
                ) from None
            _lock(self._index, _INDEX_IN_USE)
        self._ids = (database.path, database.id), (log, file_id(log)), (index, self._index.id)
        self._was_overwritten(database, self._index)  # takes the first sample
        self._read_lock = _ReadLock(self._index)
        _connections[id(self)] = self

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
            if self._index and self._database.is_open and self._is_suspect(self._database):
                self._check_in_place()
            yield
            self._check_in_place()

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

    def may_have_moved(self) -> bool:
        """Whether `writing` could find the store moved or overwritten. Any thread may ask."""
        try:
            return self._has_moved() or any(
                path.stat().st_mtime_ns != self._modified for path, _ in self._ids[:1]
            )
        except OSError:
            return True

    def close(self) -> None:
        database, index = self._database, self._index
        try:
            if database and index and database.is_open:
                with suppress(StoreError, sqlite3.Error, OSError):
                    patience = _SECONDS_TO_CLOSE if self._has_moved() else 0
                    if database.lock(_WRITING, exclusive=True, seconds=patience):
                        self._check_in_place()
                database.unlock(_WRITING)
            # Without our lock in the way, the last connection folds the WAL in and deletes it.
            if (
                database
                and not self._lost
                and database.lock(_OPENING_OR_CLOSING, exclusive=True, seconds=_SECONDS_TO_CLOSE)
            ):
                database.unlock(_SHARED)
        finally:
            super().close()
            self._database = self._index = self._read_lock = None
            self._ids = ()
            _connections.pop(id(self), None)
            for file in filter(None, (index, database)):
                file.close()

    def __del__(self) -> None:
        if self._database:
            with suppress(Exception):  # the interpreter may be shutting down
                self.close()

    def _has_moved(self) -> bool:
        return bool(self._lost) or any(file_id(path) != known for path, known in self._ids)

    def _is_suspect(self, database: LockableFile) -> bool:
        return (
            bool(self._lost or self._overwritten) or database.stat().st_mtime_ns != self._modified
        )

    def _check_in_place(self) -> None:
        database, index = self._database, self._index
        if not (database and index and database.is_open):
            return
        if not self._overwritten and self._was_overwritten(database, index):
            for other in _open_connections():
                if other._ids == self._ids:
                    other._overwritten = True
        if not (self._overwritten or self._has_moved()):
            return
        fate = self._rescue(database)
        self._lost = self._lost or (
            f"The store {database.path} {fate}. Nothing more can be recorded in it. Start again, "
            "and use `trialyard trials copy` to copy a store that is in use."
        )
        raise StoreError(self._lost)

    def _was_overwritten(self, database: LockableFile, index: LockableFile) -> bool:
        """Whether the file's content has changed with no checkpoint to explain it, as by `cp`."""
        before, status = _checkpoint_state(index), database.stat()
        if status.st_mtime_ns == self._modified and before == self._checkpoint:
            return False
        sample = status.st_size, database.read(0, _SAMPLED_BYTES)
        after = _checkpoint_state(index)
        overwritten = bool(after) and self._checkpoint == after and sample != self._sample
        self._modified, self._sample = status.st_mtime_ns, sample
        self._checkpoint = after if before == after else b""
        return overwritten

    def _rescue(self, database: LockableFile) -> str:
        """Save what is in the WAL of a store that has moved, and say what became of the store."""
        new_path = None if self._overwritten else database.current_path()
        if database.stat().st_nlink and not self._overwritten:
            with suppress(sqlite3.Error):  # a reader can prevent it, so the WAL is moved as well
                self.execute("PRAGMA busy_timeout = 200")
                self.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        if new_path == database.path:
            self._move_sidecars(None, None)
            return "lost its -wal or -shm file while in use"
        if new_path:
            self._move_sidecars(*_sidecars(new_path))
            return f"was moved while in use. The trials reported so far are in {new_path}"
        # A move to another disk looks like this too, and then only the WAL has the latest trials.
        saved = Path(f"{database.path}-wal.saved")
        self._move_sidecars(saved, None)
        fate = f"was {'replaced' if file_id(database.path) else 'deleted'} while in use"
        return f"{fate}. Its WAL was set aside as {saved.name}" if saved.exists() else fate

    def _move_sidecars(self, log: Path | None, index: Path | None) -> None:
        """Rename or delete them, or the next file to get the store's name would adopt them."""
        for (path, known), target in zip(self._ids[1:], (log, index), strict=True):
            with suppress(OSError):
                if file_id(path) == known:
                    if target:
                        path.replace(target)
                    else:
                        path.unlink()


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


def is_open_here(path: Path) -> bool:
    """Whether this process has a guarded connection to the file."""
    wanted = file_id(path)
    return any(known == wanted for each in _open_connections() for _, known in each._ids[:1])


def _open_connections() -> Iterator[StoreConnection]:
    return filter(None, (reference() for reference in _connections.valuerefs()))


def _check_sidecars(database: LockableFile) -> None:
    """Keep off a WAL that is in use for an earlier file of this name."""
    if not (database.writable and database.lock(_SHARED, exclusive=True)):
        return
    log, index = _sidecars(database.path)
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


def _checkpoint_state(index: LockableFile) -> bytes:
    """Return what identifies the latest checkpoint, or nothing if that is incomplete."""
    header = index.read(0, 132)
    salt, done, attempted = header[32:40], header[96:100], header[128:132]
    return salt + done if done == attempted else b""


def _sidecars(database: Path) -> tuple[Path, Path]:
    return Path(f"{database}-wal"), Path(f"{database}-shm")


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
