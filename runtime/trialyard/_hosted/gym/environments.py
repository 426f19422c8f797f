"""The builders of Gymnasium's and PettingZoo's environments, by name."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium

from trialyard._base.module_owners import import_for
from trialyard._hosted.games import Game
from trialyard._hosted.gym.foreign.one_row import OneRowGame
from trialyard._hosted.gym.games import GymnasiumGame
from trialyard._hosted.gym.pettingzoo_games import AecGame, ParallelGame
from trialyard._hosted.vector_factories import VectorFactory, is_vector

_VECTOR = "vector:"
_FORMS = {"parallel": "parallel_env", "aec": "env"}
_specs: defaultdict[tuple[str, str], dict[Path, Any]] = defaultdict(dict)
"""By registry and id: what each project found registered there."""


def make_gymnasium(name: str, keywords: dict[str, Any], root: Path | None) -> Game:
    if name.startswith(_VECTOR):
        factory = vector_factory(name, keywords, root)
        return OneRowGame(factory(None, 0), factory)
    if (function := _factory(name, root)) is None:
        make = partial(gymnasium.make, _gymnasium_id(name, root), **keywords)
        return GymnasiumGame(make(), make)
    factory = VectorFactory(function, keywords)
    if is_vector(env := factory.vector_or_single()):
        return OneRowGame(env, factory)
    return GymnasiumGame(env, partial(function, **keywords))


def vector_factory(
    name: str | Callable[..., Any], keywords: dict[str, Any], root: Path | None
) -> VectorFactory:
    """A factory from Python, or the one named as `vector:ID` or `[vector:]module:factory`."""
    if callable(name):
        return VectorFactory(name, keywords)
    name = name.removeprefix(_VECTOR)
    make = _factory(name, root) or partial(gymnasium.make_vec, _gymnasium_id(name, root))
    return VectorFactory(make, keywords)


def make_pettingzoo(name: str, keywords: dict[str, Any], root: Path | None) -> Game:
    make = partial(_pettingzoo_env, name, root)
    return pettingzoo_game(make(keywords), lambda **more: make(keywords | more))


def pettingzoo_game(env: Any, make: Callable[..., Any]) -> Game:
    return (AecGame if hasattr(env, "last") else ParallelGame)(env, make)


def _pettingzoo_env(name: str, root: Path | None, keywords: dict[str, Any]) -> Any:
    """Build an environment: a parallel one if it has that form, unless named `aec:...`."""
    import pettingzoo

    asked, _, rest = name.partition(":")
    forms, name = ([asked], rest) if asked in _FORMS else ([*_FORMS], name)
    if factory := _factory(name, root):
        env = factory(**keywords)
    elif "." in name and all(part.isidentifier() for part in name.split(".")):
        module = import_for(root, name)
        form = next((form for form in forms if hasattr(module, _FORMS[form])), forms[-1])
        env = getattr(module, _FORMS[form])(**keywords)
    else:
        name = name.rpartition(":")[2]
        form = next((form for form in forms if _pettingzoo_spec(form, name)), forms[-1])
        own = _overridden_spec(root, form, name, _pettingzoo_spec(form, name))
        env = pettingzoo.make(form, own or name, **keywords)
    return env


def _pettingzoo_spec(form: Any, name: str) -> Any:
    import pettingzoo

    try:
        return pettingzoo.spec(form, name)
    except Exception:  # `make` reports it, if the game has no form
        return None


def _gymnasium_id(name: str, root: Path | None) -> Any:
    """What `gymnasium.make` needs to build this project's `[module:]ID`."""
    key = name.rpartition(":")[2]
    return _overridden_spec(root, "gymnasium", key, gymnasium.registry.get(key)) or name


def _overridden_spec(root: Path | None, registry: str, name: str, found: Any) -> Any:
    """Return the project's own spec of an id, if the one found there now is another project's."""
    if root is None or found is None:
        return None
    by_root = _specs[registry, name]
    if root not in by_root or not any(found is each for each in list(by_root.values())):
        by_root[root] = found
    return None if by_root[root] is found else by_root[root]


def _factory(name: str, root: Path | None) -> Any:
    """Return what `module:attribute` names. With `module:ID`, the import registers the id."""
    module, colon, attribute = name.partition(":")
    return getattr(import_for(root, module), attribute, None) if colon else None
