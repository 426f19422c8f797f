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
from trialyard._base.redaction import redact
from trialyard._base.settings import Settings
from trialyard._base.threads import ResultCallback
from trialyard._hosted.building import build, is_remote
from trialyard._hosted.games import Game, Outline, Recipe, Wanted
from trialyard._hosted.instance_threads import InstanceThread, ThreadSharing

log = logging.getLogger("trialyard")

SECONDS_TO_CLOSE = 5.0
_MOST_IDLE = 512
_MOST_IDLE_WITH_OWNERS = 32

_pinned_threads: dict[str, InstanceThread] = {}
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
        self.pools: set[InstancePool] = set()

    def close(self) -> None:
        """Start closing its instances. One that a trial still has is closed when it comes back."""
        self.is_closed = True
        for pool in self.pools:
            pool.close_owned(self)


class Instance:
    """A `Game` that is built, called and closed on one thread, apart from its async methods."""

    def __init__(
        self, recipe: Recipe, settings: Settings, sharing: ThreadSharing | None = None
    ) -> None:
        self._settings = settings
        self.recipe = recipe
        self.sound = True
        """Whether it can be used again: False during a call, or after a failed or abandoned one."""
        self.is_new = True
        """False once it may hold state from a reset or a step."""
        self.owner: InstanceOwner | None = None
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
            log.warning("Closing %s failed: %s", self.recipe.target, redact(reason))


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
        self._pinned: dict[InstanceOwner, list[Instance]] = {}
        """The instances of pinned owners, between their trials. They count as lent."""
        self._lent = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._closing: set[asyncio.Task[None]] = set()
        weakref.finalize(self, _close_all_leftovers, self._idle, self._pinned)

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
        instance.is_new = not outline.description.tools  # listing them takes a step
        if self.limit and self._lent:
            _close_leftovers([instance])
        else:
            self._idle.append(instance)
        return outline

    async def take(
        self,
        recipe: Recipe,
        on_wait: Callable[[bool], None],
        owner: InstanceOwner | None = None,
        *,
        reuse: bool = True,
    ) -> Instance:
        """Borrow an instance. `on_wait` reports the start and end of a wait for other trials.

        It is a new one or, with `reuse`, one that has only ever played for this `owner`.
        """
        if owner:
            for instance in (owned := self._pinned.get(owner, [])):
                if instance.recipe == recipe:
                    owned.remove(instance)
                    return instance
            if self.limit and owned:  # it would wait for its own instance, of other arguments
                self.close_owned(owner)
        if not _takes_place(recipe, owner):
            instance = Instance(recipe, self._settings)
        else:
            instance = await self._take_in_turn(recipe, on_wait, owner, reuse)
        if owner:
            owner.lost_state |= instance.is_new and recipe in owner.has_played
            owner.pools.add(self)
        instance.owner, instance.is_new = owner, False
        return instance

    async def _take_in_turn(
        self,
        recipe: Recipe,
        on_wait: Callable[[bool], None],
        owner: InstanceOwner | None,
        reuse: bool,
    ) -> Instance:
        if self._waiting or self._is_full():
            on_wait(True)
            await self._wait_for_turn()
            on_wait(False)
        else:
            self._lent += 1
        try:
            if instance := self._pop_idle(recipe, owner, reuse):
                return instance
            await self._make_room()
            return Instance(recipe, self._settings, self.sharing)
        except BaseException:
            self._free_place()
            raise

    def give_back(self, instance: Instance, *, reuse: bool = True) -> None:
        owner = instance.owner
        if not (reuse and instance.sound) or (owner and owner.is_closed):
            self._discard(instance)
        elif owner and owner.pinned:
            self._pinned.setdefault(owner, []).append(instance)
        elif len(self._idle) < _MOST_IDLE:
            self._idle.append(instance)
            self._free_place()
        else:
            self._discard(instance)

    def holds_for(self, owner: InstanceOwner) -> bool:
        """Return whether this owner has an instance here that cannot be evicted."""
        return bool(self._pinned.get(owner))

    def close_owned(self, owner: InstanceOwner) -> None:
        """Start closing those of an owner's instances that no trial has."""
        for instance in self._pinned.pop(owner, ()):
            self._discard(instance)
        for instance in [each for each in self._idle if each.owner is owner]:
            self._idle.remove(instance)
            self._close(instance)

    async def handle_server_full(self, refused: Instance, *, reuse: bool) -> bool:
        """Evict an idle instance, or lower the pool's size. Return True if room may come of it."""
        for instance in self._idle:
            if not _can_serve(instance, refused.recipe, refused.owner, reuse):
                self._idle.remove(instance)
                await self._close(instance)
                return True
        if not _takes_place(refused.recipe, refused.owner):
            return False
        others = self._lent - 1 + len(self._idle)
        self._room = max(1, min(self._room or others, others))
        return others > 0

    async def close(self) -> None:
        """Close the instances that no trial has. The pool can be used again."""
        while self._idle:
            self._close(self._idle.pop())
        for owner in list(self._pinned):
            self.close_owned(owner)
        if self._closing:
            await asyncio.wait(self._closing)

    def _pop_idle(
        self, recipe: Recipe, owner: InstanceOwner | None, reuse: bool
    ) -> Instance | None:
        for index in reversed(range(len(self._idle))):
            if _can_serve(self._idle[index], recipe, owner, reuse):
                if (instance := self._idle.pop(index)).is_on_right_thread(self.sharing):
                    return instance
                self._close(instance)
        return None

    async def _make_room(self) -> None:
        """Evict an idle instance, if one more would otherwise be too many."""
        owned = [each for each in self._idle if each.owner]
        if self.limit:
            if self._idle:
                self._close(self._idle.pop())
            if self._closing:
                await asyncio.wait(self._closing)
        elif len(owned) >= _MOST_IDLE_WITH_OWNERS:
            self._idle.remove(owned[0])
            self._close(owned[0])

    def _discard(self, instance: Instance) -> None:
        """Close a lent instance, and then free its place."""
        closing = self._close(instance)
        if _takes_place(instance.recipe, instance.owner):
            closing.add_done_callback(lambda _: self._free_place())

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


def _can_serve(
    instance: Instance, recipe: Recipe, owner: InstanceOwner | None, reuse: bool
) -> bool:
    is_own = reuse and instance.owner is owner
    return (is_own or instance.is_new) and instance.recipe == recipe


def _takes_place(recipe: Recipe, owner: InstanceOwner | None) -> bool:
    """Return False for a pinned session on a server: nobody should queue until that one ends."""
    return not (owner and owner.pinned and is_remote(recipe))


async def _within_time(closing: Awaitable[None], recipe: Recipe) -> None:
    try:
        await asyncio.wait_for(closing, SECONDS_TO_CLOSE)
    except TimeoutError:
        log.warning(
            "An instance of %s is stuck, and is left behind. With isolation: process it could be "
            "killed.",
            recipe.target,
        )


def _close_all_leftovers(idle: list[Instance], pinned: dict[InstanceOwner, list[Instance]]) -> None:
    _close_leftovers([*idle, *(each for owned in pinned.values() for each in owned)])


def _close_leftovers(idle: list[Instance]) -> None:
    local = [each for each in idle if not is_remote(each.recipe)]
    idle.clear()
    futures.wait([each.start_closing() for each in local], SECONDS_TO_CLOSE)
