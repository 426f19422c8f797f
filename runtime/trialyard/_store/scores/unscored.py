"""The trials of a run that a scorer has yet to see, read a page at a time."""

from dataclasses import dataclass

from trialyard._store.queries import RECORD_COLUMNS, starts_with
from trialyard._store.reader import Store, TrialRecord
from trialyard._store.snapshots import snapshot_of

_COMPLETE = "outcome IN ('finished', 'truncated')"
_NOTED = "EXISTS (SELECT 1 FROM notes WHERE trial = key AND name = :name AND tick IS NULL)"


@dataclass(slots=True)
class UnscoredTrials:
    """The complete trials of a run that have no note of this name, or with `again` all of them."""

    store: Store
    run: str
    name: str
    again: bool
    _after: int = 0

    def counts(self) -> tuple[int, int, int]:
        """Return how many trials are to be scored, have scores already, and are not complete."""
        query = (
            f"SELECT count(*), total({_COMPLETE}), total({_COMPLETE} AND NOT :again AND {_NOTED})"
            " FROM trials WHERE run = :run"
        )
        trials, complete, noted = map(int, self.store._all(query, self._values())[0])
        return complete - noted, noted, trials - complete

    def page(self, size: int) -> list[TrialRecord]:
        """Return the next records. They hold no connection, so any thread can read their ticks."""
        # The plus keeps SQLite on the index of runs, which gives the keys in order.
        query = (
            f"SELECT {RECORD_COLUMNS} FROM trials WHERE run = :run AND key > :after"
            f" AND +{_COMPLETE} AND (:again OR NOT {_NOTED}) ORDER BY key LIMIT :size"
        )
        with self.store._connection.reading():  # once, in place of once for each query
            rows = self.store._all(query, self._values() | {"size": size, "dead": "[]"})
            self._after = rows[-1]["key"] if rows else self._after
            return [snapshot_of(self.store, self.store._record(row)) for row in rows]

    def _values(self) -> dict[str, object]:
        return {"run": self.run, "name": self.name, "again": self.again, "after": self._after}


def runs_starting_with(store: Store, prefix: str) -> list[str]:
    """Return up to two ids of runs that have trials."""
    query = f"SELECT DISTINCT run FROM trials WHERE {starts_with('run', ':run')} LIMIT 2"
    return [row[0] for row in store._all(query, {"run": prefix})]


def run_of_latest_trial(store: Store) -> str | None:
    rows = store._all("SELECT run FROM trials WHERE +run IS NOT NULL ORDER BY key DESC LIMIT 1", [])
    return rows[0][0] if rows else None
