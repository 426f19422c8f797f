"""A run's failures, grouped by who failed and how."""

import re
from dataclasses import dataclass, field

from trialyard._eval.tournaments import entrants_by_seat
from trialyard._store.reader import Store
from trialyard._store.scores.run_table import FailedTrial, failed_trials, runs_like

_EXCEPTION = re.compile(r"\b[A-Z][\w.]*(?=: |$)")


@dataclass(slots=True)
class FailureGroup:
    """Failures of one kind and exception, in one entrant or else one seat's implementation."""

    entrant: str | None
    latest: FailedTrial
    participants: set[str] = field(default_factory=set)
    keys: dict[str, int] = field(default_factory=dict)
    """The store's key of each trial, by its id."""


def failure_groups(store: Store, run: str, superseded: set[int]) -> list[FailureGroup]:
    """Group the failures of a run's latest attempts, the most common first."""
    tournaments = (each for each in runs_like(store, run) if each.kind == "tournament")
    entrants = next((entrants_by_seat(each.details) for each in tournaments), {})
    groups: dict[object, FailureGroup] = {}
    for trial in failed_trials(store, run, superseded):
        failure = trial.failure
        entrant = entrants.get((trial.label, failure.participant))
        # The rest of a message often has a task's own values, and would make a group of each.
        exception = _EXCEPTION.search(failure.message)
        who = entrant or (failure.participant, trial.implementation)
        likeness = who, failure.kind, exception and exception[0]
        group = groups.setdefault(likeness, FailureGroup(entrant, trial))
        group.latest, group.keys[trial.id] = trial, trial.key
        group.participants.add(failure.participant)
    return sorted(groups.values(), key=lambda each: -len(each.keys))
