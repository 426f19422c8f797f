"""The client of a directory: adds and removes entries, and finds services."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import grpc

from trialyard._base.discovery_queries import (
    DiscoveryQuery,
    ServiceKind,
    is_discovery,
)
from trialyard._base.endpoints import CLIENT, service_url
from trialyard._base.errors import PeerError, UsageError
from trialyard._base.secrets.values import MASK
from trialyard._base.settings import DIRECTORY_VARIABLE, TOKEN_VARIABLE, Settings
from trialyard._links.grpc.channels import open_channel, token_metadata
from trialyard._links.grpc.rpc import Metadata, method, why_unreached
from trialyard._wire import cogment_pb2
from trialyard._wire import directory_pb2 as wire

SERVICE = "cogmentAPI.DirectorySP"
SERVICES = {
    ServiceKind.LIFECYCLE: "cogmentAPI.TrialLifecycleSP",
    ServiceKind.ACTSERVICE: "cogmentAPI.ClientActorSP",
    ServiceKind.ACTOR: "cogmentAPI.ServiceActorSP",
    ServiceKind.ENVIRONMENT: "cogmentAPI.EnvironmentSP",
    ServiceKind.PREHOOK: "cogmentAPI.TrialHooksSP",
    ServiceKind.DATALOG: "cogmentAPI.DatalogSP",
    ServiceKind.DATASTORE: "cogmentAPI.TrialDatastoreSP",
    ServiceKind.MODELREGISTRY: "cogmentAPI.ModelRegistrySP",
    ServiceKind.DIRECTORY: SERVICE,
}
PARTITION_KEY = "authentication-token"
GUARDED = ("trialyard-guarded", "1")
"""Trailing metadata, by which a directory says that all who registered had its bearer token."""

Receipt = tuple[int, str]
"""An entry's id, and the secret that removes it."""


class DirectoryDown(PeerError):
    """The directory did not answer, and may later."""


