"""The body of a request, without those of our own additions that its server refuses."""

import json
import re
from typing import Any

from trialyard._hosted.llm.completions import Request
from trialyard._hosted.llm.refusals import Cause, ErrorReply
from trialyard._hosted.llm.strict import allows_strict

_IDS, _LOGPROBS, _STRICT, _SCHEMA = "return_token_ids", "logprobs", "strict", "response_format"
_MOST_REMEMBERED = 4_096
_UNKNOWN_FIELD = re.compile(
    r"(unknown|unrecogni[sz]ed|unexpected|unsupported|extra) (request )?(field|param|arg|input)",
    re.IGNORECASE,
)
_SAYS_NOTHING = re.compile(r"\d*|invalid_request_error|invalid_argument|bad_?request(error)?")


class Support:
    """What one server has been seen to take and to refuse."""

    def __init__(self) -> None:
        self.taken: set[str] = set()
        self.refused: dict[tuple[str, int], None] = {}
        """Each addition, with the hash of its schema if it has one. The oldest is first."""


class RequestBody:
    """One request's body. It gives up its additions one by one, as the server refuses them."""

    def __init__(self, request: Request, model: str, support: Support) -> None:
        self._request, self._model, self._support = request, model, support
        wanted = [_IDS, _LOGPROBS] if request.token_ids else []
        if request.structured and request.schema and _SCHEMA not in request.body:
            wanted += [_STRICT, _SCHEMA] if allows_strict(request.schema) else [_SCHEMA]
        self._additions = [
            each
            for each in wanted
            if each not in request.body
            and not (support.refused and self._key(each) in support.refused)
        ]
        self._named: list[str] = []
        self._guessed: list[str] = []

    def fields(self) -> dict[str, Any]:
        """All but the messages."""
        request, additions = self._request, self._additions
        fields: dict[str, Any] = {each: True for each in (_IDS, _LOGPROBS) if each in additions}
        if _SCHEMA in additions:
            strict = {_STRICT: True} if _STRICT in additions else {}
            shape = {"name": "action", "schema": request.schema, **strict}
            fields[_SCHEMA] = {"type": "json_schema", "json_schema": shape}
        if request.tools:
            fields["tools"] = list(request.tools)
        fields |= {**request.body, "model": self._model}
        fields.pop("messages", None)
        return fields

    def give_way(self, refusal: ErrorReply) -> bool:
        """Leave out an addition that may be what was refused. Return False if there is none."""
        is_bad_request = refusal.cause is Cause.BAD_REQUEST
        if not (is_bad_request or (refusal.status in (403, 500, 501) and refusal.cause in _MAYBE)):
            return False
        if named := [each for each in self._additions if _names(refusal, each)]:
            self._named.append(named[0])
            self._additions.remove(named[0])
            return True
        untried = [each for each in self._additions if each not in self._support.taken]
        if not (untried and is_bad_request) or self._blames_another(refusal):
            return False
        # The next try may pass for another reason, so later requests keep the addition, unless
        # the error speaks of an unknown field.
        self._guessed = untried[:1] if _UNKNOWN_FIELD.search(refusal.message) else []
        self._additions.remove(untried[0])
        return True

    def note_taken(self) -> None:
        """The server has answered, so later requests start from what this one came to."""
        refused = self._support.refused
        self._support.taken.update(self._additions)
        for each in (*self._named, *self._guessed):
            refused[self._key(each)] = None
            if len(refused) > _MOST_REMEMBERED:
                del refused[next(iter(refused))]

    def _blames_another(self, refusal: ErrorReply) -> bool:
        if refusal.param or not all(map(_SAYS_NOTHING.fullmatch, refusal.codes)):
            return True
        others = {*self._request.body, "messages", "roles", "prompt", "image", "tools"}
        return not others.isdisjoint(re.findall(r"\w+", refusal.message.lower()))

    def _key(self, addition: str) -> tuple[str, int]:
        has_schema = addition in (_STRICT, _SCHEMA)
        return addition, hash(json.dumps(self._request.schema)) if has_schema else 0


_MAYBE = (Cause.KEY, Cause.BUSY)
"""OpenAI forbids `logprobs` with a 403, and llama.cpp fails on a schema with a 500."""


def _names(refusal: ErrorReply, addition: str) -> bool:
    if addition in (_STRICT, _SCHEMA) and refusal.is_about_schema:
        return not refusal.param.startswith(("tools", "messages"))
    return bool(re.search(rf"\b{addition}\b", f"{refusal.param} {refusal.message}"))
