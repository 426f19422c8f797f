"""A web seat's picture, which keeps to the tick that the seat has been shown."""

import asyncio
from contextlib import suppress

from trialyard._core.ticks import Picture
from trialyard._engine.live_trial import LiveTrial
from trialyard._web.api.seats.briefing import expected_picture

_TICKS_DRAWN_UNASKED = 3
"""For so many ticks after a request, a page is taken to want the next picture too."""


class SeatPictures:
    """The pictures of one seat.

    An environment draws its world as it is, and while the pace holds a tick back, that is a tick
    ahead of the seat. Such a picture is kept until its tick opens.
    """

    def __init__(self, trial: LiveTrial, actor: str) -> None:
        self._trial = trial
        self._actor = actor
        self._drawn: dict[int, Picture | None] = {}  # by tick
        self._asked_at: int | None = None  # the tick that had opened at the last request
        self._moved = asyncio.Event()
        self._drawing_ahead: asyncio.Task[None] | None = None

    async def fetch(self, seconds: float) -> Picture | None:
        """Fetch it, after waiting up to `seconds` for another tick than the last time."""
        if seconds:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while self._asked_at == self._opened and not self._trial.is_over:
                        await self._moved.wait()
        self._asked_at = self._opened
        if self._is_held:
            self._draw_ahead()
        else:
            await self._draw()
        return self._drawn.get(self._latest_shown)

    async def state(self) -> str:
        """Find out whether it is "shown" or "withheld", or there is "none"."""
        trial = self._trial
        if trial.spec.briefing.picture != "unknown":
            return expected_picture(trial.spec)
        if await trial.picture(self._actor):
            return "shown"
        return "withheld" if await trial.picture() else "none"

    def on_progress(self) -> None:
        """Call this when a tick has opened or closed."""
        self._moved.set()
        self._moved.clear()
        asked_at = self._asked_at
        if (
            self._is_held
            and asked_at is not None
            and self._opened < asked_at + _TICKS_DRAWN_UNASKED
        ):
            self._draw_ahead()

    @property
    def _is_held(self) -> bool:
        """The first tick's picture gives no outcome away, and is shown before the clock starts."""
        tick = self._trial.open_tick
        return tick.number > 0 and not tick.opened_at

    @property
    def _opened(self) -> int:
        return self._trial.open_tick.number - self._is_held

    @property
    def _latest_shown(self) -> int:
        return max((tick for tick in self._drawn if tick <= self._opened), default=-1)

    def _draw_ahead(self) -> None:
        if not self._drawing_ahead or self._drawing_ahead.done():
            self._drawing_ahead = asyncio.create_task(self._draw())

    async def _draw(self) -> None:
        picture = await self._trial.picture(self._actor)
        self._drawn[self._trial.open_tick.number] = picture  # it may be later than was asked for
        shown = self._latest_shown
        self._drawn = {tick: each for tick, each in self._drawn.items() if tick >= shown}
