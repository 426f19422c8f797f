"""Rollouts for a learner that has no event loop of its own."""

import asyncio
import os
import weakref
from collections.abc import AsyncGenerator, Coroutine, Iterator, Mapping
from contextlib import AsyncExitStack, aclosing
from typing import Any, Self, TypeVar

from trialyard._base import background
from trialyard._base.errors import UsageError
from trialyard._engine.vector.rollout import Rollout
from trialyard._run.options import Code, Keywords, TrialOptions, arguments
from trialyard._run.runner import Runner

T = TypeVar("T")


def rollouts(
    scenario: str | None = None,
    *,
    vector: int,
    ticks: int,
    seed: int | None = None,
    max_ticks: int | None = None,
    settings: Mapping[str, Any] | None = None,
    environment: Code | None = None,
    actors: Mapping[str, Code] | None = None,
    coaches: Mapping[str, Code] | None = None,
    args: Mapping[str, Any] | None = None,
    project: str | os.PathLike[str] | None = None,
    store: str | os.PathLike[str] | None = None,
    record: bool = True,
    workers: int | None = None,
    ray: bool | str | None = None,
) -> "RolloutStream":
    """Return an iterator of rollouts, each of which plays when it is asked for. Close it after use.

    The arguments are those of `Orchestrator` and its `rollouts`. As with `run`, implementations run
    on a background thread.
    """
    return RolloutStream(arguments(locals()))


class RolloutStream(Iterator[Rollout]):
    """An endless iterator of rollouts, and a context manager that closes it.

    It is also closed when nothing refers to it any more, at exit, and by an error or Ctrl-C.
    """

    def __init__(self, keywords: Keywords) -> None:
        self._runner, stack = Runner.take(keywords), AsyncExitStack()
        options = TrialOptions.take(keywords)

        async def open_stream() -> AsyncGenerator[Rollout, None]:
            await stack.enter_async_context(self._runner)
            stream = self._runner.rollouts(options, **keywords)
            return await stack.enter_async_context(aclosing(stream))

        self._closer = weakref.finalize(self, _close, stack, os.getpid())
        self._stream = self._wait_for(open_stream())

    def __next__(self) -> Rollout:
        async def following() -> Rollout | None:
            return await anext(self._stream, None)

        rollout = self._wait_for(following()) if self._closer.alive else None
        if rollout is None:
            raise StopIteration
        return rollout

    def publish(self, name: str, data: Any) -> int:
        """Keep a new version of a model for `batch.fetch`, and return its number, from 1."""
        if not self._closer.alive:
            raise UsageError("These rollouts are closed, so nothing can be published to them.")
        return background.submit(self._runner.publish(name, data)).result()

    def close(self) -> None:
        """Stop the trials under way, and return once they are recorded."""
        self._closer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return background.wait_or_cancel(work)
        except BaseException:
            self.close()
            raise


def _close(stack: AsyncExitStack, process: int) -> None:
    if process != os.getpid():
        return
    if background.is_current():  # the garbage collector may run on any thread
        asyncio.ensure_future(stack.aclose())  # noqa: RUF006
    else:
        background.sleep_until_done(background.submit(stack.aclose()))
