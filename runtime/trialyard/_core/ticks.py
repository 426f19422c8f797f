"""Ticks, and the observations, rewards, messages and signals in them. Payloads are opaque bytes."""

from dataclasses import dataclass
from typing import Final

from trialyard._core.outcomes import Outcome

NOW: Final = -1
"""In place of a tick: whichever is current on arrival."""
NO_TICK: Final = -2
"""In place of an action's tick: there is no action, and only its info counts."""

# What an observation asks of its actor. Plain integers here and below: they are read on every tick.
ACT: Final = 1
VIEW: Final = 2
LAST: Final = 3

# What became of an actor's action, numbered as `ActorStatus` is.
AWAITED: Final = 0
ACTIVE: Final = 1
UNAVAILABLE: Final = 2
DEFAULT: Final = 3
IDLE: Final = 4

REPORT_KEY: Final = "llm"
"""The entry of an action's info in which a language model's seat reports its calls."""

SVG: Final = "image/svg+xml"
PNG: Final = "image/png"
WHOLE_WORLD: Final = ""
"""In place of a seat's name: the picture for the trial's owner."""


@dataclass(slots=True)
class Reward:
    """One reward as it was sent, with the actors that its target reached."""

    sender: str
    tick: int
    value: float
    confidence: float
    user_data: bytes | None
    target: str = ""
    receivers: tuple[int, ...] = ()
    part: str = ""
    """The name of its part, if it has one."""


@dataclass(slots=True)
class Message:
    """One message as it was sent, with the participants that its target reached."""

    sender: str
    tick: int
    payload: bytes
    target: str = ""
    receivers: tuple[int, ...] = ()
    after_actions: bool = False
    """Whether it was sent after the environment had been given this tick's actions."""


@dataclass(frozen=True, slots=True, eq=False)
class SentSignal:
    """A signal with its data serialized and its receivers resolved."""

    text: str
    source: str
    data: bytes | None
    """A serialized `Value`."""
    receivers: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Picture:
    """An image file that an environment drew."""

    media_type: str
    """`image/svg+xml` or `image/png`."""
    data: bytes


@dataclass(slots=True)
class Extras:
    """The optional parts of an observation. `info` and `choices` are serialized `Value`s."""

    info: bytes | None = None
    choices: bytes | None = None
    terminated: bool = False
    truncated: bool = False
    outcome: Outcome | None = None
    proposal: bytes | None = None
    """For a coach that is asked: its actor's action, if that has acted."""


@dataclass(slots=True)
class ObservationSet:
    """The observations that an environment sends for one tick."""

    payloads: list[bytes | None]
    """One for each actor; None leaves it out."""
    acting: tuple[int, ...] | None = None
    """None asks every remaining actor."""
    extras: dict[int, Extras] | None = None
    final: bool = False
    """Whether the environment called `end()`."""


@dataclass(slots=True)
class Dismissal:
    """The last observation of an actor that leaves before the trial ends."""

    actor: int
    payload: bytes
    extras: Extras
    tick: int = 0
    """The number of the next set of observations. The rules set it."""


class Tick:
    """One tick: all that happened from one set of observations to the next."""

    __slots__ = (
        "action_info",
        "actions",
        "coach_info",
        "corrections",
        "dismissals",
        "messages",
        "number",
        "observations",
        "opened_at",
        "picture",
        "rewards",
        "signals",
        "state",
        "statuses",
        "stepped",
        "unplayed_info",
    )

    def __init__(self, number: int, actors: int) -> None:
        self.number = number
        self.opened_at = 0.0
        self.observations: ObservationSet | None = None
        """None only in tick 0, until the environment has started."""
        self.actions: list[bytes | None] = [None] * actors
        self.statuses = [IDLE] * actors
        self.stepped = False
        """Whether the environment was given these actions."""
        self.rewards: list[Reward] = []
        """In order of arrival. One for a past tick keeps that tick's number."""
        self.messages: list[Message] = []
        self.action_info: dict[int, bytes] | None = None
        self.corrections: dict[int, bytes | None] | None = None
        """The actors whose action a coach replaced, each with its proposal if it had made one."""
        self.coach_info: dict[int, bytes] | None = None
        """The side data of coaches' answers, by the actor that each coaches."""
        self.unplayed_info: tuple[tuple[int, bytes], ...] = ()
        """Players' reports of their models that came with no action, or with a late one."""
        self.dismissals: tuple[Dismissal, ...] = ()
        self.signals: tuple[SentSignal, ...] = ()
        self.state: bytes | None = None
        self.picture: Picture | None = None

    def has_rare_parts(self) -> bool:
        """Whether it has any of the parts for which the compact forms of a tick have no place."""
        return bool(
            self.messages
            or self.signals
            or self.dismissals
            or self.picture
            or self.corrections
            or self.coach_info
            or self.unplayed_info
        )
