"""`Trial`, the handle of one trial under way, wherever it plays."""

import asyncio
from collections.abc import Generator, Iterable
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._core.ticks import Picture
from trialyard._sessions.signals import SignalsLike
from trialyard._store.results import TrialResult

JsonObject = dict[str, Any]

STOPPED_BY_OWNER = "The trial's owner stopped it."


class Trial:
    """A trial under way. Awaiting it gives its `TrialResult`.

    Its methods give JSON data, shaped as in `trialyard trials show --json`.
    """

    _id: str
    _seed: int

    def __repr__(self) -> str:
        return f"Trial(id={self.id!r}, seed={self.seed})"

    @property
    def id(self) -> str:
        return self._id

    @property
    def seed(self) -> int:
        return self._seed

    def __await__(self) -> Generator[Any, None, TrialResult]:
        raise NotImplementedError

    def stop(self, *, hard: bool = False) -> None:
        """End it after the next set of actions, or with `hard` at once."""
        raise NotImplementedError

    async def signal(
        self, signals: SignalsLike, *, to: Iterable[str] | None = None, wait: bool = True
    ) -> JsonObject | None:
        """Send a text, a `Signal` or a list of them, to all actors or to those named.

        Gives the reaction: `tick`, `signals`, `actions` and `rewards`. Gives None if that has to
        wait for a seat, and with `wait=False`.
        """
        raise _unsteerable()

    async def tick(
        self, signals: SignalsLike = (), *, to: Iterable[str] | None = None
    ) -> JsonObject:
        """Open one tick without waiting for the pace. Gives its history item once it is over."""
        raise _unsteerable()

    async def set_pace(self, tick_interval: float | str | None) -> None:
        """Change the pace to seconds or "manual". None and 0 mean as fast as possible."""
        raise _unsteerable()

    async def state(self) -> Any:
        """What the environment last gave to `set_state`."""
        raise _unsteerable()

    async def reactions(self) -> list[JsonObject]:
        """The latest reactions, the oldest first. `TrialResult.reactions` has them all."""
        raise _unsteerable()

    async def diagnostics(self) -> dict[str, JsonObject]:
        """How each participant is doing, by name."""
        raise _unsteerable()

    async def seat_tokens(self) -> dict[str, str]:
        """By the name of each `cogment://client` seat, a token that opens it and nothing else."""
        raise _unsteerable()

    async def sources(self) -> list[JsonObject]:
        """The health of each source."""
        raise _unsteerable()

    async def refresh_sources(self, name: str | None = None) -> list[JsonObject]:
        """Read one source, or all, now. Gives the health of each."""
        raise _unsteerable()

    async def picture(self, seat: str | None = None) -> Picture | None:
        """The whole world, or what a seat may see of it. After the end, the last that was drawn."""
        raise UsageError("This trial runs elsewhere. See its picture on that web page.")


class TrialHandle(Trial):
    """A `Trial` with the few members that the package needs and users do not.

    Each executor has a subclass. The one for workers leaves the steering methods as they are.
    """

    ended: asyncio.Future[TrialResult]

    @property
    def is_pending(self) -> bool:
        """True if it is known to be waiting for participants, so that a soft stop would hang."""
        return False

    def __await__(self) -> Generator[Any, None, TrialResult]:
        return asyncio.shield(self.ended).__await__()

    def stop(self, reason: str = STOPPED_BY_OWNER, *, hard: bool = False) -> None:
        raise NotImplementedError

    async def signal(
        self, signals: SignalsLike, *, to: Iterable[str] | None = None, wait: bool = True
    ) -> JsonObject | None:
        _, reaction = await self.send_signals(signals, to, wait)
        return reaction

    async def send_signals(
        self, signals: SignalsLike, to: Iterable[str] | None, wait: bool
    ) -> tuple[int, JsonObject | None]:
        """As `signal`, but gives the number of the tick that carries them too."""
        raise _unsteerable()


def _unsteerable() -> UsageError:
    return UsageError("A trial on a worker cannot be steered. Start it without workers.")
