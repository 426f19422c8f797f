"""The deadlines of one trial, and what happens when each has passed."""

from collections.abc import Callable, Iterator
from math import inf
from operator import itemgetter

from trialyard._core import faults
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.effects import (
    Release,
)
from trialyard._core.pace import LATE_TICKS_BEFORE_WARNING, TickInterval
from trialyard._core.phases import Phases
from trialyard._core.stages import (
    ACTING,
    CLOSING,
    FINISHING,
    GONE,
    HELD,
    PLAYING,
    QUEUED,
    REACHED,
    STEPPING,
)

_when = itemgetter(0)


class Timing(Phases):
    def expire(self, now: float) -> None:
        """Act on every deadline that has passed, the oldest first."""
        while (soonest := min(self._deadlines(), key=_when, default=None)) and soonest[0] <= now:
            _, missed, who = soonest
            missed(who, now)
        self._alarm = inf
        if soonest:
            self._wake_by(soonest[0])

    def set_pace(self, interval: TickInterval, now: float) -> None:
        """The new interval counts from the opening of the latest tick."""
        if self._on_the_clock:  # the time so far was the pace's, and counts against no timeout
            self._asked_at = self._active_at = now
        self.pace.change(interval, self._opened_at)
        self._move_on(now)
        self._wake_by(min(map(_when, self._deadlines()), default=inf))

    def postpone(self, seconds: float, now: float) -> None:
        """The driver stood still for this long, which counts against nobody."""
        self._asked_at = min(self._asked_at + seconds, now)
        self._active_at = min(self._active_at + seconds, now)
        for who in self._due:
            self._due[who] += seconds
        for holder in self._holds:
            self._holds[holder] += seconds
        if self._on_the_clock:
            self.pace.postpone(seconds, now)

    def charge(self, who: int, seconds: float, now: float) -> None:
        """It was this participant that held the driver still, so that time does count for it."""
        patience = self._participants[who].response_timeout
        if who in self._due:
            self._due[who] -= seconds
            self._wake_by(self._due[who])
        elif patience and who in self.awaited and self._presence[who] == PLAYING:
            tick, before = self._blocked.get(who, (0, 0.0))
            seconds += before if tick == self.tick.number else 0
            self._blocked[who] = self.tick.number, seconds
            timed = self._phase in (ACTING, STEPPING) and not self._on_the_clock
            if timed and now - self._asked_at + seconds > patience:
                self._late(who, now)

    def _deadlines(self) -> Iterator[tuple[float, Callable[[int, float], None], int]]:
        for who, when in self._due.items():
            yield when, self._overdue, who
        if not QUEUED < self._phase < CLOSING:
            return
        for holder, when in self._holds.items():
            if isinstance(holder, int):
                yield when, self._not_reading, holder
        if self._phase == HELD:
            if not self._holds and self.pace.interval:
                yield self.pace.opens_at, lambda _, now: self._open_tick(now), ENVIRONMENT
            return
        awaited = sorted(who for who in self.awaited if isinstance(who, int))
        if self._on_the_clock:
            yield from ((self.pace.closes_at, self._miss_tick, who) for who in awaited)
            return
        for who in awaited:
            if self._presence[who] == PLAYING and self._participants[who].response_timeout:
                yield self._asked_at + self._participants[who].response_timeout, self._late, who
        if self.spec.max_inactivity:
            yield self._active_at + self.spec.max_inactivity, self._inactive, awaited[0]

    def _overdue(self, who: int, now: float) -> None:
        del self._due[who]
        presence = self._presence[who]
        if presence < PLAYING:
            self._lose(who, faults.absent(self._participants[who], presence == REACHED), now)
            return
        self._presence[who] = GONE
        if presence == FINISHING:
            self._warn_of(who, faults.NEVER_DONE, "after its last observation")
            self.effects.append(Release(who, self._ending_for(who)))
        self._move_on(now)

    def _not_reading(self, who: int, now: float) -> None:
        self._lose(who, faults.not_reading(self._participants[who]), now)

    def _miss_tick(self, who: int, now: float) -> None:
        self._substitute(who, defaulted=True)
        meter, interval = self.meters[who], self.pace.interval
        meter.timeouts += 1
        meter.last_error = faults.missed_tick(self.tick.number, interval)
        meter.missed_in_a_row += 1
        if meter.missed_in_a_row == LATE_TICKS_BEFORE_WARNING:
            text = faults.behind_the_pace(self.spec.actors[who], self.tick.number, interval)
            self.warnings.add(text, (who, "pace"))
        self._move_on(now)

    def _late(self, who: int, now: float) -> None:
        if who == ENVIRONMENT:
            last = self._last_step is not None
            self._lose(who, faults.late_environment(self.spec.environment, last), now)
            return
        fault = faults.late_actor(self.spec.actors[who])
        self.meters[who].note(fault)
        self._stand_in_for(who, fault)
        self._move_on(now)

    def _inactive(self, who: int, now: float) -> None:
        fault = faults.inactive(self.spec)
        self.meters[who].note(fault)
        self.failure = self.failure or self._named(who, fault)
        self._fail(now)
