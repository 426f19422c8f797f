"""`trialyard run`."""

import asyncio
import shlex
import sys
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, aclosing
from functools import partial
from pathlib import Path

import click

from trialyard._cli import output
from trialyard._cli.logs import start_log
from trialyard._cli.options import json_option, project_path, recording_options, recording_path
from trialyard._cli.output import counted
from trialyard._cli.progress import progress_bar
from trialyard._cli.shutdown import Shutdown, run_and_exit, until
from trialyard._cli.tally import Tally
from trialyard._core.endpoints import CLIENT, normalise_endpoint
from trialyard._core.errors import UsageError
from trialyard._core.seeds import checked_seed
from trialyard._orchestrator.plans import Planner, Request
from trialyard._orchestrator.remote import RemoteYard
from trialyard._orchestrator.runs import DEFAULT_PARALLEL, Run, Started, Starter, new_run_id, orders
from trialyard._orchestrator.yard import Yard
from trialyard._project import Placement, parse_setting
from trialyard._store.results import TrialResult

_COUNT = click.IntRange(min=1)


@click.command("run")
@click.argument("scenario", required=False)
@click.option("--trials", type=_COUNT, default=1, metavar="N", help="How many to run.")
@click.option(
    "--parallel",
    type=_COUNT,
    default=DEFAULT_PARALLEL,
    show_default=True,
    metavar="N",
    help="How many run at once.",
)
@click.option("--seed", type=int, metavar="S", help="Trial i has the seed S + i.")
@click.option("--max-ticks", type=click.IntRange(min=0), metavar="N", help="0 for no limit.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a parameter, as in environment.config.size=6. Repeatable.",
)
@click.option("--environment", metavar="IMPL[@ENDPOINT]", help="Replace the environment.")
@click.option(
    "--actor",
    "actors",
    multiple=True,
    metavar="NAME=IMPL[@ENDPOINT]",
    help="Replace who plays a seat. Repeatable. The endpoint is grpc://HOST:PORT, "
    "or cogment://client to leave the seat open for `trialyard join`.",
)
@click.option("--orchestrator", "url", metavar="URL", help="Run there, from its project.")
@recording_options
@json_option
def command(
    scenario: str | None,
    trials: int,
    parallel: int,
    seed: int | None,
    max_ticks: int | None,
    settings: tuple[str, ...],
    environment: str | None,
    actors: tuple[str, ...],
    url: str | None,
    store: Path | None,
    no_record: bool,
    as_json: bool,
) -> None:
    """Run trials of SCENARIO, by default the project's trial_params, and report their results.

    Ctrl-C stops the trials under way and reports what was done.
    """
    start_log("warning", "bare")
    if url and (store or no_record):
        output.note("--store and --no-record have no effect here: that orchestrator records.")
    placements = dict(map(_parse_actor, actors))
    request = Request(
        scenario=scenario,
        max_ticks=max_ticks,
        settings=tuple(map(parse_setting, settings)),
        environment=environment,
        actors=placements,
        run=new_run_id(),
    )
    report = _Report(trials, checked_seed(seed), as_json)
    wanted = orders(request, trials, report.first_seed)
    if url is None:
        planner = Planner(project_path())
        records = recording_path(store, no_record)
        if records:
            report.records = _how_to_open(request.run or "", store)
        seats: Mapping[str, Placement] = {
            actor.name: Placement(actor.implementation, actor.endpoint)
            for actor in planner.plan(request).spec.actors
        }
    else:
        seats = placements
    open_seats = {
        name: seat.implementation
        for name, seat in seats.items()
        if normalise_endpoint(seat.endpoint) == CLIENT
    }

    async def play(shutdown: Shutdown) -> int:
        async with AsyncExitStack() as stack:
            if url is None:
                start, door = await _open_yard(stack, planner, bool(open_seats), records)
            else:
                start, door = (await stack.enter_async_context(RemoteYard(url))).start, url
            run = Run(start, wanted, parallel)
            if open_seats:
                run.on_start = partial(_invite, door, open_seats)
            await _follow(run, report, shutdown)
        return 1 if report.tally.failed else 0

    run_and_exit(play)


