"""`trialyard trials`."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import click

from trialyard._cli import output
from trialyard._cli.options import DEFAULT_PORT, json_option
from trialyard._cli.shutdown import Shutdown, run_and_exit, until
from trialyard._orchestrator.remote import RemoteYard
from trialyard._store.results import TrialResult

_orchestrator_option = click.option(
    "--orchestrator",
    "url",
    default=f"grpc://127.0.0.1:{DEFAULT_PORT}",
    show_default=True,
    metavar="URL",
    help="The one to ask.",
)


@click.group("trials")
def command() -> None:
    """List, watch or stop trials. The start of a trial's id is enough to name it."""


@command.command("list")
@_orchestrator_option
@json_option
def _list(url: str, as_json: bool) -> None:
    """List the trials under way, and the latest ended ones."""
    results = _ask(url, RemoteYard.trials)
    if as_json:
        output.say_json({"trials": [each.to_json() for each in results]})
    elif results:
        headings = ["Trial", "Scenario", ">Seed", "Outcome", ">Ticks", "Returns"]
        output.say_table(headings, _rows(results))
    else:
        output.say(f"There are no trials at {url}.")


@command.command("watch")
@click.argument("trials", nargs=-1, metavar="[TRIAL]...")
@_orchestrator_option
@json_option
def _watch(trials: tuple[str, ...], url: str, as_json: bool) -> None:
    """Print a line for each change of state.

    Follows every trial until Ctrl-C, or the named ones until they have ended.
    """

    async def follow(yard: RemoteYard) -> None:
        async for result in yard.watch(trials):
            if as_json:
                output.say_json(_entry(result))
            else:
                _say_state(result)
            if output.reader_left():
                return

    async def watch(shutdown: Shutdown) -> int:
        async with RemoteYard(url) as yard:
            await until(shutdown.asked, follow(yard))
        return 0

    run_and_exit(watch)


@command.command("stop")
@click.argument("trials", nargs=-1, required=True, metavar="TRIAL...")
@click.option("--hard", is_flag=True, help="At once, with no final observations.")
@_orchestrator_option
@json_option
def _stop(trials: tuple[str, ...], hard: bool, url: str, as_json: bool) -> None:
    """End trials after their next set of actions."""
    results = _ask(url, lambda yard: yard.stop(trials, hard=hard))
    if as_json:
        output.say_json({"trials": list(map(_entry, results))})
        return
    for result in results:
        if result.outcome:
            _say_state(result)
        else:
            output.say(f"{result.id}  stopping, once its actors have acted")


def _ask(
    url: str, question: Callable[[RemoteYard], Awaitable[list[TrialResult]]]
) -> list[TrialResult]:
    async def ask() -> list[TrialResult]:
        async with RemoteYard(url) as yard:
            return await question(yard)

    return asyncio.run(ask())


def _entry(result: TrialResult) -> dict[str, Any]:
    return result.to_json() | {"state": result.state}


def _say_state(result: TrialResult) -> None:
    reason = " ".join(result.reason.split())
    ending = f"  {result.outcome}: {reason}" if result.outcome else ""
    colour = output.OUTCOME_COLOURS.get(result.outcome or "")
    output.say(f"{result.id}  {result.state}{ending}", colour)


def _rows(results: Sequence[TrialResult]) -> list[list[str]]:
    starts = {each.id[:8] for each in results}
    width = 8 if sys.stdout.isatty() and len(starts) == len(results) else None
    return [
        [
            each.id[:width],
            each.scenario or "",
            str(each.seed),
            each.outcome or f"({each.state})",
            f"{each.ticks:,}",
            ", ".join(f"{actor} {value:g}" for actor, value in each.returns.items()),
        ]
        for each in results
    ]
