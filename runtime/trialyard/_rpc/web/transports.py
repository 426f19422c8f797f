"""The two ways in which a call's bytes travel: an HTTP request and its reply, or a WebSocket."""

from contextlib import suppress
from typing import Protocol

from starlette.types import Message, Receive, Send

from trialyard._rpc.web.frames import CONTENT_TYPE, header_lines, headers_frame, malformed

SUBPROTOCOL = "grpc-websockets"
_MORE, _FINISHED = b"\x00", b"\x01"


class CallerLeft(Exception):
    """The connection is closed, so nobody will hear a status."""


class WebTransport(Protocol):
    """One call's connection. Sending to a caller that has left does nothing: `receive` tells."""

    async def open(self) -> list[tuple[str, str]]:
        """Accept the call, and return any metadata that was not in the HTTP headers."""

    async def receive(self) -> tuple[bytes, bool]:
        """Return some bytes of frames, and whether they are the last. Raises `CallerLeft`."""

    async def send(self, frame: bytes) -> None:
        """Wait for room, and send."""

    async def close(self, status: bytes) -> None: ...


class HttpTransport:
    """A POST, whose reply is flushed frame by frame."""

    def __init__(self, receive: Receive, send: Send, headers: dict[str, str]) -> None:
        self._receive, self._send = receive, send
        # The last keeps nginx from holding back a stream.
        self._headers = headers | {"content-type": CONTENT_TYPE, "x-accel-buffering": "no"}
        self._replying = False

    async def open(self) -> list[tuple[str, str]]:
        return []

    async def receive(self) -> tuple[bytes, bool]:
        event = await self._receive()
        if event["type"] == "http.disconnect":
            raise CallerLeft
        if is_last := not event.get("more_body"):  # a proxy may take an earlier reply for a refusal
            await self._begin_reply()
        return event.get("body", b""), is_last

    async def send(self, frame: bytes) -> None:
        await self._begin_reply()
        await self._send({"type": "http.response.body", "body": frame, "more_body": True})

    async def close(self, status: bytes) -> None:
        await self._begin_reply()
        await self._send({"type": "http.response.body", "body": status})

    async def _begin_reply(self) -> None:
        if not self._replying:
            headers = [
                (key.encode(), text.encode("latin-1")) for key, text in self._headers.items()
            ]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
            self._replying = True


class SocketTransport:
    """A WebSocket. Its first message is headers, and each later one starts with a marking byte."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send

    async def open(self) -> list[tuple[str, str]]:
        await self._receive()  # the request to connect
        await self._send_event({"type": "websocket.accept", "subprotocol": SUBPROTOCOL})
        try:
            return header_lines(await self._next_message())
        finally:
            await self.send(headers_frame({"content-type": CONTENT_TYPE}))

    async def receive(self) -> tuple[bytes, bool]:
        message = await self._next_message()
        if not (message.startswith(_MORE) or message == _FINISHED):
            raise malformed("A message must be the byte 0 and a frame, or the byte 1 alone.")
        return message[1:], message == _FINISHED

    async def send(self, frame: bytes) -> None:
        await self._send_event({"type": "websocket.send", "bytes": frame})

    async def close(self, status: bytes) -> None:
        await self.send(status)
        await self._send_event({"type": "websocket.close"})

    async def _next_message(self) -> bytes:
        event = await self._receive()
        if event["type"] == "websocket.disconnect":
            raise CallerLeft
        if not isinstance(message := event.get("bytes"), bytes):
            raise malformed("Messages must be binary, not text.")
        return message

    async def _send_event(self, event: Message) -> None:
        with suppress(OSError, RuntimeError):  # the latter once uvicorn has closed it itself
            await self._send(event)
