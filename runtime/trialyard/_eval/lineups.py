"""Who plays whom in a tournament, and on which side."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, permutations
from math import comb

MOST_GROUPS = 64
"""With more ways than this to choose a game's entrants, it is enough that every two meet."""

EntrantGroup = tuple[str, ...]
"""The entrants of a game, by label: one for each side, in no particular order."""
Lineup = tuple[str, ...]
"""The entrant on each side of a game."""


def groups_of(
    labels: Sequence[str], sides: int, earlier: Iterable[EntrantGroup] = ()
) -> list[EntrantGroup]:
    """The groups that play: those that a resumed tournament has, then any that it lacks."""
    groups = dict.fromkeys(earlier)
    count = len(labels)
    if count < sides:  # each takes several sides, and has its turn at taking the most
        needed = [
            tuple(labels[(first + side) % count] for side in range(sides)) for first in range(count)
        ]
    elif sides == 2 or comb(count, sides) <= MOST_GROUPS:
        needed = list(combinations(labels, sides))
    else:
        needed = list(_covering(labels, sides, list(groups)))
    return list(groups | dict.fromkeys(needed))


def lineups_of(labels: Sequence[str], groups: Sequence[EntrantGroup]) -> list[Lineup]:
    """Every group in each of its rotations."""
    if (sides := len(groups[0])) == 2:
        return list(permutations(labels, 2))
    orders = _rotations(sides)
    lineups = (tuple(group[index] for index in order) for group in groups for order in orders)
    return list(dict.fromkeys(lineups))


def label_of(lineup: Iterable[str]) -> str:
    return " vs ".join(lineup)


def _rotations(sides: int) -> list[list[int]]:
    """A Williams design: each player has each side, and follows each other, equally often.

    Plain rotation would always seat a player after the same rival, which matters in turn order.
    """
    first = [(step + 1) // 2 if step % 2 else -(step // 2) for step in range(sides)]
    orders = [[(index + shift) % sides for index in first] for shift in range(sides)]
    return orders + [order[::-1] for order in orders] if sides % 2 else orders


def _covering(
    labels: Sequence[str], sides: int, earlier: Sequence[EntrantGroup]
) -> Iterator[EntrantGroup]:
    """Further groups until every two entrants have met, with about as many for each entrant."""
    unmet = {label: set(labels) - {label} for label in labels}
    played: Counter[str] = Counter()

    def note(group: Sequence[str]) -> None:
        played.update(set(group))
        for label in group:
            unmet[label].difference_update(group)

    def best_addition(group: Sequence[str]) -> str:
        others = (label for label in labels if label not in group)
        return max(others, key=lambda it: (len(unmet[it].intersection(group)), -played[it]))

    for each in earlier:
        note(each)
    while any(unmet.values()):
        group = [max(labels, key=lambda label: len(unmet[label]))]
        while len(group) < sides:
            group.append(best_addition(group))
        note(group)
        yield tuple(group)
