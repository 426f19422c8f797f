"""The flags that `run` and `tournament` share, and how flags become a runner and a schedule."""

import string
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import click

from trialyard._base.errors import UsageError
from trialyard._base.figures import counted
from trialyard._cli import output
from trialyard._cli.options import (
    COUNT,
    adapter_options,
    combined,
    command_settings,
    fault_options,
    json_option,
    max_ticks_option,
    recording_options,
    settings_option,
    tick_interval_option,
)
from trialyard._cli.project_option import project_path
from trialyard._hosted.libraries import is_adapter
from trialyard._project import Placement, parse_setting
from trialyard._run.executors import DEFAULT_PARALLEL
from trialyard._run.options import Assignments, Keywords
from trialyard._run.run_spec import RunSpec
from trialyard._run.runner import Runner
from trialyard._run.schedules import Schedule
from trialyard._run.workers import RAY_ADDRESS

run_flags = combined(
    click.option(
        "--parallel",
        type=COUNT,
        metavar="N",
        help=f"How many trials run at once, in all.  [default: {DEFAULT_PARALLEL} for each worker]",
    ),
    click.option(
        "--vector",
        type=COUNT,
        metavar="N",
        help="Play N trials in lockstep, with one call of each participant for a tick of them all.",
    ),
    click.option("--workers", type=COUNT, metavar="N", help="Spread the trials over N processes."),
    click.option(
        "--ray",
        is_flag=False,
        flag_value="local",
        metavar="[ADDRESS]",
        help="Run on that Ray cluster, or on one started here, with a worker for each CPU.",
    ),
    click.option(
        "--seed",
        type=int,
        metavar="S",
        help="The trials' seeds are S, S + 1 and so on.  [default: random]",
    ),
    max_ticks_option,
    settings_option,
    click.option("--environment", metavar="IMPL[@ENDPOINT]", help="Replace the environment."),
    click.option(
        "--actor",
        "actors",
        multiple=True,
        metavar="NAME=IMPL[@ENDPOINT]",
        help="Replace who plays a seat, a team, CLASS.* or *. Repeatable. The endpoint is "
        "grpc://HOST:PORT, several of those with commas, or cogment://client to leave the seat "
        "open for `trialyard join`.",
    ),
    click.option(
        "--coach",
        "coaches",
        multiple=True,
        metavar="SEAT=IMPL[@ENDPOINT]",
        help="Give a seat, a team, CLASS.* or * a coach, which may replace its actions and reward "
        "it: human, a model or a policy. Repeatable.",
    ),
    click.option(
        "--orchestrator",
        "url",
        metavar="URL",
        help="Run the trials at this orchestrator, from its project.",
    ),
    click.option(
        "--resume",
        is_flag=False,
        flag_value="",
        metavar="[RUN]",
        help="Play only the trials that RUN lacks.  [default: the latest run that matches]",
    ),
    click.option(
        "--retry-failed",
        is_flag=True,
        help="With --resume, play the failed and the unscored trials again too.",
    ),
    click.option(
        "--retries",
        type=click.IntRange(min=0),
        default=0,
        metavar="N",
        help="Play a trial that lost a connection again, with the same seed, up to N times.",
    ),
    click.option(
        "--max-cost",
        type=float,
        metavar="X",
        help="Start no more trials once the run's models have cost X, by their `price`.",
    ),
    fault_options,
    tick_interval_option,
    adapter_options,
    recording_options,
    json_option,
)


def keywords_of(flags: Keywords) -> Keywords:
    """A command's flags, as the keywords that Python would pass. Most are the same already."""
    keywords = dict(flags)
    for name, parse in _ASSIGNMENTS.items():
        if name in keywords:
            keywords[name] = Assignments(map(parse, keywords[name]))
    if "no_record" in keywords:
        keywords["record"] = not keywords.pop("no_record")
    return keywords


def runner_of(keywords: Keywords) -> Runner:
    """The command's runner. The keywords that describe it are removed."""
    keywords["project"] = project_path()
    if keywords.get("url") and (keywords.pop("store", None) or not keywords["record"]):
        output.note("--store and --no-record have no effect here: that orchestrator records.")
    return Runner.take(keywords, command_settings())


def scheduled(kind: type[RunSpec], flags: Keywords) -> tuple[Runner, Schedule]:
    """The runner and the schedule that the flags of `run` or `tournament` describe."""
    keywords, resume = keywords_of(flags), flags["resume"]
    keywords["scenario"], keywords["ray"] = _split_ray_argument(flags["scenario"], flags["ray"])
    runner = runner_of(keywords)
    if resume and not (keywords["scenario"] or runner.url) and _is_scenario(resume, runner):
        keywords["scenario"], resume = resume, ""
    keywords |= {"resume": resume or resume is not None, "any_tag": True}
    spec = kind.take(keywords, runner.find_store)
    spec = replace(spec, options=spec.options.unpaced_if_manual_fork())
    schedule = runner.schedule(spec)
    if spec.resume:
        _announce_resuming(schedule)
    return runner, schedule


def _announce_resuming(schedule: Schedule) -> None:
    what = f"the {schedule.spec.kind} {schedule.id}"
    if missing := schedule.total - len(schedule.kept):
        kept = counted(len(schedule.kept), "trial")
        output.note(f"Resuming {what}: {kept} kept, {missing:,} to play.")
    else:
        output.note(f"There is nothing to resume: {what} is complete. These are its results.")


def _split_ray_argument(scenario: str | None, ray: str | None) -> tuple[str | None, str | None]:
    """The scenario and Ray's address. In `--ray SCENARIO`, the flag has taken the scenario."""
    if ray is None or RAY_ADDRESS.fullmatch(ray):
        return scenario, ray
    is_scenario = scenario is None and (is_adapter(ray) or ":" not in ray)
    return (ray or scenario, "local") if is_scenario or not ray else (scenario, ray)


def _is_scenario(word: str, runner: Runner) -> bool:
    """Whether `--resume WORD` has taken the scenario. A run's id is hexadecimal."""
    if not set(word) <= set(string.hexdigits):
        return True
    try:
        return word in runner.planner.project.scenarios
    except UsageError:  # an adapter's run needs no project, and any other will report this
        return False


def _parse_actor(text: str, flag: str = "--actor") -> tuple[str, Placement]:
    name, _, player = (part.strip() for part in text.partition("="))
    if not (name and player):
        raise UsageError(f'{flag}: "{text}" is not NAME=IMPL or NAME=IMPL@ENDPOINT.')
    return name, Placement.parse(player)


_ASSIGNMENTS: dict[str, Callable[[str], tuple[str, Any]]] = {
    "settings": parse_setting,
    "args": partial(parse_setting, flag="--arg"),
    "vary": partial(parse_setting, flag="--vary"),
    "actors": _parse_actor,
    "coaches": partial(_parse_actor, flag="--coach"),
}
