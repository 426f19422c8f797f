"""The health check of a registered address. Anyone may have chosen it, so it gets no token."""

import asyncio
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from grpc_health.v1 import health_pb2

from trialyard._base.discovery_queries import ServiceKind
from trialyard._base.errors import UsageError
from trialyard._base.settings import Settings
from trialyard._links.discovery import SERVICES, url_of
from trialyard._links.grpc.channels import open_channel
from trialyard._wire import cogment_pb2
from trialyard._wire import directory_pb2 as wire

FULL_LOAD = 255

_SECONDS_TO_ANSWER = 2.0
_SECONDS_BETWEEN_TRIES = 0.2


async def load_of(data: wire.FullServiceData, settings: Settings, tries: int) -> int | None:
    """Return the service's load, or None if it does not answer. Each try has twice the time."""
    for attempt in range(tries):
        await asyncio.sleep(attempt * _SECONDS_BETWEEN_TRIES)
        with suppress(grpc.aio.AioRpcError, DecodeError, OSError, UsageError, UnicodeError):
            async with asyncio.timeout(_SECONDS_TO_ANSWER * 2**attempt):
                return await _probe(data, settings)
    return None


async def _probe(data: wire.FullServiceData, settings: Settings) -> int | None:
    endpoint, service = data.endpoint, SERVICES.get(ServiceKind(data.details.type))
    if endpoint.protocol == endpoint.GRPC and service:
        async with open_channel(url_of(endpoint), settings) as channel:
            return await _ask(channel, service)
    _, writer = await asyncio.open_connection(endpoint.host.strip("[]"), endpoint.port)
    writer.close()
    return 0


async def _ask(channel: grpc.aio.Channel, service: str) -> int | None:
    # Replies are parsed here, since gRPC gives None for one that it cannot parse.
    async def call(path: str, request: Message) -> bytes:
        method: Any = channel.unary_unary(path)
        return bytes(await method(request.SerializeToString()))

    try:
        reply = await call(f"/{service}/Status", cogment_pb2.StatusRequest(names=["overall_load"]))
    except grpc.aio.AioRpcError as error:
        if error.code() is grpc.StatusCode.UNAUTHENTICATED:  # ours tell anyone of their health
            request = health_pb2.HealthCheckRequest(service=service)
            reply = await call("/grpc.health.v1.Health/Check", request)
            health = health_pb2.HealthCheckResponse.FromString(reply)
            return 0 if health.status == health.SERVING else None
        await call(f"/{service}/Version", cogment_pb2.VersionRequest())  # all that early SDKs have
        return 0
    statuses = cogment_pb2.StatusReply.FromString(reply).statuses
    with suppress(ValueError, OverflowError):
        return min(max(int(float(statuses.get("overall_load", "0"))), 0), FULL_LOAD)
    return 0
