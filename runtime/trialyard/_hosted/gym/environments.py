"""The builders of Gymnasium's and PettingZoo's environments, by name."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium

from trialyard._hosted.games import Game
from trialyard._hosted.gym.foreign_row import OneRowGame
from trialyard._hosted.gym.games import GymnasiumGame
from trialyard._hosted.gym.pettingzoo_games import AecGame, ParallelGame
from trialyard._hosted.vector_factories import VectorFactory, is_vector

_VECTOR = "vector:"
_FORMS = {"parallel": "parallel_env", "aec": "env"}


def make_gymnasium(name: str, keywords: dict[str, Any]) -> Game:
    if name.startswith(_VECTOR):
        factory = vector_factory(name, keywords)
        return OneRowGame(factory(None, 0), factory)
    if (function := _factory(name)) is None:
        make = partial(gymnasium.make, name, **keywords)
        return gymnasium_game(make(), make)
    factory = VectorFactory(function, keywords)
    if is_vector(env := factory.vector_or_single()):
        return OneRowGame(env, factory)
    return gymnasium_game(env, partial(function, **keywords))


def vector_factory(name: str | Callable[..., Any], keywords: dict[str, Any]) -> VectorFactory:
    """A factory from Python, or the one named as `vector:ID` or `[vector:]module:factory`."""
    if callable(name):
        return VectorFactory(name, keywords)
    name = name.removeprefix(_VECTOR)
    return VectorFactory(_factory(name) or partial(gymnasium.make_vec, name), keywords)


def gymnasium_game(env: Any, make: Callable[..., Any]) -> Game:
    """Wrap an instance. `make` builds another, with any further keywords."""
    return GymnasiumGame(env, make)


def make_pettingzoo(name: str, keywords: dict[str, Any]) -> Game:
    make = partial(_pettingzoo_env, name)
    return pettingzoo_game(make(keywords), lambda **more: make(keywords | more))


def pettingzoo_game(env: Any, make: Callable[..., Any]) -> Game:
    return (AecGame if hasattr(env, "last") else ParallelGame)(env, make)


def _pettingzoo_env(name: str, keywords: dict[str, Any]) -> Any:
    """Build an environment: a parallel one if it has that form, unless named `aec:...`."""
    import pettingzoo

    asked, _, rest = name.partition(":")
    forms, name = ([asked], rest) if asked in _FORMS else ([*_FORMS], name)
    if factory := _factory(name):
        env = factory(**keywords)
    elif "." in name and all(part.isidentifier() for part in name.split(".")):
        module = importlib.import_module(name)
        form = next((form for form in forms if hasattr(module, _FORMS[form])), forms[-1])
        env = getattr(module, _FORMS[form])(**keywords)
    else:
        env = _registered(pettingzoo, name.rpartition(":")[2], forms, keywords)
    return env


def _registered(pettingzoo: Any, name: str, forms: list[str], keywords: dict[str, Any]) -> Any:
    for form in forms[:-1]:
        try:
            pettingzoo.spec(form, name)
        except Exception:  # the last form reports it, if the game has none
            continue
        return pettingzoo.make(form, name, **keywords)
    return pettingzoo.make(forms[-1], name, **keywords)


def _factory(name: str) -> Any:
    """Return what `module:attribute` names. With `module:ID`, the import registers the id."""
    module, colon, attribute = name.partition(":")
    return getattr(importlib.import_module(module), attribute, None) if colon else None
