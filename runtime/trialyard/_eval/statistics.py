"""Means with their intervals, and ratings."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from statistics import NormalDist

_CONFIDENCE = 0.95
_MANY_DEGREES = 2_000
_SMALLEST_STEP = 0.5
_STEP_GROWTH = 0.1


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


def ratings(
    labels: Iterable[str], points: Mapping[tuple[str, str], float]
) -> dict[str, tuple[float, float]]:
    """OpenSkill's mu and sigma for each label, from the points that each took from each other.

    OpenSkill rates one game after another, so its answer depends on their order. Here each step
    takes the same share of every pairing's results, all rated from the same beliefs, so only the
    totals matter. Steps grow as the beliefs firm up, and there are about as many for any total.
    """
    from openskill.models import BradleyTerryFull

    # Skills do not drift within a tournament, so nothing is forgotten and no update is damped.
    model = BradleyTerryFull(tau=0.0, gamma=lambda *_: 1.0)
    beliefs = dict.fromkeys(labels, (model.mu, model.sigma))
    scored = {pair: count for pair, count in points.items() if count}
    most_games = max(sum(n for pair, n in scored.items() if label in pair) for label in beliefs)
    rated = 0.0
    while rated < most_games:
        step = min(max(_SMALLEST_STEP, _STEP_GROWTH * rated), most_games - rated)
        rated += step
        shifts = {label: [mu] for label, (mu, _) in beliefs.items()}
        precisions = {label: [sigma**-2] for label, (_, sigma) in beliefs.items()}
        for pair, count in scored.items():
            games = count * step / most_games
            teams = model.rate([[model.rating(*beliefs[label])] for label in pair])
            for label, (after,) in zip(pair, teams, strict=True):
                mu, sigma = beliefs[label]
                shifts[label].append(games * (after.mu - mu))
                precisions[label].append(games * (after.sigma**-2 - sigma**-2))
        beliefs = {
            label: (math.fsum(shifts[label]), math.fsum(precisions[label]) ** -0.5)
            for label in beliefs
        }
    return beliefs
