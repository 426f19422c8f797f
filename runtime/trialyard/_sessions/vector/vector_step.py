"""`VectorStep`, and the classes whose `reset` and `step` return one."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any


@dataclass(slots=True)
class VectorStep:
    """What a vector environment returns from `reset` and `step`.

    Each field is keyed by seat, and holds arrays, or dicts of arrays, whose first axis is the row.
    They are copied, so the environment may use them again.
    """

    observations: Mapping[str, Any]
    rewards: Mapping[str, Any] | None = None
    terminated: Any = False
    truncated: Any = False
    """These two are one array for the whole trial, or arrays by seat, which dismiss those seats."""
    acting: Mapping[str, Any] | None = None
    """The rows in which each seat must act. By default all do; a seat that is left out does not."""
    masks: Mapping[str, Any] | None = None
    """A flag for each value of a discrete action, or a dict of such arrays by field."""
    info: Mapping[str, Any] | None = None
    """A dict of arrays for each seat."""


def is_vector_class(candidate: Any) -> bool:
    """Whether this is a class with `reset(rows, seeds)` and `step`, rather than a library's."""
    return isinstance(candidate, type) and _has_vector_methods(candidate)


@lru_cache(256)
def _has_vector_methods(candidate: Any) -> bool:
    reset, step = (getattr(candidate, name, None) for name in ("reset", "step"))
    if not (inspect.isfunction(reset) and callable(step)):
        return False
    parameters = list(inspect.signature(reset).parameters.values())[1:]
    names = [each.name for each in parameters]
    needed = [
        each
        for each in parameters
        if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
    ]
    return names[:1] == ["rows"] or (len(needed) == 2 and "seed" not in names[:1])
