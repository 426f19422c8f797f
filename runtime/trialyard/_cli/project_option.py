"""`--project`, which every command takes. `trialyard --help` loads this, and no other option."""

from pathlib import Path

import click

_PROJECT = "trialyard.project"


def accept_project(command: click.Command) -> click.Command:
    """Give `--project` to a command and to all those under it."""
    if all(each.name != "project" for each in command.params):
        click.option(
            "--project",
            metavar="DIR",
            expose_value=False,
            callback=_save_project,
            help="The project's folder.  [default: the nearest cogment.yaml upwards]",
        )(command)
    for inner in getattr(command, "commands", {}).values():
        accept_project(inner)
    return command


def project_path() -> str | None:
    return click.get_current_context().meta.get(_PROJECT)


def project_flags() -> list[str]:
    """The words that lead a printed command to this project."""
    return ["--project", path] if (path := project_path()) else []


def store_flags(store: Path | None) -> list[str]:
    """The words that lead a printed command to a store, if one was named."""
    return ["--store", str(store)] if store else []


def _save_project(context: click.Context, _: object, path: str | None) -> None:
    if path is not None:
        context.meta[_PROJECT] = path
