"""One trial in the hands of its owner, here or at another orchestrator."""

import asyncio
from collections.abc import Generator, Iterable
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._core.ticks import Picture
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.stopping import Started
from trialyard._run.steerers import LocalSteerer, RemoteSteerer, steerer_of
from trialyard._sessions.signals import Signals
from trialyard._store.results import TrialResult


class Trial:
    """A trial under way. Awaiting it gives its `TrialResult`.

    Its methods give JSON data, shaped as in `trialyard trials show --json`.
    """

    def __init__(self, started: Started) -> None:
        self._started = started

    def __repr__(self) -> str:
        return f"Trial(id={self.id!r}, seed={self.seed})"

    @property
    def id(self) -> str:
        return self._started.id

    @property
    def seed(self) -> int:
        return self._started.seed

    def __await__(self) -> Generator[Any, None, TrialResult]:
        return asyncio.shield(self._started.ended).__await__()

    def stop(self, *, hard: bool = False) -> None:
        """End it after the next set of actions, or with `hard` at once."""
        self._started.stop("The trial's owner stopped it.", hard=hard)

    async def signal(
        self, signals: Signals, *, to: Iterable[str] | None = None, wait: bool = True
    ) -> dict[str, Any] | None:
        """Send a text, a `Signal` or a list of them, to all actors or to those named.

        Gives the reaction: `tick`, `signals`, `actions` and `rewards`. Gives None if that has to
        wait for a seat, and with `wait=False`.
        """
        _, reaction = await self._steerer.signal(signals, to, wait)
        return reaction

    async def tick(
        self, signals: Signals = (), *, to: Iterable[str] | None = None
    ) -> dict[str, Any]:
        """Open one tick without waiting for the pace. Gives its history item once it is over."""
        return await self._steerer.tick(signals, to)

    async def set_pace(self, tick_interval: float | str | None) -> None:
        """Seconds or "manual". None and 0 mean as fast as possible."""
        await self._steerer.set_pace(tick_interval)

    async def state(self) -> Any:
        """What the environment last gave to `set_state`."""
        return await self._steerer.state()

    async def reactions(self) -> list[dict[str, Any]]:
        """The latest reactions, the oldest first. `TrialResult.reactions` has them all."""
        return await self._steerer.reactions()

    async def diagnostics(self) -> dict[str, dict[str, Any]]:
        """How each participant is doing, by name."""
        return await self._steerer.diagnostics()

    async def seat_tokens(self) -> dict[str, str]:
        """By the name of each `cogment://client` seat, a token that opens it and nothing else."""
        return await self._steerer.seat_tokens()

    async def sources(self) -> list[dict[str, Any]]:
        """The health of each source."""
        return await self._steerer.sources()

    async def refresh_sources(self, name: str | None = None) -> list[dict[str, Any]]:
        """Read one source, or all, now. Gives the health of each."""
        return await self._steerer.refresh_sources(name)

    async def picture(self, seat: str | None = None) -> Picture | None:
        """The whole world, or what a seat may see of it. After the end, the last that was drawn."""
        if not isinstance(self._started, LiveTrial):
            raise UsageError("This trial runs elsewhere. See its picture on that web page.")
        return await self._started.picture(seat)

    @property
    def _steerer(self) -> LocalSteerer | RemoteSteerer:
        return steerer_of(self._started)
