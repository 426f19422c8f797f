"""`HeldSeat`: one of the caller's seats in a lockstep, between its arrays and a `Board`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from trialyard._base.errors import UsageError
from trialyard._base.limits import Limits
from trialyard._core.faults import bad_action
from trialyard._engine.external_seats import Turn
from trialyard._sessions.actor import action_encoder
from trialyard._sessions.vector.row_players import RowAnswers
from trialyard._sessions.vector.steps import VectorSeat, View
from trialyard._sessions.vector.turns import Moves
from trialyard._spaces.model import Choices
from trialyard._spaces.own_values import Own, OwnTurn, decode_own
from trialyard._spaces.rows.arrays import Array, Arrays, every, leaves, objects, spread, take
from trialyard._spaces.rows.forms import Column
from trialyard._spaces.shape_errors import ShapeError
from trialyard._wrappers.vector.board import Board


class HeldSeat:
    """The seat `who` of the cast, which has this `place` among those of the board."""

    def __init__(
        self, seat: VectorSeat, who: int, place: int, board: Board, is_hosted: bool, limits: Limits
    ) -> None:
        self.who = who
        self._seat = seat
        self._place = place
        self._board = board
        self._is_hosted = is_hosted
        self._action_space = board.spaces[place].action_space
        self._answers = RowAnswers(seat, None, limits)
        self._encode = action_encoder(seat.action.space, True, limits)
        self._has_array_form = (
            bool(seat.observation.space.model.gym) and seat.observation.is_numeric
        )

    # Actions

    def checked_arrays(self, actions: Any, count: int) -> Arrays:
        """Copy so many rows of actions, if they are arrays that need no look at any one row."""
        rows, space = self._seat.action, self._action_space
        is_discrete = isinstance(space, Discrete)
        if self._is_hosted:  # it must get the very type that each action has
            is_array = type(actions) is np.ndarray and type(column := rows.form) is Column
            if not (is_array and rows.is_numeric and actions.dtype == space.dtype):
                return None
            if actions.shape != (count, *column.shape) or not (column.shape or is_discrete):
                return None
            inside = (actions >= column.low) & (actions <= column.high)
            return actions.astype(column.dtype) if every(inside) else None
        if rows.form is None:
            is_array = type(actions) is np.ndarray and actions.shape == (count,)
            is_whole = is_array and actions.dtype.kind == "i" and is_discrete
            return actions.astype(np.int64) if is_whole else None
        if rows.space.message_type or isinstance(actions, list):
            return None
        try:
            arrays, misfits = rows.actions(actions, count, "")
        except ShapeError:
            return None
        return None if misfits else arrays

    def add_arrays(self, moves: Moves, arrays: Arrays) -> None:
        """Play `checked_arrays`, with a row for each copy."""
        if not self._is_hosted:
            for _, array in leaves(arrays):
                array[~self._board.due[self._place]] = 0
        moves.actions[self.who] = arrays

    def add_singles(self, moves: Moves, actions: Mapping[int, Any]) -> None:
        """Play actions, by copy, as a session would send them. Raises `UsageError`."""
        if not actions:
            return
        if self._is_hosted:
            sent: Any = [(self._encode(action), None) for action in actions.values()]
            arrays = objects([decode_own(payload) for payload, _ in sent])
        else:
            answer = self._answers([(action, None) for action in actions.values()])
            for fault in answer.failures.values():
                raise UsageError(fault.message)
            for at, reason in answer.refusals.items():
                moves.refusals[list(actions)[at]] = bad_action(self._seat.name, reason)
            sent, arrays = answer.exact, answer.actions
        moves.exact[self.who] = dict(zip(actions, sent, strict=True))
        if arrays is not None:
            moves.actions[self.who] = spread(arrays, np.array(list(actions)), self._board.size)

    # Observations

    def show(self, view: View, places: Array, copies: Array, is_whole: bool) -> None:
        """Show these copies the rows of the view at `places`, which may be the whole of it."""
        board, seat, infos = self._board, self._place, view.own_infos
        pairs = zip(places.tolist(), copies.tolist(), strict=True)
        if (own := view.own_observations) is not None:
            for at, copy in pairs:
                shown = view.exact and view.exact[at]
                turn = _own_turn(
                    own[at], infos[at] if infos else None, shown.choices if shown else {}
                )
                board.show(seat, copy, turn)
        elif not self._has_array_form or view.observations is None:
            for at, copy in pairs:
                board.show(seat, copy, _turn(*view.shown(self._seat, at)))
        else:
            arrays = view.observations if is_whole else take(view.observations, places)
            board.show_arrays(seat, copies, arrays)
            if infos:
                for at, copy in pairs:
                    board.show_info(seat, copy, _own_turn(None, infos[at], {}))
            elif view.info or view.masks or view.exact:
                for at, copy in pairs:
                    board.show_info(seat, copy, _turn(*view.shown(self._seat, at)))

    def show_nothing(self, copies: Array) -> None:
        for copy in copies.tolist():
            self._board.show(self._place, copy, _turn(None, {}, {}))


def _turn(observation: Any, info: Any, choices: Any) -> Turn:
    return Turn(observation, 0, info, choices, 0.0, [], [], [], False, False)


def _own_turn(observation: Any, info: dict[Any, Any] | None, choices: Choices) -> Turn:
    return _turn(Own(OwnTurn(observation, info or {}, None, None)), {}, choices)
