"""`trialyard generate`: writes the modules that Cogment programs import."""

from pathlib import Path

import click

from trialyard._cli import output
from trialyard._cli.project_option import project_path
from trialyard._config.problems import shown
from trialyard._project import write_cogment_modules


@click.command("generate")
@click.option("--spec", metavar="FILE", help="The file to read, in place of the project's.")
@click.option(
    "--output",
    "target",
    type=click.Path(path_type=Path),
    help="The settings file, or a folder for it.  [default: beside the spec]",
)
def command(spec: str | None, target: Path | None) -> None:
    """Write cog_settings.py and the compiled protos, which Cogment programs import.

    Projects that use `trialyard run` do not need this.
    """
    for file in write_cogment_modules(spec or project_path(), target):
        output.say(f"Wrote {shown(file)}")
