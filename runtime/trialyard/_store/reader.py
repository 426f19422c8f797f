"""`Store`: lazy reading of a store, while others may be writing to it."""

import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from trialyard._base.errors import UsageError
from trialyard._base.extras import require
from trialyard._base.settings import read_limits
from trialyard._core.spec import TrialSpec
from trialyard._sessions.weights import check_name, version_number
from trialyard._spaces.values import decode_value
from trialyard._store.copying import write_copy
from trialyard._store.decoding import Types
from trialyard._store.files.database import explained
from trialyard._store.history import History
from trialyard._store.migration import write_transaction
from trialyard._store.note_table import (
    CHOICE,
    ON_THE_SAME_TWO,
    OVER,
    TIE,
    check_samples,
    checked_choice,
    new_note,
)
from trialyard._store.pruning import delete_trials
from trialyard._store.queries import INTERRUPTED_SQL, RECORD_COLUMNS, Filter, starts_with
from trialyard._store.results import TrialResult
from trialyard._store.ticks.stored_ticks import StoredTicks, history_in
from trialyard._store.trial_record import TrialRecord, setup_of
from trialyard._store.trial_table import TrialTable
from trialyard._store.weights import WeightTable
from trialyard._store.writer import settle_interrupted


class Store:
    """An open store. Close it, or use it in a `with` block."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self._table = TrialTable(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._table.close()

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
        rows = self._table.select(RECORD_COLUMNS, Filter.of(filters), sort, limit, offset)
        return map(self._table.record, rows)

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

        return arrow_table(self._table, Filter.of(filters), sort, limit, offset, score)

    def count(self, **filters: Any) -> int:
        chosen = Filter.of(filters)
        query = f"SELECT count(*) FROM trials WHERE {chosen.where()}"
        return int(self._table.all(query, self._table.values(chosen))[0][0])

    def trial(self, id_or_prefix: str) -> TrialRecord:
        """Return the trial with this id or prefix. If several have the id, it is the latest."""
        query = (
            f"SELECT DISTINCT id FROM trials WHERE {starts_with('id', ':id')} ORDER BY id LIMIT 3"
        )
        table = self._table
        ids = [row[0] for row in table.all(query, {"id": id_or_prefix})] if id_or_prefix else []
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
        return table.record(table.all(query, table.values(Filter()) | {"id": ids[0]})[0])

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
        if not self._table.notes.add([note]):
            raise self._table.not_in_store(record.id)

    def notes(self, trial: str | TrialResult) -> list[dict[str, Any]]:
        """A trial's notes, oldest first: `name`, `value`, `actor`, `tick`, `author`, `created`."""
        record = self._record_named(trial)
        return self._table.notes.read(record.id, record.started)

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
        connection = self._table.connection
        with explained(self.path):
            with write_transaction(connection, self.path):
                settle_interrupted(connection, self.path)
            values = self._table.values(chosen) | {"ids": json.dumps(named)}
            keys = [row[0] for row in self._table.all(query, values)]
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
            source._table.connection.read_transaction(),
        ):
            keys = [row[0] for row in source._table.select("key", chosen, sort, limit, offset)]
            write_copy(source._table.connection, self.path, Path(out), keys, whole=whole)
        return len(keys)

    def fetch(self, name: str, version: int | None = None) -> Any:
        """The data of a published model, by default its latest version, as a copy of one's own."""
        check_name(name)
        table = WeightTable(self._table.connection, self.path)
        wanted = table.latest(name).version if version is None else version
        return decode_value(table.data(name, version_number(wanted)))

    def _record_named(self, trial: str | TrialResult) -> TrialRecord:
        """Return the record that an id, a prefix, a result or a record stands for, as it is now."""
        if isinstance(trial, TrialRecord) and trial.outcome:
            if not self._table.key_of(trial):
                raise self._table.not_in_store(trial.id)
            return trial
        if isinstance(trial, str):
            return self.trial(trial)
        if not isinstance(trial, TrialResult):
            raise UsageError(f"A trial is an id, a result or a record, not {trial!r:.80}.")
        if (record := self.trial(trial.id)).id != trial.id:
            raise self._table.not_in_store(trial.id)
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
        keys = self._choice_keys(one, other, actor)
        if not self._table.notes.replace(note, ON_THE_SAME_TWO, keys):
            raise self._table.not_in_store(one.id)

    def _choice_keys(
        self, one: TrialRecord, other: TrialRecord, actor: str | None
    ) -> dict[str, Any]:
        """Return the values that `ON_THE_SAME_TWO` needs."""
        keys = {"one_key": self._table.key_of(one), "other_key": self._table.key_of(other)}
        return keys | {"one": one.id, "other": other.id, "actor": actor}


def table_of(store: Store) -> TrialTable:
    """Return what is behind a store. A function, since a public attribute would be a promise."""
    return store._table


def delete_ended(store: Store, keys: Sequence[int]) -> None:
    """Delete trials. Raises `UsageError`, and deletes none, if one is still being written."""
    query = (
        "SELECT id FROM trials WHERE key IN (SELECT value FROM json_each(:keys))"
        f" AND outcome IS NULL AND ({INTERRUPTED_SQL}) IS NOT TRUE"
    )
    table = store._table
    for (trial,) in table.all(query, table.values(Filter()) | {"keys": json.dumps(list(keys))}):
        raise UsageError(f'Another process is recording trial "{trial}". Let it end first.')
    with explained(store.path):
        delete_trials(table.connection, store.path, keys)


def cancellable_store(path: Path, cancelled: threading.Event) -> Store:
    """Open a store whose reads raise `StoreError` once another thread has set `cancelled`."""
    store = Store(path)
    store._table.cancelled = cancelled.is_set
    return store


def stored_history(path: Path, key: int, spec: TrialSpec) -> History:
    """Return a trial's history that needs no open store, with this process's message classes."""

    @contextmanager
    def opened() -> Iterator[StoredTicks]:
        with Store(path) as store:
            yield store._table.ticks(key, spec, Types())

    return history_in(opened, spec, Types())


def stored_ticks(store: Store, record: TrialRecord) -> StoredTicks:
    return store._table.ticks(store._table.key_of(record), *setup_of(record))
