"""What a model is asked, and its answer or why there is none, in one form for every server."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from trialyard._spaces.model import Schema

_LONGEST_ANSWER = 2_000_000
_MOST_TOKENS = 2**40  # so that sums fit an action's info, whatever a server claims
_NO_CHANCE = -9999.0  # as OpenAI and vLLM write it, since JSON has no infinity
_CUT_OFF = 'It was cut off at the token limit: "max_tokens", or else the end of the context.'
_FILTERED = "It was stopped by the server's content filter."
_BROKE_OFF = "It broke off with an error."
_FLAWS = {
    **dict.fromkeys(("length", "model_length", "max_tokens", "max_output_tokens"), _CUT_OFF),
    "model_context_window_exceeded": _CUT_OFF,
    **dict.fromkeys(("content_filter", "content_filtered", "safety", "recitation"), _FILTERED),
    **dict.fromkeys(("prohibited_content", "blocklist", "spii", "sensitive"), _FILTERED),
    **dict.fromkeys(("guardrail_intervened", "refusal"), _FILTERED),
    **dict.fromkeys(("error", "abort", "aborted", "cancelled", "timeout"), _BROKE_OFF),
    **dict.fromkeys(("insufficient_system_resource", "malformed_function_call"), _BROKE_OFF),
    "repetition": "It was stopped for repeating itself.",
}
"""By finish reason. Servers have many words for a good end too, so an unknown one is no flaw."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """One call of a model."""

    messages: Sequence[Mapping[str, Any]]
    schema: Schema | None
    tools: Sequence[Mapping[str, Any]] = ()
    body: Mapping[str, Any]
    """Further fields, such as the temperature. They win over those that we would add."""
    token_ids: bool = False
    timeout: float
    structured: bool


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's call of a tool."""

    id: str
    name: str
    arguments: str
    """As the model wrote them, so perhaps not JSON."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Completion:
    """A model's reply."""

    text: str
    reasoning: str | None = None
    tool_calls: Sequence[ToolCall] = ()
    finish_reason: str | None = None
    flaw: str = ""
    """Why it may not be played, as a sentence. Empty for a finished answer."""
    tokens: Mapping[str, int]
    usage: Mapping[str, Any] | None = None
    prompt_ids: list[int] | None = None
    completion_ids: list[int] | None = None
    logprobs: list[float] | None = None
    sent: Mapping[str, Any] = field(default_factory=dict)
    """The body of the request, without its messages."""


class NoCompletion(Exception):
    """The server gave no answer for this action, but may for the next."""


class TooSlow(NoCompletion):
    """The request timed out."""


class TooLong(NoCompletion):
    """The conversation does not fit the model's context."""


class Filtered(NoCompletion):
    """The server refused the prompt for what it says."""


def read_completion(
    reply: Mapping[str, Any], sent: Mapping[str, Any], redact: Callable[[str], str]
) -> Completion:
    """Read a chat completion. Any other shape raises one of `MALFORMED`."""
    choice, usage = (reply["choices"] or [{}])[0], reply.get("usage") or None
    message = choice.get("message") or {}
    text, thoughts = _text_and_thoughts(message.get("content") or "")
    reasoning = message.get("reasoning") or message.get("reasoning_content") or thoughts
    refusal = message.get("refusal")
    calls = [_tool_call(each, n, redact) for n, each in enumerate(message.get("tool_calls") or ())]
    reason = redact(str(choice["finish_reason"])) if choice.get("finish_reason") else None
    flaw = _FLAWS.get((reason or "").lower(), "")
    if choice.get("error") or reply.get("error"):
        flaw = flaw or _BROKE_OFF
    elif refusal:
        text, flaw = text or refusal, flaw or "It was a refusal."
    elif not (text.strip() or calls):
        flaw = flaw or "It had no message."
    if len(text) > _LONGEST_ANSWER:
        flaw = f"It was longer than {_LONGEST_ANSWER:,} characters, and only its start is kept."
    prompt_ids, completion_ids, logprobs = _token_data(reply, choice)
    if completion_ids and redact(whole := json.dumps(message)) != whole:
        completion_ids = None  # they would spell the secret
    return Completion(
        text=redact(text)[:_LONGEST_ANSWER],
        reasoning=redact(reasoning) if reasoning and isinstance(reasoning, str) else None,
        tool_calls=calls,
        finish_reason=reason,
        flaw=flaw,
        tokens={kind: _count(usage, kind) for kind in ("prompt", "completion")},
        usage=usage and _storable(usage, redact),
        prompt_ids=prompt_ids,
        completion_ids=completion_ids,
        logprobs=logprobs,
        sent=sent,
    )


MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


def _text_and_thoughts(content: Any) -> tuple[str, str]:
    if isinstance(content, str):
        return content, ""
    texts, thoughts = [], []
    for part in content:
        if part.get("type") in ("thinking", "reasoning"):
            thoughts.append(_text_and_thoughts(part.get("thinking") or part.get("text") or "")[0])
        else:
            texts.append(part.get("text") or "")
    return "".join(texts), "".join(thoughts)


def _tool_call(call: Mapping[str, Any], index: int, redact: Callable[[str], str]) -> ToolCall:
    function = call.get("function") or {}
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
    call_id, name = str(call.get("id") or f"call_{index}"), str(function.get("name") or "")
    return ToolCall(redact(call_id), redact(name), redact(arguments))


def _count(usage: Mapping[str, Any] | None, kind: str) -> int:
    return min(max(int((usage or {}).get(f"{kind}_tokens") or 0), 0), _MOST_TOKENS)


def _storable(value: Any, redact: Callable[[str], str]) -> Any:
    """The JSON value without secrets, and without numbers that a record cannot hold."""
    match value:
        case dict():
            return {redact(key): _storable(each, redact) for key, each in value.items()}
        case list():
            return [_storable(each, redact) for each in value]
        case str():
            return redact(value)
        case int() | float() if not abs(value) <= _MOST_TOKENS:
            return None
    return value


def _token_data(
    reply: Mapping[str, Any], choice: Mapping[str, Any]
) -> tuple[list[int] | None, list[int] | None, list[float] | None]:
    """The prompt's ids, the answer's, and their log-probabilities."""
    entries, sglang = _entries(choice.get("logprobs")), reply.get("sglext") or {}
    prompt_ids = _ids(
        reply.get("prompt_token_ids") or choice.get("prompt_token_ids") or sglang.get("input_ids")
    )
    ids = _ids(
        choice.get("token_ids")
        or choice.get("response_token_ids")
        or (sglang.get("output_ids") or [None])[0]
        or list(map(_id_of, entries))
    )
    lines_up = ids is None or len(ids) == len(entries)
    return prompt_ids, ids, _logprobs(entries) if lines_up else None


def _id_of(entry: Mapping[str, Any]) -> Any:
    """As llama.cpp gives it, or vLLM with `return_tokens_as_token_ids`."""
    kind, _, number = str(entry.get("token")).partition(":")
    return int(number) if kind == "token_id" and number.isdecimal() else entry.get("id")


def _entries(logprobs: Any) -> list[Mapping[str, Any]]:
    entries = logprobs.get("content") if isinstance(logprobs, dict) else None
    is_whole = isinstance(entries, list) and all(isinstance(each, dict) for each in entries)
    return entries if entries and is_whole else []


def _ids(ids: Any) -> list[int] | None:
    if ids and isinstance(ids, list):
        return ids if all(type(each) is int and 0 <= each < _MOST_TOKENS for each in ids) else None
    return None


def _logprobs(entries: Sequence[Mapping[str, Any]]) -> list[float] | None:
    """One number for each token, or None: a list with a gap would not line up with the ids."""
    numbers = []
    for each in entries:
        number = each.get("logprob")
        if number is None and isinstance(chance := each.get("prob"), int | float):  # llama.cpp
            number = math.log(chance) if chance > 0 else -math.inf
        if not isinstance(number, int | float) or math.isnan(number):
            return None
        numbers.append(float(number) if math.isfinite(number) else _NO_CHANCE)
    return numbers or None
