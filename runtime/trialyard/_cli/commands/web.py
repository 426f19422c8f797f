"""`trialyard web`: serves the step API and the web page."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from trialyard._base.extras import require
from trialyard._cli.logs import log_options, start_server_log
from trialyard._cli.options import (
    COUNT,
    adapter_options,
    admission_options,
    binding_options,
    command_settings,
    fault_options,
    max_ticks_option,
    metrics_option,
    port_option,
    public_picture_option,
    recording_options,
    settings_option,
)
from trialyard._cli.runs.flags import keywords_of, runner_of
from trialyard._cli.servers import Listener, orchestrating, raise_open_file_limit, until_drained
from trialyard._cli.shutdown import Shutdown, run_and_exit
from trialyard._links.grpc.access import bind_host
from trialyard._links.metrics import MetricsServer
from trialyard._run.options import TrialOptions
from trialyard._web import defaults as web_defaults


@click.command("web")
@click.argument("scenario", required=False)
@port_option(web_defaults.PORT)
@click.option("--seat", metavar="NAME", help="The seat that programs play.  [default: the first]")
@click.option(
    "--max-episodes",
    type=COUNT,
    metavar="N",
    help="How many episodes may be open at once. It caps the page's trials too.  "
    f"[default: TRIALYARD_MAX_EPISODES, or {web_defaults.MAX_EPISODES}]",
)
@click.option(
    "--idle-timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="When an abandoned episode expires.  "
    f"[default: TRIALYARD_MAX_IDLE_SECONDS, or {web_defaults.IDLE_SECONDS:g}]",
)
@click.option("--show-state", is_flag=True, help="Let /state show what the seat cannot see.")
@public_picture_option
@max_ticks_option
@settings_option
@click.option(
    "--actor",
    "actors",
    multiple=True,
    metavar="NAME=IMPL[@ENDPOINT]",
    help="Replace who plays another seat. Repeatable.",
)
@click.option("--coach", "coaches", multiple=True, metavar="SEAT=IMPL", help="As for `run`.")
@adapter_options
@recording_options
@admission_options
@binding_options
@metrics_option
@log_options
@fault_options
def command(port: int, seat: str | None, metrics_port: int | None, **flags: Any) -> None:
    """Serve the web page, and open SCENARIO to programs that call reset and step.

    On the page you start, play, watch and compare trials. Programs speak OpenEnv's WebSocket
    protocol, HTTP or MCP, and /docs lists the routes. SCENARIO may be an adapter, such as
    gymnasium:CartPole-v1, which needs no project.
    """
    require("web", *web_defaults.MODULES)
    from trialyard._web.server import WebServer
    from trialyard._web.step.catalog import web_catalog

    start_server_log()
    raise_open_file_limit()
    settings, keywords = command_settings(), keywords_of(flags)
    bind_host(settings)  # refused before a slow environment is built
    with redirect_stdout(sys.stderr):  # the address is the first line of stdout
        runner = runner_of(keywords)
        catalog = web_catalog(runner, TrialOptions.take(keywords), seat)
    given = {name: value for name, value in keywords.items() if value is not None}

    async def serve(shutdown: Shutdown) -> int:
        engine = runner.open().engine
        server = WebServer(runner, catalog, settings, **given)
        ports: list[tuple[Listener, int]] = [(server, port)]
        if metrics_port is not None:
            ports.append((MetricsServer(engine.metrics.collect, settings), metrics_port))
        async with orchestrating(runner, ports):
            await until_drained(shutdown, engine)
            await server.end_episodes()
        return 0

    run_and_exit(serve)
