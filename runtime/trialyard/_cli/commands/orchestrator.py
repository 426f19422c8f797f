"""`trialyard orchestrator`: runs a project's trials for other processes."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from trialyard._base.discovery_queries import ServiceKind
from trialyard._base.extras import require
from trialyard._cli.logs import log_options, start_server_log
from trialyard._cli.options import (
    DEFAULT_PORT,
    PORT,
    admission_options,
    binding_options,
    command_settings,
    fault_options,
    metrics_option,
    port_option,
    recording_options,
)
from trialyard._cli.registration import registrar, registration_options
from trialyard._cli.runs.flags import keywords_of, runner_of
from trialyard._cli.servers import Listener, orchestrating, raise_open_file_limit, until_drained
from trialyard._cli.shutdown import Shutdown, run_and_exit
from trialyard._links.grpc.server import Server
from trialyard._links.metrics import MetricsServer
from trialyard._rpc.services import register_orchestrator
from trialyard._run.options import TrialOptions
from trialyard._web import defaults as web_defaults


@click.command("orchestrator")
@port_option(DEFAULT_PORT)
@click.option(
    "--web-port", type=PORT, metavar="N", help="Serve the web page and its routes here too."
)
@recording_options
@admission_options
@binding_options
@registration_options
@metrics_option
@log_options
@fault_options
def command(
    port: int,
    web_port: int | None,
    metrics_port: int | None,
    **flags: Any,
) -> None:
    """Run the project's trials for `run --orchestrator`, `join` and Cogment's controllers."""
    if web_port is not None:
        require("web", *web_defaults.MODULES)
        raise_open_file_limit()
    start_server_log()
    settings, listed = command_settings(), registrar()
    with redirect_stdout(sys.stderr):  # the address is the first line of stdout
        runner = runner_of(keywords_of(flags))
        if web_port is not None and runner.named_store:
            runner.planner.allow_no_project()
        planner, project = runner.planner, runner.planner.project
        for scenario in project.scenarios:  # a slow import would hold up the trials under way
            project.catalog_for(project.resolve(scenario))

    async def serve(shutdown: Shutdown) -> int:
        server, engine = Server(settings), runner.open().engine
        web = None
        readers = register_orchestrator(engine, planner, server)
        ports: list[tuple[Listener, int]] = [(server, port)]
        if web_port is not None:
            from trialyard._web.server import WebServer
            from trialyard._web.step.catalog import ScenarioCatalog

            catalog = ScenarioCatalog(planner, TrialOptions(), joinable=True, may_be_empty=True)
            web = WebServer(runner, catalog, settings)
            ports.append((web, web_port))
        if metrics_port is not None:
            ports.append((MetricsServer(engine.metrics.collect, settings), metrics_port))
        async with orchestrating(runner, ports):
            async with listed(server, [(ServiceKind.LIFECYCLE, {}), (ServiceKind.ACTSERVICE, {})]):
                await shutdown.requested.wait()
            await until_drained(shutdown, engine, [server], readers)
            if web:
                await web.end_episodes()
        return 0

    run_and_exit(serve)
