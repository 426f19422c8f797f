"""`GameRows`: hosted instances as the rows of a vector, stepped in a plain loop."""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from trialyard._base.faults import Fault
from trialyard._base.secret_arguments import keep_secrets
from trialyard._base.tracebacks import fault_of
from trialyard._hosted.games import Game, GameStep, no_seat
from trialyard._sessions.vector.steps import NO_TRIAL, CheckedStep, Orders, SeatRows, Shown, View
from trialyard._spaces.gym.masks import mask_in
from trialyard._spaces.model import WHOLE_ACTION
from trialyard._spaces.own_values import own_copy
from trialyard._spaces.rows.arrays import Array, map_arrays, row_value, spread
from trialyard._spaces.shapes import ShapeError

log = logging.getLogger("trialyard")

_UNSEEN = Shown(None, {}, {})


class Hosting(NamedTuple):
    """What the rows of a hosted environment are made from, and what is wanted of them."""

    build: Callable[[], Game]
    size: int
    config: dict[str, Any]
    reuse: bool
    seats: Sequence[SeatRows]
    stacked: Collection[int]
    """The seats whose observations are needed as arrays."""
    is_exact: bool
    """Whether anything reads info, or single rows as the environment gave them."""


class GameRows:
    """The `Rows` of a hosted environment. An instance that raises fails its row and is replaced."""

    def __init__(self, hosting: Hosting) -> None:
        self._hosting = hosting
        self._seats = hosting.seats
        self._places = {seat.name: who for who, seat in enumerate(hosting.seats)}
        self._games: dict[int, Game] = {}
        self._used: set[int] = set()
        keep_secrets(hosting.config, "environment.config")
        try:
            for row in range(hosting.size):
                self._games[row] = hosting.build()
        except BaseException:
            self.close()
            raise

    def reset(self, rows: Array, seeds: Array) -> CheckedStep:
        turns: dict[int, GameStep | Fault] = {}
        for place, (row, seed) in enumerate(zip(rows.tolist(), seeds.tolist(), strict=True)):
            if seed != NO_TRIAL:
                try:
                    turns[place] = self._ready(row).reset(seed, self._config(), "")
                except BaseException as error:
                    turns[place] = self._failed(row, error)
        return self._step_of(turns, len(rows))

    def step(self, orders: Orders) -> CheckedStep:
        actions: dict[int, dict[str, Any]] = {row: {} for row in orders.live.nonzero()[0].tolist()}
        for who, row in np.argwhere(orders.asked).tolist():
            actions[row][self._seats[who].name] = row_value(orders.actions[who], row)
        turns: dict[int, GameStep | Fault] = {}
        for row, given in actions.items():
            is_last = orders.last is not None and orders.last.item(row)
            try:
                turns[row] = self._games[row].step(given, is_last)
            except BaseException as error:
                turns[row] = self._failed(row, error)
        return self._step_of(turns, self._hosting.size)

    def close(self) -> None:
        for row in list(self._games):
            self._discard(row)

    def interrupt(self) -> None:
        for game in list(self._games.values()):
            game.interrupt()

    def _config(self) -> dict[str, Any]:
        config: dict[str, Any] = self._hosting.config and own_copy(self._hosting.config)
        return config

    def _ready(self, row: int) -> Game:
        """Return the instance on which a row's next trial is to play."""
        if not self._hosting.reuse:
            if row in self._used:
                self._discard(row)
            self._used.add(row)
        if row not in self._games:
            self._games[row] = self._hosting.build()
        return self._games[row]

    def _failed(self, row: int, error: BaseException) -> Fault:
        self._discard(row)
        return fault_of(error)

    def _discard(self, row: int) -> None:
        try:
            if game := self._games.pop(row, None):
                game.close()
        except Exception as error:
            log.warning("Closing an instance failed: %s", fault_of(error).message)

    def _step_of(self, turns: dict[int, GameStep | Fault], count: int) -> CheckedStep:
        """Gather the plain turns of some of so many rows."""
        shape, places = (len(self._seats), count), self._places
        terminated, truncated, acting, seen = np.zeros((4, *shape), bool)
        shown = [[_UNSEEN] * count for _ in places]
        rewards, rewarded = np.zeros(shape), np.zeros(shape, np.uint16)
        step = CheckedStep([], rewards, rewarded, terminated, truncated, acting, seen)
        for row, turn in turns.items():
            if isinstance(turn, Fault):
                step.failures[row] = turn
                continue
            if strangers := (turn.observations.keys() | turn.rewards.keys()) - places.keys():
                step.failures[row] = fault_of(no_seat(min(strangers)))
                continue
            for name, observation in turn.observations.items():
                choices = {WHOLE_ACTION: turn.choices[name]} if name in turn.choices else {}
                shown[places[name]][row] = Shown(observation, turn.infos.get(name, {}), choices)
                seen[places[name], row] = True
            for order, (name, reward) in enumerate(turn.rewards.items(), 1):
                rewards[places[name], row], rewarded[places[name], row] = reward, order
            for name in turn.acting:
                acting[places[name], row] = True
            if not turn.acting:  # so the game is over, also for an agent that never came
                terminated[:, row] = True
            for name, flags in turn.ended.items():
                terminated[places[name], row], truncated[places[name], row] = flags
        step.views = [self._view(who, each, step) for who, each in enumerate(shown)]
        step.fail_rows_without_finite_rewards(self._seats)
        return step

    def _view(self, who: int, shown: list[Shown], step: CheckedStep) -> View:
        seat, view = self._seats[who], View(None, exact=shown)
        view.has_mask = any(
            each.choices or mask_in(each.observation, each.info) is not None for each in shown
        )
        if who in self._hosting.stacked:
            view.observations = self._stacked(seat, shown, step)
            if view.has_mask:
                view.masks = seat.action.masks.masks([each.choices for each in shown])
        return view

    def _stacked(self, seat: SeatRows, shown: list[Shown], step: CheckedStep) -> Any:
        """Stack observations, with zeros where there is none. A misfit fails its row."""
        space = seat.observation
        given = {row: each.observation for row, each in enumerate(shown)}
        given = {row: each for row, each in given.items() if each is not None}
        with suppress(ShapeError):
            if given:
                return spread(space.stacked([*given.values()]), np.array([*given]), len(shown))
        arrays = map_arrays(lambda column: column.zeros(len(shown)), space.form)
        for row, observation in given.items():
            try:
                cell = space.stacked([observation])
            except ShapeError as error:
                text = f'its observation for "{seat.name}" does not fit its space: {error}'
                step.failures.setdefault(row, Fault("code", text))
            else:
                map_arrays(lambda array, one, row=row: array.__setitem__(row, one[0]), arrays, cell)
        return arrays
