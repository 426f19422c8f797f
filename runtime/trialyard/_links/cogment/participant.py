"""The orchestrator's end of a Cogment stream, which serves one participant in one trial."""

from collections.abc import Callable, Sequence
from functools import partial
from time import time_ns
from typing import Any

from google.protobuf.message import DecodeError

from trialyard._base.errors import PeerError
from trialyard._base.faults import Fault
from trialyard._base.limits import Limits
from trialyard._core.faults import parts_not_delivered
from trialyard._core.frozen_texts import ending_text, speaks_cogment
from trialyard._core.outcomes import Ending
from trialyard._core.rewards import by_tick
from trialyard._core.ticks import (
    LAST,
    NOW,
    VIEW,
    Extras,
    Message,
    ObservationSet,
    Reward,
    SentSignal,
)
from trialyard._links.batched.participants import UplinkAddress, read_items
from trialyard._links.cogment import messages
from trialyard._links.grpc.streams import Outgoing
from trialyard._links.replicas import TrialPort
from trialyard._sessions.ports import SessionInit
from trialyard._wire import cogment_pb2 as wire
from trialyard._wire.link_pb2 import Frame


class CogmentParticipant:
    """A `Downlink` over one Cogment stream.

    Its owner sends what is in `outgoing`, passes what arrives to `receive`, and calls `leave` when
    the stream closes.
    """

    def __init__(
        self,
        init: SessionInit,
        uplink: TrialPort,
        who: int,
        limits: Limits,
        declined: Callable[[], None] | None = None,
    ) -> None:
        """`declined` is called in place of `uplink.left` if a draining service turns it away."""
        self.outgoing: Outgoing[Any] = Outgoing(partial(uplink.congested, who))
        self.acknowledged = False
        self.caveat = speaks_cogment(init.name)
        """The warning, for its trial, of what this protocol cannot carry."""
        self._name = init.name
        self._limits = limits
        self._uplink = uplink
        self._who = who
        self._uplinks: dict[int, UplinkAddress] = {0: (uplink, who)}
        self._unreached = {0: declined} if declined else {}
        self._input = wire.ActorRunTrialInput if init.actor_class else wire.EnvRunTrialInput
        self._unsent_rewards: list[Reward] = []
        self._had_last = False
        self._next_set_is_final = False
        self._next_tick = 0
        self._send(init_input=_initial_input(init))

    def observe(
        self,
        tick: int,
        payload: bytes | None,
        role: int,
        rewards: Sequence[Reward],
        extras: Extras | None,
    ) -> None:
        self._unsent_rewards += rewards
        if role == VIEW:
            return
        self._send_rewards()
        if role == LAST:
            self._had_last = True
            self._send(wire.LAST)
        if payload is None:  # it would wait for an observation before it acknowledged
            self._uplink.done(self._who)
        else:
            seen = wire.Observation(tick_id=tick, timestamp=time_ns(), content=payload)
            self._send(observation=seen)

    def step(
        self, tick: int, actions: Sequence[bytes | None], statuses: Sequence[int], last: bool
    ) -> None:
        self._next_tick = max(self._next_tick, tick + 1)
        if last:
            self._send(wire.LAST)
        action_set = wire.ActionSet(
            tick_id=tick,
            timestamp=time_ns(),
            actions=[action or b"" for action in actions],
            unavailable_actors=[who for who, action in enumerate(actions) if action is None],
        )
        self._send(action_set=action_set)

    def message(self, message: Message) -> None:
        self._send(
            message=messages.message(message.sender, self._name, message.tick, message.payload)
        )

    def signal(self, signal: SentSignal) -> None:
        """Do nothing: the protocol has no signals, as the trial's warning says."""

    def overrule(self, tick: int, action: bytes) -> None:
        """Do nothing: Cogment's protocol has no such message."""

    def draw(self, seat: str) -> bool:
        return False

    def end(self, ending: Ending, rewards: Sequence[Reward]) -> None:
        if self._had_last:
            self._unsent_rewards += rewards
            self._send_rewards()
        self._send(wire.END, details=ending_text(ending))
        self.outgoing.close()

    def receive(self, output: Any) -> None:
        if output is None:
            raise PeerError("it sent something that is not a message of Cogment's protocol.")
        if not self._uplinks:
            return
        uplink, who, data = self._uplink, self._who, output.WhichOneof("data")
        if output.state == wire.LAST:
            self._next_set_is_final = True
        elif output.state == wire.LAST_ACK:
            self.acknowledged = True
            uplink.done(who)
        elif output.state != wire.NORMAL:
            pass  # a heartbeat must not be echoed, and only the orchestrator may end a trial
        elif data == "action":
            uplink.act(who, output.action.tick_id, output.action.content, None)
        elif data == "observation_set":
            self._receive_observations(output.observation_set)
        elif data == "reward":
            target = output.reward.receiver_name
            for each in messages.sources_of(output.reward):
                uplink.reward(who, target, each.tick, each.value, each.confidence, each.user_data)
        elif data == "message":
            self._receive_message(output.message)
        elif data == "init_output":
            uplink.ready(who)

    def decline(self) -> None:
        if self._uplinks.pop(0, None):
            self._unreached.pop(0)()

    def leave(self, fault: Fault | None) -> None:
        if self._uplinks.pop(0, None):
            self._uplink.left(self._who, fault)

    def _receive_observations(self, observations: wire.ObservationSet) -> None:
        if observations.tick_id not in (NOW, self._next_tick):
            problem = (
                f"it numbered the observations of tick {self._next_tick} as {observations.tick_id}."
            )
            self.leave(Fault("code", problem))
            self.outgoing.close()
            return
        self._next_tick += 1
        payloads = messages.payloads_of(observations)
        self._uplink.observe(self._who, ObservationSet(payloads, final=self._next_set_is_final))

    def _receive_message(self, message: wire.Message) -> None:
        if message.payload.type_url != messages.ASIDE_TYPE:
            payload = message.payload.SerializeToString()
            self._uplink.message(self._who, message.receiver_name, message.tick_id, payload)
            return
        try:
            frame = Frame.FromString(message.payload.value)
        except DecodeError:
            frame = None
        read_items(frame, self._uplinks, self._limits, unreached=self._unreached)

    def _send_rewards(self) -> None:
        rewards, self._unsent_rewards = self._unsent_rewards, []
        if any(reward.part for reward in rewards):
            warning = parts_not_delivered(self._name)
            self._uplink.warn(warning, parts_not_delivered)  # one for the trial
        for sources in by_tick(rewards):
            self._send(reward=messages.reward(self._name, sources))

    def _send(self, state: wire.CommunicationState = wire.NORMAL, **data: Any) -> None:
        self.outgoing.put(self._input(state=state, **data))


def _initial_input(init: SessionInit) -> wire.ActorInitialInput | wire.EnvInitialInput:
    config = messages.serialized(init.config)
    if init.actor_class:
        return wire.ActorInitialInput(
            actor_name=init.name,
            actor_class=init.actor_class,
            impl_name=init.implementation,
            env_name=init.environment_name,
            config=config,
        )
    assert init.cast is not None
    return wire.EnvInitialInput(
        name=init.name,
        impl_name=init.implementation,
        actors_in_trial=messages.trial_actors(init.cast),
        config=config,
    )
