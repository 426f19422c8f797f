"""What a seat's replies show to be wrong with its server, although they can be played."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from trialyard._hosted.llm.completions import Completion, Request

_SMALLEST_CONTEXT = 200
"""No server cuts a prompt to less. A lower count is a stand-in, or leaves out what was cached."""
_SLACK = 32
_MOST_CHARACTERS_PER_TOKEN = 5
"""Text with fewer than this for each token that was counted needs no closer look."""
_NOT_LETTERS = re.compile(r"[\W_]+")

_NO_USAGE = (
    'Its server does not say how many tokens it used, so "price" and --max-cost miss those calls.'
)
_CUT = (
    "Its server seems to have cut the prompt short: it read {:,} tokens, which is fewer than were "
    'sent. Give it a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH), or lower "history".'
)
_NO_SCHEMA = (
    "Its server refused the action's schema, so the model was asked without it, and may give more "
    "bad answers."
)
_NO_TOKENS = 'Its server gives neither token ids nor log-probabilities, which "token_ids" asks for.'

_Messages = Sequence[Mapping[str, Any]]


class ReplyChecks:
    """Watches the calls of one conversation, and gives each of its warnings once."""

    def __init__(self, is_priced: bool) -> None:
        self._is_priced = is_priced
        self._given: set[str] = set()
        self._whole: tuple[Request, int] | None = None
        """The latest request that was read in full, and its tokens."""
        self._highest = 0
        self._has_grown = False

    def warnings(self, request: Request, reply: Completion) -> list[str]:
        found = {}
        if self._is_priced and not (reply.flaw or any(reply.tokens.values())):
            found["usage"] = _NO_USAGE
        if request.token_ids and not (reply.flaw or reply.completion_ids or reply.logprobs):
            found["tokens"] = _NO_TOKENS
        if request.structured and request.schema and "response_format" not in reply.sent:
            found["schema"] = _NO_SCHEMA
        if "cut" not in self._given and self._was_cut(request, reply):
            found["cut"] = _CUT.format(reply.tokens["prompt"])
        new = [text for subject, text in found.items() if subject not in self._given]
        self._given.update(found)
        return new

    def _was_cut(self, request: Request, reply: Completion) -> bool:
        counted = reply.tokens["prompt"]
        read = counted + _cached(reply.usage or {})  # at most: servers differ on what they count
        self._has_grown |= 0 < self._highest < counted
        self._highest = max(self._highest, counted)
        if read >= max(_SMALLEST_CONTEXT, self._highest / 2):
            text = " ".join(_texts(request.messages))
            is_sparse = len(text) > read * _MOST_CHARACTERS_PER_TOKEN
            if is_sparse and read + _SLACK < _fewest_tokens(text):
                return True
            if self._has_grown and read < (fewest := self._fewest_after_growth(request)):
                return read + _SLACK < fewest  # if not yet, the shortfall adds up
        self._whole = request, counted
        return False

    def _fewest_after_growth(self, request: Request) -> float:
        """The fewest tokens that it can have, if it only adds to a request that was read whole."""
        if self._whole is None:
            return 0
        before, tokens = self._whole
        kept = len(before.messages)
        same = [(list(it.messages[:kept]), it.tools, it.schema) for it in (before, request)]
        if same[0] != same[1] or any(map(_has_thoughts, before.messages)):
            return 0
        return tokens + _fewest_tokens(" ".join(_texts(request.messages[kept:])))


def _fewest_tokens(text: str) -> float:
    """A bound that holds for any tokenizer, however well it packs spaces, rules and long words."""
    words = min(len(text.split()), len(text) / 4)
    return max(0.75 * words, len(_NOT_LETTERS.sub("", text).encode(errors="replace")) / 16)


def _texts(messages: _Messages) -> Iterator[str]:
    for message in messages:
        content = message.get("content") or ""
        if not isinstance(content, str):
            yield from (part.get("text", "") for part in content)
        elif not _has_thoughts(message):
            yield content


def _has_thoughts(message: Mapping[str, Any]) -> bool:
    """Chat templates leave out the reasoning of earlier turns."""
    if message.get("role") != "assistant":
        return False
    return "</think>" in str(message.get("content")) or any("reasoning" in key for key in message)


def _cached(usage: Mapping[str, Any]) -> int:
    details = usage.get("prompt_tokens_details")
    counts = {**usage, **details} if isinstance(details, dict) else usage
    return sum(
        count
        for name, count in counts.items()
        if "cache" in name and "miss" not in name and isinstance(count, int)
    )
