"""The timing of one trial: what its deadlines count from, and how fast each participant answers."""

from collections import deque
from collections.abc import Iterable
from math import inf
from typing import Final

from trialyard._base.faults import Fault
from trialyard._core.effects import Alarm, Effect
from trialyard._core.spec import ParticipantSpec

LATENCIES_KEPT: Final = 200


class Timers:
    """The times that a trial's deadlines count from, and the one alarm that covers them all.

    `Rules` decides which deadlines apply in each phase, and what happens when one passes.
    """

    __slots__ = (
        "_blocked",
        "_effects",
        "active_at",
        "alarm",
        "asked_at",
        "due",
        "holds",
        "shortest_timeout",
    )

    def __init__(
        self, max_inactivity: float, participants: Iterable[ParticipantSpec], effects: deque[Effect]
    ) -> None:
        self.asked_at = 0.0
        """When the awaited actions or observations were asked for. Timeouts count from here."""
        self.active_at = 0.0
        """When the trial last made progress. `max_inactivity` counts from here."""
        self.due: dict[int, float] = {}
        """By participant: its deadline to start, to finish sending or to leave."""
        self.holds: dict[int | str, float] = {}
        """Backpressure: whoever delays the next tick, and its deadline to catch up."""
        self.alarm = inf
        timeouts = [max_inactivity] + [each.response_timeout for each in participants]
        self.shortest_timeout = min(filter(None, timeouts), default=inf)
        self._effects = effects
        self._blocked: dict[int, tuple[int, float]] = {}  # in which tick, and for how long

    def allow(self, who: int, seconds: float, now: float) -> None:
        """Give a participant this long to reach its next stage. 0 means no limit."""
        if seconds:
            self.due[who] = now + seconds
            self.wake_by(now + seconds)
        else:
            self.due.pop(who, None)

    def wake_by(self, when: float) -> None:
        """Bring the alarm forward to this time, unless it is set for earlier."""
        # An early alarm only costs a look at the deadlines, so a busy trial sets almost none.
        if when < self.alarm:
            self.alarm = when
            self._effects.append(Alarm(when))

    def postpone(self, seconds: float, now: float) -> None:
        """Move every deadline later."""
        self.asked_at = min(self.asked_at + seconds, now)
        self.active_at = min(self.active_at + seconds, now)
        for who in self.due:
            self.due[who] += seconds
        for holder in self.holds:
            self.holds[holder] += seconds

    def add_blocked(self, who: int, tick: int, seconds: float) -> float:
        """Count time for which a participant blocked the loop, and return its total this tick."""
        counted_tick, before = self._blocked.get(who, (0, 0.0))
        total = seconds + (before if counted_tick == tick else 0)
        self._blocked[who] = tick, total
        return total


class Meter:
    """The statistics of one participant: latencies, timeouts and default actions."""

    __slots__ = ("absences", "defaults", "last_error", "latencies", "missed_in_a_row", "timeouts")

    def __init__(self) -> None:
        self.latencies: deque[float] = deque(maxlen=LATENCIES_KEPT)
        """The seconds that each of its latest answers took."""
        self.timeouts = 0
        self.defaults = 0
        self.absences = 0
        """The turns on which it had timed out or was gone. A missed paced tick is not one."""
        self.missed_in_a_row = 0
        """The paced ticks that it has missed since it last acted."""
        self.last_error: str | None = None

    def note(self, fault: Fault) -> None:
        self.timeouts += fault.kind == "timeout"
        self.last_error = fault.message
