"""MCP's messages over JSON-RPC: versions, sessions and errors, for any server of tools."""

from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from trialyard._base.errors import TrialyardError
from trialyard._base.version import __version__
from trialyard._config.scalars import quoted
from trialyard._engine.handle import JsonObject
from trialyard._web.refusals import Refusal, parse_json, refusal_of

SESSION_HEADER = "mcp-session-id"
HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
"""The revisions that begin with `initialize`, the newest first."""
STATELESS_VERSION = "2026-07-28"
"""The revision with no handshake and no sessions, in which each request names its version."""

_VERSION_HEADER = "mcp-protocol-version"
_BATCH_VERSION = "2025-03-26"  # the only one with batches, and that of a request with no header
_META = "io.modelcontextprotocol/"
_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}

_PARSE_ERROR, _INVALID_REQUEST, _UNKNOWN_METHOD = -32700, -32600, -32601
_BAD_PARAMS, _INTERNAL, _FULL = -32602, -32603, -32000
_HEADER_MISMATCH, _UNKNOWN_VERSION, _CANCELLED = -32020, -32022, -32800
_CODES = {404: _BAD_PARAMS, 422: _BAD_PARAMS, 499: _CANCELLED, 501: _UNKNOWN_METHOD, 503: _FULL}


@dataclass(frozen=True, slots=True)
class RpcRequest:
    """A well-formed request, with the open session that its header names."""

    id: str | int | None
    method: str
    params: JsonObject
    session: str | None
    query: Mapping[str, str]
    """That of the address."""


class RpcReply(NamedTuple):
    """What to send back. A socket sends only the body, and a notification gets none."""

    status: int
    body: Any = None
    session: str | None = None
    """The session that the request opened."""


class ToolServer(ABC):
    """What one MCP address offers. Its methods run on the engine's loop, and raise `Refusal`."""

    name: str
    instructions: str
    versions: tuple[str, ...] = HANDSHAKE_VERSIONS
    serves_openenv = False
    """Whether a caller that sends none of MCP's headers is answered as OpenEnv's server would."""

    @abstractmethod
    def open_session(self) -> str: ...

    @abstractmethod
    def check_session(self, session: str) -> None:
        """Raise a 404 unless the session is open."""

    @abstractmethod
    async def close_session(self, session: str) -> None: ...

    @abstractmethod
    async def list_tools(self, request: RpcRequest) -> list[JsonObject]: ...

    @abstractmethod
    async def call_tool(self, request: RpcRequest, name: str, arguments: JsonObject) -> JsonObject:
        """Return the tool's result. A mistake that a model could mend is one with `isError`."""

    @abstractmethod
    def cancel(self, session: str | None, request_id: object) -> None:
        """Stop a call that is in progress, if it can be stopped."""

    async def call_method(self, request: RpcRequest) -> JsonObject:
        """Answer a method that is not MCP's own."""
        raise Refusal(501, "unknown_method", f"There is no method {quoted(request.method)}.")


class _RpcError(Exception):
    """A message that is turned away before any method runs."""

    def __init__(self, code: int, message: str, status: int = 400, data: Any = None) -> None:
        super().__init__(message)
        self.code, self.status, self.data = code, status, data

    def reply(self, request_id: object = None) -> RpcReply:
        error = {"code": self.code, "message": str(self)}
        error |= {"data": self.data} if self.data else {}
        return RpcReply(self.status, {"jsonrpc": "2.0", "id": request_id, "error": error})


async def answer_post(
    server: ToolServer, body: bytes, headers: Mapping[str, str], query: Mapping[str, str]
) -> RpcReply:
    """Answer the body of a POST: one message, or a batch."""
    try:
        message = parse_json(body)
    except Refusal as refusal:
        return _malformed(server, headers, str(refusal), _PARSE_ERROR).reply()
    takes_batches = headers.get(_VERSION_HEADER, _BATCH_VERSION) == _BATCH_VERSION
    if not (takes_batches and isinstance(message, list) and message):
        return await answer_message(server, message, headers, query)
    if refused := check_headers(server, headers):
        return refused
    replies = [await answer_message(server, each, headers, query) for each in message]
    bodies = [reply.body for reply in replies if reply.body]
    return RpcReply(200, bodies) if bodies else RpcReply(202)


