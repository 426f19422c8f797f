"""`Board`: what the held seats of every copy have been shown, and its form for Gymnasium."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector.utils import concatenate, create_empty_array

from trialyard._engine.external_seats import Turn
from trialyard._spaces.rows.arrays import Array, Arrays, copied, map_arrays
from trialyard._wrappers.seat_spaces import Info, SeatSpaces

AddInfo = Callable[[Info, Info, int], Info]
"""Gymnasium's own way to add one row's info to those of a batch."""

WAITING = "waiting"


class Board:
    """The latest observations, rewards and ends of the held seats.

    Its arrays are shaped [seat, copy]. A batch has a row for each seat of each copy in turn.
    """

    def __init__(self, spaces: Sequence[SeatSpaces], size: int, tells_waiting: bool) -> None:
        self.spaces = spaces
        self.size = size
        self.rewards = np.zeros((len(spaces), size))
        """Those of the latest step."""
        self.ends = np.zeros((2, len(spaces), size), bool)
        """Who has been terminated, and who truncated, by a step of its episode."""
        self.due = np.zeros((len(spaces), size), bool)
        self.over: list[int] = []
        """The copies in which every seat is done."""
        self._space = spaces[0].observation_space
        self._width = len(spaces)
        self.tells_waiting = tells_waiting
        self._arrays: Arrays = None
        self._singles: dict[int, Any] = {}
        """By row, the observations that are not in the arrays."""
        self._turns: dict[int, Turn] = {}
        """By row, the turns that may have info."""

    # Filling it in

    def show(self, seat: int, copy: int, turn: Turn) -> None:
        row, spaces = copy * self._width + seat, self.spaces[seat]
        self._singles[row], self._turns[row] = spaces.observation(turn.observation), turn

    def show_arrays(self, seat: int, copies: Array, arrays: Arrays) -> None:
        """Show observations with no info. The arrays have a row for each of these copies."""
        if self._arrays is None:
            self._arrays = create_empty_array(self._space, self.size * self._width)
        rows = copies if self._width == 1 else copies * self._width + seat
        where = slice(seat, None, self._width) if len(copies) == self.size else rows
        if type(arrays) is np.ndarray:
            self._arrays[where] = arrays
        else:
            map_arrays(lambda own, given: own.__setitem__(where, given), self._arrays, arrays)
        for by_row in (self._singles, self._turns):
            for row in rows.tolist() if by_row else ():
                by_row.pop(row, None)

    def show_info(self, seat: int, copy: int, turn: Turn) -> None:
        """Add the info of a turn whose observation is in the arrays."""
        self._turns[copy * self._width + seat] = turn

    def start_episodes(self, copies: Sequence[int]) -> None:
        self.ends[:, :, copies] = False
        self.over = sorted(set(self.over).difference(copies))

    def finish_step(self) -> tuple[Array, Array, Array]:
        """Return the rewards, terminations and truncations. The seats of a copy end together."""
        terminated, truncated = self.ends
        if self._width == 1:
            self.over = (terminated[0] | truncated[0]).nonzero()[0].tolist()
        else:
            is_over: Any = (terminated | truncated).all(axis=0)
            self.over = is_over.nonzero()[0].tolist()
            terminated, truncated = self.ends & is_over
        return self.rewards.T.flatten(), terminated.T.flatten(), truncated.T.flatten()

    # Reading it

    def rows_of(self, copies: Sequence[int]) -> list[int]:
        return [copy * self._width + seat for copy in copies for seat in range(self._width)]

    def observations(self) -> Any:
        if not self._singles:
            return copied(self._arrays)
        seen = list(map(self._observation, range(self.size * self._width)))
        if any(each is None for each in seen):
            seen = [self.spaces[0].observation(None) if each is None else each for each in seen]
        if type(self._space) in (Box, Discrete):  # several times as fast as stacking
            return np.array(seen, self._space.dtype)
        batch: Any = create_empty_array(self._space, len(seen))
        return concatenate(self._space, seen, batch)

    def finals(self) -> dict[int, Info]:
        """By row, the entries of info that tell of the episodes that are over."""
        return {
            row: {"final_obs": self._observation(row), "final_info": self._info(row)}
            for row in self.rows_of(self.over)
        }

    def infos(
        self, add: AddInfo, finals: dict[int, Info], copies: Sequence[int] | None = None
    ) -> Info:
        """Batch the infos of some `copies`, or all. That of a seat that left waits for the end."""
        infos: Info = {}
        if self._turns or finals:
            rows = {*self._turns, *finals} if copies is None else set(self.rows_of(copies))
            if self._width > 1:
                has_left = set(self.ends.any(axis=0).T.ravel().nonzero()[0].tolist())
                rows -= has_left.difference(self.rows_of(self.over))
            for row in sorted(rows):
                if info := self._info(row) | finals.get(row, {}):
                    infos = add(infos, info, row)
        if self.tells_waiting and WAITING not in infos:
            infos[WAITING] = ~self.due.T.ravel()
            infos[f"_{WAITING}"] = np.ones(self.due.size, bool)
        return infos

    def _observation(self, row: int) -> Any:
        if row in self._singles:
            return self._singles[row]
        return map_arrays(lambda array: array[row].copy(), self._arrays)

    def _info(self, row: int) -> Info:
        if (turn := self._turns.get(row)) is None:
            return {}
        copy, seat = divmod(row, self._width)
        turn.must_act = self.due.item(seat, copy)
        return self.spaces[seat].info(turn)
