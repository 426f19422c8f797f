"""The types that a project file names, and the encoding of its configs and default actions."""

import importlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.message import DecodeError, Message

from trialyard._base.extras import how_to_add
from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList
from trialyard._spaces.descriptors import messages_in
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.space import ANYTHING, UNTYPED_CONFIG, VALUE, Space, message_space, type_name
from trialyard._spaces.validation import conform
from trialyard._spaces.written import read_message, read_plain, read_value
from trialyard._wire.value_pb2 import Value

_WELL_KNOWN = ("any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers")


@dataclass(frozen=True, slots=True)
class DataType:
    """A type that a project file names: a message, or plain values."""

    name: str
    message: Any = None
    """The message class, or None for plain values."""
    shape: str = ""
    """That of a declared array space, as `Space.shape` has it."""

    @property
    def space(self) -> Space:
        if self.message:
            return message_space(self.message)
        return ANYTHING if self == UNDECLARED else VALUE.with_shape(self.shape)

    @property
    def config_space(self) -> Space:
        return message_space(self.message) if self.message else UNTYPED_CONFIG


PLAIN = DataType(VALUE.name)
UNDECLARED = DataType(ANYTHING.name)
"""Any message or plain value, where there is no project to declare a type."""
BROKEN = DataType("")
"""Stands for a type whose mistake has been reported. Nothing is checked against it."""


class ProjectTypes:
    """Looks up types by name among the project's own messages, and not the whole process's."""

    def __init__(self, files: Iterable[FileDescriptor] | None, report: ProblemList) -> None:
        """`files` is None if the protos did not load."""
        self._complete = files is not None
        self.are_usable = self._complete
        """False without the protos, or without NumPy for an array space."""
        self._report = report
        self._messages = {found.full_name: found for found in messages_in(files or ())}

    def named(self, parent: Node, key: str) -> DataType | None:
        """The type that `parent[key]` names, or None if it names none."""
        if not parent[key].given:
            return None
        name = self._report.get(parent, key, scalars.name, None)
        if name == VALUE.name:
            return PLAIN
        if name is None or not self._complete:
            return BROKEN
        if name.startswith("google.protobuf."):
            modules = (importlib.import_module(f"google.protobuf.{m}_pb2") for m in _WELL_KNOWN)
            found = messages_in(module.DESCRIPTOR for module in modules)
            self._messages.update((each.full_name, each) for each in found)
        matches = [full for full in self._messages if full.endswith(f".{name}")]
        if name not in self._messages and len(matches) != 1:
            known = matches or [*self._messages, VALUE.name]
            self._report.unknown(parent[key].where, "message type", name, known)
            return BROKEN
        descriptor = self._messages.get(name) or self._messages[matches[0]]
        return DataType(descriptor.full_name, message_factory.GetMessageClass(descriptor))

    def array(self, node: Node, label: str) -> DataType:
        """The type of an array space that is written out."""
        if find_spec("numpy") is None:
            self.are_usable = False
            complaint = f"is an array space, which needs NumPy. {how_to_add('gym')}"
            self._report.add_about(node, label, complaint)
            return BROKEN
        from trialyard._project.array_spaces import read_array_space

        if shape := read_array_space(node, label, self._report):
            return DataType(VALUE.name, shape=json.dumps(shape, separators=(",", ":")))
        return BROKEN


def encode(kind: DataType, node: Node, label: str, report: ProblemList) -> bytes:
    """Serialize what is written as fields, as a plain value or as Cogment's `{content: BASE64}`."""
    if kind is BROKEN:
        return b""
    if kind == UNDECLARED:
        is_message = isinstance(node.value, Message)
        value = node.value if is_message else Value.FromString(read_value(node, label, report))
        return ANYTHING.encode(value)
    if kind.shape:
        try:
            return VALUE.encode(conform(kind.space.model, read_plain(node, label, report)))
        except ShapeError as error:
            report.add_about(node, label, f"does not fit its space: {error}")
            return b""
    if kind.message is None:
        return read_value(node, label, report)
    message: Message = kind.message()
    if node["content"].given and "content" not in kind.space.model.fields:
        content = report.get(node, "content", scalars.binary, b"")
        try:
            message.ParseFromString(content)
        except DecodeError:
            report.add(node["content"].where, f'"content" is not a serialized {kind.name}.')
        # The content is a whole message: it replaces earlier layers, and later ones amend it.
        keys = list(node.value)
        replaced = {"content", *node.inherited.intersection(keys[: keys.index("content")])}
        rest = {key: node[key] for key in keys if key not in replaced}
        if not rest:
            return content
        node = Node(rest, node.where, inherited=node.inherited)
    return read_message(message, node, label, report).SerializePartialToString(deterministic=True)


def encode_config(
    kind: DataType | None, node: Node, label: str, report: ProblemList
) -> tuple[bytes | None, str]:
    """Serialize a config, and name its type. `kind` is None if no type is declared."""
    if kind is BROKEN or not node.given:
        return None, ""
    if kind is not None and kind.message:
        return encode(kind, node, label, report), kind.name
    if kind is None and isinstance(node.value, Message):
        return node.value.SerializePartialToString(), type_name(node.value)
    fields = report.entries(node, label)
    if kind is None and list(fields) == ["content"]:
        try:
            return scalars.binary(fields["content"]), ""
        except scalars.Misfit:
            pass  # An ordinary field that happens to be named "content".
    return read_value(Node(fields, node.where), label, report), UNTYPED_CONFIG.name
