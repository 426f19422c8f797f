"""The reader of protobuf descriptors: it builds a message type's model, with its comments."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor, FileDescriptor

from trialyard._spaces.field_rules import apply_rules
from trialyard._spaces.model import EnumValue, Field, Oneof, Schema, TypeKind, ValueType
from trialyard._spaces.shapes import schema_model
from trialyard._wire.value_pb2 import Value

_NUMBERS: dict[int, tuple[TypeKind, str, int | None, int | None]] = {
    FieldDescriptor.CPPTYPE_INT32: ("integer", "int32", -(2**31), 2**31 - 1),
    FieldDescriptor.CPPTYPE_UINT32: ("integer", "uint32", 0, 2**32 - 1),
    FieldDescriptor.CPPTYPE_INT64: ("integer", "int64", -(2**63), 2**63 - 1),
    FieldDescriptor.CPPTYPE_UINT64: ("integer", "uint64", 0, 2**64 - 1),
    FieldDescriptor.CPPTYPE_FLOAT: ("number", "float32", None, None),
    FieldDescriptor.CPPTYPE_DOUBLE: ("number", "float64", None, None),
}
_OTHER_SCALARS: dict[int, TypeKind] = {
    FieldDescriptor.TYPE_BOOL: "boolean",
    FieldDescriptor.TYPE_STRING: "string",
    FieldDescriptor.TYPE_BYTES: "bytes",
}
_JSON_FORMS: dict[str, Schema] = {
    Value.DESCRIPTOR.full_name: {},
    "google.protobuf.Value": {},
    "google.protobuf.Any": {"type": "object", "properties": {"@type": {"type": "string"}}},
    "google.protobuf.Struct": {"type": "object"},
    "google.protobuf.ListValue": {"type": "array"},
    "google.protobuf.Timestamp": {"type": "string", "format": "date-time"},
    "google.protobuf.Duration": {"type": "string", "description": 'Seconds, as in "1.5s".'},
    "google.protobuf.FieldMask": {"type": "string"},
}
_WRAPPERS = "google/protobuf/wrappers.proto"

# Protobuf's pool drops comments. Like the pool, this has one version of a file for each process.
_comments: dict[FileDescriptor, Mapping[str, str]] = {}
_in_actions: set[Any] = set()
"""The descriptors of the messages whose comments may set rules."""


def attach_comments(file: FileDescriptor, comments: Mapping[str, str]) -> None:
    """Give an imported proto the comments that `proto_comments.comments_of` found in it."""
    if comments != _comments.get(file, {}):
        _comments[file] = comments
        message_model.cache_clear()


def declare_actions(actions: Iterable[Any]) -> list[Any]:
    """Turn on the rules of these messages and all that they contain. Return the descriptors."""
    reached = list(dict.fromkeys(actions))
    for descriptor in reached:  # each appends those that it contains
        for field in descriptor.fields:
            if field.message_type and field.message_type not in reached:
                reached.append(field.message_type)
    if not _in_actions.issuperset(reached):
        _in_actions.update(reached)
        message_model.cache_clear()
    return reached


@lru_cache(1024)
def message_model(descriptor: Any) -> ValueType:
    return _DescriptorReader().read(descriptor)


def messages_in(files: Iterable[FileDescriptor]) -> Iterator[Any]:
    """The descriptors of the messages that these files declare, nested ones included."""
    pending: list[Any] = [each for file in files for each in file.message_types_by_name.values()]
    for descriptor in pending:
        if not descriptor.GetOptions().map_entry:
            yield descriptor
            pending.extend(descriptor.nested_types)


class _DescriptorReader:
    """Reads a message type and all that it contains, each message once."""

    def __init__(self) -> None:
        self._messages: dict[str, ValueType] = {}
        self._unread: list[Any] = []

    def read(self, root: Any) -> ValueType:
        model = self._message(root)
        for descriptor in self._unread:  # reading one appends those that it contains
            self._read_fields(descriptor, self._messages[descriptor.full_name])
        return model

    def _message(self, descriptor: Any) -> ValueType:
        name = descriptor.full_name
        if name not in self._messages:
            comment = _comment(descriptor.file, name)
            self._messages[name] = ValueType("object", name, comment, has_fields=True)
            self._unread.append(descriptor)
        return self._messages[name]

    def _read_fields(self, descriptor: Any, message: ValueType) -> None:
        file = descriptor.file
        message.oneofs = tuple(
            Oneof(each.name, tuple(f.name for f in each.fields), _comment(file, each.full_name))
            for each in descriptor.oneofs
        )
        oneof_of = {name: oneof for oneof in message.oneofs for name in oneof.fields}
        for each in descriptor.fields:
            message.fields[each.name] = Field(
                each.name,
                self._field_type(each),
                _comment(file, each.full_name),
                json_name=each.json_name,
                has_presence=each.has_presence,
                oneof=oneof_of.get(each.name),
            )
        message.spellings = {
            name: field
            for field in message.fields.values()
            for name in (field.json_name, field.name)
        }
        message.required = tuple(each.name for each in descriptor.fields if _is(each, "required"))
        if descriptor in _in_actions:
            apply_rules(message)
        if file.name == _WRAPPERS:
            message.is_wrapper, message.json_type = True, message.fields["value"].type
        elif message.name in _JSON_FORMS:
            message.json_type = schema_model(_JSON_FORMS[message.name])

    def _field_type(self, field: Any) -> ValueType:
        if (entry := field.message_type) and entry.GetOptions().map_entry:
            key, value = (self._element(entry.fields_by_name[name]) for name in ("key", "value"))
            return ValueType("map", entry.full_name, key=key, item=value)
        element = self._element(field)
        return ValueType("array", item=element) if _is(field, "repeated") else element

    def _element(self, field: Any) -> ValueType:
        if field.message_type:
            return self._message(field.message_type)
        if field.enum_type:
            element = _enum(field.enum_type)
        elif field.cpp_type in _NUMBERS:
            kind, dtype, minimum, maximum = _NUMBERS[field.cpp_type]
            element = ValueType(kind, dtype=dtype, minimum=minimum, maximum=maximum)
        else:
            element = ValueType(_OTHER_SCALARS[field.type])
        if not _is(field, "repeated"):
            element.default = field.default_value
        return element


def _enum(descriptor: Any) -> ValueType:
    file, name = descriptor.file, descriptor.full_name
    values = tuple(
        EnumValue(each.name, each.number, _comment(file, f"{name}.{each.name}"))
        for each in descriptor.values
    )
    names = {each.number: descriptor.values_by_number[each.number].name for each in values}
    return ValueType("enum", name, _comment(file, name), values=values, names=names)


def _comment(file: FileDescriptor, full_name: str) -> str:
    return _comments.get(file, {}).get(full_name, "")


def _is(field: Any, label: str) -> bool:
    """Whether a field is "repeated" or "required". Protobuf 4 has only `label`, and 7 lacks it."""
    if hasattr(field, f"is_{label}"):
        return bool(getattr(field, f"is_{label}"))
    return bool(field.label == getattr(FieldDescriptor, f"LABEL_{label.upper()}"))
