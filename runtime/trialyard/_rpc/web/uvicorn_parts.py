"""The uvicorn server and the WebSocket connection that every HTTP port uses."""

from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol


class SignalFreeUvicorn(uvicorn.Server):
    """A uvicorn server that leaves signals to the command line."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


class BoundedWebSocket(WebSocketsSansIOProtocol):
    """A WebSocket that waits for a slow reader, and drops a silent peer."""

    def keepalive_timeout(self) -> None:
        super().keepalive_timeout()
        self.transport.abort()  # uvicorn would wait to flush what is unsent

    def send_receive_event_to_app(self) -> None:
        """Stop reading when a second message waits for the app.

        uvicorn stops at the first, which costs every message system calls to stop and start again.
        """
        if self.read_paused or not self.queue.empty():
            super().send_receive_event_to_app()
        else:
            self.read_paused = True  # so that it leaves the transport alone
            super().send_receive_event_to_app()
            self.read_paused = False

    # Older uvicorns never clear `writable`, and would buffer without end for a slow reader.

    def pause_writing(self) -> None:
        self.writable.clear()

    def resume_writing(self) -> None:
        self.writable.set()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.writable.set()
