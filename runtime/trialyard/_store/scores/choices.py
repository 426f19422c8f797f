"""Choices: which of two samples of a task is the better, kept as the note `choice`.

The note is on the chosen trial, as `{"over": ID}`. A tie is on either, as `{"tie": ID}`.
"""

import json
from collections.abc import Mapping
from typing import Any, Final, NamedTuple

from trialyard._base.errors import UsageError
from trialyard._base.settings import read_limits
from trialyard._store.reader import Store, TrialRecord, key_of
from trialyard._store.results import TrialResult
from trialyard._store.scores.note_table import CHOICE, new_note

OVER: Final = "over"
TIE: Final = "tie"
_SELECT = f"""
SELECT trials.id, value, actor, author FROM notes JOIN trials ON key = trial
WHERE name = '{CHOICE}' AND tick IS NULL
"""
_ON_THE_SAME_TWO = f"""
name = '{CHOICE}' AND actor IS :actor
AND (trial, coalesce(json_extract(value, '$.{OVER}'), json_extract(value, '$.{TIE}')))
    IN (VALUES (:one_key, :other), (:other_key, :one))
AND trial IN (:one_key, :other_key)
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
    check_samples(one, other)
    value, limits = {TIE if tie else OVER: other.id}, read_limits()
    note = new_note(one, one.started, CHOICE, value, actor, None, author, limits)
    new_note(other, other.started, CHOICE, value, actor, None, author, limits)  # has it the actor?
    if not store._notes.replace(note, _ON_THE_SAME_TWO, _two(store, one, other, actor)):
        raise store._not_in_store(one.id)
    return Choice(one.id, other.id, tie, actor, author)


def add_written_choice(
    store: Store, trial: TrialRecord, value: Any, actor: str | None, tick: Any, author: str | None
) -> None:
    """Keep a choice that came as a note, whose other trial may be a prefix or a result."""
    if tick is not None:
        raise UsageError("A choice is between whole trials, so it takes no tick.")
    if (read := _read(value)) is None:
        raise UsageError(
            f'The note "{CHOICE}" compares this trial with another sample of its task. Its value '
            f"is {{{OVER}: ID}} or {{{TIE}: ID}}, with the other's id as text, not {value!r:.80}."
        )
    add_choice(store, trial, read[0], actor, author, tie=read[1])


def choice_between(
    store: Store, a: str | TrialResult, b: str | TrialResult, actor: str | None = None
) -> Choice | None:
    """Return the choice on these two trials and this actor, whichever of them it favours."""
    two = _two(store, store._record_named(a), store._record_named(b), actor)
    return next(iter(_choices(store, f"AND {_ON_THE_SAME_TWO}", two)), None)


def all_choices(store: Store) -> list[Choice]:
    """Return a store's choices, the oldest first. The rejected trial may have been pruned."""
    return _choices(store, "", {})


def check_samples(one: TrialResult, other: TrialResult) -> None:
    """Raise `UsageError` unless these are two samples of one task, of any variants."""
    if one.id == other.id:
        raise UsageError(f"A choice needs two trials, and both of these are {one.id}.")
    advice = "A choice is between two samples of one task, which `--samples 2` plays."
    for each in (one, other):
        if each.run is None or each.task is None:
            raise UsageError(f"Trial {each.id} is of no run's task. {advice}")
    if one.run != other.run:
        raise UsageError(f"Trials {one.id} and {other.id} are of different runs. {advice}")
    if one.task != other.task:
        raise UsageError(
            f'Trial {one.id} is of the task "{one.task}", and {other.id} of "{other.task}". '
            f"{advice}"
        )


def _two(store: Store, one: TrialRecord, other: TrialRecord, actor: str | None) -> dict[str, Any]:
    keys = {"one_key": key_of(store, one), "other_key": key_of(store, other)}
    return keys | {"one": one.id, "other": other.id, "actor": actor}


def _choices(store: Store, condition: str, values: Mapping[str, Any]) -> list[Choice]:
    """A scorer may have the same name. Its notes are numbers, and are passed over."""
    rows = store._all(f"{_SELECT} {condition} ORDER BY notes.id", values)
    return [
        Choice(trial, *read, actor, author)
        for trial, value, actor, author in rows
        if (read := _read(json.loads(value)))
    ]


def _read(value: Any) -> tuple[Any, bool] | None:
    """Return the other trial, and whether it is a tie."""
    if not isinstance(value, Mapping) or len(value) != 1:
        return None
    ((kind, other),) = value.items()
    is_choice = kind in (OVER, TIE) and isinstance(other, str | TrialResult)
    return (other, kind == TIE) if is_choice else None
