"""`TrialTable`: the queries on which every reader of a store builds."""

import json
import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

from trialyard._base.errors import StoreError, UsageError
from trialyard._core.outcomes import Failure, Outcome
from trialyard._core.spec import TrialSpec
from trialyard._store.decoding import Types
from trialyard._store.files.database import explained, open_for_reading
from trialyard._store.history import History
from trialyard._store.note_table import NoteTable
from trialyard._store.queries import Filter, order_by
from trialyard._store.results import INTERRUPTED_REASON, Total
from trialyard._store.setups import restored, spec_from_json
from trialyard._store.ticks.stored_ticks import StoredTicks, history_in
from trialyard._store.trial_record import StoredSetup, TrialRecord
from trialyard._store.writer import dead_writers

_CACHED_SETUPS = 256
_SEATS = (
    "SELECT *, EXISTS (SELECT 1 FROM totals WHERE totals.trial = seats.trial) AS has_totals"
    " FROM seats WHERE trial = ? ORDER BY position"
)
_TOTALS = (
    "SELECT seats.name, kind, totals.name, totals.total FROM totals"
    " JOIN seats USING (trial, position) WHERE trial = ? ORDER BY position, kind, totals.name"
)
_PLAYED = (
    "SELECT position AS participant, name, version, tick FROM played"
    " WHERE trial = ? ORDER BY tick, position, 2, version"
)
_PLAIN_COLUMNS = (
    *("id", "scenario", "seed", "state", "reason", "ticks"),
    *("run", "label", "parent", "parent_tick", "started", "ended", "task", "sample"),
)


class TrialTable:
    """A connection that reads a store's trials. `Store` is its public face."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.connection = open_for_reading(path)
        self.connection.row_factory = sqlite3.Row
        self.notes = NoteTable(self.connection, path)
        self.cancelled: Callable[[], bool] = lambda: False
        self._setups: dict[str, StoredSetup] = {}
        self._types: dict[str, Types] = {}
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()

    def close(self) -> None:
        while self._cursors:  # SQLite keeps its files open for as long as a query is unfinished
            self._cursors.pop().close()
        self.notes.close()
        self.connection.close()

    def key_of(self, record: TrialRecord) -> int:
        """Return the key of a trial's row, or 0 if it has been pruned."""
        query = "SELECT max(key) FROM trials WHERE id = ? AND started = ?"
        return int(self.all(query, [record.id, record.started])[0][0] or 0)

    def not_in_store(self, trial: str) -> UsageError:
        return UsageError(f"Trial {trial} is not in {self.path}. It may have been pruned.")

    def select(
        self, columns: str, chosen: Filter, sort: str, limit: int | None, offset: int
    ) -> Iterator[sqlite3.Row]:
        if min(limit or 0, offset) < 0:
            raise UsageError("limit and offset cannot be negative.")
        query = (
            f"SELECT {columns} FROM trials WHERE {chosen.where()}"
            f" ORDER BY {order_by(sort, chosen)} LIMIT :limit OFFSET :offset"
        )
        page = {"limit": -1 if limit is None else min(limit, 2**62), "offset": min(offset, 2**62)}
        return self.rows(query, self.values(chosen) | page)

    def values(self, chosen: Filter) -> dict[str, Any]:
        """Return the parameters that a query needs for the filter, and for `INTERRUPTED_SQL`."""
        with explained(self.path), self.connection.reading():
            return chosen.values() | {"dead": json.dumps(dead_writers(self.connection, self.path))}

    def record(self, row: sqlite3.Row) -> TrialRecord:
        """Build a record from a row that has `RECORD_COLUMNS`."""
        setup = self.setup(row["setup"])
        seats = self.all(_SEATS, [row["key"]])
        record = TrialRecord(
            **{key: row[key] for key in _PLAIN_COLUMNS},
            outcome=row["outcome"] and Outcome(row["outcome"]),
            variant=json.loads(row["variant"]),
            # SQLite stores NaN, which an overflow can give, as NULL.
            returns={
                seat["name"]: math.nan if seat["total"] is None else seat["total"]
                for seat in seats[1:]
            },
            error=row["error"] and restored(Failure, json.loads(row["error"])),
            warnings=json.loads(row["warnings"] or "[]"),
            commit=setup.commit,
            dirty=setup.dirty,
            implementations={seat["name"]: seat["implementation"] for seat in seats},
            weights=[  # the spec names them, since a coach has no row among the seats
                dict(each) | {"participant": setup.spec.participants[each["participant"]].name}
                for each in self.all(_PLAYED, [row["key"]])
            ],
            _totals=self._totals(row["key"]) if seats and seats[0]["has_totals"] else (),
            _setup=setup,
            _notes=partial(self.notes.read, row["id"], row["started"]),
            _history=partial(self.history, row["key"], setup.spec, setup.types),
        )
        record.team_returns.update(setup.spec.team_returns(record.returns))
        if row["interrupted"]:
            return replace(
                record, state="ended", outcome=Outcome.INTERRUPTED, reason=INTERRUPTED_REASON
            )
        return record

    def _totals(self, key: int) -> tuple[Total, ...]:
        return tuple(
            Total(actor, kind, name, math.nan if total is None else total)
            for actor, kind, name, total in self.all(_TOTALS, [key])
        )

    def history(self, key: int, spec: TrialSpec, types: Types) -> History:
        return history_in(lambda: nullcontext(self.ticks(key, spec, types)), spec, types)

    def ticks(self, key: int, spec: TrialSpec, types: Types) -> StoredTicks:
        return StoredTicks(self.path, self.rows, key, spec, types)

    def setup(self, digest: str) -> StoredSetup:
        if digest not in self._setups:
            if len(self._setups) >= _CACHED_SETUPS:
                self._setups.clear()
                self._types.clear()
            (row,) = self.all("SELECT * FROM setups WHERE digest = ?", [digest])
            protos = row["protos"]
            if protos not in self._types:
                files = self.all("SELECT descriptor FROM proto_files WHERE protos = ?", [protos])
                self._types[protos] = Types.of_files(file[0] for file in files)
            dirty = None if row["git_dirty"] is None else bool(row["git_dirty"])
            spec = spec_from_json(row["parameters"])
            self._setups[digest] = StoredSetup(spec, self._types[protos], row["git_commit"], dirty)
        return self._setups[digest]

    def all(self, query: str, values: Any) -> list[sqlite3.Row]:
        with explained(self.path), self.connection.reading():
            return self._execute(query, values).fetchall()

    def rows(self, query: str, values: Any) -> Iterator[sqlite3.Row]:
        """As `all`, but each row is read when it is needed."""
        with explained(self.path), self.connection.reading():
            cursor = self._execute(query, values)
            self._cursors.add(cursor)
            while row := cursor.fetchone():
                if self.cancelled():
                    raise StoreError(f"A read of the store {self.path} was cancelled.")
                yield row

    def _execute(self, query: str, values: Any) -> sqlite3.Cursor:
        try:
            return self.connection.execute(query, values)
        except UnicodeEncodeError as error:
            raise UsageError(f"{error.object!a} is not valid text.") from None
