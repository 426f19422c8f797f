"""A gRPC server with what all of ours have: safe binding, health, reflection and versions."""

import hmac
import os
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from trialyard._core.errors import UsageError
from trialyard._core.version import __version__
from trialyard._links.channels import SERVER_OPTIONS, is_loopback, token
from trialyard._links.rpc import Context, service_handler
from trialyard._wire import cogment_pb2

_COGMENT_VERSIONS = {"cogment": "2.22.0", "cogment_sdk": "2.10.1"}  # those whose protocol we speak
_SECONDS_TO_STOP = 0.3  # for last words; a batched stream or a watcher never ends by itself


class Server:
    def __init__(
        self,
        host: str | None = None,
        *,
        insecure: bool = False,
        credentials: grpc.ServerCredentials | None = None,
    ) -> None:
        self._host = bind_host(host, insecure)
        self._credentials = credentials
        guards = [_TokenCheck(token())] if token() else []
        self._server = grpc.aio.server(options=SERVER_OPTIONS, interceptors=guards)
        self._health = health.aio.HealthServicer()
        self._services: list[str] = []
        self.statuses: dict[str, Callable[[], object]] = {"overall_load": lambda: 0}
        """What Cogment's Status call can ask for."""
        self.url = ""

    def add(self, service: str, **handlers: Callable[..., Any]) -> None:
        if service.startswith("cogmentAPI."):
            handlers |= {"Version": _version, "Status": self._status}
        self._server.add_generic_rpc_handlers([service_handler(service, handlers)])
        self._services.append(service)

    async def start(self, port: int) -> int:
        """Return the port, which is a free one if 0 was asked for."""
        if not 0 <= port < 65536:
            raise UsageError(f"A port is a number from 0 to 65535, not {port}.")
        host = f"[{self._host}]" if ":" in self._host else self._host
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = [*self._services, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._server)
        try:
            if self._credentials:
                port = self._server.add_secure_port(f"{host}:{port}", self._credentials)
            else:
                port = self._server.add_insecure_port(f"{host}:{port}")
        except RuntimeError:
            raise UsageError(
                f"Cannot listen on {host}:{port}: the port is in use, or the address is not this "
                "machine's. Choose another port, or 0 for a free one."
            ) from None
        for service in ("", *self._services):
            await self._health.set(service, health_pb2.HealthCheckResponse.SERVING)
        await self._server.start()
        self.url = f"grpc://{host}:{port}"
        return port

    async def stop(self) -> None:
        await self._health.enter_graceful_shutdown()
        await self._server.stop(_SECONDS_TO_STOP)

    async def _status(
        self, request: cogment_pb2.StatusRequest, _: Context
    ) -> cogment_pb2.StatusReply:
        asked = [name for name in self.statuses if name in request.names or "*" in request.names]
        return cogment_pb2.StatusReply(
            statuses={name: str(self.statuses[name]()) for name in asked}
        )


def may_leave_loopback(insecure: bool) -> bool:
    waived = os.environ.get("TRIALYARD_INSECURE", "").lower() not in ("", "0", "false", "no", "off")
    return bool(token() or insecure or waived)


def bind_host(host: str | None, insecure: bool) -> str:
    """The address to listen on. Anything but loopback needs a token, or an explicit waiver."""
    host = (host or os.environ.get("TRIALYARD_HOST") or "127.0.0.1").strip("[] ")
    if not (is_loopback(host) or may_leave_loopback(insecure)):
        raise UsageError(
            f"Listening on {host} lets other machines in. Set TRIALYARD_TOKEN to a shared secret, "
            "or pass --insecure (or set TRIALYARD_INSECURE=1) to go without one."
        )
    return host


async def _version(_: cogment_pb2.VersionRequest, __: Context) -> cogment_pb2.VersionInfo:
    reply = cogment_pb2.VersionInfo()
    versions = {"trialyard": __version__, **_COGMENT_VERSIONS, "grpc": grpc.__version__}
    for name, version in versions.items():
        reply.versions.add(name=name, version=version)
    return reply


class _TokenCheck(grpc.aio.ServerInterceptor):
    def __init__(self, secret: str) -> None:
        self._expected = f"Bearer {secret}".encode()

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        allowed = handler_call_details.method.startswith(f"/{health.SERVICE_NAME}/") or any(
            key == "authorization" and hmac.compare_digest(value.encode(), self._expected)
            for key, value in handler_call_details.invocation_metadata or ()
        )
        if allowed:
            return await continuation(handler_call_details)
        return grpc.stream_stream_rpc_method_handler(_refuse)


async def _refuse(_: object, context: Context) -> None:
    reason = "This server needs its token. Set TRIALYARD_TOKEN to the same value on both sides."
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, reason)
