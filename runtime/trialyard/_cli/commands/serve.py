"""`trialyard serve`: hosts implementations as a gRPC service."""

import asyncio
import sys
from contextlib import redirect_stdout
from typing import Any

import click

from trialyard._base.errors import TrialyardError, UsageError
from trialyard._base.faults import Fault
from trialyard._cli import output
from trialyard._cli.logs import log, log_options, start_server_log
from trialyard._cli.options import (
    DEFAULT_PORT,
    adapter_options,
    binding_options,
    command_settings,
    fault_options,
    metrics_option,
    port_option,
)
from trialyard._cli.project_option import project_path
from trialyard._cli.registration import registrar, registration_options
from trialyard._cli.runs.flags import keywords_of
from trialyard._cli.shutdown import Shutdown, run_and_exit, until
from trialyard._hosted.libraries import is_adapter
from trialyard._hosted.llm.settings import is_model
from trialyard._links.grpc.server import Server
from trialyard._links.host_service import add_participant_services
from trialyard._links.metrics import HostMetrics, MetricsServer
from trialyard._links.self_registration import listings_of
from trialyard._links.vector.host import VectorHost
from trialyard._project import Project
from trialyard._project.adapters import RANDOM
from trialyard._run.options import TrialOptions
from trialyard._sessions.host import Host
from trialyard._sessions.ports import SessionInit
from trialyard._sessions.weights import WeightCache

_SECONDS_TO_FLUSH_STREAMS = 5.0


@click.command("serve")
@click.argument("implementations", nargs=-1, metavar="[IMPL]...")
@port_option(DEFAULT_PORT + 1)
@click.option(
    "--protocol",
    type=click.Choice(["both", "cogment"], case_sensitive=False),
    default="both",
    show_default=True,
    help="Offer trialyard's faster protocol beside Cogment's, or only Cogment's.",
)
@adapter_options
@binding_options
@registration_options
@metrics_option
@log_options
@fault_options
def command(
    implementations: tuple[str, ...],
    port: int,
    protocol: str,
    metrics_port: int | None,
    **flags: Any,
) -> None:
    """Host the named implementations, or all of the project's, as a gRPC service.

    An IMPL may be an adapter, such as gymnasium:CartPole-v1, which needs no project.
    """
    start_server_log()
    settings, registered = command_settings(), registrar()
    with redirect_stdout(sys.stderr):  # the address is the first line of stdout
        listed = [
            name
            for name in implementations
            if not (is_adapter(name) or is_model(name) or name == RANDOM)
        ]
        load = Project.load if listed or not implementations else Project.load_or_empty
        options = TrialOptions.take(keywords_of(flags))
        catalog = load(project_path(), settings).catalog(implementations or None, options)
    if not (catalog.environments or catalog.actors):
        raise UsageError('There is nothing to serve. List code under "implementations".')

    async def serve(shutdown: Shutdown) -> int:
        server, weights = Server(settings), WeightCache()
        participants = Host(settings.limits, _log_fault, weights)
        vectors = VectorHost(catalog, settings, weights, _log_vector_fault)
        add_participant_services(
            server, catalog, participants, batched=protocol == "both", vectors=vectors
        )
        metrics = None
        if metrics_port is not None:
            metrics = MetricsServer(HostMetrics(participants).collect, settings)
            await metrics.start(metrics_port)
        await server.start(port)
        try:
            async with registered(server, listings_of(catalog)):  # left before the drain begins
                output.say(f"listening on {server.url}")
                if metrics:
                    output.say(f"listening on {metrics.url}")
                await shutdown.requested.wait()
        except TrialyardError:
            await server.stop()
            raise
        shutdown.log_drain("Participants", len(participants) + len(vectors))
        # The port closes now, for a successor. Open streams last until their trials have ended.
        closing = asyncio.create_task(server.stop(shutdown.grace + _SECONDS_TO_FLUSH_STREAMS))
        await until(shutdown.forced, _drain(participants, vectors, shutdown.grace_left))
        await asyncio.gather(participants.close(), vectors.close())
        await asyncio.gather(server.stop(), closing)
        if metrics:
            await metrics.stop()
        return 0

    run_and_exit(serve)


async def _drain(participants: Host, vectors: VectorHost, grace: float) -> None:
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(vectors.drain(grace))
        await participants.drain(grace)


def _log_vector_fault(name: str, fault: Fault) -> None:
    text = f"{fault.message}\n{fault.traceback}".rstrip()
    about = {"participant": name, "kind": fault.kind}
    log.error('In a vector, "%s" failed: %s', name, text, extra=about)


def _log_fault(init: SessionInit, _: BaseException, fault: Fault) -> None:
    when = "" if fault.tick is None else f" at tick {fault.tick}"
    text = f"{fault.message}\n{fault.traceback}".rstrip()
    about: dict[str, object] = {"trial": init.trial_id, "participant": init.name}
    about |= {"tick": fault.tick, "kind": fault.kind}
    log.error('Trial %s: "%s" failed%s: %s', init.trial_id, init.name, when, text, extra=about)
