"""`trialyard tournament`: ranks implementations by playing them against each other."""

from typing import Any

import click

from trialyard._cli.logs import start_log
from trialyard._cli.options import COUNT
from trialyard._cli.runs.flags import run_flags, scheduled
from trialyard._cli.runs.play import play_and_exit
from trialyard._cli.runs.tournament_summary import TournamentSummary
from trialyard._eval.tournaments import DEFAULT_GAMES, TournamentSpec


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
    help=f"Games for each group of entrants, in each seat order.  [default: {DEFAULT_GAMES}]",
)
@click.option(
    "--seat",
    "seats",
    multiple=True,
    metavar="NAME",
    help="A seat, a team or CLASS.* that one entrant plays. Give two or more, or one wildcard for "
    "each of its seats.  [default: the teams, or else the first two seats of one class]",
)
@run_flags
def command(as_json: bool, **flags: Any) -> None:
    """Play the entrants against each other in SCENARIO, with seats rotated, and rank them.

    The team or seat with the higher return wins. A failed trial is a failure, never a loss.
    """
    start_log("warning", "bare")
    runner, schedule = scheduled(TournamentSpec, flags)
    play_and_exit(runner, TournamentSummary(runner, schedule, as_json))
