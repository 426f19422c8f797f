"""The actions that a seat may take on one turn, for those who answer in JSON."""

from math import inf
from random import Random
from typing import Any

from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import RecvObservation
from trialyard._spaces.json_actions import BadAction, action_from_json, choices_to_json, schema_of
from trialyard._spaces.json_schemas import Schema
from trialyard._spaces.sampling import PLACEHOLDERS, WHOLE_ACTION, random_action
from trialyard._spaces.shapes import SPACE, sample

_MAX_DEPTH = 8  # a type may contain itself


class LegalActions:
    def __init__(self, session: ActorSession, seen: RecvObservation | None = None) -> None:
        """With no observation, every action of the seat's space."""
        self._space = session._classes[session.actor_class].action
        self._limits = session._limits
        self._shape = session._init.action_shape
        self._given = seen.choices if seen else {}
        self.choices = choices_to_json(self._space.name, self._given)
        self.schema: Schema = _tidied(schema_of(self._space.name, self._shape))
        """Narrowed to the choices, as far as a schema can say them."""
        self._implied: dict[str, list[Any]] = {}
        fields = self.schema.get("properties", {})
        if len(fields) == 1 and not self._shape:  # an empty action would be no move at all
            self.schema["required"] = list(fields)
            self._implied = {name: each["enum"] for name, each in fields.items() if "enum" in each}
        for path, allowed in self.choices.items():
            self.schema = self._narrowed(self.schema, path.split(".") if path else [], allowed)

    def read(self, data: Any, *, any_choice: bool = False) -> Any:
        """The action that this JSON stands for. Raises `BadAction`."""
        choices = None if any_choice else self._implied | self._given
        return action_from_json(self._space.name, self._shape, data, choices, limits=self._limits)

    def neutral(self, rng: Random) -> Any:
        """The first of any choices, with all else empty or zero. Failing that, any legal action."""
        try:
            return self.read(self._least(self.schema, 0))
        except BadAction:
            if self._shape and not self._given.get(WHOLE_ACTION):
                return sample(schema_of(self._space.name, self._shape), rng)
            return random_action(self._space, self._given, rng)

    def resolved(self, schema: Schema) -> Schema:
        name = schema.get("$ref", "").removeprefix("#/$defs/")
        found: Schema = self.schema.get("$defs", {}).get(name, schema)
        return found

    def _narrowed(self, schema: Schema, path: list[str], allowed: list[Any]) -> Schema:
        schema = self.resolved(schema)
        if not path:
            if schema.get("type") == "array" and not all(isinstance(x, list) for x in allowed):
                return {**schema, "items": {"enum": allowed}}
            kept: Schema = {
                key: schema[key] for key in ("type", "description", "$defs") if key in schema
            }
            return {**kept, "enum": allowed} if allowed else schema
        name, *rest = path
        if not schema and not name.isdecimal():
            schema = {"type": "object", "additionalProperties": True}
        fields = dict(schema.get("properties", {}))
        if name not in fields and schema.get("additionalProperties") is not True:
            return schema
        required = [each for each in schema.get("required", ()) if each != name]
        if allowed or rest:
            fields[name] = self._narrowed(fields.get(name, {}), rest, allowed)
        else:
            fields.pop(name, None)
        if allowed and not rivals_of(name, schema):
            required.append(name)
        return {**schema, "properties": fields, "required": required}

    def _least(self, schema: Schema, depth: int) -> Any:
        schema = self.resolved(schema)
        if depth > _MAX_DEPTH:
            return None
        if schema.get("enum"):
            return schema["enum"][0]
        match schema.get("type"):
            case "object":
                fields = schema.get("properties", {})
                required = schema.get("required", ())
                return {name: self._least(fields.get(name, {}), depth + 1) for name in required}
            case "array":
                items = [schema.get("items", {})] * schema.get("minItems", 0)
                return [self._least(each, depth + 1) for each in schema.get("prefixItems", items)]
            case "integer" | "number":
                return sorted([schema.get("minimum", -inf), 0, schema.get("maximum", inf)])[1]
            case "string":
                return ""
            case "boolean":
                return False
        return None


def rivals_of(name: str, schema: Schema) -> set[str]:
    """The other fields of its oneof."""
    pairs = [each.get("required", ()) for each in schema.get("not", {}).get("anyOf", ())]
    return {each for pair in pairs if name in pair for each in pair} - {name}


def _tidied(schema: Any) -> Any:
    """Without our own notes on a space, and without an enum's member that means "not set"."""
    if isinstance(schema, list):
        return list(map(_tidied, schema))
    if not isinstance(schema, dict):
        return schema
    tidy = {key: _tidied(value) for key, value in schema.items() if key != SPACE}
    members = tidy.get("enum")
    if isinstance(members, list) and members[1:] and str(members[0]).endswith(PLACEHOLDERS):
        tidy["enum"] = members[1:]
    return tidy
