"""The handshake of a batched stream, in which both sides state their version."""

from typing import Any

import grpc

from trialyard._base.errors import PeerError
from trialyard._links.grpc.rpc import CallContext, Metadata, metadata_value, method
from trialyard._wire.link_pb2 import Frame

VERSION = 1
VERSION_KEY = "trialyard-link"
COACHES = "coaches"
"""A name in the greeting of a service that can run coaches. Release 1 sends and reads no names."""


async def open_batched_stream(
    channel: grpc.aio.Channel, service: str, name: str, metadata: Metadata
) -> tuple[Any, Any] | None:
    """Return the call and the peer's greeting, or None if it speaks only Cogment's protocol."""
    call = method(channel, service, name)(metadata=((VERSION_KEY, str(VERSION)), *metadata))
    try:
        # Read before any write: a write that fails would hide the status that says why.
        greeting = await call.read()
    except grpc.aio.AioRpcError as error:
        if error.code() is grpc.StatusCode.UNIMPLEMENTED:
            return None
        raise
    if (version := getattr(greeting, "version", None)) != VERSION:
        call.cancel()
        raise PeerError(_mismatch(VERSION, version))
    return call, greeting


async def check_caller(context: CallContext) -> None:
    if (version := metadata_value(context, VERSION_KEY)) != str(VERSION):
        await context.abort(grpc.StatusCode.FAILED_PRECONDITION, _mismatch(version, VERSION))


def greeting(*abilities: str) -> Frame:
    return Frame(version=VERSION, names=abilities)


def _mismatch(caller: object, server: object) -> str:
    return (
        f"The caller speaks version {caller or 'none'} of the batched link, and the server "
        f"{server or 'none'}. Install the same release of trialyard on both."
    )
