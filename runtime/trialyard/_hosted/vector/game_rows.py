"""`GameRows`: hosted instances as the rows of a vector, stepped in a plain loop."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from trialyard._base.faults import Fault
from trialyard._base.secrets.arguments import keep_secrets
from trialyard._base.tracebacks import fault_of
from trialyard._hosted.games import GameStep, Wanted, no_seat
from trialyard._hosted.vector.instances import RowInstance, RowInstances, Work
from trialyard._sessions.vector.steps import NO_TRIAL, CheckedStep, Orders, Shown, VectorSeat, View
from trialyard._spaces.gym.masks import mask_in
from trialyard._spaces.model import WHOLE_ACTION
from trialyard._spaces.own_values import own_copy
from trialyard._spaces.rows.arrays import Array, map_arrays, row_value, spread
from trialyard._spaces.shape_errors import ShapeError

_UNSEEN = Shown(None, {}, {})


class Hosting(NamedTuple):
    """What is wanted of the rows of a hosted environment."""

    seats: Sequence[VectorSeat]
    stacked: Collection[int]
    """The seats whose observations are needed as arrays."""
    is_exact: bool
    """Whether anything reads info, or single rows as the environment gave them."""
    own_seats: frozenset[str] = frozenset()
    """The seats of a wrapper, which get the library's own values."""


class GameRows:
    """The `Rows` of a hosted environment. An instance that raises fails its row and is replaced."""

    def __init__(self, hosting: Hosting, instances: RowInstances, config: dict[str, Any]) -> None:
        """Each reset reads `config` anew, so its owner may change it between calls."""
        self._hosting = hosting
        self._seats = hosting.seats
        self._places = {seat.name: who for who, seat in enumerate(hosting.seats)}
        self._instances = instances
        self._size = len(instances.rows)
        self._config = config
        self._wanted = Wanted(hosting.own_seats)
        try:
            instances.build()
        except BaseException:
            self.close()
            raise

    def reset(self, rows: Array, seeds: Array) -> CheckedStep:
        places, turns = self._reset_each(self._reset_game, rows, seeds)
        return self._step_of(dict(zip(places, turns, strict=True)), len(rows))

    def step(self, orders: Orders) -> CheckedStep:
        actions: dict[int, dict[str, Any]] = {row: {} for row in orders.live.nonzero()[0].tolist()}
        for who, row in np.argwhere(orders.asked).tolist():
            actions[row][self._seats[who].name] = row_value(orders.actions[who], row)
        last = orders.last
        arguments = [(given, last is not None and last.item(row)) for row, given in actions.items()]
        turns = self._instances.step(_step_game, list(actions), arguments)
        return self._step_of(dict(zip(actions, turns, strict=True)), self._size)

    def close(self) -> None:
        self._instances.close()

    def interrupt(self) -> None:
        self._instances.interrupt()

    def _reset_each(self, work: Work, rows: Array, seeds: Array) -> tuple[list[int], list[Any]]:
        """Reset the rows that get a trial. Return their places among `rows`, and their results."""
        if self._config:
            keep_secrets(self._config, "environment.config")
        places = (seeds != NO_TRIAL).nonzero()[0]
        results = self._instances.reset(work, rows[places].tolist(), seeds[places].tolist())
        return places.tolist(), results

    def _reset_game(self, instance: RowInstance, seed: int) -> Any:
        game = instance.ready()
        game.wanted = self._wanted
        return game.reset(seed, own_copy(self._config), "")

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
        for name in self._hosting.own_seats:
            _add_own_values(step.views[places[name]], name, turns, count)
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

    def _stacked(self, seat: VectorSeat, shown: list[Shown], step: CheckedStep) -> Any:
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


def _step_game(instance: RowInstance, arguments: tuple[dict[str, Any], bool]) -> Any:
    return instance.game.step(*arguments)


def _add_own_values(view: View, seat: str, turns: dict[int, GameStep | Fault], count: int) -> None:
    observations: list[Any] = [None] * count
    infos: list[Any] = [None] * count
    for row, turn in turns.items():
        if isinstance(turn, GameStep) and turn.own and seat in turn.own:
            observations[row], infos[row], *_ = turn.own[seat].value
    view.own_observations, view.own_infos = observations, infos
