"""The subcommands of `trialyard trials` that start, steer, watch and stop live trials."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trialyard._base.errors import UsageError
from trialyard._cli import output
from trialyard._cli.options import (
    json_option,
    max_ticks_option,
    orchestrator_option,
    store_or_orchestrator_options,
    store_path,
    tick_interval_option,
)
from trialyard._cli.shutdown import Shutdown, run_and_exit, until
from trialyard._cli.steering import ask, control_client, say_tick, signal_options, signals_of, steer
from trialyard._core.pace import MANUAL, checked_interval
from trialyard._core.seeds import checked_seed
from trialyard._store.reader import Store
from trialyard._store.results import TrialResult

if TYPE_CHECKING:
    from trialyard._run.control_client import ControlClient

commands = click.Group()


@commands.command("start")
@click.argument("scenario", required=False)
@click.option("--id", "trial_id", default="", metavar="ID", help="Its id.  [default: random]")
@click.option("--seed", type=int, metavar="S", help="Its seed.  [default: random]")
@max_ticks_option
@tick_interval_option
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="As for `run`.")
@click.option("--environment", metavar="IMPL[@ENDPOINT]", help="As for `run`.")
@click.option("--actor", "actors", multiple=True, metavar="NAME=IMPL", help="As for `run`.")
@click.option("--coach", "coaches", multiple=True, metavar="SEAT=IMPL", help="As for `run`.")
@orchestrator_option
@json_option
def _start(
    trial_id: str,
    seed: int | None,
    url: str,
    as_json: bool,
    **changes: Any,
) -> None:
    """Start a trial at an orchestrator, and print its id."""
    from trialyard._cli.runs.flags import keywords_of
    from trialyard._cli.runs.invitations import invite, open_seats_of
    from trialyard._run.control_client import RemoteTrial
    from trialyard._run.options import TrialOptions

    options = TrialOptions.take(keywords_of(changes))

    async def start(client: "ControlClient") -> TrialResult:
        result = await client.launch(options, checked_seed(seed), trial_id)
        await invite(url, RemoteTrial(client, result.id), open_seats_of(options))
        return result

    result = ask(url, start)
    if as_json:
        output.say_json(_entry(result))
    else:
        output.say(result.id)


@commands.command("tick")
@click.argument("trial")
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@signal_options
@orchestrator_option
@json_option
def _tick(
    trial: str,
    texts: tuple[str, ...],
    to: tuple[str, ...],
    source: str,
    data: str | None,
    url: str,
    as_json: bool,
) -> None:
    """Open one tick, and print it. Each TEXT is sent with it as a signal."""
    if not texts and (to or source or data):
        raise UsageError("--to, --source and --data describe a signal. Give its TEXT too.")
    signals = signals_of(texts, source, data)
    item = steer(url, trial, lambda it: it.tick(signals, to=to or None))
    (output.say_json if as_json else say_tick)(item)


@commands.command("pace")
@click.argument("trial")
@click.argument("interval")
@orchestrator_option
@json_option
def _pace(trial: str, interval: str, url: str, as_json: bool) -> None:
    """Change the time between ticks. INTERVAL is seconds, "manual", or 0 for no wait."""
    checked = checked_interval(interval)
    steer(url, trial, lambda it: it.set_pace(checked))
    if as_json:
        output.say_json({"tick_interval": checked})
    elif checked == MANUAL:
        output.say("A tick now opens only when asked for, or for a signal.")
    else:
        output.say(
            f"Ticks now open {f'every {checked:g} s' if checked else 'as fast as possible'}."
        )


@commands.command("seats")
@click.argument("trial")
@orchestrator_option
@json_option
def _seats(trial: str, url: str, as_json: bool) -> None:
    """Print the token of each seat that is left to a client. It opens that seat only."""
    tokens = steer(url, trial, lambda it: it.seat_tokens())
    if as_json:
        output.say_json({"seat_tokens": tokens})
    elif not tokens:
        output.say("No seat of this trial has the endpoint cogment://client.")
    else:
        for name, token in tokens.items():
            output.say(f"{name} {token}")


@commands.command("state")
@click.argument("trial")
@orchestrator_option
@json_option
def _state(trial: str, url: str, as_json: bool) -> None:
    """Print the whole world, as the environment last showed it."""
    state = steer(url, trial, lambda it: it.state())
    if as_json:
        output.say_json({"state": state})
    elif state is None:
        output.say("There is no state yet. An environment gives one with session.set_state().")
    else:
        output.say(json.dumps(state, indent=2, ensure_ascii=False))


@commands.command("reactions")
@click.argument("trial")
@store_or_orchestrator_options
@json_option
def _reactions(trial: str, store: Path | None, url: str | None, as_json: bool) -> None:
    """Print each signal, with what its addressees did."""
    if url:
        if store:
            output.note("--store has no effect here: that orchestrator is asked.")
        reactions = steer(url, trial, lambda it: it.reactions())
    else:
        with Store(store_path(store)) as opened:
            reactions = opened.trial(trial).reactions()
    if as_json:
        output.say_json({"reactions": reactions})
        return
    for reaction in reactions:
        say_tick(reaction)
    if not reactions:
        output.say("No tick of this trial has carried a signal.")


@commands.command("diagnostics")
@click.argument("trial")
@orchestrator_option
@json_option
def _diagnostics(trial: str, url: str, as_json: bool) -> None:
    """Show how each participant is doing."""
    participants = steer(url, trial, lambda it: it.diagnostics())
    if as_json:
        output.say_json({"diagnostics": participants})
        return
    numbers = ["p50 ms", "p99 ms", "Timeouts", "Defaults", "Retries", "Refused", "Tokens"]
    headings = ["Name", "Played by", *(f">{each}" for each in numbers)]
    output.say_table(headings, [[name, *_cells(each)] for name, each in participants.items()])
    for name, each in participants.items():
        if each["last_error"]:
            output.say(f"Last error of {name}: {' '.join(each['last_error'].split())}")


@commands.command("sources")
@click.argument("trial")
@click.argument("name", required=False)
@click.option("--refresh", is_flag=True, help="First read the source NAME, or all, now.")
@orchestrator_option
@json_option
def _sources(trial: str, name: str | None, refresh: bool, url: str, as_json: bool) -> None:
    """Show the health of a trial's sources."""
    if name and not refresh:
        raise UsageError("A source is named only to refresh it. Add --refresh.")
    sources = steer(url, trial, lambda it: it.refresh_sources(name) if refresh else it.sources())
    if as_json:
        output.say_json({"sources": sources})
    elif not sources:
        output.say("This trial has no sources.")
    else:
        rows = [
            [
                *(each[key] for key in ("name", "origin", "status")),
                f"{each['items']:,}",
                f"{each['staleness']:,.0f} s ago" if each["last_success"] else "never",
            ]
            for each in sources
        ]
        output.say_table(["Name", "From", "Status", ">Items", ">Last success"], rows)
        for each in sources:
            if each["last_error"]:
                output.say(f"Last error of {each['name']}: {' '.join(each['last_error'].split())}")


