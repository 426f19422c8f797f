"""The pace of a trial: when its ticks open and close, and which signals they carry."""

from collections import deque
from collections.abc import Iterable
from math import inf
from typing import Final, Literal

from trialyard._base.errors import UsageError
from trialyard._core.ticks import SentSignal

MANUAL: Final = "manual"
TickInterval = float | Literal["manual"] | None
"""Seconds, `MANUAL`, or None for as fast as possible."""


def checked_interval(interval: object) -> TickInterval:
    """Parse a tick interval, from a number or text. 0 and "none" mean as fast as possible."""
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
    raise UsageError(f'tick_interval is a number of seconds or "manual", not {interval!r:.80}.')


class Pace:
    """The schedule of one trial's ticks, and the signals that wait for the next."""

    __slots__ = (
        "_opened_at",
        "_queued",
        "_scheduled",
        "_signals",
        "asked",
        "interval",
        "is_active",
        "tick_interval",
    )

    def __init__(self, tick_interval: TickInterval) -> None:
        self.asked: deque[tuple[SentSignal, ...]] = deque()
        """The signals of each tick that has been asked for and has yet to open."""
        self.is_active = False
        """False while there is no interval and nothing waits, so the rules can skip the pace."""
        self._signals: list[SentSignal] = []
        self._queued: list[SentSignal] = []
        self._scheduled = self._opened_at = -inf  # the latest opening: planned, and actual
        self.tick_interval: TickInterval = None
        self.change(tick_interval, -inf)

    def change(self, tick_interval: TickInterval, latest_opening: float) -> None:
        if not self.tick_interval:
            self._scheduled = self._opened_at = latest_opening
        self.tick_interval = tick_interval
        self.interval = 0.0 if tick_interval is None or tick_interval == MANUAL else tick_interval
        """0 unless the trial runs on the clock."""
        self.is_active |= bool(tick_interval)

    def signal(self, signals: Iterable[SentSignal]) -> None:
        """Add signals to the next tick, which then opens without waiting."""
        self._signals += signals
        self.is_active = True

    def repeat(self, signals: Iterable[SentSignal]) -> None:
        """As `signal`, for those of a record: they go before any that were sent meanwhile."""
        self._signals[:0] = signals
        self.is_active = True

    def queue(self, signals: Iterable[SentSignal]) -> None:
        """Add signals to the next tick, without making it open any sooner."""
        self._queued += signals
        self.is_active = True

    def ask(self, signals: Iterable[SentSignal]) -> None:
        """Request one more tick, with these signals."""
        self.asked.append(tuple(signals))
        self.is_active = True

    @property
    def waiting_signals(self) -> int:
        return len(self._queued) + len(self._signals) + sum(map(len, self.asked))

    def pending(self) -> list[SentSignal]:
        """Return the signals that wait for a tick, in the order in which they will come."""
        return [*self._queued, *self._signals, *(each for tick in self.asked for each in tick)]

    @property
    def closes_at(self) -> float:
        """When the open tick closes. However late it opened, its actors get half an interval."""
        return max(self._scheduled + self.interval, self._opened_at + self.interval / 2)

    @property
    def opens_at(self) -> float:
        """When the next tick may open: -inf for at once, and inf for only when asked."""
        if self.asked or self._signals or not self.tick_interval:
            return -inf
        return self.closes_at if self.interval else inf

    def postpone(self, seconds: float, now: float) -> None:
        self._opened_at = min(self._opened_at + seconds, now)

    def open(self, now: float) -> tuple[SentSignal, ...]:
        """Open a tick and return its signals.

        The schedule restarts from now if the tick is early, or a whole interval late.
        """
        due = self._scheduled + self.interval
        self._scheduled = due if self.closes_at <= now < due + self.interval else now
        self._opened_at = now
        asked = self.asked.popleft() if self.asked else ()
        signals = (*self._queued, *self._signals, *asked)
        self._queued.clear()
        self._signals.clear()
        self.is_active = bool(self.tick_interval or self.asked)
        return signals
