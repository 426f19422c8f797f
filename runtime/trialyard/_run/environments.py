"""What a caller named as the environment, and where the trial's parameters then come from."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._hosted.libraries import is_adapter
from trialyard._hosted.vector_factories import WIDTH_NAMES
from trialyard._project import Placement
from trialyard._run.forks import SUPPLIED
from trialyard._run.options import TrialOptions, function_name
from trialyard._sessions.policy import Policy, check_implementation
from trialyard._sessions.vector.vector_step import is_vector_class

_WIDTH_NAMES = (*WIDTH_NAMES, "n", "N", "num", "size", "count", "width", "rows", "batch_size")
"""A lambda's only argument is the session, unless it is named as the width of a vector."""


class EnvironmentKind(Enum):
    """What a trial's environment was named as."""

    LISTED = auto()
    """A scenario's, or an implementation of the project, which must exist."""
    HOSTED = auto()
    """An adapter, a class or a factory. It brings its seats, so the project is optional."""
    FUNCTION = auto()
    """A coroutine or a vector class. With no project or scenario, `actors` is the whole cast."""


def classified(options: TrialOptions) -> tuple[EnvironmentKind, TrialOptions]:
    """The kind of the environment, and the options with a class or factory marked as one."""
    placed, recorded = options.environment, options.parent and options.parent.environment
    if placed and placed.code is not None:
        has_args = bool(recorded and recorded.args) or any(
            path.removeprefix("trial_params.").startswith("environment.args")
            for path, _ in options.settings
        )
        if _callable_kind(placed.code, has_args) is EnvironmentKind.HOSTED:
            name = SUPPLIED + function_name(_innermost(placed.code))
            factory = Placement(name, supplied=True, factory=placed.code)
            return EnvironmentKind.HOSTED, replace(options, environment=factory)
        _check_function(placed.code)
        if not is_adapter(options.scenario):
            return EnvironmentKind.FUNCTION, options
    names = [options.scenario or (placed and placed.implementation), recorded and recorded.adapter]
    is_hosted = any(is_adapter(name or None) for name in names)
    return EnvironmentKind.HOSTED if is_hosted else EnvironmentKind.LISTED, options


def _callable_kind(code: Callable[..., Any], has_args: bool) -> EnvironmentKind:
    """Whether it plays a session, or builds an instance. It is not called to find out."""
    inner = _innermost(code)
    if is_vector_class(code):
        return EnvironmentKind.FUNCTION
    if is_vector_class(inner) or (not has_args and _needs_size_and_config(code)):
        raise UsageError(
            f"{function_name(inner)} is no vector class as it is given. Pass the class itself, "
            "with `reset(rows, seeds)` and `step(actions)`, and put its options in its config."
        )
    if inspect.isclass(inner):
        return EnvironmentKind.HOSTED
    if isinstance(code, Policy) or any(
        map(inspect.iscoroutinefunction, (code, inner, type(inner).__call__))
    ):
        return EnvironmentKind.FUNCTION
    # A lambda may return a coroutine. It shows by needing an argument that `args` does not give.
    try:
        first = next(iter(inspect.signature(code).parameters.values()), None)
    except ValueError:  # some built-ins do not tell
        first = None
    if first is None or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        return EnvironmentKind.HOSTED
    is_def = inspect.isfunction(inner) and inner.__name__ != "<lambda>"
    if first.kind is first.VAR_POSITIONAL and is_def and code is inner:
        return EnvironmentKind.HOSTED
    is_width = first.name in _WIDTH_NAMES or (is_def and code is inner)
    needs_one = first.default is first.empty and not (has_args or is_width)
    is_function = needs_one or first.name == "session"
    return EnvironmentKind.FUNCTION if is_function else EnvironmentKind.HOSTED


def _needs_size_and_config(code: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(code).parameters.values()
    except ValueError:
        return False
    return [each.name for each in parameters if each.default is each.empty] == ["size", "config"]


def _innermost(code: Callable[..., Any]) -> Callable[..., Any]:
    inner: Callable[..., Any] = inspect.unwrap(code)
    return _innermost(inner.func) if isinstance(inner, partial) else inner


def _check_function(code: Callable[..., Any]) -> None:
    try:
        check_implementation(code, "environment")
    except UsageError as error:
        if isinstance(code, Policy) or inspect.iscoroutinefunction(code) or is_vector_class(code):
            raise
        raise UsageError(f"{error} If it is a factory, give its arguments as args=.") from None
