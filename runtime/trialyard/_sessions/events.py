"""The events that a session receives. Their constructors are Cogment's, for users' tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from google.protobuf import any_pb2

from trialyard._core import rewards, ticks


class EventType(Enum):
    """The phase of an event: ACTIVE, ENDING once the trial begins to end, then an empty FINAL."""

    NONE = 0
    ACTIVE = 1
    ENDING = 2
    FINAL = 3


class ActorStatus(Enum):
    """Whether an actor acted on a tick. IDLE means that it was not asked to.

    Only datalogs show DEFAULT: a session sees a default action as ACTIVE.
    """

    UNKNOWN = ticks.AWAITED
    ACTIVE = ticks.ACTIVE
    UNAVAILABLE = ticks.UNAVAILABLE
    DEFAULT = ticks.DEFAULT
    IDLE = ticks.IDLE


@dataclass(init=False, slots=True, unsafe_hash=True)
class ActorInfo:
    """The name and class of one actor in a trial."""

    actor_name: str
    actor_class_name: str

    def __init__(self, name: str, class_name: str = "", *, actor_class: str = "") -> None:
        self.actor_name = name
        self.actor_class_name = class_name or actor_class


class RecvObservation:
    """An observation or a view, with the environment's `info` and `choices` for this actor."""

    __slots__ = ("choices", "info", "observation", "tick_id", "timestamp")

    def __init__(self, obs: Any, obs_space: Any) -> None:
        self.tick_id: int = obs.tick_id
        self.timestamp: int = obs.timestamp
        self.observation: Any = obs_space
        self.info: dict[str, Any] = {}
        self.choices: dict[str, list[Any]] = {}

    @property
    def snapshot(self) -> Any:
        """Cogment's old name for `observation`."""
        return self.observation

    def __repr__(self) -> str:
        return f"RecvObservation(tick_id={self.tick_id}, observation={self.observation!r})"


class RecvAction:
    """One actor's part of an action set. `action` is None unless `status` is ACTIVE."""

    __slots__ = ("action", "actor_index", "status", "tick_id", "timestamp")

    def __init__(
        self,
        actor_index: int,
        tick_id: int = 0,
        status: ActorStatus = ActorStatus.ACTIVE,
        timestamp: int = 0,
        action: Any = None,
        action_data: Any = None,
    ) -> None:
        if action_data is not None:  # the form of Cogment's SDK before 2.3
            tick_id, timestamp = action_data.tick_id, action_data.timestamp
        self.actor_index = actor_index
        self.tick_id = tick_id
        self.status = status
        self.timestamp = timestamp
        self.action = action

    def __repr__(self) -> str:
        return f"RecvAction({self.actor_index}, {self.status.name}, {self.action!r})"


class RecvRewardSource:
    """One `add_reward` that went into a reward. `part` is its name, or None."""

    __slots__ = ("confidence", "part", "sender_name", "user_data", "value")

    def __init__(self, src: Any) -> None:
        self.value: float = src.value
        self.confidence: float = src.confidence
        if isinstance(src, ticks.Reward):
            self.sender_name: str = src.sender
            self.user_data: any_pb2.Any = any_pb2.Any.FromString(src.user_data or b"")
            self.part: str | None = src.part or None
        else:
            self.sender_name, self.user_data, self.part = src.sender_name, src.user_data, None

    def __repr__(self) -> str:
        return f"RecvRewardSource({self.sender_name!r}, {self.value}, {self.confidence})"


class RecvReward:
    """The reward of one actor for one tick, merged from all its sources."""

    __slots__ = ("_sources", "_value", "receiver_name", "tick_id")

    def __init__(self, reward: Any) -> None:
        self.tick_id: int = reward.tick_id
        self.receiver_name: str = reward.receiver_name
        self._sources: Sequence[Any] = reward.sources
        self._value: float | None = reward.value

    @property
    def value(self) -> float:
        """The mean of the sources, weighted by confidence. To add rewards up, use `total`."""
        return rewards.weighted_mean(self._sources) if self._value is None else self._value

    @property
    def total(self) -> float:
        """The sum of value x confidence. Returns are made of this."""
        return rewards.total(self._sources)

    def get_nb_sources(self) -> int:
        return len(self._sources)

    def all_sources(self) -> Iterator[RecvRewardSource]:
        return map(RecvRewardSource, self._sources)

    def __repr__(self) -> str:
        return f"RecvReward(tick_id={self.tick_id}, total={self.total})"


class RecvMessage:
    """A message from another participant. Read it with `payload.Unpack(message)`."""

    __slots__ = ("payload", "receiver_name", "sender_name", "tick_id")

    def __init__(self, message: Any) -> None:
        self.tick_id: int = message.tick_id
        self.sender_name: str = message.sender_name
        self.receiver_name: str = message.receiver_name
        self.payload: any_pb2.Any = message.payload

    def __repr__(self) -> str:
        return f"RecvMessage(from {self.sender_name!r}, {self.payload.TypeName()})"


@dataclass(frozen=True, slots=True)
class Signal:
    """News from outside a trial. `data` is JSON-like."""

    text: str
    source: str = ""
    data: Any = None


class RecvEvent:
    """One event of a session: an observation, a view, an action set, a reward or a message."""

    __slots__ = ("actions", "messages", "observation", "rewards", "signals", "type", "view")

    def __init__(self, etype: EventType) -> None:
        self.type = etype
        self.observation: RecvObservation | None = None
        self.view: RecvObservation | None = None
        """An observation that asks for no action."""
        self.actions: list[RecvAction] = []
        self.rewards: list[RecvReward] = []
        self.messages: list[RecvMessage] = []
        self.signals: list[Signal] = []
        """Signals ride on an event that has an observation, a view or an action set."""

    def __repr__(self) -> str:
        held = self.observation or self.view or self.actions or self.rewards or self.messages
        return f"RecvEvent({self.type.name}{f', {held!r}' if held else ''})"
