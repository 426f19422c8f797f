"""`trialyard weights`: lists or prunes the versions of published models."""

from datetime import datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import click

from trialyard._base.figures import counted
from trialyard._cli import output
from trialyard._cli.options import json_option, store_option, store_path
from trialyard._sessions.weights import check_name
from trialyard._store.weights import stored_weight_table


@click.group("weights")
def command() -> None:
    """Look at or delete the versions of published models."""


@command.command("list")
@click.argument("name", required=False)
@store_option
@json_option
def _list(name: str | None, store: Path | None, as_json: bool) -> None:
    """List the models in a store, or the versions of one. --json always lists versions."""
    path, versions = store_path(store), []
    if store or name is not None or path.exists():
        with stored_weight_table(path) as table:
            if name is not None:
                check_name(name)
                table.latest(name)
            versions = [each for each in table.listing() if name in (None, each["name"])]
    for each in versions:
        each["published"] = datetime.fromtimestamp(each["published"]).astimezone().isoformat()
    if as_json:
        output.say_json({"weights": versions})
    elif versions:
        groups = groupby(versions, itemgetter("version" if name else "name"))
        rows = [_row(list(group)) for _, group in groups]
        output.say_table(
            ["Model", ">Version" if name else ">Versions", ">Bytes", "Published"], rows
        )
    else:
        output.say(f"No model has been published to {path}.")


@command.command("prune")
@click.argument("name")
@click.option(
    "--keep", type=click.IntRange(min=1), required=True, metavar="N", help="Keep the latest N."
)
@store_option
@json_option
def _prune(name: str, keep: int, store: Path | None, as_json: bool) -> None:
    """Delete a model's old versions for good, and give their space back."""
    check_name(name)
    with stored_weight_table(store_path(store)) as table:
        deleted = table.prune(name, keep)
    if as_json:
        output.say_json({"deleted": deleted})
    else:
        output.say(f'Deleted {counted(deleted, "version")} of "{name}".')


def _row(versions: list[dict[str, Any]]) -> list[str]:
    first, last = versions[0], versions[-1]
    span = f"{first['version']}" if first is last else f"{first['version']} to {last['version']}"
    size = sum(each["bytes"] for each in versions)
    return [last["name"], span, f"{size:,}", last["published"][:19].replace("T", " ")]
