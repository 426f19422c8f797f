"""`trialyard check`: finds a project's mistakes, and plays each scenario, or an adapter, twice."""

import asyncio
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from time import monotonic
from typing import Any, TypeVar

import click

from trialyard._base.endpoints import CLIENT, LOCAL
from trialyard._base.errors import ProjectError
from trialyard._base.figures import counted
from trialyard._cli import output
from trialyard._cli.logs import start_log
from trialyard._cli.options import (
    adapter_options,
    command_settings,
    ignore_option,
    json_option,
    settings_option,
    store_path,
)
from trialyard._cli.project_option import project_path
from trialyard._cli.runs.flags import keywords_of
from trialyard._cli.runs.tally import failure_text
from trialyard._cli.shutdown import Shutdown, blocking_code, run_and_exit, until
from trialyard._config.problems import ProblemList
from trialyard._core.seeds import checked_seed
from trialyard._core.spec import DatalogSpec, ParticipantSpec
from trialyard._engine.engine import Engine
from trialyard._engine.plan import Plan
from trialyard._engine.sources.event_files import report_bad_files
from trialyard._project import Placement, Project
from trialyard._project.scenarios.sources import report_unusable
from trialyard._project.task_rows import TaskRow
from trialyard._run.comparison import Difference, differences, match_ignored
from trialyard._run.diagnosis import Diagnosis, diagnose
from trialyard._run.experiments import Experiments
from trialyard._run.ignoring import IgnoredPaths
from trialyard._run.observed_spaces import first_misfit
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner
from trialyard._run.runner import Runner
from trialyard._run.tasks.checks import RowChecker
from trialyard._run.tasks.task_list import TaskList
from trialyard._store.decoding import Types

_Seat = TypeVar("_Seat", bound=ParticipantSpec)
_COLOURS = {"ok": "green", "not tried": "yellow", "failed": "red", "differs": "red"}
_HERE = Placement("", LOCAL)
_SPARE_SECONDS = 2.0  # so that a missed deadline, which names its participant, comes first


@dataclass(slots=True)
class _Verdict:
    """The result of checking one scenario."""

    id: str
    status: str = "not tried"
    message: str = "The check ended early."
    error: dict[str, Any] | None = None
    difference: Difference | None = None
    diagnosis: Diagnosis | None = None
    warnings: list[str] = field(default_factory=list)


@click.command("check")
@click.argument("scenario", required=False)
@click.option(
    "--seed", type=int, default=0, show_default=True, metavar="S", help="The seed of every trial."
)
@click.option(
    "--max-ticks",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    metavar="N",
    help="Cut each trial short after N ticks.",
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="The longest that a participant may take to start or to answer.",
)
@ignore_option
@settings_option
@adapter_options
@json_option
def command(
    seed: int, max_ticks: int, timeout: int, ignore: tuple[str, ...], as_json: bool, **flags: Any
) -> None:
    """Find the project's mistakes, then play a short trial of each scenario twice with one seed.

    With SCENARIO, play only that. It may be an adapter, which needs no project: gymnasium:ID,
    pettingzoo:ID, textarena:ID, openenv:URL or openenv:MODULE:CLASS.

    Every seat is played in this process, whatever its endpoint. If the trials differ, more are
    played to find the cause.
    """
    start_log("warning", "bare")
    checked_seed(seed)
    ignored, options = IgnoredPaths(ignore), TrialOptions.take(keywords_of(flags))
    planner = Planner(project_path(), command_settings())
    project = planner.project_for(options)
    scenarios = [options.scenario] if options.scenario else list(project.scenarios)
    for problem in project.warnings():
        output.note(f"Warning: {problem}", "yellow")
    if not options.scenario:
        _check_project(project, as_json)
    if options.scenario or not options.is_empty:
        for scenario in scenarios:  # a mistake in the command is an error, not a verdict
            project.catalog_for(project.resolve(scenario, options))
    first_rows = {each: _first_row(planner, options.changed(scenario=each)) for each in scenarios}
    verdicts = list(map(_Verdict, scenarios))
    pending = verdicts.copy()

    def report_next() -> None:
        verdict = pending.pop(0)
        if not as_json:
            _show(verdict)

    def conclude() -> int:
        while pending:
            report_next()
        ok = all(each.status in ("ok", "not tried") for each in verdicts)
        for warning in ignored.warnings:
            output.note(f"Warning: {warning}", "yellow")
        if as_json:
            shown = list(map(asdict, verdicts))
            output.say_json({"ok": ok, "scenarios": shown, "unmatched": ignored.unmatched})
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
            chosen = replace(options, scenario=pending[0].id, row=first_rows[pending[0].id])
            plan_with = partial(_short_plan, project, chosen, max_ticks, timeout)
            try:
                experiments = Experiments(engine, plan_with, seed)
            except ProjectError as error:
                problem = error.problems[0].message
                reason = _without_code(project, chosen) or problem
                pending[0].message = f"A seat cannot be played in this process: {reason}"
            else:
                actors = experiments.plan.spec.players
                if costly := [a for a in actors if project.is_costly(a.implementation)]:
                    pending[0].message = f'"{costly[0].name}" is a language model or a person.'
                else:
                    await _compare_plays(experiments, ignored, pending[0])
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


