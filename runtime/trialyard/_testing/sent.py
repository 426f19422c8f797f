"""Records of what an implementation sent, for its test to read."""

import copy
from typing import Any, NamedTuple, Self

from trialyard._core.ticks import NOW


class _RewardFields(NamedTuple):
    """The fields of `SentReward` that unpack as a tuple."""

    value: float
    confidence: float
    to: list[str]
    tick_id: int = NOW
    user_data: Any = None


class SentReward(_RewardFields):
    """The arguments of one `add_reward`. `part` is compared, but is not in the tuple."""

    part: str | None = None

    def __new__(
        cls,
        value: float,
        confidence: float,
        to: list[str],
        tick_id: int = NOW,
        user_data: Any = None,
        part: str | None = None,
    ) -> Self:
        sent = super().__new__(cls, value, confidence, to, tick_id, user_data)
        sent.part = part
        return sent

    def __eq__(self, other: object) -> bool:
        if isinstance(other, SentReward):
            return (*self, self.part) == (*other, other.part)
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        shown = super().__repr__()
        return shown if self.part is None else f"{shown[:-1]}, part={self.part!r})"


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
