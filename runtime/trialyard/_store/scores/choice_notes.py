"""The note `choice`, which says which of two samples of a task is the better.

It is on the chosen trial, as `{"over": ID}`. A tie is on either, as `{"tie": ID}`.
"""

from collections.abc import Mapping
from typing import Any, Final

from trialyard._base.errors import UsageError
from trialyard._store.results import TrialResult
from trialyard._store.scores.note_table import CHOICE

OVER: Final = "over"
TIE: Final = "tie"
ON_THE_SAME_TWO = f"""
name = '{CHOICE}' AND actor IS :actor
AND (trial, coalesce(json_extract(value, '$.{OVER}'), json_extract(value, '$.{TIE}')))
    IN (VALUES (:one_key, :other), (:other_key, :one))
AND trial IN (:one_key, :other_key)
"""


def read_choice(value: Any) -> tuple[Any, bool] | None:
    """Return the other trial, and whether it is a tie."""
    if not isinstance(value, Mapping) or len(value) != 1:
        return None
    ((kind, other),) = value.items()
    is_choice = kind in (OVER, TIE) and isinstance(other, str | TrialResult)
    return (other, kind == TIE) if is_choice else None


def checked_choice(value: Any, tick: int | None) -> tuple[Any, bool]:
    """As `read_choice`, for a new note. Its other trial may be a prefix or a result."""
    if tick is not None:
        raise UsageError("A choice is between whole trials, so it takes no tick.")
    if (read := read_choice(value)) is None:
        raise UsageError(
            f'The note "{CHOICE}" compares this trial with another sample of its task. Its value '
            f"is {{{OVER}: ID}} or {{{TIE}: ID}}, with the other's id as text, not {value!r:.80}."
        )
    return read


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
