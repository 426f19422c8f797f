"""Rewards: the ledger of a trial, and how those of one actor and tick are merged."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Final

from trialyard._base.limits import PART_CHARACTERS
from trialyard._core.ticks import Reward

COACH_PART: Final = "coach"
"""The part of every reward from a coach, and of no other. It is in no return."""

_tick = attrgetter("tick")


class Ledger:
    """The returns of a trial's actors, and the rewards that wait to be delivered to them."""

    __slots__ = ("_pending", "parts", "returns")

    def __init__(self, actors: int) -> None:
        self.returns = [0.0] * actors
        self.parts: dict[str, dict[int, float]] = {}
        """The share of the returns that each named part has, by the actors that it reached."""
        self._pending: list[list[Reward] | None] = [[] for _ in range(actors)]

    def add(self, reward: Reward, worth: float) -> None:
        if reward.part:
            if reward.part == COACH_PART:
                worth = 0.0
            else:
                totals = self.parts.setdefault(reward.part, {})
                for actor in reward.receivers:
                    totals[actor] = totals.get(actor, 0.0) + worth
        for actor in reward.receivers:
            self.returns[actor] += worth
            pending = self._pending[actor]
            if pending is not None:
                pending.append(reward)

    def take(self, actor: int) -> Sequence[Reward]:
        pending = self._pending[actor]
        if not pending:
            return ()
        self._pending[actor] = []
        return pending

    def take_before(self, actor: int, tick: int) -> Sequence[Reward]:
        pending = self._pending[actor]
        if not pending:
            return ()
        self._pending[actor] = [reward for reward in pending if reward.tick >= tick]
        return [reward for reward in pending if reward.tick < tick]

    def close(self, actor: int) -> None:
        """Stop delivering to this actor. Its rewards still count toward its return."""
        self._pending[actor] = None

    def reopen(self, actor: int) -> None:
        self._pending[actor] = []


class CoachedLedger(Ledger):
    """A ledger that also keeps, for each coach, the rewards of its seat. A coach has no return."""

    __slots__ = ("_coach_of",)

    def __init__(self, actors: int, coach_of: Mapping[int, int]) -> None:
        super().__init__(actors)
        self._coach_of = coach_of
        self._pending += ([] for _ in coach_of)

    def add(self, reward: Reward, worth: float) -> None:
        super().add(reward, worth)
        for actor in reward.receivers:
            coach = self._coach_of.get(actor)
            if coach is not None and (pending := self._pending[coach]) is not None:
                pending.append(reward)


def is_part_name(text: str) -> bool:
    return len(text) <= PART_CHARACTERS and text.isprintable() and bool(text.strip())


def by_tick(rewards: Sequence[Reward]) -> Sequence[Sequence[Reward]]:
    """Group rewards by the tick that they are for: in tick order, then in order of arrival."""
    return [list(sources) for _, sources in groupby(sorted(rewards, key=_tick), _tick)]


def total(sources: Iterable[Reward]) -> float:
    """Return the sum of value x confidence, which returns and rankings use."""
    worth = 0.0
    for source in sources:
        worth += source.value * source.confidence
    return worth


def weighted_mean(sources: Iterable[Reward]) -> float:
    """Return the mean value, weighted by confidence, which is how Cogment merges rewards."""
    trusted = [source for source in sources if source.confidence > 0]
    return total(trusted) / sum(source.confidence for source in trusted) if trusted else 0.0
