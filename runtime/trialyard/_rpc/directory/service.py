"""The handlers of `cogmentAPI.DirectorySP`."""

import asyncio
import hmac
import logging
import random
import secrets
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path
from time import monotonic

import grpc

from trialyard._base.discovery_queries import ServiceKind
from trialyard._base.endpoints import service_url
from trialyard._base.errors import TrialyardError, UsageError
from trialyard._base.settings import Settings
from trialyard._links.discovery import GUARDED, PARTITION_KEY, SERVICE, url_of
from trialyard._links.grpc.rpc import CallContext, metadata_value, refuse, write_reply
from trialyard._links.grpc.server import Server
from trialyard._rpc.directory.entries import DirectoryEntry, EntryFile
from trialyard._rpc.directory.health import FULL_LOAD, load_of
from trialyard._wire import directory_pb2 as wire

log = logging.getLogger("trialyard")

_TRIES = 3
_PERIODS_TO_DELETE = 2  # from the first failed check to the third, at Cogment's pace
_RECHECKS_PER_PERIOD = 30  # so that a service that registered early is soon listed
_PROBES_AT_ONCE = 128
_LOAD_MARGIN = 10
_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_TO_REPLY = 1.0


@dataclass(frozen=True, kw_only=True)
class DirectoryOptions:
    """What the flags of `services directory` choose."""

    persistence_file: Path | None = None
    registration_lag: float = 0
    load_balancing: bool = False
    check_on_inquire: bool = False
    force_permanent: bool = False


@asynccontextmanager
async def serving_directory(
    settings: Settings, options: DirectoryOptions, server: Server, stopping: asyncio.Event
) -> AsyncIterator[None]:
    """Add the directory to a server, and check its entries' health until the block ends."""
    directory = _DirectoryService(settings, options, stopping)
    try:
        directory.restore()
        directory.add_to(server)
        yield
    finally:
        await directory.close()


