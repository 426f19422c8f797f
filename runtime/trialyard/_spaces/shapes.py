"""The reader of shapes: it builds the model of a hosted seat's plain values.

A shape is a JSON Schema of a value's JSON form. One made from a Gymnasium space also has the key
"x-space", with what it takes to rebuild that space. Records and links carry shapes as text, so
their form is part of the store's format 1 and of link version 1.
"""

import json
from functools import lru_cache
from typing import Any

from trialyard._spaces.model import (
    ANY,
    ArraySpec,
    EnumValue,
    Field,
    GymSpec,
    Oneof,
    Schema,
    ValueType,
)

Shape = Schema

GYM_KEY = "x-space"
_KINDS = ("null", "boolean", "integer", "number", "string", "array", "object")
_GYM_ARGUMENTS: tuple[str, ...] = ("charset", "stack", "n")
_NUMBER = (int, float)


@lru_cache(256)
def shape_model(text: str) -> ValueType:
    """The model of a shape as a trial's parameters hold it. An empty text allows anything."""
    return schema_model(json.loads(text or "{}"))


def schema_model(schema: Schema) -> ValueType:
    return _SchemaReader(schema).read(schema)


class _SchemaReader:
    """Reads one JSON Schema. Other people's servers write these, so it skips malformed keywords."""

    def __init__(self, document: Schema) -> None:
        self._document = document
        self._definitions: dict[str, ValueType] = {}

    def read(self, schema: Any) -> ValueType:
        if not isinstance(schema, dict):
            return ANY
        if not isinstance(schema.get("$ref"), str):
            return self._fill(ValueType("any"), schema)
        name = schema["$ref"].removeprefix("#/$defs/")
        if name not in self._definitions:
            target = _get(_get(self._document, "$defs", dict, {}), name, dict, schema)
            self._definitions[name] = ValueType("any")  # its parts may refer to it
            self._fill(self._definitions[name], target)
        return self._definitions[name]

    def _fill(self, model: ValueType, schema: Schema) -> ValueType:
        model.schema, model.document = schema, self._document
        if schema.get("type") in _KINDS:
            model.kind = schema["type"]
        model.description = _get(schema, "description", str, "")
        model.minimum = _get(schema, "minimum", _NUMBER)
        model.maximum = _get(schema, "maximum", _NUMBER)
        model.above = _get(schema, "exclusiveMinimum", _NUMBER)
        model.below = _get(schema, "exclusiveMaximum", _NUMBER)
        model.is_constant = "const" in schema
        listed = [schema["const"]] if model.is_constant else _get(schema, "enum", list, ())
        model.values = tuple(map(EnumValue, listed))
        length = "Items" if model.kind == "array" else "Length"
        model.min_length = _get(schema, f"min{length}", int)
        model.max_length = _get(schema, f"max{length}", int)
        model.first_items = self._each(schema, "prefixItems")
        model.alternatives = self._each(schema, "anyOf") or self._each(schema, "oneOf")
        model.item = self.read(schema.get("items", schema.get("additionalProperties")))
        self._fill_fields(model, schema)
        if notes := _get(schema, GYM_KEY, dict):
            self._fill_gym(model, notes)
        return model

    def _each(self, schema: Schema, keyword: str) -> tuple[ValueType, ...]:
        return tuple(map(self.read, _get(schema, keyword, list, ())))

    def _fill_fields(self, model: ValueType, schema: Schema) -> None:
        properties = _get(schema, "properties", dict)
        model.has_fields = properties is not None
        model.is_open = schema.get("additionalProperties") is True
        model.required = tuple(_get(schema, "required", list, ()))
        model.oneofs = _oneofs(schema)
        oneof_of = {name: oneof for oneof in model.oneofs for name in oneof.fields}
        for name, each in (properties or {}).items():
            description, default = _get(each, "description", str, ""), _get(each, "default", object)
            oneof = oneof_of.get(name)
            model.fields[name] = Field(name, self.read(each), description, default, oneof=oneof)

    def _fill_gym(self, model: ValueType, notes: Schema) -> None:
        parts: dict[Any, ValueType] = {
            role: self.read(notes[role])
            for role in ("feature", "node", "edge")
            if notes.get(role) is not None
        }
        match notes["kind"]:
            case "Tuple":
                parts = dict(enumerate(model.first_items))
            case "Dict":
                named = zip(notes["keys"], model.required, strict=True)
                parts = {_hashable(key): model.fields[name].type for key, name in named}
            case "OneOf":
                parts = {index: each.item_at(1) for index, each in enumerate(model.alternatives)}
        arguments = {key: notes[key] for key in _GYM_ARGUMENTS if key in notes}
        model.gym = GymSpec(notes["kind"], parts, arguments)
        if "dtype" in notes:
            size = tuple(notes["shape"])
            model.array = ArraySpec(notes["dtype"], size, notes["low"], notes["high"])


def _hashable(key: Any) -> Any:
    if isinstance(key, list):
        return tuple(map(_hashable, key))
    return str(key) if isinstance(key, dict) else key


def _oneofs(schema: Schema) -> tuple[Oneof, ...]:
    """The oneofs of a hosted server that is itself a trialyard, and has only its schema to give."""
    groups: dict[str, dict[str, None]] = {}
    for clash in _get(_get(schema, "not", dict), "anyOf", list, ()):
        names = _get(clash, "required", list, ())
        group = next((groups[name] for name in names if name in groups), {})
        group.update(dict.fromkeys(names))
        groups.update(dict.fromkeys(names, group))
    known = _get(schema, "properties", dict, {})
    distinct = dict.fromkeys(tuple(n for n in known if n in group) for group in groups.values())
    return tuple(Oneof("", names) for names in distinct if names)


def _get(schema: Any, keyword: str, kind: Any, default: Any = None) -> Any:
    value = schema.get(keyword) if isinstance(schema, dict) else None
    return value if isinstance(value, kind) else default
