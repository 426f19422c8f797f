"""What an implementation sent, as its test sees it."""

import copy
from typing import Any, NamedTuple

from trialyard._core.ticks import NOW


class SentReward(NamedTuple):
    """The arguments of one `add_reward`."""

    value: float
    confidence: float
    to: list[str]
    tick_id: int = NOW
    user_data: Any = None


class SentMessage(NamedTuple):
    """One `send_message`. `payload` is the message itself, not a packed one."""

    payload: Any
    to: list[str]


class _EventFields(NamedTuple):
    tick_id: int
    done: bool
    observations: list[tuple[str, Any]]
    rewards: list[SentReward]
    messages: list[SentMessage]
    error: BaseException | None = None


class SentEvent(_EventFields):
    """One set of observations, with the rewards and messages added since the previous one.

    The attributes below are not part of the tuple. Their keys are actors' names, never wildcards.
    """

    acting: list[str]
    """Who must act. Empty once `done`."""
    observed: dict[str, Any]
    """The observation that each actor gets, those just dismissed included."""
    info: dict[str, dict[str, Any]]
    choices: dict[str, dict[str, list[Any]]]
    dismissed: list[str]
    """Who was dismissed since the previous event."""
    terminated: dict[str, bool]
    """For each actor whose last observation this is, as is `truncated`."""
    truncated: dict[str, bool]
    state: Any
    """What `set_state` showed for this tick, or None."""


def snapshot(value: Any) -> Any:
    """A copy that the sender's later changes cannot reach."""
    # The copy of an object that compares by identity would equal nothing that a test holds.
    equality: object = type(value).__eq__
    return value if equality is object.__eq__ else copy.deepcopy(value)
