"""`trialyard export`: writes recorded trials as training data."""

from pathlib import Path
from typing import Any

import click

from trialyard._base.errors import UsageError
from trialyard._base.figures import counted
from trialyard._cli import output
from trialyard._cli.filters import filter_options, given, paging_options
from trialyard._cli.options import json_option, store_option, store_path
from trialyard._store.exports.export import FORMATS, export, export_rows
from trialyard._store.reader import Store


@click.command("export")
@click.argument("out")
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="chat is a conversation for each actor and trial, calls a row for each answer of a model, "
    "pairs a chosen and a rejected answer for each task and correction, and minari a dataset in "
    "the folder OUT.  [default: by the ending of OUT]",
)
@click.option(
    "--score",
    metavar="NAME",
    help="Use the notes of this name in place of returns, and leave out trials that have none. "
    "For pairs, `choice` uses the choices made between two samples.",
)
@filter_options
@paging_options
@store_option
@json_option
def command(out: str, format: str | None, store: Path | None, as_json: bool, **choice: Any) -> None:
    """Write recorded trials to OUT.jsonl, OUT.parquet or OUT.npz, by default an action a row.

    With - for OUT, JSON Lines go to stdout. The options that describe a seat also choose whose
    rows are written.
    """
    if out == "-":
        if as_json or format in ("parquet", "npz", "minari"):
            flag = "--json" if as_json else f"--format {format}"
            raise UsageError(f"{flag} needs a file for the rows. Name one in place of -.")
        with Store(store_path(store)) as records:
            for row in export_rows(records, format or "jsonl", given(choice), _warn):
                output.say_json(row)
                if output.reader_left():
                    break
        return
    with Store(store_path(store)) as records:
        rows = export(records, Path(out), format, _warn, **given(choice))
    if as_json:
        output.say_json({"path": out, "rows": rows})
    else:
        noun = {"chat": "conversation", "pairs": "pair"}.get(format or "", "row")
        output.say(f"Wrote {counted(rows, noun)} to {out}")


def _warn(text: str) -> None:
    output.note(text, "yellow")
