"""Stall detection: time for which the orchestrator stood still counts against no participant."""

import asyncio
from collections.abc import Mapping
from time import monotonic, time
from typing import Protocol

from trialyard._engine.long_waits import LongWaitReporter, WaitingTrial
from trialyard._sessions.host import Host
from trialyard._sessions.internals import inbox_of

_BEAT_SECONDS = 0.05
_SHORTEST_STALL = 0.1
_LONGEST_COUNTED_BEAT = 1.0  # the rest of a longer one is not a wait for any participant
_SECONDS_TO_HEAR_OF_LOSSES = 2.0


class StallableTrial(WaitingTrial, Protocol):
    """A trial, as the stall detector sees it."""

    def postpone(self, seconds: float) -> None: ...
    def charge(self, who: int, seconds: float) -> None: ...


class StallDetector:
    """A heartbeat on the loop while there are trials. A late beat means that the loop stalled."""

    def __init__(self, trials: Mapping[str, StallableTrial], host: Host, liveness: float) -> None:
        self._liveness = liveness
        self._trials = trials
        self._host = host
        self._long_waits = LongWaitReporter(trials)
        self._beat_at = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._checked, self._checked_on_wall = monotonic(), time()
        self._long_stall = self._resumed_at = 0.0

    def start(self) -> None:
        """Start the heartbeat, if it is not running. It stops when there are no trials."""
        if self._timer is None:
            self._host.blockers.clear()
            self._beat_at = monotonic()
            self._checked, self._checked_on_wall = monotonic(), time()
            self._timer = asyncio.get_running_loop().call_later(_BEAT_SECONDS, self._beat)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def check(self) -> None:
        """After a stall, postpone every deadline, except those of the code that caused it."""
        now, wall = monotonic(), time()
        lost = now - self._checked - _BEAT_SECONDS
        # On some systems only the wall clock runs during sleep.
        away = max(lost, wall - self._checked_on_wall)
        self._checked, self._checked_on_wall = now, wall
        blockers = self._host.take_blockers()
        if away < _SHORTEST_STALL:
            return
        away -= sum(seconds for _, seconds in blockers)  # gRPC's threads answered meanwhile
        if away > self._liveness / 3:
            self._long_stall, self._resumed_at = away, now
        if lost >= _SHORTEST_STALL:
            for trial in list(self._trials.values()):
                trial.postpone(lost)
            for session, seconds in blockers:
                if session and (culprit := self._trials.get(session.get_trial_id())):
                    culprit.charge(inbox_of(session).who, seconds)

    def recent_stall(self) -> float:
        """Return the seconds of a stall just ended, if peers may have given up on it, or else 0."""
        self.check()
        return (
            self._long_stall if monotonic() < self._resumed_at + _SECONDS_TO_HEAR_OF_LOSSES else 0
        )

    def _beat(self) -> None:
        self.check()
        previous, self._beat_at = self._beat_at, self._checked
        self._long_waits.advance(min(self._beat_at - previous, _LONGEST_COUNTED_BEAT))
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(_BEAT_SECONDS, self._beat) if self._trials else None
