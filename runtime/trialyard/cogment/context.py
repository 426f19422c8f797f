"""The entry point of a Cogment program: register implementations, serve them, join and control."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from trialyard._base.discovery_queries import IMPLEMENTATION, ServiceKind
from trialyard._base.errors import UsageError
from trialyard._base.faults import Fault
from trialyard._base.settings import Settings
from trialyard._links.client_actor import join
from trialyard._links.grpc.server import Server
from trialyard._links.host_service import add_participant_services
from trialyard._links.metrics import HostMetrics, MetricsServer, require_metrics
from trialyard._links.self_registration import Listing, listings_of, registered
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.catalog import Catalog, Implementation, look_up
from trialyard._sessions.environment import EnvironmentSession
from trialyard._sessions.host import Host
from trialyard._sessions.policy import Policy, check_implementation
from trialyard._sessions.ports import SessionInit
from trialyard._sessions.session import names_in
from trialyard._sessions.weights import WeightCache
from trialyard.cogment._arguments import checked_trial_id, destination, server_credentials
from trialyard.cogment._discovering import OwnDirectory, client_at, found
from trialyard.cogment._services import (
    DatalogFunction,
    DatalogService,
    HookFunction,
    HookService,
    log_fault,
)
from trialyard.cogment._settings import class_spaces, config_space
from trialyard.cogment.control import Controller
from trialyard.cogment.datastore import Datastore
from trialyard.cogment.directory import Directory, ServiceType
from trialyard.cogment.endpoints import Endpoint, ServedEndpoint
from trialyard.cogment.grpc_metadata import GrpcMetadata
from trialyard.cogment.model_registry import _FirstModelRegistry
from trialyard.cogment.model_registry_v2 import ModelRegistry
from trialyard.cogment.utils import logger

__all__ = ["Context"]

_DirectoryProperties = Mapping[str, str] | None


class Context:
    """The entry point of a Cogment program, which registers, serves and joins with its code.

    `cog_settings` may be None where no types are needed, as for a controller. The `properties` of a
    registration describe it to the directory, which is by default the one in
    COGMENT_DIRECTORY_ENDPOINT. `prometheus_registry`, by default the client library's own, is
    served beside our metrics.
    """

    def __init__(
        self,
        user_id: str,
        cog_settings: Any,
        asyncio_loop: asyncio.AbstractEventLoop | None = None,
        prometheus_registry: Any = None,
        directory_endpoint: Endpoint | None = None,
        directory_auth_token: str | None = None,
        metadata: GrpcMetadata | None = None,
    ) -> None:
        if not isinstance(user_id, str):
            raise UsageError(f"Context takes user_id as text, not {user_id!r}.")
        if not isinstance(metadata, GrpcMetadata | None):
            raise UsageError("Context takes metadata as a cogment.GrpcMetadata.")
        try:
            self.asyncio_loop = asyncio_loop or asyncio.get_running_loop()
        except RuntimeError:
            raise UsageError(
                "Context needs an event loop. Make it in an async function, or pass asyncio_loop."
            ) from None
        self._user_id = user_id
        self._registry = prometheus_registry
        self._cog_settings = cog_settings
        self._weights = WeightCache()
        self._metadata = metadata.copy() if metadata else GrpcMetadata()
        self._directory = OwnDirectory(directory_endpoint, directory_auth_token, self._metadata)
        self._properties: dict[tuple[ServiceKind, str], dict[str, str]] = {}
        self._environments: dict[str, Implementation] = {}
        self._actors: dict[str, Implementation] = {}
        self._hook: HookFunction | None = None
        self._datalog: DatalogFunction | None = None
        self._serving = False
        self._port = 0

    @property
    def served_port(self) -> int:
        """The port that `serve_all_registered` listens on, or 0 while it does not."""
        return self._port

    def has_specs(self) -> bool:
        return self._cog_settings is not None

    def register_environment(
        self,
        impl: Callable[[EnvironmentSession], Awaitable[Any]],
        impl_name: str = "default",
        properties: _DirectoryProperties = None,
    ) -> None:
        """Register an environment. A trial that names none gets the first one registered."""
        self._check_registration(impl, "environment", impl_name in self._environments, impl_name)
        self._properties[ServiceKind.ENVIRONMENT, impl_name] = self._directory.properties(
            properties
        )
        self._environments[impl_name] = Implementation(
            name=impl_name, run=impl, config_space=config_space(self._specs().environment)
        )

    def register_actor(
        self,
        impl: Callable[[ActorSession], Awaitable[Any]] | Policy[..., Any],
        impl_name: str,
        actor_classes: Iterable[str] | None = (),
        properties: _DirectoryProperties = None,
    ) -> None:
        """Register an actor. A seat that names none gets the first that lists its class.

        With no `actor_classes` it plays any class, but only when it is asked for by name.
        """
        self._check_registration(impl, "actor", impl_name in self._actors, impl_name)
        self._specs()
        classes = tuple(names_in(actor_classes or (), "register_actor"))
        self._properties[ServiceKind.ACTOR, impl_name] = self._directory.properties(properties)
        self._actors[impl_name] = Implementation(name=impl_name, run=impl, classes=classes)

    def register_pre_trial_hook(
        self, impl: HookFunction, properties: _DirectoryProperties = None
    ) -> None:
        self._check_registration(impl, "pre-trial hook", self._hook is not None)
        self._properties[ServiceKind.PREHOOK, ""] = self._directory.properties(properties)
        self._hook = impl

    def register_datalog(
        self, impl: DatalogFunction, properties: _DirectoryProperties = None
    ) -> None:
        self._check_registration(impl, "datalog", self._datalog is not None)
        self._properties[ServiceKind.DATALOG, ""] = self._directory.properties(properties)
        self._datalog = impl

    async def serve_all_registered(
        self,
        served_endpoint: ServedEndpoint | None = None,
        prometheus_port: int | None = None,
        directory_registration_host: str | None = None,
    ) -> None:
        """Serve until cancelled: on loopback, unless TRIALYARD_HOST names another address.

        With a directory, each implementation is listed there meanwhile.
        """
        if not isinstance(directory_registration_host, str | None):
            raise UsageError("directory_registration_host takes a host's name or address.")
        endpoint = ServedEndpoint() if served_endpoint is None else served_endpoint
        if not isinstance(endpoint, ServedEndpoint):
            raise UsageError(f"Expected cogment.ServedEndpoint(PORT), but got {endpoint!r}.")
        if not (self._environments or self._actors or self._hook or self._datalog):
            raise UsageError("There is nothing to serve. Register an implementation first.")
        if self._serving:
            raise UsageError("This Context is serving already. Make another for a second port.")
        directory = self._directory.get()
        self._serving = True
        try:
            async with AsyncExitStack() as stack:
                settings = Settings.read()
                server = Server(settings, credentials=server_credentials(endpoint))
                host = Host(settings.limits, on_error=_log_participant)
                self._add_services(server, host, stack)
                if prometheus_port is not None:
                    await self._serve_metrics(host, settings, prometheus_port, stack)
                port = await server.start(int(endpoint.port))
                # Not sooner: gRPC 1.62 never stops a server whose start was cancelled.
                stack.push_async_callback(server.stop)
                if directory:
                    client, where = directory._client, directory_registration_host or ""
                    listed = registered(client, server, self._listings(), where)
                    await stack.enter_async_context(listed)
                self._port = port
                logger.info("Serving on port %d.", port)
                await asyncio.Future()
        finally:
            self._serving, self._port = False, 0

    async def join_trial(
        self,
        trial_id: str,
        endpoint: Endpoint | None = None,
        impl_name: str | None = None,
        actor_name: str | None = None,
        actor_class: str | None = None,
    ) -> None:
        """Play a client actor's seat, chosen by name or else by class, until its code returns.

        `impl_name` overrides the trial's choice of implementation. Given alone, it asks for a seat
        of the first class that it lists. What the actor's code raises is raised here.
        """
        endpoint = await found(self._directory, endpoint, ServiceType.CLIENT_ACTOR)
        url, credentials = destination(endpoint)
        if not self._actors:
            raise UsageError("join_trial() needs an actor to play. Call register_actor() first.")
        catalog = self._catalog()
        if impl_name:
            classes = look_up(impl_name, self._actors, "actor").classes
            actor_class = actor_class or next(iter(classes), None)
        if not (actor_name or actor_class):
            raise UsageError("join_trial() needs an actor_name or an actor_class to find a seat.")
        errors: list[BaseException] = []
        settings = Settings.read()
        host = Host(settings.limits, lambda _, error, __: errors.append(error), self._weights)
        try:
            await join(
                url,
                checked_trial_id(trial_id),
                catalog,
                host,
                settings,
                implementation=impl_name or "",
                name=actor_name or "",
                actor_class="" if actor_name else actor_class or "",
                credentials=credentials,
                metadata=self._metadata.to_grpc_metadata(),
            )
        finally:
            await host.close()
        if errors:
            raise errors[0]

    def get_controller(self, endpoint: Endpoint | None = None) -> Controller:
        """Return a controller. Only `cogment://discover`, the default, needs `await`."""
        make = partial(Controller, user_id=self._user_id, metadata=self._metadata)
        return client_at(self._directory, endpoint, ServiceType.LIFE_CYCLE, make)

    def get_datastore(self, endpoint: Endpoint | None = None) -> Datastore:
        """Return a datastore client. Only `cogment://discover`, the default, needs `await`."""
        make = partial(Datastore, cog_settings=self._cog_settings, metadata=self._metadata)
        return client_at(self._directory, endpoint, ServiceType.DATASTORE, make)

    async def get_model_registry(self, endpoint: Endpoint | None = None) -> _FirstModelRegistry:
        """Return the registry client that Cogment has deprecated."""
        endpoint = await found(self._directory, endpoint, ServiceType.MODEL_REG)
        return _FirstModelRegistry(endpoint, self._metadata)

    async def get_model_registry_v2(self, endpoint: Endpoint | None = None) -> ModelRegistry:
        endpoint = await found(self._directory, endpoint, ServiceType.MODEL_REG)
        return ModelRegistry(endpoint, self._metadata)

    def get_directory(
        self, endpoint: Endpoint, authentication_token: str | None = None
    ) -> Directory:
        """Return a client of any directory. The token picks a partition of its entries."""
        return Directory(endpoint, authentication_token, self._metadata)

    def get_context_directory(self) -> Directory | None:
        """Return the directory that this context registers at and asks, if it has one."""
        return self._directory.get()

    def _listings(self) -> list[Listing]:
        listings = listings_of(self._catalog()) if self._environments or self._actors else []
        others = {ServiceKind.PREHOOK: self._hook, ServiceKind.DATALOG: self._datalog}
        listings += [(kind, {}) for kind, function in others.items() if function]
        return [
            (kind, {**self._properties[kind, own.get(IMPLEMENTATION, "")], **own})
            for kind, own in listings
        ]

    def _check_registration(self, impl: object, kind: str, taken: bool, name: object = "") -> None:
        if self._serving:
            raise UsageError(f"Register every {kind} before serve_all_registered().")
        if not isinstance(name, str):
            raise UsageError(f"impl_name takes text, not {name!r}.")
        if taken:
            which = f'the {kind} "{name}"' if name else f"its {kind}"
            raise UsageError(f"This Context has {which} already.")
        check_implementation(impl, kind)

    def _specs(self) -> Any:
        if not all(hasattr(self._cog_settings, name) for name in ("actor_classes", "environment")):
            raise UsageError(
                "Actors and environments need the module that `trialyard generate` writes: "
                "pass it to Context as cog_settings."
            )
        return self._cog_settings

    def _catalog(self) -> Catalog:
        return Catalog(class_spaces(self._cog_settings), self._environments, self._actors)

    async def _serve_metrics(
        self, host: Host, settings: Settings, port: int, stack: AsyncExitStack
    ) -> None:
        try:
            require_metrics()
        except UsageError as error:  # Cogment's SDK has the library, so programs count on it
            logger.warning("prometheus_port is ignored. %s", error)
            return
        server = MetricsServer(HostMetrics(host).collect, settings, registry=self._registry)
        await server.start(int(port))
        stack.push_async_callback(server.stop)
        logger.info("Serving metrics at %s.", server.url)

    def _add_services(self, server: Server, host: Host, stack: AsyncExitStack) -> None:
        if self._hook:
            hooks = HookService(self._hook, self._cog_settings)
            server.add("cogmentAPI.TrialHooksSP", OnPreTrial=hooks.on_pre_trial)
        if self._datalog:
            datalogs = DatalogService(self._datalog, self._cog_settings)
            stack.push_async_callback(datalogs.close)
            server.add("cogmentAPI.DatalogSP", RunTrialDatalog=datalogs.run)
        if self._environments or self._actors:
            stack.push_async_callback(host.close)
            add_participant_services(server, self._catalog(), host)

    def __repr__(self) -> str:
        return f"Context(user_id={self._user_id!r}, served_port={self._port})"


def _log_participant(init: SessionInit, error: BaseException, fault: Fault) -> None:
    kind = "actor" if init.actor_class else "environment"
    log_fault(f"The {kind} {init.name!r}", init.trial_id, fault)
