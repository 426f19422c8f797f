"""Keeps a server's own entries listed in a directory while it runs."""

import asyncio
import ipaddress
import logging
import socket
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress

from trialyard._base.discovery_queries import (
    ACTOR_CLASS,
    IMPLEMENTATION,
    DiscoveryQuery,
    ServiceKind,
)
from trialyard._base.errors import TrialyardError
from trialyard._base.version import __version__
from trialyard._links.discovery import (
    SERVICES,
    DirectoryClient,
    DirectoryDown,
    Receipt,
    request_for,
    url_of,
)
from trialyard._links.grpc.server import Server
from trialyard._sessions.catalog import Catalog
from trialyard._wire import directory_pb2 as wire

log = logging.getLogger("trialyard")

Listing = tuple[ServiceKind, Mapping[str, str]]
"""The kind and the properties of an entry that a server is to have."""

_SECONDS_TO_REGISTER = 10.0
_SECONDS_TO_LEAVE = 2.0
_SECONDS_TO_RETRY = 0.5
_CHECKS_PER_LIVENESS = 12


def listings_at(server: Server) -> list[Listing]:
    """Return an entry for each of Cogment's services that the server has."""
    return [(kind, {}) for kind, name in SERVICES.items() if name in server.services]


def listings_of(catalog: Catalog) -> list[Listing]:
    """Return an entry for each environment, and for each actor and class that it plays."""
    listings: list[Listing] = [
        (ServiceKind.ENVIRONMENT, {IMPLEMENTATION: name}) for name in catalog.environments
    ]
    for name, actor in catalog.actors.items():
        classes = actor.classes or catalog.classes
        listings += [(ServiceKind.ACTOR, {IMPLEMENTATION: name, ACTOR_CLASS: it}) for it in classes]
        if not actor.classes:  # it also plays the classes of hosted environments, unknown here
            listings.append((ServiceKind.ACTOR, {IMPLEMENTATION: name}))
    return listings


@asynccontextmanager
async def registered(
    directory: DirectoryClient | None,
    server: Server,
    listings: Iterable[Listing],
    host: str = "",
    properties: Mapping[str, str] | None = None,
) -> AsyncIterator[None]:
    """List a listening server in the directory, if there is one, until the block ends.

    A directory that is down is waited for in the background. One that refuses raises.
    """
    common = {"__registration_source": "trialyard", "__version": __version__, **(properties or {})}
    host = host or _own_host(server)
    requests = [
        request_for(kind, host, server.port, server.uses_tls, {**common, **own})
        for kind, own in listings
    ]
    if not (directory and requests):
        yield
        return
    registration = _Registration(directory, requests)
    try:
        await registration.enter()
        keeper = asyncio.create_task(registration.keep())
        try:
            yield
        finally:
            keeper.cancel()
            await asyncio.wait([keeper])
    finally:
        await registration.leave()


def _own_host(server: Server) -> str:
    """The address that was bound or, if that is all of them, this machine's name."""
    with suppress(ValueError):
        if ipaddress.ip_address(server.host).is_unspecified:
            return socket.gethostname()
    return server.host


class _Registration:
    """A server's entries, which are made again if the directory loses them."""

    def __init__(self, directory: DirectoryClient, requests: list[wire.RegisterRequest]) -> None:
        self._directory = directory
        self._requests = requests
        self._receipts: list[Receipt] = []
        self._warned: set[str] = set()

    async def enter(self) -> None:
        try:
            for request in self._requests[len(self._receipts) :]:
                async with asyncio.timeout(_SECONDS_TO_REGISTER):
                    self._receipts.append(await self._directory.register(request))
        except (DirectoryDown, TimeoutError):
            self._warn(f"Waiting for the directory at {self._directory.url} to answer.")

    async def keep(self) -> None:
        interval = self._directory.settings.liveness / _CHECKS_PER_LIVENESS
        while True:
            is_whole = len(self._receipts) == len(self._requests)
            await asyncio.sleep(interval if is_whole else _SECONDS_TO_RETRY)
            try:
                if is_whole and not await self._is_listed():
                    self._warn(
                        f"The directory at {self._directory.url} has lost this service, or cannot "
                        f"reach it at {url_of(self._requests[0].endpoint)}. Registering again."
                    )
                    await self.leave()
                await self.enter()
            except TrialyardError as error:
                self._warn(str(error))

    async def leave(self) -> None:
        """If this fails, the directory's health checks remove the entries."""
        if self._receipts:
            with suppress(TrialyardError, TimeoutError):
                async with asyncio.timeout(_SECONDS_TO_LEAVE):
                    await self._directory.deregister(*self._receipts)
            self._receipts = []

    async def _is_listed(self) -> bool:
        # The oldest is the one that a restart of the directory is surest to have lost.
        return bool(await self._directory.inquire(DiscoveryQuery(service_id=self._receipts[0][0])))

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            log.warning("%s", text)
