"""A liveness check for Cogment peers, which tells a frozen or unreachable one from a slow one.

Such a peer hangs up on frequent pings, so it gets a small call instead. A blocked Python loop
answers no call, but gRPC's own threads still accept a new connection:

| The call on our connection | A new connection | A call on that | The peer is |
| answered                   |                  |                | alive       |
| unanswered                 | is not accepted  |                | frozen      |
| unanswered                 | is accepted      | answered       | cut off     |
| unanswered                 | is accepted      | unanswered     | busy        |
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, Self, TypeVar

import grpc

from trialyard._base.settings import Settings
from trialyard._links.grpc.channels import open_channel

T = TypeVar("T")

_ANY_METHOD = "/grpc.health.v1.Health/Check"  # UNIMPLEMENTED is an answer too
_LOOKS_IN_A_WAIT = 8


class LivenessProbe:
    """The liveness check of one channel, which runs inside `async with`."""

    def __init__(
        self,
        channel: grpc.aio.Channel,
        endpoint: str,
        settings: Settings,
        credentials: grpc.ChannelCredentials | None,
        on_silence: Callable[[], None] = lambda: None,
    ) -> None:
        self._channel = channel
        self._endpoint = endpoint
        self._settings = settings
        self._credentials = credentials
        self._on_silence = on_silence
        self._patience = settings.liveness / 3
        self._silent = False
        self._guarded: set[asyncio.Timeout] = set()

    async def __aenter__(self) -> Self:
        self._watching = asyncio.create_task(self._watch())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._watching.cancel()
        await asyncio.wait([self._watching])

    async def guard(self, work: Awaitable[T]) -> T:
        """Await the work. If the peer falls silent, cancel it and raise `AioRpcError`."""
        try:
            async with asyncio.timeout(0 if self._silent else None) as limit:
                self._guarded.add(limit)
                try:
                    return await work
                finally:
                    self._guarded.remove(limit)
        except TimeoutError:
            nothing, code = grpc.aio.Metadata(), grpc.StatusCode.UNAVAILABLE
            raise grpc.aio.AioRpcError(code, nothing, nothing, "it stopped answering") from None

    async def _watch(self) -> None:
        while await self._is_alive():
            pass
        self._silent = True
        self._on_silence()
        for limit in self._guarded:
            limit.reschedule(0)

    async def _is_alive(self) -> bool:
        await asyncio.sleep(self._patience / 2)
        ours = asyncio.create_task(_ask(self._channel))
        try:
            while not await _done_within(ours, self._patience / 2):
                async with open_channel(self._endpoint, self._settings, self._credentials) as fresh:
                    if not await self._happens(fresh.channel_ready()):
                        return ours.done()
                    # Ask twice: a loop may wake for long enough to answer only one call.
                    if (
                        await self._happens(_ask(fresh))
                        and not await _done_within(ours, self._patience)
                        and await self._happens(_ask(fresh))
                    ):
                        return ours.done()
            return True
        finally:
            ours.cancel()

    async def _happens(self, work: Coroutine[Any, Any, object]) -> bool:
        task = asyncio.create_task(work)
        try:
            return await _done_within(task, self._patience)
        finally:
            task.cancel()


async def _ask(channel: grpc.aio.Channel) -> None:
    call: Any = channel.unary_unary(_ANY_METHOD)
    with suppress(grpc.aio.BaseError):  # if the connection broke, its streams hear so themselves
        await call(b"")


async def _done_within(task: asyncio.Task[Any], seconds: float) -> bool:
    """Wait for a task in short steps, so that a pause of this process uses up only one."""
    for _ in range(_LOOKS_IN_A_WAIT):
        if not task.done():
            await asyncio.wait([task], timeout=seconds / _LOOKS_IN_A_WAIT)
    return task.done()
