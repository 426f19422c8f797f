"""Both ends of the batched link's items about models.

The participants' end asks once for a model's latest version, and is then told of every change.
"""

import asyncio
from collections import deque
from time import monotonic
from typing import NoReturn, Protocol

from trialyard._base.errors import PeerError, TrialyardError, UsageError
from trialyard._base.limits import SECONDS_TO_HEAR, Limits
from trialyard._links.batched import frames
from trialyard._sessions.weights import Latest, ModelSource, Watcher, check_name, check_size

_LATEST = 0  # in place of a version
_NO_SLOT = -1


class WatchedModels(ModelSource, Protocol):
    def watch(self, name: str, watcher: Watcher) -> None: ...
    def unwatch(self, watcher: Watcher) -> None: ...


class WithheldModels:
    """What the holder of a seat's token is given in place of the orchestrator's."""

    async def latest(self, name: str) -> NoReturn:
        raise UsageError(f"A seat's token cannot fetch \"{name}\". That takes the server's own.")

    async def data(self, name: str, version: int) -> NoReturn:
        await self.latest(name)

    def watch(self, name: str, watcher: Watcher) -> None:
        pass

    def unwatch(self, watcher: Watcher) -> None:
        pass


class RemoteModels:
    """A `ModelSource` at the far end of a stream."""

    def __init__(self, writer: frames.FrameWriter) -> None:
        self._writer = writer
        self.known: dict[str, Latest] = {}
        self._asked: dict[tuple[str, int], list[asyncio.Future[bytes]]] = {}
        self._lost = False

    async def latest(self, name: str) -> Latest:
        if name not in self.known:
            await self._ask(name, _LATEST)
        return self.known[name]

    async def data(self, name: str, version: int) -> bytes:
        return await self._ask(name, version)

    def read_latest(self, read: frames.FrameReader) -> None:
        name, told = read.name(), Latest(read.code(), read.code())
        self.known[name] = Latest(*map(max, told, self.known.get(name, told)))
        self._writer.codes += (frames.HEARD, _NO_SLOT)
        self._writer.end_item()
        self._answer((name, _LATEST), b"")

    def read_model(self, read: frames.FrameReader) -> None:
        key, problem, data = (read.name(), read.code()), read.name(), read.optional()
        self._answer(key, UsageError(problem) if data is None else data)

    def lose(self) -> None:
        self._lost = True
        for key in list(self._asked):
            self._answer(key, _lost(key[0]))

    async def _ask(self, name: str, version: int) -> bytes:
        if self._lost:
            raise _lost(name)
        if (name, version) not in self._asked:
            self._writer.codes += (frames.FETCH, _NO_SLOT, version)
            self._writer.names.append(name)
            self._writer.end_item()
        answer: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._asked.setdefault((name, version), []).append(answer)
        return await answer

    def _answer(self, key: tuple[str, int], answer: bytes | TrialyardError) -> None:
        for waiting in self._asked.pop(key, ()):
            if waiting.done():
                continue
            if isinstance(answer, bytes):
                waiting.set_result(answer)
            else:
                waiting.set_exception(type(answer)(*answer.args))


def _lost(name: str) -> PeerError:
    return PeerError(f'"{name}" cannot be fetched: the connection to the orchestrator was lost.')


class ModelResponder:
    """Answers the participants at the far end of a stream."""

    def __init__(self, source: WatchedModels, writer: frames.FrameWriter, limits: Limits) -> None:
        self._limits = limits
        self._source = source
        self._writer = writer
        self._answering: dict[tuple[str, int], asyncio.Task[None]] = {}
        self._unheard: deque[tuple[asyncio.Future[None], float]] = deque()

    def asked(self, name: str, version: int) -> None:
        if (name, version) not in self._answering:
            self._answering[name, version] = asyncio.create_task(self._answer(name, version))

    def heard(self) -> None:
        self._unheard.popleft()[0].set_result(None)

    def close(self) -> None:
        self._source.unwatch(self._tell)
        for task in self._answering.values():
            task.cancel()
        while self._unheard:
            self.heard()

    async def _answer(self, name: str, version: int) -> None:
        try:
            check_name(name)
            if version == _LATEST:
                await self._source.latest(name)  # only a model that exists is watched
                self._source.watch(name, self._tell)
                self._tell(name, await self._source.latest(name))
            else:
                data = await self._source.data(name, version)
                check_size(len(data), self._limits)  # it may have been stored under a higher limit
                self._send_model(name, version, data)
        except TrialyardError as error:
            self._send_model(name, version, None, str(error))
        finally:
            del self._answering[name, version]

    def _tell(self, name: str, latest: Latest) -> asyncio.Future[None] | None:
        self._writer.codes += (frames.LATEST, _NO_SLOT, *latest)
        self._writer.names.append(name)
        self._writer.end_item()
        heard: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._unheard.append((heard, monotonic() + SECONDS_TO_HEAR))
        # A peer that is stuck holds up one publish, not every one.
        return heard if monotonic() < self._unheard[0][1] else None

    def _send_model(self, name: str, version: int, data: bytes | None, problem: str = "") -> None:
        self._writer.codes += (frames.MODEL, _NO_SLOT, version)
        self._writer.names += (name, problem)
        self._writer.add_optional(data)
        self._writer.end_item()
