"""gRPC channels, and the options that both ends of one need."""

import ipaddress
import os

import grpc

from trialyard._base.endpoints import is_secure, service_address
from trialyard._base.errors import forked
from trialyard._base.settings import Settings
from trialyard._links.grpc.tls import channel_credentials

_ENVELOPE_BYTES = 4 * 2**20  # for the names, the rewards and the earlier items of a frame
# Cogment's servers keep gRPC's default, and cut off whoever pings more often than every 5 minutes.
_GENTLE_PING_MS = 360_000

_user_of_grpc: int | None = None


def refuse_after_fork() -> None:
    """Raise in a forked child whose parent used gRPC, where any use of it would hang."""
    global _user_of_grpc
    _user_of_grpc = _user_of_grpc or os.getpid()
    if _user_of_grpc != os.getpid():
        raise forked("a gRPC connection")


def _ping_ms(settings: Settings) -> int:
    return int(settings.liveness * 1000 / 3)


def _shared_options(settings: Settings) -> list[tuple[str, int]]:
    ping_ms = _ping_ms(settings)
    return [
        ("grpc.max_receive_message_length", settings.limits.message_bytes.value + _ENVELOPE_BYTES),
        ("grpc.max_send_message_length", settings.limits.message_bytes.value + _ENVELOPE_BYTES),
        ("grpc.keepalive_timeout_ms", ping_ms),
        ("grpc.http2.ping_timeout_ms", ping_ms),
        ("grpc.http2.max_pings_without_data", 0),
    ]


def server_options(settings: Settings) -> list[tuple[str, int]]:
    refuse_after_fork()
    ping_ms = _ping_ms(settings)
    return [
        *_shared_options(settings),
        ("grpc.keepalive_time_ms", ping_ms),
        ("grpc.http2.min_ping_interval_without_data_ms", ping_ms // 4),
        ("grpc.http2.max_ping_strikes", 0),
        ("grpc.so_reuseport", 0),  # or a second server would start on a busy port
    ]


def open_channel(
    endpoint: str,
    settings: Settings,
    credentials: grpc.ChannelCredentials | None = None,
    *,
    trialyard: bool = False,
) -> grpc.aio.Channel:
    """Open a channel. `trialyard` says that the peer is ours, so it may be pinged often."""
    refuse_after_fork()
    address, ping_ms = service_address(endpoint), _ping_ms(settings)
    options = [
        *_shared_options(settings),
        ("grpc.keepalive_time_ms", ping_ms if trialyard else _GENTLE_PING_MS),
        ("grpc.min_reconnect_backoff_ms", ping_ms),  # how long one attempt to connect may take
        ("grpc.enable_retries", 0),  # a stream cannot be retried, and the layer costs time
        ("grpc.use_local_subchannel_pool", 1),  # a new channel must not inherit a back-off
        ("grpc.enable_http_proxy", int(not is_loopback(address.rpartition(":")[0]))),
    ]
    target = f"dns:///{address}"  # a host named "unix" is a host, not a scheme
    if credentials or is_secure(endpoint):
        return grpc.aio.secure_channel(
            target, credentials or channel_credentials(settings), options
        )
    return grpc.aio.insecure_channel(target, options)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def token_metadata(settings: Settings) -> list[tuple[str, str]]:
    return [("authorization", f"Bearer {settings.token}")] if settings.token else []
