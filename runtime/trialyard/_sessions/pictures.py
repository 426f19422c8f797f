"""Draws an environment's pictures, when someone looks or they are recorded."""

import asyncio
import inspect
import re
from collections.abc import Callable
from functools import lru_cache
from time import monotonic
from types import FunctionType, MethodType
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.limits import Limits
from trialyard._base.tracebacks import fault_of
from trialyard._core.ticks import PNG, SVG, WHOLE_WORLD, Picture
from trialyard._sessions import png
from trialyard._sessions.ports import SessionInit, Uplink

_PAUSE_PER_SECOND_DRAWN = 4.0
"""A rate limit: a viewer gets at most about a fifth of the environment's time."""
_LONGEST_PAUSE = 1.0
_FRAME_SECONDS = 0.03
"""But a drawing that takes under half of this keeps up with 30 ticks a second."""
_MOST_BYTES_ON_THE_LOOP = 2**17
"""Encoding so few pixels, as in an Atari frame, costs about as much as handing them to a thread."""
_SVG_ROOT = re.compile(r"<svg(?=[\s>/])[^>]*")


class Renderer:
    """Calls one environment's drawing function, and sends the pictures to its trial.

    Pictures are keyed by seat. `WHOLE_WORLD` is the key of the owner's.
    """

    def __init__(self, init: SessionInit, uplink: Uplink, who: int, tick: int) -> None:
        self.tick = tick
        """The tick of the latest observations."""
        self._recording = init.record_pictures
        self._limits = init.limits
        self._uplink = uplink
        self._who = who
        self._next_draw_at: dict[str, float] = {}
        """For each seat that has asked for a picture, the earliest time to draw its next."""
        self._over = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._required: set[asyncio.Task[None]] = set()
        """The drawings that the trial waits for: recorded ones, and those of the last tick."""
        self._deferred: list[Callable[[], None]] = []

    def use(self, draw: Callable[..., Any], public: bool) -> None:
        if not callable(draw):
            raise UsageError(
                f"set_picture() takes a function that draws, not a {type(draw).__name__}: "
                "write set_picture(lambda: ...)."
            )
        self._draw, self._public = draw, public
        self._takes_seat, self._needs_seat = _seat_usage(draw)
        if self._needs_seat and not self._takes_seat:
            raise UsageError("set_picture() takes a function of no argument, or of a seat's name.")
        if self._recording and self.tick >= 0 and not self._over:
            self._draw_required(WHOLE_WORLD)

    def request(self, seat: str) -> None:
        """Draw this seat's picture as soon as its rate limit allows."""
        if self._recording and seat == WHOLE_WORLD:
            return  # the record's picture of this tick is on its way, and answers the request
        delay = self._next_draw_at.setdefault(seat, 0) - monotonic()
        asyncio.get_running_loop().call_later(delay, self._draw_requested, seat)

    def move_to(self, tick: int, last: bool) -> None:
        """Advance to a tick whose observations are about to go out, and draw what it requires."""
        self.tick, self._over = tick, last
        if self._recording or last:
            seats = {WHOLE_WORLD} if self._recording else set()
            for seat in seats.union(self._next_draw_at if last else ()):
                self._draw_required(seat)

    def defer(self, callback: Callable[[], None]) -> bool:
        """If a required picture is being drawn, call back after it, and return True."""
        if self._required:
            self._deferred.append(callback)
        return bool(self._required)

    async def finish(self) -> None:
        if self._required:
            await asyncio.wait(self._required)

    def close(self) -> None:
        self._over = True
        self._deferred.clear()
        for task in self._tasks:
            task.cancel()

    def _draw_requested(self, seat: str) -> None:
        if not self._over:
            self._begin(seat)

    def _draw_required(self, seat: str) -> None:
        task = self._begin(seat)
        self._required.add(task)
        task.add_done_callback(self._on_required_done)

    def _on_required_done(self, task: asyncio.Task[None]) -> None:
        self._required.remove(task)
        while self._deferred and not self._required:
            self._deferred.pop(0)()

    def _begin(self, seat: str) -> asyncio.Task[None]:
        """Call the function at once, before the world changes, and finish the picture in a task."""
        began = monotonic()
        drawn = self._call(seat)
        task = asyncio.create_task(self._deliver(seat, self.tick, drawn, began))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        if inspect.iscoroutine(drawn):  # the task may be cancelled before it starts
            task.add_done_callback(lambda _: drawn.close())
        return task

    def _call(self, seat: str) -> Any:
        try:
            if seat != WHOLE_WORLD and self._takes_seat:
                return _snapshot(self._draw(seat))
            if seat == WHOLE_WORLD or self._public:
                return _snapshot(self._draw(None) if self._needs_seat else self._draw())
        except Exception as error:
            return error
        return None

    async def _deliver(self, seat: str, tick: int, drawn: Any, began: float) -> None:
        picture, problem = None, ""
        deadline = asyncio.timeout(self._limits.draw_seconds.value)
        try:
            async with deadline:
                picture = await _finished(drawn, self._limits)
                if picture is None and self._public and self._takes_seat and seat != WHOLE_WORLD:
                    picture = await _finished(self._call(WHOLE_WORLD), self._limits)
        except Exception as error:
            fault = fault_of(error)
            problem = f"{fault.message}\n{fault.traceback}"
            if deadline.expired():
                problem = f"it took more than {self._limits.draw_seconds}."
            elif isinstance(error, UsageError):
                problem = str(error)
        if seat in self._next_draw_at:
            now = monotonic()
            self._next_draw_at[seat] = now + _pause_after(now - began)
        self._uplink.drawn(self._who, seat, tick, picture, problem)


