"""`trialyard orchestrator`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from trialyard._cli.logs import start_log
from trialyard._cli.options import (
    DEFAULT_PORT,
    PORT,
    binding_options,
    project_path,
    recording_options,
    recording_path,
)
from trialyard._cli.servers import orchestrating
from trialyard._cli.shutdown import Shutdown, run_and_exit
from trialyard._links.server import Server
from trialyard._orchestrator.plans import Planner
from trialyard._orchestrator.serving import offer_orchestrator
from trialyard._orchestrator.yard import Yard
from trialyard._project import Project


@click.command("orchestrator")
@click.option(
    "--port",
    type=PORT,
    default=DEFAULT_PORT,
    show_default=True,
    metavar="N",
    help="0 picks a free one.",
)
@recording_options
@binding_options
def command(
    port: int, store: Path | None, no_record: bool, host: str | None, insecure: bool
) -> None:
    """Run the project's trials for `run --orchestrator`, `join` and Cogment's controllers."""
    start_log()
    with redirect_stdout(sys.stderr):  # the address is the first line of stdout
        project = Project.load(project_path())
        for scenario in project.scenarios:  # a slow import would hold up the trials under way
            project.catalog_for(project.resolve(scenario))
    records = recording_path(store, no_record)

    async def serve(shutdown: Shutdown) -> int:
        server, yard = Server(host, insecure=insecure), Yard(store=records)
        offer_orchestrator(yard, Planner(project), server)
        async with orchestrating(yard, [(server, port)]):
            await shutdown.asked.wait()
        return 0

    run_and_exit(serve)
