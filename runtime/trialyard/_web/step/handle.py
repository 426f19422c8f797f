"""One caller's episode on the step API: resets, steps, and cached replies for retries."""

import asyncio
import json
import uuid
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from time import monotonic
from typing import Any, Literal

from trialyard._base.endpoints import LOCAL
from trialyard._base.errors import UsageError
from trialyard._base.faults import FaultCode
from trialyard._config.scalars import quoted
from trialyard._engine.engine import Engine
from trialyard._engine.episodes import OutOfOrder, TrialEpisode, TrialFailed
from trialyard._engine.handle import JsonObject
from trialyard._engine.plan import Plan, adapter_of
from trialyard._engine.trial_registry import LONGEST_ID
from trialyard._hosted.adapter import Adapter
from trialyard._hosted.games import IGNORED_KEYS
from trialyard._hosted.instances import InstanceOwner
from trialyard._hosted.libraries import traits_of
from trialyard._spaces.json_actions import BadAction
from trialyard._spaces.json_form import to_json
from trialyard._web.refusals import Refusal, invalid, invalid_field
from trialyard._web.step.catalog import ResetRequest
from trialyard._web.step.forms import SeatForm, form_of

CallerProtocol = Literal["http", "socket", "session"]
"""How a caller reaches its episode. A session is one of MCP's, and outlives a socket."""

_POLL_SECONDS = 0.01
_INSTANCE_REPLACED = "instance_replaced"
_REPLIES_KEPT = 32
_REQUEST_IDS_KEPT = 10_000


@dataclass(slots=True)
class _CachedStep:
    """A step that had a `request_id`: a hash of its action, and its reply."""

    fingerprint: int
    reply: asyncio.Task[JsonObject]


