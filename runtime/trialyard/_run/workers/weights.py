"""Published models on a worker. They come from the caller, in the batched link's frames."""

import asyncio
from collections.abc import Callable
from typing import Any

from trialyard._base.limits import Limits
from trialyard._links.batched import frames
from trialyard._links.batched.participants import read_items
from trialyard._links.batched.weights import ModelResponder, RemoteModels
from trialyard._run.workers.messages import ModelFrame
from trialyard._sessions.weights import Latest
from trialyard._store.weights import Models
from trialyard._wire.link_pb2 import Frame


class CallersModels(Models):
    """The worker's end. Services that the worker calls hear of new versions through it."""

    def __init__(self, tell: Callable[[ModelFrame], None]) -> None:
        super().__init__(None)
        writer = frames.FrameWriter()
        self._caller = RemoteModels(writer)
        self._task = _carry(writer, tell)

    async def latest(self, name: str) -> Latest:
        return await self._caller.latest(name)

    async def data(self, name: str, version: int) -> bytes:
        return await self._caller.data(name, version)

    def receive(self, message: ModelFrame) -> None:
        with frames.reading(Frame.FromString(message.frame)) as read:
            while read.codes:
                kind, _no_slot = read.code(), read.code()
                if kind == frames.LATEST:
                    self._caller.read_latest(read)
                else:
                    self._caller.read_model(read)
        for name, latest in self._caller.known.items():
            if latest != self._told.get(name):
                self._tell(name, latest)

    async def close(self) -> None:
        self._task.cancel()
        await super().close()


class WorkerResponder:
    """The caller's end, for one worker."""

    def __init__(self, models: Models, tell: Callable[[ModelFrame], None], limits: Limits) -> None:
        writer = frames.FrameWriter()
        self._limits = limits
        self._responder = ModelResponder(models, writer, limits)
        self._task = _carry(writer, tell)

    def receive(self, message: ModelFrame) -> None:
        read_items(Frame.FromString(message.frame), {}, self._limits, self._responder)

    def close(self) -> None:
        self._responder.close()
        self._task.cancel()


def _carry(writer: frames.FrameWriter, tell: Callable[[ModelFrame], None]) -> asyncio.Task[None]:
    async def write(frame: Any) -> None:
        tell(ModelFrame(frame.SerializeToString()))

    return asyncio.create_task(writer.drain_into(write))
