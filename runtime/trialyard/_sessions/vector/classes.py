"""`ClassRows`: an instance of a user's vector class, with all that it returns checked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trialyard._base.errors import suggest
from trialyard._base.faults import Fault, KnownFault
from trialyard._base.tracebacks import calls_user_code
from trialyard._sessions.vector.steps import NO_TRIAL, CheckedStep, Orders, VectorSeat, View
from trialyard._sessions.vector.vector_step import VectorStep
from trialyard._spaces.gym.masks import MASK_KEY
from trialyard._spaces.rows.arrays import (
    NUMERIC,
    Array,
    any_rows,
    as_array,
    constant,
    copied,
    mismatch,
)
from trialyard._spaces.rows.masks import is_flags
from trialyard._spaces.shape_errors import ShapeError, expected

_FIRST_SPARE_SEED = 2**31 - 1  # for empty rows: any library takes it, and few runs come this far
_TURNS = (dict, bool, Mapping)


class ClassRows:
    """The `Rows` of a vector class."""

    @calls_user_code
    def __init__(self, kind: Any, size: int, config: Any, seats: Sequence[VectorSeat]) -> None:
        self._size = size
        self._seats = seats
        self._places = {seat.name: who for who, seat in enumerate(seats)}
        self.instance = kind(size, config)

    @calls_user_code
    def reset(self, rows: Array, seeds: Array) -> CheckedStep:
        if NO_TRIAL in seeds.tolist():
            seeds = np.where(seeds == NO_TRIAL, _FIRST_SPARE_SEED - rows, seeds)
        return self._checked(self.instance.reset(rows.copy(), seeds.copy()), len(rows), "reset")

    @calls_user_code
    def step(self, orders: Orders) -> CheckedStep:
        actions = {name: copied(orders.actions[who]) for name, who in self._places.items()}
        return self._checked(self.instance.step(actions), self._size, "step")

    @calls_user_code
    def close(self) -> None:
        if close := getattr(self.instance, "close", None):
            close()

    def interrupt(self) -> None:
        """Do nothing: a thread cannot be ended."""

    def _checked(self, given: Any, count: int, method: str) -> CheckedStep:
        try:
            if not isinstance(given, VectorStep):
                raise expected("", "a trialyard.VectorStep", given)
            return self._step(given, count)
        except ShapeError as error:
            call = f"{type(self.instance).__name__}.{method}()"
            text = f"{call} returned a bad result. {error}"
            if count < self._size and f"got the shape [{self._size}" in text:
                text += " A reset describes only the rows that it is given."
            raise KnownFault(Fault("code", text)) from None

    def _step(self, given: VectorStep, count: int) -> CheckedStep:
        shape = len(self._seats), count
        if given.acting is not None and shape[0] > 1 and not isinstance(given.acting, _TURNS):
            # With two seats, an array of whose turn it is would pass for everyone's flags.
            raise self._not_by_seat("acting", given.acting)
        step = CheckedStep(
            self._views(given, count),
            *self._rewards(given.rewards, shape),
            self._flags("terminated", given.terminated, shape),
            self._flags("truncated", given.truncated, shape),
            self._flags("acting", True if given.acting is None else given.acting, shape),
            has_turns=given.acting is not None,
        )
        if given.rewards:
            step.fail_rows_without_finite_rewards(self._seats)
        return step

    def _views(self, given: VectorStep, count: int) -> list[View]:
        seats, seen = self._seats, self._by_seat("observations", given.observations)
        if len(seen) < len(seats):
            absent = next(name for name in self._places if name not in (given.observations or ()))
            raise ShapeError("observations", f'there are none for the seat "{absent}".')
        views: list[Any] = [None] * len(seats)
        for who, path, value in seen:
            view = views[who] = View(seats[who].observation.observations(value, count, path))
            view.has_mask = type(view.observations) is dict and MASK_KEY in view.observations
        if given.masks is None and given.info is None:
            return views
        for who, path, value in self._by_seat("masks", given.masks):
            if value is not None:
                views[who].masks = seats[who].action.masks.checked(value, count, path)
                views[who].has_mask |= bool(views[who].masks)
        for who, path, value in self._by_seat("info", given.info):
            if not isinstance(value, Mapping):
                raise expected(path, "a dict of arrays", value)
            views[who].info = any_rows(value, count, path, NUMERIC + "U")
            views[who].has_mask |= MASK_KEY in value
        return views

    def _rewards(self, given: Any, shape: tuple[int, int]) -> tuple[Array, Array]:
        """The rewards, and where any was given."""
        if given is None:
            return constant(shape, 0, float), constant(shape, 0, np.uint8)
        parts = self._by_seat("rewards", given)
        rewards, rewarded = np.zeros(shape), constant(shape, 1, np.uint8)
        for who, path, value in parts:
            rewards[who] = _column(value, shape[1], path, "numbers")
        if len(parts) < shape[0]:
            rewarded = np.zeros(shape, np.uint8)
            rewarded[[who for who, _, _ in parts]] = 1
        return rewards, rewarded

    def _flags(self, field: str, given: Any, shape: tuple[int, int]) -> Array:
        if given is True or given is False or given is None:
            return constant(shape, bool(given), bool)
        flags = np.zeros(shape, bool)
        if type(given) is not np.ndarray and isinstance(given, Mapping):
            for who, path, value in self._by_seat(field, given):
                flags[who] = _column(value, shape[1], path, "booleans")
        else:
            flags[:] = _column(given, shape[1], field, "booleans")
        return flags

    def _by_seat(self, field: str, given: Any) -> list[tuple[int, str, Any]]:
        """List the index of each seat that a field has, with the path and the value of its part."""
        if given is None:
            return []
        places = self._places
        if type(given) is not dict and not isinstance(given, Mapping):
            raise self._not_by_seat(field, given)
        try:
            return [(places[name], f"{field}.{name}", value) for name, value in given.items()]
        except KeyError as error:
            [name] = error.args
            raise ShapeError(field, f'there is no seat "{name}". {suggest(name, places)}') from None

    def _not_by_seat(self, field: str, given: Any) -> ShapeError:
        return expected(field, f"a dict keyed by seat ({', '.join(self._places)})", given)


def _column(value: Any, count: int, path: str, cells: str) -> Array:
    """Check one number or flag for each row, or a single one for all."""
    array = value if type(value) is np.ndarray else as_array(value, path)
    fits = array.dtype.kind in NUMERIC if cells == "numbers" else is_flags(array)
    if not fits or (array.ndim and array.shape != (count,)):
        raise mismatch(path, f"{cells} of the shape [{count}]", value, array)
    return array
