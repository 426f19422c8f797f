"""gRPC-Web's frames: a flag byte, a big-endian length, and a message or lines of headers."""

import struct
from collections.abc import Iterator
from urllib.parse import quote

import grpc

from trialyard._base.limits import Limit

FRAME_PREFIX = struct.Struct(">BI")
CONTENT_TYPE = "application/grpc-web+proto"
_MESSAGE, _HEADERS = 0x00, 0x80
_UNESCAPED = "".join(map(chr, range(32, 127))).replace("%", "")
_MOST_HEADER_BYTES = 16 * 2**10  # as in gRPC


class CallEnded(Exception):
    """The end of a call, with a status other than OK."""

    def __init__(self, code: grpc.StatusCode, details: str) -> None:
        super().__init__(code, details)
        self.code, self.details = code, details


def malformed(details: str) -> CallEnded:
    return CallEnded(grpc.StatusCode.INVALID_ARGUMENT, details)


def message_frame(message: bytes) -> bytes:
    return FRAME_PREFIX.pack(_MESSAGE, len(message)) + message


def headers_frame(headers: dict[str, str]) -> bytes:
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode()
    return FRAME_PREFIX.pack(_HEADERS, len(lines)) + lines


def status_frame(code: grpc.StatusCode, details: str) -> bytes:
    message = quote(details, _UNESCAPED, errors="replace")
    return headers_frame({"grpc-status": str(code.value[0]), "grpc-message": message})


def header_lines(data: bytes) -> list[tuple[str, str]]:
    """Read the bare lines of headers that open a WebSocket's call."""
    lines = [
        line.decode("latin-1").partition(":") for line in data[:_MOST_HEADER_BYTES].splitlines()
    ]
    if len(data) > _MOST_HEADER_BYTES or any(name and not colon for name, colon, _ in lines):
        raise malformed("The first message must be lines of NAME: VALUE, of 16 KiB at most.")
    return [(name.strip().lower(), value.strip()) for name, colon, value in lines if colon]


class MessageDecoder:
    """Finds the messages in a caller's bytes, however those are split."""

    def __init__(self, limit: Limit) -> None:
        self._limit = limit
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[bytes]:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= FRAME_PREFIX.size:
            flag, length = FRAME_PREFIX.unpack_from(buffer)
            if flag != _MESSAGE:
                raise malformed(f"A frame has the flag {flag}. Send messages, uncompressed.")
            if length > self._limit.value:
                raise CallEnded(
                    grpc.StatusCode.RESOURCE_EXHAUSTED,
                    f"A message takes {length:,} bytes, over the limit of {self._limit}.",
                )
            if len(buffer) < (end := FRAME_PREFIX.size + length):
                return
            message = bytes(buffer[FRAME_PREFIX.size : end])
            del buffer[:end]
            yield message

    def finish(self) -> None:
        if self._buffer:
            raise malformed("The request ends in the middle of a frame.")
