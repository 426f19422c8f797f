"""Decoding of recorded bytes into messages and values."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory

from trialyard._spaces.json_form import to_json
from trialyard._spaces.space import ANYTHING, DECODE_ERRORS, VALUE, Opaque, Space


class Types:
    """The message types that a record's payloads are decoded with."""

    def __init__(self, pool: Any = None) -> None:
        """The default pool has the types that this process has imported."""
        self.pool = pool or descriptor_pool.Default()
        self._classes: dict[str, Any] = {}

    @classmethod
    def of_files(cls, descriptors: Iterable[bytes]) -> "Types":
        """Load serialized protos into a new pool, since two projects may both have a data.proto."""
        pool = descriptor_pool.DescriptorPool()
        files = [descriptor_pb2.FileDescriptorProto.FromString(each) for each in descriptors]
        pending = {file.name: file for file in files}

        def add(name: str) -> None:
            if file := pending.pop(name, None):
                for imported in file.dependency:
                    add(imported)
                with suppress(TypeError):  # two unrelated files that define one name
                    pool.AddSerializedFile(file.SerializeToString())

        for file in files:
            add(file.name)
        return cls(pool)

    def message_class(self, name: str) -> Any:
        """The class of a message type, or None if the type is unknown."""
        if name not in self._classes:
            try:
                found = message_factory.GetMessageClass(self.pool.FindMessageTypeByName(name))
            except (KeyError, TypeError):
                return None
            self._classes[name] = found
        return self._classes[name]

    def space(self, name: str) -> Space:
        """The space of this name. Raises `ValueError` if it is an unknown message type."""
        if name in (VALUE.name, ANYTHING.name):
            return VALUE if name == VALUE.name else ANYTHING
        if (message_class := self.message_class(name)) is None:
            raise ValueError(f"the message type {name} is unknown")
        return Space(name, message_class.SerializeToString, message_class.FromString, message_class)

    def decode(self, type_name: str, data: bytes | None) -> Any:
        """The message or value in `data`, or else the bytes as `Opaque`."""
        if data is None:
            return None
        try:
            return self.decoder(type_name)(data)
        except DECODE_ERRORS:
            return Opaque(data)

    def decoder(self, type_name: str) -> Callable[[bytes], Any]:
        """As `decode`, for many payloads of one type, except that it raises `DECODE_ERRORS`."""
        if type_name == VALUE.name:
            return VALUE.decode
        if type_name == ANYTHING.name:
            return self._unpack
        message_class = self.message_class(type_name)
        return message_class.FromString if message_class else Opaque

    def _unpack(self, data: bytes) -> Any:
        packed = any_pb2.Any.FromString(data)
        return self.decode(packed.TypeName() or VALUE.name, packed.value)

    def packed_type(self, data: bytes) -> str:
        """The name of the type inside a serialized `Any`."""
        try:
            return str(any_pb2.Any.FromString(data).TypeName())
        except DECODE_ERRORS:
            return ""


def as_json(value: Any) -> Any:
    """As `to_json`, with a payload of unknown type in Cogment's form, {"content": BASE64}."""
    if isinstance(value, Opaque):
        return {"content": to_json(value)}
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [as_json(item) for item in value]
    return to_json(value)
