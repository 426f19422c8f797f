"""When the ticks of a trial that runs on the clock open and close."""

from math import inf
from typing import Final, Literal

from trialyard._core.errors import UsageError

MANUAL: Final = "manual"
TickInterval = float | Literal["manual"] | None
"""Seconds, `MANUAL`, or None for as fast as possible."""

LATE_TICKS_BEFORE_WARNING: Final = 3


def checked_interval(interval: object) -> TickInterval:
    """Takes seconds as text too. 0 and "none" mean as fast as possible."""
    word = interval.strip().lower() if isinstance(interval, str) else interval
    if word == MANUAL:
        return MANUAL
    if word in (None, "none", "null"):
        return None
    try:
        if (
            isinstance(word, int | float | str)
            and not isinstance(word, bool)
            and 0 <= float(word) < inf
        ):
            return float(word) or None
    except (ValueError, OverflowError):
        pass
    raise UsageError(f'tick_interval is a number of seconds or "manual", not {interval!r}.')


class Pace:
    __slots__ = ("asked", "interval", "late_streaks", "manual", "scheduled")

    def __init__(self) -> None:
        self.interval = 0.0
        self.manual = False
        self.scheduled = -inf
        """When the latest tick was meant to open."""
        self.asked = 0
        """Ticks that have been asked for, and have yet to open."""
        self.late_streaks: dict[int, int] = {}
        """By actor: the ticks that it has missed since it last acted."""

    def change(self, interval: TickInterval) -> None:
        self.manual = interval == MANUAL
        self.interval = 0.0 if interval is None or interval == MANUAL else interval

    @property
    def next_at(self) -> float:
        """When the open tick closes, and when the next is due."""
        return inf if self.manual else self.scheduled + self.interval

    def open(self, now: float) -> None:
        """Keep to the schedule, unless the tick is early or so late that actors would lose out."""
        self.asked = max(self.asked - 1, 0)
        on_time = 0 <= now - self.next_at <= self.interval / 2
        self.scheduled = self.next_at if on_time else now
