"""Prints the summary of one recorded trial, for `trialyard trials show`."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, get_args

from trialyard._cli import output
from trialyard._cli.steering import one_line
from trialyard._core.rewards import COACH_PART
from trialyard._store.history import Chooser
from trialyard._store.model_calls import unplayed_calls

_WEIGHTS_SHOWN = 20
_NOTES_SHOWN = 40
_NOTE_WIDTH = 200
_CALLS_SHOWN = 10


def say_summary(trial: dict[str, Any], history: Callable[[], Iterable[dict[str, Any]]]) -> None:
    """Print a document that `trial_document` made, here or at an orchestrator.

    The history is read only for a trial with coaches, or with calls that gave no action.
    """
    parameters, returns, weights = trial["parameters"], trial["returns"], trial["weights"]
    coaches = parameters.get("coaches", ())
    ending = f"{trial['outcome']}: {trial['reason']}" if trial["outcome"] else f"({trial['state']})"
    started = datetime.fromisoformat(trial["started"])
    took = trial["ended"] and datetime.fromisoformat(trial["ended"]) - started
    facts = {
        "Trial": trial["id"],
        "Scenario": trial["scenario"],
        "Seed": str(trial["seed"]),
        "Task": trial.get("task"),
        "Sample": trial.get("sample") and str(trial["sample"]),
        "Variant": trial.get("variant") and json.dumps(trial["variant"], ensure_ascii=False),
        "Outcome": ending.removesuffix(": "),
        "Ticks": f"{trial['ticks']:,}",
        "Started": started.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z"),
        "Took": trial["ended"] and f"{took.total_seconds():,.2f} s",
        "Run": trial["run"],
        "Label": trial["label"],
        "Parent": trial["parent"] and f"{trial['parent']}, from tick {trial['parent_tick']}",
        "Commit": trial["commit"]
        and trial["commit"] + (", with changes" if trial["dirty"] else ""),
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
            f"{returns[seat['name']]:g}" if seat["name"] in returns else "",
            "" if seat["config"] is None else json.dumps(seat["config"], ensure_ascii=False),
        ]
        for seat in (parameters["environment"], *parameters["actors"], *coaches)
    ]
    output.say_table(["Participant", "Implementation", "Endpoint", ">Return", "Config"], rows)
    if coaches:
        _say_choosers(history())
    if parts := trial.get("parts"):  # an orchestrator of an earlier release sends none
        output.say()
        rows = [
            [actor, part, f"{total:g}"] for actor in parts for part, total in parts[actor].items()
        ]
        output.say_table(["Actor", "Part", ">Total"], rows)
    if teams := parameters.get("teams"):
        output.say()
        totals = trial["team_returns"]
        rows = [[team, ", ".join(members), f"{totals[team]:g}"] for team, members in teams.items()]
        output.say_table(["Team", "Members", ">Return"], rows)
    if weights:
        output.say()
        rows = [[str(value) for value in each.values()] for each in weights[:_WEIGHTS_SHOWN]]
        output.say_table(["Participant", "Model", ">Version", ">From tick"], rows)
        if more := weights[_WEIGHTS_SHOWN:]:
            output.say(f"and {len(more):,} more, which --json lists")
    if trial.get("has_unplayed_calls"):
        _say_unplayed_calls(history())
    if notes := trial.get("notes"):  # an orchestrator of an earlier release has none
        _say_notes(notes)
    for warning in trial["warnings"]:
        output.say(f"\nWarning: {warning}", "yellow")
    if trial["traceback"]:
        output.say(f"\n{trial['traceback'].rstrip()}", "red")


def _say_choosers(ticks: Iterable[dict[str, Any]]) -> None:
    """Print how many actions each actor, its coach and its default chose, from a history."""
    chosen, rewards = defaultdict[str, Counter[str]](Counter), defaultdict[str, float](float)
    for tick in ticks:
        for actor, chooser in tick["chosen_by"].items() if tick["stepped"] else ():
            chosen[actor][chooser] += 1
        for each in tick["reward_sources"]:
            for actor in each["to"] if each["part"] == COACH_PART else ():
                rewards[actor] += float(each["value"]) * float(each["confidence"])
    rows = [
        [actor, *(f"{counts[each]:,}" for each in get_args(Chooser)), f"{rewards[actor]:g}"]
        for actor, counts in chosen.items()
    ]
    if rows:
        output.say()
        columns = ["Actions of", ">Its own", ">Its coach's", ">Default", ">Coach's rewards"]
        output.say_table(columns, rows)


def _say_unplayed_calls(ticks: Iterable[dict[str, Any]]) -> None:
    """Print the last calls of turns that gave no action, from a history."""
    calls = (
        (name, call)
        for tick in ticks
        for name, infos in tick.get("unplayed_info", {}).items()
        for info in infos
        for call in unplayed_calls(info)
    )
    if not (last := deque(enumerate(calls), _CALLS_SHOWN)):
        return
    rows = []
    for _, (name, call) in last:
        reply = call.get("reply") or {}
        answer = reply.get("tool_calls") or reply.get("content")
        said = one_line(answer, _NOTE_WIDTH) if reply else ""
        rows.append([name, str(call.get("tick", "")), said, " ".join(str(call["error"]).split())])
    output.say()
    output.say_table(["Call not played", ">Tick", "Answer", "Why"], rows)
    if earlier := last[0][0]:
        output.say(f"and {earlier:,} earlier, which --json lists")


def _say_notes(notes: list[dict[str, Any]]) -> None:
    rows = []
    for note in notes[-_NOTES_SHOWN:]:
        value = one_line(note["value"], _NOTE_WIDTH)
        about = [note[key] for key in ("name", "actor", "tick", "author")]
        rows.append([*("" if each is None else str(each) for each in about), value])
    output.say()
    output.say_table(["Note", "Actor", ">Tick", "Author", "Value"], rows)
    if earlier := notes[:-_NOTES_SHOWN]:
        output.say(f"and {len(earlier):,} earlier, which --json lists")
