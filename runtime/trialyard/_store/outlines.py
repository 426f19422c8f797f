"""Tick outlines: what transitions need of a tick, undecoded, in one flat tuple.

An outline has the tick's number, whether it was stepped, and its extras and attributions by
actor, or None. Then come four columns with an entry for each actor: observations, actions, action
info and total rewards. Python's garbage collector stops tracking a tuple that holds no container,
so many outlines cost it nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from trialyard._core.ticks import DEFAULT, Dismissal, Extras, Reward, Tick
from trialyard._store.history import Chooser, History, chooser, observed, rewards_for

TickOutline = tuple[Any, ...]
NUMBER, STEPPED, EXTRAS, ATTRIBUTIONS, _COLUMNS = range(5)

_MOST_KEPT_BYTES = 16 * 2**20
_SEAT_BYTES = 400  # roughly what Python's objects take for one seat of one tick


class Attribution(NamedTuple):
    """What an actor's reward was for, and who chose its action.

    Few ticks have either. They share one place, so that a row makes one check.
    """

    parts: dict[str, float]
    chosen_by: Chooser
    proposal: bytes | None


def column_starts(actors: int) -> list[int]:
    """Where the four columns start, and where the last one ends."""
    return [_COLUMNS + column * actors for column in range(5)]


def outline(
    tick: Tick, late: Sequence[Reward] = (), dismissed: Sequence[Dismissal] = ()
) -> list[Any]:
    """The items of a tick's outline."""
    number, seen, rewards = tick.number, tick.observations, tick.rewards
    extras: dict[int, Extras] | None
    if seen is None or dismissed or tick.dismissals:
        payloads, extras = observed(tick, dismissed)
    else:
        payloads, extras = seen.payloads, seen.extras
    if late or len(rewards) > 2:  # a sum of two is the same in either order
        rewards = rewards_for(tick, late)
    actors = len(payloads)
    earned, attributions = [0.0] * actors, None
    if tick.corrections or DEFAULT in tick.statuses:
        attributions = _attributions(tick, rewards)
    for reward in rewards:
        if reward.tick == number:
            for who in reward.receivers:
                earned[who] += reward.value * reward.confidence
            if reward.part and attributions is None:
                attributions = _attributions(tick, rewards)
    infos: list[bytes | None] = [None] * actors
    if info := tick.action_info:
        for who, data in info.items():
            infos[who] = data
    return [number, tick.stepped, extras, attributions, *payloads, *tick.actions, *infos, *earned]


def _attributions(tick: Tick, rewards: Iterable[Reward]) -> dict[int, Attribution]:
    parts: dict[int, dict[str, float]] = {}
    for reward in rewards:
        if reward.part and reward.tick == tick.number:
            for who in reward.receivers:
                own = parts.setdefault(who, {})
                own[reward.part] = own.get(reward.part, 0.0) + reward.value * reward.confidence
    proposals = tick.corrections or {}
    return {
        who: Attribution(parts.get(who, {}), chooser(tick, who), proposals.get(who))
        for who, status in enumerate(tick.statuses)
        if who in parts or who in proposals or status == DEFAULT
    }


def outlines(history: History) -> Iterable[TickOutline]:
    return history.outlines() or (tuple(outline(*placed)) for placed in history.placed())


class LatestOutlines:
    """The outlines of the short trial that was read last, so that its seats share one pass."""

    def __init__(self) -> None:
        self._latest: tuple[object, list[TickOutline]] = None, []

    def of(self, history: History, source: object) -> Iterable[TickOutline]:
        """`source` stands for the ticks of an ended trial, which never change."""
        known, ticks = self._latest
        return ticks if known is source else history.outlines() or self._read(history, source)

    def _read(self, history: History, source: object) -> Iterator[TickOutline]:
        actors, unread = len(history.spec.actors), iter(outlines(history))
        payloads = slice(_COLUMNS, column_starts(actors)[3])
        ticks, size = [], 0
        for tick in unread:
            yield tick
            ticks.append(tick)
            size += _SEAT_BYTES * actors + sum(map(len, filter(None, tick[payloads])))
            for extras in (tick[EXTRAS] or {}).values():
                size += len(extras.info or b"") + len(extras.choices or b"")
            for each in (tick[ATTRIBUTIONS] or {}).values():
                size += _SEAT_BYTES * (1 + len(each.parts)) + len(each.proposal or b"")
            if size > _MOST_KEPT_BYTES:
                ticks.clear()
                yield from unread
                return
        self._latest = source, ticks
