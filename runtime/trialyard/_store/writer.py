"""The writer, which commits batches of trials and ticks. It blocks, so it runs off the loop."""

import json
import math
import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pool
from google.protobuf.descriptor import FileDescriptor

from trialyard._base.secrets.logins import without_logins
from trialyard._base.secrets.redaction import redact
from trialyard._base.version import __version__
from trialyard._core.spec import TrialSpec
from trialyard._store.files import writer_locks
from trialyard._store.files.database import explained, open_for_writing
from trialyard._store.migration import write_transaction
from trialyard._store.results import INTERRUPTED_REASON, TrialResult
from trialyard._store.schema import TICK_TABLES
from trialyard._store.setups import Origin, Provenance, digest, spec_to_json, with_imports
from trialyard._store.totals import total_rows

_CHANGING = ("ended", "state", "outcome", "reason", "ticks", "error", "warnings")
_FIXED = (
    "id",
    "scenario",
    "seed",
    "setup",
    "run",
    "label",
    "parent",
    "parent_tick",
    "writer",
    "started",
)
_UPSERT_TRIALS = (
    f"INSERT INTO trials (key, {', '.join(_FIXED + _CHANGING)}) VALUES {{}} ON CONFLICT (key) DO"
    f" UPDATE SET {', '.join(f'{column} = excluded.{column}' for column in _CHANGING)}"
)
_ROWS_PER_STATEMENT = (1024, 256, 64, *range(16, 0, -1))
"""Few enough that every statement stays prepared, while a small batch takes one for each table."""
_NULL = math.nan
"""SQLite stores this as NULL. It binds ten times as fast as None, which Python tries to adapt."""


@dataclass(slots=True, eq=False)
class TrialHeader:
    """The facts of a trial that never change. The writer fills in `key` and `setup`."""

    spec: TrialSpec
    provenance: Provenance
    origin: Origin
    started: float
    key: int = 0
    setup: str = ""


@dataclass(slots=True)
class Update:
    """A trial's latest result and its new ticks. A chunk replaces any with the same first tick."""

    header: TrialHeader
    result: TrialResult
    ended: float | None
    chunks: list[tuple[int, bool, bytes]] = field(default_factory=list)
    """The first tick, whether any reward in it is for an earlier tick, and a compressed Chunk."""
    packed_types: Iterable[str] = ()
    """The message types inside any `Any` among those ticks."""
    played: Sequence[tuple[int, str, int, int]] = ()
    """Newly fetched weights: the participant's position, the name, the version and the tick."""
    tick_index: tuple[int, bytes] | None = None
    """A new `TickIndex`: how many ticks it covers, and its encoding."""
    restarted: bool = False
    """The trial began again, so the ticks that the store has for it are deleted first."""
    job: int = 0
    """In a vector, the trial's key in its run, by which a pool knows it. It is not stored."""


