"""The step API's tools: those of a hosted tool environment, or else its seat's actions."""

from collections.abc import Awaitable
from typing import Any

from trialyard._base.errors import suggest
from trialyard._config.scalars import quoted
from trialyard._engine.handle import JsonObject
from trialyard._spaces.model import Schema, paragraphs
from trialyard._spaces.tools import ACT, arguments_schema
from trialyard._web.refusals import Refusal, dumps
from trialyard._web.step.forms import SeatForm, form_of
from trialyard._web.step.handle import EpisodeHandle
from trialyard._web.step.registry import EpisodeRegistry

_RESET = "reset"
_OUTCOME = "Gives the next observation, the reward earned, and whether the episode is done."
_RESET_TOOL = {
    "name": _RESET,
    "description": "Start a new episode, and give its first observation.",
    "inputSchema": {
        "type": "object",
        "properties": {"seed": {"type": "integer", "minimum": 0}, "task": {"type": "string"}},
    },
}


def list_tools(registry: EpisodeRegistry, handle: EpisodeHandle | None) -> list[dict[str, Any]]:
    if own := registry.catalog.description.tools:
        return [{**each, "inputSchema": arguments_schema(each["inputSchema"])} for each in own]
    form = _form(registry, handle)
    if handle and handle.keyed:
        seats = {name: {"type": "object"} for name in handle.forms}
        tools = [_listed(ACT, "", {"type": "object", "properties": seats})]
    elif form.tools:
        tools = [_listed(each.name, each.description, each.schema) for each in form.tools.values()]
    else:
        tools = [_listed(ACT, form.action_description, form.action_schema)]
    return tools if any(each["name"] == _RESET for each in tools) else [*tools, _RESET_TOOL]


def _listed(name: str, purpose: str, schema: Schema) -> dict[str, Any]:
    description = paragraphs(purpose, f"Take this action. {_OUTCOME}")
    return {"name": name, "description": description, "inputSchema": arguments_schema(schema)}


async def call_tool(
    registry: EpisodeRegistry, handle: EpisodeHandle, name: str, arguments: dict[str, Any]
) -> dict[str, Any]:
    """Call a tool, and return its result in MCP's form. An episode is started if there is none."""
    _check_known(registry, handle, name)
    if handle.episode is None and not _is_reset(registry, handle, name):
        await registry.begin(handle, registry.catalog.parse_reset({}))
    if not registry.catalog.description.tools:
        return _result(await _act(registry, handle, name, arguments))
    reply = await handle.step({"type": "call_tool", "tool_name": name, "arguments": arguments})
    if error := reply["observation"].get("error"):
        raise Refusal(500, "tool_failed", str(error.get("message", error)))
    result = reply["observation"].get("result")
    return result if isinstance(result, dict) and "content" in result else _result(result)


def step_or_use_tool(
    registry: EpisodeRegistry,
    handle: EpisodeHandle,
    action: Any,
    request_id: str | None = None,
    timeout: float | None = None,
    *,
    shielded: bool = False,
) -> Awaitable[JsonObject]:
    """Take a step, unless the action is OpenEnv's way to send `list_tools` or `call_tool`."""
    kind = action.get("type") if type(action) is dict else None
    if kind in ("list_tools", "call_tool"):
        hosted = bool(registry.catalog.description.tools)
        if hosted or _form(registry, handle).lacks("type"):
            if kind == "list_tools" and not (hosted and handle.episode):
                return _list_as_step(registry, handle)
            if not hosted:
                return _call_as_step(registry, handle, action, request_id, timeout)
    if shielded or request_id is not None:
        return handle.step_once(action, request_id, timeout)
    return handle.step(action)


async def _list_as_step(registry: EpisodeRegistry, handle: EpisodeHandle) -> JsonObject:
    return _reply_without_step({"tools": list_tools(registry, handle)})


async def _call_as_step(
    registry: EpisodeRegistry,
    handle: EpisodeHandle,
    call: dict[str, Any],
    request_id: str | None,
    timeout: float | None,
) -> JsonObject:
    name, arguments = str(call.get("tool_name")), call.get("arguments") or {}
    try:
        _check_known(registry, handle, name)
    except Refusal as refusal:
        error = {"error_type": "tool_not_found", "message": str(refusal)}
        return _reply_without_step({"tool_name": name, "result": None, "error": error})
    reply = await _act(registry, handle, name, arguments, request_id, timeout)
    return {**reply, "observation": {"tool_name": name, "result": _result(reply), "error": None}}


async def _act(
    registry: EpisodeRegistry,
    handle: EpisodeHandle,
    name: str,
    arguments: Any,
    request_id: str | None = None,
    timeout: float | None = None,
) -> JsonObject:
    if _is_reset(registry, handle, name):
        return await registry.begin(handle, registry.catalog.parse_reset(arguments))
    tool = None if handle.keyed else _form(registry, handle).tools.get(name)
    return await handle.step_once(
        tool.action(arguments) if tool else arguments, request_id, timeout
    )


def _check_known(registry: EpisodeRegistry, handle: EpisodeHandle, name: str) -> None:
    names = [tool["name"] for tool in list_tools(registry, handle)]
    if name not in names:
        raise Refusal(
            404, "unknown_tool", f"There is no tool {quoted(name)}. {suggest(name, names)}"
        )


def _is_reset(registry: EpisodeRegistry, handle: EpisodeHandle, name: str) -> bool:
    return name == _RESET and _RESET_TOOL in list_tools(registry, handle)


def _form(registry: EpisodeRegistry, handle: EpisodeHandle | None) -> SeatForm:
    return (
        next(iter(handle.forms.values()))
        if handle and handle.forms
        else form_of(registry.catalog.seat)
    )


def _result(data: Any) -> dict[str, Any]:
    """Return a tool's result, under MCP's keys and those that OpenEnv's client reads."""
    if isinstance(data, dict) and "trial_id" in data:
        data = {key: value for key, value in data.items() if key != "metadata"}
    structured = data if isinstance(data, dict) else {"result": data}
    return {
        "content": [{"type": "text", "text": data if isinstance(data, str) else dumps(data)}],
        "structuredContent": structured,
        "structured_content": structured,
        "data": data,
        "isError": False,
        "is_error": False,
    }


def _reply_without_step(observation: dict[str, Any]) -> JsonObject:
    return {"observation": observation, "reward": None, "done": False, "info": {}, "metadata": {}}
