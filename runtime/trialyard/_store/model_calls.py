"""The calls that a seat made to its language model, rebuilt from the record.

`_hosted/llm/call_log.py` writes them. A request and its prompt ids are each a JSON text, stored as
pieces: new text, or `[start, end]` of the text before.
"""

import json
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from trialyard._core.ticks import REPORT_KEY
from trialyard._spaces.text_form import to_text
from trialyard._store.history import TickRecord

_Message = dict[str, Any]
_AS_STORED = ("reply", "reasoning", "finish_reason", "usage", "completion_ids", "logprobs", "error")
_LATE = "Its action came after the tick had closed."


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelCall:
    """One request to a language model, and what came of it."""

    tick: int
    """That of the observation which it was to answer."""
    messages: list[_Message]
    """As they were sent, in OpenAI's form."""
    fields: dict[str, Any] = field(default_factory=dict)
    """The rest of the request's body, such as `model` and `tools`."""
    reply: _Message | None = None
    """The assistant's message, with any `tool_calls`. None if none came."""
    reasoning: str | None = None
    finish_reason: str | None = None
    usage: dict[str, Any] | None = None
    prompt_ids: list[int] | None = None
    completion_ids: list[int] | None = None
    logprobs: list[float] | None = None
    """One for each token of the completion."""
    error: str | None = None
    """Why it gave no action."""
    was_played: bool = False
    was_replaced: bool = False
    """Whether it gave an action, and a coach played another."""
    is_exact: bool = True
    """False if the record lacks the request. `messages` is then the best that is known."""


class CallReader:
    """Rebuilds one actor's calls. Give it every tick, in order."""

    def __init__(self, actor: str) -> None:
        self._actor = actor
        self._requests, self._conversation = _Requests(), list[_Message]()

    def copy(self) -> "CallReader":
        other = CallReader(self._actor)
        other._requests, other._conversation = copy(self._requests), self._conversation.copy()
        return other

    def calls_in(self, record: TickRecord) -> Iterator[ModelCall]:
        """Any actor may put anything in its info."""
        actor, conversation = self._actor, self._conversation
        for info in record.unplayed_info.get(actor, ()):
            for call in unplayed_calls(info):
                yield self._call(call, report_in(info), record.tick)
        if not (report := report_in(record.action_info.get(actor, {}))):
            return
        _extend(conversation, report.get("messages"))
        answer = None if report.get("fallback") else report.get("answer")
        chosen_by = record.chosen_by.get(actor) if record.stepped and answer is not None else None
        stored = [*filter(_is_call, _mappings(report.get("calls")))] or _outlined(report, answer)
        for call in stored:
            yield self._call(call, report, record.tick, chosen_by if call is stored[-1] else None)
        if answer is not None:
            conversation.append(_said(answer))

    def _call(
        self,
        call: Mapping[str, Any],
        report: Mapping[str, Any],
        tick: int,
        chosen_by: str | None = None,
    ) -> ModelCall:
        request = self._requests.rebuilt(call) or {
            "messages": [dict(each) for each in self._conversation],
            "fields": {"model": report["model"]} if "model" in report else {},
            "is_exact": False,
        }
        request |= {key: call.get(key) for key in _AS_STORED}
        return ModelCall(
            tick=call.get("tick", tick),
            was_played=chosen_by == "actor",
            was_replaced=chosen_by == "coach",
            **request,
        )


def report_in(info: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a model's report in an action's info. It is empty if there is none."""
    report = info.get(REPORT_KEY)
    return report if isinstance(report, Mapping) else {}


def settings_in(record: TickRecord, actor: str) -> Mapping[str, Any] | None:
    """Return the settings of an actor's model, if this tick has its first report."""
    infos = *record.unplayed_info.get(actor, ()), record.action_info.get(actor, {})
    return next(iter(_mappings([report_in(info).get("settings") for info in infos])), None)


def unplayed_calls(info: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return the calls in an item of a tick's `unplayed_info`, as stored, each with an `error`."""
    calls = _mappings(report_in(info).get("calls"))
    return [{"error": _LATE, **call} for call in calls if _is_call(call)]


class _Requests:
    """The latest request and prompt ids of one seat, from which the next are rebuilt."""

    def __init__(self) -> None:
        self._next = 0
        self._request = self._ids = ""

    def rebuilt(self, call: Mapping[str, Any]) -> dict[str, Any] | None:
        """None if it, or a call that it builds on, is not in the record."""
        if call.get("number") not in (0, self._next):
            self._next = 0
            return None
        try:
            self._request = _joined(call["request"], self._request)
            fields, ids = json.loads(self._request), None
            if call.get("prompt_ids") is not None:
                self._ids = _joined(call["prompt_ids"], self._ids)
                ids = json.loads(self._ids)
            messages = fields.pop("messages")
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
            self._next = 0
            return None
        self._next = call["number"] + 1
        return {"messages": messages, "fields": fields, "prompt_ids": ids}


def _is_call(entry: Mapping[str, Any]) -> bool:
    """A user's own actor may keep something else under the same key."""
    has_place = type(entry.get("number")) is int and type(entry.get("tick", 0)) is int
    return has_place and isinstance(entry.get("reply"), Mapping | None)


def _joined(pieces: list[Any], before: str) -> str:
    return "".join(each if isinstance(each, str) else before[each[0] : each[1]] for each in pieces)


def _outlined(report: Mapping[str, Any], answer: Any) -> list[Mapping[str, Any]]:
    """The calls of a report that has only the text of its answers, as those of release 1 do."""
    tries = [*_mappings(report.get("failed")), *([] if answer is None else [{"answer": answer}])]
    return [
        {
            "reply": None if each.get("answer") is None else _said(each["answer"]),
            "error": each.get("error"),
        }
        for each in tries
    ]


def _extend(conversation: list[_Message], messages: Any) -> None:
    """A question that got no answer was sent again, joined to the next."""
    for message in _mappings(messages):
        role, text = message.get("role", "user"), to_text(message.get("content", ""))
        if role == "system":
            conversation.clear()
        elif conversation and role == conversation[-1]["role"] == "user":
            text = f"{conversation.pop()['content']}\n\n{text}"
        conversation.append({"role": role, "content": text})


def _mappings(items: Any) -> list[Mapping[str, Any]]:
    return [each for each in items if isinstance(each, Mapping)] if isinstance(items, list) else []


def _said(answer: Any) -> _Message:
    return {"role": "assistant", "content": to_text(answer)}
