"""The orchestrator's end of the batched link."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import cast

from trialyard._base.faults import Fault, FaultCode
from trialyard._base.limits import Limits
from trialyard._core.outcomes import Ending, Outcome
from trialyard._core.ticks import (
    PNG,
    SVG,
    Dismissal,
    Extras,
    Message,
    ObservationSet,
    Picture,
    Reward,
    SentSignal,
)
from trialyard._links.batched import frames
from trialyard._links.batched.frames import (
    ACTION,
    OBSERVATION,
    OBSERVATIONS,
    REWARD,
    REWARD_BYTES,
    STEP,
)
from trialyard._links.batched.weights import read_request, write_item
from trialyard._links.weights import WeightResponder
from trialyard._sessions.host import Nobody
from trialyard._sessions.ports import Downlink, SessionInit, Uplink
from trialyard._sessions.weights import WeightSource
from trialyard._wire import link_pb2

UplinkAddress = tuple[Uplink, int]
"""A participant's trial, and its `who` there."""

_SPARE_BYTES = 2**20  # so that a payload just within the limit may still bring its rewards
DeclineHandlers = dict[int, Callable[[], None]]
"""By link id, what to call if a draining service declines a participant not yet reached."""


class BatchedParticipants:
    """The orchestrator's end of one stream, with all the participants beyond it."""

    def __init__(self, limits: Limits, weights: WeightSource | None = None) -> None:
        self._limits = limits
        self.writer = frames.FrameWriter()
        send = partial(write_item, self.writer)
        self._responder = WeightResponder(weights, send, limits) if weights else None
        self._uplinks: dict[int, UplinkAddress] = {}
        self._unreached: DeclineHandlers = {}
        self._link_ids = count()
        self.takes_coaches = False
        """Whether the host has said that it knows the items about coaching."""

    @property
    def seated(self) -> int:
        return len(self._uplinks)

    def open(
        self,
        init: SessionInit,
        uplink: Uplink,
        who: int,
        declined: Callable[[], None] | None = None,
    ) -> Downlink:
        assert init.cast is not None
        link_id = next(self._link_ids)
        if declined:
            self._unreached[link_id] = declined
        message = link_pb2.Opening(
            trial_id=init.trial_id,
            name=init.name,
            implementation=init.implementation,
            actor_class=init.actor_class,
            environment_name=init.environment_name,
            actor_names=init.cast.names[:-1],
            actor_classes=[actor_class for _, actor_class in init.cast.actors],
            actor_teams=init.cast.teams,
            seed=init.seed,
            config=init.config,
            types=init.types,
            observation_shape=init.observation_shape,
            action_shape=init.action_shape,
            default_action=init.default_action,
            args=frames.join_args(init.args, record_state=init.record_state, reuse=init.reuse),
            past_release_1=True,
            record_pictures=init.record_pictures,
            orchestrator=init.orchestrator,
        )
        payload = message.SerializeToString()
        if len(payload) > self._limits.message_bytes.value + _SPARE_BYTES:
            fault = Fault("code", str(self._limits.too_large("Its config", len(payload))))
            asyncio.get_running_loop().call_soon(uplink.left, who, fault)
            return Nobody()
        self._uplinks[link_id] = uplink, who
        self.writer.codes += (frames.OPEN_COACH if init.coached else frames.OPEN, link_id)
        if init.coached:
            self.writer.names.append(init.coached)
        self.writer.add_payload(payload)
        self.writer.end_item()
        return _RemoteDownlink(
            self.writer, link_id, self._uplinks, self._limits, self.takes_coaches
        )

    def receive(self, frame: link_pb2.Frame | None) -> None:
        read_items(frame, self._uplinks, self._limits, self._responder, self._unreached)
        self.writer.halve(len(self._uplinks))

    def lose_all(self, fault: Fault) -> None:
        if self._responder:
            self._responder.close()
        while self._uplinks:
            uplink, who = self._uplinks.popitem()[1]
            uplink.left(who, fault)


