"""Tells a trial's owner how its open seats are taken."""

import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress

from trialyard._base.endpoints import CLIENT, normalise_endpoints
from trialyard._base.errors import TrialyardError
from trialyard._cli import output
from trialyard._cli.options import command_settings
from trialyard._cli.project_option import project_flags
from trialyard._engine.handle import Trial
from trialyard._project import Placement
from trialyard._run.control_client import RemoteTrial
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner


def open_seats_of(options: TrialOptions, planner: Planner | None = None) -> dict[str, str]:
    """The open seats, with the implementation that each expects, as far as those are known."""
    seats = options.actors
    if planner:
        cast = planner.plan(options).spec.actors
        seats = {actor.name: Placement(actor.implementation, actor.endpoint) for actor in cast}
    return {
        name: seat.implementation
        for name, seat in seats.items()
        if normalise_endpoints(seat.endpoint) == CLIENT
    }


async def invite(url: str, trial: Trial, seats: Mapping[str, str]) -> None:
    """Print how each of the open seats is taken. Only a terminal is shown their tokens."""
    if seats and isinstance(trial, RemoteTrial):  # only there is it known which names are groups
        expected = set(seats.values())
        usual = expected.pop() if len(expected) == 1 else ""
        with suppress(TrialyardError):  # it may have ended already
            seats = {name: seats.get(name, usual) for name in await trial.seat_tokens()}
    guarded = bool(seats and command_settings().token)
    tokens = await trial.seat_tokens() if guarded and sys.stderr.isatty() else {}
    for name, implementation in seats.items():
        words = [url, trial.id, "--as", name, "--implementation", implementation or "IMPL"]
        words += project_flags()
        words += ["--token", tokens[name]] if name in tokens else []
        output.note(f'The seat "{name}" is open. Take it with:')
        output.note(f"  trialyard join {shlex.join(words)}")
    if guarded and not tokens:
        output.note("A guest adds --token, with the seat's own. To see it:")
        output.note(f"  trialyard trials seats --orchestrator {url} {shlex.quote(trial.id)}")
