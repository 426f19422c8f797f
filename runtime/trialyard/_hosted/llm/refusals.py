"""A server's error, and what it means: by its status and codes first, and by its words last."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any


class Cause(Enum):
    """Why a server refused a request."""

    BUSY = auto()
    """A limit or an outage that passes."""
    BALANCE = auto()
    KEY = auto()
    ADDRESS = auto()
    TOO_LONG = auto()
    FILTERED = auto()
    BAD_ANSWER = auto()
    """The model answered, and the server could not parse that."""
    NO_TOOLS = auto()
    """The server, as it was started, takes no tools."""
    BAD_REQUEST = auto()
    UNKNOWN = auto()


_CODES = {
    Cause.BALANCE: """insufficient_quota credit_balance_exhausted billing_hard_limit_reached
        billing_not_active billing_error insufficient_balance insufficient_credits
        insufficient_funds insufficient_user_quota exceeded_current_quota_error budget_exceeded
        payment_required organization_spend_limit_exceeded project_spend_limit_exceeded
        organization_usage_limit_exceeded""",
    Cause.TOO_LONG: """context_length_exceeded context_window_exceeded exceed_context_size_error
        model_max_prompt_tokens_exceeded request_too_large tokens_limit_reached""",
    Cause.FILTERED: """content_filter content_policy_violation responsibleaipolicyviolation
        invalid_prompt moderation_blocked data_inspection_failed""",
    Cause.BAD_ANSWER: "json_validate_failed tool_use_failed output_parse_failed",
    Cause.KEY: "invalid_api_key",
    Cause.ADDRESS: "model_not_found deploymentnotfound",
    Cause.BUSY: """rate_limit_exceeded rate_limit_error ratelimitreached too_many_requests
        resource_exhausted overloaded_error server_is_overloaded slow_down unavailable_error""",
}
"""The values of `code` and `type` that settle the matter. The first cause that has one wins."""
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "badrequesterror": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "server_error": 500,
    "api_error": 500,
}
"""For an error inside a 200 that gives no status."""


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# An error may quote the request or the answer, and games speak of credits, tokens and flags too.
# So these are providers' own phrases. The loose ones are only for statuses that blame the account.
_SPENT = _words(
    r"credit balance is too low to access|you exceeded your current quota",
    r"budget has been exceeded! .{0,80}current cost|billing hard limit has been reached",
    r"reached your specified (workspace )?api usage limits",
)
_SPENT_LOOSELY = _words(
    r"insufficient.(account )?(balance|credit|funds|quota)",
    r"(balance|credits?) (is|are) (too low|exhausted|spent|depleted)",
    r"(out of|no|not enough|more) credits?\b",
    r"budget has been exceeded|key limit exceeded",
    _SPENT.pattern,
)
_FLAGGED = _words(
    r"flagged as potentially violating|content (management|filtering) policy",
    r"requires moderation on|violated guardrail policy|content exists risk",
)
_FLAGGED_LOOSELY = _words(
    r"flagged|moderation|guardrail|content.?(filter|policy|management)|usage polic"
)
_CONTEXT_FULL = _words(
    r"maximum (context|model|prompt) length",
    r"(exceed|longer than|larger than|greater than).{0,40}context.(length|size|window|limit)",
    r"context.?(length|size|window).{0,20}exceeded",
    r"prompt is too long: \d|input is too long for requested model",
)
_TOO_LONG = _words(
    r"context.(length|size|window)|too many tokens: (total|size|max)",
    r"(input|prompt) (length|token count) (of )?\(?\d+( tokens)?\)? exceeds",
    r"input tokens exceed the configured limit|range of input length should be",
    r"`inputs` (tokens \+|must have less than)|reduce the length of the messages",
)
_UNPARSED_ANSWER = _words(
    r"error parsing tool call",  # Ollama; the others are llama.cpp's
    r"failed to parse (input at pos \d|tool call arguments as json)",
    r"model produced output that does not match the expected",
)
_NO_TOOLS = _words(
    r"requires --(enable-auto-tool-choice|tool-call-parser|jinja)", "not support tools"
)
_CONTEXT = _words(r"context (?:length|size|window)(?: is| of)? \(?(\d[\d,]{0,20})")
_PASSES = _words(r"(retry|try again) (in|after)|per.?min")
_OVER_LIMIT_ALONE = _words(
    r"request (is )?too (large|long|big)|tokens must be reduced",
    r"(this|single|one) request (alone |by itself )?(exceeds|is larger than)",
)
_LIMIT = _words(r"limit(?: of| is|:)? (\d[\d,]{0,20})")
_REQUESTED = _words(r"(?:requested|needs|requires):? ~?(\d[\d,]{0,20})")


@dataclass(frozen=True, slots=True)
class ErrorReply:
    """An error as a server sent it, in any of their forms."""

    status: int
    """For an error inside a 200, the status that it names, if any."""
    message: str
    codes: frozenset[str] = frozenset()
    param: str = ""
    """The field of the request that it blames."""

    @property
    def cause(self) -> Cause:
        cause = self._cause_by_code() or self._cause_by_status()
        if cause is Cause.BUSY and self.status < 500 and self._is_over_limit_alone():
            return Cause.TOO_LONG  # no wait would help, though its code is that of any limit
        return cause

    def _cause_by_code(self) -> Cause | None:
        if self.status in (402, 413):
            return Cause.BALANCE if self.status == 402 else Cause.TOO_LONG
        if "string_above_max_length" in self.codes and self.param.startswith("messages"):
            return Cause.TOO_LONG
        return next((each for each, codes in _CODES.items() if self.codes & {*codes.split()}), None)

    def _cause_by_status(self) -> Cause:
        """Words decide only among the causes that servers are known to give this status."""
        status, words = self.status, self.message
        is_vague = status in (200, 400, 422)
        if (is_vague or status == 500) and _NO_TOOLS.search(words):
            return Cause.NO_TOOLS
        if self.param.startswith(("response_format", "tools")) and is_vague:
            return Cause.BAD_REQUEST
        if is_vague or status == 500:
            if _UNPARSED_ANSWER.search(words):  # first, since it quotes the answer
                return Cause.BAD_ANSWER
            if _CONTEXT_FULL.search(words):
                return Cause.TOO_LONG
        if is_vague and _SPENT.search(words):
            return Cause.BALANCE
        if status in (403, 429) and _SPENT_LOOSELY.search(words):
            return Cause.BUSY if status == 429 and _PASSES.search(words) else Cause.BALANCE
        if (is_vague and _FLAGGED.search(words)) or (
            status == 403 and _FLAGGED_LOOSELY.search(words)
        ):
            return Cause.FILTERED
        if status in (400, 422):
            is_too_long = _TOO_LONG.search(words) and not self.is_about_schema
            return Cause.TOO_LONG if is_too_long else Cause.BAD_REQUEST
        if status in (401, 403):
            return Cause.KEY
        if status in (404, 405):
            return Cause.ADDRESS
        if status in (408, 409, 429) or status >= 500 or re.search("(?i)rate.?limit", words):
            return Cause.BUSY
        return Cause.UNKNOWN

    @property
    def is_about_schema(self) -> bool:
        about = r"(?i)response.?format|schema|grammar|structured.output|guided.(json|decoding)"
        return bool(re.search(about, f"{self.param} {self.message}"))

    @property
    def most_tokens(self) -> int | None:
        """What the prompt and the answer may have together, if it says so."""
        found = _CONTEXT.search(self.message)
        if not found and self.status in (413, 429) and _REQUESTED.search(self.message):
            found = _LIMIT.search(self.message)
        return int(found[1].replace(",", "")) if found else None

    def _is_over_limit_alone(self) -> bool:
        limit, requested = _LIMIT.search(self.message), _REQUESTED.search(self.message)
        if limit and requested:
            return int(requested[1].replace(",", "")) > int(limit[1].replace(",", ""))
        return bool(_OVER_LIMIT_ALONE.search(self.message))


def read_refusal(status: int, text: str) -> ErrorReply:
    """Read the body of a response whose status is an error's."""
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        return ErrorReply(status, text)
    if body and isinstance(body, list):
        body = body[0]
    if not isinstance(body, dict):
        return ErrorReply(status, text)
    return _refusal(status, body.get("error") or body.get("detail") or body)


