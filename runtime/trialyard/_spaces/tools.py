"""An action space as tools for a language model: one to act, or one for each field of a oneof."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from trialyard._spaces.json_schemas import json_schema, only_property
from trialyard._spaces.model import Field, Schema, ValueType, paragraphs

ACT = "act"

_COMBINERS = ("allOf", "anyOf", "oneOf")
REFUSED_AT_THE_TOP = (*_COMBINERS, "not", "enum", "const")


@dataclass(frozen=True, slots=True)
class Tool:
    """A function that a language model may call in order to act."""

    name: str
    description: str
    schema: Schema
    """Of an object, whose properties are the arguments. See `arguments_schema`."""
    action: Callable[[dict[str, Any]], Any]
    """From the arguments to the action, as JSON."""
    commented: Collection[str] = ()
    """The arguments that a proto's comments describe."""


def message_tools(model: ValueType) -> list[Tool]:
    """A tool for each field, if the action is only a oneof of messages. Otherwise there are none.

    The step API offers these. Their arguments are the fields of the chosen message.
    """
    fields = _alternative_fields(model)
    if len(fields) < len(model.fields) or any(f.type.in_json.json_kind != "object" for f in fields):
        return []
    root = json_schema(model)
    definitions = {"$defs": root["$defs"]} if root.get("$defs") else {}
    return [
        Tool(
            field.name,
            _purpose(model, field),
            arguments_schema({**expanded(root["properties"][field.name], root), **definitions}),
            _under(field.name, ()),
        )
        for field in fields
    ]


def flat_tools(model: ValueType) -> list[Tool]:
    """`act`, or a tool for each field of the action's only oneof, with flat lists of arguments.

    TRL's environments offer these. The fields outside the oneof are arguments of every tool.
    """
    root = json_schema(model)
    if "properties" not in root:
        whole = only_property("action", root)
        return [Tool(ACT, "Take an action.", whole, lambda given: given.get("action"))]
    if fields := _alternative_fields(model):
        return [_flat_tool(model, field, root) for field in fields]
    description = f"Take an action. {root.get('description', '')}"
    schema = arguments_schema({**root, "required": _required(root)})
    return [Tool(ACT, description, schema, dict, _commented(model))]


def hosted_tools(entries: Iterable[Mapping[str, Any]]) -> list[Tool]:
    """A hosted environment's own tools, as it lists them. Each call is one of its actions."""
    return [
        Tool(
            each["name"],
            each["description"],
            arguments_schema(each["inputSchema"]),
            partial(_hosted_call, each["name"]),
        )
        for each in entries
    ]


def arguments_schema(schema: Schema) -> Schema:
    """An object's schema as tool-calling servers take it: with properties, and no rule above them.

    The members of a union give their properties. The result may allow more than the schema did, so
    validate a call against the action's own.
    """
    root, schema = schema, expanded(schema, schema) if "$ref" in schema else schema
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", ()))
    for combiner in _COMBINERS:
        members = [expanded(each, root) for each in schema.get(combiner, ())]
        members = [each for each in members if each.get("type") != "null"]
        for name, field in _merged_properties(members).items():
            properties.setdefault(name, field)
            needs = [name in each.get("required", ()) for each in members]
            if name not in required and (any(needs) if combiner == "allOf" else all(needs)):
                required.append(name)
    kept = {key: value for key, value in schema.items() if key not in REFUSED_AT_THE_TOP}
    kept |= {"type": "object", "properties": properties}
    if legal := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        listed = f"The arguments must be one of: {json.dumps(legal, ensure_ascii=False)}"
        kept["description"] = paragraphs(schema.get("description", ""), listed)
    return kept | ({"required": required} if required else {})


def expanded(schema: Any, root: Schema) -> Schema:
    """A schema with its reference written out, and "this or null" taken for "this"."""
    if not isinstance(schema, dict):
        return {}
    target = root.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], {})
    merged = {**target, **schema}
    if text := paragraphs(schema.get("description", ""), target.get("description", "")):
        merged["description"] = text
    others = [each for each in merged.get("anyOf", ()) if each != {"type": "null"}]
    if len(others) == 1:
        merged = {**expanded(others[0], root), **merged}
    return {key: value for key, value in merged.items() if key != "$ref"}


def as_sentences(description: str) -> str:
    """End each paragraph with a full stop, so that they stay apart when put on one line."""
    return re.sub(r"(?<=\w)(?=\n\n|\Z)", ".", description)


def _hosted_call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return {"type": "call_tool", "tool_name": name, "arguments": arguments}


def _merged_properties(members: list[Schema]) -> dict[str, Any]:
    """The properties of all these objects. One that they disagree about may be any of theirs."""
    forms: dict[str, list[Any]] = {}
    for member in members:
        for name, field in member.get("properties", {}).items():
            if field not in forms.setdefault(name, []):
                forms[name].append(field)
    return {name: {"anyOf": each} if each[1:] else each[0] for name, each in forms.items()}


def _alternative_fields(model: ValueType) -> list[Field]:
    """The fields of its oneof, if it has exactly one that offers a choice."""
    model = model.in_json
    oneofs = [each for each in model.oneofs if each.fields[1:]]
    return [model.fields[name] for name in oneofs[0].fields] if len(oneofs) == 1 else []


def _flat_tool(model: ValueType, field: Field, root: Schema) -> Tool:
    name, own = field.name, expanded(root["properties"][field.name], root)
    alternatives = (name, *field.rivals)
    shared = {key: each for key, each in root["properties"].items() if key not in alternatives}
    about_the_whole = (*REFUSED_AT_THE_TOP, "title", "description")
    root = {key: value for key, value in root.items() if key not in about_the_whole}
    description = f'Take the action "{name}". {as_sentences(_purpose(model, field))}'
    inner = own.get("properties")
    if inner is None or inner.keys() & shared.keys():
        schema = {**root, "properties": {name: own, **shared}, "required": [name]}
        return Tool(name, description, schema, dict, _commented(model))
    schema = {**root, "properties": inner | shared, "required": _required(own)}
    commented = _commented(field.type) | (_commented(model) & shared.keys())
    return Tool(name, description, schema, _under(name, shared), commented)


def _purpose(model: ValueType, field: Field) -> str:
    """All that is said about one field of a oneof, from the most specific to the least."""
    message, oneof = field.type, field.oneof.description if field.oneof else ""
    inner = (each.description for each in message.oneofs)
    return paragraphs(field.description, message.description, *inner, oneof, model.description)


def _required(schema: Schema) -> list[str]:
    """A call with no arguments would be no move at all, so an only field is required."""
    fields = schema["properties"]
    return list(fields if len(fields) == 1 else schema.get("required", ()))


def _commented(message: ValueType) -> set[str]:
    if message.schema is not None:
        return set()
    return {
        name
        for name, field in message.fields.items()
        if field.description or field.type.description
    }


def _under(name: str, shared: Collection[str]) -> Callable[[Any], Any]:
    """Make the action whose field `name` has the arguments, apart from the shared ones."""

    def action(given: Any) -> Any:
        if not shared:
            return {name: given}
        beside = {key: value for key, value in given.items() if key in shared}
        return {name: {key: given[key] for key in given if key not in shared}, **beside}

    return action