class _RemoteDownlink:
    """A `Downlink` that writes each call as an item.

    It fails its participant for an item that is too large. Sends within the limit may add up past
    it, and then gRPC would end the whole stream.
    """

    __slots__ = ("_limits", "_link_id", "_room", "_takes_coaches", "_uplinks", "_writer")

    def __init__(
        self,
        writer: frames.FrameWriter,
        link_id: int,
        uplinks: dict[int, UplinkAddress],
        limits: Limits,
        takes_coaches: bool,
    ) -> None:
        self._limits = limits
        self._takes_coaches = takes_coaches
        self._room = self._limits.message_bytes.value + _SPARE_BYTES
        self._uplinks = uplinks
        self._writer = writer
        self._link_id = link_id

    def observe(
        self,
        tick: int,
        payload: bytes | None,
        role: int,
        rewards: Sequence[Reward],
        extras: Extras | None,
    ) -> None:
        size = len(payload) if payload else 0
        for reward in rewards:
            size += len(reward.user_data) + REWARD_BYTES if reward.user_data else REWARD_BYTES
        if extras:
            size += len(extras.info or b"") + len(extras.choices or b"")
            size += len(extras.proposal or b"")
        if size > self._room:
            self._give_up("Its observation, with its rewards,", size)
            return
        writer = self._writer
        writer.codes += (OBSERVATION, self._link_id, tick, role)
        writer.add_observation(payload)
        writer.add_rewards(rewards)
        writer.add_extras(extras)
        writer.end_item()

    def step(
        self, tick: int, actions: Sequence[bytes | None], statuses: Sequence[int], last: bool
    ) -> None:
        sent, size = [], 0
        for action in actions:
            if action is not None:
                sent.append(action)
                size += len(action)
        if size > self._room:
            self._give_up("Its set of actions", size)
            return
        writer = self._writer
        writer.codes += (STEP, self._link_id, tick, 1 if last else 0, len(statuses))
        writer.codes += statuses
        writer.payloads += sent
        writer.size += size
        writer.end_item()

    def message(self, message: Message) -> None:
        if len(message.payload) > self._room:
            self._give_up("A message for it", len(message.payload))
            return
        writer = self._writer
        writer.codes += (frames.MESSAGE_IN, self._link_id, message.tick)
        writer.names.append(message.sender)
        writer.add_payload(message.payload)
        writer.end_item()

    def signal(self, signal: SentSignal) -> None:
        texts = len(signal.text.encode()) + len(signal.source.encode())
        if (size := texts + len(signal.data or b"")) > self._room:
            self._give_up("A signal for it", size)
            return
        writer = self._writer
        writer.codes += (frames.SIGNAL, self._link_id)
        writer.names += (signal.text, signal.source)
        writer.size += texts
        writer.add_optional(signal.data)
        writer.end_item()

    def overrule(self, tick: int, action: bytes) -> None:
        if self._takes_coaches and len(action) <= self._room:
            self._writer.codes += (frames.OVERRULE, self._link_id, tick)
            self._writer.add_payload(action)
            self._writer.end_item()

    def draw(self, seat: str) -> bool:
        self._writer.codes += (frames.DRAW, self._link_id)
        self._writer.names.append(seat)
        self._writer.end_item()
        return True

    def end(self, ending: Ending, rewards: Sequence[Reward]) -> None:
        size = sum(len(reward.user_data or b"") + REWARD_BYTES for reward in rewards)
        if size > self._room:
            self._give_up("Its last set of rewards", size)
            return
        writer = self._writer
        writer.codes += (frames.END, self._link_id)
        writer.names += (ending.outcome or "", ending.reason)
        writer.size += len(ending.reason)
        writer.add_rewards(rewards)
        writer.end_item()

    def _give_up(self, what: str, size: int) -> None:
        if self._link_id in self._uplinks:
            (uplink, who), self._uplinks[self._link_id] = self._uplinks[self._link_id], _CLOSED
            fault = Fault("code", str(self._limits.too_large(what, size)))
            self.end(Ending(Outcome.FAILED, fault.message), ())
            uplink.left(who, fault)


