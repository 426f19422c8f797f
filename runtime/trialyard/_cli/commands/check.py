"""`trialyard check`: finds a project's mistakes, and plays each scenario twice."""

import asyncio
import os
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

import click

from trialyard._base.endpoints import LOCAL
from trialyard._base.errors import ProjectError
from trialyard._cli import output
from trialyard._cli.logs import start_log
from trialyard._cli.options import command_settings, json_option, store_path
from trialyard._cli.output import counted
from trialyard._cli.project_option import project_path
from trialyard._cli.runs.tally import failure_text
from trialyard._cli.shutdown import Shutdown, blocking_code, run_and_exit, until
from trialyard._config.problems import ProblemList
from trialyard._core.seeds import checked_seed
from trialyard._core.spec import DatalogSpec, ParticipantSpec
from trialyard._core.ticks import Tick
from trialyard._engine.engine import Engine
from trialyard._engine.plan import Plan
from trialyard._engine.sources.event_files import report_bad_files
from trialyard._project import Overrides, Placement, Project
from trialyard._project.sources import report_unusable
from trialyard._run.comparison import Difference, first_difference
from trialyard._run.runner import Runner
from trialyard._store.results import TrialResult

_Seat = TypeVar("_Seat", bound=ParticipantSpec)
_COLOURS = {"ok": "green", "not tried": "yellow", "failed": "red", "differs": "red"}
_HOW_TO_REPEAT = "Draw from session.rng or session.seed, and keep nothing between trials."
_SPARE_SECONDS = 2.0  # so that a missed deadline, which names its participant, comes first


@dataclass(slots=True)
class _Verdict:
    """The result of checking one scenario."""

    id: str
    status: str = "not tried"
    message: str = "The check ended early."
    error: dict[str, Any] | None = None
    difference: Difference | None = None
    warnings: list[str] = field(default_factory=list)


@click.command("check")
@click.option("--seed", type=int, default=0, show_default=True, metavar="S", help="Of each trial.")
@click.option(
    "--max-ticks",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    metavar="N",
    help="Cut each trial short here.",
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="The longest response_timeout.",
)
@json_option
def command(seed: int, max_ticks: int, timeout: int, as_json: bool) -> None:
    """Find the project's mistakes, then play a short trial of each scenario twice with one seed.

    Every seat is played in this process, whatever its endpoint.
    """
    start_log("warning", "bare")
    checked_seed(seed)
    project = Project.load(project_path(), command_settings())
    project.unfilled.raise_any()
    catalog = project.catalog()
    _check_sources(project)
    verdicts = [_Verdict(scenario) for scenario in project.scenarios]
    if not as_json:
        implementations = len(catalog.environments) + len(catalog.actors)
        loaded = counted(implementations, "implementation"), counted(len(verdicts), "scenario")
        output.say(f"Loaded {' and '.join(loaded)}.")
    pending = verdicts.copy()

    def report_next() -> None:
        verdict = pending.pop(0)
        if not as_json:
            _show(verdict)

    def conclude() -> int:
        while pending:
            report_next()
        ok = all(each.status in ("ok", "not tried") for each in verdicts)
        if as_json:
            output.say_json({"ok": ok, "scenarios": list(map(asdict, verdicts))})
        return 0 if ok else 1

    def fail_blocked() -> None:
        if pending:
            pending[0].status = "failed"
            pending[0].message = (
                f"This code blocked the loop for over {timeout} s. Raise --timeout if it is only "
                f"slow.\n{blocking_code()}"
            )
            conclude()
        os._exit(1)

    async def try_all(engine: Engine) -> None:
        while pending:
            try:
                plan = _short_plan(project, pending[0].id, max_ticks, timeout)
            except ProjectError as error:
                problem = error.problems[0].message
                pending[0].message = f"A seat cannot be played in this process: {problem}"
            else:
                if costly := [a for a in plan.spec.actors if project.is_costly(a.implementation)]:
                    pending[0].message = f'"{costly[0].name}" is a language model or a person.'
                else:
                    await _try_twice(engine, plan, seed, pending[0])
            report_next()

    async def check(shutdown: Shutdown) -> int:
        store = store_path(None)  # nothing is recorded, but published weights can be fetched
        runner = Runner(command_settings(), store=store if store.exists() else None, record=False)
        engine = runner.open().engine
        watchdog = asyncio.create_task(_watch_loop(timeout + _SPARE_SECONDS, fail_blocked))
        await asyncio.sleep(0)
        completed = await until(shutdown.requested, try_all(engine))
        await runner.close("The check is over.", grace=0)
        watchdog.cancel()
        return conclude() or (0 if completed else output.INTERRUPTED)

    run_and_exit(check)


