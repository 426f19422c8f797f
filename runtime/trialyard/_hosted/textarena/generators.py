"""Random generators of a game's own, in place of the global ones that TextArena seeds and uses.

Swapping the global state around each call would not do: actors draw from it on other threads
meanwhile. So a game's modules get stand-ins for `random` and `numpy`, which use the generators of
the game that the thread is playing. At any other time they are the real modules.
"""

import logging
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from types import ModuleType
from typing import Any

log = logging.getLogger("trialyard")

_REPLACED = ("random", "numpy", "numpy.random")


class GameGenerators:
    """One game's generators. They draw what the global ones would, after the same seed."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._python = random.Random(seed)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)

    @cached_property
    def _numpy(self) -> Any:
        return sys.modules["numpy.random"].RandomState(self._seed % 2**32)

    def attribute(self, module: ModuleType, name: str) -> Any:
        """What the game gets for a name in `random` or `numpy.random`."""
        real = getattr(module, name)
        own = self._python if module is random else self._numpy
        if name in ("Random", "default_rng"):  # with no seed, these would ask the system for one
            return lambda seed=None: real(self._python.getrandbits(64) if seed is None else seed)
        return real if name.startswith("_") else getattr(own, name, real)


_in_use: ContextVar[GameGenerators | None] = ContextVar("generators", default=None)


class _ModuleStandIn:
    """`random`, `numpy` or `numpy.random`, as a game's module sees it."""

    def __init__(self, module: ModuleType) -> None:
        self.__wrapped__ = module

    def __getattr__(self, name: str) -> Any:
        module, generators = self.__wrapped__, _in_use.get()
        if generators is None:
            return getattr(module, name)
        if module.__name__ != "numpy":
            return generators.attribute(module, name)
        return _ModuleStandIn(module.random) if name == "random" else getattr(module, name)


def redirect_globals(game_module: str) -> None:
    """Put the stand-ins into this module, and into those of TextArena that have been imported."""
    for name, module in list(sys.modules.items()):
        if name == game_module or name.partition(".")[0] == "textarena":
            names = vars(module)
            names.setdefault("print", _print)
            for key, value in list(names.items()):
                if isinstance(value, ModuleType) and value.__name__ in _REPLACED:
                    names[key] = _ModuleStandIn(value)


def _print(*values: object, **options: Any) -> None:
    """Log what a game prints, which would spoil `--json`, or show a person its secrets."""
    if _in_use.get() is None or options.get("file"):
        print(*values, **options)
    else:
        log.debug("TextArena printed: %s", " ".join(map(str, values)))
