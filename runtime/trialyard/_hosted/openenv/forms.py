"""The schemas and results that OpenEnv's classes and its servers have in common."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._hosted.games import ONLY_SEAT, GameStep
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.shapes import Shape

TOOL_ACTIONS = ("call_tool", "list_tools")

_CALL_TOOL = {
    "type": "object",
    "properties": {
        "type": {"const": "call_tool"},
        "tool_name": {"type": "string"},
        "arguments": {"type": "object"},
        "metadata": {"type": "object"},
    },
    "required": ["tool_name"],
    "additionalProperties": False,
}
_LIST_TOOLS = {
    "type": "object",
    "properties": {"type": {"const": "list_tools"}, "metadata": {"type": "object"}},
    "required": ["type"],
    "additionalProperties": False,
}


def with_tool_actions(own: Shape) -> Shape:
    """Return the action schema of a tool environment, which may have its own actions too."""
    rest = {key: value for key, value in own.items() if key != "$defs"}
    shape = {"type": "object", "anyOf": [_CALL_TOOL, _LIST_TOOLS, *([rest] if own else [])]}
    return {**shape, "$defs": own["$defs"]} if "$defs" in own else shape


def observation_shape(schema: Shape) -> Shape:
    """Return a schema without `reward` and `done` required: they travel separately."""
    if "required" not in schema:
        return schema
    return {**schema, "required": [k for k in schema["required"] if k not in ("reward", "done")]}


def tool_entries(tools: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [
        {
            "name": tool["name"],
            "description": tool.get("description") or "",
            "inputSchema": tool.get("inputSchema") or tool.get("input_schema") or {},
        }
        for tool in tools
    ]


def first_mistake(errors: Any, otherwise: object) -> ShapeError:
    """Return the first of pydantic's validation errors as a `ShapeError`."""
    if not errors:
        return ShapeError("", str(otherwise))
    return ShapeError(".".join(map(str, errors[0].get("loc", ()))), str(errors[0].get("msg")))


def turn_of(result: dict[str, Any]) -> GameStep:
    """Build a step from `observation`, `reward` and `done`. Any other keys become its info."""
    observation, reward = result.pop("observation", None), result.pop("reward", None)
    done, truncated = result.pop("done", False), bool(result.pop("truncated", False))
    terminated = bool(result.pop("terminated", done and not truncated))
    turn = GameStep({ONLY_SEAT: observation})
    if result:
        nested = result.pop("info") if isinstance(result.get("info"), dict) else {}
        if info := {**result, **nested}:
            turn.infos[ONLY_SEAT] = info
    if reward is not None:
        if not isinstance(reward, int | float) or not math.isfinite(reward):
            raise UsageError(f"A reward must be a finite number, not {reward!r}.")
        turn.rewards[ONLY_SEAT] = float(reward)
    if done or terminated or truncated:
        turn.ended[ONLY_SEAT] = terminated or not truncated, truncated
    else:
        turn.acting.append(ONLY_SEAT)
    return turn
