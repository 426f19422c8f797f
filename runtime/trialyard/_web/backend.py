"""What every route works on: a planner, an engine, and the loop that the engine lives on."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from trialyard._base import background
from trialyard._engine.engine import Engine
from trialyard._engine.stopping import STOP_GRACE_SECONDS
from trialyard._run.planner import Planner

P = ParamSpec("P")
T = TypeVar("T")


class Backend:
    """Touch `engine`, and anything that it holds, only inside `call`.

    Given an engine, it works on the current loop, and the engine's owner closes it. Otherwise it
    starts one on the background loop when first needed: an ASGI app may get no lifespan, and a
    new loop for each request.
    """

    def __init__(
        self, planner: Planner, engine: Engine | None = None, *, store: Path | None = None
    ) -> None:
        self.planner = planner
        self.settings = planner.settings
        self.store = engine.recorder.path if engine and engine.recorder else store
        self.on_close: list[Callable[[], None]] = []
        """Called on the engine's loop, before its trials are stopped."""
        self._engine = engine
        self._owns_engine = engine is None
        self._loop = asyncio.get_running_loop() if engine else None

    @property
    def engine(self) -> Engine:
        if self._engine is None:
            self._engine, self._loop = (
                Engine(self.settings, store=self.store),
                asyncio.get_running_loop(),
            )
        return self._engine

    @property
    def has_engine(self) -> bool:
        return self._engine is not None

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
        """For cleaning up, where the caller may be cancelled before it could await anything."""
        if self._loop is None or asyncio.get_running_loop() is self._loop:
            work()
        else:
            self._loop.call_soon_threadsafe(work)

    async def close(self) -> None:
        """End the episodes, and an engine of its own. A later call starts afresh."""
        if self._engine:
            await self.call(self._close)

    async def _close(self) -> None:
        for release in self.on_close:
            release()
        if self._owns_engine and (engine := self._engine):
            self._engine = None
            await engine.close("The server is stopping.", STOP_GRACE_SECONDS)
