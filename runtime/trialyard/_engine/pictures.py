"""The cache of a live trial's pictures."""

import asyncio
from collections.abc import Callable
from time import monotonic

from trialyard._base.errors import UsageError, suggest
from trialyard._base.limits import Limits
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import WHOLE_WORLD, Picture

_SECONDS_IN_TRANSIT = 2


class PictureCache:
    """The latest picture of the world and of each seat, with the requests that are pending."""

    def __init__(self, spec: TrialSpec, limits: Limits) -> None:
        self._limits = limits
        self._seats = tuple(actor.name for actor in spec.actors)
        self._is_public = spec.public_picture or spec.briefing.picture == "public"
        self._has_one_picture = bool(spec.environment.adapter)
        self._recorded_bytes = 0
        self._latest: dict[str, tuple[int, Picture | None]] = {}
        self._pending: dict[str, tuple[asyncio.Future[None], float]] = {}

    async def shown_to(
        self, seat: str | None, tick: int, ask: Callable[[str], bool]
    ) -> Picture | None:
        """Return a picture of `tick` or later if one comes in time, or else the latest.

        `ask` requests one from the environment, and returns whether an answer will come.
        """
        key = self._key(seat)
        if key == WHOLE_WORLD or not self._is_public:
            return await self._fetch(key, tick, ask)
        own = None if self._has_one_picture else await self._fetch(key, tick, ask)
        return own or await self._fetch(WHOLE_WORLD, tick, ask)

    async def _fetch(self, key: str, tick: int, ask: Callable[[str], bool]) -> Picture | None:
        deadline = monotonic() + self._limits.draw_seconds.value + _SECONDS_IN_TRANSIT
        while self._latest.get(key, (-1, None))[0] < tick and (now := monotonic()) < deadline:
            # Viewers share one request.
            if key not in self._pending or self._pending[key][1] <= now:
                self._pending[key] = asyncio.get_running_loop().create_future(), deadline
                if not ask(key):
                    del self._pending[key]
                    break
            if key in self._pending:
                await asyncio.wait([self._pending[key][0]], timeout=deadline - now)
        return self._latest.get(key, (-1, None))[1]

    def admits(self, picture: Picture) -> bool:
        """Count a picture towards those that may be recorded for the page's sake."""
        self._recorded_bytes += len(picture.data)
        return self._recorded_bytes <= self._limits.watched_picture_bytes.value

    def add(self, seat: str, tick: int, picture: Picture | None) -> None:
        if seat != WHOLE_WORLD and seat not in self._seats:
            return
        if tick >= self._latest.get(seat, (-1, None))[0]:
            self._latest[seat] = tick, picture
        if seat in self._pending:
            self._pending.pop(seat)[0].set_result(None)

    def close(self) -> None:
        """Wake those who wait for a picture, because the trial has ended."""
        while self._pending:
            self._pending.popitem()[1][0].set_result(None)

    def _key(self, seat: str | None) -> str:
        if seat is not None and seat not in self._seats:
            raise UsageError(f'No actor is named "{seat}". {suggest(seat, self._seats)}')
        return seat or WHOLE_WORLD
