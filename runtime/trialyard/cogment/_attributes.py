"""Checked attributes that read and write the fields of a wrapped protobuf message."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from numbers import Integral
from typing import Any, Generic, Self, TypeVar

from google.protobuf.message import Message

from trialyard._base.errors import UsageError, suggest
from trialyard._spaces.space import type_name
from trialyard.cogment._settings import decode, space_of

T = TypeVar("T")


class MessageWrapper:
    """Base of the classes that wrap a protobuf message. Setting an unknown attribute raises."""

    _raw: Any
    _settings: Any

    @classmethod
    def _of(cls, settings: Any, raw: Message) -> Self:
        """Wrap `raw` without copying it, so that changes go to the message itself."""
        view = cls.__new__(cls)
        view._settings, view._raw = settings, raw
        return view

    def has_specs(self) -> bool:
        return self._settings is not None

    def _update(self, attributes: Mapping[str, Any]) -> None:
        for name, value in attributes.items():
            self._check_name(name)
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            self._check_name(name)
        super().__setattr__(name, value)

    def _check_name(self, name: str) -> None:
        kind: type = type(self)
        if name not in (known := _settable(kind)):
            problem = "is read-only." if hasattr(kind, name) else "does not exist."
            hint = "" if hasattr(kind, name) else f" {suggest(name, known)}"
            raise UsageError(f'The attribute "{name}" of {kind.__name__} {problem}{hint}')

    def __repr__(self) -> str:
        return f"{type(self).__name__}({' '.join(str(self._raw).split())})"


@cache
def _settable(kind: type) -> tuple[str, ...]:
    return tuple(
        name
        for name in dir(kind)
        if isinstance(member := getattr(kind, name), Attribute) or getattr(member, "fset", None)
    )


class Attribute(Generic[T]):
    """A descriptor for the message's field at a dotted path. Setting None resets the field."""

    expected: str

    def __init__(self, path: str) -> None:
        *self._parents, self._field = path.split(".")

    def __set_name__(self, owner: type, name: str) -> None:
        self._title = f"{owner.__name__}.{name}"

    def __get__(self, wrapper: MessageWrapper | None, owner: type | None = None) -> T:
        if wrapper is None:
            return self  # type: ignore[return-value]
        return self._read(wrapper, self._parent(wrapper))

    def __set__(self, wrapper: MessageWrapper, value: Any) -> None:
        parent = self._parent(wrapper)
        if value is None:
            parent.ClearField(self._field)
            return
        try:
            self._write(wrapper, parent, value)
        except (TypeError, ValueError, OverflowError):
            given = repr(value) if isinstance(value, str | int | float) else f"a {type_name(value)}"
            raise UsageError(f"{self._title} takes {self.expected}, not {given}.") from None

    def _parent(self, wrapper: MessageWrapper) -> Any:
        message = wrapper._raw
        for name in self._parents:
            message = getattr(message, name)
        return message

    def _read(self, wrapper: MessageWrapper, parent: Any) -> T:
        value: T = getattr(parent, self._field)
        return value

    def _write(self, wrapper: MessageWrapper, parent: Any, value: Any) -> None:
        setattr(parent, self._field, self._checked(value))

    def _checked(self, value: Any) -> Any:
        """Raise `TypeError` for what protobuf would accept by mistake."""
        return value


def _instance(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value


class TextAttribute(Attribute[str]):
    """A string field."""

    expected = "text"

    def _checked(self, value: Any) -> Any:
        return _instance(value, str)


class FlagAttribute(Attribute[bool]):
    """A boolean field."""

    expected = "True or False"

    def _checked(self, value: Any) -> Any:
        return _instance(value, bool)


class CountAttribute(Attribute[int]):
    """An unsigned 32-bit field."""

    expected = "a whole number from 0 to 4294967295"

    def _checked(self, value: Any) -> Any:
        if isinstance(value, bool):
            raise TypeError
        return int(_instance(value, Integral))


class SecondsAttribute(Attribute[float]):
    """A float field that holds a duration."""

    expected = "a number of seconds"

    def _checked(self, value: Any) -> Any:
        return float(value)


class NamesAttribute(Attribute[tuple[str, ...]]):
    """A repeated string field, which reads as a tuple."""

    expected = "a list of names"

    def _read(self, wrapper: MessageWrapper, parent: Any) -> tuple[str, ...]:
        return tuple(getattr(parent, self._field))

    def _write(self, wrapper: MessageWrapper, parent: Any, value: Iterable[str]) -> None:
        if isinstance(value, str):
            raise TypeError
        getattr(parent, self._field)[:] = [_instance(name, str) for name in value]


class PropertiesAttribute(Attribute[dict[str, str]]):
    """A map field. Changes to the map that is read go to the message."""

    expected = "a dict from text to text"

    def _write(self, wrapper: MessageWrapper, parent: Any, value: Any) -> None:
        pairs = {_instance(key, str): _instance(text, str) for key, text in dict(value).items()}
        parent.ClearField(self._field)
        getattr(parent, self._field).update(pairs)


class SerializedAttribute(Attribute[Any]):
    """A `SerializedMessage` field, as bytes. An absent one reads as None, an empty one as b""."""

    expected = "bytes"

    def _read(self, wrapper: MessageWrapper, parent: Any) -> Any:
        return getattr(parent, self._field).content if parent.HasField(self._field) else None

    def _write(self, wrapper: MessageWrapper, parent: Any, value: Any) -> None:
        getattr(parent, self._field).content = _instance(value, bytes)


class TypedAttribute(SerializedAttribute):
    """A `SerializedMessage` field, read as a copy in the type that `cog_settings` declares."""

    expected = "a protobuf message"

    def __init__(self, path: str, declared: Callable[[Any], Any]) -> None:
        super().__init__(path)
        self._declared = declared

    def _read(self, wrapper: MessageWrapper, parent: Any) -> Any:
        data = super()._read(wrapper, parent)
        return None if data is None else decode(data, self._type(wrapper), self._title)

    def _write(self, wrapper: MessageWrapper, parent: Any, value: Any) -> None:
        if wrapper.has_specs():
            space = space_of(self._type(wrapper))
            try:
                data = space.encode(value)
            except UsageError as error:
                raise UsageError(f"{self._title} has the wrong type. {error}") from None
        else:
            data = _instance(value, Message).SerializeToString()
        super()._write(wrapper, parent, data)

    def _type(self, wrapper: MessageWrapper) -> Any:
        message_type = self._declared(wrapper) if wrapper.has_specs() else None
        if message_type is None:
            raise UsageError(
                f"No type is known for {self._title}. Declare it in cogment.yaml and pass the "
                f"generated cog_settings, or use the bytes in {self._title}_serialized."
            )
        return message_type
