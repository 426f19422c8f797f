"""The participants of a vector that are behind `serve`: their links, and their squads."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any, TypeVar

from trialyard._base.faults import KnownFault
from trialyard._engine.vector.squads import Asked, Squad
from trialyard._engine.vector.state import RowState
from trialyard._links.vector.link import SharedStreams, VectorLink
from trialyard._links.vector.participants import RemotePlayer, SentTurns
from trialyard._sessions.vector.steps import VectorSeat
from trialyard._sessions.vector.turns import Answer
from trialyard._spaces.rows.arrays import Array

T = TypeVar("T")


class RemoteSquad(Squad):
    """Sends its call as a tick begins, so that its service works while the others are asked."""

    def __init__(
        self, player: RemotePlayer, seats: Sequence[int], size: int, sample: int, all_or_none: bool
    ) -> None:
        """With `all_or_none`, the failure of one trial stops the others."""
        super().__init__(player, seats, size, sample)
        self._remote = player
        self._all_or_none = all_or_none
        self._sent: SentTurns | None = None

    def begin(self, state: RowState, asked: Array) -> None:
        self._sent = None
        if not (calls := self._calls(state, asked)):
            return
        if self._remote.is_ready:
            self._sent = self._remote.send(self._turns(state, calls[0]))
        elif not self._remote.link.is_open:
            self._remote.link.start_waiting()

    async def _ask(self, state: RowState, call: Asked) -> Answer:
        sent, self._sent = self._sent, None
        if sent:
            return await self._remote.answer_to(sent)
        stream = self._remote.link.stream
        has_begun = any(state.has_acted[who][rows].any() for who, rows in call)
        if self._all_or_none and has_begun and stream and stream.loss:
            raise KnownFault(stream.loss)  # a service that came back could not save that trial
        await self._remote.connect()
        return await super()._ask(state, call)

    def _seeds_of(self, seats: Sequence[VectorSeat], by_row: Array, places: Array) -> Array:
        """Give the trials' seeds. The service derives the seats' own, if its player reads them."""
        return by_row.take(places % self._size)


class VectorLinks:
    """All the links of one vector."""

    def __init__(self) -> None:
        self.players: dict[int, VectorLink] = {}
        """By the first seat of each squad."""
        self.environment: VectorLink | None = None
        self.streams: SharedStreams = {}
        """The players' own. The environment is never called at the same time as they are."""
        self._are_new = True

    @property
    def is_draining(self) -> bool:
        """Whether a service is stopping, and waits for the trials under way."""
        return bool((self.players or self.environment) and self._draining())

    def before(self, work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        """Put off the vector's first work until its services have been waited for."""
        is_first, self._are_new = self._are_new, False
        return self._reach_and(work) if is_first and self._links() else work

    async def reach(self) -> None:
        """Wait for each service. One that stays away is left to fail the trials of its calls."""
        for link in self._links():
            link.start_waiting()
        for link in self._links():  # the environment is last, since it must suit the players
            await link.reach()

    async def leave_draining(self) -> None:
        """With no trial under way, let stopping services go. The next call finds another."""
        await asyncio.gather(*(link.close() for link in self._draining()))

    async def close(self) -> None:
        await asyncio.gather(*(link.close() for link in self._links()))

    async def _reach_and(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            await self.reach()
            return await work
        finally:
            work.close()

    def _links(self) -> list[VectorLink]:
        return [*self.players.values(), *filter(None, [self.environment])]

    def _draining(self) -> list[VectorLink]:
        return [
            link
            for link in self._links()
            if link.stream and link.stream.is_draining and link.is_open
        ]