class _NullUplink:
    """An `Uplink` that drops the items of a participant that has left."""

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *arguments: None


_CLOSED: UplinkAddress = cast(Uplink, _NullUplink()), 0


def read_items(
    frame: link_pb2.Frame | None,
    uplinks: dict[int, UplinkAddress],
    limits: Limits,
    responder: WeightResponder | None = None,
    unreached: DeclineHandlers | None = None,
) -> None:
    """Pass each item of a frame to its trial, and remove those who leave from `uplinks`."""
    with frames.reading(frame) as read:
        codes, code, number, payload = read.codes, read.code, read.number, read.payload
        while codes:
            kind, link_id = code(), code()
            uplink, who = uplinks.get(link_id, _CLOSED)
            if kind == ACTION:
                uplink.act(who, code(), payload(), payload() if code() else None)
            elif kind == REWARD:
                uplink.reward(
                    who,
                    read.name(),
                    code(),
                    number(),
                    number(),
                    payload() if code() else None,
                    read.part() if read.parts else "",
                )
            elif kind == OBSERVATIONS:
                uplink.observe(who, _observations(read))
            elif kind == frames.ACCEPT:
                uplink.accept(who, code(), read.optional())
            elif kind == frames.MESSAGE_OUT:
                uplink.message(who, read.name(), code(), read.payload())
            elif kind == frames.REACHED:
                if unreached:
                    unreached.pop(link_id, None)
                uplink.reached(who)
            elif kind == frames.READY:
                uplink.ready(who)
            elif kind == frames.DONE:
                uplink.done(who)
            elif kind == frames.LEFT:
                fault = _fault(read) if code() else None
                uplinks.pop(link_id, None)
                declined = unreached.pop(link_id, None) if unreached else None
                if declined and fault and fault.code is FaultCode.DECLINED:
                    declined()
                else:
                    uplink.left(who, fault)
            elif kind == frames.DISMISS:
                uplink.dismiss(who, Dismissal(code(), read.payload(), read.extras() or Extras()))
            elif kind == frames.STATE:
                uplink.set_state(who, read.payload())
            elif kind == frames.DRAWN:
                tick, seat, problem = code(), read.name(), read.name()[: frames.LONGEST_REPORT]
                uplink.drawn(who, seat, tick, _picture(read, limits), problem)
            elif kind == frames.PLAYED:
                uplink.played(who, read.name(), code(), code())
            elif kind in (frames.FETCH, frames.HEARD) and responder:
                responder.receive(read_request(kind, read))
            elif kind == frames.CONGESTED:
                uplink.congested(who, bool(code()))
            else:
                raise ValueError(f"no item has the kind {kind}")


def _observations(read: frames.FrameReader) -> ObservationSet:
    code = read.code
    final, payloads = code() != 0, []
    for _ in range(code()):
        payloads.append(read.observation())
    acting = None if (asked := code()) < 0 else tuple(read.several_codes(asked))
    count = code()
    return ObservationSet(payloads, acting, _extras(read, count) if count else None, final)


def _extras(read: frames.FrameReader, count: int) -> dict[int, Extras]:
    return {read.code(): read.extras() or Extras() for _ in range(count)}


def _picture(read: frames.FrameReader, limits: Limits) -> Picture | None:
    media_type, data = read.name(), read.optional()
    if data is None:
        return None
    if media_type not in (SVG, PNG) or len(data) > limits.picture_bytes.value:
        raise ValueError(f"a picture is over {limits.picture_bytes}, or neither SVG nor PNG")
    return Picture(media_type, data)


def _fault(read: frames.FrameReader) -> Fault:
    tick = read.code()
    return frames.checked_fault(read.name(), read.name(), read.name(), tick if tick >= 0 else None)
