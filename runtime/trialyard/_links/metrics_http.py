"""prometheus-client's WSGI server, on a socket of ours, with TLS and bounded connections."""

import socket
import ssl
import sys
from contextlib import suppress
from time import monotonic
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import WSGIApplication

from prometheus_client.exposition import ThreadingWSGIServer

SECONDS_PER_REQUEST = 10.0
MOST_CONNECTIONS = 128
"""Each has a thread. Beyond this the oldest are cut, so idle callers cannot keep a scraper out."""


class _QuietHandler(WSGIRequestHandler):
    """A request handler that writes no access log."""

    def log_message(self, *_: object) -> None:
        pass


class MetricsHttpServer(ThreadingWSGIServer):
    """The blocking server behind a `MetricsServer`."""

    def __init__(
        self, listener: socket.socket, app: WSGIApplication, tls: ssl.SSLContext | None
    ) -> None:
        super().__init__(listener.getsockname(), _QuietHandler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        listener.setblocking(False)  # a caller may hang up before it is accepted
        self.server_name, self.server_port = listener.getsockname()[:2]
        self.setup_environ()
        self.set_app(app)
        self._tls = tls
        self._deadlines: list[tuple[socket.socket, float]] = []

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, peer = self.socket.accept()
        connection.settimeout(SECONDS_PER_REQUEST)
        if self._tls:  # the handshake is left to the caller's own thread, where it may stall
            connection = self._tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        self._deadlines.append((connection, monotonic() + SECONDS_PER_REQUEST))
        return connection, peer

    def service_actions(self) -> None:
        """Cut the connections that are overdue, or too many. `serve_forever` calls this."""
        still_open = self._deadlines = [each for each in self._deadlines if each[0].fileno() >= 0]
        while still_open and (len(still_open) > MOST_CONNECTIONS or still_open[0][1] < monotonic()):
            _cut(still_open.pop(0)[0])

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a caller that hangs up, or fails TLS
            super().handle_error(request, client_address)

    def stop(self) -> None:
        """End `serve_forever`, close the port and cut all connections."""
        _cut(self.socket)  # on Linux this wakes it before its next poll
        self.shutdown()
        self.socket.close()
        for connection, _ in self._deadlines:
            _cut(connection)


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):  # not SSLSocket's own, which drops the TLS state under its thread
        socket.socket.shutdown(connection, socket.SHUT_RDWR)
