"""`trialyard limits`: lists the limits in force."""

import click

from trialyard._base.settings import read_limits
from trialyard._cli import output
from trialyard._cli.options import json_option


@click.command("limits")
@json_option
def command(as_json: bool) -> None:
    """List the limits in force, and the variable that sets each."""
    limits = read_limits()
    if as_json:
        output.say_json({each.variable: each.value for each in limits})
    else:
        rows = [(each.variable, each.shown(each.value), each.what) for each in limits]
        output.say_table(("Variable", "Limit", "Of"), rows)
