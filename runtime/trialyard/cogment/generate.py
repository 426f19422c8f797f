"""`python -m trialyard.cogment.generate`: write `cog_settings.py` and its `_pb2` modules."""

import os
import sys
from pathlib import Path

import click

from trialyard._base.errors import UsageError
from trialyard._project import write_cogment_modules

__all__ = ["generate"]


def generate(spec: str | os.PathLike[str], output: str | os.PathLike[str]) -> None:
    write_cogment_modules(spec, Path(output))


@click.command()
@click.option("--spec", default="cogment.yaml", show_default=True, help="The file to read.")
@click.option("--output", default="cog_settings.py", show_default=True, help="The file to write.")
def main(spec: str, output: str) -> None:
    """Write a Cogment program's settings module, with its compiled protos beside it."""
    try:
        generate(spec, output)
    except UsageError as error:
        click.echo(str(error), err=True)
        sys.exit(2)


if __name__ == "__main__":
    main()
