"""`Store`: lazy reading of a store, while others may be writing to it."""

import json
import math
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Self
from weakref import WeakSet

from trialyard._base.errors import StoreError, UsageError
from trialyard._base.extras import require
from trialyard._base.settings import read_limits
from trialyard._core.outcomes import Failure, Outcome
from trialyard._core.spec import ActorSpec, CoachSpec, TrialSpec
from trialyard._core.ticks import Tick
from trialyard._sessions.weights import check_name, version_number
from trialyard._spaces.values import decode_value
from trialyard._store.copying import write_copy
from trialyard._store.decoding import Types, as_json
from trialyard._store.files.database import explained, open_for_reading
from trialyard._store.history import History
from trialyard._store.migration import write_transaction
from trialyard._store.note_table import (
    CHOICE,
    ON_THE_SAME_TWO,
    OVER,
    TIE,
    NoteTable,
    check_samples,
    checked_choice,
    new_note,
)
from trialyard._store.pruning import delete_trials
from trialyard._store.queries import INTERRUPTED_SQL, RECORD_COLUMNS, Filter, order_by, starts_with
from trialyard._store.results import INTERRUPTED_REASON, Total, TrialResult
from trialyard._store.setups import restored, spec_from_json
from trialyard._store.ticks.stored_ticks import StoredTicks, history_in
from trialyard._store.weights import WeightTable
from trialyard._store.writer import dead_writers, settle_interrupted

_CACHED_SETUPS = 256


@dataclass(frozen=True, slots=True)
class _StoredSetup:
    """A decoded row of `setups`: the parameters, types and commit that trials share."""

    spec: TrialSpec
    types: Types
    commit: str | None
    dirty: bool | None


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialRecord(TrialResult):
    """A `TrialResult` with what else the store knows. Its ticks can be read while that is open."""

    run: str | None
    label: str | None
    """What a tournament calls this trial's pairing."""
    parent: str | None
    parent_tick: int | None
    """For a fork: the trial that it came from, and the first tick that it played itself."""
    started: float
    ended: float | None
    """Unix times."""
    commit: str | None
    dirty: bool | None
    """The project's git commit, and whether its tracked files differed from that."""
    implementations: dict[str, str]
    """By participant, the environment included."""
    weights: list[dict[str, Any]]
    """Each `participant` that fetched a model: its `name` and `version`, and from which `tick`."""
    _setup: _StoredSetup = field(repr=False, compare=False)
    _notes: Callable[[], list[dict[str, Any]]] = field(default=list, repr=False, compare=False)

    @property
    def parameters(self) -> dict[str, Any]:
        """As JSON, in the shape of `trial_params`."""
        spec, decode = self._setup.spec, self._setup.types.decode
        seats = []
        for seat in spec.participants:
            shown = {
                "name": seat.name,
                "implementation": seat.implementation,
                "endpoint": seat.endpoint,
                "config": as_json(decode(seat.config_type, seat.config)),
                "response_timeout": seat.response_timeout,
            }
            if seat.args:
                shown["args"] = json.loads(seat.args)
            if isinstance(seat, CoachSpec):
                shown["seat"] = seat.seat
            elif isinstance(seat, ActorSpec):
                default = as_json(decode(seat.action_type, seat.default_action))
                shown |= {"actor_class": seat.actor_class, "optional": seat.optional}
                shown |= {"default_action": default}
            seats.append(shown)
        return {
            "environment": seats.pop(),
            "actors": seats[: len(spec.actors)],
            **({"coaches": seats[len(spec.actors) :]} if spec.coaches else {}),
            **({"teams": {k: list(v) for k, v in spec.teams.items()}} if spec.teams else {}),
            "max_ticks": spec.max_ticks,
            "max_inactivity": spec.max_inactivity,
            "tick_interval": spec.tick_interval,
            "properties": dict(spec.properties),
            "trial_config": as_json(decode("", spec.trial_config)),
        }


