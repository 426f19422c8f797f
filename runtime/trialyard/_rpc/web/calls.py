"""One gRPC-Web call, which stands in for gRPC's context before the server's own handler."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError

from trialyard._base.settings import Settings
from trialyard._links.grpc.server import Server
from trialyard._rpc.web.frames import (
    CallEnded,
    MessageDecoder,
    malformed,
    message_frame,
    status_frame,
)
from trialyard._rpc.web.transports import CallerLeft, WebTransport

log = logging.getLogger("trialyard")

# The same server has the registry and the datastore, which no page may reach.
_OFFERED = ("/cogmentAPI.TrialLifecycleSP/", "/cogmentAPI.ClientActorSP/")


class WebCall:
    """A call, from its headers to its status. It holds one unread message at most."""

    def __init__(
        self,
        transport: WebTransport,
        path: str,
        metadata: list[tuple[str, str]],
        server: Server,
        settings: Settings,
    ) -> None:
        self._transport, self._path, self._metadata = transport, path, metadata
        self._server, self._settings = server, settings
        self._handler: Any = server.handler(path) if path.startswith(_OFFERED) else None
        self._unread: asyncio.Queue[bytes | None] = asyncio.Queue()

    async def run(self, stopping: asyncio.Event) -> None:
        """Answer the call. Its handler is cancelled if the caller leaves, or the server stops."""
        tasks = [asyncio.create_task(each) for each in (self._answer(), _cut_off(stopping))]
        try:
            await _first_of(tasks)
            status = status_frame(grpc.StatusCode.OK, "")
        except CallerLeft:
            return
        except CallEnded as end:
            status = status_frame(end.code, end.details)
        except DecodeError:
            details = f"A message is not of the type that {self._path} takes."
            status = status_frame(grpc.StatusCode.INVALID_ARGUMENT, details)
        except Exception:
            log.exception("The handler of %s failed.", self._path)
            status = status_frame(grpc.StatusCode.UNKNOWN, "The call failed. See the server's log.")
        await self._transport.close(status)

    def invocation_metadata(self) -> list[tuple[str, str]]:
        return self._metadata

    async def read(self) -> Any:
        data = await self._unread.get()
        self._unread.task_done()
        if data is None:
            self._unread.put_nowait(None)
            return grpc.aio.EOF
        return self._handler.request_deserializer(data)

    async def write(self, message: object) -> None:
        await self._transport.send(message_frame(self._handler.response_serializer(message)))

    async def abort(self, code: grpc.StatusCode, details: str = "") -> NoReturn:
        raise CallEnded(code, details)

    async def _answer(self) -> None:
        try:
            async with asyncio.timeout(self._settings.liveness):
                self._metadata += await self._transport.open()
        except TimeoutError:
            raise _too_slow() from None
        self._admit()
        await _first_of([asyncio.create_task(each) for each in (self._handle(), self._listen())])

    def _admit(self) -> None:
        if (check := self._server.token_check) and not check.admits(self._path, self._metadata):
            raise CallEnded(
                grpc.StatusCode.UNAUTHENTICATED,
                'This server needs its token, or a seat\'s. Send "authorization: Bearer TOKEN", '
                "or end the endpoint with /token/TOKEN.",
            )
        if not self._handler:
            raise CallEnded(
                grpc.StatusCode.UNIMPLEMENTED,
                f"{self._path[:200]} is not among the methods for browsers, which are those of "
                "ClientActorSP and TrialLifecycleSP on the actor port. "
                "A controller needs --lifecycle_port to be the same as --actor_port.",
            )
        if not self._handler.request_streaming:  # browsers join the values of a repeated header
            self._metadata = [
                (name, each)
                for name, value in self._metadata
                for each in (value.split(", ") if name == "trial-id" else [value])
            ]

    async def _listen(self) -> NoReturn:
        """Pass the caller's messages on, and after the last wait for the caller to leave."""
        decoder = MessageDecoder(self._settings.limits.request_bytes)
        count, finished = 0, False
        while not finished:
            data, finished = await self._transport.receive()
            for message in decoder.feed(data):
                count += 1
                if count > 1 and not self._handler.request_streaming:
                    raise malformed(f"{self._path} takes one message.")
                self._unread.put_nowait(message)
                await self._unread.join()
        decoder.finish()
        self._unread.put_nowait(None)
        await self._transport.receive()
        raise malformed("A message came after the end of the request.")

    async def _handle(self) -> None:
        handler = self._handler
        function = (
            handler.unary_unary
            or handler.unary_stream
            or handler.stream_unary
            or handler.stream_stream
        )
        request = self._requests() if handler.request_streaming else await self._only_request()
        if (reply := await function(request, self)) is not None:
            await self.write(reply)

    async def _only_request(self) -> Any:
        """Return the request once it is known to be whole, so that a bad one has no effect."""
        try:
            async with asyncio.timeout(self._settings.liveness):
                requests = [each async for each in self._requests()]
        except TimeoutError:
            raise _too_slow() from None
        if not requests:
            raise malformed(f"{self._path} takes one message.")
        return requests[0]

    async def _requests(self) -> AsyncIterator[Any]:
        while (request := await self.read()) is not grpc.aio.EOF:
            yield request


async def _first_of(tasks: list[asyncio.Task[Any]]) -> None:
    """End as the first of these tasks does, once the others have been cancelled."""
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    next(task for task in tasks if task in done).result()


async def _cut_off(stopping: asyncio.Event) -> NoReturn:
    await stopping.wait()
    raise CallEnded(grpc.StatusCode.UNAVAILABLE, "The server is stopping.")


def _too_slow() -> CallEnded:
    return CallEnded(grpc.StatusCode.DEADLINE_EXCEEDED, "The request did not arrive in time.")
