"""Means with their intervals."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist

_CONFIDENCE = 0.95
_MANY_DEGREES = 2_000


def mean_and_interval(values: Sequence[float]) -> tuple[float, tuple[float, float] | None]:
    """The mean, and its 95% Student-t interval if there are two values or more."""
    count = len(values)
    mean = sum(values) / count
    if count == 1:
        return mean, None
    error = math.dist(values, [mean] * count) / math.sqrt(count * (count - 1))
    margin = _critical_t(count - 1) * error
    return mean, (mean - margin, mean + margin)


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
