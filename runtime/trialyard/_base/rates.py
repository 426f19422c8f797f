"""Rate limits: a limiter of our own, and the waits that HTTP servers ask for."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from math import inf
from time import time


class Rate:
    """A token bucket that holds one second's worth."""

    __slots__ = ("_left", "_per_second", "_taken_at")

    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._left = 0.0
        self._taken_at = -inf

    def take(self, count: int, now: float) -> bool:
        """Take `count` tokens and return True, or take none and return False."""
        left = min(self._left + (now - self._taken_at) * self._per_second, self._per_second)
        if count > left:
            return False
        self._left, self._taken_at = left - count, now
        return True


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a response's headers ask a client to wait, if they say."""
    from email.utils import parsedate_to_datetime  # slow to import, and seldom needed

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if (seconds := float(headers.get(name, "")) * unit) >= 0:
                return seconds
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time(), 0)
    return None
