"""An environment instance on its thread, and the caller who may own it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent import futures
from dataclasses import replace
from typing import Any

from trialyard._base.faults import KnownFault
from trialyard._base.limits import Limits
from trialyard._base.secrets.redaction import redact
from trialyard._base.settings import Settings
from trialyard._base.threads import CallThread, ResultCallback, check_room
from trialyard._hosted.building import build
from trialyard._hosted.games import Game, Outline, Recipe, Wanted
from trialyard._hosted.libraries import is_remote

log = logging.getLogger("trialyard")


class _InstanceThread:
    """A thread that runs one or more instances, and ends when the last has left."""

    def __init__(self, target: str, limits: Limits) -> None:
        check_room(target, limits)
        self.calls = CallThread(target)
        self.instances = 0
        self._target = target
        self._may_be_stuck = False

    def leave(self, sound: bool) -> None:
        self.instances -= 1
        self._may_be_stuck |= not sound
        if self.instances:
            return
        if self._may_be_stuck:
            self.calls.abandon(self._target)
        else:
            self.calls.stop()


_pinned_threads: dict[str, _InstanceThread] = {}
"""By target, the thread of a class that needs just one. It lasts as long as the process."""


class InstanceOwner:
    """A caller whose instances are built for it, and never lent to anyone else.

    A `pinned` owner keeps its instances until `close`. Those of any other are evicted, between its
    trials, when the pool needs room.
    """

    def __init__(self, *, pinned: bool) -> None:
        self.pinned = pinned
        self.is_closed = False
        self.lost_state = False
        """Set when it gets a new instance in place of one it had, until the caller is told."""
        self.found_no_room = False
        """Whether its latest trial failed because a remote server was full."""
        self.playing = asyncio.Lock()
        """Held while a trial has its instance, which may be a moment past that trial's end."""
        self.has_played: set[Recipe] = set()
        self.on_close: set[Callable[[InstanceOwner], None]] = set()
        """For each pool that has lent to it, what closes its instances there."""

    @property
    def has_borrowed(self) -> bool:
        return bool(self.on_close)

    def close(self) -> None:
        """Start closing its instances. One that a trial still has is closed when it comes back."""
        self.is_closed = True
        for close_owned in self.on_close:
            close_owned(self)


class Instance:
    """A `Game` that is built, called and closed on one thread, apart from its async methods."""

    def __init__(self, recipe: Recipe, settings: Settings) -> None:
        self._settings = settings
        self.recipe = recipe
        self.sound = True
        """Whether it can be used again: False during a call, or after a failed or abandoned one."""
        self.is_new = True
        """False once it may hold state from a reset or a step."""
        self.owner: InstanceOwner | None = None
        self._game: Game | None = None
        self._thread: _InstanceThread | None = None
        if is_remote(recipe):
            self._game = build(recipe, settings)
            return
        if not recipe.isolation:
            self._thread = _pinned_threads.get(recipe.target)
        self._thread = self._thread or _InstanceThread(recipe.target, settings.limits)
        self._thread.instances += 1

    def outline(self) -> Outline:
        """Build the instance and describe it. This blocks."""
        thread, target = self._thread, self.recipe.target
        if thread is None:
            return self._built().outline()
        outline: Outline = thread.calls.submit(lambda: self._built().outline()).result()
        if outline.one_thread and not self.recipe.isolation and target not in _pinned_threads:
            _pinned_threads[target] = thread
            thread.instances += 1
        return replace(outline, check_action=self._built().check_action)

    async def call(self, name: str, *arguments: Any) -> Any:
        self.sound = False
        thread = self._thread
        game = self._game or await thread.calls.call(self._built)  # type: ignore[union-attr]
        method = getattr(game, name)
        if thread is None or name in game.on_loop:
            result = await method(*arguments)
        else:
            result = await thread.calls.call(method, *arguments)
        self.sound = True
        return result

    @property
    def steps_on_thread(self) -> bool:
        return bool(self._thread and self._game and "step" not in self._game.on_loop)

    def post_step(self, actions: dict[str, Any], reply: ResultCallback) -> None:
        """Queue a step without awaiting it. Whoever gets the reply must set `sound` again."""
        thread, game = self._thread, self._game
        assert thread and game
        self.sound = False
        thread.calls.post(game.step, (actions, False), reply)

    @property
    def was_restarted(self) -> bool:
        return bool(self._game and self._game.was_restarted)

    async def reset(self, wanted: Wanted, *arguments: Any) -> Any:
        self.sound = False
        game = self._game or await self._thread.calls.call(self._built)  # type: ignore[union-attr]
        game.wanted = wanted
        return await self.call("reset", *arguments)

    def state(self) -> Awaitable[Any]:
        """Queue a call of `Game.state`, behind the calls so far."""
        assert self._thread and self._game
        return self._thread.calls.call(self._game.state)

    def tell_state(self, wanted: bool) -> None:
        assert self._game
        self._game.tells_state = wanted

    def picture(self) -> Awaitable[Any]:
        """Queue a picture at once, so that it shows the game after the calls so far."""
        assert self._thread and self._game
        return self._thread.calls.call(self._game.picture)

    def close(self) -> Awaitable[None]:
        if self._thread is None:
            closing: Awaitable[None] = self._built().close()
            return closing
        return asyncio.wrap_future(self.start_closing())

    def start_closing(self) -> futures.Future[Any]:
        """Queue the close, which runs once any call under way has returned."""
        assert self._thread is not None
        if self._game and not self.sound:
            self._game.interrupt()
        closing = self._thread.calls.submit(self._close)
        self._thread.leave(self.sound)
        return closing

    def _built(self) -> Game:
        if self._game is None:
            self._game = build(self.recipe, self._settings)
        return self._game

    def _close(self) -> None:
        game, self._game = self._game, None
        try:
            if game:
                game.close()
        except Exception as error:
            reason = error.fault.message if isinstance(error, KnownFault) else repr(error)
            log.warning("Closing %s failed: %s", self.recipe.target, redact(reason))
