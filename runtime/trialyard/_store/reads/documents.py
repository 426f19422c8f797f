"""A recorded trial as one JSON document."""

from datetime import UTC, datetime
from typing import Any

from trialyard._store.results import totals_of
from trialyard._store.totals import parts_of
from trialyard._store.trial_record import TrialRecord, notes_of


def trial_document(trial: TrialRecord) -> dict[str, Any]:
    """Return all that `trialyard trials show --json` prints, apart from the history."""
    return trial.to_json() | {
        "state": trial.state,
        "reason": trial.reason,
        "traceback": trial.error and trial.error.traceback,
        "parts": parts_of(trial),
        "has_unplayed_calls": any(each.kind == "unplayed" for each in totals_of(trial)),
        "run": trial.run,
        "label": trial.label,
        "parent": trial.parent,
        "parent_tick": trial.parent_tick,
        "started": moment(trial.started),
        "ended": trial.ended and moment(trial.ended),
        "commit": trial.commit,
        "dirty": trial.dirty,
        "implementations": trial.implementations,
        "weights": trial.weights,
        "parameters": trial.parameters,
        "notes": [note | {"created": moment(note["created"])} for note in notes_of(trial)],
    }


def moment(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).isoformat()
