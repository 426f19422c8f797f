"""The connection that each of the SDK's clients has to its service."""

import asyncio
from collections.abc import Iterable
from typing import Any

import grpc

from trialyard._base.settings import Settings
from trialyard._links.grpc.channels import open_channel, token_metadata
from trialyard._links.grpc.rpc import method
from trialyard.cogment._arguments import destination
from trialyard.cogment.endpoints import Endpoint
from trialyard.cogment.grpc_metadata import GrpcMetadata


class ServiceConnection:
    """The calls of one of Cogment's services. It connects at the first, and needs no closing."""

    def __init__(self, service: str, endpoint: Endpoint | None, metadata: GrpcMetadata) -> None:
        self.url, self._credentials = destination(endpoint)
        self._service = f"cogmentAPI.{service}"
        self._settings = Settings.read()
        self._metadata = [*token_metadata(self._settings), *metadata.to_grpc_metadata()]
        self._connection: tuple[asyncio.AbstractEventLoop, grpc.aio.Channel] | None = None

    def call(
        self, name: str, request: object, metadata: Iterable[tuple[str, str]] = (), **options: Any
    ) -> Any:
        call = method(self._channel(), self._service, name)
        return call(request, metadata=[*metadata, *self._metadata], **options)

    def _channel(self) -> grpc.aio.Channel:
        """Return a channel for the running loop. A client may be made before its loop runs."""
        loop = asyncio.get_running_loop()
        if self._connection is None or self._connection[0] is not loop:
            self._connection = loop, open_channel(self.url, self._settings, self._credentials)
        return self._connection[1]
