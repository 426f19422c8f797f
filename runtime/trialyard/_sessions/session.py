"""`Session`, the base of environment and actor sessions."""

import random
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from functools import cached_property
from math import isfinite
from typing import Any

from google.protobuf.message import Message

from trialyard._base.errors import UsageError, suggest
from trialyard._base.limits import Limits
from trialyard._core.outcomes import Outcome
from trialyard._core.ticks import NOW
from trialyard._sessions.catalog import ClassSpaces
from trialyard._sessions.events import RecvEvent
from trialyard._sessions.inbox import ANSWERED, Inbox
from trialyard._sessions.parts import PartNames
from trialyard._sessions.ports import SessionInit, Uplink
from trialyard._sessions.weights import WeightCache
from trialyard._spaces.space import Space, pack
from trialyard._spaces.values import encode_value


class Session:
    """One participant's connection to one trial: the events it receives, and what it sends.

    No send waits. Misuse raises `UsageError`, and a send after the end is ignored.
    """

    def __init__(
        self,
        init: SessionInit,
        uplink: Uplink,
        who: int,
        classes: Mapping[str, ClassSpaces],
        config: Any,
        received: Sequence[Space],
    ) -> None:
        self.name = init.name
        self.impl_name = init.implementation
        self.config = config
        self.seed = init.seed
        """The trial's seed for the environment; one derived from it and the name for an actor."""
        self._init = init
        self._limits = init.limits
        self._most_sends = init.limits.sends_per_tick.value
        self._uplink = uplink
        self._who = who
        self._classes = classes
        self._cast = init.cast
        self._inbox = self._new_inbox(received)
        self._started = False

    @cached_property
    def rng(self) -> random.Random:
        """A random generator of this session's own, seeded with `seed`."""
        return random.Random(self.seed)

    @cached_property
    def versions(self) -> dict[str, int]:
        """The version of each model that this session fetched last."""
        return {}

    @cached_property
    def _weights(self) -> WeightCache:
        """The cache of fetched weights. A host replaces it with one that its sessions share."""
        return WeightCache()

    @cached_property
    def _parts(self) -> PartNames:
        return PartNames(self._init)

    @property
    def outcome(self) -> Outcome | None:
        """How the trial ended for this participant. None until then."""
        return self._inbox.outcome

    @property
    def reason(self) -> str:
        """Why the trial ended, in words. Empty until it is over."""
        return self._inbox.ending.reason if self._inbox.ending else ""

    def get_trial_id(self) -> str:
        return self._init.trial_id

    def get_tick_id(self) -> int:
        """Return the latest tick received, read or not: at first -1 for an actor, else 0."""
        return self._inbox.tick

    def is_trial_over(self) -> bool:
        return self._inbox.ending is not None

    def all_events(self) -> AsyncGenerator[RecvEvent, None]:
        """Yield events until the trial is over. A hard end brings no ENDING or FINAL event."""
        if not self._started:
            raise not_started("all_events")
        return self._inbox.events()

    def event_loop(self) -> AsyncGenerator[RecvEvent, None]:
        """Cogment's old name for `all_events`."""
        return self.all_events()

    def add_reward(
        self,
        value: float,
        confidence: float,
        to: Iterable[str],
        tick_id: int = NOW,
        user_data: Message | None = None,
        part: str | None = None,
    ) -> None:
        """Reward the targets in `to` for the current tick, or for the past tick `tick_id`.

        `part` names what the reward is for. Records, exports and reports sum each part by itself.
        """
        if not self._started:
            raise not_started("add_reward")
        inbox = self._inbox
        if inbox.done:
            return
        try:
            finite = isfinite(value * confidence)
        except (TypeError, OverflowError):
            finite = False
        if not finite:
            raise UsageError(
                f"A reward needs a finite value and confidence, not {value!r} and {confidence!r}."
            )
        tick = self._reward_tick() if tick_id == NOW else _whole(tick_id)
        packed = (
            None
            if user_data is None
            else check_size(pack(user_data), "This user_data", self._limits)
        )
        part = "" if part is None else self._parts.checked(part)
        for target in self._receivers(to, "add_reward"):
            self._uplink.reward(
                self._who, target, tick, float(value), float(confidence), packed, part
            )

    def send_message(
        self, payload: Message, to: Iterable[str] = (), to_environment: bool = False
    ) -> None:
        """Send any protobuf message to the targets in `to`, which may name the environment."""
        if not self._started:
            raise not_started("send_message")
        if self._inbox.done:
            return
        packed = check_size(pack(payload), "This message", self._limits)
        environment = self._init.environment_name
        if to_environment:
            to = [*names_in(to, "send_message"), environment]
        for target in self._receivers(to, "send_message", environment):
            self._uplink.message(self._who, target, NOW, packed)

    async def fetch(self, name: str, version: int | None = None) -> Any:
        """Return a published model's data, by default its latest version. Arrays are read-only.

        It is cheap while the version stays the same, so it may be called on every tick.
        """
        orchestrator, source = self._init.orchestrator, self._uplink.weights
        version, data = await self._weights.fetch(orchestrator, source, name, version)
        self._note_version(name, version)
        return data

    def sending_done(self) -> None:
        """After `start(auto_done_sending=False)`: say that this participant will send no more."""
        if self._inbox.auto_done:
            raise UsageError("sending_done() needs start(auto_done_sending=False).")
        if not (self._inbox.last_data or self._inbox.ending):
            raise UsageError("sending_done() came too early: wait for the last observations.")
        self._inbox.finish_sending()

    def _note_version(self, name: str, version: int) -> None:
        if self.versions.get(name) != version:
            self.versions[name] = version
            if not self._inbox.done:
                tick = self._reward_tick() + (self._inbox.tick_to_answer == ANSWERED)
                self._uplink.played(self._who, name, version, max(tick, 0))

    def _start(self, auto_done_sending: bool) -> None:
        if self._started:
            raise UsageError("start() was called twice. A session starts once.")
        self._started = True
        self._inbox.auto_done = auto_done_sending
        if not self._inbox.done:
            self._uplink.ready(self._who)

    def _new_inbox(self, received: Sequence[Space]) -> Inbox:
        return Inbox(self._init, self._uplink, self._who, received)

    def _reward_tick(self) -> int:
        """Return the tick that a reward sent now belongs to."""
        raise NotImplementedError

    def _receivers(self, to: Iterable[str], call: str, environment: str | None = None) -> list[str]:
        """Return the targets to send to. It checks them all, so that a mistake sends nothing."""
        targets = to if type(to) is list else names_in(to, call)
        cast = self._cast
        for target in targets:
            if type(target) is not str or not cast or target not in cast.targets:
                targets = [each for each in targets if self._matches(each, call, environment)]
                break
        inbox = self._inbox
        inbox.sends = sends = inbox.sends + len(targets)
        if sends > self._most_sends:
            raise UsageError(
                f"One participant may send {self._limits.sends_per_tick} rewards and messages "
                "in a tick. Add them up, or use a wildcard."
            )
        return targets

    def _matches(self, target: object, call: str, environment: str | None = None) -> bool:
        """Return whether a target reaches anyone. Only a class wildcard may match nobody."""
        if not isinstance(target, str):
            raise UsageError(f"{call}() takes names as text, not {target!r}.")
        cast = self._cast
        if cast is None or target == environment or target in cast.targets:
            return True
        if target == cast.environment:
            raise UsageError(f'{call}() is for actors, and "{target}" is the environment.')
        if not (target.endswith(".*") and target[:-2] in self._classes):
            known = [*cast.names[:-1], *([environment] if environment else [])]
            known += filter(None, cast.teams)
            known += [name for name in cast.targets if name.endswith("*") and name != "*.*"]
            raise UsageError(f'{call}(): "{target}" matches nobody. {suggest(target, known)}')
        return False


def names_in(names: Iterable[str], call: str) -> list[str]:
    if isinstance(names, str):
        raise UsageError(f'{call}() takes a list of names, not text: write ["{names}"].')
    if not isinstance(names, Iterable):
        raise UsageError(f"{call}() takes a list of names, not {names!r}.")
    return list(names)


def check_size(payload: bytes, what: str, limits: Limits, info: bytes | None = None) -> bytes:
    """Return the payload, or raise if it is too large to send.

    The limit applies in one process too, so that a trial that works there works across several.
    """
    if (size := len(payload) + len(info or b"")) > limits.message_bytes.value:
        raise limits.too_large(f"{what}, with its info," if info else what, size)
    return payload


def encode_info(info: Mapping[str, Any], limits: Limits) -> bytes:
    if type(info) is not dict and not isinstance(info, Mapping):
        raise UsageError(f"info must be a dict, not a {type(info).__name__}.")
    return encode_value(info, limits)


def _whole(tick: Any) -> int:
    if not hasattr(tick, "__index__") or abs(tick) >= 2**63:
        raise UsageError(f"tick_id must be a whole number, not {tick!r}.")
    return int(tick)


def not_started(call: str) -> UsageError:
    return UsageError(f"{call}() came before start(). Call session.start() first.")
