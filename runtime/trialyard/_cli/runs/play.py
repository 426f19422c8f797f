"""Plays a schedule for a command: here or at an orchestrator, with a progress bar and Ctrl-C."""

import asyncio
import shlex
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, aclosing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from trialyard._base.errors import UsageError
from trialyard._cli import output
from trialyard._cli.human.person import Person
from trialyard._cli.runs.debugger import Debugger
from trialyard._cli.runs.invitations import invite, open_seats_of
from trialyard._cli.runs.progress import progress_bar
from trialyard._cli.runs.reports import Report
from trialyard._cli.shutdown import Shutdown, run_and_exit, until
from trialyard._core.pace import MANUAL, TickInterval, checked_interval
from trialyard._engine.engine import Engine
from trialyard._engine.external_seats import human_seats
from trialyard._engine.stopping import Started
from trialyard._run.control_client import ControlClient
from trialyard._run.planner import Planner, TrialOptions
from trialyard._run.runs import Run
from trialyard._run.schedules import ScheduledRun
from trialyard._run.steerers import steerer_of
from trialyard._run.workers import Spread

if TYPE_CHECKING:
    from trialyard._cli.runs.web_seats import WebSeats

_STOPPING = "Stopping. Another Ctrl-C or signal stops at once."


def play_and_exit(
    report: Report,
    planner: Planner,
    parallel: int | None,
    url: str | None,
    records: Path | None,
    web: "WebSeats | None" = None,
    *,
    spread: Spread | None = None,
) -> NoReturn:
    schedule = report.schedule
    if spread:
        _play_on_workers(report, planner, parallel, records, spread)
    open_seats = {
        part.label: open_seats_of(part, None if url else planner) for part in schedule.parts
    }

    debugger = Debugger() if schedule.terms.request.debug else None
    paces = {part.label: _pace(part, None if url else planner) for part in schedule.parts}
    person = _person(report, None if url or web else planner)
    serve = any(open_seats.values()) or any(paces.values())

    async def play(shutdown: Shutdown) -> int:
        async with AsyncExitStack() as stack:
            engine: Engine | ControlClient
            if url is None:
                engine, door = await _open_engine(stack, planner, serve, records, debugger)
                if web:
                    await web.open(stack, engine)
            else:
                engine, door = (
                    await stack.enter_async_context(ControlClient(url, planner.settings)),
                    url,
                )

            async def start(request: TrialOptions, seed: int) -> Started:
                trial: Started
                if web:
                    trial = web.start(planner.plan(request), seed)
                elif isinstance(engine, Engine):
                    plan = planner.plan(request)
                    trial = engine.start(person.seated(plan) if person else plan, seed)
                else:
                    trial = await engine.start(request, seed)
                if seats := open_seats[request.label]:
                    await invite(door, trial.id, seats, steerer_of(trial))
                _explain_steering(door, paces[request.label], trial)
                return trial

            await schedule.note(engine)
            run = ScheduledRun(
                start,
                schedule,
                planner.settings.limits,
                1 if debugger or person or web else parallel,
            )
            if debugger:
                debugger.on_quit = run.start_no_more
            await follow(run, report, shutdown, person)
        return 1 if report.tally.failed else 0

    run_and_exit(play)


def _play_on_workers(
    report: Report, planner: Planner, parallel: int | None, records: Path | None, spread: Spread
) -> NoReturn:
    from trialyard._run.workers.trials import refuse_for_workers

    schedule = report.schedule
    if schedule.terms.request.debug:
        raise UsageError("--pdb needs the code in this process. Leave out --workers and --ray.")
    for part in schedule.parts:
        refuse_for_workers(planner.plan(part))

    async def play(shutdown: Shutdown) -> int:
        async with AsyncExitStack() as stack:
            engine, _ = await _open_engine(stack, planner, False, records, None)
            shutdown.notice, shutdown.last_words = _STOPPING, partial(report.show, 0.0)
            opening = asyncio.create_task(spread.open(planner, engine))
            if not await until(shutdown.asked, opening):
                await schedule.note(engine)  # the report offers to resume it
                shutdown.last_words = lambda: None
                report.show(0.0)
                return 0
            pool = opening.result()
            stack.push_async_callback(pool.close, "The run is over.")
            await schedule.note(engine)
            run = ScheduledRun(
                pool.start, schedule, planner.settings.limits, parallel or pool.parallel
            )
            await follow(run, report, shutdown)
        return 1 if report.tally.failed else 0

    run_and_exit(play)


