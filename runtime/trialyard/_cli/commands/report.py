"""`trialyard report`: compares the variants of a run, or several runs."""

from pathlib import Path

import click

from trialyard._cli import output
from trialyard._cli.options import json_option, store_option, store_path
from trialyard._cli.project_option import project_flags, store_flags
from trialyard._cli.report_tables import show_report, show_warnings
from trialyard._eval.reports.building import DEFAULT_THRESHOLD
from trialyard._eval.reports.page.document import write_page
from trialyard._eval.reports.stored import stored_report
from trialyard._store.reader import Store


@click.command("report")
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option(
    "--threshold",
    type=float,
    default=DEFAULT_THRESHOLD,
    metavar="X",
    help=f"A return of at least X is a pass.  [default: {DEFAULT_THRESHOLD:g}]",
)
@click.option("--score", metavar="NAME", help="Use the notes of this name in place of returns.")
@click.option(
    "--html",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write one self-contained page, with charts and transcripts.",
)
@store_option
@json_option
def command(
    runs: tuple[str, ...],
    threshold: float,
    score: str | None,
    html: Path | None,
    store: Path | None,
    as_json: bool,
) -> None:
    """Give each variant's mean and pass@k, and say whether it differs from the first.

    RUN is a run's id or a prefix, by default the latest. Several runs are compared with the first,
    on the tasks that they share.
    """
    flags = store_flags(store) or project_flags()
    with Store(store_path(store)) as records:
        report = stored_report(records, runs, threshold, score)
        if html:
            write_page(report, records, html, flags)
    if as_json:
        output.say_json(report.to_json())
        show_warnings(report)
    else:
        show_report(report, flags)
    if html:
        output.note(f"Wrote {html}")
