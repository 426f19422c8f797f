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
from trialyard._web.refusals import Refusal, dumps, invalid_field, parse, refusal_of
from trialyard._web.step.handle import EpisodeHandle, request_id_of
from trialyard._web.step.mcp_routes import answer_rpc
from trialyard._web.step.registry import EpisodeRegistry
from trialyard._web.step.tools import step_or_use_tool

log = logging.getLogger("trialyard")

_TYPES = ("reset", "step", "state", "mcp", "close")
_DISCONNECT = "websocket.disconnect"
_UNANSWERED_FRAMES = 16
_SECONDS_TO_MISS_A_CALLER = 0.5


class _Frames:
    """A socket's frames, for one task, which is cancelled if its caller leaves in mid-answer.

    That takes a second task to read ahead. It is costly, so it runs only now and then.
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
            self._timer = loop.call_later(_SECONDS_TO_MISS_A_CALLER, self._look)
        return message

    def close(self) -> None:
        for pending in (self._timer, self._reading):
            if pending:
                pending.cancel()

    def _look(self) -> None:
        self._timer = None
        if self._is_answering and not self._reading:
            self._reading = asyncio.create_task(self._read_ahead())

    async def _read_ahead(self) -> None:
        while self._is_answering and len(self._ahead) < _UNANSWERED_FRAMES:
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
            slot = await registry.backend.call(
                _attach, registry, socket.query_params.get("session_id")
            )
        except TrialyardError as error:
            with suppress(WebSocketDisconnect):
                await _turn_away(socket, refusal_of(error))
            return
        answering = asyncio.create_task(_answer_all(registry, slot, socket))
        try:
            await asyncio.wait([answering])
        finally:
            answering.cancel()
            registry.backend.call_soon(partial(_detach, registry, slot))

    return router


async def _turn_away(socket: WebSocket, refusal: Refusal) -> None:
    await socket.send_text(dumps(refusal.frame()))
    # A client that finds the socket closed as it sends its first request never reads the reason.
    with suppress(TimeoutError):
        async with asyncio.timeout(1):
            if (await socket.receive())["type"] == _DISCONNECT:
                return
    await socket.close()


async def _attach(registry: EpisodeRegistry, session_id: str | None) -> EpisodeHandle:
    slot = registry.open("socket") if session_id is None else registry.session(session_id)
    if slot.attached:
        raise Refusal(409, "session_error", "This session has a socket already.")
    slot.attached = True
    return slot


def _detach(registry: EpisodeRegistry, slot: EpisodeHandle) -> None:
    slot.attached, slot.used_at = False, monotonic()
    if slot.door == "socket":
        registry.release(slot, "The caller disconnected.")


async def _answer_all(registry: EpisodeRegistry, slot: EpisodeHandle, socket: WebSocket) -> None:
    with closing(_Frames(socket)) as frames, suppress(WebSocketDisconnect):
        while (message := await frames.next())["type"] != _DISCONNECT:
            try:
                frame = await registry.backend.call(_frame_for, registry, slot, message.get("text"))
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
    registry: EpisodeRegistry, slot: EpisodeHandle, text: str | None
) -> dict[str, Any] | None:
    """None once the caller has said goodbye."""
    if text is None:
        raise Refusal(400, "invalid_json", "This frame is binary. Send JSON as text.")
    request = parse(text)
    if type(request) is not dict:
        raise invalid_field("", 'A request is an object, as in {"type": "reset"}.')
    kind, data = request.get("type"), request.get("data")
    if kind == "close":
        if slot.door == "socket":
            await registry.close(slot)
        return None
    if slot.key not in registry.slots:
        raise Refusal(404, "session_error", "This session is closed. Connect again.")
    if kind == "step":
        if data is None:
            raise invalid_field("data", 'A step needs its action under "data".')
        reply = await step_or_use_tool(registry, slot, *_without_request_id(slot, request, data))
    elif kind == "reset":
        if not isinstance(data, dict | None):
            raise invalid_field("data", 'The "data" of a reset must be an object.', request)
        reply = await registry.begin(slot, registry.catalog.order(data or {}))
    elif kind == "state":
        return {"type": "state", "data": slot.state(registry.show_state)}
    elif kind == "mcp":
        return {"type": "mcp", "data": await answer_rpc(registry, data, slot)}
    else:
        message = f"There is no request of the type {quoted(str(kind))}. {suggest(kind, _TYPES)}"
        raise Refusal(400, "unknown_type", message)
    return {"type": "observation", "data": reply}


def _without_request_id(slot: EpisodeHandle, request: Any, data: Any) -> tuple[Any, str | None]:
    """A client that cannot add to the frame may put the id among the action's fields."""
    if type(data) is dict and "request_id" in data and not slot.is_action_field("request_id"):
        return {key: data[key] for key in data if key != "request_id"}, request_id_of(data)
    return data, request_id_of(request)
