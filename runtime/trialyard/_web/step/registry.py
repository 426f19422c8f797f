"""The open episodes of the step API: their limit, their lookup and their idle expiry."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._config.scalars import quoted
from trialyard._engine.deadlines import Deadline
from trialyard._engine.episodes import OutOfOrder
from trialyard._engine.handle import JsonObject
from trialyard._engine.plan import adapter_of
from trialyard._hosted.adapter import Adapter
from trialyard._hosted.instances import InstanceOwner
from trialyard._web.backend import Backend
from trialyard._web.defaults import IDLE_SECONDS, MAX_EPISODES
from trialyard._web.refusals import Refusal
from trialyard._web.step.catalog import ResetRequest, ScenarioCatalog
from trialyard._web.step.handle import CallerProtocol, EpisodeHandle

_SECONDS_FOR_AN_INSTANCE = 10.0
_SECONDS_FOR_A_HANDOVER = 30.0
_HOW_TO_NAME = 'Pass the "episode_id" that /reset gave, in the body or the query.'


@dataclass(frozen=True, slots=True)
class EpisodeCookie:
    """The cookie that each HTTP reset sets: a lasting id of the caller, and its latest episode."""

    caller: str
    handle_key: str


class EpisodeRegistry:
    """Opens, finds and releases `EpisodeHandle`s. Use it on the engine's loop."""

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
        self.handles: dict[str, EpisodeHandle] = {}
        self._by_id: dict[str, EpisodeHandle] = {}  # HTTP only: sockets may share an id
        self._handovers: dict[str, tuple[InstanceOwner, Deadline]] = {}
        """The owners of closed episodes, by the id that their caller will reset next."""
        self._expiries: dict[str, Deadline] = {}
        backend.on_close.append(self._release_all)

    def open(self, protocol: CallerProtocol, caller: str = "") -> EpisodeHandle:
        """Create a handle. At the limit, evict an unused one or else refuse with 503."""
        self.catalog.refuse_if_empty()
        if len(self.handles) >= self.max_episodes:
            self._make_room(caller)
        handle = EpisodeHandle(self.backend.engine, protocol)
        handle.caller = caller or handle.key
        self.handles[handle.key] = handle
        if protocol != "socket":
            self._expire_if_idle(handle)
        return handle

    def release(self, handle: EpisodeHandle, reason: str) -> None:
        """Forget a handle, stop its trial and close its instances, without waiting."""
        if self.handles.pop(handle.key, None):
            if self._by_id.get(handle.episode_id or "") is handle:
                del self._by_id[handle.episode_id or ""]
            if expiry := self._expiries.pop(handle.key, None):
                self.backend.engine.deadlines.cancel(expiry)
            handle.abandon(reason)
            handle.owner.close()
            handle.released.set_result(None)

    async def close(self, handle: EpisodeHandle, next_id: str | None = None) -> None:
        """Release a handle, and wait until its trial is recorded.

        With `next_id`, its instances are kept for the HTTP episode that is reset with that id.
        """
        if next_id and handle.owner.has_borrowed:
            self._drop_handover(next_id)
            due, drop = monotonic() + _SECONDS_FOR_A_HANDOVER, partial(self._drop_handover, next_id)
            expiry = self.backend.engine.deadlines.add(due, drop)
            self._handovers[next_id] = handle.take_owner(), expiry
        episode, reason = handle.episode, "The caller closed the episode."
        self.release(handle, reason)
        if episode:
            await episode.close(reason)

    async def begin(self, handle: EpisodeHandle, request: ResetRequest) -> JsonObject:
        """Reset a handle. If its hosted class limits its instances, wait for a free one first."""
        if (adapter := adapter_of(request.plan)) and (limit := adapter.pool.limit):
            await self._wait_for_instance(handle, adapter, limit)
        if handle.key not in self.handles:
            raise OutOfOrder("The episode was closed while this call was waiting.")
        if not (self.show_state or self.backend.store):
            request = replace(request, plan=replace(request.plan, wants_state=False))
        return await handle.reset(request)

    async def _wait_for_instance(self, handle: EpisodeHandle, adapter: Adapter, limit: int) -> None:
        """Wait until other callers leave an instance free. Refuse if none of them lets go."""
        is_overdue = False
        while True:
            users = [
                each for each in self.handles.values() if each.uses(adapter) and each is not handle
            ]
            if len(users) < limit:
                return
            if unused := _never_stepped(users, handle.caller):
                self.release(unused, "Its place was needed for another episode.")
            elif not is_overdue:
                is_overdue = not await handle.wait_for_any(users, _SECONDS_FOR_AN_INSTANCE)
            else:
                message = f"{adapter.recipe.target} can run {limit} at a time, and none is free."
                advice = "Close an episode, or host a class with --isolation process."
                raise _full(f"{message} {advice}", len(users), limit)

    def session(self, session_id: object) -> EpisodeHandle:
        handle = self.handles.get(session_id) if isinstance(session_id, str) else None
        if handle is None or handle.protocol != "session":
            raise Refusal(404, "session_error", "This session_id is unknown, closed or expired.")
        handle.used_at = monotonic()
        return handle

    # Stateful HTTP

    async def reset(
        self, data: Mapping[str, Any], cookie: EpisodeCookie | None
    ) -> tuple[JsonObject, EpisodeCookie]:
        """Serve `POST /reset`. Return the reply, and the cookie to set."""
        try:
            return await self._reset(self.catalog.parse_reset(data), cookie)
        except Refusal:
            self._drop_handover(str(data.get("episode_id")))
            raise

    async def _reset(
        self, request: ResetRequest, cookie: EpisodeCookie | None
    ) -> tuple[JsonObject, EpisodeCookie]:
        caller = cookie.caller if cookie else ""
        handle = self._by_id.get(request.episode_id)
        # An owner that never returned a cookie may be this same caller, with no cookie jar.
        is_foreign = handle and handle.caller != caller and (caller or handle.returns_cookies)
        if handle and is_foreign and not handle.finished:
            message = f"Another caller is using the episode_id {quoted(request.episode_id)}."
            raise Refusal(409, "id_in_use", f"{message} Choose another, or none.")
        previous = self.handles.get(cookie.handle_key) if cookie else None
        owner = None
        if previous and previous is not handle and previous.found_by == {"cookie"}:
            owner = previous.take_owner()
            self.release(previous, "The caller went on to another episode.")
        if handle is None:
            handle = self._by_id[request.episode_id] = self.open("http", caller)
            handle.episode_id = request.episode_id
            owner = owner or self._take_handover(request.episode_id)
        elif owner or handle.caller != caller:  # anyone may reset an id that another has used
            handle.take_owner().close()
        self._drop_handover(request.episode_id)
        handle.owner = owner or handle.owner
        handle.caller = caller or handle.caller
        handle.returns_cookies, handle.found_by = bool(cookie), set()
        try:
            return await self.begin(handle, request), EpisodeCookie(handle.caller, handle.key)
        except BaseException:
            if not handle.waiting:  # or else a later reset has taken it over
                self.release(handle, "The reset failed.")
            raise

    def find(
        self, episode_id: str | None, cookie: EpisodeCookie | None
    ) -> tuple[EpisodeHandle, str]:
        """Return an HTTP caller's handle, and how it was found. It never guesses between two."""
        if episode_id is not None:
            handle, found_by = self._by_id.get(episode_id), "id"
        elif cookie:
            handle, found_by = self.handles.get(cookie.handle_key), "cookie"
        else:
            handle, found_by = self._only_one(), "elimination"
        if handle is None or handle.protocol != "http":
            named = "Your episode" if episode_id is None else f"The episode {quoted(episode_id)}"
            why = f"is unknown or closed, or it expired after {self.idle_timeout:g} s of idleness"
            why += f" (--idle-timeout, {DEFAULT_LIMITS.idle_seconds.variable})"
            raise Refusal(404, "unknown_episode", f"{named} {why}. Reset to start another.")
        handle.returns_cookies |= bool(cookie and cookie.caller == handle.caller)
        handle.used_at = monotonic()
        return handle, found_by

    def _only_one(self) -> EpisodeHandle:
        handles = [handle for handle in self._by_id.values() if not handle.finished]
        handles = handles or [*self._by_id.values()]
        if not handles:
            raise Refusal(409, "no_episode", "There is no episode. POST /reset starts one.")
        if len(handles) > 1:
            raise Refusal(
                409, "which_episode", f"There are {len(handles)} episodes. {_HOW_TO_NAME}"
            )
        return handles[0]

    # Eviction and expiry

    def _make_room(self, caller: str) -> None:
        handles = self._by_id.values()
        finished = next(
            (handle for handle in handles if handle.finished and not handle.waiting), None
        )
        if not (unused := finished or _never_stepped(handles, caller)):
            message = f"The server is at its limit of {self.max_episodes} episodes."
            variable = DEFAULT_LIMITS.episodes.variable
            advice = f"Close one, try again later, or raise --max-episodes ({variable})."
            raise _full(f"{message} {advice}", len(self.handles), self.max_episodes)
        self.release(unused, "Its place was needed for another episode.")

    def _expire_if_idle(self, handle: EpisodeHandle) -> None:
        now = monotonic()
        due = (now if handle.waiting or handle.attached else handle.used_at) + self.idle_timeout
        if due <= now:
            self.release(handle, f"The episode expired after {self.idle_timeout:g} s of idleness.")
        else:
            deadlines = self.backend.engine.deadlines
            self._expiries[handle.key] = deadlines.add(due, partial(self._expire_if_idle, handle))

    def _release_all(self) -> None:
        for handle in list(self.handles.values()):
            self.release(handle, "The server is stopping.")
        for episode_id in list(self._handovers):
            self._drop_handover(episode_id)

    def _take_handover(self, episode_id: str) -> InstanceOwner | None:
        if episode_id not in self._handovers:
            return None
        owner, expiry = self._handovers.pop(episode_id)
        self.backend.engine.deadlines.cancel(expiry)
        return owner

    def _drop_handover(self, episode_id: str) -> None:
        if owner := self._take_handover(episode_id):
            owner.close()


def _never_stepped(handles: Iterable[EpisodeHandle], caller: str) -> EpisodeHandle | None:
    """Return one of the caller's handles that was reset and never stepped, if there is one."""
    own = (handle for handle in handles if handle.caller == caller)
    return next((handle for handle in own if not (handle.found_by or handle.waiting)), None)


def _full(message: str, active: int, limit: int) -> Refusal:
    return Refusal(503, "full", message, active_sessions=active, max_sessions=limit)
