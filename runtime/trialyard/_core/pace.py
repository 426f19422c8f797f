"""When ticks open and close, and which signals they carry."""

from collections import deque
from collections.abc import Iterable
from math import inf
from typing import Final, Literal

from trialyard._base.errors import UsageError
from trialyard._core.ticks import SentSignal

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
    raise UsageError(f'tick_interval is a number of seconds or "manual", not {interval!r:.80}.')


class Pace:
    __slots__ = (
        "_enclosed",
        "_opened_at",
        "_scheduled",
        "_signals",
        "asked",
        "engaged",
        "interval",
        "tick_interval",
    )

    def __init__(self, tick_interval: TickInterval) -> None:
        self.asked: deque[tuple[SentSignal, ...]] = deque()
        """Each tick that has been asked for and has yet to open, as its own signals."""
        self.engaged = False
        """False while the trial has no pace and nothing waits. It need not consult this then."""
        self._signals: list[SentSignal] = []
        self._enclosed: list[SentSignal] = []
        self._scheduled = self._opened_at = -inf  # of the latest tick: as meant, and in fact
        self.tick_interval: TickInterval = None
        self.change(tick_interval, -inf)

    def change(self, tick_interval: TickInterval, latest_opening: float) -> None:
        if not self.tick_interval:
            self._scheduled = self._opened_at = latest_opening
        self.tick_interval = tick_interval
        self.interval = 0.0 if tick_interval is None or tick_interval == MANUAL else tick_interval
        """0 unless the trial runs on the clock."""
        self.engaged |= bool(tick_interval)

    def signal(self, signals: Iterable[SentSignal]) -> None:
        self._signals += signals
        self.engaged = True

    def enclose(self, signals: Iterable[SentSignal]) -> None:
        """Signals that belong to the next tick, and so do not hurry it."""
        self._enclosed += signals
        self.engaged = True

    def ask(self, signals: Iterable[SentSignal]) -> None:
        self.asked.append(tuple(signals))
        self.engaged = True

    @property
    def waiting_signals(self) -> int:
        return len(self._enclosed) + len(self._signals) + sum(map(len, self.asked))

    @property
    def closes_at(self) -> float:
        """However late a tick opened, its actors have half an interval."""
        return max(self._scheduled + self.interval, self._opened_at + self.interval / 2)

    @property
    def opens_at(self) -> float:
        if self.asked or self._signals or not self.tick_interval:
            return -inf
        return self.closes_at if self.interval else inf

    def postpone(self, seconds: float, now: float) -> None:
        self._opened_at = min(self._opened_at + seconds, now)

    def open(self, now: float) -> tuple[SentSignal, ...]:
        """Gives the tick's signals. The schedule restarts if it is early, or an interval late."""
        due = self._scheduled + self.interval
        self._scheduled = due if self.closes_at <= now < due + self.interval else now
        self._opened_at = now
        asked = self.asked.popleft() if self.asked else ()
        signals = (*self._enclosed, *self._signals, *asked)
        self._enclosed.clear()
        self._signals.clear()
        self.engaged = bool(self.tick_interval or self.asked)
        return signals
