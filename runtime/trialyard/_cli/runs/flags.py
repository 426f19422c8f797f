"""The options that `run` and `tournament` share, and the schedule that they describe."""

import string
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click

from trialyard._base.errors import UsageError
from trialyard._cli import output
from trialyard._cli.fault_options import fault_options
from trialyard._cli.options import command_settings, project_path, recording_path
from trialyard._cli.output import counted
from trialyard._hosted.building import is_adapter
from trialyard._project import Placement, parse_setting
from trialyard._run.planner import Planner, TrialOptions
from trialyard._run.run_spec import RunKind, RunSpec
from trialyard._run.runs import DEFAULT_PARALLEL
from trialyard._run.schedules import Schedule, new_schedule, resumed_schedule
from trialyard._run.workers import RAY_ADDRESS

COUNT = click.IntRange(min=1)

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = [
    click.option(
        "--parallel",
        type=COUNT,
        metavar="N",
        help=f"How many trials run at once, in all.  [default: {DEFAULT_PARALLEL} for each worker]",
    ),
    click.option("--workers", type=COUNT, metavar="N", help="Spread the trials over N processes."),
    click.option(
        "--ray",
        is_flag=False,
        flag_value="local",
        metavar="[ADDRESS]",
        help="Run on that Ray cluster, or on one started here, with a worker for each CPU.",
    ),
    click.option("--seed", type=int, metavar="S", help="The seeds are S, S + 1 and so on."),
    click.option("--max-ticks", type=click.IntRange(min=0), metavar="N", help="0 for no limit."),
    click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        help="Change a parameter, as in environment.config.size=6. Repeatable.",
    ),
    click.option("--environment", metavar="IMPL[@ENDPOINT]", help="Replace the environment."),
    click.option(
        "--actor",
        "actors",
        multiple=True,
        metavar="NAME=IMPL[@ENDPOINT]",
        help="Replace who plays a seat. Repeatable. The endpoint is grpc://HOST:PORT, "
        "several of those with commas, or cogment://client to leave the seat open for "
        "`trialyard join`.",
    ),
    click.option("--orchestrator", "url", metavar="URL", help="Run there, from its project."),
    click.option(
        "--resume",
        is_flag=False,
        flag_value="",
        metavar="[RUN]",
        help="Play only what is missing from that run, or from the latest that matches.",
    ),
    click.option(
        "--retries",
        type=click.IntRange(min=0),
        default=0,
        metavar="N",
        help="Play a trial that lost a connection again, with the same seed, up to N times.",
    ),
    fault_options,
]


def schedule_options(function: _Function) -> _Function:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def request_of(
    scenario: str | None,
    max_ticks: int | None,
    settings: Sequence[str],
    environment: str | None,
    actors: Sequence[str],
) -> TrialOptions:
    return TrialOptions(
        scenario=scenario,
        max_ticks=max_ticks,
        settings=tuple(map(parse_setting, settings)),
        environment=environment,
        actors=dict(map(_parse_actor, actors)),
    )


def split_ray_argument(scenario: str | None, ray: str | None) -> tuple[str | None, str | None]:
    """In `--ray SCENARIO` the option takes the word, although that is no address."""
    if ray is None or RAY_ADDRESS.fullmatch(ray):
        return scenario, ray
    is_scenario = scenario is None and (is_adapter(ray) or ":" not in ray)
    return (ray or scenario, "local") if is_scenario or not ray else (scenario, ray)


def _parse_actor(text: str) -> tuple[str, Placement]:
    name, _, player = (part.strip() for part in text.partition("="))
    if not (name and player):
        raise UsageError(f'--actor: "{text}" is not NAME=IMPL or NAME=IMPL@ENDPOINT.')
    return name, Placement.parse(player)


def workplace(url: str | None, store: Path | None, no_record: bool) -> tuple[Planner, Path | None]:
    """The project's planner, and the store if this process records."""
    if url is None:
        return Planner(project_path(), command_settings()), recording_path(store, no_record)
    if store or no_record:
        output.note("--store and --no-record have no effect here: that orchestrator records.")
    return Planner(project_path(), command_settings()), None


def schedule_of(
    terms: RunSpec,
    planner: Planner,
    resume: str | None,
    records: Path | None,
    url: str | None,
    retries: int,
) -> Schedule:
    if resume is None:
        schedule = new_schedule(terms, planner, remote=url is not None)
        schedule.allow_retries(retries)
        return schedule
    if resume and terms.request.scenario is None and not url and _is_scenario(resume, planner):
        terms, resume = replace(terms, request=replace(terms.request, scenario=resume)), ""
    also: list[RunKind] = ["benchmark"] if terms.kind == "run" else []
    schedule = resumed_schedule(terms, planner, records, resume, also)
    schedule.allow_retries(retries)
    what = f"the {schedule.terms.kind} {schedule.id}"
    if missing := schedule.total - len(schedule.kept):
        kept = counted(len(schedule.kept), "trial")
        output.note(f"Resuming {what}: {kept} kept, {missing:,} to play.")
    else:
        output.note(f"There is nothing to resume: {what} is complete. These are its results.")
    return schedule


def _is_scenario(word: str, planner: Planner) -> bool:
    """In `--resume SCENARIO` the option takes the word, although a run's id is hexadecimal."""
    return word in planner.project.scenarios or not set(word) <= set(string.hexdigits)
