"""`trialyard trials`: the commands for recorded trials and for live ones."""

import click

from trialyard._cli.commands.trials import live, note, recorded


@click.group("trials", commands=[note.command])
def command() -> None:
    """Work with recorded trials, and with the live trials of an orchestrator.

    TRIAL is a trial's id, or the start of one.
    """


command.commands.update({**live.commands.commands, **recorded.commands.commands})
