"""`--project`, which most commands take. `trialyard --help` loads this, and no other option."""

from functools import partial
from pathlib import Path
from typing import Any

import click

_PROJECT = "trialyard.project"
_option = partial(click.option, "--project", metavar="DIR", expose_value=False)


def accept_project(command: click.Command) -> click.Command:
    """Give `--project` to a command and to all those under it."""
    if all(each.name != "project" for each in command.params):
        help_text = "The project's folder.  [default: the nearest cogment.yaml upwards]"
        _option(callback=_save_project, help=help_text)(command)
    for inner in getattr(command, "commands", {}).values():
        accept_project(inner)
    return command


def refuse_project(function: Any) -> Any:
    """Mark a command that reads no project."""
    return _option(callback=_refuse, hidden=True)(function)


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


def _refuse(context: click.Context, _: object, path: str | None) -> None:
    if path is not None or _PROJECT in context.meta:
        raise click.UsageError("This command reads no project. Leave out --project.", context)
