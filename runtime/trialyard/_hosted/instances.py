"""Instances of an environment, each on its thread, and the pool that lends them to trials."""

import asyncio
import logging
import weakref
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent import futures
from dataclasses import replace
from time import perf_counter
from typing import Any

from trialyard._base.faults import KnownFault
from trialyard._base.settings import Settings
from trialyard._base.threads import Reply
from trialyard._hosted.building import build, is_remote
from trialyard._hosted.games import Game, Outline, Recipe
from trialyard._hosted.instance_threads import InstanceThread, ThreadSharing

log = logging.getLogger("trialyard")

SECONDS_TO_CLOSE = 5.0
_MOST_IDLE = 512

_lasting_homes: dict[str, InstanceThread] = {}
"""By target. They last as long as the process, like the libraries that are bound to them."""


class Instance:
    """Built, called and closed on one thread, apart from the methods that are for the loop."""

    def __init__(
        self, recipe: Recipe, settings: Settings, sharing: ThreadSharing | None = None
    ) -> None:
        self._settings = settings
        self.recipe = recipe
        self.sound = True
        """False while a call is under way, and for good if one raised or was abandoned."""
        self._game: Game | None = None
        self._home: InstanceThread | None = None
        self._sharing = sharing
        if is_remote(recipe):
            self._game = build(recipe, settings)
            return
        if not recipe.isolation:
            self._home = _lasting_homes.get(recipe.target)
        self._home = (
            self._home
            or (sharing and sharing.home(recipe.target, settings.limits))
            or InstanceThread(recipe.target, settings.limits)
        )
        self._home.residents += 1

    def outline(self) -> Outline:
        """Blocks until the instance is built."""
        home, target = self._home, self.recipe.target
        if home is None:
            return self._built().outline()
        outline: Outline = home.thread.submit(lambda: self._built().outline()).result()
        if outline.one_thread and not self.recipe.isolation and target not in _lasting_homes:
            _lasting_homes[target] = home
            home.residents += 1
        return replace(outline, check_action=self._built().check_action)

    def is_at_home(self, sharing: ThreadSharing | None) -> bool:
        return not (sharing and self._home) or sharing.suits(self._home)

    async def call(self, name: str, *arguments: Any) -> Any:
        self.sound = False
        home = self._home
        game = self._game or await home.thread.call(self._built)  # type: ignore[union-attr]
        method = getattr(game, name)
        if home is None or name in game.on_loop:
            result = await method(*arguments)
        elif self._sharing:
            result = await home.thread.call(self._sharing.timed, home, method, *arguments)
        else:
            result = await home.thread.call(method, *arguments)
        self.sound = True
        return result

    @property
    def steps_on_thread(self) -> bool:
        return bool(self._home and self._game and "step" not in self._game.on_loop)

    def post_step(self, actions: dict[str, Any], reply: Reply) -> None:
        """As `call`, but it is for whoever gets the reply to set `sound` again."""
        home, game = self._home, self._game
        assert home and game
        self.sound = False
        if self._sharing:
            home.thread.post(self._sharing.timed, (home, game.step, actions, False), reply)
        else:
            home.thread.post(game.step, (actions, False), reply)

    def tell_state(self, wanted: bool) -> None:
        assert self._game
        self._game.tells_state = wanted

    def picture(self) -> Awaitable[Any]:
        """It takes its turn on the thread at once, so it shows the game after the calls so far."""
        assert self._home and self._game
        return self._home.thread.call(self._game.picture)

    def close(self) -> Awaitable[None]:
        if self._home is None:
            closing: Awaitable[None] = self._built().close()
            return closing
        return asyncio.wrap_future(self.start_closing())

    def start_closing(self) -> futures.Future[Any]:
        """The instance is closed once the call that it is in, if any, has returned."""
        assert self._home is not None
        if self._game and not self.sound:
            self._game.interrupt()
        closing = self._home.thread.submit(self._close)
        self._home.leave(self.sound)
        return closing

    def _built(self) -> Game:
        if self._game is None:
            began = perf_counter()
            self._game = build(self.recipe, self._settings)
            if self._sharing:
                self._sharing.note_build(perf_counter() - began)
        return self._game

    def _close(self) -> None:
        game, self._game = self._game, None
        try:
            if game:
                game.close()
        except Exception as error:
            reason = error.fault.message if isinstance(error, KnownFault) else repr(error)
            log.warning("Closing %s failed: %s", self.recipe.target, reason)


