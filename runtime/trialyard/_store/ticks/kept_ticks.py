"""`KeptTicks`: a trial's ticks in memory, in a form that costs the garbage collector nothing."""

from collections.abc import Iterator
from dataclasses import fields

from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import ObservationSet, Reward, Tick
from trialyard._store.decoding import Types
from trialyard._store.history import History
from trialyard._store.outlines import TickOutline, column_starts, outline

_REWARD_WIDTH = len(fields(Reward))


class KeptTicks:
    """Complete ticks. A usual one is kept as its outline, followed by the rest of its fields.

    A `Tick` is about ten objects, and the collector's visits to those took a fifth of a run.
    """

    def __init__(self, spec: TrialSpec) -> None:
        self._spec = spec
        self._ticks: list[Tick | TickOutline] = []
        self._are_all_usual = True

    def add(self, tick: Tick, _state: object = None) -> None:
        seen = tick.observations
        if seen and not tick.has_rare_parts():
            items = outline(tick)
            items += tick.statuses
            items += tick.opened_at, tick.state, seen.acting, seen.final
            for reward in tick.rewards:
                if reward.tick != tick.number:
                    break
                items += (  # in less than half the time of `attrgetter`
                    reward.sender,
                    reward.tick,
                    reward.value,
                    reward.confidence,
                    reward.user_data,
                    reward.target,
                    reward.receivers,
                    reward.part,
                )
            else:
                self._ticks.append(tuple(items))
                return
        self._ticks.append(tick)
        self._are_all_usual = False

    def history(self) -> History:
        return History(self._spec, Types(), self._whole, self._unusual, outlines=self._outlines)

    def _whole(self) -> Iterator[Tick]:
        for kept in self._ticks.copy():
            yield kept if isinstance(kept, Tick) else _restored(kept, len(self._spec.actors))

    def _unusual(self) -> list[Tick]:
        return [kept for kept in self._ticks if isinstance(kept, Tick)]

    def _outlines(self) -> list[TickOutline]:
        return self._ticks.copy() if self._are_all_usual else []  # type: ignore[return-value]


def _restored(kept: TickOutline, actors: int) -> Tick:
    payloads, actions, infos, earned, statuses = column_starts(actors)
    rest, width = statuses + actors, _REWARD_WIDTH
    number, stepped, extras, _ = kept[:payloads]
    tick = Tick(number, actors)
    tick.opened_at, tick.state, acting, final = kept[rest : rest + 4]
    tick.observations = ObservationSet([*kept[payloads:actions]], acting, extras, final)
    tick.stepped, tick.actions = stepped, [*kept[actions:infos]]
    tick.statuses = [*kept[statuses:rest]]
    given = {who: info for who, info in enumerate(kept[infos:earned]) if info is not None}
    tick.action_info = given or None
    tick.rewards = [Reward(*kept[at : at + width]) for at in range(rest + 4, len(kept), width)]
    return tick
