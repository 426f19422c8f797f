"""The calls of a model registry, which both of the SDK's clients make."""

from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import grpc

from trialyard._base.errors import PeerError, UsageError
from trialyard._links.grpc.rpc import explain
from trialyard._sessions.weights import check_name
from trialyard._spaces.space import type_name
from trialyard._wire import registry_pb2 as wire
from trialyard.cogment._arguments import checked_properties
from trialyard.cogment._client import ServiceConnection
from trialyard.cogment.endpoints import Endpoint
from trialyard.cogment.grpc_metadata import GrpcMetadata

_CHUNK_BYTES = 2 * 2**20  # Cogment's server takes messages of up to 4 MiB
_PAGE = 10


class RegistryClient:
    """A registry's calls. A read gives None for what is not there, or raises `PeerError`."""

    def __init__(self, endpoint: Endpoint | None, metadata: GrpcMetadata) -> None:
        self._connection = ServiceConnection("ModelRegistrySP", endpoint, metadata)
        self._call = self._connection.call
        self.url = self._connection.url

    async def update(self, name: str, properties: Mapping[str, str] | None) -> None:
        check_name(name)
        info = wire.ModelInfo(model_id=name, user_data=checked_properties(properties))
        await self._call("CreateOrUpdateModel", wire.CreateOrUpdateModelRequest(model_info=info))

    async def remove(self, name: str) -> None:
        check_name(name)
        await self._call("DeleteModel", wire.DeleteModelRequest(model_id=name))

    async def upload(
        self, name: str, data: bytes, properties: Mapping[str, str], archived: bool
    ) -> wire.ModelVersionInfo:
        check_name(name)
        info = wire.ModelVersionInfo(
            model_id=name, archived=bool(archived), data_size=len(data), user_data=properties
        )

        def chunks() -> Iterator[wire.CreateVersionRequestChunk]:
            chunk = wire.CreateVersionRequestChunk
            yield chunk(header=chunk.Header(version_info=info))
            for start in range(0, len(data), _CHUNK_BYTES):
                yield chunk(body=chunk.Body(data_chunk=data[start : start + _CHUNK_BYTES]))

        reply: wire.CreateVersionReply = await self._call("CreateVersion", chunks())
        return reply.version_info

    async def model(self, name: str) -> wire.ModelInfo | None:
        check_name(name)
        with self.explained(grpc.StatusCode.NOT_FOUND):
            reply = await self._call("RetrieveModels", wire.RetrieveModelsRequest(model_ids=[name]))
            return next(iter(reply.model_infos), None)
        return None

    async def version(self, name: str, number: int) -> wire.ModelVersionInfo | None:
        check_name(name)
        request = wire.RetrieveVersionInfosRequest(model_id=name, version_numbers=[_number(number)])
        with self.explained(grpc.StatusCode.NOT_FOUND):
            reply = await self._call("RetrieveVersionInfos", request)
            return next(iter(reply.version_infos), None)
        return None

    async def data(self, name: str, number: int) -> bytes | None:
        check_name(name)
        request = wire.RetrieveVersionDataRequest(model_id=name, version_number=_number(number))
        with self.explained(grpc.StatusCode.NOT_FOUND):
            replies = _replies(self._call("RetrieveVersionData", request))
            return b"".join([reply.data_chunk async for reply in replies])
        return None

    async def models(self) -> list[wire.ModelInfo]:
        request = wire.RetrieveModelsRequest(models_count=_PAGE)
        return await self._all_pages("RetrieveModels", request, "model")

    async def versions(self, name: str) -> list[wire.ModelVersionInfo]:
        check_name(name)
        request = wire.RetrieveVersionInfosRequest(model_id=name, versions_count=_PAGE)
        return await self._all_pages("RetrieveVersionInfos", request, "version")

    def updates(
        self, name: str, *, wait_for_ready: bool = False
    ) -> AsyncGenerator[wire.VersionUpdateReply, None]:
        check_name(name)
        request = wire.VersionUpdateRequest(model_id=name)
        return _replies(self._call("VersionUpdate", request, wait_for_ready=wait_for_ready))

    @contextmanager
    def explained(self, *ignored: grpc.StatusCode) -> Iterator[None]:
        """Turn gRPC's errors into `PeerError`. One with an `ignored` status only ends the block."""
        try:
            yield
        except grpc.aio.AioRpcError as error:
            if error.code() not in ignored:
                raise PeerError(explain(error, self.url)) from error

    async def _all_pages(self, method: str, request: Any, kind: str) -> list[Any]:
        """Read a listing to its end. Its fields are named after the `kind` of what it lists."""
        found: list[Any] = []
        with self.explained():
            while True:
                reply = await self._call(method, request)
                found += (page := getattr(reply, f"{kind}_infos"))
                if len(page) < _PAGE:
                    return found
                setattr(request, f"{kind}_handle", getattr(reply, f"next_{kind}_handle"))


async def _replies(stream: Any) -> AsyncGenerator[Any, None]:
    try:
        while (reply := await stream.read()) is not grpc.aio.EOF:
            yield reply
    finally:
        stream.cancel()


def checked_bytes(model: object) -> bytes:
    if not isinstance(model, bytes | bytearray | memoryview):
        raise UsageError(f"A model goes to the registry as bytes, not as a {type_name(model)}.")
    return bytes(model)


def _number(number: Any) -> int:
    if not (hasattr(number, "__index__") and -(2**31) <= number < 2**31):
        raise UsageError(f"A version is a whole number, or -1 for the latest, not {number!r:.60}.")
    return int(number)
