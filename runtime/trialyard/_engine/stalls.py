"""Keeps time that the orchestrator itself lost from counting against participants."""

import asyncio
from collections.abc import Mapping
from time import monotonic, time
from typing import Protocol

from trialyard._sessions.host import Host
from trialyard._sessions.internals import inbox_of

_BEAT_SECONDS = 0.05
_SHORTEST_PAUSE = 0.1
_SECONDS_TO_HEAR_OF_LOSSES = 2.0


class Stalled(Protocol):
    def postpone(self, seconds: float) -> None: ...
    def charge(self, who: int, seconds: float) -> None: ...


class StallDetector:
    """A beat on the loop while there are trials. When it comes late, the loop stood still."""

    def __init__(self, trials: Mapping[str, Stalled], host: Host, liveness: float) -> None:
        self._liveness = liveness
        self._trials = trials
        self._host = host
        self._timer: asyncio.TimerHandle | None = None
        self._seen, self._seen_on_wall = monotonic(), time()
        self._absence = self._back_at = 0.0

    def keep_watch(self) -> None:
        if self._timer is None:
            self._host.blockers.clear()
            self._seen, self._seen_on_wall = monotonic(), time()
            self._timer = asyncio.get_running_loop().call_later(_BEAT_SECONDS, self._beat)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def look(self) -> None:
        """Move every deadline by a pause that has just ended, except those of whoever caused it."""
        now, wall = monotonic(), time()
        lost = now - self._seen - _BEAT_SECONDS
        # On some systems only the wall clock runs during sleep.
        away = max(lost, wall - self._seen_on_wall)
        self._seen, self._seen_on_wall = now, wall
        blockers = self._host.take_blockers()
        if away < _SHORTEST_PAUSE:
            return
        away -= sum(seconds for _, seconds in blockers)  # gRPC's threads answered meanwhile
        if away > self._liveness / 3:
            self._absence, self._back_at = away, now
        if lost >= _SHORTEST_PAUSE:
            for trial in list(self._trials.values()):
                trial.postpone(lost)
            for session, seconds in blockers:
                if session and (culprit := self._trials.get(session.get_trial_id())):
                    culprit.charge(inbox_of(session).who, seconds)

    def recent_absence(self) -> float:
        """The seconds of a pause just ended, if it was long enough for peers to give up on us."""
        self.look()
        return self._absence if monotonic() < self._back_at + _SECONDS_TO_HEAR_OF_LOSSES else 0

    def _beat(self) -> None:
        self.look()
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(_BEAT_SECONDS, self._beat) if self._trials else None