def _pause_after(seconds_drawn: float) -> float:
    is_quick = seconds_drawn < _FRAME_SECONDS / 2
    longest = _FRAME_SECONDS - seconds_drawn if is_quick else _LONGEST_PAUSE
    return min(seconds_drawn * _PAUSE_PER_SECOND_DRAWN, longest)


def _seat_usage(draw: Callable[..., Any]) -> tuple[bool, bool]:
    """Return whether the function accepts a seat's name, and whether it requires an argument."""
    if isinstance(draw, MethodType) and isinstance(draw.__func__, FunctionType):
        return _method_usage(draw.__func__)
    return _usage(draw)


@lru_cache(64)
def _method_usage(function: Callable[..., Any]) -> tuple[bool, bool]:
    """Cache `_usage` for a method: every trial needs it, and it costs as much as a tick."""
    return _usage(MethodType(function, object()))


def _usage(draw: Callable[..., Any]) -> tuple[bool, bool]:
    try:
        signature = inspect.signature(draw)
    except TypeError:
        return False, True
    except ValueError:  # some built-in functions have no signature
        return False, False
    return _accepts(signature, "seat"), not _accepts(signature)


def _accepts(signature: inspect.Signature, *arguments: object) -> bool:
    try:
        signature.bind(*arguments)
    except TypeError:
        return False
    return True


def _snapshot(drawn: Any) -> Any:
    """Return a copy of what a function drew, as a `Picture` or as pixels."""
    if drawn is None or inspect.isawaitable(drawn):
        return drawn
    if isinstance(drawn, bytes | bytearray):
        if drawn.startswith(png.SIGNATURE):
            return Picture(PNG, bytes(drawn))
        drawn = drawn.decode(errors="replace")
    if isinstance(drawn, str) and (root := _SVG_ROOT.search(drawn)):
        if "xmlns=" not in root[0].replace(" ", ""):  # without it a browser shows nothing
            drawn = drawn.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"', 1)
        return Picture(SVG, drawn.strip().encode(errors="replace"))
    if (
        isinstance(drawn, list)
        or hasattr(drawn, "__array__")
        or hasattr(drawn, "__array_interface__")
    ):
        return png.pixels_of(drawn)
    raise UsageError(
        f"A picture is SVG text, PNG bytes or an RGB array, and this {type(drawn).__name__} is not."
    )


async def _finished(drawn: Any, limits: Limits) -> Picture | None:
    if isinstance(drawn, Exception):
        raise drawn
    if inspect.isawaitable(drawn):
        return await _finished(_snapshot(await drawn), limits)
    if drawn is None:
        return None
    picture = drawn
    if not isinstance(picture, Picture):
        is_quick = drawn.size <= _MOST_BYTES_ON_THE_LOOP
        data = png.encode_png(drawn) if is_quick else await asyncio.to_thread(png.encode_png, drawn)
        picture = Picture(PNG, data)
    for limit in (limits.picture_bytes, limits.message_bytes):
        if len(picture.data) > limit.value:
            raise UsageError(f"A picture may take {limit}. Draw it smaller.")
    return picture
