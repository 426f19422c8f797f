"""The participants' end of the batched link."""

from collections.abc import Callable
from functools import partial

from trialyard._base.faults import Fault
from trialyard._base.limits import Limits
from trialyard._core.cast import cast_of
from trialyard._core.outcomes import Ending
from trialyard._core.ticks import (
    ACTIVE,
    DEFAULT,
    NOW,
    Dismissal,
    Message,
    ObservationSet,
    Picture,
    SentSignal,
)
from trialyard._links.batched import frames
from trialyard._links.batched.frames import ABSENT, ACTION, OBSERVATION, OBSERVATIONS, REWARD, STEP
from trialyard._links.batched.weights import read_reply, write_item
from trialyard._links.weights import RemoteWeights
from trialyard._sessions.host import Nobody
from trialyard._sessions.ports import Downlink, SessionInit, Uplink
from trialyard._wire import link_pb2

Opener = Callable[[SessionInit, Uplink, int], Downlink]

_NOBODY = Nobody()
_ACTED = (ACTIVE, DEFAULT)


class UplinkWriter(frames.FrameWriter):
    """An `Uplink` that writes each call as an item. `who` is the participant's link id."""

    def reached(self, who: int) -> None:
        self._item(frames.REACHED, who)

    def ready(self, who: int) -> None:
        self._item(frames.READY, who)

    def observe(self, who: int, observations: ObservationSet) -> None:
        codes, acting, extras = self.codes, observations.acting, observations.extras
        codes += (OBSERVATIONS, who, 1 if observations.final else 0, len(observations.payloads))
        for payload in observations.payloads:
            self.add_observation(payload)
        codes += (-1,) if acting is None else (len(acting), *acting)
        codes.append(len(extras) if extras else 0)
        if extras:
            for actor, side in extras.items():
                codes.append(actor)
                self.add_extras(side)
        self.end_item()

    def dismiss(self, who: int, dismissal: Dismissal) -> None:
        self.codes += (frames.DISMISS, who, dismissal.actor)
        self.add_payload(dismissal.payload)
        self.add_extras(dismissal.extras)
        self.end_item()

    def set_state(self, who: int, state: bytes) -> None:
        self.add_payload(state)
        self._item(frames.STATE, who)

    def drawn(self, who: int, seat: str, tick: int, picture: Picture | None, problem: str) -> None:
        self.codes += (frames.DRAWN, who, tick)
        self.names += (seat, problem, picture.media_type if picture else "")
        self.add_optional(picture.data if picture else None)
        self.end_item()

    def act(self, who: int, tick: int, action: bytes, info: bytes | None) -> None:
        self.payloads.append(action)
        self.size += len(action)
        if info is None:
            self.codes += (ACTION, who, tick, ABSENT)
        else:
            self.codes += (ACTION, who, tick)
            self.add_optional(info)
        self.end_item()

    def accept(self, who: int, tick: int, info: bytes | None) -> None:
        self.codes += (frames.ACCEPT, who, tick)
        self.add_optional(info)
        self.end_item()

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
        self.names.append(target)
        self.numbers += (value, confidence)
        if part:
            self.add_part(part)
        if user_data is None:
            self.codes += (REWARD, who, tick, ABSENT)
        else:
            self.codes += (REWARD, who, tick)
            self.add_optional(user_data)
        self.end_item()

    def message(self, who: int, target: str, tick: int, payload: bytes) -> None:
        self.names.append(target)
        self.add_payload(payload)
        self._item(frames.MESSAGE_OUT, who, tick)

    def played(self, who: int, name: str, version: int, tick: int) -> None:
        self.names.append(name)
        self._item(frames.PLAYED, who, version, tick)

    def congested(self, who: int, congested: bool) -> None:
        self._item(frames.CONGESTED, who, int(congested))

    def done(self, who: int) -> None:
        self._item(frames.DONE, who)

    def left(self, who: int, fault: Fault | None) -> None:
        if fault is None:
            self._item(frames.LEFT, who, 0)
        else:
            self.names += (fault.kind, fault.message, fault.traceback)
            self.size += len(fault.message) + len(fault.traceback)
            self._item(frames.LEFT, who, 1, -1 if fault.tick is None else fault.tick)

    def _item(self, *codes: int) -> None:
        self.codes += codes
        self.end_item()


