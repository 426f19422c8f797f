"""`trialyard join`: plays one seat of a remote trial in this process."""

import asyncio
from contextlib import suppress

import click
import grpc

from trialyard._base.errors import PeerError, TrialyardError, UsageError, suggest
from trialyard._base.faults import Fault
from trialyard._cli import output
from trialyard._cli.logs import start_log
from trialyard._cli.options import command_settings, json_option, liveness_option, variable_option
from trialyard._cli.project_option import project_path
from trialyard._cli.shutdown import Shutdown, run_and_exit, until
from trialyard._core.outcomes import Ending, Outcome
from trialyard._links.client_actor import PLAYABLE_CLASS_KEY, join
from trialyard._links.grpc.rpc import explain
from trialyard._project import Project
from trialyard._project.adapters import RANDOM
from trialyard._run.control_client import ControlClient
from trialyard._sessions.host import Host
from trialyard._sessions.ports import SessionInit

_SECONDS_AFTER_A_FAULT = 2.0


@click.command("join")
@click.argument("url")
@click.argument("trial")
@click.option("--as", "name", required=True, metavar="NAME", help="The actor whose seat to take.")
@click.option(
    "--implementation",
    required=True,
    metavar="IMPL",
    help="Who plays it: an actor of this project, or random.",
)
@liveness_option
@variable_option(
    "--token",
    "TRIALYARD_TOKEN",
    "The seat's token, or the server's.  [default: TRIALYARD_TOKEN]",
    metavar="TOKEN",
)
@json_option
def command(url: str, trial: str, name: str, implementation: str, as_json: bool) -> None:
    """Play an open seat of TRIAL, an id or the start of one, at the orchestrator at URL.

    A seat is open if its endpoint is cogment://client.
    """
    settings = command_settings()
    start_log("warning", "bare")
    project = (Project.load_or_empty if implementation == RANDOM else Project.load)(
        project_path(), settings
    )
    catalog = project.catalog([implementation])
    if implementation not in catalog.actors:
        hint = suggest(implementation, project.catalog().actors)
        raise UsageError(f'"{implementation}" is an environment, and a seat needs an actor. {hint}')
    playable = [
        (PLAYABLE_CLASS_KEY, each.encode()) for each in catalog.actors[implementation].classes
    ]
    faults: list[Fault] = []
    ending = Ending(None, f'"{name}" left before the trial had ended.')

    def show_fault(init: SessionInit, _: BaseException, fault: Fault) -> None:
        faults.append(fault)
        when = "" if fault.tick is None else f" at tick {fault.tick}"
        output.note(f'"{init.name}" failed{when}: {fault.message}', "red")
        output.note(fault.traceback)

    async def ask_for_ending() -> Ending | None:
        with suppress(TrialyardError):
            async with ControlClient(url, settings) as client:
                result = await client.wait(trial)
            return Ending(result.outcome, result.reason)
        return None

    async def play(host: Host) -> None:
        nonlocal ending
        # In case the actor's code is gone before the end. By then a `run` may have closed its port.
        asking = asyncio.create_task(ask_for_ending())
        try:
            heard = await join(
                url,
                trial,
                catalog,
                host,
                settings,
                implementation=implementation,
                name=name,
                metadata=playable,
            )
            if not heard:  # an optional actor that raised must exit, to be started again
                await asyncio.wait([asking], timeout=_SECONDS_AFTER_A_FAULT if faults else None)
            ending = heard or (asking.result() if asking.done() else None) or ending
        except grpc.aio.AioRpcError as error:
            raise PeerError(explain(error, url)) from None
        finally:
            asking.cancel()
            await asyncio.wait([asking])

    async def take_seat(shutdown: Shutdown) -> int:
        host = Host(settings.limits, show_fault)
        try:
            await until(shutdown.requested, play(host))
        finally:
            await host.close()
        if as_json:
            output.say_json({"outcome": ending.outcome, "reason": ending.reason})
        else:
            text = f"{ending.outcome}: {ending.reason}" if ending.outcome else ending.reason
            output.say(text, output.OUTCOME_COLOURS.get(ending.outcome or ""))
        return 1 if faults or ending.outcome in (Outcome.FAILED, Outcome.INTERRUPTED) else 0

    run_and_exit(take_seat)
