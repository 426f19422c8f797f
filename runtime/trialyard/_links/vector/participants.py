"""An environment and a player behind `serve`, as a vector calls them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trialyard._base.faults import Fault
from trialyard._core.spec import ActorSpec, ParticipantSpec
from trialyard._links.vector import messages
from trialyard._links.vector.link import VectorLink
from trialyard._links.vector.stream import Pending, VectorStream
from trialyard._sessions.vector.environments import SECONDS_TO_BUILD
from trialyard._sessions.vector.players import PlayerKind
from trialyard._sessions.vector.row_players import RowAnswers
from trialyard._sessions.vector.steps import CheckedStep, Orders, VectorSeat
from trialyard._sessions.vector.turns import Answer, Turns
from trialyard._spaces.rows.arrays import Array
from trialyard._wire.link_pb2 import VectorCall, VectorOpening


def opening_of(seat: ParticipantSpec, actors: Sequence[ActorSpec], size: int) -> VectorOpening:
    """Describe an environment with all the actors, or an actor with those who share its player."""
    opening = VectorOpening(
        name=seat.name,
        implementation=seat.implementation,
        is_environment=not isinstance(seat, ActorSpec),
        size=size,
        config=seat.config,
        config_type=seat.config_type if seat.config else "",
        args=seat.args,
        reuse=seat.reuse,
        record_state=seat.record_state,
    )
    for actor in actors:
        opening.seats.add(
            name=actor.name,
            actor_class=actor.actor_class,
            observation_type=actor.observation_type,
            action_type=actor.action_type,
            observation_shape=actor.observation_shape,
            action_shape=actor.action_shape,
        )
    return opening


class RemoteEnvironment:
    """The `VectorEnvironment` of a service. A new stream means a new environment."""

    def __init__(
        self,
        link: VectorLink,
        seats: Sequence[VectorSeat],
        size: int,
        stacked: Callable[[], Collection[int]],
    ) -> None:
        """`stacked` gives the seats whose observations the opening asks for as arrays."""
        self._link = link
        self._seats = seats
        self._size = size
        self._list_stacked = stacked
        self._stacked: Collection[int] = ()
        self._is_built = False

    async def reset(self, rows: Array, seeds: Array) -> CheckedStep:
        # If other rows have trials, the call must fail on a lost stream, so that they restart.
        if not self._is_built or (len(rows) == self._size and not self._link.is_open):
            self._is_built = False
            await self._link.open()
            self._stacked = self._list_stacked()
        return await self._call(messages.reset_call(rows, seeds), len(rows))

    async def step(self, orders: Orders) -> CheckedStep:
        return await self._call(messages.orders_call(orders), self._size)

    async def close(self) -> None:
        await self._link.close()

    async def _call(self, call: VectorCall, count: int) -> CheckedStep:
        was_built, self._is_built = self._is_built, False
        step = await self._link.reply(
            self._link.send(call),
            "result",
            lambda result: messages.read_result(result, self._seats, count, self._stacked),
            0 if was_built else SECONDS_TO_BUILD,
        )
        self._is_built = True
        return step


class SentTurns(NamedTuple):
    """A call of a player that is on its way."""

    pending: Pending
    rows: int
    forgotten: dict[int, Fault]
    """The turns of trials that began on a stream which has been lost."""


class RemotePlayer:
    """The `Player` of a service. Its two flags are right only after `connect`."""

    def __init__(
        self, link: VectorLink, seat: VectorSeat, places: int, answers: RowAnswers
    ) -> None:
        self.link = link
        self.takes_plain = self.reads_only_masks = False
        self._seat = seat
        self._answers = answers
        self._stream: VectorStream | None = None
        self._loss: Fault | None = None
        self._is_known = np.zeros(places, bool)
        """By place, whether the service has had the seat's first turn on the present stream."""

    @property
    def is_ready(self) -> bool:
        return self.link.is_open and self.link.stream is self._stream

    async def connect(self) -> None:
        """Make it ready, or raise `KnownFault`."""
        await self.link.open()
        if self.link.stream is not self._stream:
            self._loss = self._stream.loss if self._stream else None
            self._stream = self.link.stream
            self._is_known[:] = False
            self.takes_plain = self.link.kind is not PlayerKind.VECTOR
            self.reads_only_masks = self.link.kind is PlayerKind.RANDOM

    async def act(self, turns: Turns) -> Answer:
        return await self.answer_to(self.send(turns))

    def send(self, turns: Turns) -> SentTurns:
        """Start a call. A trial that began on an earlier stream fails, since its state is gone."""
        forgotten = {}
        if self._loss and (is_lost := ~(turns.first | self._is_known[turns.places])).any():
            forgotten = dict.fromkeys(is_lost.nonzero()[0].tolist(), self._loss)
            turns = replace(turns, first=turns.first | is_lost)
        if self._loss:
            self._is_known[turns.places] = True
        pending = self.link.send(messages.turns_call(turns, self._seat))
        return SentTurns(pending, len(turns.places), forgotten)

    async def answer_to(self, sent: SentTurns) -> Answer:
        answer = await self.link.reply(
            sent.pending,
            "answer",
            lambda answer: messages.read_answer(answer, self._seat, sent.rows, self._answers),
        )
        answer.failures |= sent.forgotten
        return answer

    async def close(self) -> None:
        await self.link.close()
