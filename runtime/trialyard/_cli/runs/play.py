"""Plays a run in a terminal: its progress bar, its people, Ctrl-C and its report."""

import asyncio
import shlex
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, aclosing
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from trialyard._base.figures import counted
from trialyard._cli import output
from trialyard._cli.human.person import Person
from trialyard._cli.runs.debugger import Debugger
from trialyard._cli.runs.invitations import invite, open_seats_of
from trialyard._cli.runs.progress import progress_bar
from trialyard._cli.runs.summaries import Summary
from trialyard._cli.shutdown import Shutdown, run_and_exit, until
from trialyard._core.pace import MANUAL, TickInterval, checked_interval
from trialyard._engine.external_seats import human_seats
from trialyard._engine.handle import TrialHandle
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner
from trialyard._run.runner import Runner
from trialyard._run.runs import Run
from trialyard._run.schedules import Job

if TYPE_CHECKING:
    from trialyard._cli.runs.web_seats import WebSeats

_STOPPING = "Stopping. Another Ctrl-C or signal stops at once."


def play_and_exit(runner: Runner, summary: Summary, web: "WebSeats | None" = None) -> NoReturn:
    """Play the summary's schedule, print the summary, and exit with the run's status."""
    schedule = summary.schedule
    planner = None if runner.url else runner.planner
    open_seats = [open_seats_of(arm, planner) for arm in schedule.arms]
    paces = [_pace(arm, planner) for arm in schedule.arms]
    debugger = Debugger() if schedule.spec.options.debug else None
    person = None if web else _person(summary, planner)
    needs_port = planner and not runner.has_workers and any([*open_seats, *paces])

    def seat_person(plan: Plan, seed: int) -> LiveTrial:
        assert person is not None
        return runner.engine.start(person.seated(plan), seed)

    async def announce(url: str, job: Job, trial: TrialHandle) -> None:
        arm = schedule.arm_index(job.key)
        await invite(url, trial, open_seats[arm])
        _explain_steering(url, paces[arm], trial)

    async def play(shutdown: Shutdown) -> int:
        async with AsyncExitStack() as stack:
            runner.open(on_error=debugger.open if debugger else None)
            stack.push_async_callback(runner.close, "The run is over.", grace=0)
            url = await _serve(runner) if needs_port else runner.url
            if web:
                await web.open(stack)
            interrupted = runner.has_workers and not await _start_workers(runner, summary, shutdown)
            run = await runner.run(schedule, web.start if web else seat_person if person else None)
            if interrupted:  # the run is in the store by now, so the summary can offer to resume it
                summary.show(0.0)
                return 0
            run.ends_at_lockout = True
            if url:
                run.on_start = partial(announce, url)
            if debugger:
                debugger.on_quit = run.start_no_more
            await _follow(run, summary, shutdown, person)
        return 1 if summary.tally.failed or run.lockout else 0

    run_and_exit(play)


async def _start_workers(runner: Runner, summary: Summary, shutdown: Shutdown) -> bool:
    """Start the runner's workers, and return True unless Ctrl-C came first."""
    shutdown.notice, shutdown.before_forced_exit = _STOPPING, partial(summary.show, 0.0)
    started = await until(shutdown.requested, runner.start_workers())
    shutdown.before_forced_exit = lambda: None
    return started


async def _serve(runner: Runner) -> str:
    """Open a port on which seats are taken and trials are steered, and return its URL."""
    from trialyard._rpc.services import serve

    url = await serve(runner, 0, runner.settings)
    output.note(f"listening on {url}")
    return url


def _person(summary: Summary, planner: Planner | None) -> Person | None:
    """The person at this terminal, if the run has a seat for them."""
    schedule = summary.schedule
    if planner is None or schedule.spec.kind == "tournament":
        return None
    if any(human_seats(planner.plan(arm)) for arm in schedule.arms):
        return Person(on_stderr=summary.as_json)
    return None


def _pace(options: TrialOptions, planner: Planner | None) -> TickInterval:
    if planner:
        return planner.plan(options).spec.tick_interval
    return checked_interval(dict(options.settings).get("tick_interval"))


def _explain_steering(url: str, pace: TickInterval, trial: TrialHandle) -> None:
    where = f"--orchestrator {url} {shlex.quote(trial.id)}"
    if pace == MANUAL:
        output.note("This trial is manual. Open each tick, or send it news, with:")
        output.note(f"  trialyard trials tick {where}")
    elif pace:
        output.note(f"This trial opens a tick every {pace:g} s. Send it news with:")
    if pace:
        output.note(f"  trialyard signal {where} TEXT")


async def _follow(run: Run, summary: Summary, shutdown: Shutdown, person: Person | None) -> None:
    """Read the results into the summary, until the run is over or is asked to stop."""

    async def stop_when_asked() -> None:
        if person:  # a soft stop would ask them for one more action
            gone = await until(shutdown.requested, person.gone.wait())
            await run.stop("The input ended." if gone else "The run was interrupted.", grace=0)
        else:
            await shutdown.requested.wait()
            reason = "The run was interrupted."
            ending = (
                run.drain(reason, shutdown.grace_left) if shutdown.drain_by else run.stop(reason)
            )
            await until(shutdown.forced, ending)

    hide_bar: Callable[[], None] | None = None

    def show() -> None:
        shutdown.before_forced_exit = lambda: None
        if hide_bar:
            hide_bar()
        if run.retried:
            again = counted(run.retried, "attempt")
            output.note(f"Played again after a lost connection: {again}.", "yellow")
        summary.show(run.seconds, run.lockout)

    async with AsyncExitStack() as stack:
        # An error, such as a lost orchestrator, still leaves the trials so far to report.
        stack.push(lambda error, *_: show() if summary.tally.trials or not error else None)
        shutdown.notice = "" if person else _STOPPING
        shutdown.before_forced_exit = show
        if sys.stderr.isatty() and not (
            person or summary.as_json or summary.schedule.spec.options.debug
        ):
            bar = progress_bar(summary.schedule.total, summary.tally, summary.schedule.spending)
            hide_bar = stack.enter_context(bar)
        stack.callback(asyncio.create_task(stop_when_asked()).cancel)
        async for batch in await stack.enter_async_context(aclosing(run.batches())):
            if person and batch:
                await person.see_the_end()
            summary.add(batch)
            shutdown.status |= any(result.error for _, result in batch)
