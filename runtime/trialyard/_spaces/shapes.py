"""Shapes say which plain values a seat sees and may send.

A shape is a JSON Schema of the value's JSON form. One made from a Gymnasium space also has the key
"x-space", with what it takes to rebuild that space.
"""

import json
from functools import cache, lru_cache
from importlib import import_module
from random import Random
from typing import Any

from trialyard._base.extras import require
from trialyard._spaces import schemas
from trialyard._spaces.schemas import Shape, ShapeError

__all__ = ["SPACE", "Shape", "ShapeError", "conform", "parsed", "sample", "shape_of", "space_of"]

SPACE = "x-space"


@lru_cache(256)
def parsed(text: str) -> Shape:
    """A shape as a trial's parameters hold it. The result is shared, so leave it unchanged."""
    shape: Shape = json.loads(text or "{}")
    return shape


def shape_of(space: Any) -> Shape:
    """A space of a kind that Gymnasium does not ship gets the empty shape, which allows all."""
    from trialyard._spaces import gym_spaces

    return gym_spaces.shape_of(space)


def space_of(shape: Shape) -> Any:
    """Raises `UsageError` for a shape that was not made from a space."""
    require("gym", "gymnasium")
    from trialyard._spaces import gym_spaces

    return gym_spaces.space_of(shape)


def conform(shape: Shape, value: Any, *, bounds: bool = True) -> Any:
    """From JSON or a Value to what the space contains, with its dtypes and tuples.

    Raises `ShapeError`. Without `bounds` the numbers of a space may lie outside its range, as the
    observations of many environments do.
    """
    if SPACE not in shape:
        return schemas.conform(shape, value)
    return _space_values().conform(shape, value, "", bounds)


def sample(shape: Shape, rng: Random) -> Any:
    if SPACE not in shape:
        return schemas.sample(shape, rng)
    return _space_values().sample(shape, rng)


@cache
def _space_values() -> Any:
    """It needs NumPy. An import statement would cost each step more than the check does."""
    return import_module("trialyard._spaces.space_values")