class Writer:
    """A connection that writes to one store, with one transaction for each batch."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._connection = open_for_writing(path)
        # Or else a statement of many rows writes each page that it changes to a temporary file.
        self._connection.execute("PRAGMA temp_store = MEMORY")
        self._lock: writer_locks.WriterLock | None = None
        self._known_types: set[tuple[str, str]] = set()

    def write(self, updates: Sequence[Update]) -> None:
        """Commit a batch. After a `StoreError`, the trials begun so far read as interrupted."""
        with explained(self.path):
            try:
                for update in updates:
                    update.header.provenance.commit  # noqa: B018 (git is slow; hold no lock meanwhile)
                with write_transaction(self._connection, self.path):
                    self._write(updates)
            except BaseException:
                self._known_types.clear()
                self._release_lock()
                raise

    def note_run(self, run: str, kind: str, details: Mapping[str, Any]) -> None:
        """Store what a later `--resume` needs. Noting a run again replaces its details."""
        with explained(self.path), write_transaction(self._connection, self.path):
            self._connection.execute(
                "INSERT INTO runs VALUES (?, ?, ?, ?)"
                " ON CONFLICT (id) DO UPDATE SET details = excluded.details",
                (run, kind, time.time(), json.dumps(details)),
            )

    def may_have_moved(self) -> bool:
        """Whether `check` is worth calling. This does not block, and any thread may ask."""
        return self._connection.may_have_moved()

    def check(self) -> None:
        """Raise `StoreError` if the store has been renamed, replaced or deleted."""
        with explained(self.path), self._connection.writing():
            pass

    def close(self) -> None:
        self._connection.close()
        self._release_lock()

    def _release_lock(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None

    def _write(self, updates: Sequence[Update]) -> None:
        if self._lock is None:
            settle_interrupted(self._connection, self.path)
            self._lock = writer_locks.WriterLock(self.path)
        new = {update.header: update.result.seed for update in updates if not update.header.key}
        self._assign_keys(list(new))
        for update in updates:
            if update.restarted:
                self._delete_ticks(update.header)
            for name in update.packed_types:
                self._note_type(update.header.provenance, name)
        self._insert(_UPSERT_TRIALS, [_trial_row(update, self._lock.name) for update in updates])
        self._insert("INSERT OR REPLACE INTO seats VALUES {}", _seat_rows(updates))
        self._insert("INSERT INTO samples VALUES {}", _sample_rows(new))
        self._insert(
            "INSERT OR REPLACE INTO totals VALUES {}",
            [row for update in updates for row in total_rows(update.header.key, update.result)],
        )
        self._insert(
            "INSERT OR REPLACE INTO chunks VALUES {}",
            [
                (update.header.key, first_tick, int(has_late_rewards), data)
                for update in updates
                for first_tick, has_late_rewards, data in update.chunks
            ],
        )
        self._insert(
            "INSERT OR IGNORE INTO played VALUES {}",
            [(update.header.key, *row) for update in updates for row in update.played],
        )
        self._insert(
            "INSERT OR REPLACE INTO tick_indexes VALUES {}",
            [(update.header.key, *update.tick_index) for update in updates if update.tick_index],
        )

    def _assign_keys(self, headers: Sequence[TrialHeader]) -> None:
        if not headers:
            return
        last = self._connection.execute(
            "SELECT seq FROM sqlite_sequence WHERE name = 'trials'"
        ).fetchall()
        setups: dict[int, tuple[Any, ...]] = {}
        for key, header in enumerate(headers, last[0][0] + 1 if last else 1):
            provenance = header.provenance
            if id(header.spec) not in setups:
                row = (
                    spec_to_json(header.spec),
                    provenance.protos,
                    *provenance.commit,
                    __version__,
                )
                setups[id(header.spec)] = (digest(repr(row).encode()), *row)
                if (provenance.protos, "") not in self._known_types:
                    self._known_types.add((provenance.protos, ""))
                    self._add_files(provenance, provenance.proto_files)
            header.key, header.setup = key, setups[id(header.spec)][0]
        self._insert("INSERT OR IGNORE INTO setups VALUES {}", list(setups.values()))

    def _delete_ticks(self, header: TrialHeader) -> None:
        for table in TICK_TABLES:
            self._connection.execute(f"DELETE FROM {table} WHERE trial = ?", (header.key,))

    def _note_type(self, provenance: Provenance, name: str) -> None:
        if (provenance.protos, name) not in self._known_types:
            try:
                file = descriptor_pool.Default().FindMessageTypeByName(name).file
            except (KeyError, TypeError):
                return  # only the participants know it, so it will be shown as bytes
            self._known_types.add((provenance.protos, name))
            self._add_files(provenance, [file])

    def _add_files(self, provenance: Provenance, files: Iterable[FileDescriptor]) -> None:
        rows = [(provenance.protos, file.name, file.serialized_pb) for file in with_imports(files)]
        self._insert("INSERT OR IGNORE INTO proto_files VALUES {}", rows)

    def _insert(self, statement: str, rows: Sequence[tuple[Any, ...]]) -> None:
        # Not executemany: it gives up the GIL for every row, and a busy loop is slow to return it.
        done, limit = 0, self._connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)
        while done < len(rows):
            width = len(rows[0])
            most = min(len(rows) - done, max(limit // width, 1))
            count = next(each for each in _ROWS_PER_STATEMENT if each <= most)
            values: list[Any] = []
            for row in rows[done : done + count]:
                values += row
            self._connection.execute(_with_marks(statement, width, count), values)
            done += count


@cache
def _with_marks(statement: str, width: int, count: int) -> str:
    return statement.format(", ".join([f"({', '.join('?' * width)})"] * count))


def dead_writers(connection: sqlite3.Connection, path: Path) -> list[str]:
    """Return the names of writers that have gone, and left trials with no outcome."""
    query = "SELECT DISTINCT writer FROM trials WHERE outcome IS NULL"
    writers = [writer for (writer,) in connection.execute(query).fetchall()]
    return [writer for writer in writers if not writer_locks.is_writing(path, writer)]


def settle_interrupted(connection: sqlite3.Connection, path: Path) -> None:
    """Mark the trials of dead writers as interrupted. Until then, readers infer it."""
    for writer in dead_writers(connection, path):
        connection.execute(
            "UPDATE trials SET outcome = 'interrupted', state = 'ended', reason = ?"
            " WHERE outcome IS NULL AND writer = ?",
            (INTERRUPTED_REASON, writer),
        )
    writer_locks.remove_stale(path)


def _trial_row(update: Update, writer: str) -> tuple[Any, ...]:
    header, result, origin = update.header, update.result, update.header.origin
    reason, error = result.reason, result.error
    if error:  # a peer that is not ours may have echoed a secret
        reason = redact(reason)
        error = replace(error, message=redact(error.message), traceback=redact(error.traceback))
    return (
        header.key,
        result.id,
        _NULL if result.scenario is None else result.scenario,
        result.seed,
        header.setup,
        origin.run,
        _NULL if origin.label is None else origin.label,
        _NULL if origin.parent is None else origin.parent,
        _NULL if origin.parent_tick is None else origin.parent_tick,
        writer,
        header.started,
        update.ended,
        result.state,
        result.outcome and str(result.outcome),
        reason.encode(errors="backslashreplace").decode(),  # SQLite refuses lone surrogates
        result.ticks,
        json.dumps(asdict(error)) if error else _NULL,
        json.dumps([*map(redact, result.warnings)]) if result.warnings else _NULL,
    )


def _sample_rows(seeds: Mapping[TrialHeader, int]) -> list[tuple[Any, ...]]:
    return [
        (header.key, key.task_of(seed), key.sample, key.variant, key.task_digest)
        for header, seed in seeds.items()
        if (key := header.origin.key).needs_row
    ]


def _seat_rows(updates: Sequence[Update]) -> list[tuple[Any, ...]]:
    rows, spec, seats = [], None, []
    for update in updates:
        if update.header.spec is not spec:  # the trials of a run share theirs
            spec = update.header.spec
            seats = [
                (position, seat.name, without_logins(seat.implementation))
                for position, seat in enumerate((spec.environment, *spec.actors), -1)
            ]
        key, returns = update.header.key, update.result.returns
        for position, name, implementation in seats:
            rows.append((key, position, name, implementation, returns.get(name, _NULL)))
    return rows
