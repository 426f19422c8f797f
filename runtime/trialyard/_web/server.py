"""Serves the app with uvicorn on the engine's own loop, so that no request changes thread."""

import asyncio
import socket
from typing import Any

import uvicorn

from trialyard._base.certificates import own_identity
from trialyard._base.settings import Settings
from trialyard._links.grpc.access import address, bind_host, listen
from trialyard._rpc.web.uvicorn_parts import BoundedWebSocket, SignalFreeUvicorn
from trialyard._run.runner import Runner
from trialyard._web.api.context import ApiContext
from trialyard._web.app import build_app
from trialyard._web.backend import Backend
from trialyard._web.step.catalog import ScenarioCatalog
from trialyard._web.step.registry import EpisodeRegistry

_BACKLOG = 4096
_SECONDS_TO_STOP = 2
_SECONDS_BETWEEN_PINGS = 20.0
_SECONDS_OF_KEEP_ALIVE = 75  # longer than clients keep theirs, or a request could meet the close


class WebServer:
    """The HTTP server of the step API and the page. It starts and stops like a gRPC `Server`."""

    def __init__(
        self, runner: Runner, catalog: ScenarioCatalog, settings: Settings, **options: Any
    ) -> None:
        """The runner must be open. `options` are those of `EpisodeRegistry`."""
        self.url = ""
        registry = EpisodeRegistry(Backend(runner), catalog, **options)
        self.api = ApiContext(registry)
        self._host = bind_host(settings)
        if identity := own_identity(settings):
            identity.server_context()  # names the file at fault, which uvicorn would not
        self._serving: asyncio.Task[None] | None = None
        self._uvicorn = SignalFreeUvicorn(
            uvicorn.Config(
                build_app(self.api, self._host),
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                backlog=_BACKLOG,
                ssl_certfile=identity.chain if identity else None,
                ssl_keyfile=identity.key if identity else None,
                ssl_ciphers="",  # Python's own; older uvicorns would pick those of TLS 1.0
                timeout_keep_alive=_SECONDS_OF_KEEP_ALIVE,
                timeout_graceful_shutdown=_SECONDS_TO_STOP,
                ws=BoundedWebSocket,
                ws_max_size=settings.limits.request_bytes.value,
                ws_per_message_deflate=False,
                ws_ping_interval=_SECONDS_BETWEEN_PINGS,
                # A caller whose loop is blocked by a slow model answers no pings meanwhile.
                ws_ping_timeout=registry.idle_timeout,
            )
        )

    async def start(self, port: int) -> int:
        """Listen on the port, or on a free one for 0, and return it."""
        listener = listen(self._host, port, _BACKLOG)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._uvicorn.config.load()
        self._serving = asyncio.create_task(self._uvicorn.serve([listener]))
        port = int(listener.getsockname()[1])
        scheme = "https" if self._uvicorn.config.is_ssl else "http"
        self.url = f"{scheme}://{address(self._host, port)}"
        return port

    async def end_episodes(self) -> None:
        """Release every episode and seat. Call this before the runner closes."""
        await self.api.backend.close()

    async def stop(self) -> None:
        self._uvicorn.should_exit = True
        if self._serving:
            await self._serving
