"""`trialyard signal`: sends signals to a live trial."""

import click

from trialyard._cli import output
from trialyard._cli.options import json_option, orchestrator_option
from trialyard._cli.steering import say_tick, signal_options, signals_of, steer


@click.command("signal")
@click.argument("trial")
@click.argument("texts", nargs=-1, required=True, metavar="TEXT...")
@signal_options
@click.option("--no-wait", is_flag=True, help="Do not wait for the reaction.")
@orchestrator_option
@json_option
def command(
    trial: str,
    texts: tuple[str, ...],
    to: tuple[str, ...],
    source: str,
    data: str | None,
    no_wait: bool,
    url: str,
    as_json: bool,
) -> None:
    """Send news to a live trial, and print the reaction. Each TEXT is one signal, so quote it."""
    signals = signals_of(texts, source, data)
    tick, reaction = steer(url, trial, lambda it: it.send_signals(signals, to or None, not no_wait))
    if as_json:
        output.say_json(reaction or {"tick": tick, "waiting": True})
    elif reaction:
        say_tick(reaction)
    else:
        waits = "" if no_wait else ", which waits for a seat"
        output.say(
            f"Sent with tick {tick}{waits}. `trialyard trials reactions` will show the rest."
        )
