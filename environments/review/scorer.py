"""The scorer `findings`: how well a review's flags match the faults, with notes on each module."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

from review_pb2 import Verdict

from trialyard.records import TickRecord, TrialRecord


def findings(trial: TrialRecord, note: Callable[..., None]) -> dict[str, float]:
    """The F1 score of the flags, which is 1 if they found every fault and nothing else."""
    (reviewer,) = trial.returns
    ticks = list(trial.history())
    turns = [tick for tick in ticks if tick.stepped]
    for module, group in groupby(turns, lambda tick: tick.observations[reviewer].module):
        on_module = list(group)
        note(f"review.{module}", module_note(on_module, reviewer), reviewer, on_module[-1].tick)

    faults = [fault for planted in ticks[-1].state.values() for fault in planted]
    found = sum(fault["found"] for fault in faults)
    flags = sum(kind_of(tick.actions.get(reviewer)) == "flag_line" for tick in turns)
    return {reviewer: 2 * found / (len(faults) + flags) if faults or flags else 1.0}


def module_note(turns: list[TickRecord], reviewer: str) -> dict[str, Any]:
    """What the reviewer read, flagged, said and decided while it was on one module."""
    note: dict[str, Any] = {"verdict": None, "flags": [], "read": [], "comments": []}
    for action in filter(None, (tick.actions.get(reviewer) for tick in turns)):
        kind = kind_of(action)
        if kind == "flag_line":
            note["flags"].append({"line": action.flag_line, "comment": action.comment})
        elif action.comment:
            note["comments"].append(action.comment)
        if kind == "read_neighbour":
            note["read"].append(action.read_neighbour)
        elif action.verdict in (Verdict.APPROVE, Verdict.REQUEST_CHANGES):
            note["verdict"] = Verdict.Name(action.verdict)
    return note


def kind_of(action: Any) -> str | None:
    """Which of the three things an action does. A reviewer that missed its turn has no action."""
    return None if action is None else action.WhichOneof("kind")
