"""`trialyard trials`: lists, shows, watches, stops, copies and deletes trials."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from trialyard._base.errors import UsageError
from trialyard._base.figures import counted
from trialyard._cli import output
from trialyard._cli.commands import live_trials, note
from trialyard._cli.filters import filter_options, given, paging_options
from trialyard._cli.options import json_option, orchestrator_option, store_option, store_path
from trialyard._cli.shutdown import Shutdown, run_and_exit, until
from trialyard._cli.steering import ask, control_client
from trialyard._cli.trial_summary import say_summary
from trialyard._spaces.text_form import to_text
from trialyard._store.reader import Store
from trialyard._store.reads.documents import trial_document
from trialyard._store.reads.unmet_filters import unmet_filters
from trialyard._store.results import TrialResult
from trialyard._store.scores.counting import CountingRule, is_unscored

if TYPE_CHECKING:
    from trialyard._run.control_client import ControlClient

_R = TypeVar("_R", bound=TrialResult)

PAGE = 30
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


@click.group("trials", commands=dict(live_trials.commands.commands))
def command() -> None:
    """Look at, annotate, start, steer, stop or delete trials. The start of an id names one."""


command.add_command(note.command)


@command.command("list")
@filter_options
@paging_options
@store_option
@click.option("--orchestrator", "url", metavar="URL", help="Ask it, in place of a store.")
@json_option
def _list(
    store: Path | None,
    url: str | None,
    as_json: bool,
    limit: int | None,
    offset: int | None,
    **choice: Any,
) -> None:
    """List recorded trials, the newest first: one page, or with --json all of them."""
    choice, offset = given(choice), offset or 0
    page = PAGE if limit is None else limit
    wanted = limit if as_json else page + 1  # one more tells whether there is a next page
    path = store_path(store)

    def show(results: Iterable[_R], superseded: Callable[[_R], bool] = lambda _: False) -> None:
        if as_json:
            entries = (
                it.to_json() | ({"superseded": True} if superseded(it) else {}) for it in results
            )
            output.say_json_stream({}, "trials", entries)
        elif found := list(results):
            output.say_table(*_table(found[:page], superseded))
            if len(found) > page:
                output.say(f"\nThere are more. For the next page, pass --offset {offset + page}")
        else:
            which = "such " if choice else "more " if offset else ""
            output.say(f"There are no {which}trials {f'at {url}' if url else f'in {path}'}.")

    if url:
        if store or choice:
            raise UsageError("Filters, --sort and --store read a store. Go without --orchestrator.")
        show(ask(url, lambda client: client.trials())[::-1][offset:][:wanted])
    elif store is None and not path.exists():
        show([])
    else:
        with Store(path) as records:
            trials = records.trials(limit=wanted, offset=offset, **{"sort": "-started"} | choice)
            show(trials, CountingRule(records).is_superseded)
            _explain(records, choice)


@command.command("show")
@click.argument("trial")
@store_option
@click.option("--orchestrator", "url", metavar="URL", help="Ask it, in place of a store.")
@json_option
def _show(trial: str, store: Path | None, url: str | None, as_json: bool) -> None:
    """Sum up a recorded trial. With --json, print every tick too."""

    def show(document: dict[str, Any], history: Callable[[], Iterable[dict[str, Any]]]) -> None:
        if as_json:
            output.say_json_stream(document, "history", history())
        else:
            say_summary(document, history)

    if url:
        if store:
            raise UsageError("Name --store or --orchestrator, not both.")

        def fetch(name: str, history: bool) -> list[dict[str, Any]]:
            return ask(url, lambda client: client.show(name, history=history))

        document, *ticks = fetch(trial, as_json)
        show(document, lambda: ticks if as_json else fetch(document["id"], True)[1:])
    else:
        with Store(store_path(store)) as records:
            record = records.trial(trial)
            show(trial_document(record), lambda: (tick.to_json() for tick in record.history()))


@command.command("copy")
@click.argument("out", type=click.Path(path_type=Path))
@filter_options
@paging_options
@store_option
@json_option
def _copy(out: Path, store: Path | None, as_json: bool, **choice: Any) -> None:
    """Copy the store to the new file OUT. It is safe while trials are being recorded.

    The copy has the trials that `trials list --json` gives, their runs, and all weights. A trial
    under way is interrupted in the copy, and goes on in the store.
    """
    if str(out) == "-":  # as for `export`, it would be meant for a pipe
        raise UsageError("A store cannot be written to stdout. Name a file, as in backup.db.")
    choice = {"sort": "-started"} | given(choice)
    with Store(store_path(store)) as records:
        copied = records.copy(out, **choice)
        _explain(records, choice)
    if as_json:
        output.say_json({"path": str(out), "copied": copied})
    else:
        output.say(f"Copied {counted(copied, 'trial')} to {out}.")


@command.command("prune")
@click.argument("trials", nargs=-1, metavar="[TRIAL]...")
@filter_options
@click.option("--older-than", metavar="AGE", help="Started that long ago, such as 30d or 12h.")
@click.option("--all", "everything", is_flag=True, help="Every trial that has ended.")
@store_option
@json_option
def _prune(
    trials: tuple[str, ...],
    older_than: str | None,
    everything: bool,
    store: Path | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """Delete ended trials for good, and give their space back.

    A trial must meet all the conditions. Those under way are never deleted.
    """
    if older_than is not None:
        filters["before"] = time.time() - _seconds(older_than)
    if not (trials or everything or given(filters)):
        raise UsageError("Say what to delete: ids, a filter such as --outcome failed, or --all.")
    with Store(store_path(store)) as records:
        deleted = records.prune(trials, everything=everything, **filters)
        if not deleted:
            _explain(records, filters)
    if as_json:
        output.say_json({"deleted": deleted})
    else:
        output.say(f"Deleted {counted(deleted, 'trial')}.")


@command.command("watch")
@click.argument("trials", nargs=-1, metavar="[TRIAL]...")
@orchestrator_option
@json_option
def _watch(trials: tuple[str, ...], url: str, as_json: bool) -> None:
    """Print a line for each change of state.

    Follows every trial until Ctrl-C, or the named ones until they have ended.
    """

    async def follow(client: "ControlClient") -> None:
        async for result in client.watch(trials):
            if as_json:
                output.say_json(_entry(result))
            else:
                _say_state(result)
            if output.reader_left():
                return

    async def watch(shutdown: Shutdown) -> int:
        async with control_client(url) as client:
            await until(shutdown.requested, follow(client))
        return 0

    run_and_exit(watch)


@command.command("stop")
@click.argument("trials", nargs=-1, required=True, metavar="TRIAL...")
@click.option("--hard", is_flag=True, help="At once, with no final observations.")
@orchestrator_option
@json_option
def _stop(trials: tuple[str, ...], hard: bool, url: str, as_json: bool) -> None:
    """End trials after their next set of actions."""
    results = ask(url, lambda client: client.stop(trials, hard=hard))
    if as_json:
        output.say_json({"trials": list(map(_entry, results))})
        return
    for result in results:
        if result.outcome:
            _say_state(result)
        else:
            output.say(f"{result.id}  stopping, once its actors have acted")


def _explain(records: Store, filters: dict[str, Any]) -> None:
    for remark in unmet_filters(records, filters):
        output.note(remark, "yellow")


def _seconds(age: str) -> float:
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) *([smhdw])", age.strip().lower()):
        return float(found[1]) * _SECONDS[found[2]]
    raise UsageError(f'--older-than: "{age}" is not a number with s, m, h, d or w, such as 30d.')


def _entry(result: TrialResult) -> dict[str, Any]:
    return result.to_json() | {"state": result.state}


def _say_state(result: TrialResult) -> None:
    reason = " ".join(result.reason.split())
    ending = f"  {result.outcome}: {reason}" if result.outcome else ""
    colour = output.OUTCOME_COLOURS.get(result.outcome or "")
    output.say(f"{result.id}  {result.state}{ending}", colour)


def _table(
    results: Sequence[_R], superseded: Callable[[_R], bool]
) -> tuple[list[str], list[list[str]]]:
    """Tasks, samples and variants have a column only where they say more than the seed."""
    starts = {each.id[:8] for each in results}
    width = 8 if sys.stdout.isatty() and len(starts) == len(results) else None
    columns = {
        "Trial": [each.id[:width] for each in results],
        "Scenario": [each.scenario or "" for each in results],
        ">Seed": [str(each.seed) for each in results],
    }
    if any(each.sample or each.variant or not (each.task or "0").isdecimal() for each in results):
        columns["Task"] = [each.task or "" for each in results]
    if any(each.sample for each in results):
        columns[">Sample"] = [str(each.sample) for each in results]
    if any(each.variant for each in results):
        columns["Variant"] = [", ".join(map(to_text, each.variant.values())) for each in results]
    columns |= {
        "Outcome": [
            (each.outcome or f"({each.state})")
            + (" (played again)" if superseded(each) else " (unscored)" * is_unscored(each))
            for each in results
        ],
        ">Ticks": [f"{each.ticks:,}" for each in results],
        "Returns": [
            ", ".join(f"{k} {v:g}" for k, v in (each.returns | each.team_returns).items())
            for each in results
        ],
    }
    return list(columns), list(map(list, zip(*columns.values(), strict=True)))
