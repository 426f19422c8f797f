"""Means with their intervals."""

import math
from collections.abc import Iterable
from functools import cache
from statistics import NormalDist

from trialyard._base.figures import finite

_CONFIDENCE = 0.95
_MANY_DEGREES = 2_000


class RunningMean:
    """The mean of independent values and its uncertainty, in constant memory.

    A figure is None if there are too few values for it, or if it is beyond a float.
    """

    __slots__ = ("_centre", "_squares", "_total", "count")

    def __init__(self, values: Iterable[float] = ()) -> None:
        self.count = 0
        self._total = self._centre = self._squares = 0.0
        for value in values:
            self.add(value)

    def add(self, value: float) -> None:
        self.count += 1
        self._total += value  # exact for whole numbers, which the running centre is not
        step = value - self._centre
        self._centre += step / self.count
        self._squares += step * (value - self._centre)

    @property
    def mean(self) -> float | None:
        return finite(self._total / self.count) if self.count else None

    @property
    def stderr(self) -> float | None:
        if self.count < 2 or finite(self._squares) is None:
            return None
        return math.sqrt(self._squares / (self.count * (self.count - 1)))

    @property
    def interval(self) -> tuple[float, float] | None:
        """The mean's 95% Student-t interval."""
        mean, stderr = self.mean, self.stderr
        if mean is None or stderr is None:
            return None
        margin = _critical_t(self.count - 1) * stderr
        return mean - margin, mean + margin


def pass_chances(samples: int, passes: int) -> list[float]:
    """For k from 1 to `samples`, the chance that k of the samples, drawn at random, have a pass.

    That is 1 - C(samples - passes, k) / C(samples, k), the unbiased estimate of pass@k.
    """
    chances, all_fail = [], 1.0
    for drawn in range(samples):
        all_fail *= max(samples - passes - drawn, 0) / (samples - drawn)
        chances.append(1 - all_fail if drawn else passes / samples)
    return chances


@cache
def _critical_t(degrees: int) -> float:
    if degrees > _MANY_DEGREES:  # the first correction to the normal is within 1e-6 from here on
        z = NormalDist().inv_cdf((1 + _CONFIDENCE) / 2)
        return z + (z**3 + z) / (4 * degrees)
    low, high = 0.0, math.pi / 2
    for _ in range(52):
        angle = (low + high) / 2
        low, high = (angle, high) if _t_mass(angle, degrees) < _CONFIDENCE else (low, angle)
    return math.sqrt(degrees) * math.tan(angle)


def _t_mass(angle: float, degrees: int) -> float:
    """P(|T| < t) for tan(angle) = t / sqrt(degrees), which is a finite series in the cosine."""
    odd, cosine = degrees % 2, math.cos(angle)
    term, series = cosine**odd, 0.0
    for power in range(odd, degrees - 1, 2):
        series += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    series *= math.sin(angle)
    return (angle + series) * 2 / math.pi if odd else series
