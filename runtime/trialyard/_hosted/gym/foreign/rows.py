"""`ForeignRows`: the episodes of another library's vector as the trials of ours."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from trialyard._base.secrets.arguments import keep_secrets
from trialyard._core.seeds import actor_seed
from trialyard._hosted.games import ONLY_SEAT, GameStep, Outline, Recipe, wrong_width
from trialyard._hosted.gym.environments import vector_factory
from trialyard._hosted.gym.foreign import infos
from trialyard._hosted.gym.foreign.vector import ForeignVector, broken
from trialyard._hosted.gym.games import ask, show
from trialyard._sessions.vector.steps import CheckedStep, Orders, Shown, VectorSeat, View
from trialyard._spaces.gym.masks import MASK_KEY, mask_in
from trialyard._spaces.model import WHOLE_ACTION
from trialyard._spaces.own_values import own_copy
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.rows.arrays import (
    Array,
    Arrays,
    as_array,
    copied,
    leaves,
    map_arrays,
    put,
    take,
)
from trialyard._spaces.rows.forms import Column, conformed
from trialyard._spaces.shape_errors import ShapeError

_UNSTATED_MODE = (
    'It has no metadata["autoreset_mode"], and does not reset a row on the step after its end, as '
    "is Gymnasium's default. State its mode there."
)


class ForeignRows:
    """The `Rows` of a vector that is seeded once, from its first trial, and then seeds itself.

    A trial takes a row at the start of an episode. If the vector cannot reset that row alone, the
    row is not `ready` until the vector has begun its next episode there.
    """

    def __init__(
        self,
        recipe: Recipe,
        outline: Outline,
        size: int,
        config: dict[str, Any],
        seat: VectorSeat,
        is_exact: bool,
    ) -> None:
        """With `is_exact`, something reads info. Otherwise only its masks are kept."""
        keep_secrets(config, "environment.config")
        self._factory = vector_factory(
            recipe.factory or recipe.target.partition(":")[2], recipe.keywords, recipe.root
        )
        self._passes_width = not outline.vector_width
        self._size = size
        self._config = config
        self._seat = seat
        self._is_exact = is_exact
        self._all = np.arange(size)
        self._vector: ForeignVector | None = None
        self._latest: tuple[Arrays, infos.Info] = None, {}
        """The observations and the info that describe the `_fresh` rows."""
        self._fresh = np.zeros(size, bool)
        """The rows at the start of an episode that no trial has had."""
        self._over = np.zeros(size, bool)
        """The rows that the vector will reset in place of their next step."""

    def reset(self, rows: Array, seeds: Array) -> CheckedStep:
        vector, count, places = self._vector, self._size, rows
        if vector is None:
            # Trials that begin again have seeds from which some episodes were played already.
            seed = seeds.item(0) if len(rows) == count else actor_seed(seeds.item(0), "again")
            self._reset_all(self._built(max(seed, 0)), max(seed, 0))
        elif len(rows) == count and not self._fresh.all():
            self._reset_all(vector, None)
        elif not self._fresh[rows].all():
            assert vector.resets_rows, "a row was reset before it was ready"
            seen, info = vector.reset(None, own_copy(self._config), rows)
            if all(len(array) == len(rows) for _, array in leaves(seen)):
                count, places = len(rows), self._all[: len(rows)]
            self._latest = self._observations(seen, count), info
            self._fresh[:] = False
        self._fresh[rows] = self._over[rows] = False
        seen, info = self._latest
        view = self._view(take(seen, places), info, places, count)
        shape = 1, len(rows)
        never = np.zeros(shape, bool)
        return CheckedStep([view], np.zeros(shape), np.zeros(shape, np.uint8), never, never, ~never)

    def step(self, orders: Orders) -> CheckedStep:
        vector = self._vector
        assert vector is not None
        seen, earned, terminated, truncated, info = vector.step(self._actions(vector, orders))
        seen, rewards = self._observations(seen, self._size), self._by_row(earned, "rewards", float)
        terminated = self._by_row(terminated, "terminated", bool)
        truncated = self._by_row(truncated, "truncated", bool)
        ended = terminated | truncated
        self._latest = seen, info
        if vector.mode is None and (ended | (rewards != 0))[0, self._over].any():
            raise broken(_UNSTATED_MODE)
        if ended.any() and vector.has_restarted(info):
            view = self._last_view(seen, info, ended[0].nonzero()[0])
            self._fresh = ended[0].copy()
        else:
            view = self._view(seen, info, self._all, self._size)
            self._fresh, self._over = self._over, ended[0]
        rewarded = np.ones(ended.shape, np.uint8)
        step = CheckedStep([view], rewards, rewarded, terminated, truncated, ~ended)
        step.fail_rows_without_finite_rewards([self._seat])
        step.ready = None if vector.resets_rows else self._fresh.copy()
        return step

    def close(self) -> None:
        if self._vector:
            self._vector.close()

    def interrupt(self) -> None:
        """Do nothing: Gymnasium's API cannot end a call."""

    def _built(self, seed: int) -> ForeignVector:
        width = self._size if self._passes_width and self._size > 1 else None
        vector = self._vector = ForeignVector.built(self._factory, width, seed)
        if vector.width != self._size:
            raise broken(wrong_width(vector.width, self._size))
        return vector

    def _reset_all(self, vector: ForeignVector, seed: int | None) -> None:
        seen, info = vector.reset(seed, own_copy(self._config))
        self._latest = self._observations(seen, self._size), info
        self._fresh[:] = True

    def _actions(self, vector: ForeignVector, orders: Orders) -> Arrays:
        """Copy the actions, which the vector may change, and keep idle ones inside the space."""
        actions, space = copied(orders.actions[0]), vector.action_space
        if isinstance(space, Discrete):
            if space.start:  # an idle action is a place in the mask
                actions[~orders.live] += space.start
            return actions.astype(space.dtype, copy=False)
        if not orders.live.all():
            map_arrays(_clip, self._seat.action.form, actions)
        return actions

    def _observations(self, given: Any, count: int) -> Arrays:
        try:
            return conformed(self._seat.observation.form, given, count, "observations")
        except ShapeError as error:
            raise broken(f"What it returned does not fit its space: {error}") from None

    def _by_row(self, given: Any, name: str, kind: type) -> Array:
        array = as_array(given, name)
        if array.shape not in ((self._size,), (self._size, 1)):
            raise broken(f"Its {name} have the shape {list(array.shape)}, not [{self._size}].")
        return array.astype(kind, copy=False).reshape(1, -1)

    def _last_view(self, seen: Arrays, info: infos.Info, ended: Array) -> View:
        """Describe a step after which the `ended` rows already show their next episodes."""
        final, seen = infos.final_observations(info), copied(seen)
        if getattr(final, "dtype", None) == np.dtype(object):
            put(seen, ended, self._seat.observation.stacked(final[ended].tolist()))
        else:
            put(seen, ended, take(self._observations(final, self._size), ended))
        view = self._view(seen, info, self._all, self._size)
        if self._is_exact:
            exact = list(view.exact or [None] * self._size)
            for row in ended.tolist():
                last = infos.final_info(info, row, self._size)
                if last or view.info or exact[row]:
                    exact[row] = Shown(self._seat.observation.value(seen, row), plain(last), {})
            view.exact = exact if any(exact) else None
        return view

    def _view(self, seen: Arrays, info: infos.Info, places: Array, count: int) -> View:
        """`seen` has the rows to describe, and `info` has them at these of `count` places."""
        assert self._vector is not None
        if not self._is_exact:
            info = {key: info[key] for key in (MASK_KEY, f"_{MASK_KEY}") if key in info}
        columns = infos.info_columns(info, places, count) if info else {}
        mask, space = mask_in(seen, columns), self._vector.action_space
        if columns is not None and mask is None:
            return View(seen, info=columns or None)
        shape = (len(places), space.n) if isinstance(space, Discrete) and not space.start else None
        if columns is not None and isinstance(mask, np.ndarray) and mask.shape == shape:
            return View(seen, {WHOLE_ACTION: mask != 0}, columns or None, has_mask=True)
        shown = [
            self._shown(seen, row, infos.info_of_row(info, place, count), space)
            for row, place in enumerate(places.tolist())
        ]
        masks = self._seat.action.masks.masks([each.choices for each in shown])
        return View(seen, masks, exact=shown, has_mask=mask_in(seen, info) is not None)

    def _shown(self, seen: Arrays, row: int, info: infos.Info, space: Any) -> Shown:
        turn, observation = GameStep(), self._seat.observation.value(seen, row)
        show(turn, ONLY_SEAT, observation, info)
        ask(turn, ONLY_SEAT, space)
        choices = {WHOLE_ACTION: turn.choices[ONLY_SEAT]} if turn.choices else {}
        return Shown(observation, plain(info), choices)


def _clip(column: Column, actions: Array) -> None:
    np.clip(actions, column.low, column.high, out=actions)
