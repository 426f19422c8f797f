"""ASGI middleware that checks each request's token, origin and size."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trialyard._base.limits import Limits
from trialyard._base.settings import Settings
from trialyard._links.grpc.access import HttpCheck
from trialyard._web.refusals import Refusal

_POLICY_VIOLATION = 1008
# The page holds no data, and a seat has a token of its own in its path.
_PUBLIC_PREFIXES = ("/page/", "/seat/", "/api/seats/")


class AccessGuard:
    """Rejects a request that is not allowed, or is too large, before it reaches a route."""

    def __init__(self, app: ASGIApp, settings: Settings, host: str | None) -> None:
        self._app = app
        self._check = HttpCheck(settings, host)
        self._limits = settings.limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif not (refusal := self._refusal(scope)):
            await self._app(
                scope,
                _with_size_limit(receive, self._limits) if scope["type"] == "http" else receive,
                send,
            )
        elif scope["type"] == "http":
            response = refusal.response()
            if refusal.status == 401:
                response.headers["www-authenticate"] = "Bearer"
            await response(scope, receive, send)
        else:
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION})

    def _refusal(self, scope: Scope) -> Refusal | None:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        headers = Headers(scope=scope)
        server_host = str((scope.get("server") or ("",))[0])
        needs_token = path not in ("/", "/health") and not path.startswith(_PUBLIC_PREFIXES)
        if refusal := self._check.refusal(headers, server_host, needs_token=needs_token):
            return Refusal(*refusal)
        length = headers.get("content-length", "0")
        if length.isdecimal() and (
            len(length) > 12 or int(length) > self._limits.request_bytes.value
        ):
            return _too_large(self._limits)
        return None


def _with_size_limit(receive: Receive, limits: Limits) -> Receive:
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limits.request_bytes.value:
            raise _too_large(limits)
        return message

    return counting


def _too_large(limits: Limits) -> Refusal:
    return Refusal(413, "too_large", f"A request may hold up to {limits.request_bytes}.")
