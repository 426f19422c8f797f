"""`trialyard run`."""

from dataclasses import replace
from pathlib import Path

import click

from trialyard._base.errors import UsageError
from trialyard._base.extras import require
from trialyard._cli.logs import start_log
from trialyard._cli.options import (
    adapter_options,
    command_settings,
    json_option,
    recording_options,
    store_path,
    tick_interval_option,
)
from trialyard._cli.runs.flags import (
    COUNT,
    request_of,
    schedule_of,
    schedule_options,
    split_ray_argument,
    workplace,
)
from trialyard._cli.runs.play import play_and_exit
from trialyard._cli.runs.reports import BenchmarkReport, Report
from trialyard._core.pace import MANUAL
from trialyard._run.forks import parent_of
from trialyard._run.run_spec import RunSpec
from trialyard._run.workers import Spread
from trialyard._web import defaults as limits


@click.command("run")
@click.argument("scenario", required=False)
@click.option("--trials", type=COUNT, metavar="N", help="How many to run.  [default: 1]")
@click.option("--tag", metavar="TAG", help="Run --trials of every scenario with this tag.")
@click.option("--from", "parent", metavar="TRIAL", help="Fork this recorded trial.")
@click.option(
    "--at", type=int, metavar="TICK", help="Where a fork's actors take over.  [default: 0]"
)
@click.option("--pdb", "debug", is_flag=True, help="Open the debugger where your code raises.")
@click.option("--web", is_flag=True, help="Play the seats of `human` in a browser.")
@schedule_options
@tick_interval_option
@adapter_options
@recording_options
@click.option("--record-pictures", is_flag=True, help="Record the picture of each tick too.")
@json_option
def command(
    scenario: str | None,
    trials: int | None,
    tag: str | None,
    parent: str | None,
    at: int | None,
    debug: bool,
    web: bool,
    parallel: int | None,
    workers: int | None,
    ray: str | None,
    seed: int | None,
    max_ticks: int | None,
    tick_interval: str | None,
    settings: tuple[str, ...],
    environment: str | None,
    actors: tuple[str, ...],
    args: tuple[tuple[str, str], ...],
    isolation: str | None,
    url: str | None,
    resume: str | None,
    retries: int,
    store: Path | None,
    no_record: bool,
    record_pictures: bool,
    as_json: bool,
) -> None:
    """Run trials of SCENARIO, by default the project's trial_params, and report their results.

    SCENARIO may be an adapter, which needs no project: gymnasium:ID, pettingzoo:ID, openenv:URL or
    openenv:MODULE:CLASS.

    Ctrl-C stops the trials under way and reports what was done.
    """
    if web and url:
        raise UsageError("--web cannot go with --orchestrator. Start that with --web-port instead.")
    start_log("warning", "bare")
    scenario, ray = split_ray_argument(scenario, ray)
    spread = Spread.of(workers, ray, url, command_settings().limits)
    if web and spread:
        raise UsageError("--web needs the trials in this process. Leave out --workers and --ray.")
    if record_pictures:
        settings += ("record_pictures=true",)
    forked = parent_of(parent, at, lambda: store_path(store))
    if forked and forked.history.spec.tick_interval == MANUAL:
        settings = ("tick_interval=0", *settings)  # whoever opened its ticks is not here
    request = request_of(scenario, max_ticks, settings, environment, actors).paced(tick_interval)
    request = replace(request, parent=forked, debug=debug, args=args, isolation=isolation)
    terms = RunSpec(
        kind="run" if tag is None else "benchmark",
        request=request,
        seed=seed,
        count=trials,
        tag=tag,
    )
    planner, records = workplace(url, store, no_record)
    schedule = schedule_of(terms, planner, resume, records, url, retries)
    reporter = Report if schedule.terms.tag is None else BenchmarkReport
    report = reporter(schedule, as_json, recorded=bool(records), store=store)
    seats = None
    if web:
        require("web", *limits.MODULES)
        from trialyard._cli.runs.web_seats import WebSeats

        seats = WebSeats(planner, schedule, on_stderr=as_json)
    play_and_exit(report, planner, parallel, url, records, seats, spread=spread)
