"""`/mcp`: JSON-RPC, with OpenEnv's sessions and the handshake of MCP itself."""

from typing import Any

from fastapi import APIRouter, Request, Response

from trialyard._base.errors import TrialyardError
from trialyard._base.version import __version__
from trialyard._config.scalars import quoted
from trialyard._web.openapi import step_route_docs
from trialyard._web.refusals import Refusal, json_response, parse_json, refusal_of
from trialyard._web.step.handle import EpisodeHandle
from trialyard._web.step.registry import EpisodeRegistry
from trialyard._web.step.tools import call_tool, list_tools

_SESSION_HEADER = "mcp-session-id"
_VERSIONS = ("2025-06-18", "2025-03-26")
_PARSE_ERROR, _INVALID_REQUEST, _UNKNOWN_METHOD = -32700, -32600, -32601
_BAD_PARAMS, _INTERNAL, _FULL = -32602, -32603, -32000
_CODES = {404: _BAD_PARAMS, 422: _BAD_PARAMS, 501: _UNKNOWN_METHOD, 503: _FULL}


def mcp_routes(registry: EpisodeRegistry) -> APIRouter:
    router, call = APIRouter(tags=["Step API"]), registry.backend.call

    @router.post("/mcp", **step_route_docs("JsonRpc", None))
    async def mcp(request: Request) -> Response:
        """The environment as tools, over JSON-RPC 2.0. An error is in the body of a 200."""
        try:
            message = parse_json(await request.body())
        except Refusal as refusal:
            return json_response(_error(None, _PARSE_ERROR, str(refusal)))
        if _is_request(message) and message["method"].startswith("notifications/"):
            return Response(status_code=202)
        reply = await call(
            answer_rpc, registry, message, None, request.headers.get(_SESSION_HEADER)
        )
        response = json_response(reply)
        if "result" in reply and message["method"] == "initialize":
            response.headers[_SESSION_HEADER] = reply["result"]["session_id"]
        return response

    @router.delete("/mcp")
    async def end_mcp_session(request: Request) -> Response:
        """End the session that the `Mcp-Session-Id` header names."""
        return json_response(await call(_close, registry, request.headers.get(_SESSION_HEADER)))

    return router


async def answer_rpc(
    registry: EpisodeRegistry,
    message: Any,
    handle: EpisodeHandle | None,
    session_id: str | None = None,
) -> dict[str, Any]:
    """Return the response to a JSON-RPC request. `handle` is given if it came on a socket."""
    request_id = message.get("id") if isinstance(message, dict) else None
    if not isinstance(request_id, str | int):
        request_id = None
    if not _is_request(message):
        return _error(
            request_id, _INVALID_REQUEST, 'A request has "jsonrpc": "2.0" and a "method".'
        )
    params = message.get("params") or {}
    if not isinstance(params, dict):
        return _error(request_id, _BAD_PARAMS, '"params" must be an object.')
    try:
        result = await _result(
            registry, message["method"], {"session_id": session_id, **params}, handle
        )
    except TrialyardError as error:
        refusal = refusal_of(error)
        return _error(request_id, _CODES.get(refusal.status, _INTERNAL), str(refusal))
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


async def _result(
    registry: EpisodeRegistry, method: str, params: dict[str, Any], handle: EpisodeHandle | None
) -> Any:
    session_id = params["session_id"]
    if method == "openenv/session/create":
        return {"session_id": (handle or registry.open("session")).key}
    if method == "openenv/session/close":
        return await _close(registry, session_id)
    if method == "initialize":
        asked = params.get("protocolVersion")
        return {
            "protocolVersion": asked if asked in _VERSIONS else _VERSIONS[0],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": registry.catalog.description.name, "version": __version__},
            "instructions": registry.catalog.description.description,
            "session_id": (handle or registry.open("session")).key,
        }
    if method == "ping":
        return {}
    if handle is None and session_id is not None:
        handle = registry.session(session_id)
    if method == "tools/list":
        return {"tools": list_tools(registry, handle)}
    if method == "tools/call":
        return await _call(registry, handle, params.get("name"), params.get("arguments") or {})
    raise Refusal(501, "unknown_method", f"There is no method {quoted(method)}.")


async def _call(
    registry: EpisodeRegistry, handle: EpisodeHandle | None, name: Any, arguments: Any
) -> Any:
    if not (isinstance(name, str) and isinstance(arguments, dict)):
        raise Refusal(422, "invalid", 'A call has a "name", and an object of "arguments".')
    if handle:
        return await call_tool(registry, handle, name, arguments)
    handle = registry.open("session")  # with no session, each call has an episode of its own
    try:
        return await call_tool(registry, handle, name, arguments)
    finally:
        registry.release(handle, "The call had no session.")


async def _close(registry: EpisodeRegistry, session_id: Any) -> dict[str, Any]:
    if not isinstance(session_id, str):
        raise Refusal(422, "invalid", 'This needs a "session_id".')
    if session_id in registry.handles:
        await registry.close(registry.session(session_id))
    return {"session_id": session_id, "closed": True}


def _is_request(message: Any) -> bool:
    return (
        isinstance(message, dict)
        and message.get("jsonrpc") == "2.0"
        and isinstance(message.get("method"), str)
    )


def _error(request_id: Any, code: int, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}
