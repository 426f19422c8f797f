"""`Pairings`: the pairs of a run's samples that a person can judge, in a fair order."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from math import comb

from trialyard._store.reader import Store
from trialyard._store.scores.attempts import latest_attempts
from trialyard._store.scores.choices import Choice

Pair = frozenset[str]
_Place = tuple[int, int, int]
"""How far apart a pair's samples are in their task, the first one's index, and the task's."""


class Pairings:
    """Every two samples of a task that count. Each task gives one pair before any gives more."""

    def __init__(self, tasks: Iterable[tuple[str, list[str]]]) -> None:
        self._tasks = {task: trials for task, trials in tasks if len(trials) > 1}
        self._samples = list(self._tasks.values())
        self._places = {
            trial: (task, index)
            for task, trials in enumerate(self._samples)
            for index, trial in enumerate(trials)
        }
        self.total = sum(comb(len(trials), 2) for trials in self._samples)

    @classmethod
    def of_run(cls, store: Store, run: str) -> "Pairings":
        found = defaultdict[tuple[int, str], list[tuple[int, str, str]]](list)
        for each in latest_attempts(store, run):
            if each.task is not None and each.exclusion is None:
                found[each.seed, each.task].append((each.sample, each.variant, each.id))
        return cls(
            (task, [it[2] for it in sorted(found[seed, task])]) for seed, task in sorted(found)
        )

    def of_task(self, task: str) -> "Pairings":
        return Pairings([(task, self._tasks.get(task, []))])

    @property
    def first_trial(self) -> str | None:
        return next(iter(self._places), None)

    def judged(self, choices: Iterable[Choice], actor: str) -> set[Pair]:
        """Those of its pairs with a choice on this actor, or on the trials as a whole."""
        pairs = (frozenset(it[:2]) for it in choices if it.actor in (None, actor))
        return {each for each in pairs if self._place_of(each)}

    def next(self, judged: Collection[Pair], after: Pair | None) -> tuple[str, str] | None:
        """The next pair that is not judged, as left and right. The end leads to the start."""
        start = (after and self._place_of(after)) or (1, 0, 0)
        for pair in chain(self._pairs_from(start), self._pairs_from((1, 0, 0))):
            if pair != after and pair not in judged:
                one, other = sorted(pair)
                # A side that went with a variant, or with the earlier id, would give it away.
                return (one, other) if zlib.crc32(f"{one}{other}".encode()) % 2 else (other, one)
        return None

    def _place_of(self, pair: Pair) -> _Place | None:
        places = sorted(filter(None, map(self._places.get, pair)))
        if len(places) < 2 or places[0][0] != places[1][0]:
            return None
        (task, first), (_, second) = places
        return second - first, first, task

    def _pairs_from(self, start: _Place) -> Iterator[Pair]:
        most = max(map(len, self._samples), default=0)
        for gap in range(start[0], most):
            for first in range(start[1] if gap == start[0] else 0, most - gap):
                for trials in self._samples[start[2] if (gap, first) == start[:2] else 0 :]:
                    if first + gap < len(trials):
                        yield frozenset((trials[first], trials[first + gap]))
