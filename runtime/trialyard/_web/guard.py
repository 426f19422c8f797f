"""Who may talk to the app, and how much they may send."""

import hmac
import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trialyard._links.channels import is_loopback, token
from trialyard._links.server import may_leave_loopback
from trialyard._web.refusals import Refusal

REQUEST_BYTES = 4 * 2**20
"""One body, or one frame of a socket."""

_POLICY_VIOLATION = 1008
# The page holds no data, and a seat has a token of its own in its path.
_WITHOUT_BEARER = ("/page/", "/seat/", "/api/seats/")


class Guard:
    def __init__(self, app: ASGIApp, insecure: bool) -> None:
        self._app = app
        self._token = token().encode()
        self._loopback_only = not may_leave_loopback(insecure)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif not (refusal := self._refusal(scope)):
            await self._app(scope, _bounded(receive) if scope["type"] == "http" else receive, send)
        elif scope["type"] == "http":
            response = refusal.response()
            if refusal.status == 401:
                response.headers["www-authenticate"] = "Bearer"
            await response(scope, receive, send)
        else:
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION})

    def _refusal(self, scope: Scope) -> Refusal | None:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if path == "/health":
            return None
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if self._token and path != "/" and not path.startswith(_WITHOUT_BEARER):
            scheme, _, secret = headers.get("authorization", "").partition(" ")
            given = secret.strip().encode("latin-1")
            if not (scheme.lower() == "bearer" and hmac.compare_digest(given, self._token)):
                advice = 'Send the value of its TRIALYARD_TOKEN as "Authorization: Bearer TOKEN".'
                return Refusal(401, "no_token", f"This server needs its token. {advice}")
        if self._loopback_only and not _is_local(scope, host):
            advice = "To let others in, set TRIALYARD_TOKEN or TRIALYARD_INSECURE=1 on the server."
            return Refusal(403, "not_local", f"This server answers as localhost only. {advice}")
        origin = headers.get("origin")
        if origin is not None and origin.lower().partition("://")[2] != host.lower():
            return Refusal(403, "other_origin", "A page from elsewhere cannot use this server.")
        length = headers.get("content-length", "0")
        if length.isdecimal() and (len(length) > 12 or int(length) > REQUEST_BYTES):
            return _too_large()
        return None


def _is_local(scope: Scope, host: str) -> bool:
    """Another site can point its own name at 127.0.0.1, so the name must be checked as well."""
    own = str((scope.get("server") or ("",))[0])  # in this process it is a name, not an address
    with suppress(ValueError):
        if not ipaddress.ip_address(own).is_loopback:
            return False
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    return not host or name == own.lower() or is_loopback(name)


def _bounded(receive: Receive) -> Receive:
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > REQUEST_BYTES:
            raise _too_large()
        return message

    return counting


def _too_large() -> Refusal:
    return Refusal(413, "too_large", f"A request may hold up to {REQUEST_BYTES // 2**20} MiB.")