def _check_project(project: Project, quiet: bool) -> None:
    project.unfilled.raise_any()
    catalog = project.catalog()
    report = ProblemList()
    for scorer in project.scorers.values():
        scorer.load(project.root, report)
    for scenario in filter(project.has_hosted, project.scenarios):
        try:
            project.resolve(scenario)  # its seats and their spaces are known only once it is built
        except ProjectError as error:
            report.extend(error.problems)
    report_unusable(project.sources, report)
    report_bad_files(project.sources, report, command_settings().limits)
    report.raise_any()
    if not quiet:
        loaded = len(catalog.environments) + len(catalog.actors) + len(project.scorers)
        implementations = counted(loaded, "implementation")
        output.say(f"Loaded {implementations} and {counted(len(project.scenarios), 'scenario')}.")


def _first_row(planner: Planner, options: TrialOptions) -> TaskRow | None:
    """Check all the tasks of a scenario, if it has any. Its trial plays the first."""
    if (file := planner.project_for(options).task_files.get(options.scenario or "")) is None:
        return None
    return TaskList(file, None, RowChecker(planner, [options]), planner.settings.limits)[0].row


def _short_plan(
    project: Project,
    options: TrialOptions,
    max_ticks: int,
    timeout: float,
    settings: Mapping[str, Any],
) -> Plan:
    """Plan a short trial that runs in this process.

    Raises `ProjectError` if a seat has an endpoint and no implementation in the project.
    """
    options = options.changed(settings=settings)
    spec = project.resolve(options.scenario, options)
    local = options.changed(
        environment=None if spec.environment.endpoint == LOCAL else _HERE,
        actors={actor.name: _HERE for actor in spec.actors if actor.endpoint != LOCAL},
        coaches={coach.seat: _HERE for coach in spec.coaches if coach.endpoint != LOCAL},
    )
    spec = project.resolve(options.scenario, local)

    def with_short_timeouts(seat: _Seat) -> _Seat:
        response = min(seat.response_timeout or timeout, timeout)
        return replace(
            seat, connection_timeout=timeout, start_timeout=timeout, response_timeout=response
        )

    short = replace(
        spec.with_players(with_short_timeouts),
        environment=with_short_timeouts(spec.environment),
        max_ticks=min(spec.max_ticks or max_ticks, max_ticks),
        tick_interval=None,
        sources=tuple(each for each in spec.sources if each.every_ticks),  # only these repeat
        datalog=DatalogSpec(),
    )
    return Plan(short, project.catalog_for(short))


def _without_code(project: Project, options: TrialOptions) -> str:
    """Name a seat that is played elsewhere, and for which the project has no code, if any."""
    with suppress(ProjectError):
        spec = project.resolve(options.scenario, options)
        for seat in spec.participants:
            if seat.endpoint == LOCAL or project.can_run(seat):
                continue
            is_actor = seat is not spec.environment
            with suppress(ProjectError):  # one that names no implementation gets the first listed
                moved = {"actors": {seat.name: _HERE}} if is_actor else {"environment": _HERE}
                project.resolve(options.scenario, options.changed(**moved))
                continue
            who = "a client" if seat.endpoint == CLIENT else "a service"
            return (
                f'"{seat.name}" is played by {who}, and the project has no code for it. To try '
                f'this scenario, list some under "implementations.'
                f'{"actors" if is_actor else "environments"}".'
            )
    return ""


async def _compare_plays(
    experiments: Experiments, ignored: IgnoredPaths, verdict: _Verdict
) -> None:
    plan, began, first = experiments.plan, monotonic(), None
    for number in range(3 if plan.spec.environment.adapter else 2):
        if number == 2:  # two trials on one instance say nothing of what its constructor drew
            await experiments.replace_instance(plan)
        result, ticks = await experiments.play(plan)
        verdict.warnings = list(dict.fromkeys(verdict.warnings + result.warnings))
        misfit = None if number else first_misfit(plan.spec, ticks)
        if misfit and plan.spec.environment.adapter:  # many libraries' own spaces are too narrow
            verdict.warnings.append(misfit)
        elif misfit:
            verdict.status = "failed"
            verdict.message = f"{misfit}\nCorrect the environment, or the declared space."
            if result.error:  # which the misfit may well have caused
                verdict.message += f"\n{failure_text(result.error)}"
                verdict.error = result.to_json()["error"]
            return
        if result.error:
            which = "Only when played again, " if number else ""
            verdict.status, verdict.message = "failed", which + failure_text(result.error)
            verdict.error = result.to_json()["error"]
            if not number:
                return
            break
        if first is None:
            first = ticks
        elif found := next(differences(plan.spec, first, ticks, ignored), None):
            verdict.status, verdict.difference = "differs", found
            verdict.message = f"Two trials with seed {result.seed} were not the same.\n{found}"
            break
    else:
        verdict.status, verdict.message = "ok", f"{counted(result.ticks, 'tick')}, the same twice"
        return
    match_ignored(plan.spec, Types(), first or (), ignored)
    verdict.diagnosis = await diagnose(experiments, ignored, monotonic() - began)
    verdict.message += f"\n{verdict.diagnosis.text}"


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
