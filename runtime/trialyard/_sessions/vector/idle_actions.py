"""The actions that an environment gets where nobody chose one."""

from collections.abc import Sequence

import numpy as np

from trialyard._sessions.vector.steps import VectorSeat
from trialyard._spaces.rows.arrays import Array, Arrays, leaves, map_arrays, zeros_like
from trialyard._spaces.rows.masks import Masks


class IdleActions:
    """Makes zeros that are shaped like a seat's latest actions, or a classmate's, or its space."""

    def __init__(self, seats: Sequence[VectorSeat], size: int) -> None:
        self._seats = seats
        self._size = size
        self._latest: dict[int, Arrays] = {}

    def filled(self, actions: dict[int, Arrays]) -> list[Arrays]:
        """Return every seat's actions, from those of the seats that have acted."""
        self._latest |= actions
        everyone = range(len(self._seats))
        return [actions[who] if who in actions else self._zeros(who) for who in everyone]

    def _zeros(self, who: int) -> Arrays:
        seat = self._seats[who]
        for other in (who, *self._latest):
            peer = self._seats[other]
            is_alike = peer.actor_class == seat.actor_class
            if other in self._latest and is_alike and peer.action.space == seat.action.space:
                return zeros_like(self._latest[other], self._size)
        if seat.action.form is None:
            return np.zeros(self._size, np.int64)
        return map_arrays(lambda column: column.zeros(self._size), seat.action.form)


def make_harmless(actions: Arrays, masks: Masks | None, empty: Array, acting: Array) -> None:
    """In the rows with no trial, give a seat zero, or its first legal action if it must act."""
    columns = {".".join(map(str, path)): array for path, array in leaves(actions)}
    for column in columns.values():
        column[empty] = 0
    if len(columns) == 1:
        [columns[""]] = columns.values()
    for key, mask in (masks or {}).items():
        if key in columns and columns[key].ndim == 1:
            columns[key][empty & acting] = mask[empty & acting].argmax(axis=1)
