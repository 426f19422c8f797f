"""`trialyard replay`: prints a recorded trial, or verifies it against the current code."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NoReturn

import click

from trialyard._base.errors import UsageError
from trialyard._base.figures import counted
from trialyard._cli import output
from trialyard._cli.options import (
    command_settings,
    ignore_option,
    json_option,
    store_option,
    store_path,
)
from trialyard._cli.project_option import project_path
from trialyard._core.rewards import COACH_PART
from trialyard._store.reader import Store
from trialyard._store.reads.documents import trial_document
from trialyard._store.trial_record import TrialRecord

_AGAIN = "With --verify, replace a recorded {}, such as a secret. Repeatable."
_LABELS = {
    "observations": "sees",
    "info": "info",
    "choices": "may choose",
    "actions": "does",
    "action_info": "notes",
    "coach_info": "has a coach who notes",
}
_STATUSES = {
    "default": "is given its default action",
    "unavailable": "gives no action",
    "unanswered": "has not answered",
}


@click.command("replay")
@click.argument("trial")
@click.option("--verify", is_flag=True, help="Check that the environment still plays this way.")
@ignore_option
@click.option("--arg", "args", multiple=True, metavar="KEY=VALUE", help=_AGAIN.format("argument"))
@click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help=_AGAIN.format("parameter")
)
@store_option
@json_option
def command(
    trial: str,
    verify: bool,
    ignore: tuple[str, ...],
    store: Path | None,
    as_json: bool,
    **changes: Any,
) -> None:
    """Print a recorded trial tick by tick. The start of its id is enough.

    With --verify, feed the recorded actions to today's environment code. The exit status is 0 if
    all matches, and 1 at the first difference, whose cause is then looked for.
    """
    if ignore and not verify:
        raise UsageError("--ignore is for a comparison. Add --verify.")
    if any(changes.values()) and not verify:
        raise UsageError("--arg and --set are for playing the trial again. Add --verify.")
    with Store(store_path(store)) as records:
        record = records.trial(trial)
        if verify:
            _verify(record, records.path, ignore, changes, as_json)
        if as_json:
            ticks = (tick.to_json() for tick in record.history())
            output.say_json_stream(trial_document(record), "history", ticks)
        else:
            _print(record)


def _print(record: TrialRecord) -> None:
    scenario = f", scenario {record.scenario}" if record.scenario else ""
    parent = f", forked from {record.parent} at tick {record.parent_tick}" if record.parent else ""
    output.say(f"Trial {record.id}{scenario}, seed {record.seed}{parent}")
    for tick in record.history():
        output.say("\n  ".join([f"\nTick {tick.tick}", *_lines(tick.to_json())]))
        if output.reader_left():
            return
    ending = f"{record.outcome}: {record.reason}" if record.outcome else f"({record.state})"
    output.say(f"\n{ending}", output.OUTCOME_COLOURS.get(record.outcome or ""))
    output.say(f"Returns: {', '.join(f'{name} {n:g}' for name, n in record.returns.items())}")


def _lines(tick: dict[str, Any]) -> Iterator[str]:
    if tick["state"] is not None:
        yield f"state {_json(tick['state'])}"
    for each in tick["signals"]:
        data = "" if each["data"] is None else f" {_json(each['data'])}"
        yield f"signal for {', '.join(each['to'])}: {_json(each['text'])}{data}"
    for key, label in _LABELS.items():
        yield from (f"{name} {label} {_json(value)}" for name, value in tick[key].items())
    for name, infos in tick.get("unplayed_info", {}).items():
        yield from (f"{name} notes, with no action, {_json(info)}" for info in infos)
    for name, status in tick["statuses"].items():
        if tick["chosen_by"].get(name) == "coach":
            yield f"{name}'s coach chose that action, {_instead(tick, name)}"
        elif status in _STATUSES:
            yield f"{name} {_STATUSES[status]}"
    for each in tick["messages"]:
        yield f"{each['sender']} tells {', '.join(each['to']) or 'nobody'} {_json(each['payload'])}"
    yield from (f"{name} earns {float(total):g}" for name, total in tick["rewards"].items())
    for each in tick["reward_sources"]:
        if each["part"] == COACH_PART:
            amount = float(each["value"]) * float(each["confidence"])
            yield f"{', '.join(each['to'])} gets {amount:g} from its coach"
    for name, flags in tick["endings"].items():
        yield f"{name} is {' and '.join(flag for flag in flags if flags[flag]) or 'done'}"


def _instead(tick: dict[str, Any], name: str) -> str:
    if name in tick["proposed_actions"]:
        return f"in place of {_json(tick['proposed_actions'][name])}"
    return f"and {name} proposed none"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _verify(
    record: TrialRecord,
    store: Path,
    ignore: tuple[str, ...],
    changes: dict[str, Any],
    as_json: bool,
) -> NoReturn:
    # Printing a trial should not load gRPC.
    from trialyard._cli.logs import start_log
    from trialyard._cli.runs.flags import keywords_of
    from trialyard._cli.shutdown import Shutdown, run_and_exit, until
    from trialyard._run.forks import Parent
    from trialyard._run.runner import Runner
    from trialyard._run.verification import Verification

    start_log("warning", "bare")
    runner = Runner(command_settings(), project_path(), store=store, record=False)
    check = Verification(Parent.of(record), runner, ignore=ignore, **keywords_of(changes))

    async def verify(shutdown: Shutdown) -> int:
        if not await until(shutdown.requested, check.run()):
            return output.INTERRUPTED
        found = check.divergence
        if found and check.traceback:
            output.note(check.traceback)
        for warning in check.ignored.warnings:
            output.note(f"Warning: {warning}", "yellow")
        if as_json:
            verdict = {"id": record.id, "matches": not found, "ticks": record.ticks}
            verdict |= {"difference": found and asdict(found), "note": check.note}
            verdict |= {"diagnosis": found and asdict(check.diagnosis)}
            output.say_json(verdict | {"unmatched": check.ignored.unmatched})
        elif found:
            shown = replace(found, note=check.note)
            output.say(f"Trial {record.id} does not match its record.\n{shown}", "red")
            if check.diagnosis.causes or not check.note:
                output.say(check.diagnosis.text)
        else:
            text = f"Trial {record.id} matches its record: {counted(record.ticks, 'tick')}."
            output.say(f"{text} {check.note}".rstrip(), "green")
        return 1 if found else 0

    run_and_exit(verify)
