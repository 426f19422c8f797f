"""A rate limiter."""

from math import inf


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
