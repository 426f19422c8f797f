"""One recorded trial, for `trialyard trials show`."""

import json
from datetime import UTC, datetime
from typing import Any

from trialyard._cli import output
from trialyard._store.reader import TrialRecord

_WEIGHTS_SHOWN = 20


def trial_document(trial: TrialRecord) -> dict[str, Any]:
    """All that `--json` prints but the history."""
    return trial.to_json() | {
        "state": trial.state,
        "reason": trial.reason,
        "traceback": trial.error and trial.error.traceback,
        "run": trial.run,
        "label": trial.label,
        "parent": trial.parent,
        "parent_tick": trial.parent_tick,
        "started": _moment(trial.started).isoformat(),
        "ended": trial.ended and _moment(trial.ended).isoformat(),
        "commit": trial.commit,
        "dirty": trial.dirty,
        "implementations": trial.implementations,
        "weights": trial.weights,
        "parameters": trial.parameters,
    }


def say_summary(trial: TrialRecord) -> None:
    parameters = trial.parameters
    ending = f"{trial.outcome}: {trial.reason}" if trial.outcome else f"({trial.state})"
    facts = {
        "Trial": trial.id,
        "Scenario": trial.scenario,
        "Seed": str(trial.seed),
        "Outcome": ending.removesuffix(": "),
        "Ticks": f"{trial.ticks:,}",
        "Started": _moment(trial.started).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z"),
        "Took": trial.ended and f"{trial.ended - trial.started:,.2f} s",
        "Run": trial.run,
        "Label": trial.label,
        "Parent": trial.parent and f"{trial.parent}, from tick {trial.parent_tick}",
        "Commit": trial.commit and trial.commit + (", with changes" if trial.dirty else ""),
    }
    for name, fact in facts.items():
        if fact:
            output.say(f"{name:<10}{' '.join(fact.split())}")
    output.say()
    rows = [
        [
            seat["name"],
            seat["implementation"],
            seat["endpoint"] or "(local)",
            f"{trial.returns[seat['name']]:g}" if seat["name"] in trial.returns else "",
            "" if seat["config"] is None else json.dumps(seat["config"], ensure_ascii=False),
        ]
        for seat in (parameters["environment"], *parameters["actors"])
    ]
    output.say_table(["Participant", "Implementation", "Endpoint", ">Return", "Config"], rows)
    if trial.weights:
        output.say()
        rows = [[str(value) for value in each.values()] for each in trial.weights[:_WEIGHTS_SHOWN]]
        output.say_table(["Participant", "Model", ">Version", ">From tick"], rows)
        if more := trial.weights[_WEIGHTS_SHOWN:]:
            output.say(f"and {len(more):,} more, which --json lists")
    for warning in trial.warnings:
        output.say(f"\nWarning: {warning}", "yellow")
    if trial.error and trial.error.traceback:
        output.say(f"\n{trial.error.traceback.rstrip()}", "red")


def _moment(unix_time: float) -> datetime:
    return datetime.fromtimestamp(unix_time, UTC)