@commands.command("watch")
@click.argument("trials", nargs=-1, metavar="[TRIAL]...")
@orchestrator_option
@json_option
def _watch(trials: tuple[str, ...], url: str, as_json: bool) -> None:
    """Print a line when a trial changes state.

    Follows every trial until Ctrl-C, or the named ones until they have ended.
    """

    async def follow(client: "ControlClient") -> None:
        async for result in client.watch(trials):
            if as_json:
                output.say_json(_entry(result))
            else:
                _say_state(result)
            if output.reader_left():
                return

    async def watch(shutdown: Shutdown) -> int:
        async with control_client(url) as client:
            await until(shutdown.requested, follow(client))
        return 0

    run_and_exit(watch)


@commands.command("stop")
@click.argument("trials", nargs=-1, required=True, metavar="TRIAL...")
@click.option("--hard", is_flag=True, help="At once, with no final observations.")
@orchestrator_option
@json_option
def _stop(trials: tuple[str, ...], hard: bool, url: str, as_json: bool) -> None:
    """End trials after their next set of actions."""
    results = ask(url, lambda client: client.stop(trials, hard=hard))
    if as_json:
        output.say_json({"trials": list(map(_entry, results))})
        return
    for result in results:
        if result.outcome:
            _say_state(result)
        elif hard:
            output.say(f"{result.id}  stopping at once")
        else:
            output.say(f"{result.id}  stopping, once its actors have acted")


def _entry(result: TrialResult) -> dict[str, Any]:
    return result.to_json() | {"state": result.state}


def _say_state(result: TrialResult) -> None:
    reason = " ".join(result.reason.split())
    ending = f"  {result.outcome}: {reason}" if result.outcome else ""
    colour = output.OUTCOME_COLOURS.get(result.outcome or "")
    output.say(f"{result.id}  {result.state}{ending}", colour)


def _cells(participant: Mapping[str, Any]) -> list[str]:
    player = participant["implementation"]
    if participant["model"] and participant["model"] not in player:
        player += f" ({participant['model']})"
    if participant["endpoint"]:
        player += f"@{participant['endpoint']}"
    latencies = [participant["latency"][rank] for rank in ("p50", "p99")]
    counts = [participant[key] for key in ("timeouts", "defaults_used", "retries")]
    counts.append(participant.get("refused_actions", 0))  # an earlier release sends none
    return [
        player,
        *("" if seconds is None else f"{seconds * 1000:,.1f}" for seconds in latencies),
        *(f"{count:,}" for count in (*counts, sum(participant["tokens"].values()))),
    ]
