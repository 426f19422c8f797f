"""The client of a directory, trialyard's or Cogment's."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from enum import Enum

from trialyard._base.discovery_queries import DiscoveryQuery, ServiceKind
from trialyard._base.endpoints import is_secure
from trialyard._base.errors import PeerError, UsageError
from trialyard._base.settings import Settings
from trialyard._links.discovery import DirectoryClient, request_for, url_of
from trialyard.cogment._arguments import asks_directory, checked_properties, destination
from trialyard.cogment.endpoints import Endpoint
from trialyard.cogment.grpc_metadata import GrpcMetadata

__all__ = ["Directory", "ServiceType"]


class ServiceType(Enum):
    """What a directory's entry stands for."""

    LIFE_CYCLE = 1
    CLIENT_ACTOR = 2
    ACTOR = 3
    ENVIRONMENT = 4
    HOOK = 5
    DATALOG = 6
    DATASTORE = 7
    MODEL_REG = 8
    DIRECTORY = 9
    OTHER = 100


class Directory:
    """A client that adds, finds and removes entries. Get one from `Context.get_directory`.

    It needs no closing. A directory that refuses a call or cannot be reached raises `CogmentError`.
    """

    def __init__(self, endpoint: Endpoint, token: str | None, metadata: GrpcMetadata) -> None:
        if not isinstance(token, str | None):
            raise UsageError("A directory's authentication token is text.")
        url, credentials = destination(endpoint)
        settings = replace(Settings.read(), directory=url, directory_token=token or "")
        self._client = DirectoryClient(settings, credentials, metadata.to_grpc_metadata())

    async def register_host(
        self,
        type: ServiceType,
        host: str,
        port: int,
        ssl: bool = False,
        properties: Mapping[str, str] | None = None,
    ) -> tuple[int, str]:
        """Add an entry. Return its id, and the secret that removes it."""
        if not (isinstance(host, str) and isinstance(port, int) and 0 < port < 65536):
            raise UsageError(f"Expected a host and a port, but got {host!r} and {port!r}.")
        request = request_for(_kind(type), host, port, ssl, checked_properties(properties))
        return await self._client.register(request)

    async def deregister_service(self, service_id: int, secret: str) -> None:
        await self._client.deregister((_checked_id(service_id), str(secret)))

    async def inquire_by_id(self, service_id: int) -> list[tuple[str, bool]]:
        """Return the entry's URL and whether it speaks TLS, or nothing."""
        return await self._inquire(DiscoveryQuery(service_id=_checked_id(service_id)))

    async def inquire_by_type(
        self, type: ServiceType, properties: Mapping[str, str] | None = None
    ) -> list[tuple[str, bool]]:
        """Return the URL of each match and whether it speaks TLS, the newest first."""
        wanted = tuple(checked_properties(properties).items())
        return await self._inquire(DiscoveryQuery(_kind(type), wanted))

    async def get_inquired_endpoint(
        self,
        endpoint: Endpoint,
        type: ServiceType | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> Endpoint:
        """Return where a discovery endpoint leads, or the same one if nothing matches.

        The endpoint's own path and query come before `type` and `properties`.
        """
        if not asks_directory(endpoint):
            destination(endpoint)
            return endpoint
        urls = await self._client.locate(_query(endpoint, type, properties))
        return _fitting(endpoint, urls) if urls else endpoint

    async def _find(self, endpoint: Endpoint, type: ServiceType) -> Endpoint:
        query = _query(endpoint, type, None)
        if urls := await self._client.locate_services(query):
            return _fitting(endpoint, urls)
        raise PeerError(self._client.no_match(query))

    async def _inquire(self, query: DiscoveryQuery) -> list[tuple[str, bool]]:
        urls = [url_of(entry.endpoint) for entry in await self._client.inquire(query)]
        return [(_as_cogment_writes(url), is_secure(url)) for url in urls]

    def __repr__(self) -> str:
        return f"Directory({self._client.url!r})"


def _query(
    endpoint: Endpoint, type: ServiceType | None, properties: Mapping[str, str] | None
) -> DiscoveryQuery:
    query = DiscoveryQuery.parse(endpoint.url)
    if query.service_id is not None:
        return query
    if not (query.kind or type):
        raise UsageError(f"{query} has no path, so it needs a type of service.")
    wanted = checked_properties(properties) | dict(query.properties)
    return replace(query, kind=query.kind or _kind(type), properties=tuple(wanted.items()))


def _fitting(endpoint: Endpoint, urls: list[str]) -> Endpoint:
    """Take the first whose TLS fits. An endpoint that asks for TLS never goes without."""
    found = copy(endpoint)
    if fitting := [url for url in urls if is_secure(url) == bool(endpoint.use_ssl)]:
        found.url = _as_cogment_writes(fitting[0])
    elif endpoint.use_ssl:
        raise PeerError(f"The endpoint asks for TLS, and no service that matches has it: {urls[0]}")
    else:
        found.url = urls[0]  # grpcs://, which TRIALYARD_TLS_CA is for
    return found


def _as_cogment_writes(url: str) -> str:
    return url.replace("grpcs://", "grpc://", 1)


def _kind(type: object) -> ServiceKind:
    if not isinstance(type, ServiceType):
        raise UsageError(f"Expected a cogment.directory.ServiceType, but got {type!r}.")
    return ServiceKind(type.value)


def _checked_id(service_id: object) -> int:
    if not (isinstance(service_id, int) and 0 <= service_id < 2**64):
        raise UsageError(f"A service's id is the number from register_host(), not {service_id!r}.")
    return service_id
