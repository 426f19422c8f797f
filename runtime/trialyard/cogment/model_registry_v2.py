"""A client of a model registry, trialyard's or Cogment's."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, Self
from weakref import WeakSet

import grpc

from trialyard._base.errors import PeerError, UsageError
from trialyard._links.grpc.rpc import explain
from trialyard._wire import registry_pb2 as wire
from trialyard.cogment._arguments import checked_properties
from trialyard.cogment._registry_client import RegistryClient, checked_bytes
from trialyard.cogment.endpoints import Endpoint
from trialyard.cogment.grpc_metadata import GrpcMetadata
from trialyard.cogment.utils import logger

__all__ = ["LatestModel", "ModelInfo", "ModelIterationInfo", "ModelRegistry"]

_Deserializer = Callable[[bytes], Any]

_RETRY_SECONDS = 0.25
_UNUSED_SECONDS = 300.0


@dataclass
class ModelInfo:
    """A model's name and properties."""

    name: str
    properties: dict[str, str]


@dataclass
class ModelIterationInfo:
    """The description of one version of a model. `timestamp` is in nanoseconds."""

    model_name: str
    iteration: int
    timestamp: int
    hash: str
    size: int
    stored: bool
    properties: dict[str, str]

    @classmethod
    def _of(cls, info: wire.ModelVersionInfo) -> Self:
        return cls(
            model_name=info.model_id,
            iteration=info.version_number,
            timestamp=info.creation_timestamp,
            hash=info.data_hash,
            size=info.data_size,
            stored=info.archived,
            properties=dict(info.user_data),
        )


class ModelRegistry:
    """A client of a model registry. Get one from `Context.get_model_registry_v2`."""

    def __init__(self, endpoint: Endpoint | None, metadata: GrpcMetadata) -> None:
        self._client = RegistryClient(endpoint, metadata)

    def has_specs(self) -> bool:
        """Always true: a registry needs no types."""
        return True

    async def store_model(
        self, name: str, model: bytes | None, iteration_properties: Mapping[str, str] | None = None
    ) -> ModelIterationInfo | None:
        """Add an iteration that is archived. With no `model`, only make sure that `name` exists."""
        return await self._send(name, model, iteration_properties, archived=True)

    async def publish_model(
        self, name: str, model: bytes | None, iteration_properties: Mapping[str, str] | None = None
    ) -> ModelIterationInfo | None:
        """Like `store_model`, but the registry drops the iteration when it needs the room."""
        return await self._send(name, model, iteration_properties, archived=False)

    async def retrieve_model(self, name: str, iteration: int = -1) -> bytes | None:
        """Return an iteration, or None if there is none such. Negative numbers count back."""
        if (data := await self._client.data(name, iteration)) is None:
            await self._require(name)
        return data

    async def get_iteration_info(self, name: str, iteration: int) -> ModelIterationInfo | None:
        if (info := await self._client.version(name, iteration)) is None:
            await self._require(name)
            return None
        return ModelIterationInfo._of(info)

    async def list_iterations(self, model_name: str) -> list[ModelIterationInfo]:
        return list(map(ModelIterationInfo._of, await self._client.versions(model_name)))

    async def get_model_info(self, name: str) -> ModelInfo | None:
        info = await self._client.model(name)
        return None if info is None else ModelInfo(name, dict(info.user_data))

    async def update_model_info(self, name: str, properties: Mapping[str, str]) -> None:
        """Create a model, or replace all its properties."""
        with self._client.explained():
            await self._client.update(name, properties)

    async def list_models(self) -> list[ModelInfo]:
        found = await self._client.models()
        return [ModelInfo(info.model_id, dict(info.user_data)) for info in found]

    async def remove_model(self, name: str) -> None:
        await self._client.remove(name)

    async def iteration_updates(self, model_name: str) -> AsyncGenerator[ModelIterationInfo, None]:
        """Yield the latest iteration, now and after each change, until the registry is lost."""
        try:
            async with aclosing(self._client.updates(model_name)) as updates:
                async for update in updates:
                    yield ModelIterationInfo._of(update.version_info)
        except grpc.aio.AioRpcError as error:
            if error.code() is not grpc.StatusCode.UNAVAILABLE:
                raise
            logger.error('Updates of "%s" end: %s', model_name, explain(error, self._client.url))

    async def track_latest_model(
        self, name: str, deserialize_func: _Deserializer | None = None, initial_wait: float = 0
    ) -> "LatestModel":
        """Keep a model's latest iteration at hand. It has `initial_wait` seconds to be created.

        All who track a name on one event loop share each download and its decoding.
        """
        if not (deserialize_func is None or callable(deserialize_func)):
            raise UsageError(f"deserialize_func takes a function, not {deserialize_func!r:.60}.")
        key, deadline = (asyncio.get_running_loop(), name), time.monotonic() + initial_wait
        while key not in _trackers:
            try:
                await self._require(name)
            except (UsageError, PeerError):
                if time.monotonic() >= deadline:
                    raise
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                if key not in _trackers:  # another task may have got there first
                    _trackers[key] = _ModelTracker(self._client, name, deserialize_func)
                    _trackers[key].task.add_done_callback(lambda _: _trackers.pop(key))
        tracker = _trackers[key]
        if deserialize_func not in (None, tracker.deserialize):
            raise UsageError(f'"{name}" is tracked already, with another deserialize_func.')
        if tracker.client.url != self._client.url:
            raise UsageError(f'"{name}" is tracked already, at {tracker.client.url}.')
        return LatestModel(tracker)

    async def _send(
        self, name: str, model: bytes | None, properties: object, *, archived: bool
    ) -> ModelIterationInfo | None:
        if model is None and properties is not None:
            raise UsageError("iteration_properties need a model. See update_model_info().")
        data = None if model is None else checked_bytes(model)
        checked = checked_properties(properties)
        if data == b"":
            raise UsageError(f'The model for "{name}" is empty. Pass None to only create it.')
        if await self._client.model(name) is None:
            await self._client.update(name, None)
        if data is None:
            return None
        return ModelIterationInfo._of(await self._client.upload(name, data, checked, archived))

    async def _require(self, name: str) -> None:
        if await self._client.model(name) is None:
            raise UsageError(f'The registry at {self._client.url} has no model named "{name}".')

    def __repr__(self) -> str:
        return f"ModelRegistry({self._client.url!r})"


