"""`Backlog`: the trials of a run that a scorer has yet to see, read a page at a time."""

import json
from array import array
from collections import Counter

from trialyard._store.queries import RECORD_COLUMNS
from trialyard._store.reader import Store, TrialRecord
from trialyard._store.scores.attempts import latest_attempts
from trialyard._store.scores.counting import Exclusion
from trialyard._store.snapshots import snapshot_of

_IS_DUE = (
    "(:again OR NOT EXISTS (SELECT 1 FROM notes WHERE trial = key AND name = :name"
    " AND tick IS NULL))"
)


class Backlog:
    """The trials that count and have no note of this name, or with `again` all that count."""

    def __init__(self, store: Store, run: str, name: str, again: bool) -> None:
        self.noted = 0
        """The trials that count, and have such a note already."""
        self.excluded: Counter[Exclusion] = Counter()
        self._values = {"name": name, "again": again}
        self._keys, self._taken = array("q"), 0
        query = f"SELECT 1 FROM trials WHERE key = :key AND {_IS_DUE}"
        for attempt in latest_attempts(store, run):
            if attempt.exclusion:
                self.excluded[attempt.exclusion] += 1
            elif store._all(query, self._values | {"key": attempt.key}):
                self._keys.append(attempt.key)
            else:
                self.noted += 1

    def __len__(self) -> int:
        return len(self._keys)

    def page(self, store: Store, size: int) -> list[TrialRecord]:
        """Return the next records. They hold no connection, so any thread can read their ticks."""
        query = (
            f"SELECT {RECORD_COLUMNS} FROM trials"
            f" WHERE key IN (SELECT value FROM json_each(:keys)) AND {_IS_DUE} ORDER BY key"
        )
        with store._connection.reading():  # once, in place of once for each query
            # Another process may have scored or pruned a whole page meanwhile.
            while keys := self._keys[self._taken : self._taken + size].tolist():
                self._taken += size
                values = self._values | {"keys": json.dumps(keys), "dead": "[]"}
                if rows := store._all(query, values):
                    return [snapshot_of(store, store._record(row)) for row in rows]
        return []
