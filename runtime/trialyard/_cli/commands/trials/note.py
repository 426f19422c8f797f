"""`trialyard trials note`: adds a note to a recorded trial."""

from dataclasses import replace
from pathlib import Path

import click

from trialyard._base.settings import read_limits
from trialyard._cli import output
from trialyard._cli.options import json_option, store_option, store_path
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList
from trialyard._spaces.written import read_plain
from trialyard._store.note_table import CHOICE, OVER, TIE
from trialyard._store.reader import Store


# Without this setting, a negative VALUE would be taken for an option.
@click.command("note", context_settings={"ignore_unknown_options": True})
@click.argument("trial")
@click.argument("name")
@click.argument("value")
@click.option("--actor", metavar="NAME", help="The actor or team that it is about.")
@click.option("--tick", type=int, metavar="N", help="The tick that it is about.")
@click.option("--author", metavar="NAME", help="Who made it.")
@store_option
@json_option
def command(
    trial: str,
    name: str,
    value: str,
    actor: str | None,
    tick: int | None,
    author: str | None,
    store: Path | None,
    as_json: bool,
) -> None:
    """Keep a named value about a trial, an actor or a tick.

    VALUE is a number, true, false, text, or YAML in brackets or quotes, as for --set.

    The note `choice` compares two samples of a task, by '{over: OTHER_ID}' or '{tie: OTHER_ID}'.
    """
    from trialyard._project.overrides import read_text  # the other commands need no project

    mistakes = ProblemList()
    node = read_text(value, "VALUE", read_limits())
    for word in (trial, name, value):
        if word.startswith("--"):
            raise click.NoSuchOption(word.partition("=")[0])
    if name == CHOICE and isinstance(node.value, dict) and node.value.keys() & {OVER, TIE}:
        # The start of an id may look like a number.
        ids = {
            key: Node(each.unquoted or each.value, each.where) for key, each in node.value.items()
        }
        node = replace(node, value=ids)
    plain = read_plain(
        node, "VALUE" if isinstance(node.value, dict | list) else value.strip(), mistakes
    )
    mistakes.raise_any()
    with Store(store_path(store)) as records:
        record = records.trial(trial)
        records.add_note(record, name, plain, actor, tick, author)
    if as_json:
        about = {"actor": actor, "tick": tick, "author": author}
        output.say_json({"trial": record.id, "name": name, "value": plain, **about})
    else:
        output.say(f'Noted "{name}" on trial {record.id}.')
