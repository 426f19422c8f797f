"""`RunCache`: what was worked out about runs, kept until their trials change."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from trialyard._eval.failures import FailureGroup, failure_groups
from trialyard._eval.reports.building import DEFAULT_THRESHOLD
from trialyard._eval.reports.report import Report
from trialyard._eval.reports.stored import TrialScores, scores_by_trial, stored_report
from trialyard._eval.reports.task_scores import ScoresByTask
from trialyard._eval.tournaments import Games, stored_games
from trialyard._store.reader import Store, table_of
from trialyard._store.scores.counting import is_unscored
from trialyard._store.scores.old_fallbacks import with_old_fallbacks
from trialyard._store.scores.pairings import Pairings
from trialyard._store.scores.run_table import RunCounts, notes_version, run_counts, run_version
from trialyard._store.trial_record import TrialRecord

T = TypeVar("T")

_COUNTS_KEPT = 256
_RESULTS_KEPT = 4


@dataclass(slots=True)
class _Slot(Generic[T]):
    """A value with its version. Its lock makes viewers of one run share one reading."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    held: tuple[object, T] | None = None


class _VersionCache(Generic[T]):
    """The latest version of the values that were last asked for."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._lock = threading.Lock()
        self._slots: OrderedDict[Hashable, _Slot[T]] = OrderedDict()

    def get(self, key: Hashable, version: object, read: Callable[[], T]) -> T:
        with self._lock:
            slot = self._slots.setdefault(key, _Slot())
            self._slots.move_to_end(key)
            if len(self._slots) > self._size:
                self._slots.popitem(last=False)
        with slot.lock:
            if slot.held is None or slot.held[0] != version:
                slot.held = version, read()
            return slot.held[1]


class RunCache:
    """Each method may read a whole run, so call it off the event loop. It takes whole ids."""

    def __init__(self) -> None:
        self._counts = _VersionCache[RunCounts](_COUNTS_KEPT)
        self._reports = _VersionCache[tuple[Report, ScoresByTask]](_RESULTS_KEPT)
        self._games = _VersionCache[Games](_RESULTS_KEPT)
        self._scores = _VersionCache[TrialScores](_RESULTS_KEPT)
        self._failures = _VersionCache[list[FailureGroup]](_RESULTS_KEPT)
        self._pairings = _VersionCache[Pairings](_RESULTS_KEPT)

    def counts(self, store: Store, run: str) -> RunCounts:
        return self._counts.get(run, run_version(store, run), lambda: run_counts(store, run))

    def report(
        self, store: Store, run: str, score: str | None, threshold: float = DEFAULT_THRESHOLD
    ) -> tuple[Report, ScoresByTask]:
        def read() -> tuple[Report, ScoresByTask]:
            by_task = ScoresByTask()
            return stored_report(store, [run], threshold, score, by_task), by_task

        version = run_version(store, run), score and notes_version(store)
        return self._reports.get((run, score, threshold), version, read)

    def scores(self, store: Store, run: str, score: str) -> TrialScores:
        version = run_version(store, run), notes_version(store)
        return self._scores.get((run, score), version, lambda: scores_by_trial(store, run, score))

    def failures(self, store: Store, run: str) -> list[FailureGroup]:
        def read() -> list[FailureGroup]:
            return failure_groups(store, run, self.counts(store, run).superseded)

        return self._failures.get(run, run_version(store, run), read)

    def exclusions(self, store: Store | None, records: list[TrialRecord]) -> list[str | None]:
        """For each trial, why its outcome and returns count for nothing, if they seem to count."""
        if store is None:
            return ["unscored" if is_unscored(each) else None for each in records]
        runs = {each.run for each in records if each.run}
        superseded = set[int]().union(*(self.counts(store, run).superseded for run in runs))

        table = table_of(store)

        def exclusion(record: TrialRecord) -> str | None:
            if superseded and table.key_of(record) in superseded:
                return "superseded"
            return "unscored" if is_unscored(with_old_fallbacks(table, record)) else None

        return list(map(exclusion, records))

    def pairings(self, store: Store, run: str) -> Pairings:
        return self._pairings.get(run, run_version(store, run), lambda: Pairings.of_run(store, run))

    def games(self, store: Store, run: str) -> Games:
        return self._games.get(run, run_version(store, run), lambda: stored_games(store, run))
