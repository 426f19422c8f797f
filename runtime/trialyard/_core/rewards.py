"""How the rewards of one actor and tick become one."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from trialyard._core.ticks import Reward

_tick = attrgetter("tick")


def by_tick(rewards: Sequence[Reward]) -> Sequence[Sequence[Reward]]:
    """The sources of each rewarded tick, in tick order and then in order of arrival."""
    return [list(sources) for _, sources in groupby(sorted(rewards, key=_tick), _tick)]


def total(sources: Iterable[Reward]) -> float:
    worth = 0.0
    for source in sources:
        worth += source.value * source.confidence
    return worth


def weighted_mean(sources: Iterable[Reward]) -> float:
    trusted = [source for source in sources if source.confidence > 0]
    return total(trusted) / sum(source.confidence for source in trusted) if trusted else 0.0
