"""The gRPC-Web port, which uvicorn serves on the engine's own loop."""

import asyncio
import socket
import ssl

import uvicorn

from trialyard._base.settings import Settings
from trialyard._links.grpc.access import address, listen
from trialyard._links.grpc.server import Server
from trialyard._rpc.web.app import GrpcWebApp
from trialyard._rpc.web.frames import FRAME_PREFIX
from trialyard._rpc.web.origins import AllowedOrigins
from trialyard._rpc.web.uvicorn_parts import BoundedWebSocket, SignalFreeUvicorn

_SECONDS_FOR_LAST_MESSAGES = 0.3
_SECONDS_TO_STOP = 2
_SECONDS_OF_KEEP_ALIVE = 75  # longer than clients keep theirs, or a request could meet the close


class GrpcWebServer:
    """Opens Cogment's methods on a gRPC `Server` to browsers. It starts and stops like one."""

    def __init__(
        self,
        server: Server,
        settings: Settings,
        origins: AllowedOrigins,
        tls: ssl.SSLContext | None,
    ) -> None:
        self.url = ""
        self._host, self._liveness = server.host, settings.liveness
        self._app = GrpcWebApp(server, settings, origins)
        config = uvicorn.Config(
            self._app,
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_SECONDS_OF_KEEP_ALIVE,
            timeout_graceful_shutdown=_SECONDS_TO_STOP,
            ws=BoundedWebSocket,
            ws_max_size=1 + FRAME_PREFIX.size + settings.limits.request_bytes.value,
            ws_per_message_deflate=False,
            ws_ping_interval=settings.liveness / 3,
            ws_ping_timeout=settings.liveness / 3,
        )
        config.load()
        config.ssl = tls
        self._uvicorn = SignalFreeUvicorn(config)

    async def start(self, port: int) -> int:
        listener = listen(self._host, port)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _probe_silent_peers(listener, self._liveness)
        self._serving = asyncio.create_task(self._uvicorn.serve([listener]))
        port = int(listener.getsockname()[1])
        self.url = (
            f"{'https' if self._uvicorn.config.ssl else 'http'}://{address(self._host, port)}"
        )
        return port

    async def stop(self) -> None:
        """Let open calls send their last messages, then end them with a status."""
        for _ in ("last messages", "statuses"):
            if calls := self._uvicorn.server_state.tasks:
                await asyncio.wait(calls, timeout=_SECONDS_FOR_LAST_MESSAGES)
            self._app.stopping.set()
        self._uvicorn.should_exit = True
        await self._serving


def _probe_silent_peers(listener: socket.socket, liveness: float) -> None:
    """HTTP/1.1 has no ping, so TCP must notice a watcher that is cut off. Sockets inherit this."""
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    third = max(int(liveness / 3), 1)
    options = {"TCP_KEEPIDLE": third, "TCP_KEEPINTVL": third, "TCP_KEEPCNT": 1}
    for name, value in (options | {"TCP_USER_TIMEOUT": int(liveness * 1000)}).items():
        if hasattr(socket, name):
            listener.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
