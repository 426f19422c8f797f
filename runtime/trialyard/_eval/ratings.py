"""Ratings from the results of games, whatever their order."""

import math
from collections.abc import Iterable, Mapping

_SMALLEST_STEP = 0.5
_STEP_GROWTH = 0.1


def comparison_weight(sides: int) -> float:
    """How many games of two sides one comparison within a game of so many is worth.

    A game's comparisons all come from one order of finishing. Between equals, the variance of a
    side's points is (sides + 1) / 3 times that of as many independent games.
    """
    return 3 / (sides + 1)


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
