"""`trialyard version`: prints the version."""

import click

from trialyard._base.version import __version__
from trialyard._cli import output
from trialyard._cli.options import json_option


@click.command("version")
@json_option
def command(as_json: bool) -> None:
    """Print the version."""
    if as_json:
        output.say_json({"version": __version__})
    else:
        output.say(f"trialyard {__version__}")