def refusal_in(reply: Any) -> ErrorReply | None:
    """The error inside a 200, unless it only ended an answer that had begun."""
    match reply:
        case {"choices": [{"message": {"content": str(begun)}} as choice, *_]} if begun:
            error = choice.get("error") or reply.get("error")
            refusal = _refusal(200, error) if error else None
            return refusal if refusal and refusal.cause is Cause.BALANCE else None
        case {"error": error} if error:
            return _refusal(200, error)
        case {"choices": [{"error": error}, *_]} if error:
            return _refusal(200, error)
        case {"object": "error"}:
            return _refusal(200, reply)
    return None


def _refusal(status: int, error: Any) -> ErrorReply:
    if not isinstance(error, dict):
        return ErrorReply(status, error if isinstance(error, str) else json.dumps(error))
    inner, notes = (
        _part(error, "innererror") or _part(error, "inner_error"),
        _part(error, "metadata"),
    )
    named = [error.get(key) for key in ("code", "status", "status_code", "type")]
    codes = [str(each).lower() for each in (*named, inner.get("code")) if each]
    message, param = str(error.get("message") or json.dumps(error)), str(error.get("param") or "")
    if status == 200:
        statuses = [int(each) for each in codes if re.fullmatch(r"[45]\d\d", each)]
        status = [*statuses, *filter(None, map(_STATUS_OF_TYPE.get, codes)), 200][0]
    if "flagged_input" in notes:
        codes.append("moderation_blocked")
    if isinstance(raw := notes.get("raw"), str):  # a gateway passes on its provider's own error
        first = read_refusal(status, raw)
        message, param = f"{message}: {first.message}", param or first.param
        codes += first.codes
    return ErrorReply(status, message, frozenset(codes), param)


def _part(error: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    return part if isinstance(part := error.get(key), dict) else {}
