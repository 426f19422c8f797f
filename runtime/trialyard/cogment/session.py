"""The base session and the events that it receives, under Cogment's module name."""

from trialyard._sessions.events import (
    ActorInfo,
    ActorStatus,
    EventType,
    RecvAction,
    RecvEvent,
    RecvMessage,
    RecvObservation,
    RecvReward,
    RecvRewardSource,
)
from trialyard._sessions.session import Session

__all__ = [
    "ActorInfo",
    "ActorStatus",
    "EventType",
    "RecvAction",
    "RecvEvent",
    "RecvMessage",
    "RecvObservation",
    "RecvReward",
    "RecvRewardSource",
    "Session",
]
