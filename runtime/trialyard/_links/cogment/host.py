"""A participant's end of a Cogment stream."""

import asyncio
from dataclasses import replace
from time import time_ns
from typing import Any

from trialyard._base.errors import PeerError
from trialyard._base.faults import Fault
from trialyard._core.cast import cast_of
from trialyard._core.frozen_texts import read_ending
from trialyard._core.outcomes import Ending
from trialyard._core.seeds import checked_seed
from trialyard._core.ticks import (
    ACT,
    ACTIVE,
    IDLE,
    LAST,
    NO_TICK,
    NOW,
    UNAVAILABLE,
    Dismissal,
    Extras,
    Message,
    ObservationSet,
    Picture,
    Reward,
)
from trialyard._links.batched.host import Opener, UplinkWriter
from trialyard._links.cogment import messages
from trialyard._links.grpc.streams import Outgoing
from trialyard._sessions.ports import Downlink, SessionInit
from trialyard._sessions.weights import NoWeights
from trialyard._wire import cogment_pb2 as wire


class CogmentTrial:
    """An `Uplink` over one Cogment stream.

    Its owner sends what is in `outgoing`, passes what arrives to `receive`, and calls `end` when
    the stream closes.
    """

    weights = NoWeights(
        '"{name}" cannot be fetched: Cogment\'s protocol carries no weights. Use a trialyard '
        "orchestrator, and `serve` without `--protocol cogment`."
    )

    def __init__(
        self,
        trial_id: str,
        output: Any,
        open_participant: Opener,
        *,
        asides: bool = False,
        past_release_1: bool = False,
    ) -> None:
        """`output` is the type of the messages to send. `asides` needs a trialyard orchestrator."""
        self.outgoing: Outgoing[Any] = Outgoing()
        self.gone = asyncio.Event()
        self.fault: Fault | None = None
        self.participant: Downlink | None = None
        self._trial_id = trial_id
        self._output = output
        self._open_participant = open_participant
        self._asides = UplinkWriter() if asides else None
        self._past_release_1 = past_release_1
        self._greeted = False
        self._rewards: list[Reward] = []
        self._tick = 0
        self._last_announced = self._last_received = False
        self._acting: tuple[int, ...] | None = None
        self._dismissed: set[int] = set()

    def greet(self, **seat: str) -> None:
        """Send the first message: a service as its code starts, a client to ask for a seat."""
        if not self._greeted:
            self._greeted = True
            self._send(init_output=seat)

    # From the orchestrator

    def receive(self, received: Any) -> None:
        if received is None:
            raise PeerError("it sent something that is not a message of Cogment's protocol.")
        data, participant = received.WhichOneof("data"), self.participant
        if received.state == wire.HEARTBEAT:
            self._send(wire.HEARTBEAT)
        elif received.state == wire.LAST:
            self._last_announced = True
        elif received.state == wire.END:
            self.end(read_ending(received.details))
        elif participant is None:
            if data == "init_input":
                self.participant = self._open_participant(self._init(received.init_input), self, 0)
        elif data == "observation":
            self._tick = received.observation.tick_id
            self._observe(participant, received.observation.content)
        elif data == "action_set":
            self._step(participant, received.action_set)
        elif data == "reward":  # always sent just before an observation, or the end
            self._rewards += messages.sources_of(received.reward)
        elif data == "message":
            sent = received.message
            payload = sent.payload.SerializeToString()
            participant.message(Message(sent.sender_name, sent.tick_id, payload))

    def end(self, ending: Ending) -> None:
        if self.participant is None:
            self.left(0, None)
            return
        is_actor = self._output is wire.ActorRunTrialOutput
        if is_actor and self._last_announced and not self._last_received:
            self._observe(self.participant, None)
        self.participant.end(ending, self._rewards)

    def _observe(self, participant: Downlink, payload: bytes | None) -> None:
        rewards, self._rewards = self._rewards, []
        self._last_received = self._last_announced
        participant.observe(
            self._tick, payload, LAST if self._last_received else ACT, rewards, None
        )

    def _step(self, participant: Downlink, action_set: wire.ActionSet) -> None:
        actions: list[bytes | None] = list(action_set.actions)
        statuses = [ACTIVE] * len(actions)
        for who in set(action_set.unavailable_actors) & set(range(len(actions))):
            idle = who in self._dismissed or (self._acting is not None and who not in self._acting)
            actions[who], statuses[who] = None, IDLE if idle else UNAVAILABLE
        participant.step(action_set.tick_id, actions, statuses, self._last_announced)

    def _init(self, initial: Any) -> SessionInit:
        init = SessionInit(
            trial_id=self._trial_id,
            name="",
            environment_name="",
            implementation=initial.impl_name,
            seed=checked_seed(None),
            config=messages.content_of(initial, "config"),
            turns=self._asides is not None,
            past_release_1=self._past_release_1,
        )
        if isinstance(initial, wire.ActorInitialInput):
            if not initial.actor_class:
                raise PeerError("it opened an actor that has no class.")
            init.name, init.actor_class = initial.actor_name, initial.actor_class
            init.environment_name = initial.env_name
        else:
            init.name = init.environment_name = initial.name
            actors = tuple((actor.name, actor.actor_class) for actor in initial.actors_in_trial)
            init.cast = cast_of(initial.name, actors)
        return init

    # From the participant

    def reached(self, who: int) -> None:
        pass

    def ready(self, who: int) -> None:
        self.greet()

    def observe(self, who: int, observations: ObservationSet) -> None:
        self._acting = observations.acting
        flagged = observations.final and observations.extras
        if self._asides and (observations.acting is not None or flagged):
            flags = {who: _flags(side) for who, side in (observations.extras or {}).items()}
            self._asides.observe(who, replace(observations, extras=flags if flagged else None))
            self._send_aside()
            return
        # Cogment's orchestrator expects no LAST after its own. Ours learns from it of an `end()`.
        if observations.final and (self._asides or not self._last_announced):
            self._send(wire.LAST)
        self._send(observation_set=messages.observation_set(NOW, observations.payloads))

    def dismiss(self, who: int, dismissal: Dismissal) -> None:
        assert self._asides is not None  # or else the session has raised
        self._dismissed.add(dismissal.actor)
        self._asides.dismiss(who, replace(dismissal, extras=_flags(dismissal.extras)))
        self._send_aside()

    def set_state(self, who: int, state: bytes) -> None:
        if self._asides:
            self._asides.set_state(who, state)
            self._send_aside()

    def drawn(self, who: int, seat: str, tick: int, picture: Picture | None, problem: str) -> None:
        """Do nothing: no picture can be asked for over this link."""

    def accept(self, who: int, tick: int, info: bytes | None) -> None:
        raise AssertionError("Cogment's protocol starts no coach.")

    def act(self, who: int, tick: int, action: bytes, info: bytes | None) -> None:
        if tick != NO_TICK:
            self._send(action=wire.Action(tick_id=tick, timestamp=time_ns(), content=action))

    def reward(
        self,
        who: int,
        target: str,
        tick: int,
        value: float,
        confidence: float,
        user_data: bytes | None,
        part: str = "",
    ) -> None:
        if part and self._asides:
            self._asides.reward(who, target, tick, value, confidence, user_data, part)
            self._send_aside()
            return
        self._send(reward=messages.reward(target, [Reward("", tick, value, confidence, user_data)]))

    def message(self, who: int, target: str, tick: int, payload: bytes) -> None:
        self._send(message=messages.message("", target, tick, payload))

    def played(self, who: int, name: str, version: int, tick: int) -> None:
        """Do nothing: no weights can be fetched over this link."""

    def congested(self, who: int, congested: bool) -> None:
        if self._asides:
            self._asides.congested(who, congested)
            self._send_aside()

    def done(self, who: int) -> None:
        self._send(wire.LAST_ACK)

    def left(self, who: int, fault: Fault | None) -> None:
        self.fault = fault
        if fault and self._asides:
            self._asides.left(who, fault)
            self._send_aside()
        self.outgoing.close()
        self.gone.set()

    def _send_aside(self) -> None:
        assert self._asides is not None
        for frame in self._asides.take_frames():
            payload = {"type_url": messages.ASIDE_TYPE, "value": frame.SerializeToString()}
            self._send(message={"tick_id": NOW, "payload": payload})

    def _send(self, state: wire.CommunicationState = wire.NORMAL, **data: Any) -> None:
        self.outgoing.put(self._output(state=state, **data))


def _flags(extras: Extras) -> Extras:
    """Keep only the ending flags, since info and choices never travel on this link."""
    return Extras(terminated=extras.terminated, truncated=extras.truncated)
