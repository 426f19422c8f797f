"""An open seat as tools: `look`, and actions that wait for the seat's turn."""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._config.scalars import quoted
from trialyard._core.pace import MANUAL
from trialyard._core.spec import seat_of
from trialyard._engine.handle import JsonObject
from trialyard._hosted.games import Outline
from trialyard._spaces.json_actions import BadAction
from trialyard._spaces.json_form import to_json
from trialyard._spaces.model import Choices, paragraphs
from trialyard._spaces.tools import Tool, hosted_tools
from trialyard._web.api.seats.web_seat import WebSeat
from trialyard._web.mcp.protocol import STATELESS_VERSION, RpcRequest, ToolServer
from trialyard._web.mcp.tools import action_tools, check_known, listed, tool_result
from trialyard._web.refusals import Refusal, invalid
from trialyard._web.step.forms import form_of

_USUAL_WAIT = 50.0  # many clients give up on a call after a minute
_GLANCE_SECONDS = 1.0  # a script's turn is over by then
_START_SECONDS = 10.0
_MOST_SESSIONS = 64
_BY_AN_AGENT = {"via": "mcp"}  # the seat is `human` in the record, whoever takes its link

_LOOK = "look"
_LOOK_TOOL = {
    "name": _LOOK,
    "description": (
        "See the game from your seat: the latest observation, the legal choices if it is your "
        "turn, and all that has happened since your last action. It changes nothing."
    ),
    "inputSchema": {
        "type": "object",
        "properties": {
            "wait": {"type": "boolean", "description": "First wait for your turn, or the end."}
        },
        "additionalProperties": False,
    },
    "annotations": {"readOnlyHint": True},
}
_ACTION_TEXT = (
    "Take this action on your turn. Returns when you must act again or the game is over, with the "
    "next observation, the reward earned, and all that you saw meanwhile."
)
_ACCEPT = "accept"
_ACCEPT_TOOL = {
    "name": _ACCEPT,
    "description": 'Let the "proposal" be played. Returns as an action does.',
    "inputSchema": {"type": "object", "properties": {}, "additionalProperties": False},
}
_ACCEPTANCE = object()  # stands where an action would
_KEEP_WAITING = 'Call look with "wait": true to wait for your turn.'


@dataclass(frozen=True, slots=True)
class _Mark:
    """A point in the seat's game: the version of its log, its return, and the tick due then."""

    version: int = -1
    total: float = 0.0
    due: int | None = None


