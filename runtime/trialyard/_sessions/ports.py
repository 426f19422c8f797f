"""The interfaces between a trial and a participant, which every link implements.

No method here waits, raises or runs user code.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from trialyard._base.faults import Fault
from trialyard._base.limits import DEFAULT_LIMITS, Limits
from trialyard._core.cast import Cast
from trialyard._core.outcomes import Ending
from trialyard._core.ticks import (
    Dismissal,
    Extras,
    Message,
    ObservationSet,
    Picture,
    Reward,
    SentSignal,
)
from trialyard._sessions.weights import WeightSource
from trialyard._spaces.own_values import Own


@dataclass(slots=True, kw_only=True)
class SessionInit:
    """All that a participant learns before it starts."""

    trial_id: str
    name: str
    implementation: str = ""
    actor_class: str = ""
    """Empty for the environment."""
    coached: str = ""
    """For a coach, the name of its actor."""
    environment_name: str
    cast: Cast | None = None
    """None for an actor over Cogment's protocol, which tells only the environment."""
    seed: int
    config: bytes | None = None
    types: tuple[str, ...] = ()
    """The orchestrator's type names for the config, observation and action. Empty if unknown."""
    observation_shape: str = ""
    action_shape: str = ""
    """These two are as in `ActorSpec`."""
    default_action: bytes | None = None
    args: str = ""
    """The orchestrator's arguments for a hosted environment. A service only compares them."""
    reuse: bool = True
    """False if a hosted environment is to be built for this trial alone."""
    turns: bool = True
    """Whether the orchestrator knows `acting` and `dismiss`."""
    past_release_1: bool = True
    """Whether the orchestrator knows the names of rewards' parts, and takes info with no action."""
    record_pictures: bool = False
    wants_state: bool = True
    record_state: bool = False
    """Whether a hosted PettingZoo environment is to give its `state()` on every tick."""
    own_seats: frozenset[str] = frozenset()
    """The seats that want a hosted environment's own values. No link carries this."""
    own_spaces: Own | None = None
    """A hosted seat's two Gymnasium spaces. No link carries this."""
    orchestrator: str = ""
    """The orchestrator's id, which keeps its cached weights apart from others'. It may be empty."""
    limits: Limits = DEFAULT_LIMITS
    """The limits of the host that runs the participant, which sets this field."""


class Uplink(Protocol):
    """The calls from participants to their trials. `who` says which participant is calling."""

    @property
    def weights(self) -> WeightSource: ...

    def reached(self, who: int) -> None:
        """Report that the implementation is running."""

    def ready(self, who: int) -> None:
        """Report that the participant has called `start()`."""

    def observe(self, who: int, observations: ObservationSet) -> None: ...

    def dismiss(self, who: int, dismissal: Dismissal) -> None: ...

    def set_state(self, who: int, state: bytes) -> None: ...

    def drawn(self, who: int, seat: str, tick: int, picture: Picture | None, problem: str) -> None:
        """Deliver a picture of the world at `tick`, or the `problem` that prevented it."""

    def act(self, who: int, tick: int, action: bytes, info: bytes | None) -> None: ...

    def accept(self, who: int, tick: int, info: bytes | None) -> None:
        """For a coach: let its actor's action stand."""

    def reward(
        self,
        who: int,
        target: str,
        tick: int,
        value: float,
        confidence: float,
        user_data: bytes | None,
        part: str = "",
        /,
    ) -> None: ...

    def message(self, who: int, target: str, tick: int, payload: bytes) -> None: ...

    def played(self, who: int, name: str, version: int, tick: int) -> None:
        """Report that the participant uses this version of a model from `tick` on."""

    def congested(self, who: int, congested: bool) -> None:
        """Apply backpressure while too many of the participant's events are unread, or lift it."""

    def done(self, who: int) -> None:
        """Report that the participant will send no more."""

    def left(self, who: int, fault: Fault | None) -> None:
        """Report that the code returned or raised, or cannot be reached. Always the last call."""


class Downlink(Protocol):
    """The calls from a trial to one participant."""

    def observe(
        self,
        tick: int,
        payload: bytes | None,
        role: int,
        rewards: Sequence[Reward],
        extras: Extras | None,
    ) -> None:
        """Give an actor an observation or a view. Only its last may lack a payload."""

    def step(
        self, tick: int, actions: Sequence[bytes | None], statuses: Sequence[int], last: bool
    ) -> None:
        """Give the environment the actions of a tick."""

    def message(self, message: Message) -> None: ...

    def signal(self, signal: SentSignal) -> None:
        """Queue a signal, to be delivered with the next observation, view or set of actions."""

    def overrule(self, tick: int, action: bytes) -> None:
        """Tell an actor what a coach or a record played for it. A link may drop this."""

    def draw(self, seat: str) -> bool:
        """Ask the environment for a picture. Return False if `drawn` will not follow."""

    def end(self, ending: Ending, rewards: Sequence[Reward]) -> None:
        """End the trial for this participant, with its last rewards. Always the last call."""