def _person(report: Report, planner: Planner | None) -> Person | None:
    """The one at this terminal, if a run has a seat for them."""
    schedule = report.schedule
    if planner is None or schedule.terms.kind == "tournament":
        return None
    if any(human_seats(planner.plan(part)) for part in schedule.parts):
        return Person(on_stderr=report.as_json)
    return None


def _pace(request: TrialOptions, planner: Planner | None) -> TickInterval:
    if planner:
        return planner.plan(request).spec.tick_interval
    return checked_interval(dict(request.settings).get("tick_interval"))


def _explain_steering(url: str, pace: TickInterval, trial: Started) -> None:
    where = f"--orchestrator {url} {shlex.quote(trial.id)}"
    if pace == MANUAL:
        output.note("This trial is manual. Open each tick, or send it news, with:")
        output.note(f"  trialyard trials tick {where}")
    elif pace:
        output.note(f"This trial opens a tick every {pace:g} s. Send it news with:")
    if pace:
        output.note(f"  trialyard signal {where} TEXT")


async def _open_engine(
    stack: AsyncExitStack,
    planner: Planner,
    serve: bool,
    store: Path | None,
    debugger: Debugger | None,
) -> tuple[Engine, str]:
    """An engine in this process, and the URL at which its seats are taken."""
    engine, url = (
        Engine(planner.settings, store=store, on_error=debugger.open if debugger else None),
        "",
    )
    if serve:
        from trialyard._links.grpc.server import Server
        from trialyard._rpc.services import offer_orchestrator

        server = Server(planner.settings)
        offer_orchestrator(engine, planner, server)
        await server.start(0)
        stack.push_async_callback(server.stop)
        url = server.url
        output.note(f"listening on {url}")
    stack.push_async_callback(engine.close, "The run is over.")
    return engine, url


async def follow(
    run: Run, report: Report, shutdown: Shutdown, person: Person | None = None
) -> None:
    async def stop_when_asked() -> None:
        if person:  # who will play no last tick
            gone = await until(shutdown.asked, person.gone.wait())
            await run.stop("The input ended." if gone else "The run was interrupted.", grace=0)
        else:
            await shutdown.asked.wait()
            reason = "The run was interrupted."
            ending = (
                run.drain(reason, shutdown.grace_left) if shutdown.drain_by else run.stop(reason)
            )
            await until(shutdown.insisted, ending)

    hide_bar: Callable[[], None] | None = None

    def show() -> None:
        shutdown.last_words = lambda: None
        if hide_bar:
            hide_bar()
        if run.retried:
            again = output.counted(run.retried, "attempt")
            output.note(f"Played again after a lost connection: {again}.", "yellow")
        report.show(run.seconds)

    async with AsyncExitStack() as stack:
        # An error, such as a lost orchestrator, still leaves the trials so far to report.
        stack.push(lambda error, *_: show() if report.tally.trials or not error else None)
        shutdown.notice = "" if person else _STOPPING
        shutdown.last_words = show
        if sys.stderr.isatty() and not (
            person or report.as_json or report.schedule.terms.request.debug
        ):
            hide_bar = stack.enter_context(progress_bar(report.schedule.total, report.tally))
        stack.callback(asyncio.create_task(stop_when_asked()).cancel)
        async for index, result in await stack.enter_async_context(aclosing(run.results())):
            if person:
                await person.see_the_end()
            report.add(index, result)
            shutdown.status |= result.error is not None
