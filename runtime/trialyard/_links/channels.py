"""gRPC channels, and the options that both ends of one need."""

import ipaddress
import os

import grpc

from trialyard._core.endpoints import service_address
from trialyard._core.errors import UsageError
from trialyard._core.limits import MESSAGE_BYTES

# gRPC's own threads answer pings, so a participant that is only slow never misses one.
_PING_MS = 20_000
# Cogment's servers keep gRPC's default, and cut off whoever pings more often than every 5 minutes.
_GENTLE_PING_MS = 360_000

_SHARED_OPTIONS = [
    ("grpc.max_receive_message_length", MESSAGE_BYTES),
    ("grpc.max_send_message_length", MESSAGE_BYTES),
    ("grpc.keepalive_timeout_ms", _PING_MS),
    ("grpc.http2.ping_timeout_ms", _PING_MS),
    ("grpc.http2.max_pings_without_data", 0),
]
SERVER_OPTIONS = [
    *_SHARED_OPTIONS,
    ("grpc.keepalive_time_ms", _PING_MS),
    ("grpc.http2.min_ping_interval_without_data_ms", _PING_MS // 4),
    ("grpc.http2.max_ping_strikes", 0),
    ("grpc.so_reuseport", 0),  # or a second server would start on a busy port
]


def open_channel(
    endpoint: str, credentials: grpc.ChannelCredentials | None = None, *, trialyard: bool = False
) -> grpc.aio.Channel:
    """`trialyard` says that the peer is one of ours, whose liveness may be checked often."""
    address = service_address(endpoint)
    options = [
        *_SHARED_OPTIONS,
        ("grpc.keepalive_time_ms", _PING_MS if trialyard else _GENTLE_PING_MS),
        ("grpc.enable_retries", 0),  # a stream cannot be retried, and the layer costs time
        ("grpc.use_local_subchannel_pool", 1),  # a new channel must not inherit a back-off
        ("grpc.enable_http_proxy", int(not is_loopback(address.rpartition(":")[0]))),
    ]
    target = f"dns:///{address}"  # a host named "unix" is a host, not a scheme
    if credentials:
        return grpc.aio.secure_channel(target, credentials, options)
    return grpc.aio.insecure_channel(target, options)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def token() -> str:
    secret = os.environ.get("TRIALYARD_TOKEN", "").strip()
    if not (secret.isascii() and secret.isprintable()):
        raise UsageError("TRIALYARD_TOKEN may hold printable ASCII characters only.")
    return secret


def token_metadata() -> list[tuple[str, str]]:
    return [("authorization", f"Bearer {secret}")] if (secret := token()) else []
