"""`/ws`: OpenEnv's WebSocket protocol. Every request gets exactly one frame, in order."""

import asyncio
import logging
from collections import deque
from contextlib import closing, suppress
from functools import partial
from time import monotonic
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from starlette.types import Message

from trialyard._base.errors import TrialyardError, suggest
from trialyard._config.scalars import quoted
from trialyard._web.mcp.episodes import EpisodeTools, step_or_use_tool
from trialyard._web.mcp.protocol import answer_message
from trialyard._web.refusals import Refusal, dumps, invalid_field, parse_json, refusal_of
from trialyard._web.step.handle import EpisodeHandle, request_id_of
from trialyard._web.step.registry import EpisodeRegistry

log = logging.getLogger("trialyard")

_TYPES = ("reset", "step", "state", "mcp", "close")
_DISCONNECT = "websocket.disconnect"
_MAX_READ_AHEAD = 16
_SECONDS_BEFORE_READ_AHEAD = 0.5


class _SocketReader:
    """Reads a socket's frames for one task, and cancels the task if the caller disconnects.

    Noticing a disconnect during an answer takes a second task that reads ahead. That is costly, so
    a timer starts it at most twice a second.
    """

    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._task = asyncio.current_task()
        self._is_answering = False
        self._timer: asyncio.TimerHandle | None = None
        self._reading: asyncio.Task[None] | None = None
        self._ahead: deque[Message] = deque()

    async def next(self) -> Message:
        self._is_answering = False
        if self._reading and not self._ahead:
            await self._reading
        message = self._ahead.popleft() if self._ahead else await self._socket.receive()
        self._is_answering = True
        if self._timer is None:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_SECONDS_BEFORE_READ_AHEAD, self._start_reading_ahead)
        return message

    def close(self) -> None:
        for pending in (self._timer, self._reading):
            if pending:
                pending.cancel()

    def _start_reading_ahead(self) -> None:
        self._timer = None
        if self._is_answering and not self._reading:
            self._reading = asyncio.create_task(self._read_ahead())

    async def _read_ahead(self) -> None:
        while self._is_answering and len(self._ahead) < _MAX_READ_AHEAD:
            self._ahead.append(await self._socket.receive())
            if self._task and self._ahead[-1]["type"] == _DISCONNECT:
                self._task.cancel()
                break
        self._reading = None


def socket_routes(registry: EpisodeRegistry) -> APIRouter:
    router = APIRouter()

    @router.websocket("/ws")
    async def converse(socket: WebSocket) -> None:
        await socket.accept()
        try:
            handle = await registry.backend.call(
                _attach, registry, socket.query_params.get("session_id")
            )
        except TrialyardError as error:
            with suppress(WebSocketDisconnect):
                await _reject(socket, refusal_of(error))
            return
        answering = asyncio.create_task(_answer_all(registry, handle, socket))
        try:
            await asyncio.wait([answering])
        finally:
            answering.cancel()
            registry.backend.call_soon(partial(_detach, registry, handle))

    return router


async def _reject(socket: WebSocket, refusal: Refusal) -> None:
    await socket.send_text(dumps(refusal.frame()))
    # A client that finds the socket closed as it sends its first request never reads the reason.
    with suppress(TimeoutError):
        async with asyncio.timeout(1):
            if (await socket.receive())["type"] == _DISCONNECT:
                return
    await socket.close()


async def _attach(registry: EpisodeRegistry, session_id: str | None) -> EpisodeHandle:
    handle = registry.open("socket") if session_id is None else registry.session(session_id)
    if handle.attached:
        raise Refusal(409, "session_error", "This session has a socket already.")
    handle.attached = True
    return handle


def _detach(registry: EpisodeRegistry, handle: EpisodeHandle) -> None:
    handle.attached, handle.used_at = False, monotonic()
    if handle.protocol == "socket":
        registry.release(handle, "The caller disconnected.")


async def _answer_all(registry: EpisodeRegistry, handle: EpisodeHandle, socket: WebSocket) -> None:
    with closing(_SocketReader(socket)) as frames, suppress(WebSocketDisconnect):
        while (message := await frames.next())["type"] != _DISCONNECT:
            try:
                frame = await registry.backend.call(
                    _frame_for, registry, handle, message.get("text")
                )
                reply = frame and dumps(frame)
            except Exception as error:
                if not isinstance(error, TrialyardError):
                    log.exception("A request on a socket could not be answered.")
                reply = dumps(refusal_of(error).frame())
            if not reply:
                await socket.close()
                return
            await socket.send({"type": "websocket.send", "text": reply})


async def _frame_for(
    registry: EpisodeRegistry, handle: EpisodeHandle, text: str | None
) -> dict[str, Any] | None:
    """Return the frame that answers a request, or None if the request is `close`."""
    if text is None:
        raise Refusal(400, "invalid_json", "This frame is binary. Send JSON as text.")
    request = parse_json(text)
    if type(request) is not dict:
        raise invalid_field("", 'A request is an object, as in {"type": "reset"}.')
    kind, data = request.get("type"), request.get("data")
    if kind == "close":
        if handle.protocol == "socket":
            await registry.close(handle)
        return None
    if handle.key not in registry.handles:
        raise Refusal(404, "session_error", "This session is closed. Connect again.")
    if kind == "step":
        if data is None:
            raise invalid_field("data", 'A step needs its action under "data".')
        reply = await step_or_use_tool(
            registry, handle, *_without_request_id(handle, request, data)
        )
    elif kind == "reset":
        if not isinstance(data, dict | None):
            raise invalid_field("data", 'The "data" of a reset must be an object.', request)
        reply = await registry.begin(handle, registry.catalog.parse_reset(data or {}))
    elif kind == "state":
        return {"type": "state", "data": handle.state(registry.show_state)}
    elif kind == "mcp":
        answered = await answer_message(EpisodeTools(registry, handle), data, {}, {})
        return {"type": "mcp", "data": answered.body}
    else:
        message = f"There is no request of the type {quoted(str(kind))}. {suggest(kind, _TYPES)}"
        raise Refusal(400, "unknown_type", message)
    return {"type": "observation", "data": reply}


def _without_request_id(handle: EpisodeHandle, request: Any, data: Any) -> tuple[Any, str | None]:
    """Return the action and the request id, which a client may put among the action's fields."""
    if type(data) is dict and "request_id" in data and not handle.is_action_field("request_id"):
        return {key: data[key] for key in data if key != "request_id"}, request_id_of(data)
    return data, request_id_of(request)
