"""Policies: actors that are written as a function from an observation to an action."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, overload

from trialyard._base.errors import UsageError, whole_number
from trialyard._base.extras import require
from trialyard._base.threads import call_in_thread
from trialyard._base.tracebacks import calls_user_code
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.batching import Batcher
from trialyard._sessions.seat_driver import SeatDriver
from trialyard._sessions.vector.batch import Indexes
from trialyard._sessions.vector.vector_step import is_vector_class

P = ParamSpec("P")
R = TypeVar("R")
_PolicyFunction = Callable[[Any, Any], Any]

# The arguments of each kind of policy.
_SINGLE = "observation", "session"
_BATCHED = "observations", "sessions"
_VECTOR = "observations", "batch"


class Policy(Generic[P, R]):
    """An actor made by `@policy`. Calling it calls the function, so it is easy to test."""

    def __init__(
        self,
        function: Callable[P, R],
        on_end: Callable[..., Any] | None,
        batch: int | None = None,
        vector: bool = False,
    ) -> None:
        if vector and (on_end or batch is not None):
            extra = "on_end" if on_end else "batch"
            raise UsageError(f"A policy takes vector=True or {extra}=, not both.")
        functools.update_wrapper(self, function)
        self._function = function
        self._batcher = None if batch is None else Batcher(whole_number(batch, "batch", 1))
        self._indexes = Indexes() if vector else None
        names = _VECTOR if vector else _BATCHED if self._batcher else _SINGLE
        self._decide, self._takes_sessions = _with_two_arguments(function, *names)
        self._on_end = on_end and _with_two_arguments(on_end, *_SINGLE)[0]

    @calls_user_code
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def _decider(self, session: ActorSession, blocking: bool) -> _PolicyFunction:
        return _in_thread(self._decide, session) if blocking else self._decide

    @calls_user_code
    async def _play(self, session: ActorSession, blocking: bool = False) -> None:
        """Play one seat, unless this is a vector policy."""
        decide, on_end, driver = self._decider(session, blocking), self._on_end, SeatDriver(session)
        if blocking and on_end:
            on_end = _in_thread(on_end, session)
        if self._batcher:
            # A function that can fetch weights must not be handed the trials of two orchestrators.
            group = blocking, self._takes_sessions and session._init.orchestrator
            await self._batcher.play(driver, decide, group)
        else:
            action_type = None  # asking a protobuf message for `__await__` is slow, so ask once
            session.start()
            async for event in session.all_events():
                driver.receive(event)
                if driver.due is not None:
                    answer = decide(driver.due.observation, session)
                    if type(answer) is not action_type:
                        if hasattr(answer, "__await__"):
                            answer = await answer
                        else:
                            action_type = type(answer)
                    driver.submit(answer)
        if on_end and driver.latest and session._inbox.is_ending:
            finished = on_end(driver.latest.observation, session)
            if hasattr(finished, "__await__"):
                await finished


@overload
def policy(
    function: Callable[P, R],
    *,
    on_end: Callable[..., Any] | None = None,
    batch: int | None = None,
    vector: bool = False,
) -> Policy[P, R]: ...
@overload
def policy(
    *, on_end: Callable[..., Any] | None = None, batch: int | None = None, vector: bool = False
) -> Callable[[Callable[P, R]], Policy[P, R]]: ...
def policy(
    function: Callable[P, R] | None = None,
    *,
    on_end: Callable[..., Any] | None = None,
    batch: int | None = None,
    vector: bool = False,
) -> Policy[P, R] | Callable[[Callable[P, R]], Policy[P, R]]:
    """Make an actor of `function(observation)` or `function(observation, session)`, sync or async.

    It returns an action, or `(action, info)` with `info` a dict. `on_end`, of the same form, gets
    the last observation, unless the trial ends hard.

    With `batch`, it is `function(observations)` or `function(observations, sessions)`. It gets up
    to so many of those that wait, across trials, and returns a list with an answer for each.

    With `vector`, it is `function(observations)` or `function(observations, batch)`. It gets arrays
    with a row for each seat that must act, and returns actions or `(actions, info)` as arrays too.
    """
    if function is None:
        return lambda function: Policy(function, on_end, batch, vector)
    return Policy(function, on_end, batch, vector)


@calls_user_code
def _with_two_arguments(
    function: Callable[..., Any], seen: str, name: str
) -> tuple[_PolicyFunction, bool]:
    """Adapt a function to take the two arguments of these names, and say if it uses the second."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # some built-ins do not tell
        return lambda observation, session: function(observation), False
    except TypeError:
        raise UsageError(f"A policy is a function, not {function!r}.") from None
    session = signature.parameters.get(name)
    if session and session.kind is not session.POSITIONAL_ONLY and _takes(signature, 1, name):
        return lambda observation, session: function(observation, **{name: session}), True
    if _takes(signature, 1):
        return lambda observation, session: function(observation), False
    if _takes(signature, 2):
        return function, True
    raise UsageError(f"{_name(function)} must take ({seen}) or ({seen}, {name}).")


@calls_user_code
def _in_thread(function: _PolicyFunction, session: ActorSession) -> _PolicyFunction:
    """Wrap the function to run on a thread, which counts against this session's implementation."""
    owner, limits = session._init.implementation, session._init.limits

    async def call(observation: Any, session: Any) -> Any:
        answer = await call_in_thread(owner, limits, function, observation, session)
        return await answer if hasattr(answer, "__await__") else answer

    return call


def _takes(signature: inspect.Signature, count: int, *keywords: str) -> bool:
    try:
        signature.bind(*range(count), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def _name(function: object) -> str:
    return str(getattr(function, "__qualname__", function))


def check_implementation(candidate: object, kind: str) -> None:
    """Raise `UsageError` unless this can be run as an "actor" or an "environment"."""
    if isinstance(candidate, Policy):
        if kind != "actor":
            raise UsageError(f"{_name(candidate)} is a policy, so it can only be an actor.")
        return
    if kind == "environment" and is_vector_class(candidate):
        _check_vector_class(candidate)
        return
    form = "Write `async def NAME(session)`"
    advice = f"{form}, or add @trialyard.policy." if kind == "actor" else f"{form}."
    if kind == "environment" and inspect.isclass(candidate):
        advice = f"{form}, or give the class `reset(rows, seeds)` and `step(actions)`."
    if not callable(candidate) or inspect.isclass(candidate):
        raise UsageError(f"{_name(candidate)} is not a function. {advice}")
    # A lambda may return the coroutine of another function, which only a call would show.
    inner = inspect.unwrap(candidate)
    plain = inspect.isfunction(inner) and inner.__name__ != "<lambda>"
    if plain and not any(map(inspect.iscoroutinefunction, (candidate, inner))):
        raise UsageError(f"{_name(candidate)} is not an async function. {advice}")
    if not _takes(inspect.signature(candidate, follow_wrapped=False), 1):
        raise UsageError(f"{_name(candidate)} must take one argument, the session. {advice}")


def _check_vector_class(kind: Any) -> None:
    require("gym", "numpy")
    if not _takes(inspect.signature(kind), 2):
        raise UsageError(f"The vector class {_name(kind)} must be built from (size, config).")
    for method in ("reset", "step"):
        if inspect.iscoroutinefunction(getattr(kind, method)):
            raise UsageError(f"{_name(kind)}.{method} must be a plain function, not an async one.")
