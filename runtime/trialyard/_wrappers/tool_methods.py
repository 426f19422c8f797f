"""Tools as Python methods, from whose type hints and docstrings TRL reads their schemas."""

import json
import keyword
import re
from collections.abc import Callable, Container
from inspect import Parameter, Signature
from typing import Any, Literal

from trialyard._spaces.model import Schema, paragraphs
from trialyard._spaces.shapes import GYM_KEY
from trialyard._spaces.tools import Tool, as_sentences, expanded

_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool, "object": dict}
_NOT_IN_A_HINT = ("minimum", "maximum", "minItems", "maxItems", "contentEncoding", "format")


def identifier(name: str, taken: Container[str]) -> str:
    """A Python identifier that resembles `name`, and is neither a keyword nor taken."""
    name = re.sub(r"\W", "_", name, flags=re.ASCII).lstrip("_")
    name = name if name.isidentifier() else f"n{name}"
    while keyword.iskeyword(name) or name in taken:
        name += "_"
    return name


def method_of(tool: Tool, name: str, play: Callable[[Any, Any], str]) -> Callable[..., str]:
    """Build the method of a tool, which hands its object and the action to `play`."""
    fields, required = tool.schema.get("properties", {}), tool.schema.get("required", ())
    keys: dict[str, str] = {}
    parameters, lines = [], []
    for key in sorted(fields, key=lambda key: key not in required):
        argument, field = identifier(key, {"self", *keys}), expanded(fields[key], tool.schema)
        keys[argument] = key
        parameter = Parameter(argument, Parameter.POSITIONAL_OR_KEYWORD)
        default = Parameter.empty if key in required else None
        parameters.append(parameter.replace(annotation=_hint(field, tool.schema), default=default))
        lines.append(f"    {argument}: {_argument_text(key, field, tool)}")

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


def _hint(schema: Schema, root: Schema) -> Any:
    members = schema.get("enum") or ([schema["const"]] if "const" in schema else [])
    if members and all(isinstance(each, str | int) for each in members):
        return Literal[tuple(members)]
    kind = schema.get("type")
    if kind == "array":
        item = schema.get("items")
        is_nested = isinstance(item, dict) and "$ref" not in item
        return list[_hint(expanded(item, root), root)] if is_nested else list  # type: ignore[misc]
    return _SCALARS.get(kind, Any) if isinstance(kind, str) else Any


def _argument_text(key: str, field: Schema, tool: Tool) -> str:
    """An argument's description, with what a type hint cannot say: ranges, an object's fields."""
    text = field.get("description", "")
    detail = _trimmed(field)
    if key in tool.commented:
        detail.pop("description", None)
    written = json.dumps(detail)
    if '"$ref"' in written:
        detail["$defs"] = _trimmed(tool.schema.get("$defs", {}))
    if any(
        f'"{word}"' in written for word in ("properties", "$ref", "prefixItems", *_NOT_IN_A_HINT)
    ):
        schema = f" Schema {_inert(json.dumps(detail, ensure_ascii=False))}"
    else:  # the hint says it all, but for the values of an enum in a list or a map
        items = expanded(field.get("items", field.get("additionalProperties")), tool.schema)
        text, schema = paragraphs(text, items.get("description", "")), ""
    if key in tool.commented:
        text = as_sentences(text)
    return (_one_line(text) or f"The {key.replace('_', ' ')}.") + schema


def _trimmed(schema: Any) -> Any:
    """The schema without what only costs tokens: Gymnasium's notes, and the range of an int32."""
    if isinstance(schema, list):
        return list(map(_trimmed, schema))
    if not isinstance(schema, dict):
        return schema
    idle = {GYM_KEY, *(("minimum", "maximum") if schema.get("maximum") == 2**31 - 1 else ())}
    return {key: _trimmed(value) for key, value in schema.items() if key not in idle}


def _one_line(text: str) -> str:
    return _inert(" ".join(text.split()))


def _inert(text: str) -> str:
    """Defuse the words by which someone else's text would open a section of the docstring."""
    return re.sub(r"(Args|Returns|Raises|\b(?i:choices)):", r"\1 -", text)
