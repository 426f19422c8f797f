"""The latest pictures of one trial, and those who wait for the next."""

import asyncio
from collections.abc import Callable
from time import monotonic

from trialyard._base.errors import UsageError, suggest
from trialyard._base.limits import Limits
from trialyard._core.ticks import WHOLE_WORLD, Picture

_SECONDS_IN_TRANSIT = 2


class PictureCache:
    def __init__(self, seats: tuple[str, ...], limits: Limits) -> None:
        self._limits = limits
        self._seats = seats
        self._latest: dict[str, tuple[int, Picture | None]] = {}
        self._asked: dict[str, tuple[asyncio.Future[None], float]] = {}

    async def fetch(
        self, seat: str | None, tick: int, ask: Callable[[str], bool]
    ) -> Picture | None:
        """That of `tick` or later, if it comes in time. `ask` says whether an answer will come."""
        key, deadline = (
            self._key(seat),
            monotonic() + self._limits.draw_seconds.value + _SECONDS_IN_TRANSIT,
        )
        while self._latest.get(key, (-1, None))[0] < tick and (now := monotonic()) < deadline:
            if key not in self._asked or self._asked[key][1] <= now:  # viewers share one request
                self._asked[key] = asyncio.get_running_loop().create_future(), deadline
                if not ask(key):
                    del self._asked[key]
                    break
            if key in self._asked:
                await asyncio.wait([self._asked[key][0]], timeout=deadline - now)
        return self._latest.get(key, (-1, None))[1]

    def add(self, seat: str, tick: int, picture: Picture | None) -> None:
        if seat != WHOLE_WORLD and seat not in self._seats:
            return
        if tick >= self._latest.get(seat, (-1, None))[0]:
            self._latest[seat] = tick, picture
        if seat in self._asked:
            self._asked.pop(seat)[0].set_result(None)

    def expect_no_more(self) -> None:
        while self._asked:
            self._asked.popitem()[1][0].set_result(None)

    def _key(self, seat: str | None) -> str:
        if seat is not None and seat not in self._seats:
            raise UsageError(f'No actor is named "{seat}". {suggest(seat, self._seats)}')
        return seat or WHOLE_WORLD