def _check_sources(project: Project) -> None:
    report = ProblemList()
    report_unusable(project.sources, report)
    report_bad_files(project.sources, report, command_settings().limits)
    report.raise_any()


def _short_plan(project: Project, scenario: str, max_ticks: int, timeout: float) -> Plan:
    """Plan a short trial that runs in this process.

    Raises `ProjectError` if a seat has an endpoint and no implementation in the project.
    """
    spec, here = project.resolve(scenario), Placement("", LOCAL)
    local = Overrides(
        environment=None if spec.environment.endpoint == LOCAL else here,
        actors={actor.name: here for actor in spec.actors if actor.endpoint != LOCAL},
    )
    spec = project.resolve(scenario, local)

    def with_short_timeouts(seat: _Seat) -> _Seat:
        response = min(seat.response_timeout or timeout, timeout)
        return replace(
            seat, connection_timeout=timeout, start_timeout=timeout, response_timeout=response
        )

    short = replace(
        spec,
        environment=with_short_timeouts(spec.environment),
        actors=tuple(map(with_short_timeouts, spec.actors)),
        max_ticks=min(spec.max_ticks or max_ticks, max_ticks),
        tick_interval=None,
        sources=tuple(each for each in spec.sources if each.every_ticks),  # only these repeat
        datalog=DatalogSpec(),
    )
    return Plan(short, project.catalog_for(short))


async def _try_twice(engine: Engine, plan: Plan, seed: int, verdict: _Verdict) -> None:
    histories = []
    for which in ("", "Only when played again, "):
        result, ticks = await _play(engine, plan, seed)
        histories.append(ticks)
        verdict.warnings = list(dict.fromkeys(verdict.warnings + result.warnings))
        if result.error:
            verdict.status, verdict.message = "failed", which + failure_text(result.error)
            verdict.error = result.to_json()["error"]
            return
    verdict.difference = first_difference(plan.spec, *histories)
    if verdict.difference:
        verdict.status = "differs"
        verdict.message = (
            f"Two trials with seed {seed} were not the same.\n"
            f"{verdict.difference}\n{_HOW_TO_REPEAT}"
        )
    else:
        verdict.status, verdict.message = "ok", f"{counted(result.ticks, 'tick')}, the same twice"


async def _play(engine: Engine, plan: Plan, seed: int) -> tuple[TrialResult, list[Tick]]:
    ticks: list[Tick] = []
    trial = engine.start(plan, seed)
    trial.sinks.append(lambda tick, _: ticks.append(tick))
    return await asyncio.shield(trial.ended), ticks


async def _watch_loop(seconds: float, on_blocked: Callable[[], None]) -> None:
    """Call `on_blocked` on another thread if the loop stays blocked, when no deadline can fire."""
    while True:
        timer = threading.Timer(seconds, on_blocked)
        timer.daemon = True
        timer.start()
        try:
            await asyncio.sleep(_SPARE_SECONDS / 2)
        finally:
            timer.cancel()


def _show(verdict: _Verdict) -> None:
    summary, *details = verdict.message.split("\n")
    output.say(f"{verdict.status:<9}  {verdict.id}: {summary}", _COLOURS[verdict.status])
    details += [line for each in verdict.warnings for line in f"Warning: {each}".split("\n")]
    for line in details:
        output.say(f"{'':<9}  {line}")
