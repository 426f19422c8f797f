"""A seat's actions as MCP's tools, and the results of calling them."""

from collections.abc import Collection
from typing import Any

from trialyard._base.errors import suggest
from trialyard._config.scalars import quoted
from trialyard._engine.handle import JsonObject
from trialyard._spaces.model import Schema, paragraphs
from trialyard._spaces.tools import ACT, Tool, arguments_schema
from trialyard._web.refusals import Refusal, dumps
from trialyard._web.step.forms import SeatForm


def action_tools(form: SeatForm) -> list[Tool]:
    """Return `act`, or a tool for each member if the action is a oneof of messages."""
    return [*form.tools.values()] or [Tool(ACT, form.action_description, form.action_schema, dict)]


def listed(name: str, schema: Schema, *texts: str) -> JsonObject:
    """Return a tool's entry in `tools/list`."""
    description = paragraphs(*texts)
    return {"name": name, "description": description, "inputSchema": arguments_schema(schema)}


def check_known(name: str, names: Collection[str]) -> None:
    if name not in names:
        hint = suggest(name[:80], names)
        raise Refusal(404, "unknown_tool", f"There is no tool {quoted(name)}. {hint}")


def tool_result(data: Any, *, is_error: bool = False) -> JsonObject:
    """Return the data twice: as text for a model, and as an object for a program."""
    return {
        "content": [{"type": "text", "text": data if isinstance(data, str) else dumps(data)}],
        "structuredContent": data if isinstance(data, dict) else {"result": data},
        "isError": is_error,
    }
