"""`/ws`: OpenEnv's WebSocket protocol. Every request gets exactly one frame, in order."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from trialyard._core.errors import TrialyardError, suggest
from trialyard._reading.scalars import quoted
from trialyard._web.desk import Desk
from trialyard._web.mcp_routes import answer_rpc
from trialyard._web.refusals import Refusal, dumps, invalid_field, parse, refusal_of
from trialyard._web.slots import Slot, request_id_of
from trialyard._web.tools import step_or_use_tool

log = logging.getLogger("trialyard")

_TYPES = ("reset", "step", "state", "mcp", "close")
_UNANSWERED_FRAMES = 16


def socket_routes(desk: Desk) -> APIRouter:
    router = APIRouter()

    @router.websocket("/ws")
    async def converse(socket: WebSocket) -> None:
        await socket.accept()
        try:
            slot = await desk.backend.call(_attach, desk, socket.query_params.get("session_id"))
        except TrialyardError as error:
            with suppress(WebSocketDisconnect):
                await _turn_away(socket, refusal_of(error))
            return
        frames: asyncio.Queue[str | None] = asyncio.Queue(_UNANSWERED_FRAMES)
        answering = asyncio.create_task(_answer_all(desk, slot, socket, frames))
        try:
            # Reading goes on during a step, so that a caller who leaves is missed at once.
            while (message := await socket.receive())["type"] != "websocket.disconnect":
                if not answering.done():
                    await frames.put(message.get("text"))
        finally:
            answering.cancel()
            desk.backend.call_soon(partial(_detach, desk, slot))

    return router


async def _turn_away(socket: WebSocket, refusal: Refusal) -> None:
    await socket.send_text(dumps(refusal.frame()))
    # A client that finds the socket closed as it sends its first request never reads the reason.
    with suppress(TimeoutError):
        async with asyncio.timeout(1):
            if (await socket.receive())["type"] == "websocket.disconnect":
                return
    await socket.close()


async def _attach(desk: Desk, session_id: str | None) -> Slot:
    slot = desk.open("socket") if session_id is None else desk.session(session_id)
    if slot.attached:
        raise Refusal(409, "session_error", "This session has a socket already.")
    slot.attached = True
    return slot


def _detach(desk: Desk, slot: Slot) -> None:
    slot.attached, slot.used_at = False, monotonic()
    if slot.door == "socket":
        desk.release(slot, "The caller disconnected.")


async def _answer_all(
    desk: Desk, slot: Slot, socket: WebSocket, frames: asyncio.Queue[str | None]
) -> None:
    try:
        with suppress(WebSocketDisconnect):
            while reply := await desk.backend.call(_answer, desk, slot, await frames.get()):
                await socket.send_text(reply)
            await socket.close()
    finally:
        while not frames.empty():  # the reader may be waiting for room
            frames.get_nowait()


async def _answer(desk: Desk, slot: Slot, text: str | None) -> str:
    """Empty once the caller has said goodbye."""
    try:
        frame = await _frame_for(desk, slot, text)
        return dumps(frame) if frame else ""
    except Exception as error:
        if not isinstance(error, TrialyardError):
            log.exception("A request on a socket could not be answered.")
        return dumps(refusal_of(error).frame())


async def _frame_for(desk: Desk, slot: Slot, text: str | None) -> dict[str, Any] | None:
    if text is None:
        raise Refusal(400, "invalid_json", "This frame is binary. Send JSON as text.")
    request = parse(text)
    if type(request) is not dict:
        raise invalid_field("", 'A request is an object, as in {"type": "reset"}.')
    kind, data = request.get("type"), request.get("data")
    if kind == "close":
        if slot.door == "socket":
            await desk.close(slot)
        return None
    if slot.key not in desk.slots:
        raise Refusal(404, "session_error", "This session is closed. Connect again.")
    if kind == "step":
        if data is None:
            raise invalid_field("data", 'A step needs its action under "data".')
        reply = await step_or_use_tool(desk, slot, *_without_request_id(slot, request, data))
    elif kind == "reset":
        if not isinstance(data, dict | None):
            raise invalid_field("data", 'The "data" of a reset must be an object.', request)
        reply = await desk.begin(slot, desk.offer.order(data or {}))
    elif kind == "state":
        return {"type": "state", "data": slot.state(desk.show_state)}
    elif kind == "mcp":
        return {"type": "mcp", "data": await answer_rpc(desk, data, slot)}
    else:
        message = f"There is no request of the type {quoted(str(kind))}. {suggest(kind, _TYPES)}"
        raise Refusal(400, "unknown_type", message)
    return {"type": "observation", "data": reply}


def _without_request_id(slot: Slot, request: Any, data: Any) -> tuple[Any, str | None]:
    """A client that cannot add to the frame may put the id among the action's fields."""
    if type(data) is dict and "request_id" in data and not slot.is_action_field("request_id"):
        return {key: data[key] for key in data if key != "request_id"}, request_id_of(data)
    return data, request_id_of(request)