class LatestModel:
    """A model's latest iteration, as `track_latest_model` keeps it up to date.

    While the latest cannot be decoded or fetched, waiting for it raises the reason.
    """

    def __init__(self, tracker: "_ModelTracker") -> None:
        self.name = tracker.name
        self._tracker = tracker
        tracker.users.add(self)
        tracker.last_used = time.monotonic()

    def is_available(self) -> bool:
        return self._tracker.info is not None

    def is_deserialized(self) -> bool:
        return self._tracker.deserialize is not None

    def get_no_wait(self) -> tuple[Any, ModelIterationInfo | None]:
        """Return the model and its description, which are None until one is available."""
        return self._tracker.model, self._tracker.info

    async def get(self) -> tuple[Any, ModelIterationInfo | None]:
        await self.wait_for_available()
        return self.get_no_wait()

    async def wait_for_available(self) -> None:
        await self.wait_for_newer(0)

    async def wait_for_newer(self, iteration: int) -> None:
        tracker = self._tracker
        while not tracker.error and (tracker.info is None or tracker.info.iteration <= iteration):
            await tracker.changed.wait()
        if tracker.error:
            raise tracker.error.with_traceback(tracker.error_traceback)


class _ModelTracker:
    """The task that follows one model. It outlives a restart of the registry."""

    def __init__(self, client: RegistryClient, name: str, deserialize: _Deserializer | None):
        self.client, self.name, self.deserialize = client, name, deserialize
        self.model: Any = None
        self.info: ModelIterationInfo | None = None
        self.error: Exception | None = None
        self.error_traceback: Any = None
        self.changed = asyncio.Event()
        self.users: WeakSet[LatestModel] = WeakSet()
        self.last_used = time.monotonic()
        self.task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        following = asyncio.create_task(self._follow())
        try:
            while time.monotonic() < self.last_used + _UNUSED_SECONDS:
                await asyncio.sleep(_UNUSED_SECONDS / 10)
                if self.users:
                    self.last_used = time.monotonic()
        finally:
            following.cancel()

    async def _follow(self) -> None:
        while True:
            try:
                async with aclosing(self.client.updates(self.name, wait_for_ready=True)) as updates:
                    async for update in updates:
                        await self._load(ModelIterationInfo._of(update.version_info))
            except (grpc.aio.AioRpcError, PeerError) as failure:
                self._interrupted(failure)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _load(self, info: ModelIterationInfo) -> None:
        # If it has been dropped already, a newer one is on its way.
        if (data := await self.client.data(self.name, info.iteration)) is None:
            return
        try:
            self.model, self.info = self.deserialize(data) if self.deserialize else data, info
        except Exception as error:
            logger.exception('Iteration %d of "%s" cannot be decoded.', info.iteration, self.name)
            self._report(error)
        else:
            self._report(None)

    def _interrupted(self, failure: Exception) -> None:
        cause: Any = failure.__cause__ if isinstance(failure, PeerError) else failure
        problem = f'"{self.name}" cannot be tracked: {explain(cause, self.client.url)}'
        if cause.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
            logger.warning("%s Tracking goes on once it is back.", problem)
        else:
            self._report(PeerError(problem))

    def _report(self, error: Exception | None) -> None:
        self.error, self.error_traceback = error, error and error.__traceback__
        self.changed.set()
        self.changed = asyncio.Event()


_trackers: dict[tuple[asyncio.AbstractEventLoop, str], _ModelTracker] = {}
