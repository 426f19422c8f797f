"""Records of what an implementation sent, for its test to read."""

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
    """The arguments of one `send_message`. `payload` is the message itself, not packed."""

    payload: Any
    to: list[str]


class _EventFields(NamedTuple):
    """The fields of `SentEvent` that unpack as a tuple."""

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
    """This and `truncated` have an entry for each actor whose last observation this is."""
    truncated: dict[str, bool]
    state: Any
    """What `set_state` showed for this tick, or None."""


def snapshot(value: Any) -> Any:
    """Return a copy that the sender's later changes cannot reach."""
    # The copy of an object that compares by identity would equal nothing that a test holds.
    equality: object = type(value).__eq__
    return value if equality is object.__eq__ else copy.deepcopy(value)