async def answer_message(
    server: ToolServer, message: Any, headers: Mapping[str, str], query: Mapping[str, str]
) -> RpcReply:
    """Answer a request, a notification or a response. Header names are in lower case."""
    request_id = message.get("id") if isinstance(message, dict) else None
    if type(request_id) not in (str, int):
        request_id = None
    try:
        return await _answer(server, message, request_id, headers, query)
    except _RpcError as error:
        return error.reply(request_id)


def check_headers(server: ToolServer, headers: Mapping[str, str]) -> RpcReply | None:
    """Return the reply to an unknown version or session, or None if both are good."""
    try:
        _check_version(server, headers.get(_VERSION_HEADER))
        _session_of(server, headers)
    except _RpcError as error:
        return error.reply()
    return None


def refused_address(refusal: Refusal) -> RpcReply:
    """Return the reply of an address that has no server, in a form that clients show."""
    return _RpcError(_INVALID_REQUEST, str(refusal), refusal.status).reply()


async def answer_delete(server: ToolServer, headers: Mapping[str, str]) -> RpcReply:
    if refused := check_headers(server, headers):
        return refused
    if (session := headers.get(SESSION_HEADER)) is None:
        return _RpcError(_INVALID_REQUEST, "Name the session in Mcp-Session-Id.").reply()
    await server.close_session(session)
    return RpcReply(200, {"session_id": session, "closed": True})


async def _answer(
    server: ToolServer,
    message: Any,
    request_id: str | int | None,
    headers: Mapping[str, str],
    query: Mapping[str, str],
) -> RpcReply:
    is_rpc = isinstance(message, dict) and message.get("jsonrpc") == "2.0"
    if is_rpc and "method" not in message and message.keys() & {"result", "error"}:
        return check_headers(server, headers) or RpcReply(202)
    if not (is_rpc and isinstance(method := message.get("method"), str)):
        raise _malformed(server, headers, 'A request has "jsonrpc": "2.0" and a "method".')
    params = message.get("params") or {}
    if not isinstance(params, dict):
        raise _RpcError(_BAD_PARAMS, '"params" must be an object.', 200)
    needs_id = not _is_openenv(server, headers)
    is_notification = method.startswith("notifications/") or (needs_id and "id" not in message)
    if needs_id and request_id is None and not is_notification:
        raise _RpcError(_INVALID_REQUEST, 'The "id" of a request is text or an integer.')
    if method == "initialize" and not is_notification:  # headers of an earlier session do not count
        return _initialize(server, request_id, params)
    meta = params["_meta"] if isinstance(params.get("_meta"), dict) else {}
    version = headers.get(_VERSION_HEADER, meta.get(f"{_META}protocolVersion"))
    _check_version(server, version)
    is_stateless = version == STATELESS_VERSION
    session = None if is_stateless else _session_of(server, headers)
    if is_notification:
        if method == "notifications/cancelled":
            server.cancel(session, params.get("requestId"))
        return RpcReply(202)
    request = RpcRequest(request_id, method, params, session, query)
    try:
        if is_stateless:
            _check_envelope(request, meta, headers)
        result = await (_stateless_result if is_stateless else _result)(server, request)
    except TrialyardError as error:
        raise _rpc_error(error, is_stateless=is_stateless) from None
    return RpcReply(200, {"jsonrpc": "2.0", "id": request_id, "result": result})


def _initialize(server: ToolServer, request_id: str | int | None, params: JsonObject) -> RpcReply:
    asked = params.get("protocolVersion")
    try:
        session = server.open_session()
    except TrialyardError as error:
        raise _rpc_error(error) from None
    result = {
        "protocolVersion": asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[0],
        "serverInfo": _server_info(server),
        **_offer(server),
        **({"session_id": session} if server.serves_openenv else {}),
    }
    return RpcReply(200, {"jsonrpc": "2.0", "id": request_id, "result": result}, session)