class Store:
    """An open store. Close it, or use it in a `with` block."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self._connection = open_for_reading(self.path)
        self._connection.row_factory = sqlite3.Row
        self._setups: dict[str, _StoredSetup] = {}
        self._types: dict[str, Types] = {}
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()
        self._notes = NoteTable(self._connection, self.path)
        self._cancelled: Callable[[], bool] = lambda: False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._cursors:  # SQLite keeps its files open for as long as a query is unfinished
            self._cursors.pop().close()
        self._notes.close()
        self._connection.close()

    def trials(
        self, *, sort: str = "started", limit: int | None = None, offset: int = 0, **filters: Any
    ) -> Iterator[TrialRecord]:
        """The trials that meet all the filters, read as they are needed.

        The filters are `scenario`, `outcome` (or "running"), `run`, `label`, `id_prefix`, `seed`,
        `task`, `variant` (`{path: value}`) and `before` (a Unix time); and `implementation`,
        `actor`, `min_return` and `max_return`, which together describe one seat or team. `sort`
        is "started", "seed", "ticks", "scenario", "outcome", "return", "id", "run", "label",
        "task", "sample" or "variant", with a "-" before it for the greatest first.
        """
        rows = self._select(RECORD_COLUMNS, Filter.of(filters), sort, limit, offset)
        return map(self._record, rows)

    def table(
        self,
        *,
        score: str | None = None,
        sort: str = "started",
        limit: int | None = None,
        offset: int = 0,
        **filters: Any,
    ) -> Any:
        """A pyarrow table with a row for each trial and seat. It needs the `data` extra.

        The keywords choose trials as in `trials`, and those that describe a seat choose its rows.
        The column "score" has what a report averages: returns, or the notes that `score` names.
        """
        require("data", "pyarrow")
        from trialyard._store.scores.seat_arrow import arrow_table

        return arrow_table(self, Filter.of(filters), sort, limit, offset, score)

    def count(self, **filters: Any) -> int:
        chosen = Filter.of(filters)
        query = f"SELECT count(*) FROM trials WHERE {chosen.where()}"
        return int(self._all(query, self._values(chosen))[0][0])

    def trial(self, id_or_prefix: str) -> TrialRecord:
        """Return the trial with this id or prefix. If several have the id, it is the latest."""
        query = (
            f"SELECT DISTINCT id FROM trials WHERE {starts_with('id', ':id')} ORDER BY id LIMIT 3"
        )
        ids = [row[0] for row in self._all(query, {"id": id_or_prefix})] if id_or_prefix else []
        if not ids:
            raise UsageError(
                f'There is no trial "{id_or_prefix}" in {self.path}. '
                "`trialyard trials list` shows the ids."
            )
        if len(ids) > 1 and ids[0] != id_or_prefix:
            raise UsageError(
                f'Several trials start with "{id_or_prefix}", such as {ids[0]} and {ids[1]}. '
                "Give more of the id."
            )
        query = f"SELECT {RECORD_COLUMNS} FROM trials WHERE id = :id ORDER BY key DESC LIMIT 1"
        return self._record(self._all(query, self._values(Filter()) | {"id": ids[0]})[0])

    def add_note(
        self,
        trial: str | TrialResult,
        name: str,
        value: Any,
        actor: str | None = None,
        tick: int | None = None,
        author: str | None = None,
    ) -> None:
        """Keep a named JSON value about a trial, or about one actor, team or tick of it.

        `trial` is an id, a prefix, a result or a record. Earlier notes of the name are kept.

        The note "choice" compares two samples of a task. Its value is `{"over": other}` or
        `{"tie": other}`, and it replaces an earlier choice on the same two trials and actor.
        """
        record = self._record_named(trial)
        if name == CHOICE and isinstance(value, str | Mapping | TrialResult):
            self._add_choice(record, *checked_choice(value, tick), actor, author)
            return
        note = new_note(record, record.started, name, value, actor, tick, author, read_limits())
        if not self._notes.add([note]):
            raise self._not_in_store(record.id)

    def notes(self, trial: str | TrialResult) -> list[dict[str, Any]]:
        """A trial's notes, oldest first: `name`, `value`, `actor`, `tick`, `author`, `created`."""
        record = self._record_named(trial)
        return self._notes.read(record.id, record.started)

    def prune(self, ids: Sequence[str] = (), *, everything: bool = False, **filters: Any) -> int:
        """Delete ended trials for good, and give their space back. Returns how many.

        It takes ids or their prefixes, the filters of `trials`, or `everything=True`.
        """
        chosen = Filter.of(filters)
        if isinstance(ids, str) or (chosen.is_empty and not (ids or everything)):
            raise UsageError("Say what to delete: a list of ids, a filter, or everything.")
        named = [self.trial(each).id for each in ids]
        query = (
            f"SELECT key FROM trials WHERE outcome IS NOT NULL AND {chosen.where()}"
            f"{' AND id IN (SELECT value FROM json_each(:ids))' if named else ''}"
        )
        connection = self._connection
        with explained(self.path):
            with write_transaction(connection, self.path):
                settle_interrupted(connection, self.path)
            values = self._values(chosen) | {"ids": json.dumps(named)}
            keys = [row[0] for row in self._all(query, values)]
            delete_trials(connection, self.path, keys)
        return len(keys)

    def copy(
        self,
        out: str | os.PathLike[str],
        *,
        sort: str = "started",
        limit: int | None = None,
        offset: int = 0,
        **filters: Any,
    ) -> int:
        """Write a snapshot of the store to the new file `out`. Returns how many trials it has.

        The keywords choose trials as in `trials`. One under way is interrupted in the copy.
        """
        chosen = Filter.of(filters)
        whole = chosen.is_empty and limit is None and not offset
        # A connection of its own: an unfinished iterator keeps this one at an earlier moment.
        with (
            Store(self.path) as source,
            explained(self.path),
            source._connection.read_transaction(),
        ):
            keys = [row[0] for row in source._select("key", chosen, sort, limit, offset)]
            write_copy(source._connection, self.path, Path(out), keys, whole=whole)
        return len(keys)

    def fetch(self, name: str, version: int | None = None) -> Any:
        """The data of a published model, by default its latest version, as a copy of one's own."""
        check_name(name)
        table = WeightTable(self._connection, self.path)
        wanted = table.latest(name).version if version is None else version
        return decode_value(table.data(name, version_number(wanted)))

    def _record_named(self, trial: str | TrialResult) -> TrialRecord:
        """Return the record that an id, a prefix, a result or a record stands for, as it is now."""
        if isinstance(trial, TrialRecord) and trial.outcome:
            if not key_of(self, trial):
                raise self._not_in_store(trial.id)
            return trial
        if isinstance(trial, str):
            return self.trial(trial)
        if not isinstance(trial, TrialResult):
            raise UsageError(f"A trial is an id, a result or a record, not {trial!r:.80}.")
        if (record := self.trial(trial.id)).id != trial.id:
            raise self._not_in_store(trial.id)
        return record

    def _add_choice(
        self,
        one: TrialRecord,
        rejected: str | TrialResult,
        is_tie: bool,
        actor: str | None,
        author: str | None,
    ) -> None:
        other = self._record_named(rejected)
        check_samples(one, other)
        value, limits = {TIE if is_tie else OVER: other.id}, read_limits()
        note = new_note(one, one.started, CHOICE, value, actor, None, author, limits)
        # This one is not kept. It raises unless the other trial has the actor too.
        new_note(other, other.started, CHOICE, value, actor, None, author, limits)
        if not self._notes.replace(note, ON_THE_SAME_TWO, self._choice_keys(one, other, actor)):
            raise self._not_in_store(one.id)

    def _choice_keys(
        self, one: TrialRecord, other: TrialRecord, actor: str | None
    ) -> dict[str, Any]:
        """Return the values that `ON_THE_SAME_TWO` needs."""
        keys = {"one_key": key_of(self, one), "other_key": key_of(self, other)}
        return keys | {"one": one.id, "other": other.id, "actor": actor}

    def _not_in_store(self, trial: str) -> UsageError:
        return UsageError(f"Trial {trial} is not in {self.path}. It may have been pruned.")

    def _select(
        self, columns: str, chosen: Filter, sort: str, limit: int | None, offset: int
    ) -> Iterator[sqlite3.Row]:
        if min(limit or 0, offset) < 0:
            raise UsageError("limit and offset cannot be negative.")
        query = (
            f"SELECT {columns} FROM trials WHERE {chosen.where()}"
            f" ORDER BY {order_by(sort, chosen)} LIMIT :limit OFFSET :offset"
        )
        page = {"limit": -1 if limit is None else min(limit, 2**62), "offset": min(offset, 2**62)}
        return self._rows(query, self._values(chosen) | page)

    def _values(self, chosen: Filter) -> dict[str, Any]:
        with explained(self.path), self._connection.reading():
            return chosen.values() | {"dead": json.dumps(dead_writers(self._connection, self.path))}

    def _record(self, row: sqlite3.Row) -> TrialRecord:
        setup = self._setup(row["setup"])
        seats = self._all(_SEATS, [row["key"]])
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
                for each in self._all(_PLAYED, [row["key"]])
            ],
            _totals=self._totals(row["key"]) if seats and seats[0]["has_totals"] else (),
            _setup=setup,
            _notes=partial(self._notes.read, row["id"], row["started"]),
            _history=partial(self._history, row["key"], setup.spec, setup.types),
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
            for actor, kind, name, total in self._all(_TOTALS, [key])
        )

    def _history(self, key: int, spec: TrialSpec, types: Types) -> History:
        return history_in(lambda: nullcontext(self._ticks(key, spec, types)), spec, types)

    def _ticks(self, key: int, spec: TrialSpec, types: Types) -> StoredTicks:
        return StoredTicks(self.path, self._rows, key, spec, types)

    def _setup(self, digest: str) -> _StoredSetup:
        if digest not in self._setups:
            if len(self._setups) >= _CACHED_SETUPS:
                self._setups.clear()
                self._types.clear()
            (row,) = self._all("SELECT * FROM setups WHERE digest = ?", [digest])
            protos = row["protos"]
            if protos not in self._types:
                files = self._all("SELECT descriptor FROM proto_files WHERE protos = ?", [protos])
                self._types[protos] = Types.of_files(file[0] for file in files)
            dirty = None if row["git_dirty"] is None else bool(row["git_dirty"])
            spec = spec_from_json(row["parameters"])
            self._setups[digest] = _StoredSetup(spec, self._types[protos], row["git_commit"], dirty)
        return self._setups[digest]

    def _all(self, query: str, values: Any) -> list[sqlite3.Row]:
        with explained(self.path), self._connection.reading():
            return self._execute(query, values).fetchall()

    def _rows(self, query: str, values: Any) -> Iterator[sqlite3.Row]:
        with explained(self.path), self._connection.reading():
            cursor = self._execute(query, values)
            self._cursors.add(cursor)
            while row := cursor.fetchone():
                if self._cancelled():
                    raise StoreError(f"A read of the store {self.path} was cancelled.")
                yield row

    def _execute(self, query: str, values: Any) -> sqlite3.Cursor:
        try:
            return self._connection.execute(query, values)
        except UnicodeEncodeError as error:
            raise UsageError(f"{error.object!a} is not valid text.") from None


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


