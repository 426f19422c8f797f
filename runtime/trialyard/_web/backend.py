"""What every route works on: a planner, a yard, and the loop that the yard lives on."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from trialyard._orchestrator import background
from trialyard._orchestrator.plans import Planner
from trialyard._orchestrator.runs import STOP_GRACE_SECONDS
from trialyard._orchestrator.yard import Yard

P = ParamSpec("P")
T = TypeVar("T")


class Backend:
    """Touch `yard`, and anything that it holds, only inside `call`.

    Given a yard, it works on the current loop, and whoever made the yard closes it. Otherwise it
    starts one on the background loop when first needed: an ASGI app may get no lifespan, and a
    new loop for each request.
    """

    def __init__(
        self, planner: Planner, yard: Yard | None = None, *, store: Path | None = None
    ) -> None:
        self.planner = planner
        self.store = yard.recorder.path if yard and yard.recorder else store
        self.on_close: list[Callable[[], None]] = []
        """Called on the yard's loop, before its trials are stopped."""
        self._yard = yard
        self._owns_yard = yard is None
        self._loop = asyncio.get_running_loop() if yard else None

    @property
    def yard(self) -> Yard:
        if self._yard is None:
            self._yard, self._loop = Yard(store=self.store), asyncio.get_running_loop()
        return self._yard

    @property
    def has_yard(self) -> bool:
        return self._yard is not None

    def call(
        self, work: Callable[P, Coroutine[Any, Any, T]], *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]:
        """Run `work` on the yard's loop."""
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
        """End the episodes, and a yard of its own. A later call starts afresh."""
        if self._yard:
            await self.call(self._close)

    async def _close(self) -> None:
        for release in self.on_close:
            release()
        if self._owns_yard and (yard := self._yard):
            self._yard = None
            await yard.close("The server is stopping.", STOP_GRACE_SECONDS)
