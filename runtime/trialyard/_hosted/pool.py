"""The pool that lends environment instances to trials."""

import asyncio
import logging
import weakref
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent import futures

from trialyard._base.faults import KnownFault
from trialyard._base.settings import Settings
from trialyard._hosted.games import Outline, Recipe
from trialyard._hosted.instances import Instance, InstanceOwner
from trialyard._hosted.libraries import is_remote

log = logging.getLogger("trialyard")

_SECONDS_TO_CLOSE = 5.0
_MOST_IDLE = 512
_MOST_IDLE_WITH_OWNERS = 32


class InstancePool:
    """A pool of one class's instances, whatever their arguments, for one loop at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.limit: int | None = None
        """How many instances may exist at once."""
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
            owner.on_close.add(self.close_owned)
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
            return Instance(recipe, self._settings)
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
                return self._idle.pop(index)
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
        await asyncio.wait_for(closing, _SECONDS_TO_CLOSE)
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
    futures.wait([each.start_closing() for each in local], _SECONDS_TO_CLOSE)
