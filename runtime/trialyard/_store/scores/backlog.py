"""`Backlog`: the trials of a run that a scorer has yet to see, read a page at a time."""

from array import array
from collections import Counter

from trialyard._store.reader import Store, table_of
from trialyard._store.reads.snapshots import snapshot_of
from trialyard._store.scores.attempts import latest_attempts, read_records
from trialyard._store.scores.counting import Exclusion
from trialyard._store.trial_record import TrialRecord

_NOTE = "SELECT 1 FROM notes WHERE trial = ? AND name = ? AND tick IS NULL LIMIT 1"


class Backlog:
    """The trials that count and have no note of this name, or with `again` all that count."""

    def __init__(self, store: Store, run: str, name: str, again: bool) -> None:
        self.noted = 0
        """The trials that count, and have such a note already."""
        self.excluded: Counter[Exclusion] = Counter()
        self._name, self._again = name, again
        self._keys, self._taken = array("q"), 0
        for attempt in latest_attempts(store, run):
            if attempt.exclusion:
                self.excluded[attempt.exclusion] += 1
            elif self._is_due(store, attempt.key):
                self._keys.append(attempt.key)
            else:
                self.noted += 1

    def __len__(self) -> int:
        return len(self._keys)

    def page(self, store: Store, size: int) -> list[TrialRecord]:
        """Return the next records. They hold no connection, so any thread can read their ticks."""
        with table_of(store).connection.reading():  # once, in place of once for each query
            # Another process may have scored or pruned a whole page meanwhile.
            while keys := self._keys[self._taken : self._taken + size].tolist():
                self._taken += size
                if records := read_records(store, [k for k in keys if self._is_due(store, k)]):
                    return [snapshot_of(store, record) for record in records.values()]
        return []

    def _is_due(self, store: Store, key: int) -> bool:
        return self._again or not table_of(store).all(_NOTE, [key, self._name])
