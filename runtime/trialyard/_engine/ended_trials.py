"""The index of ended trials: what a server remembers of each, and for how long.

A trial has one entry, which is made of parts. One rule evicts them all: a part is kept for the
latest trials that have it, up to a count and a size, and the trial that ended first loses it
first. An entry goes with its last part, so an engine that serves nobody keeps nothing.
"""

import math
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Generic, TypeVar

from trialyard._base.limits import Limits
from trialyard._core.outcomes import TrialState
from trialyard._core.spec import TrialSpec
from trialyard._engine.live_trial import LiveTrial
from trialyard._store.results import TrialResult

T = TypeVar("T")

TRIALS_WITH_TICKS = 1_000
BYTES_OF_TICKS = 128 * 2**20
TRIALS_WITH_LINKS = 200


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A trial at one moment, without its payloads."""

    result: TrialResult
    spec: TrialSpec
    state: TrialState
    tick: int
    seconds: float

    @classmethod
    def of(cls, trial: LiveTrial) -> "Snapshot":
        return cls(trial.result(), trial.spec, trial.state, trial.open_tick.number, trial.seconds)


@dataclass(frozen=True, slots=True)
class TrialSummary:
    """The small part of an entry, which controllers list and look up."""

    snapshot: Snapshot
    diagnostics: dict[str, Any]
    sweeps: int
    """How many sweeps there had been when the trial ended."""


@dataclass(slots=True, eq=False)
class Retention(Generic[T]):
    """One kind of part: how many ended trials may keep it, and which ones do."""

    max_trials: int
    max_bytes: float = math.inf
    size: int = 0
    """The bytes of all such parts, those of live trials included."""
    ended: OrderedDict[str, None] = field(default_factory=OrderedDict)
    """The ids of the ended trials that have this part, in the order of ending."""


@dataclass(slots=True)
class _Part:
    """A value in a trial's entry."""

    value: Any
    on_evict: Callable[[], object] | None
    size: int = 0


class EndedTrials:
    """The entries of ended trials, and of live ones that have been given a part already."""

    def __init__(self, limits: Limits, sweep_every: int) -> None:
        """As in Cogment, a sweep frees the ids of ended trials at every `sweep_every` starts."""
        most, recent = limits.ended_trials.value, limits.recent_trials.value
        self.serves_controllers = False
        """Whether every trial gets a summary and is kept as a recent one when it ends."""
        self.summaries = Retention[TrialSummary](most)
        self.recent = Retention[LiveTrial](min(recent, most))
        """The trial itself, for its state and reactions."""
        self.ticks = Retention[Any](min(max(recent, TRIALS_WITH_TICKS), most), BYTES_OF_TICKS)
        """What the web page shows of a trial."""
        self.links = Retention[Any](TRIALS_WITH_LINKS)
        """The seats that people took by a link, which go on showing the ending."""
        self._entries: dict[str, dict[Retention[Any], _Part]] = {}
        self._sweep_every = sweep_every
        self._starts = 0
        self._sweeps = 0

    def get(self, retention: Retention[T], trial_id: str) -> T | None:
        entry = self._entries.get(trial_id)
        value: T | None = entry[retention].value if entry and retention in entry else None
        return value

    def values(self, retention: Retention[T]) -> Iterator[T]:
        """Yield this part of every trial that has it, in the order in which entries were made."""
        return (entry[retention].value for entry in self._entries.values() if retention in entry)

    def snapshots(self) -> list[Snapshot]:
        """Return the snapshot of every trial that has a summary, in the order of ending."""
        return [self._summary(trial_id).snapshot for trial_id in self.summaries.ended]

    def unswept_snapshots(self) -> list[Snapshot]:
        """Return those of `snapshots` that have ended since the last sweep."""
        latest = takewhile(self.is_unswept, reversed(self.summaries.ended))
        return [self._summary(trial_id).snapshot for trial_id in latest][::-1]

    def is_unswept(self, trial_id: str) -> bool:
        summary = self.get(self.summaries, trial_id)
        return summary is not None and summary.sweeps == self._sweeps

    def attach(
        self,
        retention: Retention[T],
        trial: LiveTrial,
        value: T,
        on_evict: Callable[[], object] | None = None,
    ) -> None:
        """Add a part to a trial's entry. It cannot be evicted until the trial has ended."""
        self._entries.setdefault(trial.id, {})[retention] = _Part(value, on_evict)
        if trial.state is TrialState.ENDED:
            self._enqueue(retention, trial.id)

    def resize(self, retention: Retention[Any], trial_id: str, change: int) -> None:
        """Add `change` bytes to the size of a live trial's part. Ended trials make room for it."""
        self._entries[trial_id][retention].size += change
        retention.size += change
        if retention.size > retention.max_bytes:
            self._trim(retention)

    def trial_started(self, trial_id: str) -> None:
        """Sweep if it is time to, and forget an earlier trial that had the same id."""
        self._starts += 1
        if self._sweep_every and self._starts % self._sweep_every == 0:
            self._sweeps += 1
        for retention in list(self._entries.get(trial_id, ())):
            self._evict(retention, trial_id)

    def trial_ended(self, trial: LiveTrial) -> None:
        """Count the trial's parts as those of an ended trial, and evict what no longer fits."""
        for retention in list(self._entries.get(trial.id, ())):
            self._enqueue(retention, trial.id)
        if self.serves_controllers:
            summary = TrialSummary(Snapshot.of(trial), trial.diagnostics.to_json(), self._sweeps)
            self.attach(self.summaries, trial, summary)
            self.attach(self.recent, trial, trial)

    def _summary(self, trial_id: str) -> TrialSummary:
        summary: TrialSummary = self._entries[trial_id][self.summaries].value
        return summary

    def _enqueue(self, retention: Retention[Any], trial_id: str) -> None:
        retention.ended[trial_id] = None
        self._trim(retention)

    def _trim(self, retention: Retention[Any]) -> None:
        ended = retention.ended
        while ended and (len(ended) > retention.max_trials or retention.size > retention.max_bytes):
            self._evict(retention, next(iter(ended)))

    def _evict(self, retention: Retention[Any], trial_id: str) -> None:
        entry = self._entries[trial_id]
        part = entry.pop(retention)
        if not entry:
            del self._entries[trial_id]
        del retention.ended[trial_id]
        retention.size -= part.size
        if part.on_evict:
            part.on_evict()
