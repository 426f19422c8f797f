"""The players that take rows one by one: `random`, and batched policies."""

from collections.abc import Callable, Mapping, Sequence
from itertools import repeat
from random import Random
from typing import Any

import numpy as np

from trialyard._base.errors import UsageError
from trialyard._base.faults import Fault, KnownFault
from trialyard._base.limits import Limits
from trialyard._base.tracebacks import fault_of
from trialyard._sessions.actor import action_encoder
from trialyard._sessions.batching import one_each
from trialyard._sessions.policy import Policy
from trialyard._sessions.random_actor import RandomActions
from trialyard._sessions.seat_driver import has_info
from trialyard._sessions.session import encode_info
from trialyard._sessions.vector.calls import Caller
from trialyard._sessions.vector.steps import Shown, VectorSeat
from trialyard._sessions.vector.turns import Answer, SentAction, Turns
from trialyard._spaces.own_values import Own, decode_own
from trialyard._spaces.rows.arrays import Arrays, joined, layout, objects, some, spread
from trialyard._spaces.rows.forms import stacked
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.values import decode_info

_NOTHING = Shown(None, {}, {})
_Chosen = tuple[Any, Mapping[str, Any] | None] | Fault
"""One row's action and info, or why it has none."""


class RowAnswers:
    """Turns single actions into an `Answer`, by way of the bytes that a session would send."""

    def __init__(self, seat: VectorSeat, own_spaces: Own | None, limits: Limits) -> None:
        self._space = seat.action
        self._encode = action_encoder(seat.action.space, bool(own_spaces), limits)
        self._limits = limits

    def __call__(self, chosen: Sequence[_Chosen]) -> Answer:
        return self.of_sent(list(map(self._sent, chosen)))

    def of_sent(self, sent: Sequence[SentAction | Fault]) -> Answer:
        """Raises one of `DECODE_ERRORS` for bytes that no session would send."""
        answer = Answer(None)
        exact: list[SentAction] = [(b"", None)] * len(sent)
        actions: dict[int, Arrays] = {}
        infos: dict[int, Mapping[str, Any]] = {}
        for row, each in enumerate(sent):
            if isinstance(each, Fault):
                answer.failures[row] = each
                continue
            payload, info = exact[row] = each
            try:
                actions[row] = self._row(payload, next(iter(actions.values()), None))
            except ShapeError as error:
                answer.refusals[row] = str(error)
            except UsageError as error:
                answer.failures[row] = fault_of(error)
            if info:
                infos[row] = decode_info(info)
        answer.exact, answer.info = exact, _columns(infos, len(sent))
        if actions:
            answer.actions = spread(joined([*actions.values()]), np.array([*actions]), len(sent))
        return answer

    def _sent(self, chosen: _Chosen) -> SentAction | Fault:
        if isinstance(chosen, Fault):
            return chosen
        action, info = chosen
        try:
            payload = b"" if action is None else self._encode(action)
            return payload, None if info is None else encode_info(info, self._limits)
        except UsageError as error:
            return fault_of(error)

    def _row(self, payload: bytes, first: Arrays) -> Arrays:
        space = self._space
        if not space.is_numeric:  # the hosted environment checks it
            return objects([decode_own(payload)])
        row = space.action_row(space.space.decode(payload))
        if first is not None and layout(row) != layout(first):
            raise ShapeError("", "it has another shape or dtype than the seat's other actions.")
        return row


def _columns(infos: Mapping[int, Mapping[str, Any]], count: int) -> Arrays:
    """Stack the values of each key, with zeros for the rows that lack it."""
    columns = {}
    for key in dict.fromkeys(key for info in infos.values() for key in info):
        values = {row: info[key] for row, info in infos.items() if key in info}
        columns[key] = spread(stacked(None, [*values.values()]), np.array([*values]), count)
    return columns or None


class RandomPlayer:
    """The `Player` of `random`. Each seat draws what it would draw in a session."""

    takes_plain = reads_only_masks = True

    def __init__(self, seat: VectorSeat, own_spaces: Own | None, limits: Limits) -> None:
        self._actions = RandomActions(seat.name, seat.action.space, own_spaces)
        self._answers = RowAnswers(seat, own_spaces, limits)
        self._generators: dict[int, Random] = {}

    async def act(self, turns: Turns) -> Answer:
        generators, numbers = self._generators, self._actions.numbers
        if some(turns.first):
            new, seeds = turns.places[turns.first].tolist(), turns.seeds()[turns.first].tolist()
            generators.update(zip(new, map(Random, seeds), strict=True))
        rngs = list(map(generators.__getitem__, turns.places.tolist()))
        if numbers and turns.shown is None:
            places = map(Random.randrange, rngs, repeat(numbers.stop - numbers.start))
            return Answer(np.array([numbers.start + place for place in places], np.int64))
        shown = turns.shown or [_NOTHING] * len(rngs)
        if numbers:
            drawn = [self._actions.draw(*each, rng) for each, rng in zip(shown, rngs, strict=True)]
            return Answer(np.array(drawn, np.int64))
        return self._answers(list(map(self._draw, shown, rngs)))

    async def close(self) -> None:
        self._generators.clear()

    def _draw(self, shown: Shown, rng: Random) -> _Chosen:
        try:
            return self._actions.draw(*shown, rng), None
        except Exception as error:  # a custom space runs code of its own
            return fault_of(error)


class BatchedPlayer:
    """The `Player` of a batched policy that takes no sessions."""

    takes_plain, reads_only_masks = True, False

    def __init__(
        self, policy: Policy[..., Any], seat: VectorSeat, answers: RowAnswers, caller: Caller
    ) -> None:
        assert policy._batcher is not None
        self._decide: Callable[..., Any] = policy._decide
        self._size = policy._batcher.size
        self._seat = seat
        self._answers = answers
        self._caller = caller

    async def act(self, turns: Turns) -> Answer:
        assert turns.shown is not None
        space, chosen = self._seat.observation.space, list[_Chosen]()
        seen = [space.decode(space.encode(each.observation)) for each in turns.shown]
        for start in range(0, len(seen), self._size):
            batch = seen[start : start + self._size]
            count = len(batch)
            try:
                returned = one_each(await self._caller.call(self._decide, batch, None), count)
                chosen += map(self._split, returned)
            except Exception as error:
                if isinstance(error, KnownFault):
                    await self._caller.finish()  # its thread may be stuck
                chosen += [fault_of(error)] * count
        return self._answers(chosen)

    async def close(self) -> None:
        await self._caller.finish()

    def _split(self, returned: Any) -> _Chosen:
        space = self._seat.action.space
        if returned is None and space.message_type:
            return fault_of(UsageError(f"Expected a {space.name}, but got None."))
        return returned if has_info(space, returned) else (returned, None)
