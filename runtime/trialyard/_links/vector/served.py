"""An environment and a player on the service that hosts them, built from an opening."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial

from trialyard._base.errors import UsageError
from trialyard._base.faults import Fault
from trialyard._base.settings import Settings
from trialyard._hosted.adapter import Adapter
from trialyard._hosted.vector.environments import (
    Needs,
    environment_for,
    seeds_itself,
    why_not_environment,
)
from trialyard._links.vector import messages
from trialyard._sessions.catalog import Catalog, Implementation, check_types
from trialyard._sessions.vector.calls import CallDeadline, caller_for
from trialyard._sessions.vector.players import kind_of, player_for, why_not_player
from trialyard._sessions.vector.policies import FetchVersion
from trialyard._sessions.vector.seat_seeds import SeatSeeds
from trialyard._sessions.vector.steps import CheckedStep, VectorSeat, vector_seat
from trialyard._sessions.vector.turns import Turns
from trialyard._wire.link_pb2 import VectorCall, VectorOpening, VectorReply

Work = Callable[[], Awaitable[tuple[VectorReply, Mapping[int, Fault]]]]
"""Plays a call, and gives its reply with the rows that failed. Raises `KnownFault`."""


class ServedParticipant(ABC):
    """One participant of a vector, on its service."""

    kind = ""
    """The name of a player's `PlayerKind`, for `VectorReply.opened`. Empty for an environment."""

    def read(self, call: VectorCall) -> Work:
        """Check a call, and return the work of playing it. Raises `PeerError`."""
        return messages.checked(self._read, call)

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    def _read(self, call: VectorCall) -> Work: ...


async def open_participant(
    opening: VectorOpening, catalog: Catalog, settings: Settings, fetch: FetchVersion
) -> ServedParticipant:
    """Build the participant that an opening names. A `UsageError` says why it cannot play."""
    limits = settings.limits
    if opening.size > limits.trials.value:
        raise UsageError(f"its service plays at most {limits.trials} rows.")
    if len(opening.seats) > limits.actors.value:
        raise UsageError(f"its service seats at most {limits.actors} actors.")
    if not opening.seconds >= 0 or not (opening.seats or opening.is_environment):
        raise UsageError("its opening is malformed.")
    seats = [_seat(each, catalog) for each in opening.seats]
    if not opening.is_environment:
        return _ServedPlayer(opening, catalog, settings, seats, fetch)
    implementation = await _environment(opening, catalog.environment(opening.implementation))
    return _ServedEnvironment(opening, implementation, settings, seats)


def _seat(seat: VectorOpening.Seat, catalog: Catalog) -> VectorSeat:
    spaces = catalog.spaces(seat.actor_class)
    check_types((seat.observation_type, seat.action_type), (spaces.observation, spaces.action))
    observation = spaces.observation.with_shape(seat.observation_shape)
    action = spaces.action.with_shape(seat.action_shape)
    try:
        return vector_seat(seat.name, seat.actor_class, observation, action)
    except (ValueError, TypeError, ArithmeticError, RecursionError):
        raise UsageError(f'the spaces of "{seat.name}" are malformed.') from None


async def _environment(opening: VectorOpening, implementation: Implementation) -> Implementation:
    """Check an environment, and give an adapter the settings of the trial."""
    check_types([opening.config_type], [implementation.config_space])
    implementation.config_from(_config(opening), implementation.config_space)
    if isinstance(adapter := implementation.run, Adapter):
        adapter.check_args(opening.args)
        await asyncio.to_thread(adapter.outline)
        adapter = adapter.for_trials(reuse=opening.reuse, record_state=opening.record_state)
        if seeds_itself(adapter) and not opening.may_seed_itself:
            raise UsageError(
                "it is another library's vector, which seeds itself, and the record must say so. "
                f"Name it as {adapter.recipe.target} on both sides."
            )
        implementation = replace(implementation, run=adapter)
    if reason := why_not_environment(implementation):
        raise UsageError(reason)
    return implementation


def _config(opening: VectorOpening) -> bytes | None:
    return opening.config if opening.HasField("config") else None


def _deadline(opening: VectorOpening) -> CallDeadline:
    return CallDeadline(opening.seconds, Fault("timeout", opening.late))


class _ServedEnvironment(ServedParticipant):
    """A vector class, or a hosted environment."""

    def __init__(
        self,
        opening: VectorOpening,
        implementation: Implementation,
        settings: Settings,
        seats: list[VectorSeat],
    ) -> None:
        self._seats = seats
        self._size = opening.size
        needs = Needs(frozenset(opening.stacked), opening.is_exact)
        self._environment = environment_for(
            implementation,
            settings,
            opening.size,
            _config(opening),
            seats,
            deadline=_deadline(opening),
            needs=lambda: needs,
        )

    def _read(self, call: VectorCall) -> Work:
        environment = self._environment
        if call.HasField("reset"):
            rows, seeds = messages.read_reset(call.reset, self._size)
            return partial(self._play, partial(environment.reset, rows, seeds))
        if not (call.HasField("orders") and environment.is_built):
            raise ValueError("a reset was due")
        orders = messages.read_orders(call.orders, self._seats, self._size)
        return partial(self._play, partial(environment.step, orders))

    async def close(self) -> None:
        await self._environment.close()

    async def _play(
        self, call: Callable[[], Awaitable[CheckedStep]]
    ) -> tuple[VectorReply, Mapping[int, Fault]]:
        step = await call()
        return messages.result_reply(step, self._seats), step.failures


class _ServedPlayer(ServedParticipant):
    """A vector policy, a batched one or `random`."""

    def __init__(
        self,
        opening: VectorOpening,
        catalog: Catalog,
        settings: Settings,
        seats: list[VectorSeat],
        fetch: FetchVersion,
    ) -> None:
        self._seat, limits = seats[0], settings.limits
        implementation = catalog.actor(opening.implementation, self._seat.actor_class)
        if reason := why_not_player(implementation):
            raise UsageError(reason)
        config_space = implementation.config_space or catalog.spaces(self._seat.actor_class).config
        check_types([opening.config_type], [config_space])
        self._kind = kind_of(implementation)
        self.kind = self._kind.name
        self._places = len(seats) * opening.size
        self._seeds = SeatSeeds([seat.name for seat in seats], opening.size, opening.sample)
        deadline = _deadline(opening)
        self._player = player_for(
            implementation,
            self._seat,
            places=self._places,
            config=implementation.config_from(_config(opening), config_space),
            own_spaces=None,
            caller=caller_for(implementation.name, limits, deadline, implementation.blocking),
            fetch=fetch,
            limits=limits,
        )

    def _read(self, call: VectorCall) -> Work:
        if not call.HasField("turns"):
            raise ValueError("turns were due")
        turns = messages.read_turns(call.turns, self._seat, self._places, self._kind, self._seeds)
        return partial(self._play, turns)

    async def close(self) -> None:
        await self._player.close()

    async def _play(self, turns: Turns) -> tuple[VectorReply, Mapping[int, Fault]]:
        answer = await self._player.act(turns)
        return messages.answer_reply(answer), answer.failures
