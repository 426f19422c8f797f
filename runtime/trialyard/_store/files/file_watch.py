"""`FileWatch`: notices that an open store has been moved or overwritten, and saves its WAL."""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trialyard._base.errors import StoreError
from trialyard._store.files.file_locks import LockableFile, file_id

_SAMPLED_BYTES = 2**17

# Not a WeakSet, which cannot be iterated while another thread adds to it.
_watches: "weakref.WeakValueDictionary[int, FileWatch]" = weakref.WeakValueDictionary()


class FileWatch:
    """A watch on one connection's files: the database, its WAL, and the WAL's index."""

    def __init__(self, database: LockableFile, index: LockableFile) -> None:
        self.loss = ""
        """The message that says what became of the store, once it has been found lost."""
        self._database = database
        self._index = index
        log = sidecars(database.path)[0]
        self._ids = {database.path: database.id, log: file_id(log), index.path: index.id}
        self._is_overwritten = False
        self._modified = 0
        self._sample = (0, b"")
        self._checkpoint = b""
        self._has_foreign_change()  # takes the first sample
        _watches[id(self)] = self

    def close(self) -> None:
        _watches.pop(id(self), None)

    def has_moved(self) -> bool:
        return bool(self.loss) or any(file_id(path) != known for path, known in self._ids.items())

    def may_have_moved(self) -> bool:
        """Whether `check` could find the store moved or overwritten. Any thread may ask."""
        try:
            return self.has_moved() or self._database.path.stat().st_mtime_ns != self._modified
        except OSError:
            return True

    def may_be_overwritten(self) -> bool:
        """Whether `check` is needed before a write. This makes one system call at most."""
        return self._database.is_open and (
            bool(self.loss or self._is_overwritten)
            or self._database.stat().st_mtime_ns != self._modified
        )

    def check(self, connection: sqlite3.Connection) -> None:
        """If the store is lost, save its WAL and raise `StoreError`. Hold the write lock."""
        if not self._database.is_open:  # in a forked child
            return
        if not self._is_overwritten and self._has_foreign_change():
            for other in _open_watches():
                if other._ids == self._ids:
                    other._is_overwritten = True
        if not (self._is_overwritten or self.has_moved()):
            return
        fate = self._rescue(connection)
        self.loss = self.loss or (
            f"The store {self._database.path} {fate}. Nothing more can be recorded in it. Start "
            "again, and use `trialyard trials copy` to copy a store that is in use."
        )
        raise StoreError(self.loss)

    def _has_foreign_change(self) -> bool:
        """Whether the content has changed since the last call with no checkpoint, as by `cp`."""
        before, status = _checkpoint_state(self._index), self._database.stat()
        if status.st_mtime_ns == self._modified and before == self._checkpoint:
            return False
        sample = status.st_size, self._database.read(0, _SAMPLED_BYTES)
        after = _checkpoint_state(self._index)
        is_foreign = bool(after) and self._checkpoint == after and sample != self._sample
        self._modified, self._sample = status.st_mtime_ns, sample
        self._checkpoint = after if before == after else b""
        return is_foreign

    def _rescue(self, connection: sqlite3.Connection) -> str:
        """Save what is in the WAL of a store that has moved, and say what became of the store."""
        database = self._database
        new_path = None if self._is_overwritten else database.current_path()
        if database.stat().st_nlink and not self._is_overwritten:
            with suppress(sqlite3.Error):  # a reader can prevent it, so the WAL is moved as well
                connection.execute("PRAGMA busy_timeout = 200")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        if new_path == database.path:
            self._move_sidecars(None, None)
            return "lost its -wal or -shm file while in use"
        if new_path:
            self._move_sidecars(*sidecars(new_path))
            return f"was moved while in use. The trials reported so far are in {new_path}"
        # A move to another disk looks like this too, and then only the WAL has the latest trials.
        saved = Path(f"{database.path}-wal.saved")
        self._move_sidecars(saved, None)
        fate = f"was {'replaced' if file_id(database.path) else 'deleted'} while in use"
        return f"{fate}. Its WAL was set aside as {saved.name}" if saved.exists() else fate

    def _move_sidecars(self, log: Path | None, index: Path | None) -> None:
        """Rename or delete them, or the next file to get the store's name would adopt them."""
        for path, target in zip(sidecars(self._database.path), (log, index), strict=True):
            with suppress(OSError):
                if file_id(path) == self._ids[path]:
                    if target:
                        path.replace(target)
                    else:
                        path.unlink()


def is_open_here(path: Path) -> bool:
    """Whether this process has a guarded connection to the file."""
    wanted = file_id(path)
    return any(each._database.id == wanted for each in _open_watches())


def sidecars(database: Path) -> tuple[Path, Path]:
    """Return the paths of a database's WAL, and of the WAL's index."""
    return Path(f"{database}-wal"), Path(f"{database}-shm")


def _open_watches() -> Iterator[FileWatch]:
    return filter(None, (reference() for reference in _watches.valuerefs()))


def _checkpoint_state(index: LockableFile) -> bytes:
    """Return what identifies the latest checkpoint, or nothing if that is incomplete."""
    header = index.read(0, 132)  # https://sqlite.org/walformat.html gives its layout
    salt, done, attempted = header[32:40], header[96:100], header[128:132]
    return salt + done if done == attempted else b""