def _parse_actor(text: str) -> tuple[str, Placement]:
    name, _, player = (part.strip() for part in text.partition("="))
    if not (name and player):
        raise UsageError(f'--actor: "{text}" is not NAME=IMPL or NAME=IMPL@ENDPOINT.')
    return name, Placement.parse(player)


async def _open_yard(
    stack: AsyncExitStack, planner: Planner, serve: bool, store: Path | None
) -> tuple[Starter, str]:
    """How to start trials in this process, and the URL at which seats are taken."""
    yard, url = Yard(store=store), ""
    if serve:
        from trialyard._links.server import Server
        from trialyard._orchestrator.serving import offer_orchestrator

        server = Server()
        offer_orchestrator(yard, planner, server)
        await server.start(0)
        stack.push_async_callback(server.stop)
        url = server.url
        output.note(f"listening on {url}")
    stack.push_async_callback(yard.close, "The run is over.")

    async def start(request: Request, seed: int) -> Started:
        return yard.start(planner.plan(request), seed)

    return start, url


def _how_to_open(run: str, store: Path | None) -> str:
    project = ["--project", path] if (path := project_path()) else []
    where = ["--store", str(store)] if store else project
    return f"trialyard trials list {shlex.join(['--run', run, *where])}"


def _invite(url: str, seats: Mapping[str, str], trial: Started) -> None:
    project = ["--project", path] if (path := project_path()) else []
    for name, implementation in seats.items():
        words = [url, trial.id, "--as", name, "--implementation", implementation or "IMPL"]
        output.note(f'The seat "{name}" is open. Take it with:')
        output.note(f"  trialyard join {shlex.join([*words, *project])}")


class _Report:
    def __init__(self, trials: int, first_seed: int, as_json: bool) -> None:
        self.trials = trials
        self.first_seed = first_seed
        self.as_json = as_json
        self.tally = Tally()
        self.records = ""
        """The command that lists this run's trials."""
        self._results: dict[int, TrialResult] = {}

    def add(self, index: int, result: TrialResult) -> None:
        self.tally.add(result)
        if self.as_json:
            self._results[index] = result

    def show(self, seconds: float) -> None:
        tally = self.tally
        tally.show_problems()
        if self.as_json:
            entries = [self._results[index].to_json() for index in sorted(self._results)]
            output.say_json({"trials": entries, "ticks": tally.ticks, "seconds": seconds})
            return
        if tally.trials:
            tally.show_tables()
            output.say()
        done = "" if tally.trials == self.trials else f"{tally.trials:,} of "
        output.say(
            f"{done}{counted(self.trials, 'trial')}, {counted(tally.ticks, 'tick')} "
            f"in {seconds:,.2f} s. Repeat with --seed {self.first_seed}"
        )
        if self.records:
            output.say(f"Recorded. See them with: {self.records}")


async def _follow(run: Run, report: _Report, shutdown: Shutdown) -> None:
    async def stop_when_asked() -> None:
        await shutdown.asked.wait()
        await until(shutdown.insisted, run.stop("The run was interrupted."))

    hide_bar: Callable[[], None] | None = None

    def show() -> None:
        shutdown.last_words = lambda: None
        if hide_bar:
            hide_bar()
        report.show(run.seconds)

    async with AsyncExitStack() as stack:
        # An error, such as a lost orchestrator, still leaves the trials so far to report.
        stack.push(lambda error, *_: show() if report.tally.trials or not error else None)
        shutdown.notice = "Stopping. Press Ctrl-C again to stop at once."
        shutdown.last_words = show
        if sys.stderr.isatty() and not report.as_json:
            hide_bar = stack.enter_context(progress_bar(report.trials, report.tally))
        stack.callback(asyncio.create_task(stop_when_asked()).cancel)
        async for index, result in await stack.enter_async_context(aclosing(run.results())):
            report.add(index, result)
