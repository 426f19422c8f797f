"""`trialyard score`: scores recorded trials with a function or a model."""

import shlex
import sys
from contextlib import nullcontext
from pathlib import Path

import click

from trialyard._base.figures import counted, money
from trialyard._cli import output
from trialyard._cli.logs import start_log
from trialyard._cli.options import command_settings, json_option, store_option
from trialyard._cli.project_option import project_flags, project_path, store_flags
from trialyard._cli.runs.progress import progress_bar
from trialyard._cli.shutdown import Shutdown, run_and_exit, until
from trialyard._eval.scoring.results import ScoreResult, problems_of
from trialyard._eval.scoring.scoring import Scoring
from trialyard._run.runner import Runner
from trialyard._store.scores.counting import Exclusion


@click.command("score")
@click.argument("run", required=False)
@click.option("--scorer", required=True, metavar="NAME", help="A scorer that cogment.yaml lists.")
@click.option("--again", is_flag=True, help="Score every trial, and replace the scorer's notes.")
@click.option(
    "--parallel",
    type=int,
    metavar="N",
    help="How many trials at once.  [default: 32, or a model's concurrency]",
)
@store_option
@json_option
def command(
    run: str | None,
    scorer: str,
    again: bool,
    parallel: int | None,
    store: Path | None,
    as_json: bool,
) -> None:
    """Score the trials of a run that count in its report, and keep the scores as notes.

    RUN is a run's id or a prefix, by default the latest. Trials that have scores are skipped, so
    the same command goes on after an interruption or a failure.
    """
    start_log("warning", "bare")
    runner = Runner(command_settings(), project_path(), store=store, record=False)
    scoring = Scoring(runner, run, scorer, parallel=parallel, again=again)
    result = scoring.result

    async def score(shutdown: Shutdown) -> int:
        shutdown.notice = "Stopping. The scores so far are kept."
        has_bar = sys.stderr.isatty() and not as_json
        with progress_bar(scoring.total, scoring) if has_bar else nullcontext():
            if not (completed := await until(shutdown.requested, scoring.run())):
                result.stopped = "It was interrupted."
        for problem in problems_of(result):
            output.note(f"{problem}\n", "red")
        if as_json:
            output.say_json(result.to_json())
        else:
            _show(result, again, project_flags() + store_flags(store))
        return int(bool(result.failed or result.stopped)) if completed else output.INTERRUPTED

    run_and_exit(score)


def _show(result: ScoreResult, again: bool, flags: list[str]) -> None:
    output.say(
        f'Scored {counted(result.scored, "trial")} of run {result.run} as "{result.scorer}".'
    )
    for count, remark in (
        (result.skipped, "Skipped {} with scores already. --again scores them anew."),
        (result.incomplete, f"Left out {{}} {Exclusion.INCOMPLETE.value}."),
        (result.server_faults, f"Left out {{}} {Exclusion.SERVER_FAULT.value}."),
        (result.declined, "The scorer returned no scores for {}."),
        (result.failed, "The scorer failed on {}."),
        (result.remaining, "Did not reach {}."),
    ):
        if count:
            output.say(remark.format(counted(count, "trial")))
    if result.tokens and any(result.tokens.values()):
        cost = "" if result.cost is None else f", at a cost of {money(result.cost)}"
        output.say(f"The judge used {counted(sum(result.tokens.values()), 'token')}{cost}.")
    if again and not result.scored:
        output.say("Any earlier scores are unchanged.")
    elif result.failed or result.remaining:
        words = ["trialyard", "score", result.run, "--scorer", result.scorer, *flags]
        output.say(f"To score the rest: {shlex.join(words)}")
    if result.scored or result.skipped:
        words = ["trialyard", "report", result.run, "--score", result.scorer, *flags]
        output.say(f"To see the scores: {shlex.join(words)}")
