"""JSON Schemas as Python methods, from whose hints and docstrings TRL makes its tools."""

import json
import keyword
import re
from collections.abc import Callable, Container
from dataclasses import dataclass
from inspect import Parameter, Signature
from typing import Any, Literal

from trialyard._spaces.json_schemas import Schema
from trialyard._spaces.shapes import SPACE

_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool, "object": dict}
_NOT_IN_A_HINT = ("minimum", "maximum", "minItems", "maxItems", "contentEncoding", "format")


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema: Schema
    """Of an object, whose properties are the arguments."""
    action: Callable[[dict[str, Any]], Any]
    """From the arguments to the action, as JSON."""


def action_tools(schema: Schema) -> list[Tool]:
    """`act`, or one tool for each field of the action's oneof."""
    fields = schema.get("properties")
    if fields is None:
        whole = {**schema, "properties": {"action": schema}, "required": ["action"]}
        return [Tool("act", "Take an action.", whole, lambda given: given.get("action"))]
    clashes = [each["required"] for each in schema.get("not", {}).get("anyOf", ())]
    kinds = [name for name in fields if any(name in pair for pair in clashes)]
    if kinds and len(clashes) == len(kinds) * (len(kinds) - 1) // 2:
        shared = {name: field for name, field in fields.items() if name not in kinds}
        return [_kind(name, shared, schema) for name in kinds]
    required = list(fields) if len(fields) == 1 else schema.get("required", [])
    text = f"Take an action. {schema.get('description', '')}"
    return [Tool("act", text, {**schema, "required": required}, lambda given: given)]


def _kind(name: str, shared: Schema, root: Schema) -> Tool:
    text, field = f'Take the action "{name}".', _resolved(root["properties"][name], root)
    inner = field.get("properties")
    if inner is None or inner.keys() & shared.keys():
        schema = {**root, "properties": {name: field, **shared}, "required": [name]}
        return Tool(name, text, schema, lambda given: given)

    def action(given: dict[str, Any]) -> Any:
        beside = {key: value for key, value in given.items() if key in shared}
        return {name: {key: given[key] for key in given if key not in shared}, **beside}

    required = list(inner) if len(inner) == 1 else field.get("required", [])
    return Tool(name, text, {**root, "properties": inner | shared, "required": required}, action)


def identifier(name: str, taken: Container[str]) -> str:
    name = re.sub(r"\W", "_", name, flags=re.ASCII).lstrip("_")
    name = name if name.isidentifier() else f"n{name}"
    while keyword.iskeyword(name) or name in taken:
        name += "_"
    return name


def method_of(tool: Tool, name: str, play: Callable[[Any, Any], str]) -> Callable[..., str]:
    """The method hands its object and the action to `play`."""
    fields, required = tool.schema.get("properties", {}), tool.schema.get("required", ())
    keys: dict[str, str] = {}
    parameters, lines = [], []
    for key in sorted(fields, key=lambda key: key not in required):
        argument, field = identifier(key, {"self", *keys}), _resolved(fields[key], tool.schema)
        keys[argument] = key
        parameter = Parameter(argument, Parameter.POSITIONAL_OR_KEYWORD)
        default = Parameter.empty if key in required else None
        parameters.append(parameter.replace(annotation=_hint(field, tool.schema), default=default))
        lines.append(f"    {argument}: {_described(key, field, tool.schema)}")

    def method(self: Any, /, *arguments: Any, **keywords: Any) -> str:
        given = {**dict(zip(keys, arguments, strict=False)), **keywords}
        named = {keys.get(key, key): value for key, value in given.items() if value is not None}
        return play(self, tool.action(named))

    sections = [
        _one_line(tool.description) or f"Use {tool.name}.",
        "\n".join(["Args:", *lines]) if lines else "",
        "Returns:\n    What you see next, the reward earned, and whether the episode is over.",
    ]
    receiver = Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)
    method.__name__ = method.__qualname__ = name
    method.__doc__ = "\n\n".join(filter(None, sections))
    method.__annotations__ = {each.name: each.annotation for each in parameters} | {"return": str}
    vars(method)["__signature__"] = Signature([receiver, *parameters], return_annotation=str)
    return method


def _resolved(schema: Any, root: Schema) -> Schema:
    if not isinstance(schema, dict):
        return {}
    shared = root.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], {})
    merged = {**shared, **schema}
    others = [each for each in merged.get("anyOf", ()) if each != {"type": "null"}]
    if len(others) == 1:  # it is only optional
        merged = {**_resolved(others[0], root), **merged}
    return {key: value for key, value in merged.items() if key != "$ref"}


def _hint(schema: Schema, root: Schema) -> Any:
    members = schema.get("enum") or ([schema["const"]] if "const" in schema else [])
    if members and all(isinstance(each, str | int) for each in members):
        return Literal[tuple(members)]
    kind = schema.get("type")
    if kind == "array":
        item = schema.get("items")
        is_nested = isinstance(item, dict) and "$ref" not in item
        return list[_hint(_resolved(item, root), root)] if is_nested else list  # type: ignore[misc]
    return _SCALARS.get(kind, Any) if isinstance(kind, str) else Any


def _described(key: str, field: Schema, root: Schema) -> str:
    """The text also carries what a type hint cannot: ranges, and the fields of an object."""
    text = _one_line(field.get("description", "")) or f"The {key.replace('_', ' ')}."
    detail = _trimmed(field)
    written = json.dumps(detail)
    if '"$ref"' in written:
        detail["$defs"] = _trimmed(root.get("$defs", {}))
    if any(
        f'"{word}"' in written for word in ("properties", "$ref", "prefixItems", *_NOT_IN_A_HINT)
    ):
        return f"{text} Schema {json.dumps(detail, ensure_ascii=False)}"
    return text


def _trimmed(schema: Any) -> Any:
    """Without what would only cost tokens: a space's facts, and the range of a 32-bit integer."""
    if isinstance(schema, list):
        return list(map(_trimmed, schema))
    if not isinstance(schema, dict):
        return schema
    idle = {SPACE, *(("minimum", "maximum") if schema.get("maximum") == 2**31 - 1 else ())}
    return {key: _trimmed(value) for key, value in schema.items() if key not in idle}


def _one_line(text: str) -> str:
    """Someone else's words must not open a section of the docstring."""
    return re.sub(r"\b(Args|Returns|Raises|choices):", r"\1 -", " ".join(text.split()))
