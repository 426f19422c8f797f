"""`trialyard scenarios`: lists a project's scenarios."""

from dataclasses import asdict

import click

from trialyard._cli import output
from trialyard._cli.options import json_option
from trialyard._cli.project_option import project_path
from trialyard._project import Project


@click.command("scenarios")
@json_option
def command(as_json: bool) -> None:
    """List the project's scenarios."""
    scenarios = Project.load(project_path()).scenarios.values()
    if as_json:
        output.say_json({"scenarios": list(map(asdict, scenarios))})
    elif not scenarios:
        output.say('The project has no scenario. Add "trial_params" to its cogment.yaml.')
    else:
        columns = {
            "Scenario": [each.id for each in scenarios],
            "Name": ["" if each.name == each.id else each.name for each in scenarios],
            "Tags": [", ".join(each.tags) for each in scenarios],
            "Description": [each.description for each in scenarios],
        }
        used = {heading: cells for heading, cells in columns.items() if any(cells)}
        output.say_table(list(used), zip(*used.values(), strict=True))
