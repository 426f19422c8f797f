"""The exchange of weights between two processes: its messages, and both of its ends.

The remote end asks once for a name's latest version, and is then told of every change. The batched
and vector links carry these messages in frames, and a worker pool pickles them.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Final

from trialyard._base.errors import PeerError, TrialyardError, UsageError
from trialyard._base.limits import SECONDS_TO_HEAR, Limits
from trialyard._sessions.weights import (
    Latest,
    Watcher,
    Watchers,
    WeightSource,
    check_name,
    check_size,
)

SUBSCRIBE: Final = 0
"""In place of a version, it asks to be told the latest one from now on."""


@dataclass(frozen=True, slots=True)
class Fetch:
    """A request for one version, or to `SUBSCRIBE`."""

    name: str
    version: int


@dataclass(frozen=True, slots=True)
class Fetched:
    """The answer to a `Fetch`: the data, or else the problem."""

    name: str
    version: int
    data: bytes | None
    problem: str = ""


@dataclass(frozen=True, slots=True)
class Announcement:
    """News of the versions that a name has."""

    name: str
    latest: Latest


@dataclass(frozen=True, slots=True)
class Acknowledgement:
    """The answer to the oldest `Announcement` that has had none."""


WeightRequest = Fetch | Acknowledgement
WeightReply = Fetched | Announcement


class RemoteWeights(WeightSource):
    """The weights of an orchestrator in another process, as a `WeightResponder` serves them."""

    def __init__(self, send: Callable[[WeightRequest], None]) -> None:
        self._send = send
        self._known: dict[str, Latest] = {}
        self._pending: dict[tuple[str, int], list[asyncio.Future[bytes]]] = {}
        self._watchers = Watchers()
        self._disconnected = False

    async def latest(self, name: str) -> Latest:
        if name not in self._known:
            await self._fetch(name, SUBSCRIBE)
        return self._known[name]

    async def data(self, name: str, version: int) -> bytes:
        return await self._fetch(name, version)

    def watch(self, name: str, watcher: Watcher) -> None:
        self._watchers.add(name, watcher)

    def unwatch(self, watcher: Watcher) -> None:
        self._watchers.remove(watcher)

    def receive(self, reply: WeightReply) -> None:
        name = reply.name
        if isinstance(reply, Fetched):
            result = UsageError(reply.problem) if reply.data is None else reply.data
            self._resolve((name, reply.version), result)
            return
        before = self._known.get(name)
        latest = self._known[name] = Latest(*map(max, reply.latest, before or reply.latest))
        if latest != before:
            self._watchers.notify(name, latest)
        self._send(Acknowledgement())
        self._resolve((name, SUBSCRIBE), b"")

    def disconnect(self) -> None:
        """Fail the fetches that are under way, and all later ones."""
        self._disconnected = True
        for key in list(self._pending):
            self._resolve(key, _connection_lost(key[0]))

    async def _fetch(self, name: str, version: int) -> bytes:
        if self._disconnected:
            raise _connection_lost(name)
        if (name, version) not in self._pending:
            self._send(Fetch(name, version))
        result: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._pending.setdefault((name, version), []).append(result)
        return await result

    def _resolve(self, key: tuple[str, int], result: bytes | TrialyardError) -> None:
        for waiting in self._pending.pop(key, ()):
            if waiting.done():
                continue
            if isinstance(result, bytes):
                waiting.set_result(result)
            else:
                waiting.set_exception(type(result)(*result.args))


def _connection_lost(name: str) -> PeerError:
    return PeerError(f'"{name}" cannot be fetched: the connection to the orchestrator was lost.')


class WeightResponder:
    """The orchestrator's end, which serves a `WeightSource` to one `RemoteWeights`."""

    def __init__(
        self, source: WeightSource, send: Callable[[WeightReply], None], limits: Limits
    ) -> None:
        self._source = source
        self._send = send
        self._limits = limits
        self._answering: dict[Fetch, asyncio.Task[None]] = {}
        self._unacknowledged: deque[tuple[asyncio.Future[None], float]] = deque()
        """For each announcement, its future and the time at which it is overdue."""

    def receive(self, request: WeightRequest) -> None:
        if isinstance(request, Acknowledgement):
            self._unacknowledged.popleft()[0].set_result(None)
        elif request not in self._answering:
            self._answering[request] = asyncio.create_task(self._answer(request))

    def close(self) -> None:
        self._source.unwatch(self._announce)
        for task in self._answering.values():
            task.cancel()
        while self._unacknowledged:
            self.receive(Acknowledgement())

    async def _answer(self, fetch: Fetch) -> None:
        name, version = fetch.name, fetch.version
        try:
            check_name(name)
            if version == SUBSCRIBE:
                await self._source.latest(name)  # only a name that exists is watched
                self._source.watch(name, self._announce)
                self._announce(name, await self._source.latest(name))
            else:
                data = await self._source.data(name, version)
                check_size(len(data), self._limits)  # it may have been stored under a higher limit
                self._send(Fetched(name, version, data))
        except TrialyardError as error:
            self._send(Fetched(name, version, None, str(error)))
        finally:
            del self._answering[fetch]

    def _announce(self, name: str, latest: Latest) -> asyncio.Future[None] | None:
        self._send(Announcement(name, latest))
        acknowledged: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._unacknowledged.append((acknowledged, monotonic() + SECONDS_TO_HEAR))
        # A peer that is stuck holds up one publish, not every one.
        return acknowledged if monotonic() < self._unacknowledged[0][1] else None
