"""Cogment's model registry service, on a store's weights."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from grpc import StatusCode

from trialyard._base.errors import UsageError
from trialyard._base.limits import Limits
from trialyard._links.grpc.rpc import CallContext, refuse, write_reply
from trialyard._links.grpc.server import Server
from trialyard._rpc.refusals import place_in, refusing
from trialyard._sessions.weights import check_name, check_size
from trialyard._store.model_registry import NotInRegistry, RegistryTables
from trialyard._store.weights import WeightStore, WeightTable
from trialyard._wire import registry_pb2 as wire

T = TypeVar("T")

MOST_UNARCHIVED = 100
CHUNK_BYTES = 2 * 2**20
_RECHECK_SECONDS = 2.0
_VALUE_HEADER_BYTES = 6  # the most that a Value adds to bytes


class RegistryService:
    """The handlers of `ModelRegistrySP`. Streams of updates end once `stopping` is set."""

    def __init__(
        self,
        weights: WeightStore,
        limits: Limits,
        most_unarchived: int = MOST_UNARCHIVED,
        chunk_bytes: int = CHUNK_BYTES,
        *,
        stopping: asyncio.Event,
    ) -> None:
        self._stopping = stopping
        self._weights = weights
        self._limits = limits
        self._most_unarchived = most_unarchived
        self._chunk_bytes = chunk_bytes
        self._tables: RegistryTables | None = None

    def register(self, server: Server) -> None:
        handlers: dict[str, Callable[..., Awaitable[object]]] = {
            "CreateOrUpdateModel": self._update_model,
            "DeleteModel": self._delete_model,
            "RetrieveModels": self._models,
            "CreateVersion": self._create_version,
            "RetrieveVersionInfos": self._versions,
            "RetrieveVersionData": self._send_data,
            "VersionUpdate": self._send_updates,
        }
        server.add(
            "cogmentAPI.ModelRegistrySP",
            **{name: _with_statuses(handler) for name, handler in handlers.items()},
        )

    async def _update_model(
        self, request: wire.CreateOrUpdateModelRequest, _: CallContext
    ) -> wire.CreateOrUpdateModelReply:
        model = request.model_info
        check_name(model.model_id)
        await self._run(lambda tables: tables.update(model.model_id, model.user_data))
        return wire.CreateOrUpdateModelReply()

    async def _delete_model(
        self, request: wire.DeleteModelRequest, _: CallContext
    ) -> wire.DeleteModelReply:
        await self._change(request.model_id, lambda tables: tables.remove(request.model_id))
        return wire.DeleteModelReply()

    async def _models(
        self, request: wire.RetrieveModelsRequest, _: CallContext
    ) -> wire.RetrieveModelsReply:
        names, count = request.model_ids, request.models_count
        start = place_in(request.model_handle)
        page = await self._run(lambda tables: tables.models(names, start, count))
        return wire.RetrieveModelsReply(model_infos=page, next_model_handle=str(start + len(page)))

    async def _create_version(
        self, chunks: AsyncIterator[wire.CreateVersionRequestChunk], _: CallContext
    ) -> wire.CreateVersionReply:
        first = await anext(chunks, None)
        if first is None or not first.header.HasField("version_info"):
            raise UsageError("An upload must begin with a header that has a version_info.")
        header, parts, size = first.header.version_info, [], 0
        check_size(header.data_size + _VALUE_HEADER_BYTES, self._limits)
        if header.creation_timestamp >= 2**63:
            raise UsageError("creation_timestamp is in nanoseconds since 1970, or 0 for now.")
        async for chunk in chunks:
            if not chunk.HasField("body"):
                raise UsageError("After its header, an upload may have only bodies.")
            if part := chunk.body.data_chunk:
                parts.append(part)
            if (size := size + len(part)) > header.data_size:
                break
        if size != header.data_size:
            raise UsageError(
                f"The header gives a data_size of {header.data_size:,}, but {size:,} bytes came."
            )
        info = await self._change(
            header.model_id, lambda tables: tables.add(header, b"".join(parts))
        )
        return wire.CreateVersionReply(version_info=info)

    async def _versions(
        self, request: wire.RetrieveVersionInfosRequest, _: CallContext
    ) -> wire.RetrieveVersionInfosReply:
        name, start = request.model_id, place_in(request.version_handle)
        count = request.versions_count
        if request.version_numbers:
            numbers = request.version_numbers[start:][: count or None]
            page = await self._run(lambda tables: tables.versions(name, numbers))
            after = start + len(page)
        else:
            page = await self._run(lambda tables: tables.versions_from(name, start, count))
            after = page[-1].version_number + 1 if page else start
        return wire.RetrieveVersionInfosReply(version_infos=page, next_version_handle=str(after))

    async def _send_data(
        self, request: wire.RetrieveVersionDataRequest, context: CallContext
    ) -> None:
        data = await self._run(lambda tables: tables.data(request.model_id, request.version_number))
        for start in range(0, len(data) or 1, self._chunk_bytes):
            part = data[start : start + self._chunk_bytes]
            await write_reply(context, wire.RetrieveVersionDataReplyChunk(data_chunk=part))

    async def _send_updates(self, request: wire.VersionUpdateRequest, context: CallContext) -> None:
        name, changed, sent = request.model_id, asyncio.Event(), None
        try:
            await self._run(lambda tables: tables.model(name))
        except NotInRegistry as error:
            raise UsageError(str(error)) from None  # Cogment's status for this one call

        def wake(*_: object) -> None:
            changed.set()

        self._weights.watch(name, wake)
        stop = asyncio.create_task(self._stopping.wait())
        stop.add_done_callback(wake)
        try:
            while not stop.done():
                changed.clear()
                latest = await self._run(lambda tables: tables.latest(name))
                if latest is not None and latest != sent:
                    await write_reply(context, wire.VersionUpdateReply(version_info=latest))
                    sent = latest
                # Watchers go by numbers, which another process can repeat by removing the model.
                with suppress(TimeoutError):
                    async with asyncio.timeout(_RECHECK_SECONDS):
                        await changed.wait()
        finally:
            stop.cancel()
            self._weights.unwatch(wake)
        await refuse(context, StatusCode.UNAVAILABLE, "The model registry is stopping.")

    async def _run(self, work: Callable[[RegistryTables], T]) -> T:
        return await self._weights.off_loop(partial(self._on_tables, work))

    async def _change(self, name: str, work: Callable[[RegistryTables], T]) -> T:
        return await self._weights.change(name, partial(self._on_tables, work))

    def _on_tables(self, work: Callable[[RegistryTables], T], table: WeightTable) -> T:
        self._tables = self._tables or RegistryTables(table, self._most_unarchived)
        return work(self._tables)


def _with_statuses(handler: Callable[..., Awaitable[object]]) -> Callable[..., Awaitable[object]]:
    async def answer(request: Any, context: CallContext) -> object:
        async with refusing(context, request):
            return await handler(request, context)

    return answer
