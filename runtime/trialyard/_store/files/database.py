"""The opening of a store's SQLite file. Any other file is refused, and left unchanged."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from trialyard._base.errors import StoreError, UsageError
from trialyard._base.locations import DEFAULT_STORE
from trialyard._store.files.connection import BUSY_SECONDS, StoreConnection
from trialyard._store.files.file_locks import LockableFile, LocksUnsupported
from trialyard._store.files.file_watch import is_open_here, sidecars
from trialyard._store.schema import (
    APPLICATION_ID,
    FORMAT_VERSION,
    add_tables,
    stand_in_for_newer_tables,
    tables_of,
)

_BOLT_MAGIC = (0xED0CDAED).to_bytes(4, "little")  # after the 16 bytes of the first page's header


def open_for_writing(path: Path) -> StoreConnection:
    """Connect to a store, and create it if there is no such file or only an empty one."""
    try:
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.parent.name == DEFAULT_STORE.parent.name:
                (path.parent / ".gitignore").write_text("*\n")
    except OSError as error:
        raise UsageError(_cannot_create(path, error.strerror)) from None
    if path.exists():
        if checked := _open_checked(path):
            checked.close()
    elif not os.access(path.parent, os.W_OK):
        raise UsageError(_cannot_create(path, "the folder is read-only"))
    with explained(path):
        connection = _connect(path, "mode=rwc")
        try:
            _set_up(connection, path)
        except BaseException:
            connection.close()
            raise
    return connection


def open_for_reading(path: Path) -> StoreConnection:
    if not path.exists():
        raise UsageError(
            f"There is no store at {path}. Run a trial first, or name one with --store."
        )
    connection = _open_checked(path) or open_in_memory()  # empty if its writer died creating it
    with explained(path), connection.reading():
        stand_in_for_newer_tables(connection)
    return connection


def open_in_memory() -> StoreConnection:
    connection = StoreConnection(":memory:", isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
    add_tables(connection)
    return connection


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's errors in this block into a `StoreError` with advice."""
    try:
        yield
    except LocksUnsupported:
        raise StoreError(
            f"The store {path} needs open file description locks, which this system or disk lacks. "
            "Choose a --store on a local disk under Linux or macOS, or pass --no-record."
        ) from None
    except (sqlite3.DatabaseError, OSError) as error:
        name = getattr(error, "sqlite_errorname", "SQLITE_IOERR")
        if isinstance(error, sqlite3.ProgrammingError):
            raise UsageError(f"The store {path} has been closed.") from None
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            advice = (
                "The disk may be full. Free some space (`trialyard trials prune` can), choose "
                "another --store, or pass --no-record. What was recorded so far is still there."
            )
        elif name.startswith("SQLITE_BUSY"):
            advice = f"Another program has kept it locked for {BUSY_SECONDS:g} s."
        elif name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            advice = "Check its permissions and free space, or choose another --store."
        else:
            advice = "It may be damaged; `sqlite3 FILE .recover` can often save its trials."
        raise StoreError(f"The store {path} failed: {error}. {advice}") from None


def refuse_newer(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{path} is in format {version}, from a newer trialyard; this one reads up to "
            f"{FORMAT_VERSION}. It was left as it is. Upgrade trialyard, or name another file."
        )


def _open_checked(path: Path) -> StoreConnection | None:
    """Connect to a store. Return None for an empty file, and refuse anything else."""
    if not path.is_file():
        raise _not_a_store(path)
    with explained(path):
        try:
            # Closing the last writable connection folds a log into a file that may not be ours.
            if not is_open_here(path) and _has_log(path):
                with closing(_readable(path, "mode=ro")) as connection:
                    if not _check(connection, path):
                        return None
                return _readable(path, "mode=rw")
            with ExitStack() as stack:
                connection = stack.enter_context(closing(_readable(path, "mode=rw")))
                if not _check(connection, path):
                    return None
                stack.pop_all()
                return connection
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB":
                raise _not_a_store(path) from None
            raise


def _check(connection: StoreConnection, path: Path) -> bool:
    """Return True for a store and False for an empty file, and refuse anything else."""
    with connection.reading():
        application, version, tables = _identity(connection)
        if (application, version, tables) == (0, 0, 0) and path.stat().st_size != 1:
            return False  # SQLite takes a file of one byte for an empty one
        if application != APPLICATION_ID or version < 1:
            raise _not_a_store(path)
        refuse_newer(version, path)
        # A full check would read the whole file. This finds gross damage before anything is added.
        for table in tables_of(version):
            connection.execute(f"SELECT * FROM {table} LIMIT 1").fetchall()
    return True


def _not_a_store(path: Path) -> UsageError:
    if _is_bolt(path):
        return UsageError(
            f"{path} is a bolt database, such as Cogment's own datastore writes, and trialyard "
            "cannot read it. It was left as it is; name another file."
        )
    return UsageError(f"{path} is not a trialyard store. It was left as it is; name another file.")


def _is_bolt(path: Path) -> bool:
    # Not `open`: closing the file would drop the locks of any connection in this process.
    with suppress(OSError):
        if path.is_file():
            with closing(LockableFile(path)) as file:
                return file.read(16, 4) == _BOLT_MAGIC
    return False


def _identity(connection: StoreConnection) -> tuple[int, int, int]:
    row: tuple[int, int, int] = connection.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    return row


def _readable(path: Path, mode: str) -> StoreConnection:
    """Connect for reading, without WAL's index if the disk is full or read-only."""
    connection = _connect(path, mode)
    try:
        connection.guard(path)
        _identity(connection)
    except BaseException as error:
        connection.close()
        if not isinstance(error, sqlite3.OperationalError):
            raise
        connection = _connect(path, "mode=rw" if _has_log(path) else "immutable=1")
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection


def _set_up(connection: StoreConnection, path: Path) -> None:
    connection.guard(path)
    if _identity(connection)[0] != APPLICATION_ID:
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        _use_wal(connection)
        connection.guard(path)
        with connection.transaction():
            if not _identity(connection)[2]:  # or else another process got there first
                add_tables(connection)
    _use_wal(connection)
    connection.guard(path)
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")


def _use_wal(connection: StoreConnection) -> None:
    # This one statement does not wait for a lock, which two processes that start at once need.
    for attempts_left in reversed(range(500)):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not attempts_left or not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
            time.sleep(0.02)


def _connect(path: Path, mode: str) -> StoreConnection:
    uri = f"{path.absolute().as_uri()}?{mode}"
    return StoreConnection(
        uri,
        timeout=BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=256,  # a writer has 19 for each table
        uri=True,
    )


def _has_log(path: Path) -> bool:
    log, _ = sidecars(path.resolve())
    try:
        return log.stat().st_size > 0
    except OSError:
        return False


def _cannot_create(path: Path, cause: str | None) -> str:
    return f"Cannot create the store {path}: {cause}. Choose another --store, or pass --no-record."
