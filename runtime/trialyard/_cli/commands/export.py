"""`trialyard export`."""

from pathlib import Path
from typing import Any

import click

from trialyard._cli import output
from trialyard._cli.filters import filter_options, given, paging_options
from trialyard._cli.options import json_option, store_option, store_path
from trialyard._store.exporting import FORMATS, export
from trialyard._store.reader import Store


@click.command("export")
@click.argument("out", type=click.Path(path_type=Path))
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="chat is one conversation for each actor and trial.  [default: by the ending of OUT]",
)
@filter_options
@paging_options
@store_option
@json_option
def command(
    out: Path, format: str | None, store: Path | None, as_json: bool, **choice: Any
) -> None:
    """Write recorded trials to OUT.jsonl or OUT.parquet, one row for each action.

    The options that describe a seat also choose whose rows are written.
    """
    with Store(store_path(store)) as records:
        rows = export(records, out, format, **given(choice))
    if as_json:
        output.say_json({"path": str(out), "rows": rows})
    else:
        noun = "conversation" if format == "chat" else "row"
        output.say(f"Wrote {output.counted(rows, noun)} to {out}")
