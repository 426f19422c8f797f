"""`KeptTrials`: what a resumed run has played already, at eight bytes for each trial."""

from array import array
from collections.abc import Iterator
from itertools import islice, repeat
from pathlib import Path

from trialyard._store.reader import Store
from trialyard._store.results import Keyed
from trialyard._store.scores.attempts import Attempt, records_with_keys

_PAGE = 256


class KeptTrials:
    """The jobs of a schedule whose results are in the store."""

    def __init__(self, store: Path | None = None) -> None:
        self.seconds = 0.0
        """The time during which any of them was under way."""
        self._store = store
        self._rows = array("q")
        """By the key of a job, the store's key of its trial, or 0."""
        self._count = 0
        self._busy_until = 0.0

    def __len__(self) -> int:
        return self._count

    def __contains__(self, job: int) -> bool:
        return job < len(self._rows) and self._rows[job] > 0

    def add(self, job: int, attempt: Attempt) -> None:
        """Call it in the order in which the trials started."""
        self._rows.extend(repeat(0, job + 1 - len(self._rows)))
        self._count += not self._rows[job]
        self._rows[job] = attempt.key
        ended = attempt.ended or attempt.started
        self.seconds += max(ended - max(attempt.started, self._busy_until), 0)
        self._busy_until = max(self._busy_until, ended)

    def pages(self) -> Iterator[list[Keyed]]:
        """Yield their records, in the order of the jobs. The store is open only during a step."""
        kept = ((job, row) for job, row in enumerate(self._rows) if row)
        while self._store and (page := list(islice(kept, _PAGE))):
            with Store(self._store) as store:
                records = records_with_keys(store, [row for _, row in page])
            yield [(job, records[row]) for job, row in page if row in records]
