"""Messages and plain values, read from what a person wrote in YAML or a caller sent as JSON."""

import struct
from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.message import EncodeError, Message

from trialyard._base.errors import UsageError, suggest
from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList
from trialyard._spaces.descriptors import message_model
from trialyard._spaces.model import Field, ValueType
from trialyard._spaces.space import VALUE, type_name

M = TypeVar("M", bound=Message)

_PARSER_ERRORS = (
    json_format.Error,
    ArithmeticError,
    AttributeError,
    KeyError,
    TypeError,
    ValueError,
)
_PLAIN_WELL_KNOWN = {
    f"google.protobuf.{name}" for name in ("Struct", "Value", "ListValue", "StringValue")
}
_SCALARS = {"boolean": scalars.boolean, "string": scalars.text, "bytes": scalars.binary}


def read_message(message: M, node: Node, label: str, report: ProblemList) -> M:
    """Fill `message` and return it. Mistakes go to the report, as `label.field`."""
    _fill(message, message_model(message.DESCRIPTOR), node, label, report)
    try:
        message.SerializeToString()
    except EncodeError as error:  # proto2 has required fields
        report.add_about(node, label, f"is incomplete. {error}")
    return message


def written_form(value: Any) -> Any:
    """A message as the plain data that `read_message` reads. Anything else is returned as it is."""
    if not isinstance(value, Message):
        return value
    name = type_name(value)
    if name == VALUE.name:
        return VALUE.decode(value.SerializeToString())
    if name.startswith("google.protobuf."):
        return json_format.MessageToDict(value) if name in _PLAIN_WELL_KNOWN else value
    return {field.name: _written_field(each) for field, each in value.ListFields()}


def _written_field(value: Any) -> Any:
    if isinstance(value, Message | str | bytes | int | float):
        return written_form(value)
    if isinstance(value, Mapping):
        return {key: written_form(value[key]) for key in sorted(value)}
    return list(map(written_form, value))


def read_plain(node: Node, label: str, report: ProblemList) -> Any:
    """Read plain Python values, where no type is declared."""
    if isinstance(node.value, dict):
        return {key: read_plain(node[key], f"{label}.{key}", report) for key in node.value}
    if isinstance(node.value, list):
        return [read_plain(item, f"{label}[{i}]", report) for i, item in enumerate(node.value)]
    return report.read(node, label, scalars.untyped, None)


def read_value(node: Node, label: str, report: ProblemList) -> bytes:
    """Read plain values into a serialized `trialyard.v1.Value`."""
    try:
        return VALUE.encode(read_plain(node, label, report))
    except (UsageError, UnicodeError) as error:
        report.add_about(node, label, f"cannot be sent: {error}")
        return b""


def _fill(message: Any, model: ValueType, node: Node, label: str, report: ProblemList) -> None:
    name = model.name
    if isinstance(node.value, Message):
        if type_name(node.value) == name:
            message.ParseFromString(node.value.SerializePartialToString())
        else:
            report.add_about(node, label, f"must be a {name}, not a {type_name(node.value)}.")
    elif name == VALUE.name:
        message.ParseFromString(read_value(node, label, report))
    elif model.json_type and not model.is_wrapper:
        try:
            json_format.ParseDict(read_plain(node, label, report), message)
        except _PARSER_ERRORS as error:
            report.add_about(node, label, f"is not a valid {name}: {error}")
    elif model.is_wrapper and not isinstance(node.value, dict):
        _set(message, model.fields["value"], node, label, report)
    else:
        _fill_fields(message, model, node, label, report)


def _fill_fields(
    message: Any, model: ValueType, node: Node, label: str, report: ProblemList
) -> None:
    written: dict[str, str] = {}
    for key, entry in report.entries(node, label).items():
        field = model.spellings.get(key)
        if field is None:
            report.unknown(entry.where, f"{model.name} field", key, model.fields)
            continue
        if not entry.given:
            message.ClearField(field.name)
            continue
        group = (field.oneof or field).name
        if group in written:
            report.add_about(entry, label, f'takes "{written[group]}" or "{key}", not both.')
        if key not in node.inherited:
            written[group] = key
        _set(message, field, entry, f"{label}.{key}", report)


def _set(message: Any, field: Field, node: Node, label: str, report: ProblemList) -> None:
    name, model = field.name, field.type
    if model.kind == "map":
        _fill_map(getattr(message, name), model, node, label, report)
    elif model.kind == "array":
        message.ClearField(name)
        _fill_list(getattr(message, name), model.element, node, label, report)
    elif model.kind == "object":
        getattr(message, name).SetInParent()
        _fill(getattr(message, name), model, node, label, report)
    elif (value := report.read(node, label, partial(_scalar, model), None)) is not None:
        setattr(message, name, value)


def _fill_list(
    target: Any, element: ValueType, node: Node, label: str, report: ProblemList
) -> None:
    for index, item in enumerate(report.items(node, label)):
        item_label = f"{label}[{index}]"
        if element.kind == "object":
            _fill(target.add(), element, item, item_label, report)
        elif not item.given:
            report.add_about(item, item_label, "is empty. Give it a value or remove it.")
        elif (value := report.read(item, item_label, partial(_scalar, element), None)) is not None:
            target.append(value)


def _fill_map(target: Any, model: ValueType, node: Node, label: str, report: ProblemList) -> None:
    assert model.key is not None
    element = model.element
    for written, entry in report.entries(node, label).items():
        key = report.read(Node(written, entry.where), label, partial(_scalar, model.key), None)
        if key is None:
            continue
        entry_label = f"{label}.{written}"
        if element.kind == "object":
            _fill(target[key], element, entry, entry_label, report)
        else:
            read = partial(_scalar, element)
            target[key] = report.read(entry, entry_label, read, element.default)


def _scalar(model: ValueType, node: Node) -> Any:
    match model.kind:
        case "enum":
            return _enum(model, node)
        case "integer":
            if not model.minimum <= (whole := scalars.integer(node)) <= model.maximum:
                raise scalars.expected(f"from {model.minimum} to {model.maximum}", node)
            return whole
        case "number":
            return _float32(node) if model.dtype == "float32" else scalars.number(node)
    return _SCALARS[model.kind](node)


def _float32(node: Node) -> float:
    value = scalars.number(node)
    try:
        struct.pack("<f", value)
    except OverflowError:
        raise scalars.expected("a number that fits 32 bits", node) from None
    return value


def _enum(model: ValueType, node: Node) -> int:
    """An enum's value is written as its name, in any case, or as its number."""
    is_number = isinstance(node.value, int) and not isinstance(node.value, bool)
    written = str(int(node.value)) if is_number else scalars.name(node)
    for name, number, _ in model.values:
        if written == name:
            return number
    for name, number, _ in model.values:
        if written.casefold() in (name.casefold(), str(number)):
            return number
    names = [each.value for each in model.values]
    raise scalars.expected(f"a {model.name}", node, suggest(written, names))
