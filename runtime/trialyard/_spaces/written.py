"""Fields to a protobuf message, from YAML or from JSON."""

import struct
from functools import partial
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import EncodeError, Message

from trialyard._base.errors import UsageError, suggest
from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList
from trialyard._spaces.sampling import is_repeated
from trialyard._spaces.space import VALUE, type_name

M = TypeVar("M", bound=Message)

_RANGES = {
    FieldDescriptor.CPPTYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.CPPTYPE_INT64: range(-(2**63), 2**63),
    FieldDescriptor.CPPTYPE_UINT32: range(2**32),
    FieldDescriptor.CPPTYPE_UINT64: range(2**64),
}
_PARSER_ERRORS = (
    json_format.Error,
    ArithmeticError,
    AttributeError,
    KeyError,
    TypeError,
    ValueError,
)
_WRAPPERS = "google/protobuf/wrappers.proto"
_WITH_A_JSON_FORM = {
    f"google.protobuf.{name}"
    for name in ("Any", "Duration", "FieldMask", "ListValue", "Struct", "Timestamp", "Value")
}


def read_message(message: M, node: Node, label: str, report: ProblemList) -> M:
    """Fill `message` and return it. Mistakes go to the report, as `label.field`."""
    _fill(message, node, label, report)
    try:
        message.SerializeToString()
    except EncodeError as error:  # proto2 has required fields
        report.add(node.where, f'"{label}" is incomplete. {error}')
    return message


def read_plain(node: Node, label: str, report: ProblemList) -> Any:
    """Plain Python values, where no type is declared."""
    if isinstance(node.value, dict):
        return {key: read_plain(node[key], f"{label}.{key}", report) for key in node.value}
    if isinstance(node.value, list):
        return [read_plain(item, f"{label}[{i}]", report) for i, item in enumerate(node.value)]
    return report.read(node, label, scalars.untyped, None)


def read_value(node: Node, label: str, report: ProblemList) -> bytes:
    """A serialized `trialyard.v1.Value`."""
    try:
        return VALUE.encode(read_plain(node, label, report))
    except (UsageError, UnicodeError) as error:
        report.add(node.where, f'"{label}" cannot be sent: {error}')
        return b""


def _fill(message: Any, node: Node, label: str, report: ProblemList) -> None:
    name = message.DESCRIPTOR.full_name
    if isinstance(node.value, Message):
        if type_name(node.value) == name:
            message.ParseFromString(node.value.SerializePartialToString())
        else:
            report.add(node.where, f'"{label}" must be a {name}, not a {type_name(node.value)}.')
    elif name == VALUE.name:
        message.ParseFromString(read_value(node, label, report))
    elif name in _WITH_A_JSON_FORM:
        try:
            json_format.ParseDict(read_plain(node, label, report), message)
        except _PARSER_ERRORS as error:
            report.add(node.where, f'"{label}" is not a valid {name}: {error}')
    elif message.DESCRIPTOR.file.name == _WRAPPERS and not isinstance(node.value, dict):
        _set(message, message.DESCRIPTOR.fields[0], node, label, report)
    else:
        _fill_fields(message, node, label, report)


def _fill_fields(message: Any, node: Node, label: str, report: ProblemList) -> None:
    descriptor = message.DESCRIPTOR
    fields = {name: field for field in descriptor.fields for name in (field.json_name, field.name)}
    written: dict[str, str] = {}
    for key, entry in report.entries(node, label).items():
        field = fields.get(key)
        if field is None:
            known = descriptor.fields_by_name
            report.unknown(entry.where, f"{descriptor.full_name} field", key, known)
            continue
        if not entry.given:
            message.ClearField(field.name)
            continue
        slot = (field.containing_oneof or field).name
        if slot in written:
            report.add(entry.where, f'"{label}" takes "{written[slot]}" or "{key}", not both.')
        if key not in node.inherited:
            written[slot] = key
        _set(message, field, entry, f"{label}.{key}", report)


def _set(message: Any, field: Any, node: Node, label: str, report: ProblemList) -> None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        _fill_map(getattr(message, field.name), field.message_type, node, label, report)
    elif is_repeated(field):
        message.ClearField(field.name)
        _fill_list(getattr(message, field.name), field, node, label, report)
    elif field.message_type:
        getattr(message, field.name).SetInParent()
        _fill(getattr(message, field.name), node, label, report)
    elif (value := report.read(node, label, partial(_scalar, field), None)) is not None:
        setattr(message, field.name, value)


def _fill_list(target: Any, field: Any, node: Node, label: str, report: ProblemList) -> None:
    for index, item in enumerate(report.items(node, label)):
        item_label = f"{label}[{index}]"
        if field.message_type:
            _fill(target.add(), item, item_label, report)
        elif not item.given:
            report.add(item.where, f'"{item_label}" is empty. Give it a value or remove it.')
        elif (value := report.read(item, item_label, partial(_scalar, field), None)) is not None:
            target.append(value)


def _fill_map(target: Any, entry_type: Any, node: Node, label: str, report: ProblemList) -> None:
    key_field, value_field = entry_type.fields_by_name["key"], entry_type.fields_by_name["value"]
    for written, entry in report.entries(node, label).items():
        key = report.read(Node(written, entry.where), label, partial(_scalar, key_field), None)
        if key is None:
            continue
        entry_label = f"{label}.{written}"
        if value_field.message_type:
            _fill(target[key], entry, entry_label, report)
        else:
            default = value_field.default_value
            target[key] = report.read(entry, entry_label, partial(_scalar, value_field), default)


def _scalar(field: Any, node: Node) -> Any:
    if field.enum_type:
        return _enum(field.enum_type, node)
    if field.cpp_type in _RANGES:
        allowed = _RANGES[field.cpp_type]
        if (whole := scalars.integer(node)) not in allowed:
            raise scalars.expected(f"from {allowed.start} to {allowed.stop - 1}", node)
        return whole
    if field.type == FieldDescriptor.TYPE_FLOAT:
        return _float32(node)
    return {
        FieldDescriptor.TYPE_DOUBLE: scalars.number,
        FieldDescriptor.TYPE_BOOL: scalars.boolean,
        FieldDescriptor.TYPE_STRING: scalars.text,
        FieldDescriptor.TYPE_BYTES: scalars.binary,
    }[field.type](node)


def _float32(node: Node) -> float:
    value = scalars.number(node)
    try:
        struct.pack("<f", value)
    except OverflowError:
        raise scalars.expected("a number that fits 32 bits", node) from None
    return value


def _enum(enum_type: Any, node: Node) -> int:
    numbers: dict[str, int] = {value.name: value.number for value in enum_type.values}
    is_number = isinstance(node.value, int) and not isinstance(node.value, bool)
    written = str(int(node.value)) if is_number else scalars.name(node)
    if written in numbers:
        return numbers[written]
    for name, number in numbers.items():
        if written.casefold() in (name.casefold(), str(number)):
            return number
    raise scalars.expected(f"a {enum_type.full_name}", node, suggest(written, numbers))
