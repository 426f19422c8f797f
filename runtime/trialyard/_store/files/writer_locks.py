"""Lock files that show whether the process that began a trial is still writing.

Each writer keeps a lock on a small file beside the store, which the system drops however the
process ends. Others test the lock by opening the file as a SQLite database, which works alike on
every system.
"""

import glob
import sqlite3
import sys
import uuid
from contextlib import closing, suppress
from pathlib import Path

from trialyard._store.files.file_locks import WHOLE_FILE, LockableFile

_NAME_LENGTH = 12


class WriterLock:
    """One writer's lock file. Its `name` is stored with each trial that the writer begins."""

    def __init__(self, store: Path) -> None:
        self.name = uuid.uuid4().hex[:_NAME_LENGTH]
        self._path = _lock_file(store, self.name)
        if sys.platform == "win32":
            self._lock = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
            self._lock.execute("PRAGMA journal_mode = OFF")
            self._lock.execute("BEGIN EXCLUSIVE")
        else:
            self._path.touch()
            self._lock = LockableFile(self._path)
            self._lock.lock(WHOLE_FILE, exclusive=True)  # nobody knows of the file yet

    def close(self) -> None:
        self._lock.close()
        with suppress(OSError):
            self._path.unlink()


def is_writing(store: Path, writer: str) -> bool:
    try:
        uri = f"{_lock_file(store, writer).as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, timeout=0, uri=True)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorname.startswith("SQLITE_BUSY")
    return False


def remove_stale(store: Path) -> None:
    """Delete dead writers' lock files. Call it in a transaction, as writers make theirs in one."""
    stem = _lock_file(store, "")
    for file in stem.parent.glob(glob.escape(stem.name) + "[0-9a-f]" * _NAME_LENGTH):
        if not is_writing(store, file.name[-_NAME_LENGTH:]):
            with suppress(OSError):
                file.unlink()


def _lock_file(store: Path, writer: str) -> Path:
    store = store.resolve()
    return store.with_name(f"{store.name}-writer-{''.join(filter(str.isalnum, writer))}")
