"""Hands out a limited number of slots, finds them again, and takes back those left idle."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic
from typing import Any, Literal

from trialyard._base.errors import UsageError
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._config.scalars import quoted
from trialyard._engine.deadlines import Deadline
from trialyard._engine.episodes import OutOfOrder
from trialyard._engine.plan import adapter_of
from trialyard._web.backend import Backend
from trialyard._web.defaults import IDLE_SECONDS, MAX_EPISODES
from trialyard._web.refusals import Refusal
from trialyard._web.step.catalog import ResetRequest, ScenarioCatalog
from trialyard._web.step.handle import EpisodeHandle, Reply

_SECONDS_FOR_AN_INSTANCE = 10.0
_HOW_TO_NAME = 'Pass the "episode_id" that /reset gave, in the body or the query.'


@dataclass(frozen=True, slots=True)
class Cookie:
    """Set by each reset. The caller stays the same, and the slot is that of its latest."""

    caller: str
    slot: str


class EpisodeRegistry:
    """Use it on the engine's loop."""

    def __init__(
        self,
        backend: Backend,
        catalog: ScenarioCatalog,
        *,
        max_episodes: int = MAX_EPISODES,
        idle_timeout: float = IDLE_SECONDS,
        show_state: bool = False,
    ) -> None:
        limits = backend.settings.limits
        if max_episodes is MAX_EPISODES:
            max_episodes = limits.episodes.value
        if idle_timeout is IDLE_SECONDS:
            idle_timeout = float(limits.idle_seconds.value)
        if max_episodes < 1 or not 0 < idle_timeout < float("inf"):
            raise UsageError("The most episodes and the idle timeout must both be above 0.")
        self.backend = backend
        self.catalog = catalog
        self.max_episodes = max_episodes
        self.idle_timeout = idle_timeout
        self.show_state = show_state
        self.slots: dict[str, EpisodeHandle] = {}
        self._by_id: dict[str, EpisodeHandle] = {}  # those of HTTP: a socket's id is its own affair
        self._expiries: dict[str, Deadline] = {}
        backend.on_close.append(self._release_all)

    def open(self, door: Literal["http", "socket", "session"], caller: str = "") -> EpisodeHandle:
        if len(self.slots) >= self.max_episodes:
            self._make_room(caller)
        slot = EpisodeHandle(self.backend.engine, door)
        slot.caller = caller or slot.key
        self.slots[slot.key] = slot
        if door != "socket":
            self._watch(slot)
        return slot

    def release(self, slot: EpisodeHandle, reason: str) -> None:
        if self.slots.pop(slot.key, None):
            if self._by_id.get(slot.episode_id or "") is slot:
                del self._by_id[slot.episode_id or ""]
            if expiry := self._expiries.pop(slot.key, None):
                self.backend.engine.deadlines.cancel(expiry)
            slot.abandon(reason)

    async def close(self, slot: EpisodeHandle) -> None:
        """Returns once its trial is on disk."""
        episode, reason = slot.episode, "The caller closed the episode."
        self.release(slot, reason)
        if episode:
            await episode.close(reason)

    async def begin(self, slot: EpisodeHandle, order: ResetRequest) -> Reply:
        """Reset the slot, once a hosted class that runs few instances has one to spare."""
        adapter = adapter_of(order.plan)
        while adapter and (limit := adapter.pool.limit):
            rivals = [
                each for each in self.slots.values() if each.uses(adapter) and each is not slot
            ]
            if len(rivals) < limit:
                break
            if spare := _never_stepped(rivals, slot.caller):
                self.release(spare, "Its place was needed for another episode.")
            elif not await slot.wait_for_any(rivals, _SECONDS_FOR_AN_INSTANCE):
                message = f"{adapter.recipe.target} can run {limit} at a time, and none is free."
                advice = "Close an episode, or host a class with --isolation process."
                raise _full(f"{message} {advice}", len(rivals), limit)
        if slot.key not in self.slots:
            raise OutOfOrder("The episode was closed while this call was waiting.")
        if not (self.show_state or self.backend.store):
            order = replace(order, plan=replace(order.plan, wants_state=False))
        return await slot.reset(order)

    def session(self, session_id: object) -> EpisodeHandle:
        slot = self.slots.get(session_id) if isinstance(session_id, str) else None
        if slot is None or slot.door != "session":
            raise Refusal(404, "session_error", "This session_id is unknown, closed or expired.")
        slot.used_at = monotonic()
        return slot

    # Stateful HTTP

    async def reset(self, data: Mapping[str, Any], cookie: Cookie | None) -> tuple[Reply, Cookie]:
        order = self.catalog.order(data)
        caller = cookie.caller if cookie else ""
        slot = self._by_id.get(order.episode_id)
        # One that has never sent a cookie back may be this same caller, without a jar.
        stranger = slot and slot.caller != caller and (caller or slot.returns_cookies)
        if slot and stranger and not slot.finished:
            message = f"Another caller is using the episode_id {quoted(order.episode_id)}."
            raise Refusal(409, "id_in_use", f"{message} Choose another, or none.")
        earlier = self.slots.get(cookie.slot) if cookie else None
        if earlier and earlier is not slot and earlier.found_by == {"cookie"}:
            self.release(earlier, "The caller went on to another episode.")
        if slot is None:
            slot = self._by_id[order.episode_id] = self.open("http", caller)
            slot.episode_id = order.episode_id
        slot.caller = caller or slot.caller
        slot.returns_cookies, slot.found_by = bool(cookie), set()
        try:
            return await self.begin(slot, order), Cookie(slot.caller, slot.key)
        except BaseException:
            if not slot.waiting:  # or else a later reset has taken it over
                self.release(slot, "The reset failed.")
            raise

    def find(self, episode_id: str | None, cookie: Cookie | None) -> tuple[EpisodeHandle, str]:
        """The slot, and how it was found. It never guesses between two."""
        if episode_id is not None:
            slot, way = self._by_id.get(episode_id), "id"
        elif cookie:
            slot, way = self.slots.get(cookie.slot), "cookie"
        else:
            slot, way = self._only_one(), "elimination"
        if slot is None or slot.door != "http":
            named = "Your episode" if episode_id is None else f"The episode {quoted(episode_id)}"
            why = f"is unknown or closed, or it expired after {self.idle_timeout:g} s of idleness"
            why += f" (--idle-timeout, {DEFAULT_LIMITS.idle_seconds.variable})"
            raise Refusal(404, "unknown_episode", f"{named} {why}. Reset to start another.")
        slot.returns_cookies |= bool(cookie and cookie.caller == slot.caller)
        slot.used_at = monotonic()
        return slot, way

    def _only_one(self) -> EpisodeHandle:
        slots = [slot for slot in self._by_id.values() if not slot.finished]
        slots = slots or [*self._by_id.values()]
        if not slots:
            raise Refusal(409, "no_episode", "There is no episode. POST /reset starts one.")
        if len(slots) > 1:
            raise Refusal(409, "which_episode", f"There are {len(slots)} episodes. {_HOW_TO_NAME}")
        return slots[0]

    # Taking slots back

    def _make_room(self, caller: str) -> None:
        slots = self._by_id.values()
        finished = next((slot for slot in slots if slot.finished and not slot.waiting), None)
        if not (spare := finished or _never_stepped(slots, caller)):
            message = f"The server is at its limit of {self.max_episodes} episodes."
            variable = DEFAULT_LIMITS.episodes.variable
            advice = f"Close one, try again later, or raise --max-episodes ({variable})."
            raise _full(f"{message} {advice}", len(self.slots), self.max_episodes)
        self.release(spare, "Its place was needed for another episode.")

    def _watch(self, slot: EpisodeHandle) -> None:
        now = monotonic()
        due = (now if slot.waiting or slot.attached else slot.used_at) + self.idle_timeout
        if due <= now:
            self.release(slot, f"The episode expired after {self.idle_timeout:g} s of idleness.")
        else:
            deadlines = self.backend.engine.deadlines
            self._expiries[slot.key] = deadlines.add(due, partial(self._watch, slot))

    def _release_all(self) -> None:
        for slot in list(self.slots.values()):
            self.release(slot, "The server is stopping.")


def _never_stepped(slots: Iterable[EpisodeHandle], caller: str) -> EpisodeHandle | None:
    own = (slot for slot in slots if slot.caller == caller)
    return next((slot for slot in own if not (slot.found_by or slot.waiting)), None)


def _full(message: str, active: int, most: int) -> Refusal:
    return Refusal(503, "full", message, active_sessions=active, max_sessions=most)
