"""What every route works on: a runner, and the loop that it lives on."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

from trialyard._base import background
from trialyard._engine.engine import Engine
from trialyard._run.runner import Runner

P = ParamSpec("P")
T = TypeVar("T")


class Backend:
    """A `Runner` and its loop. Touch `engine`, and anything that it holds, only inside `call`.

    An open runner is used on the current loop, and its owner closes it. Any other is opened on
    the background loop when first needed: an ASGI app may get no lifespan, and a new loop for
    each request.
    """

    def __init__(self, runner: Runner) -> None:
        self.settings = runner.settings
        self.store = runner.store and runner.store.absolute()
        self.on_close: list[Callable[[], None]] = []
        """Called on the engine's loop, before its trials are stopped."""
        self._runner = runner
        self._owns_runner = not runner.is_open
        self._loop = asyncio.get_running_loop() if runner.is_open else None

    @property
    def runner(self) -> Runner:
        if self._owns_runner and not self._runner.is_open:
            self._loop = asyncio.get_running_loop()
            self._runner.open()
        return self._runner

    @property
    def engine(self) -> Engine:
        return self.runner.engine

    @property
    def has_engine(self) -> bool:
        return self._runner.is_open

    def call(
        self, work: Callable[P, Coroutine[Any, Any, T]], *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]:
        """Run `work` on the engine's loop."""
        if asyncio.get_running_loop() is self._loop or background.is_current():
            return work(*args, **kwargs)
        if self._loop:
            running = asyncio.run_coroutine_threadsafe(work(*args, **kwargs), self._loop)
        else:
            running = background.submit(work(*args, **kwargs))
        return asyncio.wrap_future(running)

    def call_soon(self, work: Callable[[], object]) -> None:
        """Schedule `work` on the engine's loop without awaiting it, as a cancelled caller must."""
        if self._loop is None or asyncio.get_running_loop() is self._loop:
            work()
        else:
            self._loop.call_soon_threadsafe(work)

    async def close(self) -> None:
        """End the episodes, and close a runner that it opened. A later call starts afresh."""
        if self.has_engine:
            await self.call(self._close)

    async def _close(self) -> None:
        for release in self.on_close:
            release()
        if self._owns_runner:
            await self._runner.close("The server is stopping.")
