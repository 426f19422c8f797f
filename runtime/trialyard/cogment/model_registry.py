"""The first client of a model registry, which Cogment has deprecated for `model_registry_v2`."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from trialyard._base.errors import UsageError
from trialyard._wire import registry_pb2 as wire
from trialyard.cogment._registry_client import RegistryClient, checked_bytes
from trialyard.cogment.endpoints import Endpoint
from trialyard.cogment.grpc_metadata import GrpcMetadata

__all__ = ["Model", "ModelInfo", "ModelRegistry", "VersionInfo"]

_DECODED_MODELS = 128


class _FirstModelInfo:
    """A model's id and user data."""

    def __init__(self, model_id: str, model_user_data: dict[str, Any]) -> None:
        self.id = model_id
        self.user_data = model_user_data


@dataclass
class VersionInfo:
    """The description of one version. Its timestamp is in nanoseconds."""

    version_number: int
    creation_timestamp: int
    archived: bool
    data_hash: str
    data_size: int

    @classmethod
    def _of(cls, info: wire.ModelVersionInfo) -> Self:
        return cls(*(getattr(info, name) for name in cls.__match_args__))


class Model(_FirstModelInfo):
    """One version of a model, to store or as retrieved. A keyword sets that attribute."""

    def __init__(self, model_id: str, serialized_model: bytes | None, **attributes: Any) -> None:
        super().__init__(model_id, {})
        self.serialized_model = serialized_model
        self.deserialized_model: Any = None
        self.version_user_data: dict[str, Any] = {}
        self.stored_version_info: VersionInfo | None = None
        for name, value in attributes.items():
            if name.startswith("_") or not hasattr(self, name):
                raise UsageError(f'A Model has no "{name}". It has {", ".join(vars(self))}.')
            setattr(self, name, value)


class _FirstModelRegistry:
    """A client of a model registry. Get one from `Context.get_model_registry`."""

    def __init__(self, endpoint: Endpoint | None, metadata: GrpcMetadata) -> None:
        self._client = RegistryClient(endpoint, metadata)
        self._decoded: OrderedDict[str, Any] = OrderedDict()

    async def store_initial_version(self, model: Model) -> VersionInfo:
        """Create the model, or replace its user data, and store a version."""
        checked_bytes(_checked(model).serialized_model)
        await self._client.update(model.id, _as_text(model.user_data))
        return await self.store_version(model)

    async def store_version(self, model: Model, archived: bool = False) -> VersionInfo:
        data = checked_bytes(_checked(model).serialized_model)
        properties = _as_text(model.version_user_data)
        info = await self._client.upload(model.id, data, properties, archived)
        self._remember(info.data_hash, model.deserialized_model)
        return VersionInfo._of(info)

    async def retrieve_model_info(self, model_id: str) -> _FirstModelInfo | None:
        info = await self._client.model(model_id)
        return None if info is None else _FirstModelInfo(info.model_id, dict(info.user_data))

    async def retrieve_version(
        self,
        model_id: str,
        version_number: int = -1,
        deserialize_func: Callable[[bytes], Any] | None = None,
    ) -> Model | None:
        """Return a version, or None. One that was decoded before has no `serialized_model`."""
        about = await self.retrieve_model_info(model_id)
        info = await self._client.version(model_id, version_number)
        if about is None or info is None:
            return None
        data, decoded = None, self._decoded.get(info.data_hash)
        if decoded is None:
            if (data := await self._client.data(model_id, info.version_number)) is None:
                return None
            decoded = deserialize_func(data) if deserialize_func else None
        self._remember(info.data_hash, decoded)
        return Model(
            model_id,
            data,
            deserialized_model=decoded,
            user_data=about.user_data,
            version_user_data=dict(info.user_data),
            stored_version_info=VersionInfo._of(info),
        )

    def _remember(self, digest: str, decoded: Any) -> None:
        if decoded is not None:
            self._decoded[digest] = decoded
            self._decoded.move_to_end(digest)
            if len(self._decoded) > _DECODED_MODELS:
                self._decoded.popitem(last=False)


ModelInfo = _FirstModelInfo
ModelRegistry = _FirstModelRegistry


def _checked(model: object) -> Model:
    if not isinstance(model, Model):
        raise UsageError(f"Expected cogment.Model(ID, BYTES), but got {model!r:.60}.")
    return model


def _as_text(user_data: Mapping[Any, Any]) -> dict[str, str]:
    return {str(key): str(value) for key, value in user_data.items()}