async def _result(server: ToolServer, request: RpcRequest) -> JsonObject:
    if request.method == "ping":
        return {}
    if request.method == "tools/list":
        return {"tools": await server.list_tools(request)}
    if request.method != "tools/call":
        return await server.call_method(request)
    name, arguments = request.params.get("name"), request.params.get("arguments")
    if not (isinstance(name, str) and isinstance(arguments, dict | None)):
        raise Refusal(422, "invalid", 'A call has a "name", and an object of "arguments".')
    return await server.call_tool(request, name, arguments or {})


async def _stateless_result(server: ToolServer, request: RpcRequest) -> JsonObject:
    if request.method == "server/discover":
        result = {"supportedVersions": server.versions, **_offer(server), **_NOT_CACHED}
    else:
        result = await _result(server, request)
        result |= _NOT_CACHED if request.method == "tools/list" else {}
    signed = {f"{_META}serverInfo": _server_info(server)}
    return {**result, "resultType": "complete", "_meta": signed}


def _offer(server: ToolServer) -> JsonObject:
    return {"capabilities": {"tools": {}}, "instructions": server.instructions}


def _server_info(server: ToolServer) -> JsonObject:
    return {"name": server.name, "version": __version__}


def _check_version(server: ToolServer, version: object) -> None:
    if version is not None and version not in server.versions:
        known = ", ".join(server.versions)
        message = f"This address does not speak MCP {quoted(str(version))}. Use one of: {known}."
        data = {"supported": server.versions, "requested": str(version)}
        raise _RpcError(_UNKNOWN_VERSION, message, data=data)


def _session_of(server: ToolServer, headers: Mapping[str, str]) -> str | None:
    if (session := headers.get(SESSION_HEADER)) is not None:
        try:
            server.check_session(session)
        except Refusal:
            message = "This session is unknown, closed or expired. Initialize another."
            raise _RpcError(_BAD_PARAMS, message, 404) from None
    return session


def _check_envelope(request: RpcRequest, meta: JsonObject, headers: Mapping[str, str]) -> None:
    """Check that a stateless request describes itself, and that its headers say the same."""
    for key in (f"{_META}protocolVersion", f"{_META}clientCapabilities"):
        if key not in meta:
            raise _RpcError(_BAD_PARAMS, f'The "_meta" of "params" needs "{key}".')
    mirrored = {_VERSION_HEADER: meta[f"{_META}protocolVersion"], "mcp-method": request.method}
    if request.method == "tools/call" and "name" in request.params:
        mirrored["mcp-name"] = request.params["name"]
    for header, value in mirrored.items():
        encoded = b64encode(str(value).encode(errors="replace")).decode()
        if headers.get(header, "") not in (value, f"=?base64?{encoded}?="):
            message = f"The header {header} must be {quoted(str(value))}, as in the body."
            raise _RpcError(_HEADER_MISMATCH, message)


def _is_openenv(server: ToolServer, headers: Mapping[str, str]) -> bool:
    is_mcp = SESSION_HEADER in headers or _VERSION_HEADER in headers
    return server.serves_openenv and not (is_mcp or "event-stream" in headers.get("accept", ""))


def _malformed(
    server: ToolServer, headers: Mapping[str, str], message: str, code: int = _INVALID_REQUEST
) -> _RpcError:
    """`openenv validate` sends an empty object, and needs a 200."""
    return _RpcError(code, message, 200 if _is_openenv(server, headers) else 400)


def _rpc_error(error: TrialyardError, *, is_stateless: bool = False) -> _RpcError:
    refusal = refusal_of(error)
    code = _CODES.get(refusal.status, _INTERNAL)
    # With sessions, a 404 would tell the client that its session is gone.
    return _RpcError(code, str(refusal), 404 if is_stateless and code == _UNKNOWN_METHOD else 200)