class BatchedTrials(UplinkWriter):
    """A host's end of one stream, which routes items to the participants that it runs."""

    def __init__(self, open_participant: Opener, limits: Limits) -> None:
        super().__init__()
        self._limits = limits
        self.weights = RemoteWeights(partial(write_item, self))
        self._open_participant = open_participant
        self._participants: dict[int, Downlink] = {}

    @property
    def has_participants(self) -> bool:
        return bool(self._participants)

    def left(self, who: int, fault: Fault | None) -> None:
        self._participants.pop(who, None)
        super().left(who, fault)

    def end_all(self, ending: Ending) -> None:
        self.weights.disconnect()
        for participant in list(self._participants.values()):
            participant.end(ending, ())

    def receive(self, frame: link_pb2.Frame | None) -> None:
        with frames.reading(frame) as read:
            codes, code, participants = read.codes, read.code, self._participants
            while codes:
                kind, link_id = code(), code()
                participant = participants.get(link_id, _NOBODY)
                if kind == OBSERVATION:
                    tick, role, payload = code(), code(), read.observation()
                    participant.observe(tick, payload, role, read.rewards(), read.extras())
                elif kind == STEP:
                    tick, last, statuses = code(), code() != 0, read.several_codes(code())
                    actions = []
                    for status in statuses:
                        actions.append(read.payload() if status in _ACTED else None)
                    participant.step(tick, actions, statuses, last)
                elif kind == frames.MESSAGE_IN:
                    participant.message(Message(read.name(), code(), read.payload()))
                elif kind == frames.SIGNAL:
                    participant.signal(SentSignal(read.name(), read.name(), read.optional()))
                elif kind == frames.OVERRULE:
                    participant.overrule(code(), read.payload())
                elif kind == frames.DRAW:
                    if not participant.draw(seat := read.name()):
                        self.drawn(link_id, seat, NOW, None, "")
                elif kind in (frames.LATEST, frames.WEIGHTS):
                    self.weights.receive(read_reply(kind, read))
                elif kind == frames.END:
                    participant.end(Ending(read.outcome(), read.name()), read.rewards())
                elif kind in (frames.OPEN, frames.OPEN_COACH) and link_id not in participants:
                    init = _init(link_pb2.Opening.FromString(read.payload()), self._limits)
                    init.coached = read.name() if kind == frames.OPEN_COACH else ""
                    participants[link_id] = self._open_participant(init, self, link_id)
                else:
                    raise ValueError(f"an item of kind {kind} is out of place")


def _init(message: link_pb2.Opening, limits: Limits) -> SessionInit:
    args, record_state, reuse = frames.split_args(message.args)
    if len(message.actor_names) > limits.actors.value:
        raise ValueError(f"a trial has more than {limits.actors} actors")
    actors = tuple(zip(message.actor_names, message.actor_classes, strict=True))
    if len(message.actor_teams) not in (0, len(actors)):
        raise ValueError("a trial's teams do not match its actors")
    return SessionInit(
        trial_id=message.trial_id,
        name=message.name,
        implementation=message.implementation,
        actor_class=message.actor_class,
        environment_name=message.environment_name,
        cast=cast_of(message.environment_name, actors, tuple(message.actor_teams)),
        seed=message.seed,
        config=message.config if message.HasField("config") else None,
        types=tuple(message.types),
        observation_shape=message.observation_shape,
        action_shape=message.action_shape,
        default_action=message.default_action if message.HasField("default_action") else None,
        args=args,
        record_state=record_state,
        reuse=reuse,
        past_release_1=message.past_release_1,
        record_pictures=message.record_pictures,
        orchestrator=message.orchestrator,
    )
