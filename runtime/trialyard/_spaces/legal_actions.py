"""The actions that a seat may take on one turn, for a player who answers in JSON."""

from dataclasses import replace
from functools import cached_property
from math import inf
from random import Random
from typing import Any

from trialyard._base.limits import Limits
from trialyard._spaces.json_actions import BadAction, action_from_json, choices_to_json
from trialyard._spaces.json_schemas import described, player_schema, resolved, value_notes
from trialyard._spaces.model import ANY, Choices, EnumValue, Field, Schema, ValueType
from trialyard._spaces.sampling import random_action
from trialyard._spaces.space import Space

_MAX_DEPTH = 8  # a type may contain itself


class LegalActions:
    """An action space, narrowed to one turn's choices."""

    def __init__(self, space: Space, choices: Choices, limits: Limits) -> None:
        self._space = space
        self._limits = limits
        self._enforced = self._given = choices
        self.choices = choices_to_json(space, choices)
        model = space.model.in_json
        if len(model.fields) == 1 and not space.shape:  # an empty action would be no move at all
            [(name, field)] = model.fields.items()
            model = replace(model, required=(name,), is_narrowed=True)
            if values := field.type.playable_values:
                self._enforced = {name: [each.value for each in values], **choices}
        for path, allowed in self.choices.items():
            model = _narrowed(model, path.split(".") if path else [], allowed)
        self.model = model
        """The space's model, with only the fields and values that the choices leave."""

    @cached_property
    def schema(self) -> Schema:
        """The JSON Schema of `model`."""
        whole = player_schema(self._space.model)
        return _narrowed_schema(whole, self.model, "", whole)

    def read(self, data: Any) -> Any:
        """The action that this JSON stands for. Raises `BadAction`."""
        return action_from_json(self._space, data, self._enforced, limits=self._limits)

    def neutral(self, rng: Random) -> Any:
        """The first of any choices, with all else empty or zero. Failing that, any legal action."""
        try:
            return self.read(_emptiest(self.model, 0))
        except BadAction:
            return random_action(self._space, self._given, rng)


def _narrowed(model: ValueType, path: list[str], allowed: list[Any]) -> ValueType:
    """A copy of the model, in which the part at `path` takes only these values."""
    model = model.in_json
    if not path:
        if model.kind == "array" and not all(isinstance(each, list) for each in allowed):
            item = replace(_only(model.element, allowed), kind="any")
            return replace(model, item=item, is_narrowed=True)
        return _only(model, allowed) if allowed else model
    name, *rest = path
    if model.schema == {} and not name.isdecimal():
        model = ValueType("object", is_open=True)
    if name not in model.fields and not model.is_open:
        return model
    fields = dict(model.fields)
    field = fields.get(name, Field(name, ANY))
    if allowed or rest:
        fields[name] = replace(field, type=_narrowed(field.type, rest, allowed))
    else:
        fields.pop(name, None)
    required = tuple(each for each in model.required if each != name)
    if allowed and not field.rivals:
        required += (name,)
    return replace(model, has_fields=True, fields=fields, required=required, is_narrowed=True)


def _only(model: ValueType, allowed: list[Any]) -> ValueType:
    known = {each.value: each for each in model.values} if model.kind == "enum" else {}
    values = tuple(
        known.get(each, EnumValue(each)) if isinstance(each, str) else EnumValue(each)
        for each in allowed
    )
    return ValueType(model.kind, model.name, model.description, values=values, is_narrowed=True)


def _narrowed_schema(schema: Schema, model: ValueType, comment: str, document: Schema) -> Schema:
    """Restrict a schema as its model has been restricted. `comment` is that of its field."""
    if not model.is_narrowed:
        return schema
    schema = resolved(schema, document)
    if model.values:
        kept: Schema = {
            key: schema[key] for key in ("type", "description", "$defs") if key in schema
        }
        if model.kind == "enum":  # its description must not name values that are ruled out
            kept.pop("description", None)
            kept = described(kept, comment, model.description, value_notes(model.values))
        return {**kept, "enum": [each.value for each in model.values]}
    if model.kind == "array":
        item = model.element
        items = {"enum": [each.value for each in item.values]}
        return {**schema, "items": described(items, item.description, value_notes(item.values))}
    if model.schema is None and not model.name:  # the choices are all that is known of it
        schema = {"type": "object", "additionalProperties": True, **schema}
    known = schema.get("properties", {})
    properties = {
        name: _narrowed_schema(known.get(name, {}), field.type, field.description, document)
        for name, field in model.fields.items()
    }
    return {**schema, "properties": properties, "required": list(model.required)}


def _emptiest(model: ValueType, depth: int) -> Any:
    model = model.in_json
    if depth > _MAX_DEPTH:
        return None
    if values := model.playable_values:
        return values[0].value
    match model.json_kind:
        case "object":
            return {name: _emptiest(model.type_of(name), depth + 1) for name in model.required}
        case "array":
            count = len(model.first_items) or model.min_length or 0
            return [_emptiest(model.item_at(index), depth + 1) for index in range(count)]
        case "integer" | "number":
            low = -inf if model.minimum is None else model.minimum
            return sorted([low, 0, inf if model.maximum is None else model.maximum])[1]
        case "string":
            return ""
        case "boolean":
            return False
    return None
