"""One seat's observations and actions, in the JSON objects that OpenEnv's clients need."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from trialyard._base.limits import Limits
from trialyard._core.spec import ActorSpec
from trialyard._engine.external_seats import Turn
from trialyard._spaces.json_actions import (
    BadAction,
    action_from_json,
    choices_to_json,
    misfit,
    schema_of,
)
from trialyard._spaces.json_form import to_json
from trialyard._spaces.json_schemas import Schema
from trialyard._spaces.sampling import WHOLE_ACTION
from trialyard._spaces.shapes import ShapeError
from trialyard._web.refusals import invalid

VALUE_KEY = "value"
"""Under this key travels an observation or action that is no object."""

_LIFTED = {
    "reward": {"type": ["number", "null"], "description": "Sent beside the observation."},
    "done": {"type": "boolean", "description": "Sent beside the observation."},
}


class SeatForm:
    def __init__(
        self, observation_type: str, observation_shape: str, action_type: str, action_shape: str
    ) -> None:
        self._action_type, self._action_shape = action_type, action_shape
        seen = schema_of(observation_type, observation_shape, written=True)
        action = schema_of(action_type, action_shape)
        self._wraps_observations = _is_never_an_object(seen)
        self._wraps_actions = _is_never_an_object(action)
        self._takes_anything = not action
        self.action_schema = _as_object(action)
        self.action_fields = frozenset(self.action_schema.get("properties", ()))
        seen = _as_object(seen)
        self.observation_schema = {**seen, "properties": {**_LIFTED, **seen.get("properties", {})}}

    def observation(self, observation: Any) -> dict[str, Any]:
        written = to_json(observation)
        if type(written) is dict and not self._wraps_observations:
            return written
        return {VALUE_KEY: written}

    def beside(self, turn: Turn) -> dict[str, Any]:
        """What only some turns have."""
        extra: dict[str, Any] = {}
        if turn.choices and turn.must_act:
            spelt = choices_to_json(self._action_type, turn.choices)
            extra["choices"] = {path or VALUE_KEY: each for path, each in spelt.items()}
        if turn.views:
            extra["views"] = [
                {
                    "tick": view.tick_id,
                    "observation": self.observation(view.observation),
                    "info": to_json(view.info),
                }
                for view in turn.views
            ]
        if turn.messages:
            extra["messages"] = [
                {"tick": each.tick_id, "sender": each.sender_name, "payload": to_json(each.payload)}
                for each in turn.messages
            ]
        if turn.signals:
            extra["signals"] = [
                {"text": each.text, "source": each.source, "data": to_json(each.data)}
                for each in turn.signals
            ]
        return extra

    def action(
        self,
        data: Any,
        turn: Turn,
        limits: Limits,
        check: Callable[[Any], object] | None,
        under: str = "",
    ) -> tuple[Any, Any]:
        """The action, and the side data to record with it. Raises `Refusal`."""
        side = None
        if type(data) is dict:
            unwraps = self._wraps_actions or (self._takes_anything and WHOLE_ACTION in turn.choices)
            # OpenEnv's typed clients put "metadata" in every action.
            if type(data.get("metadata")) is dict and (unwraps or self.lacks("metadata")):
                data = dict(data)
                side = data.pop("metadata") or None
            if len(data) == 1:
                [(key, inner)] = data.items()
                bare = key == "action" and self._takes_anything and type(inner) is not dict
                if bare or (unwraps and key in (VALUE_KEY, "action")):
                    data = inner
        try:
            action = data
            knows_better = check and type(data) is dict
            if turn.choices or not knows_better:
                shape = "" if knows_better else self._action_shape
                action = action_from_json(
                    self._action_type, shape, data, turn.choices, limits=limits
                )
            if check:
                check(action)
            return action, side and action_from_json("", "", side, limits=limits)
        except ShapeError as error:
            raise invalid([misfit(error)], data, under) from None
        except BadAction as error:
            raise invalid(error.problems, data, under) from None

    def lacks(self, field: str) -> bool:
        """Whether an action is sure to have no such field."""
        closed = self._wraps_actions or self.action_schema.get("additionalProperties") is False
        return closed and field not in self.action_fields


_shared_form = lru_cache(256)(SeatForm)


def form_of(seat: ActorSpec) -> SeatForm:
    return _shared_form(
        seat.observation_type, seat.observation_shape, seat.action_type, seat.action_shape
    )


def _is_never_an_object(schema: Schema) -> bool:
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        return all(map(_is_never_an_object, alternatives))
    kinds = schema.get("type")
    return "object" not in kinds if kinds else "enum" in schema or "const" in schema


def _as_object(schema: Schema) -> Schema:
    if not _is_never_an_object(schema):
        return {"type": "object", **schema}
    inner = {key: value for key, value in schema.items() if key != "$defs"}
    wrapped = {"type": "object", "properties": {VALUE_KEY: inner}, "required": [VALUE_KEY]}
    return {**wrapped, "$defs": schema["$defs"]} if "$defs" in schema else wrapped
