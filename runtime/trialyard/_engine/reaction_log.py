"""The reaction log of a live trial: its latest ticks with signals, and what the actors did."""

import asyncio
from collections import OrderedDict
from typing import Any

from trialyard._base.limits import Limits
from trialyard._core.outcomes import TrialState
from trialyard._core.rules import Rules
from trialyard._core.ticks import Tick
from trialyard._store.decoding import Types
from trialyard._store.history import History, TickRecord


class ReactionLog:
    """A bounded log of the ticks that carried signals, and futures for ticks that are awaited."""

    def __init__(self, rules: Rules, limits: Limits) -> None:
        self._limits = limits
        self.history = History(rules.spec, Types(), tuple)
        self._rules = rules
        self._awaited: dict[int, asyncio.Future[TickRecord | None]] = {}
        self._reactions: OrderedDict[int, Tick] = OrderedDict()
        self._size = 0

    def expect(self, number: int) -> asyncio.Future[TickRecord | None]:
        """Return a future for a tick that is not complete. It gives None if that never opens."""
        if number not in self._awaited:
            self._awaited[number] = asyncio.get_running_loop().create_future()
        return self._awaited[number]

    def reactions(self) -> list[dict[str, Any]]:
        return [self.history.record_of(tick).reaction() for tick in self._reactions.values()]

    def add(self, tick: Tick, state: TrialState) -> None:
        """Take a tick that is complete. This is a `TickSink`."""
        if tick.signals:
            self._log(tick)
        for reward in tick.rewards:
            if (rewarded := self._reactions.get(reward.tick)) is not None:
                rewarded.rewards.append(reward)
        if tick.opened_at and (future := self._awaited.pop(tick.number, None)):
            leaving = [each for each in self._rules.dismissals if each.tick == tick.number]
            future.set_result(self.history.record_of(tick, dismissed=leaving))
        while state is TrialState.ENDED and self._awaited:
            self._awaited.popitem()[1].set_result(None)

    def _log(self, tick: Tick) -> None:
        kept = self._reactions[tick.number] = Tick(tick.number, len(tick.actions))
        kept.signals, kept.actions = tick.signals, tick.actions
        self._size += _size(kept)
        most_bytes, most = self._limits.reaction_bytes.value, self._limits.reactions.value
        while len(self._reactions) > (1 if self._size > most_bytes else most):
            self._size -= _size(self._reactions.popitem(last=False)[1])


def _size(tick: Tick) -> int:
    signals = sum(
        len(each.text) + len(each.source) + len(each.data or b"") for each in tick.signals
    )
    return signals + sum(len(action or b"") for action in tick.actions)
