"""`VectorFactory`: a function that builds another library's vector, and how it takes a width."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from inspect import Parameter
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.tracebacks import fault_of

WIDTH_NAMES = ("num_envs", "n_envs", "num_env", "nenvs")
"""These are a width even with a default. A `size` with one may be that of a board."""
_SEEDS = 2**31  # EnvPool takes no more


class VectorFactory:
    """Calls a factory with its `args`, and with a width and a seed where those leave room."""

    def __init__(self, function: Callable[..., Any], keywords: dict[str, Any]) -> None:
        self.function = function
        self.keywords = keywords
        left = [each for each in _parameters(function) if each.name not in keywords]
        named = [each for each in left if each.name in WIDTH_NAMES]
        needed = [each for each in left if _is_needed(each) and each.name != "seed"]
        self._width = named[0] if named else needed[0] if len(needed) == 1 else None
        self.takes_seed = any(each.name == "seed" for each in left)
        is_open = any(each.kind is each.VAR_KEYWORD for each in left)
        self.takes_width = bool(self._width) or (
            is_open and keywords.keys().isdisjoint(WIDTH_NAMES)
        )

    def __call__(self, width: int | None, seed: int) -> Any:
        """Build a vector. With no `width`, it is one row wide if the factory names a width."""
        keywords = self.keywords | ({"seed": seed % _SEEDS} if self.takes_seed else {})
        if self._width is None:
            return self.function(**keywords, **({WIDTH_NAMES[0]: width} if width else {}))
        if self._width.kind is Parameter.POSITIONAL_ONLY:
            return self.function(width or 1, **keywords)
        return self.function(**keywords, **{self._width.name: width or 1})

    def vector_or_single(self) -> Any:
        """Call a factory that may give either. A single environment gets only its `args`."""
        if self._width is None:
            return self.function(**self.keywords)
        name = self._width.name
        advice = f'It needs "{name}". If it is a factory, give its arguments as args=, or --arg.'
        try:
            env = self(None, 0)
        except Exception as error:
            if name in WIDTH_NAMES:
                raise
            cause = fault_of(error).message
            raise UsageError(
                f"{advice} With 1, as the width of a vector, it raised {cause}"
            ) from None
        if is_vector(env):
            return env
        with suppress(Exception):
            env.close()
        if _is_needed(self._width):
            raise UsageError(advice)
        return self.function(**self.keywords)


def is_vector(env: Any) -> bool:
    """Whether it has Gymnasium's vector API, whatever it inherits from. Nothing is imported."""
    bases = {base.__name__ for base in type(env).__mro__}
    if "VectorEnv" in bases or hasattr(type(env), "all_env_ids"):
        return True
    if "Env" in bases:
        return hasattr(env, "num_envs") and hasattr(env, "single_action_space")
    space = getattr(env, "single_action_space", getattr(env, "action_space", None))
    return hasattr(space, "sample") and hasattr(env, "num_envs")


def _parameters(function: Callable[..., Any]) -> list[Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # some built-ins do not tell
        return []


def _is_needed(parameter: Parameter) -> bool:
    is_variadic = parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_variadic
