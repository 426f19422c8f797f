"""`GymnasiumRows`: the loop of `GameRows` at its shortest, for Gymnasium's arrays."""

from typing import Any, cast

import numpy as np

from trialyard._base.faults import Fault
from trialyard._hosted.games import GameStep
from trialyard._hosted.gym.games import GymnasiumGame
from trialyard._hosted.rows import GameRows, Hosting
from trialyard._sessions.vector.steps import NO_TRIAL, CheckedStep, Orders, View
from trialyard._spaces.gym.masks import MASK_KEY
from trialyard._spaces.rows.arrays import Array, spread
from trialyard._spaces.rows.forms import OBJECTS, Column

_ARRAYS = {np.ndarray}
_WHOLE_NUMBERS = {int, np.int64, np.int32}


def has_array_spaces(hosting: Hosting) -> bool:
    [seat] = hosting.seats
    forms = seat.observation.form, seat.action.form
    return all(type(form) is Column and form is not OBJECTS for form in forms)


class GymnasiumRows(GameRows):
    """Calls the instances themselves, and stacks what they return. The actions come checked.

    Whenever some row's results are more than arrays can hold, they go the way of `GameRows`.
    """

    def __init__(self, hosting: Hosting) -> None:
        super().__init__(hosting)
        [seat] = hosting.seats
        assert seat.action.space.model.array
        self._column: Column = seat.observation.form
        gym = seat.observation.space.model.gym
        self._types = _WHOLE_NUMBERS if gym and gym.kind == "Discrete" else _ARRAYS
        self._action_dtype = np.dtype(seat.action.space.model.array.dtype)
        self._instances = cast(dict[int, GymnasiumGame], self._games)

    def reset(self, rows: Array, seeds: Array) -> CheckedStep:
        results: dict[int, Any] = {}
        failures: dict[int, Fault] = {}
        for place, (row, seed) in enumerate(zip(rows.tolist(), seeds.tolist(), strict=True)):
            if seed != NO_TRIAL:
                try:
                    game = cast(GymnasiumGame, self._ready(row))
                    observation, info = game.bare_reset(seed, self._config())
                    results[place] = observation, 0.0, False, False, info
                except BaseException as error:
                    failures[place] = self._failed(row, error)
        return self._gathered(results, failures, rows.tolist(), is_reset=True)

    def step(self, orders: Orders) -> CheckedStep:
        results: dict[int, Any] = {}
        failures: dict[int, Fault] = {}
        games, rows = self._instances, orders.live.nonzero()[0]
        actions = orders.actions[0][rows].astype(self._action_dtype, copy=False)
        for row, action in zip(rows.tolist(), actions, strict=True):
            try:
                results[row] = games[row].env.step(action)
            except BaseException as error:
                failures[row] = self._failed(row, error)
        return self._gathered(results, failures, range(self._hosting.size), is_reset=False)

    def _gathered(
        self, results: dict[int, Any], failures: dict[int, Fault], rows: Any, is_reset: bool
    ) -> CheckedStep:
        """`results` and `failures` are keyed by place among `rows`."""
        try:
            step = self._stacked_step(results, len(rows), is_reset)
        except (TypeError, ValueError):
            step = None
        if step:
            step.failures |= failures
            return step
        turns: dict[int, GameStep | Fault] = {**failures}
        for place, result in results.items():
            game = self._instances[rows[place]]
            try:
                turn = game.first_turn(result[0], result[4]) if is_reset else game.next_turn(result)
                turns[place] = turn.make_plain(frozenset())
            except Exception as error:
                turns[place] = self._failed(rows[place], error)
        return self._step_of(turns, len(rows))

    def _stacked_step(
        self, results: dict[int, Any], count: int, is_reset: bool
    ) -> CheckedStep | None:
        seen, rewards, terminated, truncated, infos = zip(*results.values(), strict=True)
        if any(infos) and (self._hosting.is_exact or any(MASK_KEY in (i or ()) for i in infos)):
            return None
        observations, column = np.array(seen), self._column
        fits = observations.dtype == column.dtype and observations.shape[1:] == column.shape
        is_scalar_array = self._types is _ARRAYS and not column.shape
        if not fits or is_scalar_array or not self._types.issuperset(map(type, seen)):
            return None
        earned, flags = np.array([rewards], np.float64), np.array([terminated, truncated], bool)
        if earned.ndim != 2 or flags.ndim != 2:
            return None
        acting = ~(flags[:1] | flags[1:])
        if len(results) < count:
            places = np.array([*results])
            observations = spread(observations, places, count)
            earned, flags, acting = (spread(a.T, places, count).T for a in (earned, flags, acting))
        rewarded = np.full((1, count), not is_reset, np.uint8)
        step = CheckedStep([View(observations)], earned, rewarded, flags[:1], flags[1:], acting)
        step.fail_rows_without_finite_rewards(self._seats)
        return step