class DirectoryClient:
    """The calls of `DirectorySP`. Each has a channel of its own, so nothing needs closing."""

    def __init__(
        self,
        settings: Settings,
        credentials: grpc.ChannelCredentials | None = None,
        metadata: Metadata = (),
    ) -> None:
        if not settings.directory:
            raise UsageError(
                f"cogment://discover needs a directory, and none is named. Set {DIRECTORY_VARIABLE}"
                " to its address, or give the service's own, as grpc://HOST:PORT."
            )
        try:
            self.url = service_url(settings.directory)
        except UsageError as error:
            raise UsageError(
                f"{DIRECTORY_VARIABLE}, or its flag, cannot be used: {error}"
            ) from None
        self.settings = settings
        self._credentials = credentials
        self._metadata = list(metadata)

    async def register(self, request: wire.RegisterRequest) -> Receipt:
        replies, _ = await self._call("Register", iter([request]))
        self._check(replies, "did not take the entry")
        return replies[0].service_id, replies[0].secret

    async def deregister(self, *receipts: Receipt) -> None:
        requests = [wire.DeregisterRequest(service_id=id, secret=secret) for id, secret in receipts]
        replies, _ = await self._call("Deregister", iter(requests))
        self._check(replies, "did not remove the entry")

    async def inquire(self, query: DiscoveryQuery) -> list[wire.FullServiceData]:
        """Return the entries that match, to be shown. `locate` gives those that may be called."""
        return (await self._inquire(query))[0]

    async def locate(self, query: DiscoveryQuery) -> list[str]:
        """Return the endpoints that match, in the directory's order."""
        entries, guarded = await self._inquire(query)
        if self.settings.token and not guarded:
            raise UsageError(
                f"Anyone may register an address at the directory {self.url}, and this process "
                f"would send {TOKEN_VARIABLE} there. Run `trialyard services directory` with the "
                "same token, or unset it here."
            )
        urls = []
        for entry in entries:
            with suppress(UsageError):  # such as port 0
                url = url_of(entry.endpoint)
                urls.append(url if url == CLIENT else service_url(url))
        return list(dict.fromkeys(urls))

    async def locate_services(self, query: DiscoveryQuery) -> list[str]:
        """Like `locate`, but without `cogment://client`, which only a new trial can use."""
        return [url for url in await self.locate(query) if url != CLIENT]

    async def ping(self) -> None:
        await self._call("Version", cogment_pb2.VersionRequest())

    def no_match(self, query: DiscoveryQuery) -> str:
        return (
            f"The directory at {self.url} has no service for {query}. Start one that registers "
            "there, with the same authentication token if any."
        )

    async def _inquire(self, query: DiscoveryQuery) -> tuple[list[wire.FullServiceData], bool]:
        if query.service_id is None:
            details: Any = {"type": query.kind or 0, "properties": dict(query.properties)}
            request = wire.InquireRequest(details=details)
        else:
            request = wire.InquireRequest(service_id=query.service_id)
        replies, guarded = await self._call("Inquire", request, query.token)
        return [it.data for it in replies if query.admits(it.data.details.properties)], guarded

    async def _call(
        self, name: str, request: object, partition: str | None = None
    ) -> tuple[list[Any], bool]:
        """Return the replies, and whether the directory is guarded by our token."""
        settings = self.settings
        partition = settings.directory_token if partition is None else partition
        if not (partition.isascii() and partition.isprintable()):
            raise UsageError("A directory's authentication token holds printable ASCII only.")
        if partition == MASK:
            raise UsageError(
                f"A record has {MASK} for the __authentication-token of an endpoint. Give that "
                "endpoint again in full."
            )
        metadata = [(PARTITION_KEY, partition)] if partition else []
        async with open_channel(self.url, settings, self._credentials) as channel:
            try:
                token = await self._token_if_demanded(channel)
                call = method(channel, SERVICE, name)(
                    request,
                    metadata=(*metadata, *token, *self._metadata),
                    timeout=settings.liveness,
                )
                replies = [await call] if name == "Version" else [it async for it in call]
            except grpc.aio.AioRpcError as error:
                reason, may_come_up = await why_unreached(error, self.url, bool(self._credentials))
                is_down = may_come_up or error.code() is grpc.StatusCode.DEADLINE_EXCEEDED
                kind = DirectoryDown if is_down else PeerError
                raise kind(f"The directory cannot be used: {reason}") from None
            return replies, bool(token) and GUARDED in list(await call.trailing_metadata())

    async def _token_if_demanded(self, channel: grpc.aio.Channel) -> list[tuple[str, str]]:
        """Call without the token. The call is unary, since a stream's refusal can lose its code."""
        version, settings = method(channel, SERVICE, "Version"), self.settings
        try:
            request = cogment_pb2.VersionRequest()
            await version(request, metadata=self._metadata, timeout=settings.liveness)
        except grpc.aio.AioRpcError as error:
            if error.code() is grpc.StatusCode.UNAUTHENTICATED and settings.token:
                return token_metadata(settings)
            if error.code() is not grpc.StatusCode.UNIMPLEMENTED:
                raise
        return []

    def _check(self, replies: Sequence[Any], failure: str) -> None:
        for reply in replies or [wire.RegisterReply(error_msg="it gave no answer.")]:
            if reply.status != reply.OK:
                raise PeerError(f"The directory at {self.url} {failure}: {reply.error_msg}")


def url_of(endpoint: wire.ServiceEndpoint) -> str:
    if endpoint.protocol == endpoint.COGMENT:
        return f"cogment://{endpoint.host}"
    scheme = "grpcs" if endpoint.protocol == endpoint.GRPC_SSL else "grpc"
    host = endpoint.host.strip("[]")
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{endpoint.port}"


def request_for(
    kind: int, host: str, port: int, secure: bool, properties: Mapping[str, str]
) -> wire.RegisterRequest:
    endpoint: Any = {"protocol": "GRPC_SSL" if secure else "GRPC", "host": host, "port": port}
    details: Any = {"type": kind, "properties": properties}
    return wire.RegisterRequest(endpoint=endpoint, details=details)


async def resolve(
    endpoint: str,
    kind: ServiceKind,
    settings: Settings,
    implementation: str = "",
    actor_class: str = "",
) -> str:
    """Return the directory's first answer for a discovery endpoint, and any other as it is."""
    if not is_discovery(endpoint):
        return endpoint
    query = DiscoveryQuery.parse(endpoint).used_as(kind, implementation, actor_class)
    directory = DirectoryClient(settings)
    locate = directory.locate if kind is ServiceKind.ACTOR else directory.locate_services
    if urls := await locate(query):
        return urls[0]
    raise PeerError(directory.no_match(query))
