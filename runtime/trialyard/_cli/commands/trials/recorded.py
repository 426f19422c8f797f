"""The subcommands of `trialyard trials` that list, show, copy and delete recorded trials."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from trialyard._base.errors import UsageError
from trialyard._base.figures import counted
from trialyard._cli import output
from trialyard._cli.commands.trials.summary import say_summary
from trialyard._cli.filters import filter_options, given, paging_options
from trialyard._cli.options import (
    json_option,
    store_option,
    store_or_orchestrator_options,
    store_path,
)
from trialyard._cli.steering import ask
from trialyard._spaces.text_form import to_text
from trialyard._store.reader import Store, table_of
from trialyard._store.reads.documents import trial_document
from trialyard._store.reads.unmet_filters import unmet_filters
from trialyard._store.results import TrialResult
from trialyard._store.scores.counting import CountingRule, is_unscored

_R = TypeVar("_R", bound=TrialResult)

_PAGE = 30
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


commands = click.Group()


@commands.command("list")
@filter_options
@paging_options
@store_or_orchestrator_options
@json_option
def _list(
    store: Path | None,
    url: str | None,
    as_json: bool,
    limit: int | None,
    offset: int | None,
    **choice: Any,
) -> None:
    """List trials, the newest first. It prints one page, or with --json all of them."""
    choice, offset = given(choice), offset or 0
    page = _PAGE if limit is None else limit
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
            show(trials, CountingRule(table_of(records)).is_superseded)
            _explain(records, choice)


@commands.command("show")
@click.argument("trial")
@store_or_orchestrator_options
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


@commands.command("copy")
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


@commands.command("prune")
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


def _explain(records: Store, filters: dict[str, Any]) -> None:
    for remark in unmet_filters(records, filters):
        output.note(remark, "yellow")


def _seconds(age: str) -> float:
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) *([smhdw])", age.strip().lower()):
        return float(found[1]) * _SECONDS[found[2]]
    raise UsageError(f'--older-than: "{age}" is not a number with s, m, h, d or w, such as 30d.')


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
