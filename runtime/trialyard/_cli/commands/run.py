"""`trialyard run`: plays trials, and reports their results."""

from typing import Any

import click

from trialyard._base.errors import UsageError
from trialyard._base.extras import require
from trialyard._cli.logs import start_log
from trialyard._cli.options import COUNT, public_picture_option
from trialyard._cli.runs.flags import run_flags, scheduled
from trialyard._cli.runs.play import play_and_exit
from trialyard._cli.runs.summaries import BenchmarkSummary, Summary
from trialyard._run.run_spec import RunSpec
from trialyard._web import defaults as web_defaults


def _one_file(_context: object, _option: object, files: tuple[str, ...]) -> str | None:
    if files[1:]:
        raise UsageError("--tasks takes one file. Join the files, or give each a run of its own.")
    return files[0] if files else None


@click.command("run")
@click.argument("scenario", required=False)
@click.option(
    "--trials",
    type=COUNT,
    metavar="N",
    help="How many seeds, or tasks, to play.  [default: 1, or every task]",
)
@click.option(
    "--tasks",
    multiple=True,
    callback=_one_file,
    metavar="FILE",
    help="Play each row as a task, with its fields as config: JSON Lines, JSON, CSV or Parquet.",
)
@click.option("--samples", type=COUNT, metavar="K", help="Play each task K times.  [default: 1]")
@click.option(
    "--vary",
    multiple=True,
    metavar="PATH=A,B",
    help="Compare these values of a --set path on the same tasks. Repeatable, for a grid.",
)
@click.option("--tag", metavar="TAG", help="Play and score every scenario with this tag.")
@click.option("--from", "parent", metavar="TRIAL", help="Fork this recorded trial.")
@click.option(
    "--at", type=int, metavar="TICK", help="With --from, where the actors take over.  [default: 0]"
)
@click.option("--pdb", "debug", is_flag=True, help="Open the debugger where your code raises.")
@click.option("--web", is_flag=True, help="Play `human` seats in a browser, or by an agent.")
@public_picture_option
@click.option("--record-pictures", is_flag=True, help="Record the picture of each tick too.")
@run_flags
def command(web: bool, as_json: bool, **flags: Any) -> None:
    """Run trials of SCENARIO, by default the project's trial_params, and report their results.

    SCENARIO may be an adapter, which needs no project: gymnasium:ID, pettingzoo:ID, textarena:ID,
    openenv:URL or openenv:MODULE:CLASS.

    With tasks, samples or variants, it ends with a report, which `trialyard report` gives again.

    Ctrl-C stops the trials under way and reports what was done.
    """
    if web and flags["url"]:
        raise UsageError("--web cannot go with --orchestrator. Start that with --web-port instead.")
    if web and (flags["workers"] or flags["ray"] is not None):
        raise UsageError("--web needs the trials in this process. Leave out --workers and --ray.")
    start_log("warning", "bare")
    runner, schedule = scheduled(RunSpec, flags)
    summary: Summary
    if schedule.is_evaluation:
        from trialyard._cli.runs.evaluation_summary import EvaluationSummary

        summary = EvaluationSummary(runner, schedule, as_json)
    else:
        kind = Summary if schedule.spec.tag is None else BenchmarkSummary
        summary = kind(runner, schedule, as_json)
    seats = None
    if web:
        require("web", *web_defaults.MODULES)
        from trialyard._cli.runs.web_seats import WebSeats

        seats = WebSeats(runner, schedule, on_stderr=as_json)
    play_and_exit(runner, summary, seats)
