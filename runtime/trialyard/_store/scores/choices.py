"""The choices of a store, which it keeps as the notes that `note_table.CHOICE` describes."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from trialyard._store.note_table import CHOICE, ON_THE_SAME_TWO, OVER, TIE, read_choice
from trialyard._store.reader import Store, table_of
from trialyard._store.results import TrialResult

_SELECT = f"""
SELECT trials.id, value, actor, author FROM notes JOIN trials ON key = trial
WHERE name = '{CHOICE}' AND tick IS NULL
"""


class Choice(NamedTuple):
    """A choice between two trials, by their ids. In a tie, their order means nothing."""

    chosen: str
    rejected: str
    is_tie: bool
    actor: str | None
    """The actor or team whose play was compared. None for the trials as a whole."""
    author: str | None


def add_choice(
    store: Store,
    chosen: str | TrialResult,
    rejected: str | TrialResult,
    actor: str | None = None,
    author: str | None = None,
    *,
    tie: bool = False,
) -> Choice:
    """Keep a choice, in place of any earlier one on the same two trials and actor."""
    one, other = store._record_named(chosen), store._record_named(rejected)
    store.add_note(one, CHOICE, {TIE if tie else OVER: other}, actor, author=author)
    return Choice(one.id, other.id, tie, actor, author)


def choice_between(
    store: Store, a: str | TrialResult, b: str | TrialResult, actor: str | None = None
) -> Choice | None:
    """Return the choice on these two trials and this actor, whichever of them it favours."""
    two = store._choice_keys(store._record_named(a), store._record_named(b), actor)
    return next(iter(_choices(store, f"AND {ON_THE_SAME_TWO}", two)), None)


def all_choices(store: Store) -> list[Choice]:
    """Return a store's choices, the oldest first. The rejected trial may have been pruned."""
    return _choices(store, "", {})


def _choices(store: Store, condition: str, values: Mapping[str, Any]) -> list[Choice]:
    """A scorer may have the same name. Its notes are numbers, and are passed over."""
    rows = table_of(store).all(f"{_SELECT} {condition} ORDER BY notes.id", values)
    return [
        Choice(trial, *read, actor, author)
        for trial, value, actor, author in rows
        if (read := read_choice(json.loads(value)))
    ]
