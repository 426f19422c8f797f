"""Effects: what `Rules` asks its driver to do. A `Tick` is an effect too, once it is complete."""

from collections.abc import Sequence
from dataclasses import dataclass

from trialyard._core.outcomes import Ending, TrialState
from trialyard._core.ticks import Extras, Message, Reward, SentSignal, Tick

Delivery = tuple[int, bytes | None, int, Sequence[Reward], Extras | None]
"""An actor, its observation, what that asks of it, the rewards that go first, and any extras."""


@dataclass(slots=True)
class Contact:
    """Start this participant, or open its seat."""

    who: int


@dataclass(slots=True)
class Observe:
    """Give these actors their observations."""

    tick: int
    deliveries: list[Delivery]


@dataclass(slots=True)
class DeliverActions:
    """Give the environment the actions of this tick."""

    tick: Tick
    last: bool


@dataclass(slots=True)
class Forward:
    """Give these participants a message."""

    message: Message
    receivers: Sequence[int]


@dataclass(slots=True)
class Announce:
    """Give these participants a signal, with their next observation, view or actions."""

    signal: SentSignal
    receivers: Sequence[int]


@dataclass(slots=True)
class Overrule:
    """Tell this actor what a coach or a record played for it."""

    who: int
    tick: int
    action: bytes


@dataclass(slots=True)
class Release:
    """Give this participant its remaining rewards and its ending. It gets nothing after that."""

    who: int
    ending: Ending
    rewards: Sequence[Reward] = ()


@dataclass(slots=True)
class Enter:
    """Report that the trial has entered this state."""

    state: TrialState


@dataclass(slots=True)
class Alarm:
    """Call `Rules.expire` at this time. It replaces any earlier alarm."""

    when: float


Effect = (
    Contact
    | Observe
    | DeliverActions
    | Forward
    | Announce
    | Overrule
    | Release
    | Enter
    | Alarm
    | Tick
)
