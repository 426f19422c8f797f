"""The gRPC server that all our services run on."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from trialyard._base.errors import UsageError
from trialyard._base.settings import Settings
from trialyard._base.version import __version__
from trialyard._links.grpc.access import TokenCheck, address, bind_host
from trialyard._links.grpc.channels import server_options
from trialyard._links.grpc.rpc import CallContext, Metadata, service_handler
from trialyard._links.grpc.tls import server_credentials
from trialyard._wire import cogment_pb2

_COGMENT_VERSIONS = {"cogment": "2.22.0", "cogment_sdk": "2.10.1"}  # those whose protocol we speak
_SECONDS_TO_STOP = 0.3  # for last messages; a batched stream or a watcher never ends by itself


class Server:
    """A gRPC server with safe binding, the token check, health, reflection and versions."""

    def __init__(
        self,
        settings: Settings,
        credentials: grpc.ServerCredentials | None = None,
        *,
        reflects: bool = True,
    ) -> None:
        self._reflects = reflects
        self.host = bind_host(settings)
        self._credentials = credentials or server_credentials(settings)
        # Cogment's programs, which bring their own credentials, write grpc:// for TLS too.
        self._scheme = "grpcs" if self._credentials and not credentials else "grpc"
        self.guests: dict[str, Callable[[Metadata], object]] = {}
        """The methods that accept another credential than the server's token, such as a seat's."""
        self.token_check = TokenCheck(settings.token, self.guests) if settings.token else None
        guards = [self.token_check] if self.token_check else []
        self._server = grpc.aio.server(options=server_options(settings), interceptors=guards)
        self._health = health.aio.HealthServicer()
        self.services: list[str] = []
        self._handlers: list[Any] = []
        self.statuses: dict[str, Callable[[], object]] = {"overall_load": lambda: 0}
        """What Cogment's Status call can ask for."""
        self.url = ""
        self.port = 0
        self.uses_tls = self._credentials is not None

    def add(self, service: str, **handlers: Callable[..., Any]) -> None:
        if service.startswith("cogmentAPI."):
            handlers |= {"Version": _version, "Status": self._status}
        self._handlers.append(service_handler(service, handlers))
        self._server.add_generic_rpc_handlers(self._handlers[-1:])
        self.services.append(service)

    def handler(self, path: str) -> Any:
        """Return the `grpc.RpcMethodHandler` at this path, or None, for another transport."""
        call = SimpleNamespace(method=path)
        return next(filter(None, (each.service(call) for each in self._handlers)), None)

    async def start(self, port: int) -> int:
        """Return the port, which is a free one if 0 was asked for."""
        where = address(self.host, port)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        if self._reflects:
            names = [*self.services, health.SERVICE_NAME, reflection.SERVICE_NAME]
            reflection.enable_server_reflection(names, self._server)
        try:
            if self._credentials:
                port = self._server.add_secure_port(where, self._credentials)
            else:
                port = self._server.add_insecure_port(where)
        except RuntimeError:
            raise UsageError(
                f"Cannot listen on {where}: the port is in use, or the address is not this "
                "machine's. Choose another port, or 0 for a free one."
            ) from None
        for service in ("", *self.services):
            await self._health.set(service, health_pb2.HealthCheckResponse.SERVING)
        await self._server.start()
        self.port = port
        self.url = f"{self._scheme}://{address(self.host, port)}"
        return port

    async def report_draining(self) -> None:
        await self._health.enter_graceful_shutdown()

    async def stop(self, grace: float = _SECONDS_TO_STOP) -> None:
        """Take no more calls, and cut those that remain after `grace`, or after a later call's."""
        await self.report_draining()
        await self._server.stop(grace)

    async def _status(
        self, request: cogment_pb2.StatusRequest, _: CallContext
    ) -> cogment_pb2.StatusReply:
        asked = [name for name in self.statuses if name in request.names or "*" in request.names]
        return cogment_pb2.StatusReply(
            statuses={name: str(self.statuses[name]()) for name in asked}
        )


async def _version(_: cogment_pb2.VersionRequest, __: CallContext) -> cogment_pb2.VersionInfo:
    reply = cogment_pb2.VersionInfo()
    versions = {"trialyard": __version__, **_COGMENT_VERSIONS, "grpc": grpc.__version__}
    for name, version in versions.items():
        reply.versions.add(name=name, version=version)
    return reply
