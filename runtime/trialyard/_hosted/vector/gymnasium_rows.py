"""`GymnasiumRows`: a faster `GameRows`, for Gymnasium spaces that are single arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trialyard._base.faults import Fault
from trialyard._base.tracebacks import fault_of
from trialyard._hosted.vector.game_rows import GameRows, Hosting
from trialyard._hosted.vector.instances import RowInstance, RowInstances
from trialyard._sessions.vector.steps import CheckedStep, Orders, View
from trialyard._spaces.gym.masks import MASK_KEY
from trialyard._spaces.own_values import own_copy
from trialyard._spaces.rows.arrays import Array, constant
from trialyard._spaces.rows.forms import OBJECTS, Column

_ARRAYS = {np.ndarray}
_WHOLE_NUMBERS = {int, np.int64, np.int32}


def has_array_spaces(hosting: Hosting) -> bool:
    [seat] = hosting.seats
    forms = seat.observation.form, seat.action.form
    return all(type(form) is Column and form is not OBJECTS for form in forms)


class GymnasiumRows(GameRows):
    """Calls the instances themselves, and stacks what they return. Numeric actions come checked.

    If arrays cannot hold some row's results, `GameRows` gathers that step row by row.
    """

    def __init__(self, hosting: Hosting, instances: RowInstances, config: dict[str, Any]) -> None:
        super().__init__(hosting, instances, config)
        [seat] = hosting.seats
        assert seat.action.space.model.array
        self._column: Column = seat.observation.form
        gym = seat.observation.space.model.gym
        self._is_discrete = bool(gym and gym.kind == "Discrete")
        self._action_dtype = np.dtype(seat.action.space.model.array.dtype)
        nothing = 0 if self._is_discrete else self._column.zeros(1)[0]
        self._no_result = nothing, 0.0, False, False, None
        """What stands for the result of a row that was not called."""

    def reset(self, rows: Array, seeds: Array) -> CheckedStep:
        places, results = self._reset_each(self._reset_env, rows, seeds)
        return self._gathered(results, places, rows, is_reset=True)

    def step(self, orders: Orders) -> CheckedStep:
        rows, actions, work = orders.live.nonzero()[0], orders.actions[0], _step_env
        if actions.dtype.hasobject:
            work = _check_and_step
        elif actions.dtype != self._action_dtype:
            actions = actions.astype(self._action_dtype)
        places = rows.tolist()
        results = self._instances.step(work, places, actions[rows])
        return self._gathered(results, places, range(self._size), is_reset=False)

    def _reset_env(self, instance: RowInstance, seed: int) -> Any:
        observation, info = instance.ready().bare_reset(seed, own_copy(self._config))
        return observation, 0.0, False, False, info

    def _gathered(
        self, results: list[Any], places: list[int], rows: Any, is_reset: bool
    ) -> CheckedStep:
        """`results` are those of the rows at these `places` among `rows`."""
        padded = results
        if len(results) < len(rows):
            padded = [self._no_result] * len(rows)
            for place, result in zip(places, results, strict=False):
                padded[place] = result
        try:
            if step := self._stacked_step(padded, is_reset):
                return step
        except (TypeError, ValueError):  # also for a `Fault`
            pass
        turns = {
            place: self._turn(self._instances.rows[rows[place]].game, result, is_reset)
            for place, result in zip(places, results, strict=True)
        }
        return self._step_of(turns, len(rows))

    def _turn(self, game: Any, result: Any, is_reset: bool) -> Any:
        if isinstance(result, Fault):
            return result
        try:
            turn = game.first_turn(result[0], result[4]) if is_reset else game.next_turn(result)
            return turn.make_plain(self._hosting.own_seats)
        except Exception as error:
            return fault_of(error)

    def _stacked_step(self, results: list[Any], is_reset: bool) -> CheckedStep | None:
        seen, rewards, terminated, truncated, infos = zip(*results, strict=True)
        if (view := self._stacked_view(seen, infos)) is None:
            return None
        earned, flags = np.array([rewards], np.float64), np.array([terminated, truncated], bool)
        if earned.ndim != 2 or flags.ndim != 2:
            return None
        acting = ~(flags[:1] | flags[1:])
        rewarded = constant(earned.shape, not is_reset, np.uint8)
        step = CheckedStep([view], earned, rewarded, flags[:1], flags[1:], acting)
        step.fail_rows_without_finite_rewards(self._seats)
        return step

    def _stacked_view(self, seen: Sequence[Any], infos: Sequence[Any]) -> View | None:
        column, hosting = self._column, self._hosting
        if has_info := any(infos):
            if hosting.is_exact:
                return None
            if any(each and (type(each) is not dict or MASK_KEY in each) for each in infos):
                return None
        types = _WHOLE_NUMBERS if self._is_discrete else _ARRAYS
        if not (types.issuperset(map(type, seen)) and (self._is_discrete or column.shape)):
            return None
        view = View(np.array(seen))
        if view.observations.dtype != column.dtype or view.observations.shape[1:] != column.shape:
            return None
        if hosting.own_seats:
            view.own_observations = seen if self._is_discrete else None
            view.own_infos = list(map(own_copy, infos)) if has_info else None
        return view


def _step_env(instance: RowInstance, action: Any) -> Any:
    return instance.game.env.step(action)


def _check_and_step(instance: RowInstance, action: Any) -> Any:
    return instance.game.bare_step(action)
