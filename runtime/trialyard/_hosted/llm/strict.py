"""The part of JSON Schema that OpenAI takes with `strict`."""

from collections.abc import Iterator
from typing import Any

from trialyard._spaces.model import Schema

_KEYWORDS = {
    *("type", "enum", "const", "anyOf", "$ref", "$defs", "title", "description"),
    *("properties", "required", "additionalProperties", "items", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("pattern", "format", "minLength", "maxLength"),
}
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_MOST_LEVELS = 10
_MOST_PROPERTIES = 5_000
_MOST_ENUM_VALUES = 1_000


def allows_strict(schema: Schema) -> bool:
    """Whether the schema is within that part as it stands. To rewrite it would change answers."""
    if schema.get("type") != "object" or "anyOf" in schema:
        return False
    properties = values = 0
    for part, level in _parts(schema, 1):
        if not _is_strict(part) or (level > _MOST_LEVELS and "properties" in part):
            return False
        properties += len(part.get("properties", ()))
        values += len(part.get("enum", ()))
    return properties <= _MOST_PROPERTIES and values <= _MOST_ENUM_VALUES


def _parts(schema: Any, level: int) -> Iterator[tuple[Any, int]]:
    """Yield the schema, and then those inside it. The caller stops at one that is no dict."""
    yield schema, level
    for each in (*schema.get("anyOf", ()), *schema.get("$defs", {}).values()):
        yield from _parts(each, level)
    for each in schema.get("properties", {}).values():
        yield from _parts(each, level + 1)
    if "items" in schema:
        yield from _parts(schema["items"], level + 1)


def _is_strict(part: Any) -> bool:
    if not (isinstance(part, dict) and part.keys() <= _KEYWORDS):
        return False
    if "$ref" in part:
        return len(part) == 1
    if "type" not in part:
        return "anyOf" in part
    types = [part["type"]] if isinstance(part["type"], str) else part["type"]
    if "object" in types:
        is_closed = part.get("additionalProperties") is False and "properties" in part
        return is_closed and {*part.get("required", ())} == {*part["properties"]}
    if "array" in types:
        return "items" in part
    return "format" not in part or part["format"] in _FORMATS
