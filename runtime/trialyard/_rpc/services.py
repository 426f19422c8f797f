"""The registration of an orchestrator's services with gRPC servers."""

import asyncio
from collections.abc import Sequence

from trialyard._base.errors import UsageError, whole_number
from trialyard._base.settings import Settings
from trialyard._engine.engine import Engine
from trialyard._links.grpc.server import Server
from trialyard._project.cogment_files import SpecTypes
from trialyard._rpc.control import Control
from trialyard._rpc.datastore.readers import SampleReaders
from trialyard._rpc.datastore.services import register_read_only_datastore
from trialyard._rpc.lifecycle import Lifecycle
from trialyard._rpc.registry import RegistryService
from trialyard._rpc.seats import register_seats
from trialyard._run.planner import Planner
from trialyard._run.runner import Runner
from trialyard._wire.cogment_pb2 import TrialParams


def register_orchestrator(
    engine: Engine,
    planner: Planner | None,
    server: Server,
    *,
    actor_server: Server | None = None,
    defaults: TrialParams | None = None,
    hooks: Sequence[str] = (),
    types: SpecTypes | None = None,
) -> SampleReaders:
    """Add the services. With no planner, trials start from `defaults`, through `hooks`.

    Such trials are recorded with `types`. Whoever stops the server sets `stopping` on the result.
    """
    readers, limits = SampleReaders(asyncio.Event()), engine.settings.limits
    engine.ended.serves_controllers = True
    lifecycle = Lifecycle(engine, planner, defaults, hooks, types)
    lifecycle.register(server)
    Control(engine, planner, lifecycle).register(server)
    RegistryService(engine.weight_store, limits, stopping=readers.stopping).register(server)
    register_read_only_datastore(server, engine.recorder, readers, limits)
    register_seats(actor_server or server, engine)
    return readers


async def serve(runner: Runner, port: int, settings: Settings) -> str:
    """Let controllers and client actors reach an open runner until it closes. Returns the URL."""
    if runner.url:
        raise UsageError(f"This Orchestrator stands for {runner.url}, which serves already.")
    if runner.has_workers:
        raise UsageError("An Orchestrator with workers or Ray cannot serve. Open one without.")
    engine, server = runner.engine, Server(settings)
    readers = register_orchestrator(engine, runner.planner, server)
    await server.start(whole_number(port, "A port"))
    runner.on_close.push_async_callback(server.stop)
    runner.on_close.callback(readers.stopping.set)
    return server.url
