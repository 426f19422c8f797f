"""The ASGI app of the gRPC-Web port: it checks who calls, and tells calls from other requests."""

import asyncio
import logging

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from trialyard._base.settings import Settings
from trialyard._base.version import __version__
from trialyard._links.grpc.access import HttpCheck
from trialyard._links.grpc.server import Server
from trialyard._rpc.web.calls import WebCall
from trialyard._rpc.web.frames import CONTENT_TYPE
from trialyard._rpc.web.origins import ORIGINS_FLAG, AllowedOrigins
from trialyard._rpc.web.transports import SUBPROTOCOL, HttpTransport, SocketTransport, WebTransport

log = logging.getLogger("trialyard")

_CONTENT_TYPES = (CONTENT_TYPE, "application/grpc-web")
_TOKEN_PREFIX = "/token/"
_MOST_LOGGED_ORIGINS = 100
_ABOUT = {"message": "This is trialyard's gRPC-Web port.", "version": __version__}
_PREFLIGHT = {
    "access-control-allow-methods": "POST",
    "access-control-allow-private-network": "true",
    "access-control-max-age": "600",
}


class GrpcWebApp:
    """Passes the calls of allowed pages to the handlers of `server`."""

    def __init__(self, server: Server, settings: Settings, origins: AllowedOrigins) -> None:
        self._server, self._settings, self._origins = server, settings, origins
        self._check = HttpCheck(settings, server.host)
        self._refused_origins: set[str] = set()
        self.stopping = asyncio.Event()
        """Set it to end the open calls, with a status that says so."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=[(name.lower(), value) for name, value in scope["headers"]])
        refusal = self._refusal(headers, scope)
        transport: WebTransport
        if scope["type"] == "websocket":
            if refusal or SUBPROTOCOL not in scope["subprotocols"]:
                await send({"type": "websocket.close"})
                return
            transport = SocketTransport(receive, send)
        else:
            cors = {"vary": "origin"}
            if "origin" in headers:
                cors["access-control-allow-origin"] = headers["origin"]
            if response := refusal or _other_than_a_call(scope["method"], headers, cors):
                await response(scope, receive, send)
                return
            transport = HttpTransport(receive, send, cors)
        path, metadata = scope["path"], headers.items()
        if path.startswith(_TOKEN_PREFIX):  # Cogment's SDK lets a page set no header
            token, *method = path.removeprefix(_TOKEN_PREFIX).rsplit("/", 2)
            path = "/" + "/".join(method)
            metadata.append(("authorization", f"Bearer {token}"))
        await WebCall(transport, path, metadata, self._server, self._settings).run(self.stopping)

    def _refusal(self, headers: Headers, scope: Scope) -> Response | None:
        host = {"host": headers.get("host", "")}
        if refusal := self._check.refusal(host, scope["server"][0], needs_token=False):
            return JSONResponse({"message": refusal[2]}, refusal[0])
        origin = headers.get("origin")
        if origin is None or origin in self._origins:
            return None
        origin = origin[:200]
        message = f"A page from {origin} was refused. To let it in, list it in {ORIGINS_FLAG}."
        seen = self._refused_origins
        if origin not in seen and len(seen) < _MOST_LOGGED_ORIGINS:
            seen.add(origin)
            log.warning("%s", message)  # a browser hides the reply from the page
        return JSONResponse({"message": message}, 403)


def _other_than_a_call(method: str, headers: Headers, cors: dict[str, str]) -> Response | None:
    if method == "OPTIONS":
        asked = {"access-control-allow-headers": headers.get("access-control-request-headers", "")}
        return Response(status_code=204, headers=cors | _PREFLIGHT | asked)
    content_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    if method != "POST" or not content_type.startswith("application/grpc"):
        return JSONResponse(_ABOUT | {"version_hash": ""}, headers=cors)
    if content_type not in _CONTENT_TYPES:
        message = f"This port takes {CONTENT_TYPE}, not {content_type}."
        return JSONResponse({"message": message}, 415, cors)
    return None
