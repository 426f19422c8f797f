"""A class or factory from Python as a `Game`. What it builds says which library it is of."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._hosted.games import Game
from trialyard._hosted.vector_factories import VectorFactory, is_vector


def make_from_factory(factory: Callable[..., Any], keywords: dict[str, Any]) -> Game:
    make = partial(factory, **keywords)
    vectors = VectorFactory(factory, keywords)
    if is_vector(env := vectors.vector_or_single()):
        from trialyard._hosted.gym.foreign.one_row import OneRowGame

        return OneRowGame(env, vectors)
    library = _library_of(env)
    if library == "openenv":
        from trialyard._hosted.openenv.classes import openenv_game

        return openenv_game(env)
    from trialyard._hosted.gym.environments import pettingzoo_game
    from trialyard._hosted.gym.games import GymnasiumGame

    return (GymnasiumGame if library == "gymnasium" else pettingzoo_game)(env, make)


def _library_of(env: Any) -> str:
    """Tell by its classes, or by its spaces if it inherits from nothing. Nothing is imported."""
    if inspect.iscoroutine(env):
        env.close()
        raise UsageError(
            "It gave a coroutine. A factory is a plain function, and an environment of your own "
            "is `async def NAME(session)`."
        )
    if inspect.isclass(env):
        raise UsageError(f"It gave the class {env.__name__}, not an instance. Pass that class.")
    own, spaces = _packages(env), getattr(env, "action_space", None)
    for library in ("openenv", "pettingzoo", "gymnasium"):
        if library in own:
            return library
    if "gym" in own | _packages(spaces):
        raise UsageError("It gave an environment of the old `gym`. Wrap it as one of Gymnasium.")
    if "gymnasium" in _packages(spaces):
        return "gymnasium"
    return "pettingzoo" if callable(spaces) and hasattr(env, "possible_agents") else "openenv"


def _packages(value: object) -> set[str]:
    """The top-level packages of the classes that it inherits from."""
    return {base.__module__.partition(".")[0] for base in type(value).__mro__}
