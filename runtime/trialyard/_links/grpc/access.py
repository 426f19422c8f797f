"""Access control for every port: the address that it binds, its token, and Host and Origin."""

import hmac
import ipaddress
import socket
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import grpc
from grpc_health.v1 import health

from trialyard._base.errors import UsageError
from trialyard._base.settings import Settings
from trialyard._links.grpc.channels import is_loopback
from trialyard._links.grpc.rpc import CallContext, Metadata

Guests = Mapping[str, Callable[[Metadata], object]]
"""By a method's path, a test of whether a call's metadata allows it without the server's token."""


def bind_host(settings: Settings) -> str:
    """Return the address to listen on. Any but loopback needs a token, or `--insecure`."""
    host = settings.host.strip("[] ")
    if not (is_loopback(host) or settings.token or settings.insecure):
        raise UsageError(
            f"Listening on {host} lets other machines in. Set TRIALYARD_TOKEN to a shared secret, "
            "or pass --insecure (or set TRIALYARD_INSECURE=1) to go without one."
        )
    return host


def address(host: str, port: int) -> str:
    if not 0 <= port < 65536:
        raise UsageError(f"A port is a number from 0 to 65535, not {port}.")
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def listen(host: str, port: int, backlog: int | None = None) -> socket.socket:
    where, family = address(host, port), socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=backlog)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {where}: {(error.strerror or '').partition(' (')[0]}. "
            "Choose another address or port, or 0 for a free one."
        ) from None


def bears(headers: Iterable[tuple[str, Any]], secret: str) -> bool:
    """Whether gRPC metadata, or HTTP headers with lower-case names, hold this bearer token."""
    for name, value in headers:
        if name == "authorization":
            scheme, _, given = value.partition(" ")
            same = hmac.compare_digest(given.strip().encode(errors="replace"), secret.encode())
            if same and scheme.lower() == "bearer":
                return True
    return False


class TokenCheck(grpc.aio.ServerInterceptor):
    """An interceptor that requires the token for every method but the health check."""

    def __init__(self, secret: str, guests: Guests) -> None:
        self._secret = secret
        self._guests = guests

    def admits(self, path: str, metadata: Metadata) -> bool:
        return bool(
            path.startswith(f"/{health.SERVICE_NAME}/")
            or bears(metadata, self._secret)
            or (path in self._guests and self._guests[path](metadata))
        )

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        if self.admits(handler_call_details.method, handler_call_details.invocation_metadata or ()):
            return await continuation(handler_call_details)
        return grpc.stream_stream_rpc_method_handler(_refuse)


async def _refuse(_: object, context: CallContext) -> None:
    await context.abort(
        grpc.StatusCode.UNAUTHENTICATED,
        "This server needs its token. Set TRIALYARD_TOKEN to the same value on both sides. "
        "A seat's token only joins that seat, while its trial is under way.",
    )


class HttpCheck:
    """The token, Host and Origin checks of an HTTP port."""

    def __init__(self, settings: Settings, host: str | None) -> None:
        """`host` is the address that was bound. An app served by others is not told it."""
        self._token = settings.token
        # A waiver opens a wider address. On loopback it would let in only other sites' pages.
        is_open = settings.insecure if host is None else not is_loopback(host)
        self._loopback_only = not (self._token or is_open)

    def refusal(
        self, headers: Mapping[str, str], own_address: str, *, needs_token: bool = True
    ) -> tuple[int, str, str] | None:
        """Return a status, a code and a message, or None to allow. Header names are lower case."""
        host = headers.get("host", "")
        if self._token and needs_token and not bears(headers.items(), self._token):
            advice = 'Send the value of its TRIALYARD_TOKEN as "Authorization: Bearer TOKEN".'
            return 401, "no_token", f"This server needs its token. {advice}"
        if self._loopback_only and not _is_local(own_address, host):
            advice = "To let others in, set TRIALYARD_TOKEN on the server."
            return 403, "not_local", f"This server answers as localhost only. {advice}"
        origin = headers.get("origin")
        if origin is not None and origin.lower().partition("://")[2] != host.lower():
            return 403, "other_origin", "A page from elsewhere cannot use this server."
        return None


def _is_local(own_address: str, host: str) -> bool:
    """Check the address and the Host header, since DNS rebinding can point any name here."""
    with suppress(ValueError):  # in this process the server's own is a name, not an address
        if not ipaddress.ip_address(own_address).is_loopback:
            return False
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    return not host or name == own_address.lower() or is_loopback(name)
