"""`WaitRemover`, which takes out of rollouts the ticks on which a row waited for its next trial.

Only another library's vector makes rows wait. Those that have waited less are then ahead of the
others, and what they have played beyond one rollout opens the next.
"""

import numpy as np

from trialyard._engine.vector.columns import Columns, columns_of, seats_of
from trialyard._engine.vector.ended import EndedRows
from trialyard._engine.vector.rollout import SeatRollout
from trialyard._spaces.rows.arrays import Array, Path

WAITING = -1
"""In place of a trial's key."""
_LEAST_LEAD = 128

_KEYS = ()
"""The path of one more column, with the key of each tick's trial."""


class WaitRemover:
    """Holds the ticks that are played, until every row has enough for a rollout.

    A row may be ahead by a rollout, or `_LEAST_LEAD` ticks. Then the rows behind keep some waits.
    """

    def __init__(self, size: int) -> None:
        self._whole: dict[str, SeatRollout] | None = None
        """A rollout that was played as it is."""
        self._parts: list[Columns] = []
        self._waits: list[Array] = []
        """For each part, where it has a wait. Other ticks with no trial only fill its arrays."""
        self._counts = np.zeros(size, np.int64)
        self._ended: list[EndedRows] = []

    def ticks_to_play(self, ticks: int) -> int:
        """How many more a rollout of this length needs."""
        if self._whole:
            return 0
        most_held = ticks + max(ticks, _LEAST_LEAD)
        lacking, room = ticks - self._counts.min(), most_held - self._counts.max()
        return max(int(min(lacking, room)), 0)

    def add(self, seats: dict[str, SeatRollout], keys: Array) -> None:
        waits = keys == WAITING
        if not (self._parts or waits.any()):
            self._whole = seats
            return
        for seat in seats.values():
            seat.truncated[waits] = False
        self._parts.append({**columns_of(seats), _KEYS: keys})
        self._waits.append(waits)
        self._counts += len(keys) - waits.sum(axis=0)

    def take(
        self, ticks: int, ended: list[EndedRows]
    ) -> tuple[dict[str, SeatRollout], list[EndedRows]]:
        """Return a rollout, and which of all the trials that have `ended` do so within it."""
        if seats := self._whole:
            self._whole = None
            return seats, ended
        columns, waits = _joined(self._parts), np.concatenate(self._waits)
        kept = columns[_KEYS] != WAITING
        if (lacking := ticks - self._counts).max() > 0:
            kept |= waits & (waits.cumsum(axis=0) <= lacking)
        size = len(self._counts)
        cells = np.argsort(~kept, axis=0, kind="stable") * size + np.arange(size)
        self._counts = np.maximum(-lacking, 0)
        taken = _at(columns, cells[:ticks])
        held = _at(columns, cells[ticks : ticks + self._counts.max()])
        held[_KEYS][np.arange(len(held[_KEYS]))[:, None] >= self._counts] = WAITING
        self._parts, self._waits = [held], [np.zeros(held[_KEYS].shape, bool)]
        del taken[_KEYS]
        return seats_of(taken), self._due([*self._ended, *ended], held[_KEYS])

    def _due(self, ended: list[EndedRows], held: Array) -> list[EndedRows]:
        """Keep back the trials that have ticks among those held."""
        due, self._ended, start = list[EndedRows](), [], 0
        is_held = np.isin(np.concatenate([each.keys for each in ended]) if ended else [], held)
        for each in ended:
            later, start = is_held[start : start + len(each.keys)], start + len(each.keys)
            if later.any() and not later.all():
                due.append(each.only(~later))
                each = each.only(later)
            (self._ended if later.any() else due).append(each)
        return due


def _joined(parts: list[Columns]) -> Columns:
    """Join parts along their ticks, with zeros where one lacks a key of the action info."""
    examples = {path: array for part in parts for path, array in part.items()}

    def column(part: Columns, path: Path) -> Array:
        if path in part:
            return part[path]
        return np.zeros((len(part[_KEYS]), *examples[path].shape[1:]), examples[path].dtype)

    return {path: np.concatenate([column(part, path) for part in parts]) for path in examples}


def _at(columns: Columns, cells: Array) -> Columns:
    return {
        path: array.reshape(array.shape[0] * array.shape[1], *array.shape[2:]).take(cells, 0)
        for path, array in columns.items()
    }