class _DirectoryService:
    """The entries, with a task for each one that has health checks."""

    def __init__(
        self, settings: Settings, options: DirectoryOptions, stopping: asyncio.Event
    ) -> None:
        self._settings = settings
        self._options = options
        self._stopping = stopping
        self._entries: dict[int, DirectoryEntry] = {}
        """The oldest comes first."""
        self._watchers: dict[DirectoryEntry, asyncio.Task[None]] = {}
        self._probes = asyncio.Semaphore(_PROBES_AT_ONCE)
        path = options.persistence_file
        self._file = EntryFile(path, settings.token) if path else None
        self._writer = ThreadPoolExecutor(1, "directory")
        self._latest: list[DirectoryEntry] = []
        self._written = self._latest

    def restore(self) -> None:
        if self._file:
            entries = self._file.read()
            self._file.write(entries)  # a file that cannot be written stops the start
            for entry in entries:
                self._add(entry, restored=True)

    def add_to(self, server: Server) -> None:
        server.statuses["nb_entries"] = self._entries.__len__
        balancing = "enabled" if self._options.load_balancing else "disabled"
        server.statuses["load_balancing"] = lambda: balancing
        server.add(
            SERVICE, Register=self._register, Deregister=self._deregister, Inquire=self._inquire
        )

    async def close(self) -> None:
        for watcher in self._watchers.values():
            watcher.cancel()
        await asyncio.gather(*self._watchers.values(), return_exceptions=True)
        await asyncio.to_thread(self._writer.shutdown)

    async def _register(
        self, requests: AsyncIterator[wire.RegisterRequest], context: CallContext
    ) -> None:
        partition = metadata_value(context, PARTITION_KEY)
        async for request in requests:
            try:
                entry = self._enter(request, partition)
            except UsageError as error:
                reply = wire.RegisterReply(status="FAILED", error_msg=str(error))
            else:
                await self._save()
                await entry.checked.wait()
                number = entry.data.service_id
                reply = wire.RegisterReply(status="OK", service_id=number, secret=entry.secret)
            await write_reply(context, reply)

    async def _deregister(
        self, requests: AsyncIterator[wire.DeregisterRequest], context: CallContext
    ) -> None:
        partition = metadata_value(context, PARTITION_KEY)
        async for request in requests:
            entry = self._by_id(request.service_id, partition)
            if entry and hmac.compare_digest(entry.secret.encode(), request.secret.encode()):
                self._remove(entry)
                log.info("Deregistered %s.", _described(entry))
                await self._save()
                reply = wire.DeregisterReply(status="OK")
            else:
                problem = "no entry has that id, secret and authentication token."
                reply = wire.DeregisterReply(status="FAILED", error_msg=problem)
            await write_reply(context, reply)

    async def _inquire(self, request: wire.InquireRequest, context: CallContext) -> None:
        if not request.WhichOneof("inquiry"):
            await refuse(context, grpc.StatusCode.UNKNOWN, "Inquire by service_id or by details.")
        partition = metadata_value(context, PARTITION_KEY)
        allowed = (context.time_remaining() or inf) - _SECONDS_TO_REPLY
        give_up_at = monotonic() + min(self._options.registration_lag, allowed)
        while not (found := await self._find(request, partition)):
            if monotonic() >= give_up_at or self._stopping.is_set():
                break
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        if self._settings.token:
            context.set_trailing_metadata([GUARDED])
        for entry in found:
            await write_reply(context, wire.InquireReply(data=entry.data))

    async def _find(self, request: wire.InquireRequest, partition: str) -> list[DirectoryEntry]:
        """Return the healthy matches, the newest first unless the load is balanced."""
        if request.HasField("details"):
            found = self._matching(request.details, partition)
        else:
            found = list(filter(None, [self._by_id(request.service_id, partition)]))
        for entry in found:
            await entry.checked.wait()
        if self._options.check_on_inquire:
            await asyncio.gather(*(self._check(it, 1) for it in found if it in self._watchers))
        loads = {it: it.load for it in found if it.load is not None}
        if not (self._options.load_balancing and request.HasField("details")):
            return list(loads)
        most = min(min(loads.values(), default=0) + _LOAD_MARGIN, FULL_LOAD - 1)
        light = [entry for entry, load in loads.items() if load <= most]
        return random.sample(light, len(light))

    def _matching(self, details: wire.ServiceDetails, partition: str) -> list[DirectoryEntry]:
        return [it for it in reversed(self._entries.values()) if it.matches(partition, details)]

    def _by_id(self, number: int, partition: str) -> DirectoryEntry | None:
        entry = self._entries.get(number)
        return entry if entry and entry.partition == partition else None

    def _enter(self, request: wire.RegisterRequest, partition: str) -> DirectoryEntry:
        """Make an entry. A permanent request takes the place of those that it matches."""
        limits = self._settings.limits
        request.DiscardUnknownFields()
        if request.ByteSize() > limits.entry_bytes.value:
            raise UsageError(f"an entry may take {limits.entry_bytes} at most.")
        _check_request(request)
        replaced = self._matching(request.details, partition) if request.permanent else []
        if not replaced and len(self._entries) >= limits.entries.value:
            raise UsageError(f"it is full. The limit on entries is {limits.entries}.")
        for old in replaced:
            self._remove(old)
        data = wire.FullServiceData(
            endpoint=request.endpoint,
            details=request.details,
            permanent=request.permanent or self._options.force_permanent,
            service_id=replaced[0].data.service_id if replaced else secrets.randbits(63) or 1,
        )
        secret = replaced[0].secret if replaced else secrets.token_hex(8)
        self._add(entry := DirectoryEntry(data, partition, secret), restored=False)
        log.info("Registered %s.", _described(entry))
        return entry

    def _add(self, entry: DirectoryEntry, *, restored: bool) -> None:
        data = entry.data
        self._entries[data.service_id] = entry
        if data.permanent or data.endpoint.protocol == data.endpoint.COGMENT:
            entry.load = 0
            entry.checked.set()
        else:
            self._watchers[entry] = asyncio.create_task(self._watch(entry, restored))

    def _remove(self, entry: DirectoryEntry) -> None:
        del self._entries[entry.data.service_id]
        entry.load = None
        entry.checked.set()
        if watcher := self._watchers.pop(entry, None):
            watcher.cancel()

    async def _watch(self, entry: DirectoryEntry, restored: bool) -> None:
        """Check an entry until it has failed for too long, and then delete it."""
        period = self._settings.liveness
        await self._check(entry, _TRIES if restored else 1)
        entry.checked.set()
        delete_at = 0 if restored else inf
        while entry.load is not None or monotonic() < delete_at:
            if entry.load is None:
                if delete_at == inf:
                    log.warning("Hiding %s, which does not answer.", _described(entry))
                    delete_at = monotonic() + _PERIODS_TO_DELETE * period
                await asyncio.sleep(period / _RECHECKS_PER_PERIOD)
            else:
                delete_at = inf
                await asyncio.sleep(period * random.uniform(1, 13 / 12))
            await self._check(entry, _TRIES)
        log.warning("Deleted %s, which does not answer.", _described(entry))
        del self._watchers[entry]
        self._remove(entry)
        await self._save()

    async def _check(self, entry: DirectoryEntry, tries: int) -> None:
        async with self._probes:
            load = await load_of(entry.data, self._settings, tries)
        if entry in self._watchers:
            entry.load = load

    async def _save(self) -> None:
        """Return once the file has this change. Changes that come together share one write."""
        if self._file:
            self._latest = list(self._entries.values())
            await asyncio.shield(asyncio.wrap_future(self._writer.submit(self._write, self._file)))

    def _write(self, file: EntryFile) -> None:
        entries = self._latest
        if entries is not self._written:
            try:
                file.write(entries)
                self._written = entries
            except TrialyardError as error:
                log.error("A restart would lose the latest entries. %s", error)


def _check_request(request: wire.RegisterRequest) -> None:
    endpoint = request.endpoint
    if endpoint.protocol not in (endpoint.GRPC, endpoint.GRPC_SSL, endpoint.COGMENT):
        raise UsageError("the protocol is none of GRPC, GRPC_SSL and COGMENT.")
    if int(request.details.type) not in set(ServiceKind):
        raise UsageError(f"{request.details.type} is not a type of service.")
    if not endpoint.host:
        raise UsageError("the host is empty.")
    if endpoint.protocol != endpoint.COGMENT:
        with suppress(UsageError):
            service_url(url_of(endpoint))
            return
        raise UsageError("it needs a host's name or address alone, and a port from 1 to 65535.")


def _described(entry: DirectoryEntry) -> str:
    kind = ServiceKind(entry.data.details.type).name.lower()
    return f"entry {entry.data.service_id} ({kind} at {url_of(entry.data.endpoint)!r})"
