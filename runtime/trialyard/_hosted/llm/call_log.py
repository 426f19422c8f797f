"""A seat's calls as its actions' info holds them. `_store/model_calls.py` reads them back.

A request mostly repeats the one before, so its JSON is stored as pieces: new text, or
`[start, end]` of the text before. The same goes for prompt ids.
"""

import json
from bisect import bisect_left
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trialyard._base.secret_arguments import masked
from trialyard._hosted.llm.completions import Completion
from trialyard._hosted.llm.conversation import ChatMessage, chat_message

_MOST_CALLS = 200
"""For one action. A seat that misses tick after tick could outgrow the limit on a message."""
_LONGEST_REPEAT = 200_000
"""Of a request that is stored whole again. One with many pictures could outgrow that limit too."""
_PROBES = (1024, 40)
"""The lengths of text to look for. The long one finds the right place in a repetitive game."""
_COMPACT = json.JSONEncoder(separators=(",", ":"))


@dataclass(slots=True)
class LoggedCall:
    """One request, and what has come of it so far."""

    tick: int
    messages: Sequence[ChatMessage]
    sent: Mapping[str, Any]
    """The rest of its body."""
    reply: Completion | None = None
    thought: str = ""
    """The reasoning in the reply's text."""
    error: str | None = None


class CallLog:
    """The calls since a seat's last action."""

    def __init__(self, body: Mapping[str, Any]) -> None:
        """`body` has the fields that the settings add to each request, perhaps with secrets."""
        self.calls: deque[LoggedCall] = deque(maxlen=_MOST_CALLS)
        self._masks = {key: each for key, each in masked(body).items() if each != body.get(key)}
        self._count = 0
        self._request = self._ids = ""
        self.may_be_late = False
        """Whether an action may miss its tick, and so be missing from the record."""

    def take(self) -> list[dict[str, Any]]:
        if self.may_be_late and len(self._request) <= _LONGEST_REPEAT:
            self._request = self._ids = ""
        entries = list(map(self._entry, self.calls))
        self.calls.clear()
        return entries

    def _entry(self, call: LoggedCall) -> dict[str, Any]:
        request = _COMPACT.encode({**call.sent, **self._masks, "messages": call.messages})
        entry: dict[str, Any] = {
            "number": self._count,
            "tick": call.tick,
            "request": _pieces(request, self._request),
            "is_whole": not self._request or None,
            "error": call.error,
        }
        self._count, self._request = self._count + 1, request
        if reply := call.reply:
            entry |= {
                "reply": _as_sent(reply),
                "reasoning": reply.reasoning or call.thought or None,
                "finish_reason": reply.finish_reason,
                "usage": reply.usage,
                "completion_ids": reply.completion_ids,
                "logprobs": reply.logprobs,
            }
            if reply.prompt_ids:
                ids = _COMPACT.encode(reply.prompt_ids)
                entry["prompt_ids"], self._ids = _pieces(ids, self._ids), ids
        return {key: value for key, value in entry.items() if value is not None}


def tool_call(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _as_sent(reply: Completion) -> ChatMessage:
    if not reply.tool_calls:
        return chat_message("assistant", reply.text)
    calls = [tool_call(each.id, each.name, each.arguments) for each in reply.tool_calls]
    return {**chat_message("assistant", reply.text or None), "tool_calls": calls}


def _pieces(text: str, before: str) -> list[str | list[int]]:
    """Cut `text` into new text and spans of `before`. Difflib would take quadratic time."""
    pieces: list[str | list[int]] = []
    done = position = end = 0
    while before and position < len(text):
        if (found := _find(text, position, before, end)) < 0:
            position += max(_PROBES[-1] // 2, (position - done) // 8)  # hurry through a picture
            continue
        new = text[done:position]
        back = _shared_start(new[::-1], before[max(found - len(new), 0) : found][::-1])
        length = _shared_start(text[position:], before[found:])
        end = found + length
        pieces += [new[: len(new) - back], [found - back, end]]
        done = position = position + length
    return [each for each in (*pieces, text[done:]) if each]


def _find(text: str, position: int, before: str, near: int) -> int:
    for size in _PROBES:
        probe = text[position : position + size]
        for start in (near, 0) if len(probe) >= _PROBES[-1] else ():
            if (found := before.find(probe, start)) >= 0:
                return found
    return -1


def _shared_start(one: str, other: str) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: not one.startswith(other[:length]))
