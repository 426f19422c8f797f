"""Log lines about trials that have long been waiting for a participant."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from trialyard._base.endpoints import CLIENT
from trialyard._core.outcomes import TrialState
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import Tick

log = logging.getLogger("trialyard")

LONG_WAIT_SECONDS = 30.0
_SECONDS_BETWEEN_SAMPLES = 0.5


class WaitingTrial(Protocol):
    """A trial, as the reporter of long waits sees it."""

    id: str
    spec: TrialSpec
    state: TrialState
    external_seats: frozenset[str]

    @property
    def open_tick(self) -> Tick: ...
    @property
    def awaited(self) -> frozenset[int | str]: ...


@dataclass(slots=True)
class _Waits:
    """One trial's latest sample: its progress, and since when it has awaited each participant."""

    progress: tuple[int, TrialState] | None = None
    since: dict[int, float] = field(default_factory=dict)
    reported: frozenset[int] = frozenset()


class LongWaitReporter:
    """A sampler of whom the trials wait for. Ticks do no work for it.

    It names each participant of a trial at most once, and never a person or a caller.
    """

    def __init__(self, trials: Mapping[str, WaitingTrial]) -> None:
        self._trials = trials
        self._waits: dict[WaitingTrial, _Waits] = {}
        self._now = self._sampled_at = 0.0

    def advance(self, seconds: float) -> None:
        """Note that the loop has run for so much longer, and take a sample if one is due."""
        self._now += seconds
        if self._trials and self._now < self._sampled_at + _SECONDS_BETWEEN_SAMPLES:
            return
        self._sampled_at = self._now
        self._waits = {each: self._waits.get(each) or _Waits() for each in self._trials.values()}
        for trial, waits in self._waits.items():
            progress = trial.open_tick.number, trial.state
            if progress == waits.progress:
                self._sample(trial, waits)
            else:
                waits.progress = progress
                waits.since.clear()

    def _sample(self, trial: WaitingTrial, waits: _Waits) -> None:
        awaited = (who for who in trial.awaited if isinstance(who, int))
        waits.since = {who: waits.since.get(who, self._now) for who in awaited}
        overdue = {who for who, at in waits.since.items() if self._now - at >= LONG_WAIT_SECONDS}
        if overdue <= waits.reported:
            return
        seats = [trial.spec.participants[who] for who in sorted(overdue - waits.reported)]
        waits.reported |= overdue
        names = [
            seat.name
            for seat in seats
            if seat.endpoint != CLIENT and seat.name not in trial.external_seats
        ]
        if names:
            log.warning(
                "Trial %s has waited %g s for %s, at tick %d. A response_timeout sets how long "
                "it waits.",
                trial.id,
                LONG_WAIT_SECONDS,
                ", ".join(f'"{name}"' for name in names),
                trial.open_tick.number,
                extra={"trial": trial.id, "participant": names[0]},
            )
