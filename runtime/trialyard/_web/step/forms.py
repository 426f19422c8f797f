"""A seat's observations and actions as the JSON objects that OpenEnv's clients need."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from trialyard._base.limits import Limits
from trialyard._core.spec import ActorSpec
from trialyard._engine.external_seats import Turn
from trialyard._spaces.json_actions import BadAction, action_from_json, choices_to_json, misfit
from trialyard._spaces.json_form import to_json
from trialyard._spaces.json_schemas import json_schema, only_property
from trialyard._spaces.model import WHOLE_ACTION, Choices, Schema, ValueType
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.space import VALUE, Space, named_space
from trialyard._spaces.tools import message_tools
from trialyard._web.refusals import invalid

VALUE_KEY = "value"
"""The key that holds an observation or action that is not an object itself."""

_LIFTED = {
    "reward": {"type": ["number", "null"], "description": "Sent beside the observation."},
    "done": {"type": "boolean", "description": "Sent beside the observation."},
}


class SeatForm:
    """Converts one seat's observations to JSON objects, and JSON objects to its actions."""

    def __init__(self, observations: Space, actions: Space) -> None:
        self._actions = actions
        self._unshaped = actions if actions.message_type else VALUE
        action = json_schema(actions.model)
        self._wraps_observations = _is_never_an_object(observations.model)
        self._wraps_actions = _is_never_an_object(actions.model)
        self._takes_anything = not action
        self.action_schema = _as_object(action, self._wraps_actions)
        self.action_fields = frozenset(self.action_schema.get("properties", ()))
        self.action_description = actions.model.description
        self.tools = {tool.name: tool for tool in message_tools(actions.model)}
        """A tool for each kind of action, if the action is a oneof of messages."""
        seen = _as_object(json_schema(observations.model, written=True), self._wraps_observations)
        self.observation_schema = {**seen, "properties": {**_LIFTED, **seen.get("properties", {})}}

    def observation(self, observation: Any) -> dict[str, Any]:
        written = to_json(observation)
        if type(written) is dict and not self._wraps_observations:
            return written
        return {VALUE_KEY: written}

    def played(self, action: Any) -> Any:
        """Return an action as its schema has it."""
        return {VALUE_KEY: to_json(action)} if self._wraps_actions else to_json(action)

    def choices(self, choices: Choices) -> dict[str, Any]:
        spelt = choices_to_json(self._actions, choices)
        return {path or VALUE_KEY: each for path, each in spelt.items()}

    def beside(self, turn: Turn) -> dict[str, Any]:
        """Return the optional keys of a reply: choices, views, messages and signals."""
        extra: dict[str, Any] = {}
        if turn.choices and turn.must_act:
            extra["choices"] = self.choices(turn.choices)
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
        choices: Choices,
        limits: Limits,
        check: Callable[[Any], object] | None,
        under: str = "",
    ) -> tuple[Any, Any]:
        """Read an action, and the side data to record with it. Raises `Refusal`."""
        side = None
        if type(data) is dict:
            unwraps = self._wraps_actions or (self._takes_anything and WHOLE_ACTION in choices)
            # OpenEnv's typed clients put "metadata" in every action.
            if type(data.get("metadata")) is dict and (unwraps or self.lacks("metadata")):
                data = dict(data)
                side = data.pop("metadata") or None
            if (unwraps or self._takes_anything) and len(data) == 1:
                [(key, inner)] = data.items()
                bare = key == "action" and self._takes_anything and type(inner) is not dict
                if bare or (unwraps and key in (VALUE_KEY, "action")):
                    data = inner
        try:
            action = data
            has_own_check = check and type(data) is dict
            if choices or not has_own_check:
                space = self._unshaped if has_own_check else self._actions
                action = action_from_json(space, data, choices, limits=limits)
            if check:
                check(action)
            return action, side and action_from_json(VALUE, side, limits=limits)
        except ShapeError as error:
            raise invalid([misfit(error)], data, under) from None
        except BadAction as error:
            raise invalid(error.problems, data, under) from None

    def lacks(self, field: str) -> bool:
        """Return whether an action is sure to have no such field."""
        closed = self._wraps_actions or self.action_schema.get("additionalProperties") is False
        return closed and field not in self.action_fields


def form_of(seat: ActorSpec) -> SeatForm:
    observations = named_space(seat.observation_type, seat.observation_shape)
    actions = named_space(seat.action_type, seat.action_shape)
    return _cached_form(observations, actions, (observations.model, actions.model))


@lru_cache(256)
def _cached_form(observations: Space, actions: Space, models: object) -> SeatForm:
    """Return a cached form. The models are in the key: they change with a proto's comments."""
    return SeatForm(observations, actions)


def _is_never_an_object(model: ValueType) -> bool:
    model = model.in_json
    if model.gym and model.gym.arguments.get("stack"):  # its shape need not say what it is
        return _is_never_an_object(model.gym.parts["feature"])
    if model.alternatives:
        return all(map(_is_never_an_object, model.alternatives))
    if kinds := (model.schema or {}).get("type"):  # it may list several
        return "object" not in kinds
    return bool(model.values) if model.kind == "any" else model.json_kind != "object"


def _as_object(schema: Schema, wraps: bool) -> Schema:
    return only_property(VALUE_KEY, schema) if wraps else {"type": "object", **schema}
