"""The step API as tools: those of a hosted tool environment, or else its seat's actions."""

from collections.abc import Awaitable
from typing import Any

from trialyard._base.errors import TrialyardError
from trialyard._engine.handle import JsonObject
from trialyard._spaces.model import paragraphs
from trialyard._spaces.tools import ACT, hosted_tools
from trialyard._web.mcp.protocol import RpcRequest, ToolServer
from trialyard._web.mcp.tools import action_tools, check_known, listed, tool_result
from trialyard._web.refusals import Refusal, refusal_of
from trialyard._web.step.forms import SeatForm, form_of
from trialyard._web.step.handle import EpisodeHandle
from trialyard._web.step.registry import EpisodeRegistry

_RESET = "reset"
_OUTCOME = (
    "Take this action. Gives the next observation, the reward earned, and whether the episode is "
    "done."
)
_RESET_TOOL = {
    "name": _RESET,
    "description": "Start a new episode, and give its first observation.",
    "inputSchema": {
        "type": "object",
        "properties": {"seed": {"type": "integer", "minimum": 0}, "task": {"type": "string"}},
    },
}


class EpisodeTools(ToolServer):
    """The tools at `/mcp`, or on the WebSocket that has the handle `socket`.

    An episode lives in a session, so this does not offer the revision of MCP that has none.
    """

    serves_openenv = True

    def __init__(self, registry: EpisodeRegistry, socket: EpisodeHandle | None = None) -> None:
        self.name = registry.catalog.description.name
        catalog = registry.catalog
        briefing = catalog.plan.spec.briefing.of(catalog.seat.name)
        self.instructions = paragraphs(catalog.description.description, briefing.as_text())
        self._registry = registry
        self._socket = socket

    def open_session(self) -> str:
        return (self._socket or self._registry.open("session")).key

    def check_session(self, session: str) -> None:
        self._registry.session(session)

    async def close_session(self, session: str) -> None:
        if session in self._registry.handles:
            await self._registry.close(self._registry.session(session))

    async def list_tools(self, request: RpcRequest) -> list[JsonObject]:
        return _list_tools(self._registry, self._handle(request))

    async def call_tool(self, request: RpcRequest, name: str, arguments: JsonObject) -> JsonObject:
        registry, own = self._registry, self._handle(request)
        _check_known(registry, own, name)
        handle = own or registry.open("session")  # with no session, a call has its own episode
        try:
            return await _call_tool(registry, handle, name, arguments)
        except TrialyardError as error:
            # OpenEnv's client does not read `isError`, and would take a refusal for a result.
            if self._socket or request.params.get("session_id") is not None:
                raise
            return _result({"error": str(refusal_of(error))}, is_error=True)
        finally:
            if own is None:
                registry.release(handle, "The call had no session.")

    def cancel(self, session: str | None, request_id: object) -> None:
        """Do nothing, since a step cannot be taken back."""

    async def call_method(self, request: RpcRequest) -> JsonObject:
        if request.method == "openenv/session/create":
            return {"session_id": self.open_session()}
        if request.method != "openenv/session/close":
            return await super().call_method(request)
        session = request.params.get("session_id", request.session)
        if not isinstance(session, str):
            raise Refusal(422, "invalid", 'This needs a "session_id".')
        await self.close_session(session)
        return {"session_id": session, "closed": True}

    def _handle(self, request: RpcRequest) -> EpisodeHandle | None:
        session = request.params.get("session_id", request.session)
        return self._socket or (None if session is None else self._registry.session(session))


def _list_tools(registry: EpisodeRegistry, handle: EpisodeHandle | None) -> list[JsonObject]:
    if own := hosted_tools(registry.catalog.description.tools):
        return [listed(each.name, each.schema, each.description) for each in own]
    if handle and handle.keyed:
        seats = {name: {"type": "object"} for name in handle.forms}
        tools = [listed(ACT, {"properties": seats}, _OUTCOME)]
    else:
        actions = action_tools(_form(registry, handle))
        tools = [listed(each.name, each.schema, each.description, _OUTCOME) for each in actions]
    return tools if any(each["name"] == _RESET for each in tools) else [*tools, _RESET_TOOL]


async def _call_tool(
    registry: EpisodeRegistry, handle: EpisodeHandle, name: str, arguments: JsonObject
) -> JsonObject:
    """Call a tool, and return its result. An episode is started if there is none."""
    if handle.episode is None and not _is_reset(registry, handle, name):
        await registry.begin(handle, registry.catalog.parse_reset({}))
    own = {each.name: each for each in hosted_tools(registry.catalog.description.tools)}
    if not own:
        return _result(await _act(registry, handle, name, arguments))
    reply = await handle.step(own[name].action(arguments))
    if error := reply["observation"].get("error"):
        raise Refusal(500, "tool_failed", str(error.get("message", error)))
    result = reply["observation"].get("result")
    is_whole = isinstance(result, dict) and isinstance(result.get("content"), list)
    return _respelt(result) if is_whole else _result(result)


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
    return _reply_without_step({"tools": _list_tools(registry, handle)})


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


def _check_known(registry: EpisodeRegistry, handle: EpisodeHandle | None, name: str) -> None:
    check_known(name, [tool["name"] for tool in _list_tools(registry, handle)])


def _is_reset(registry: EpisodeRegistry, handle: EpisodeHandle, name: str) -> bool:
    return name == _RESET and _RESET_TOOL in _list_tools(registry, handle)


def _form(registry: EpisodeRegistry, handle: EpisodeHandle | None) -> SeatForm:
    return (
        next(iter(handle.forms.values()))
        if handle and handle.forms
        else form_of(registry.catalog.seat)
    )


def _result(data: Any, *, is_error: bool = False) -> JsonObject:
    """Return a tool's result, under MCP's keys and those that OpenEnv's client reads."""
    if isinstance(data, dict) and "trial_id" in data:
        data = {key: value for key, value in data.items() if key != "metadata"}
    result = tool_result(data, is_error=is_error)
    structured = result["structuredContent"]
    return {**result, "structured_content": structured, "data": data, "is_error": is_error}


def _respelt(result: JsonObject) -> JsonObject:
    """Add MCP's keys to a hosted tool's result, which has Python's, and nulls that MCP forbids."""
    content = [_without_nulls(each) for each in result["content"]]
    spelt = {"structuredContent": result.get("structured_content")}
    is_error = bool(result.get("is_error"))
    return {**_without_nulls(spelt), "isError": is_error, **result, "content": content}


def _without_nulls(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    return {key: value for key, value in part.items() if value is not None}


def _reply_without_step(observation: dict[str, Any]) -> JsonObject:
    return {"observation": observation, "reward": None, "done": False, "info": {}, "metadata": {}}
