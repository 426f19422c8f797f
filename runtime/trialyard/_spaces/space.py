"""`Space`: the type of an observation, action or config, with its encoding and its model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

from google.protobuf import any_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError, Message

from trialyard._base.errors import UsageError
from trialyard._base.limits import DEFAULT_LIMITS, Limits
from trialyard._spaces.descriptors import message_model
from trialyard._spaces.model import ValueType
from trialyard._spaces.shapes import shape_model
from trialyard._spaces.values import decode_value, encode_value

DECODE_ERRORS = (DecodeError, ValueError, UsageError)
_TYPE_URL = "type.googleapis.com/"


@dataclass(frozen=True, slots=True)
class Space:
    """Turns what user code holds into the bytes that a trial carries, and back.

    Its `model` says what those values look like. Schemas, forms and the other views read that.
    """

    name: str
    encode: Callable[[Any], bytes]
    """Raises `UsageError` for a value of the wrong type."""
    decode: Callable[[bytes], Any]
    """Raises one of `DECODE_ERRORS`."""
    message_type: type[Message] | None = None
    """None for plain values."""
    shape: str = ""
    """The JSON Schema of plain values, as text. Empty if it is unknown."""

    @property
    def model(self) -> ValueType:
        """The parsed form of the space. It is built on first use, and cached."""
        if self.message_type:
            return message_model(self.message_type.DESCRIPTOR)
        return shape_model(self.shape)

    def with_shape(self, shape: str) -> "Space":
        """The same space, for plain values of which more is known."""
        return replace(self, shape=shape) if shape and not self.message_type else self

    def encoder(self, limits: Limits) -> Callable[[Any], bytes]:
        """A function like `encode`, which keeps to these limits in place of the default ones."""
        is_lowered = limits.value_nesting is not DEFAULT_LIMITS.value_nesting
        if is_lowered and self.encode in (encode_value, _encode_anything):
            return partial(self.encode, limits=limits)
        return self.encode


@cache
def message_space(message_type: type[Message]) -> Space:
    name = message_type.DESCRIPTOR.full_name

    def encode(message: Any) -> bytes:
        if type(message) is not message_type and type_name(message) != name:
            raise UsageError(f"Expected a {name}, but got {_described(message)}.")
        data: bytes = message.SerializeToString()
        return data

    return Space(name, encode, message_type.FromString, message_type)


@lru_cache(256)
def named_space(name: str, shape: str = "") -> Space:
    """The space that a trial's parameters name. Raises `ValueError` for an unknown message type."""
    if name in ("", VALUE.name, ANYTHING.name):
        return VALUE.with_shape(shape)
    return message_space(imported_type(name))


def type_name(value: object) -> str:
    return value.DESCRIPTOR.full_name if isinstance(value, Message) else type(value).__name__


def _described(value: object) -> str:
    if isinstance(value, type):
        return f"the class {value.__name__} itself. Call it to make a message"
    return "None" if value is None else f"a {type_name(value)}"


def pack(message: object) -> bytes:
    """Serialize any protobuf message as a `google.protobuf.Any`."""
    if not isinstance(message, Message):
        raise UsageError(f"Expected a protobuf message, but got {_described(message)}.")
    packed = any_pb2.Any()
    packed.Pack(message)
    return packed.SerializeToString()


def _encode_anything(value: object, limits: Limits = DEFAULT_LIMITS) -> bytes:
    if isinstance(value, Message):
        return pack(value)
    packed = any_pb2.Any(type_url=_TYPE_URL + VALUE.name, value=encode_value(value, limits))
    return packed.SerializeToString()


def _decode_anything(data: bytes) -> Any:
    packed = any_pb2.Any.FromString(data)
    name = packed.TypeName()
    if name in ("", VALUE.name):
        return decode_value(packed.value)
    return imported_type(name).FromString(packed.value)


def imported_type(name: str) -> Any:
    """The class of a message in protobuf's default pool."""
    try:
        descriptor = descriptor_pool.Default().FindMessageTypeByName(name)
    except KeyError:
        raise ValueError(f"the message type {name} has not been imported") from None
    return message_factory.GetMessageClass(descriptor)


class Opaque(bytes):
    """A payload whose type a record does not know, or that is not of that type."""


class UntypedConfig(dict[str, Any]):
    """A config with no declared type. Like a message, it also reads as `config.field`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f'the config has no field "{name}"') from None


def _decode_untyped_config(data: bytes) -> Any:
    try:
        fields = decode_value(data)
    except DECODE_ERRORS:
        fields = None
    # Anything but a mapping was written as Cogment's {content: BASE64}.
    return UntypedConfig(fields) if isinstance(fields, dict) else data


VALUE = Space("trialyard.v1.Value", encode_value, decode_value)
ANYTHING = Space("trialyard.v1.Anything", _encode_anything, _decode_anything)
"""Where nothing is declared: a message or a plain value, in a `google.protobuf.Any`."""
UNTYPED_CONFIG = Space(VALUE.name, encode_value, _decode_untyped_config)
