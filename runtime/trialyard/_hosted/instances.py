"""Environment instances, each on its thread, and the pool that lends them to trials."""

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
from trialyard._base.threads import ResultCallback
from trialyard._hosted.building import build, is_remote
from trialyard._hosted.games import Game, Outline, Recipe
from trialyard._hosted.instance_threads import InstanceThread, ThreadSharing

log = logging.getLogger("trialyard")

SECONDS_TO_CLOSE = 5.0
_MOST_IDLE = 512

_pinned_threads: dict[str, InstanceThread] = {}
"""By target, the thread of a class that needs just one. It lasts as long as the process."""


class Instance:
    """A `Game` that is built, called and closed on one thread, apart from its async methods."""

    def __init__(
        self, recipe: Recipe, settings: Settings, sharing: ThreadSharing | None = None
    ) -> None:
        self._settings = settings
        self.recipe = recipe
        self.sound = True
        """False while a call is under way, and for good if one raised or was abandoned."""
        self._game: Game | None = None
        self._thread: InstanceThread | None = None
        self._sharing = sharing
        if is_remote(recipe):
            self._game = build(recipe, settings)
            return
        if not recipe.isolation:
            self._thread = _pinned_threads.get(recipe.target)
        self._thread = (
            self._thread
            or (sharing and sharing.shared_thread(recipe.target, settings.limits))
            or InstanceThread(recipe.target, settings.limits)
        )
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

    def is_on_right_thread(self, sharing: ThreadSharing | None) -> bool:
        return not (sharing and self._thread) or sharing.suits(self._thread)

    async def call(self, name: str, *arguments: Any) -> Any:
        self.sound = False
        thread = self._thread
        game = self._game or await thread.calls.call(self._built)  # type: ignore[union-attr]
        method = getattr(game, name)
        if thread is None or name in game.on_loop:
            result = await method(*arguments)
        elif self._sharing:
            result = await thread.calls.call(self._sharing.timed, thread, method, *arguments)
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
        if self._sharing:
            thread.calls.post(self._sharing.timed, (thread, game.step, actions, False), reply)
        else:
            thread.calls.post(game.step, (actions, False), reply)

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
    """A pool of one class's instances, whatever their arguments, for one loop at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.limit: int | None = None
        """How many instances may exist at once."""
        self.sharing: ThreadSharing | None = None
        """Set by an owner whose instances may share a thread."""
        self._room: int | None = None
        """How many instances a full server has accepted. It is forgotten once none is lent."""
        self._idle: list[Instance] = []
        self._lent = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._closing: set[asyncio.Task[None]] = set()
        weakref.finalize(self, _close_leftovers, self._idle)

    def outline(self, recipe: Recipe) -> Outline:
        """Build and describe an instance, which the first trial then uses. This blocks."""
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
        """Borrow an instance. `on_wait` reports the start and end of a wait for other trials."""
        if self._waiting or self._is_full():
            on_wait(True)
            await self._wait_for_turn()
            on_wait(False)
        else:
            self._lent += 1
        try:
            for index in reversed(range(len(self._idle))):
                if self._idle[index].recipe == recipe:
                    if (instance := self._idle.pop(index)).is_on_right_thread(self.sharing):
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

    def note_server_full(self) -> bool:
        """Lower the pool's size. Return True if another instance may come free."""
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
