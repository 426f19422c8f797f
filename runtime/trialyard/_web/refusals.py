"""Errors as HTTP responses and as OpenEnv's frames, and the JSON that every route speaks."""

import json
import re
from collections.abc import Sequence
from typing import Any

import pydantic_core
from starlette.requests import Request
from starlette.responses import Response

from trialyard._base.errors import NoRoom, Problem, StoreError, TrialyardError
from trialyard._base.secrets.redaction import redact
from trialyard._engine.episodes import OutOfOrder, TrialFailed
from trialyard._spaces.json_form import to_json

_LONGEST_ECHO = 200
_SOCKET_CODES = {422: "VALIDATION_ERROR", 404: "VALIDATION_ERROR", 503: "CAPACITY_REACHED"}


def dumps(content: Any) -> str:
    try:
        return pydantic_core.to_json(content).decode()  # several times as fast as `json`
    except pydantic_core.PydanticSerializationError:  # a caller's text may hold a lone surrogate
        return json.dumps(content)


def json_response(content: Any, status: int = 200, **headers: str) -> Response:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response(dumps(content), status, named or None, "application/json")


class Refusal(TrialyardError):
    """A rejected request, which can be sent as an HTTP response or as a WebSocket frame.

    `reason` is a code for programs. `extra` goes in the body, beside the message.
    """

    def __init__(self, status: int, reason: str, message: str, **extra: Any) -> None:
        super().__init__(redact(message))
        self.status = status
        self.reason = reason
        self.extra = extra

    def under(self, key: str) -> "Refusal":
        """Prefix each error's location with the key that held the validated value. Return self."""
        for error in self.extra.get("errors", ()):
            error["loc"].insert(0, key)
        return self

    def response(self) -> Response:
        body = {"detail": str(self), "reason": self.reason, **self.extra}
        if errors := body.pop("errors", None):
            body["detail"] = [{**each, "loc": ["body", *each["loc"]]} for each in errors]
        if self.status == 503:
            return json_response(body, self.status, retry_after="1")
        return json_response(body, self.status)

    def frame(self) -> dict[str, Any]:
        """Return it as an OpenEnv error frame. That has seven codes; `reason` is more exact."""
        code = _SOCKET_CODES.get(self.status, "EXECUTION_ERROR")
        if self.reason in ("invalid_json", "unknown_type", "session_error"):
            code = self.reason.upper()
        data = {"message": str(self), "code": code, "reason": self.reason, **self.extra}
        return {"type": "error", "data": data}


def invalid(problems: Sequence[Problem], given: Any = None, under: str = "") -> Refusal:
    """Return a 422. Each problem's `where` is a path into `given`, which was sent as `under`."""
    errors = []
    for problem in problems:
        steps = re.findall(r"\[([0-9]{1,9})\]|([^.\[\]]+)", problem.where)
        path = [int(index) if index else key for index, key in steps]
        errors.append(
            {
                "type": "value_error",
                "loc": [under, *path] if under else path,
                "msg": redact(problem.message),
                "input": _echo(given, path),
            }
        )
    return Refusal(422, "invalid", " ".join(each.message for each in problems), errors=errors)


def invalid_field(field: str, message: str, given: Any = None) -> Refusal:
    return invalid([Problem(field, message)], given)


def _echo(value: Any, path: Sequence[int | str]) -> Any:
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return None
    if isinstance(value, dict | list):
        return None
    return value[:_LONGEST_ECHO] if isinstance(value, str) else to_json(value)


def parse_json(text: str | bytes) -> Any:
    try:
        return pydantic_core.from_json(text)
    except (ValueError, TypeError):
        pass  # `json` also takes a byte order mark and other encodings
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        why = error if isinstance(error, ValueError) else "it is nested too deeply"
        refusal = invalid_field("", f"This is not valid JSON: {why}.")
        refusal.reason = "invalid_json"
        raise refusal from None


async def json_body(request: Request) -> dict[str, Any]:
    """Return the body's JSON object. Unlike FastAPI, accept no body, and any content type."""
    text = await request.body()
    body = parse_json(text) if text.strip() else None
    if not isinstance(body, dict | None):
        raise invalid_field("", "The body must be a JSON object.", body)
    return body or {}


def refusal_of(error: Exception) -> Refusal:
    """Map any error to a status. Only a bad request gets 422, since callers go on after one."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, NoRoom):
        return Refusal(503, "full", str(error))
    if isinstance(error, OutOfOrder):
        return Refusal(409, "out_of_order", str(error))
    if isinstance(error, TrialFailed):
        failure = error.failure
        return Refusal(
            504 if failure.kind == "timeout" else 500,
            "trial_failed",
            str(failure),
            participant=failure.participant,
            tick=failure.tick,
            kind=failure.kind,
        )
    if not isinstance(error, TrialyardError):
        return Refusal(500, "error", "The server failed. Its log says why.")
    return Refusal(500, "store_failed" if isinstance(error, StoreError) else "error", str(error))