class EpisodeHandle:
    """One caller's current episode. It takes JSON actions, and returns JSON replies."""

    def __init__(self, engine: Engine, protocol: CallerProtocol) -> None:
        self.key = uuid.uuid4().hex
        self.protocol = protocol
        self.episode_id: str | None = None
        self.episode: TrialEpisode | None = None
        self.forms: dict[str, SeatForm] = {}
        self.keyed = False
        """Whether the reset asked for `seats`, so that actions and replies are keyed by name."""
        self.caller = ""
        self.found_by: set[str] = set()
        """How HTTP steps have identified this episode: by "id", "cookie" or "elimination"."""
        self.returns_cookies = False
        self.attached = False
        """Whether a WebSocket is connected to it."""
        self.waiting = 0
        """How many calls are in progress. It does not expire meanwhile."""
        self.used_at = monotonic()
        self.released: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.owner = InstanceOwner(pinned=protocol != "http")
        """The owner of this caller's OpenEnv instances."""
        self._engine = engine
        self._check: Callable[[Any], object] | None = None
        self._request_ids: OrderedDict[str, None] = OrderedDict()
        self._cached_steps: OrderedDict[str, _CachedStep] = OrderedDict()

    @property
    def finished(self) -> bool:
        trial = self.episode and self.episode.trial
        return bool(self.episode and trial and (self.episode.done or trial.ended.done()))

    @property
    def _has_pinned(self) -> bool:
        """Whether it keeps an instance between episodes, until it is released."""
        return self.owner.pinned and self.owner.has_borrowed

    def uses(self, adapter: Adapter) -> bool:
        """Return whether it occupies an instance from this adapter's pool."""
        if adapter.pool.holds_for(self.owner):
            return True
        is_playing = not self.finished or (self._has_pinned and self.owner.playing.locked())
        own = self.episode and is_playing and adapter_of(self.episode.plan)
        return bool(own and own.pool is adapter.pool)

    def take_owner(self) -> InstanceOwner:
        """Give up its instances, for the caller's next episode, and return their owner."""
        owner, self.owner = self.owner, InstanceOwner(pinned=self.owner.pinned)
        return owner

    async def wait_for_any(self, others: Iterable["EpisodeHandle"], seconds: float) -> bool:
        """Wait until one of the others may have freed its instance. Return False on timeout."""
        ends = [each._end_of_use() for each in others]
        if not all(ends):  # one is about to start
            await asyncio.sleep(_POLL_SECONDS)
            return True
        self.waiting += 1
        try:
            ended, _ = await asyncio.wait(
                filter(None, ends), timeout=seconds, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            self._end_wait()
        return bool(ended)

    def _end_of_use(self) -> asyncio.Future[Any] | None:
        if self._has_pinned:
            return self.released
        trial = self.episode and self.episode.trial
        return trial.ended if trial else None

    def is_action_field(self, key: str) -> bool:
        if self.keyed:
            return key in self.forms
        return any(key in form.action_fields for form in self.forms.values())

    async def reset(self, request: ResetRequest) -> JsonObject:
        """Close the previous episode, start a new one, and return its first observation."""
        previous = self.episode
        owner = self.owner if _needs_owner(request.plan) else None
        episode = self.episode = TrialEpisode(self._engine, request.plan, request.seats, owner)
        self.episode_id, self.keyed = request.episode_id, request.keyed
        self.forms = {name: form_of(seat) for name, seat in episode.seats.items()}
        adapter = adapter_of(request.plan)
        self._check = adapter.outline().check_action if adapter else None
        self._request_ids.clear()
        self._cached_steps.clear()
        self.waiting += 1
        try:
            if previous:
                await previous.close("The caller reset the episode.")
            if self.episode is not episode:
                raise OutOfOrder("The episode was reset or closed while this call was waiting.")
            # A trial whose id had a slash could not be addressed under /api/trials.
            addressable = "" if "/" in request.episode_id else request.episode_id
            self.owner.found_no_room = False
            await episode.reset(request.seed, self._engine.trials.id_like(addressable))
        except TrialFailed as error:
            if self.owner.found_no_room:
                raise Refusal(503, "full", error.failure.message) from None
            refused = episode.trial and episode.trial.failure_code is FaultCode.RESET_REFUSED
            if request.passes_task and refused:
                raise Refusal(404, "unknown_task", error.failure.message) from None
            raise
        finally:
            self._end_wait()
        reply = self._reply(episode)
        notes: JsonObject = {IGNORED_KEYS: request.ignored} if request.ignored else {}
        if self.owner.lost_state:
            notes[_INSTANCE_REPLACED], self.owner.lost_state = True, False
        if notes:
            for key in ("info", "metadata"):
                reply[key] = {**reply[key], **notes}
        return reply

    def step(self, data: Any) -> Awaitable[JsonObject]:
        return self._answer(self._send(data), data)

    async def step_once(
        self, data: Any, request_id: str | None, timeout: float | None
    ) -> JsonObject:
        """Take a step, or repeat the reply if its `request_id` has been seen before.

        The step goes on if the caller is cancelled, so that a retry can get its reply.
        """
        if request_id in self._request_ids:
            return await asyncio.shield(self._cached_reply(request_id or "", data))
        stepping = asyncio.create_task(self._answer(self._send(data), data, timeout, request_id))
        stepping.add_done_callback(lambda task: task.cancelled() or task.exception())
        if request_id is not None:
            self._request_ids[request_id] = None
            self._cached_steps[request_id] = _CachedStep(_fingerprint(data), stepping)
            if len(self._cached_steps) > _REPLIES_KEPT:
                self._cached_steps.popitem(last=False)
            if len(self._request_ids) > _REQUEST_IDS_KEPT:
                self._request_ids.popitem(last=False)
        return await asyncio.shield(stepping)

    def check_steppable(self) -> TrialEpisode:
        if self.episode is None:
            raise OutOfOrder("Reset before the first step.")
        self.episode.check_steppable()
        return self.episode

    def state(self, show_world: bool) -> JsonObject:
        episode = self.episode
        world = to_json(episode.state) if episode and show_world else None
        own = {} if world is None else world if isinstance(world, dict) else {"value": world}
        return {**own, "episode_id": self.episode_id, "step_count": episode.steps if episode else 0}

    def abandon(self, reason: str) -> None:
        if self.episode:
            self.episode.abandon(reason)
        self.episode = None

    def _cached_reply(self, request_id: str, data: Any) -> asyncio.Task[JsonObject]:
        cached, named = self._cached_steps.get(request_id), f"The request_id {quoted(request_id)}"
        if cached is None:
            raise OutOfOrder(f"{named} was applied too long ago for its reply to be repeated.")
        if cached.fingerprint != _fingerprint(data):
            raise OutOfOrder(f"{named} was used for another action. Give each step its own.")
        return cached.reply

    def _send(self, data: Any) -> TrialEpisode:
        """Validate the action of each seat that must act, and send them all."""
        episode = self.check_steppable()
        acting = episode.acting
        if self.keyed:
            try:
                _check_keys(data, acting)
            except Refusal as refusal:
                given = data if isinstance(data, dict) else {}
                _count(episode, [name for name in acting if name not in given] or acting, refusal)
                raise
        actions, infos = {}, {}
        for name in acting:
            given, under = (data[name], name) if self.keyed else (data, "")
            form, turn = self.forms[name], episode.turns[name]
            try:
                actions[name], infos[name] = form.action(
                    given, turn.choices, self._engine.settings.limits, self._check, under
                )
            except Refusal as refusal:
                _count(episode, [name], refusal)
                raise
        try:
            episode.send(actions, infos)
        except UsageError as error:
            _count(episode, acting, error)
            raise invalid_field("", f"The action cannot be sent. {error}") from None
        return episode

    async def _answer(
        self,
        episode: TrialEpisode,
        data: Any,
        timeout: float | None = None,
        request_id: str | None = None,
    ) -> JsonObject:
        self.waiting += 1
        try:
            if timeout is None:
                await episode.answer()
            else:
                await _answer_within(timeout, episode)
        except BadAction as error:  # from another process or a server. Nothing was played.
            if request_id is not None:
                self._request_ids.pop(request_id, None)
                self._cached_steps.pop(request_id, None)
            _count(episode, episode.acting[:1], error)
            under = episode.acting[0] if self.keyed else ""
            raise invalid(error.problems, data[under] if under else data, under) from None
        finally:
            self._end_wait()
        return self._reply(episode)

    def _end_wait(self) -> None:
        self.waiting -= 1
        self.used_at = monotonic()

    def _reply(self, episode: TrialEpisode) -> JsonObject:
        assert episode.trial is not None
        if not self.keyed:
            reply = self._seat_part(episode, *episode.turns)
        else:
            reply = {}
            for name in episode.turns:
                for key, value in self._seat_part(episode, name).items():
                    reply.setdefault(key, {})[name] = value
            if not (episode.steps or episode.done):
                reply["reward"] = None
            reply["acting"] = episode.acting
            reply["metadata"] = {**reply["metadata"], "acting": episode.acting}
        reply["done"] = episode.done
        reply["episode_id"] = self.episode_id
        reply["trial_id"] = episode.trial.id
        return reply

    def _seat_part(self, episode: TrialEpisode, name: str) -> JsonObject:
        turn, form = episode.turns[name], self.forms[name]
        observation = form.observation(turn.observation) if turn.tick >= 0 else {}
        info, extras = to_json(turn.info) if turn.info else {}, form.beside(turn)
        if turn.coaching:
            info |= turn.coaching.as_info(form.played)
        if name in episode.late:
            extras["late"] = True
        # OpenEnv's clients hand on nothing from beside the observation but "metadata".
        own = observation.get("metadata")
        metadata = {**extras, **info, **(own if isinstance(own, dict) else {})}
        part = {
            "observation": observation,
            "reward": turn.reward if episode.steps or turn.done else None,
            "terminated": turn.terminated,
            "truncated": turn.truncated,
            "info": info,
            "metadata": metadata,
            **extras,
        }
        if turn.done:
            part |= {"outcome": turn.outcome, "reason": turn.reason}
        return part


def _needs_owner(plan: Plan) -> bool:
    """Return whether the environment is hosted here, and keeps a caller's state across resets."""
    seat = plan.spec.environment
    return seat.reuse and seat.endpoint == LOCAL and traits_of(seat.adapter).keeps_state


def request_id_of(body: Mapping[str, Any]) -> str | None:
    given = body.get("request_id")
    if given is not None and not (type(given) in (str, int) and len(str(given)) <= LONGEST_ID):
        message = f'"request_id" must be text of up to {LONGEST_ID} characters.'
        raise invalid_field("request_id", message, body)
    return None if given is None else str(given)


async def _answer_within(seconds: float, episode: TrialEpisode) -> None:
    """Wait for the step's result. On timeout, end the episode and name who was slow."""
    stepping = asyncio.create_task(episode.answer())
    try:
        await asyncio.wait([stepping], timeout=seconds)
        if stepping.done():
            stepping.result()
            return
        assert episode.trial is not None
        trial = episode.trial
        slow = [
            trial.participant(who).name if isinstance(who, int) else who for who in trial.awaited
        ]
        slowest = min(slow, default="store")
        message = (
            f'"{slowest}" took more than the timeout_s of {seconds:g}, which ended the episode.'
        )
        episode.abandon(message)
        raise Refusal(504, "timeout", message, participant=slowest)
    finally:
        stepping.cancel()


def _count(episode: TrialEpisode, seats: Iterable[str], error: Exception) -> None:
    """Count a refused action in the diagnostics of each of these seats."""
    assert episode.trial is not None
    for name in seats:
        episode.trial.diagnostics.note_refused(name, str(error))


def _check_keys(data: Any, acting: list[str]) -> None:
    needed = f"This step takes an object with an action for each of: {', '.join(acting)}."
    if not isinstance(data, dict):
        raise invalid_field("", needed)
    for name in acting:
        if name not in data:
            raise invalid_field(name, f'There is no action for "{name}". {needed}')
    for name, action in data.items():
        if name not in acting and action is not None:
            raise invalid_field(name, f"{quoted(name)} is not to act now. {needed}")


def _fingerprint(data: Any) -> int:
    return hash(json.dumps(data, sort_keys=True))
