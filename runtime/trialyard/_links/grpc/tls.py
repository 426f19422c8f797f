"""TLS for gRPC: each end's credentials, and the diagnosis of a mismatch."""

import asyncio
import ssl

import grpc

from trialyard._base.certificates import own_authorities, own_identity, tls_problem
from trialyard._base.endpoints import is_secure, service_address
from trialyard._base.settings import Settings

_SECONDS_TO_SHAKE_HANDS = 2.0
_HANG_UPS = ("socket closed", "connection reset", "end of tcp stream", "broken pipe")


def server_credentials(settings: Settings) -> grpc.ServerCredentials | None:
    identity = own_identity(settings)
    return grpc.ssl_server_credentials([identity.pems()]) if identity else None


def channel_credentials(settings: Settings) -> grpc.ChannelCredentials:
    """Return a client's credentials. It shows its certificate only if a server asks."""
    identity = own_identity(settings)
    key, chain = identity.pems() if identity else (None, None)
    return grpc.ssl_channel_credentials(own_authorities(settings), key, chain)


def hung_up(error: grpc.aio.AioRpcError) -> bool:
    """Whether the peer closed at once, as a TLS port does, but also a proxy with no backend."""
    details = (error.details() or "").lower()
    return "failed to connect" in details and any(each in details for each in _HANG_UPS)


async def tls_mismatch(error: grpc.aio.AioRpcError, endpoint: str, tried_tls: bool) -> str:
    """Return why waiting cannot make this connection work, or "" if it might.

    gRPC has one status for a service that is down and for a failed handshake, so only its text
    tells them apart. A hang-up is confirmed by a handshake of our own. With text that is not
    recognised, the trial waits for its connection timeout as usual.
    """
    plain = not (tried_tls or is_secure(endpoint))
    if plain and hung_up(error) and await _speaks_tls(endpoint):
        return f"{endpoint} speaks TLS. Write grpcs://{service_address(endpoint)}."
    return tls_problem(endpoint, error.details() or "")


async def _speaks_tls(endpoint: str) -> bool:
    host, _, port = service_address(endpoint).rpartition(":")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["h2"])
    try:
        async with asyncio.timeout(_SECONDS_TO_SHAKE_HANDS):
            _, writer = await asyncio.open_connection(host.strip("[]"), int(port), ssl=context)
    except (OSError, ValueError) as error:
        # The context trusts nobody, so this is how it goes once a certificate has been shown.
        return isinstance(error, ssl.SSLCertVerificationError)
    writer.close()
    return True
