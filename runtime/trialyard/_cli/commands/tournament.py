"""`trialyard tournament`."""

from dataclasses import replace
from pathlib import Path

import click

from trialyard._cli.logs import start_log
from trialyard._cli.options import adapter_options, command_settings, json_option, recording_options
from trialyard._cli.runs.flags import (
    COUNT,
    request_of,
    schedule_of,
    schedule_options,
    split_ray_argument,
    workplace,
)
from trialyard._cli.runs.play import play_and_exit
from trialyard._cli.runs.reports import TournamentReport
from trialyard._eval.tournaments import DEFAULT_GAMES
from trialyard._run.run_spec import RunSpec, entrants_of
from trialyard._run.workers import Spread


@click.command("tournament")
@click.argument("scenario", required=False)
@click.option(
    "--entrant",
    "entrants",
    multiple=True,
    metavar="[LABEL=]IMPL[@ENDPOINT]",
    help="Who takes part. Give two or more; with --resume, any to add.",
)
@click.option(
    "--games",
    type=COUNT,
    metavar="N",
    help=f"For each pairing in each seat order.  [default: {DEFAULT_GAMES}]",
)
@click.option(
    "--seat",
    "seats",
    multiple=True,
    metavar="NAME",
    help="Give it twice, for the seats that entrants play.  [default: the first two of one class]",
)
@schedule_options
@adapter_options
@recording_options
@json_option
def command(
    scenario: str | None,
    entrants: tuple[str, ...],
    games: int | None,
    seats: tuple[str, ...],
    parallel: int | None,
    workers: int | None,
    ray: str | None,
    seed: int | None,
    max_ticks: int | None,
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
    as_json: bool,
) -> None:
    """Play every pairing of the entrants in SCENARIO, in both seat orders, and rank them.

    The higher return wins a game. A failed trial is a failure, never a loss.
    """
    start_log("warning", "bare")
    scenario, ray = split_ray_argument(scenario, ray)
    spread = Spread.of(workers, ray, url, command_settings().limits)
    request = request_of(scenario, max_ticks, settings, environment, actors)
    terms = RunSpec(
        kind="tournament",
        request=replace(request, args=args, isolation=isolation),
        seed=seed,
        count=games,
        entrants=entrants_of(entrants),
        seats=seats,
    )
    planner, records = workplace(url, store, no_record)
    schedule = schedule_of(terms, planner, resume, records, url, retries)
    report = TournamentReport(schedule, as_json, recorded=bool(records), store=store)
    play_and_exit(report, planner, parallel, url, records, spread=spread)
