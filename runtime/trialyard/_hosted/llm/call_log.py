"""A seat's calls as its reports hold them. `_store/model_calls.py` reads them back.

A request mostly repeats the one before, so its JSON is stored as pieces: new text, or
`[start, end]` of the text before. The same goes for prompt ids.
"""

import json
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any

from trialyard._base.secrets.arguments import masked
from trialyard._hosted.llm.completions import Completion
from trialyard._hosted.llm.conversation import ChatMessage, chat_message

_CANCELLED = "The trial moved on before the answer came."
_PROBES = (1024, 40)
"""The lengths of text to look for. The long one finds the right place in a repetitive game."""
_COMPACT = json.JSONEncoder(separators=(",", ":"))


class CallLog:
    """The calls since a seat's last report. Each builds on the one before, so none may be lost."""

    def __init__(self, body: Mapping[str, Any]) -> None:
        """`body` has the fields that the settings add to each request, perhaps with secrets."""
        self.calls: list[dict[str, Any]] = []
        self._masks = {key: each for key, each in masked(body).items() if each != body.get(key)}
        self._count = 0
        self._request = self._ids = ""

    def add(self, tick: int, messages: Sequence[ChatMessage], sent: Mapping[str, Any]) -> None:
        """Note a request as it goes out. `sent` is its body, apart from the messages."""
        request = _COMPACT.encode({**sent, **self._masks, "messages": messages})
        pieces = _pieces(request, self._request)
        self.calls.append(
            {"number": self._count, "tick": tick, "request": pieces, "error": _CANCELLED}
        )
        self._count, self._request = self._count + 1, request

    def note_reply(self, reply: Completion, thought: str) -> None:
        """Add to the latest call, unless it is reported. `thought` is the reasoning in the text."""
        if not self.calls:
            return
        entry: dict[str, Any] = {
            "reply": _as_sent(reply),
            "reasoning": reply.reasoning or thought or None,
            "finish_reason": reply.finish_reason,
            "usage": reply.usage,
            "completion_ids": reply.completion_ids,
            "logprobs": reply.logprobs,
        }
        if reply.prompt_ids:
            ids = _COMPACT.encode(reply.prompt_ids)
            entry["prompt_ids"], self._ids = _pieces(ids, self._ids), ids
        self.calls[-1] |= {key: value for key, value in entry.items() if value is not None}

    def note_error(self, problem: str) -> None:
        """Say why the latest call gave no action, unless it is reported."""
        if self.calls:
            self.calls[-1]["error"] = problem

    def note_played(self) -> None:
        del self.calls[-1]["error"]

    def take(self) -> list[dict[str, Any]]:
        calls, self.calls = self.calls, []
        return calls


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