class SeatTools(ToolServer):
    """The tools at one seat's address. The game is kept with the seat, and not with a session."""

    versions = (STATELESS_VERSION, *ToolServer.versions)

    def __init__(self, seat: WebSeat) -> None:
        self.name = "trialyard"
        self.instructions = paragraphs(
            f"You hold the seat {quoted(seat.name)} in the game {quoted(seat.scenario)}. Call look "
            "to see it. Then take one action at a time with the other tools, within the "
            '"choices" if there are any, until a result has "done": true.',
            seat.trial.spec.briefing.of(seat_of(seat.spec)).as_text(),
        )
        if seat.is_coach:
            self.instructions += (
                f"\n\nYou coach {quoted(seat.actor)}, and see what it sees. Call accept to let its "
                '"proposal" be played, or take another action in its place.'
            )
        self._own_tools: list[JsonObject] = (
            [_LOOK_TOOL, _ACCEPT_TOOL] if seat.is_coach else [_LOOK_TOOL]
        )
        self._seat = seat
        self._form = form_of(seat.spec)
        self._outline: Outline | None = None
        self._sessions: dict[str, None] = {}
        self._calls: dict[asyncio.Task[JsonObject], RpcRequest] = {}
        self._told = _Mark()
        """How far the latest result went."""
        self._news_from: _Mark | None = None
        """How far the agent had been told at its last action. Results repeat all since then."""
        self._is_acting = False
        self._unanswered: Any = None
        """The last action, from when it is played until a result has been given."""

    def open_session(self) -> str:
        session = secrets.token_hex(16)
        self._sessions[session] = None
        if len(self._sessions) > _MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        self._seat.has_no_agent.clear()
        return session

    def check_session(self, session: str) -> None:
        if session not in self._sessions:
            raise Refusal(404, "session_error", "This session is unknown or closed.")
        self._sessions[session] = self._sessions.pop(session)  # the least used goes first

    async def close_session(self, session: str) -> None:
        del self._sessions[session]
        for call, request in self._calls.items():
            if request.session == session:
                call.cancel()
        if not self._sessions:
            self._seat.has_no_agent.set()

    def cancel(self, session: str | None, request_id: object) -> None:
        for call, request in self._calls.items():
            if (request.session, request.id) == (session, request_id):
                call.cancel()

    async def list_tools(self, request: RpcRequest) -> list[JsonObject]:
        tools = (await self._actions()).items()
        return [
            *self._own_tools,
            *(listed(name, tool.schema, tool.description, _ACTION_TEXT) for name, tool in tools),
        ]

    async def call_tool(self, request: RpcRequest, name: str, arguments: JsonObject) -> JsonObject:
        tools, seconds = await self._actions(), _longest_wait(request.query)
        check_known(name, [*(tool["name"] for tool in self._own_tools), *tools])
        self._seat.begin()
        if name == _LOOK:
            call = asyncio.create_task(self._look(arguments, seconds))
        elif name not in tools and arguments:
            return tool_result({"error": "accept takes no arguments."}, is_error=True)
        else:
            data = tools[name].action(arguments) if name in tools else _ACCEPTANCE
            call = asyncio.create_task(self._act_alone(data, seconds))
        self._calls[call] = request
        try:
            await asyncio.wait([call])
        finally:
            call.cancel()
            del self._calls[call]
        if call.cancelled():
            raise Refusal(499, "cancelled", "The call was cancelled.")
        return call.result()

    async def _actions(self) -> dict[str, Tool]:
        """Return the action tools by name. One that is called as ours are gets another name."""
        if (adapter := self._seat.adapter) and not self._outline:
            with suppress(UsageError):  # the trial fails then, and its owner is told why
                self._outline = await asyncio.to_thread(adapter.outline)
        own = hosted_tools(self._outline.description.tools) if self._outline else []
        tools = {tool.name: tool for tool in own or action_tools(self._form)}
        for tool in self._own_tools:
            spare = taken = tool["name"]
            while spare in tools:
                spare = f"act_{spare}"
            tools = {spare if name == taken else name: each for name, each in tools.items()}
        return tools

    async def _look(self, arguments: JsonObject, seconds: float) -> JsonObject:
        wait = arguments.get("wait")
        if arguments.keys() - {"wait"} or not isinstance(wait, bool | None):
            return tool_result({"error": 'look takes only "wait": true or false.'}, is_error=True)
        seat = self._seat
        if not wait and seat.trial.tick_interval != MANUAL:  # a slow start is no empty game
            await seat.until(
                lambda: seat.tick is not None or seat.outcome, min(seconds, _START_SECONDS)
            )
        await self._until_turn(seconds if wait else min(seconds, _GLANCE_SECONDS))
        return self._report()

    async def _act_alone(self, data: Any, seconds: float) -> JsonObject:
        """Take an action, unless it may be a client's second try at an earlier one."""
        if self._is_acting:
            why = "This action was not played, since your previous one has not returned yet."
            return tool_result({"error": f"{why} {_KEEP_WAITING}"}, is_error=True)
        if data == self._unanswered:
            return self._report(
                error="This action was not played again: a call that was cancelled had played it. "
                "Here is what followed."
            )
        if self._seat.outcome:
            await self._until_turn(seconds)
            return self._report(error="This action was not played. The game is over.")
        self._is_acting = True
        try:
            return await self._act(data, monotonic() + seconds)
        except Refusal as refusal:
            self._seat.trial.diagnostics.note_refused(self._seat.name, str(refusal))
            return self._report(error=f"This action was not played. {refusal}")
        finally:
            self._is_acting = False

    async def _act(self, data: Any, deadline: float) -> JsonObject:
        seat, meant_for = self._seat, self._told.due
        if not seat.must_act:
            self._read(data, {})  # a malformed action need not wait to be refused
        if meant_for is None:
            await self._until_turn(deadline - monotonic())
            if not (seat.must_act or seat.outcome):
                return self._report(error="This action was not played. Your turn has not come.")
        is_due = seat.must_act and meant_for in (None, seat.tick)
        is_played = is_due and await self._play(data)
        if not is_played:
            self._news_from = self._told
        await self._until_turn(deadline - monotonic())
        return self._report(is_late=not is_played, is_answer=is_played)

    async def _play(self, data: Any) -> bool:
        """Play an action on the open tick. Return False if that closed while it was checked."""
        seat, adapter = self._seat, self._seat.adapter
        tick, (action, info) = seat.tick, self._read(data, seat.choices())

        def give() -> bool:
            if is_open := seat.must_act and seat.tick == tick:
                seat.give(action, {**(info or {}), **_BY_AN_AGENT})
                self._news_from, self._unanswered = self._told, data
                self._told = _Mark(self._told.version, self._told.total)
            return is_open

        is_paced = seat.trial.tick_interval not in (None, 0, MANUAL)
        if is_paced or data is _ACCEPTANCE or not (adapter and adapter.validates_elsewhere):
            return give()

        async def give_if_accepted() -> bool:
            try:
                await adapter.check_elsewhere(seat.trial.id, action)
            except BadAction as error:
                raise invalid(error.problems, data) from None
            return give()

        # A server checks an action by playing it, so a cancelled call has to see this through.
        checking = asyncio.create_task(give_if_accepted())
        try:
            return await asyncio.shield(checking)
        finally:
            await asyncio.gather(checking, return_exceptions=True)

    def _read(self, data: Any, choices: Choices) -> tuple[Any, Any]:
        if data is _ACCEPTANCE:
            return None, None
        check = self._outline.check_action if self._outline else None
        return self._form.action(data, choices, self._seat.trial.limits, check)

    async def _until_turn(self, seconds: float) -> None:
        """Wait until the seat must act or is done. An ending counts once its returns are final."""
        seat, trial = self._seat, self._seat.trial
        await seat.until(
            lambda: trial.ended.done() if trial.ending else seat.must_act or seat.outcome, seconds
        )

    def _report(
        self, *, error: str = "", is_late: bool = False, is_answer: bool = False
    ) -> JsonObject:
        """Return the seat as a tool's result, under the keys of the step API's replies."""
        seat, seen, since = self._seat, self._seat.seen, self._news_from or _Mark()
        total, outcome = seat.total_reward, seat.outcome
        # As in the step API, reward that comes before the first action is paid with that action.
        is_paid = bool(self._news_from or outcome)
        report: JsonObject = {
            **({"error": error} if error else {}),
            "seat": seat.name,
            "status": seat.status,
            "tick": seen["tick"],
            "observation": {} if seen["tick"] is None else self._observation(seat.observation),
            "info": seen["info"],
            "reward": to_json(total - since.total) if is_paid else None,
            "return": to_json(total),
            "done": bool(outcome),
            **seat.end_flags,
            **self._news(since.version),
        }
        if seat.must_act and seat.is_coach:
            report["proposal"] = to_json(seat.proposal)
        if seat.must_act and (choices := seat.choices()):
            report["choices"] = self._form.choices(choices)
        if outcome:
            report |= {"outcome": outcome.value, "reason": seat.reason}
        notes = [_KEEP_WAITING] if seat.status == "waiting" else []
        if is_late:
            report["late"] = True
            why = "the game ended first" if outcome else "the turn that it answered had passed"
            notes.insert(0, f"Your action was not played: {why}.")
        if notes:
            report["note"] = " ".join(notes)
        due = seen["tick"] if seat.must_act else None
        self._told, self._unanswered = _Mark(seat.log.version, total if is_paid else 0.0, due), None
        seat.note_visit()
        has_own_tools = self._outline and self._outline.description.tools
        tool_failed = is_answer and has_own_tools and report["observation"].get("error")
        return tool_result(report, is_error=bool(error or tool_failed))

    def _news(self, since: int) -> JsonObject:
        """Return the log after a version, by kind. An observation that has passed is a view."""
        seat = self._seat
        news: dict[str, list[Any]] = {"views": [], "messages": [], "signals": [], "missed": []}
        for entry in seat.log.since(since):
            kind, tick = entry["kind"], entry["tick"]
            if kind == "view" or (kind == "observation" and tick != seat.tick):
                shown = {
                    "observation": self._observation(entry["observation"]),
                    "info": entry["info"],
                }
                news["views"].append({"tick": tick, **shown})
            elif kind in ("message", "signal"):
                own = {key: entry[key] for key in entry if key not in ("version", "kind")}
                news[f"{kind}s"].append(own)
            elif kind == "missed":
                news["missed"].append(tick)
        dropped = {"dropped": True} if seat.log.dropped_since(since) else {}
        return {**{key: each for key, each in news.items() if each}, **dropped}

    def _observation(self, value: Any) -> JsonObject:
        return self._form.observation(to_json(value))


def _longest_wait(query: Mapping[str, str]) -> float:
    """Return the seconds for which a call may wait, which the address can give as `?wait=`."""
    with suppress(ValueError):
        if 0 < (seconds := float(query.get("wait", _USUAL_WAIT))) < float("inf"):
            return seconds
    raise Refusal(422, "invalid", 'The "wait" in this address must be seconds, above 0.')
