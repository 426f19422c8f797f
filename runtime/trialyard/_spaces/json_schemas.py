"""The JSON Schema of a model, for values in the form that `json_form.to_json` writes.

Schemas are cached and shared, so copy one before changing it.
"""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations
from typing import Any

from trialyard._spaces.model import EnumValue, Field, Schema, ValueType, is_placeholder, paragraphs
from trialyard._spaces.shapes import GYM_KEY

_LARGEST_EXACT = 2**53  # beyond it, most readers of JSON round a number


@lru_cache(256)
def json_schema(model: ValueType, *, written: bool = False) -> Schema:
    """A schema with local references only. It is `{}` if nothing is known.

    Pass `written` for what `to_json` writes, such as observations. It also allows "NaN" for a
    number, and the numbers that an enum has no name for.
    """
    if model.document is not None:
        return model.document
    return _SchemaWriter(model, written=written).document()


@lru_cache(256)
def player_schema(model: ValueType) -> Schema:
    """The schema to show a player: without notes on Gymnasium, or values that mean "not set"."""
    if model.document is not None:
        tidy: Schema = _tidied(model.document)
        return tidy
    return _SchemaWriter(model, for_player=True).document()


def resolved(schema: Schema, document: Schema) -> Schema:
    """The schema with its reference, if it has one, written out. Both descriptions are kept."""
    target = document.get("$defs", {}).get(schema.get("$ref", "").removeprefix("#/$defs/"))
    if target is None:
        return schema
    return described(target, schema.get("description", ""))


def only_property(name: str, schema: Schema, *, nullable: bool = False) -> Schema:
    """The schema of an object that has such a value under this name. `$defs` stay at the top."""
    inner = {key: value for key, value in schema.items() if key != "$defs"}
    inner = {"anyOf": [{"type": "null"}, inner]} if nullable else inner
    outer = {"type": "object", "properties": {name: inner}, "required": [name]}
    return {**outer, "$defs": schema["$defs"]} if "$defs" in schema else outer


def described(schema: Schema, *texts: str) -> Schema:
    """The schema with these texts in front of its description."""
    text = paragraphs(*texts, schema.get("description", ""))
    return {**schema, "description": text} if text else schema


def value_notes(values: Iterable[EnumValue]) -> str:
    """A line for each value that has a description, since JSON Schema has no place for those."""
    return "\n".join(_note(each.value, each.description) for each in values if each.description)


def exact_bounds(model: ValueType) -> Schema:
    bounds = {"minimum": model.minimum, "maximum": model.maximum}
    return {
        keyword: bound
        for keyword, bound in bounds.items()
        if bound is not None and abs(bound) <= _LARGEST_EXACT
    }


def _note(label: str, description: str) -> str:
    return f"- {label}: {' '.join(description.split())}"


def _tidied(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_tidied, schema))
    if not isinstance(schema, dict):
        return schema
    tidy = {key: _tidied(value) for key, value in schema.items() if key != GYM_KEY}
    values = tidy.get("enum")
    if isinstance(values, list) and values[1:] and is_placeholder(values[0]):
        tidy["enum"] = values[1:]
    return tidy


class _SchemaWriter:
    """Writes a message's schema. A type that is used once goes in place, any other in `$defs`."""

    def __init__(self, root: ValueType, *, written: bool = False, for_player: bool = False) -> None:
        self._root = root
        self._written = written
        self._for_player = for_player
        self._definitions: dict[str, Schema] = {}
        self._uses: Counter[ValueType] = Counter()
        pending = [root]
        for model in pending:
            self._uses[model] += 1
            if self._uses[model] == 1:
                pending += [field.type.element for field in model.in_json.fields.values()]

    def document(self) -> Schema:
        root = self._root.in_json
        schema = self._message(root) if root.has_fields and not root.schema else self._type(root)
        return {**schema, "$defs": self._definitions} if self._definitions else schema

    def _type(self, model: ValueType) -> Schema:
        model = model.in_json
        if model.schema is not None:
            return model.schema
        match model.kind:
            case "object":
                return self._message(model) if self._uses[model] == 1 else self._reference(model)
            case "array":
                return {"type": "array", "items": self._type(model.element), **self._lengths(model)}
            case "map":
                return self._map(model)
            case "enum":
                return self._enum(model)
            case "bytes":
                return {"type": "string", "contentEncoding": "base64"}
            case "number" if self._written:
                return {"anyOf": [{"type": "number"}, {"enum": ["NaN", "Infinity", "-Infinity"]}]}
        return {"type": model.kind, **exact_bounds(model), **self._lengths(model)}

    def _lengths(self, model: ValueType) -> Schema:
        """Only actions are held to a proto's rules, so what is written may break them."""
        unit = "Items" if model.kind == "array" else "Length"
        lengths = {f"min{unit}": model.min_length, f"max{unit}": model.max_length}
        return {key: each for key, each in lengths.items() if not (each is None or self._written)}

    def _reference(self, message: ValueType) -> Schema:
        if message.name not in self._definitions:
            self._definitions[message.name] = {}  # its fields may refer to it
            self._definitions[message.name] = self._message(message)
        return {"$ref": f"#/$defs/{message.name}"}

    def _message(self, message: ValueType) -> Schema:
        schema: Schema = {
            "title": message.name,
            "type": "object",
            "properties": {name: self._field(field) for name, field in message.fields.items()},
            "additionalProperties": False,
        }
        if message.required:
            schema["required"] = list(message.required)
        groups = [oneof.fields for oneof in message.oneofs if oneof.fields[1:]]
        if groups:
            pairs = [pair for names in groups for pair in combinations(names, 2)]
            schema["not"] = {"anyOf": [{"required": list(pair)} for pair in pairs]}
            schema["description"] = " ".join(
                f"Give at most one of: {', '.join(names)}." for names in groups
            )
        notes = "\n".join(
            _note(" or ".join(oneof.fields), oneof.description)
            for oneof in message.oneofs
            if oneof.description
        )
        return described(schema, message.description, notes)

    def _field(self, field: Field) -> Schema:
        return described(self._type(field.type), field.description)

    def _map(self, model: ValueType) -> Schema:
        schema: Schema = {"type": "object", "additionalProperties": self._type(model.element)}
        if model.key and model.key.kind != "string":
            pattern = "^(true|false)$" if model.key.kind == "boolean" else "^-?[0-9]+$"
            schema["propertyNames"] = {"pattern": pattern}
        return schema

    def _enum(self, model: ValueType) -> Schema:
        values = model.playable_values if self._for_player else model.values
        schema: Schema = {"type": "string", "enum": [each.value for each in values]}
        if self._written:
            schema = {"anyOf": [schema, {"type": "integer"}]}
        return described(schema, model.description, value_notes(values))
