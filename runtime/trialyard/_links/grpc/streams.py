"""A send queue for gRPC streams, and the loops that pump both directions of one."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

import grpc
from google.protobuf.message import DecodeError

from trialyard._base.limits import UNREAD_EVENTS

T = TypeVar("T")


class Outgoing(Generic[T]):
    """A stream's send queue. `on_backlog` reports backpressure when it starts and ends."""

    def __init__(self, on_backlog: Callable[[bool], None] | None = None) -> None:
        self._queue: deque[T] = deque()
        self._on_backlog = on_backlog
        self._backlogged = False
        self._idle: asyncio.Future[None] | None = None
        self._closed = False

    @property
    def depth(self) -> int:
        return len(self._queue)

    def put(self, message: T) -> None:
        if self._closed:
            return
        self._queue.append(message)
        if self._on_backlog and len(self._queue) > UNREAD_EVENTS and not self._backlogged:
            self._backlogged = True
            self._on_backlog(True)
        self._wake()

    def close(self) -> None:
        """Take no more messages. Those that are queued still go out."""
        self._gather()
        self._closed = True
        self._wake()

    async def drain_into(self, write: Callable[[T], Awaitable[object]]) -> None:
        """Write until closed and empty."""
        queue = self._queue
        try:
            while True:
                if not queue:
                    self._gather()
                if queue:
                    await write(queue.popleft())
                elif self._closed:
                    return
                elif self._backlogged and self._on_backlog:
                    self._backlogged = False
                    self._on_backlog(False)
                else:
                    self._idle = idle = asyncio.get_running_loop().create_future()
                    await idle
        finally:
            self._closed = True
            queue.clear()

    def _gather(self) -> None:
        """Queue whatever a subclass has buffered for a fuller message."""

    def _wake(self) -> None:
        idle, self._idle = self._idle, None
        if idle is not None and not idle.done():
            idle.set_result(None)


async def converse_as_client(
    call: Any, outgoing: Outgoing[Any], receive: Callable[[Any], None]
) -> None:
    """Pump a call until the server ends it. Raises `AioRpcError` unless that is OK."""

    async def write_all() -> None:
        # A write fails only when the call has, and the read tells why.
        with suppress(grpc.aio.BaseError, asyncio.InvalidStateError):
            await outgoing.drain_into(call.write)
            await call.done_writing()

    writer = asyncio.create_task(write_all())
    try:
        await _read_all(call, receive)
    finally:
        call.cancel()
        writer.cancel()


async def converse_as_server(
    context: Any, outgoing: Outgoing[Any], receive: Callable[[Any], None]
) -> None:
    """Pump a call until the client stops sending, or `outgoing` is closed and sent."""

    async def write_all() -> None:
        with suppress(grpc.aio.BaseError):
            await outgoing.drain_into(context.write)

    reader = asyncio.create_task(_read_all(context, receive))
    writer = asyncio.create_task(write_all())
    try:
        await asyncio.wait((reader, writer), return_when=asyncio.FIRST_COMPLETED)
        if reader.done():
            reader.result()
    finally:
        reader.cancel()
        writer.cancel()


async def _read_all(stream: Any, receive: Callable[[Any], None]) -> None:
    while True:
        try:
            message = await stream.read()
        except DecodeError:  # where a client's read gives None, a server's raises
            message = None
        if message is grpc.aio.EOF:
            return
        receive(message)
