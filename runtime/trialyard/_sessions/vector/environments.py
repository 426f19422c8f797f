"""The environment of a vector: `Rows` once it is built, and what the engine awaits around that."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from trialyard._base.faults import KnownFault
from trialyard._base.tracebacks import fault_of
from trialyard._sessions.vector.calls import Caller
from trialyard._sessions.vector.steps import CheckedStep, Orders
from trialyard._spaces.rows.arrays import Array

log = logging.getLogger("trialyard")

SECONDS_TO_BUILD = 600.0  # a deadline that suits a step may not suit building every row


class Rows(Protocol):
    """A built environment of many rows. Its calls block, and one that raises ends its use."""

    def reset(self, rows: Array, seeds: Array) -> CheckedStep:
        """Start a trial in each of these rows, unless its seed is `NO_TRIAL`, and describe them."""

    def step(self, orders: Orders) -> CheckedStep: ...

    def close(self) -> None: ...

    def interrupt(self) -> None:
        """End a call that nobody waits for any more. It is called from another thread."""


class VectorEnvironment(Protocol):
    """The methods of `Rows`, wherever those are. After a `KnownFault`, every row needs a reset."""

    async def reset(self, rows: Array, seeds: Array) -> CheckedStep: ...

    async def step(self, orders: Orders) -> CheckedStep: ...

    async def close(self) -> None: ...


class LocalEnvironment:
    """Builds `Rows` in this process when they are first needed, and anew after each failure."""

    def __init__(self, build: Callable[[], Rows], caller: Caller, name: str) -> None:
        self._build = build
        self._caller = caller
        self._name = name
        self._rows: Rows | None = None

    @property
    def is_built(self) -> bool:
        return self._rows is not None

    async def reset(self, rows: Array, seeds: Array) -> CheckedStep:
        if self._rows is None:
            self._rows = await self._call(self._build, least=SECONDS_TO_BUILD)
        step: CheckedStep = await self._call(self._rows.reset, rows, seeds)
        return step

    async def step(self, orders: Orders) -> CheckedStep:
        assert self._rows is not None
        step: CheckedStep = await self._call(self._rows.step, orders)
        return step

    async def close(self, *, is_stuck: bool = False) -> None:
        rows, self._rows = self._rows, None
        if rows and is_stuck:
            rows.interrupt()
        await self._caller.finish(partial(self._close, rows) if rows else None, wait=not is_stuck)

    async def _call(self, method: Callable[..., Any], *arguments: Any, least: float = 0) -> Any:
        try:
            return await self._caller.call(method, *arguments, least=least)
        except KnownFault as error:
            await self.close(is_stuck=error.fault.kind == "timeout")
            raise
        except (asyncio.CancelledError, KeyboardInterrupt):
            await self.close(is_stuck=True)
            raise

    def _close(self, rows: Rows) -> None:
        try:
            rows.close()
        except Exception as error:
            log.warning("Closing %s failed: %s", self._name, fault_of(error).message)
