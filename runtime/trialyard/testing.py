"""Test an environment or an actor on its own, with no port, project or sleep."""

from trialyard._sessions.events import ActorInfo, EventType
from trialyard._testing.actor import MockActorSession
from trialyard._testing.contract import check_environment
from trialyard._testing.environment import MockEnvironmentSession
from trialyard._testing.sent import SentEvent, SentMessage, SentReward

__all__ = [
    "ActorInfo",
    "EventType",
    "MockActorSession",
    "MockEnvironmentSession",
    "SentEvent",
    "SentMessage",
    "SentReward",
    "check_environment",
]
