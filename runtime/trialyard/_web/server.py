"""Serves an app on the current loop, so that requests reach a yard with no change of thread."""

import asyncio
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from trialyard._core.errors import UsageError
from trialyard._links.server import bind_host
from trialyard._web.app import build_app
from trialyard._web.desk import Desk
from trialyard._web.guard import REQUEST_BYTES

_BACKLOG = 4096
_SECONDS_TO_STOP = 2
_SECONDS_OF_KEEP_ALIVE = 75  # longer than clients keep theirs, or a request could meet the close
_MOST_OPEN_FILES = 65_536


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command has its own way with them


class WebServer:
    """Starts and stops like a gRPC `Server`."""

    def __init__(self, desk: Desk, host: str | None = None, *, insecure: bool = False) -> None:
        self.url = ""
        self._host = bind_host(host, insecure)
        self._serving: asyncio.Task[None] | None = None
        self._uvicorn = _Uvicorn(
            uvicorn.Config(
                build_app(desk, insecure=insecure),
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                backlog=_BACKLOG,
                timeout_keep_alive=_SECONDS_OF_KEEP_ALIVE,
                timeout_graceful_shutdown=_SECONDS_TO_STOP,
                ws="websockets-sansio",
                ws_max_size=REQUEST_BYTES,
                ws_per_message_deflate=False,
                # A caller whose loop is blocked by a slow model answers no pings meanwhile.
                ws_ping_timeout=desk.idle_timeout,
            )
        )

    async def start(self, port: int) -> int:
        """Return the port, which is a free one if 0 was asked for."""
        is_v6 = ":" in self._host
        host = f"[{self._host}]" if is_v6 else self._host
        try:
            family = socket.AF_INET6 if is_v6 else socket.AF_INET
            listener = socket.create_server((self._host, port), family=family, backlog=_BACKLOG)
        except OSError as error:
            raise UsageError(
                f"Cannot listen on {host}:{port}: {(error.strerror or '').partition(' (')[0]}. "
                "Choose another address or port, or 0 for a free one."
            ) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _allow_more_files()
        self._uvicorn.config.load()
        self._serving = asyncio.create_task(self._uvicorn.serve([listener]))
        port = int(listener.getsockname()[1])
        self.url = f"http://{host}:{port}"
        return port

    async def stop(self) -> None:
        self._uvicorn.should_exit = True
        if self._serving:
            await self._serving


def _allow_more_files() -> None:
    """Each socket is a file, and the usual soft limit is 1,024 or less."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_OPEN_FILES)
        if soft != resource.RLIM_INFINITY and soft < most:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
