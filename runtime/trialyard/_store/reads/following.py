"""Reading trials in order of creation, and their ticks as those are written. It all blocks.

An id stands for the latest trial that has it. No query is left open between two calls.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from trialyard._core.outcomes import Outcome
from trialyard._core.spec import TrialSpec
from trialyard._store.files.database import explained
from trialyard._store.history import PlacedTick
from trialyard._store.queries import OUTCOME_SQL, Filter
from trialyard._store.reader import Store, table_of
from trialyard._store.recorder import FLUSH_BYTES, bytes_held
from trialyard._store.ticks.stored_ticks import StoredTicks
from trialyard._store.ticks.tick_index import TickIndex
from trialyard._store.ticks.tick_reader import TickReader

_PAGE_TICKS = 2_048
_IS_LATEST = "key = (SELECT max(key) FROM trials AS namesake WHERE namesake.id = trials.id)"
_HAS_ID = "id IN (SELECT value FROM json_each(:ids))"
_HAS_PROPERTIES = (
    "(SELECT count(*) FROM setups, json_each(parameters, '$.properties') AS own"
    " JOIN json_each(:properties) AS wanted ON (own.key, own.value) = (wanted.key, wanted.value)"
    " WHERE digest = setup) = (SELECT count(*) FROM json_each(:properties))"
)


class ListedTrial(NamedTuple):
    """A trial in the store, as far as it has got."""

    key: int
    id: str
    spec: TrialSpec
    has_ended: bool
    readable: int
    """How many ticks a `TickFollower` would give now."""


class TrialListing(NamedTuple):
    """Some trials, oldest first."""

    trials: list[ListedTrial]
    last_key: int
    """Where the search for further ones starts."""


def trials_after(
    store: Store, key: int, ids: Sequence[str], properties: Mapping[str, str], limit: int
) -> TrialListing:
    """List the next trials that have all these properties and, if any are given, one of the ids."""
    conditions = ["key > :key", _IS_LATEST]
    conditions += [_HAS_ID] * bool(ids) + [_HAS_PROPERTIES] * bool(properties)
    query = (
        f"SELECT key, id, setup, {OUTCOME_SQL} FROM trials"
        f" WHERE {' AND '.join(conditions)} ORDER BY key LIMIT :limit"
    )
    wanted = {"ids": json.dumps(list(ids)), "properties": json.dumps(dict(properties))}
    table = table_of(store)
    with _one_moment(store) as values:
        trials = []
        for row in table.all(query, values | wanted | {"key": key, "limit": limit}):
            ticks, ended = _ticks_of(store, row["key"], row["setup"]), row[3] is not None
            trials.append(ListedTrial(row[0], row[1], ticks.spec, ended, _readable(ticks, ended)))
        if len(trials) == limit:
            return TrialListing(trials, trials[-1].key)
        ((newest,),) = table.all("SELECT max(key) FROM trials", [])
        return TrialListing(trials, max(key, newest or 0))


def keys_of(store: Store, ids: Sequence[str]) -> list[int]:
    """Return the key of every trial that has one of these ids, and not only of the latest."""
    query = f"SELECT key FROM trials WHERE {_HAS_ID}"
    return [key for (key,) in table_of(store).all(query, {"ids": json.dumps(list(ids))})]


class TickPage(NamedTuple):
    """The next ticks of a trial."""

    ticks: list[PlacedTick]
    has_more: bool = False
    """Whether further ones can be read at once."""
    is_last: bool = False
    problem: str = ""
    """Why the trial cannot be followed to its end."""


class TickFollower:
    """A reader of one trial's complete ticks, from the first on. It holds none between calls."""

    def __init__(self, trial: ListedTrial) -> None:
        self.trial = trial
        self._index = TickIndex()
        self._next = self._steps = 0
        self._unplaced = 0

    @property
    def missed_rewards(self) -> bool:
        """Whether a reward has come for a tick that had been read already."""
        return self._unplaced > 0

    def read(self, store: Store) -> TickPage:
        query = f"SELECT setup, ticks, {OUTCOME_SQL} FROM trials WHERE key = :key"
        with _one_moment(store) as values:
            if not (rows := table_of(store).all(query, values | {"key": self.trial.key})):
                return TickPage([], problem="was deleted")
            setup, steps, outcome = rows[0]
            if steps < self._steps:
                return TickPage([], problem="began again, after its worker was lost")
            self._steps = steps
            stored = _ticks_of(store, self.trial.key, setup)
            stop = _readable(stored, outcome is not None)
            ticks = self._ticks(stored, stop, outcome is not None) if self._next < stop else []
        if self._next < stop or outcome is None:
            return TickPage(ticks, has_more=self._next < stop)
        if outcome == Outcome.INTERRUPTED and not self.trial.has_ended:
            return TickPage(ticks, problem="broke off")
        return TickPage(ticks, is_last=True)

    def _ticks(self, stored: StoredTicks, stop: int, has_ended: bool) -> list[PlacedTick]:
        spec, index = stored.spec, stored.advance(self._index)
        is_whole = has_ended or spec.logged_by is not None
        reader = TickReader(spec, stored.types, stored.between, index, ended=is_whole)
        reader.complete()
        stop, ticks, size = min(stop, self._next + _PAGE_TICKS), [], 0
        for tick, late, dismissed in reader.placed(self._next, stop):
            ticks.append((tick, late, dismissed))
            self._unplaced += sum(each.tick != tick.number for each in tick.rewards) - len(late)
            if (size := size + bytes_held(tick)) > FLUSH_BYTES:
                stop = tick.number + 1
                break
        self._next = stop
        return ticks


def _readable(ticks: StoredTicks, has_ended: bool) -> int:
    """Count the ticks that are complete, less those that `nb_buffered_ticks` holds back."""
    if has_ended or ticks.spec.logged_by is not None:  # a log has only what has been let go
        return ticks.count()
    return max(ticks.count() - max(ticks.spec.datalog.buffered_ticks, 2) + 1, 0)


def _ticks_of(store: Store, key: int, setup: str) -> StoredTicks:
    table = table_of(store)
    found = table.setup(setup)
    return table.ticks(key, found.spec, found.types)


@contextmanager
def _one_moment(store: Store) -> Iterator[dict[str, object]]:
    """Let a block's queries see the same commits. It gets the values that `OUTCOME_SQL` needs."""
    table = table_of(store)
    # Dead writers are listed first, or one that ends its trial and exits just after the transaction
    # begins would seem to have broken off.
    values = table.values(Filter())
    with explained(store.path), table.connection.read_transaction():
        yield values