class InstancePool:
    """The instances of one class, whatever their arguments. It serves one loop at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.limit: int | None = None
        """How many instances may exist at once."""
        self.sharing: ThreadSharing | None = None
        """Set by an owner whose instances may share a thread."""
        self._room: int | None = None
        """How many a full server has let in. It is found out afresh after a pause."""
        self._idle: list[Instance] = []
        self._lent = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._closing: set[asyncio.Task[None]] = set()
        weakref.finalize(self, _close_leftovers, self._idle)

    def outline(self, recipe: Recipe) -> Outline:
        """Blocks while it builds an instance, which the first trial then uses."""
        if self.limit:
            _close_leftovers(self._idle)
        instance = Instance(recipe, self._settings)
        if is_remote(recipe):
            return instance.outline()
        try:
            outline = instance.outline()
        except KnownFault:
            _close_leftovers([instance])
            raise
        if not (outline.concurrent or recipe.isolation):
            self.limit = 1
        if self.limit and self._lent:
            _close_leftovers([instance])
        else:
            self._idle.append(instance)
        return outline

    async def take(self, recipe: Recipe, on_wait: Callable[[bool], None]) -> Instance:
        """`on_wait` hears when a wait for other trials begins, and when it ends."""
        if self._waiting or self._is_full():
            on_wait(True)
            await self._wait_for_turn()
            on_wait(False)
        else:
            self._lent += 1
        try:
            for index in reversed(range(len(self._idle))):
                if self._idle[index].recipe == recipe:
                    if (instance := self._idle.pop(index)).is_at_home(self.sharing):
                        return instance
                    self._close(instance)
            if self.limit and self._idle:
                await self._close(self._idle.pop())
            return Instance(recipe, self._settings, self.sharing)
        except BaseException:
            self._free_place()
            raise

    def give_back(self, instance: Instance) -> None:
        if instance.sound and len(self._idle) < _MOST_IDLE:
            self._idle.append(instance)
            self._free_place()
        else:
            self._close(instance).add_done_callback(lambda _: self._free_place())

    def turned_away(self) -> bool:
        """A server had no room for a lent instance. True if it is worth waiting for another."""
        others = self._lent - 1 + len(self._idle)
        self._room = max(1, min(self._room or others, others))
        return others > 0

    async def close(self) -> None:
        """Close the instances that no trial has. The pool can be used again."""
        while self._idle:
            self._close(self._idle.pop())
        if self._closing:
            await asyncio.wait(self._closing)

    def _is_full(self) -> bool:
        limit = self.limit or self._room
        return limit is not None and self._lent >= limit

    async def _wait_for_turn(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._free_place()
            raise

    def _free_place(self) -> None:
        self._lent -= 1
        while self._waiting and not self._is_full():
            turn = self._waiting.popleft()
            if not turn.done():
                self._lent += 1
                turn.set_result(None)
        if not self._lent:
            self._room = None

    def _close(self, instance: Instance) -> asyncio.Task[None]:
        task = asyncio.create_task(_within_time(instance.close(), instance.recipe))
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
        return task


async def _within_time(closing: Awaitable[None], recipe: Recipe) -> None:
    try:
        await asyncio.wait_for(closing, SECONDS_TO_CLOSE)
    except TimeoutError:
        log.warning(
            "An instance of %s is stuck, and is left behind. With isolation: process it could be "
            "killed.",
            recipe.target,
        )


def _close_leftovers(idle: list[Instance]) -> None:
    local = [each for each in idle if not is_remote(each.recipe)]
    idle.clear()
    futures.wait([each.start_closing() for each in local], SECONDS_TO_CLOSE)