def key_of(store: Store, record: TrialRecord) -> int:
    """Return the key of a trial's row, or 0 if it has been pruned."""
    query = "SELECT max(key) FROM trials WHERE id = ? AND started = ?"
    return int(store._all(query, [record.id, record.started])[0][0] or 0)


def delete_ended(store: Store, keys: Sequence[int]) -> None:
    """Delete trials. Raises `UsageError`, and deletes none, if one is still being written."""
    query = (
        "SELECT id FROM trials WHERE key IN (SELECT value FROM json_each(:keys))"
        f" AND outcome IS NULL AND ({INTERRUPTED_SQL}) IS NOT TRUE"
    )
    for (trial,) in store._all(query, store._values(Filter()) | {"keys": json.dumps(list(keys))}):
        raise UsageError(f'Another process is recording trial "{trial}". Let it end first.')
    with explained(store.path):
        delete_trials(store._connection, store.path, keys)


def cancellable_store(path: Path, cancelled: threading.Event) -> Store:
    """Open a store whose reads raise `StoreError` once another thread has set `cancelled`."""
    store = Store(path)
    store._cancelled = cancelled.is_set
    return store


def stored_history(path: Path, key: int, spec: TrialSpec) -> History:
    """Return a trial's history that needs no open store, with this process's message classes."""

    @contextmanager
    def opened() -> Iterator[StoredTicks]:
        with Store(path) as store:
            yield store._ticks(key, spec, Types())

    return history_in(opened, spec, Types())


def stored_ticks(store: Store, record: TrialRecord) -> StoredTicks:
    return store._ticks(key_of(store, record), *setup_of(record))


def setup_of(record: TrialRecord) -> tuple[TrialSpec, Types]:
    return record._setup.spec, record._setup.types


def notes_of(record: TrialRecord) -> list[dict[str, Any]]:
    """Return a record's notes. Like its ticks, they can be read while its store is open."""
    return record._notes()


def unstored_record(
    result: TrialResult, spec: TrialSpec, ticks: list[Tick], started: float, ended: float | None
) -> TrialRecord:
    """Return an unrecorded trial as a `TrialRecord`, without what only a store knows."""
    plain = {each.name: getattr(result, each.name) for each in fields(TrialResult) if each.init}
    plain["_history"] = partial(History, spec, Types(), ticks.copy)
    plain |= dict.fromkeys(["label", "parent", "parent_tick", "commit", "dirty"])
    return TrialRecord(
        **plain,
        weights=[],
        started=started,
        ended=ended,
        implementations={seat.name: seat.implementation for seat in spec.participants},
        _setup=_StoredSetup(spec, Types(), None, None),
    )
