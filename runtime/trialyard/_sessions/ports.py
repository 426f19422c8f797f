"""The two directions between a trial and a participant. A link is whatever joins them.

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
from trialyard._sessions.weights import ModelSource


@dataclass(slots=True, kw_only=True)
class SessionInit:
    """All that a participant learns before it starts."""

    trial_id: str
    name: str
    implementation: str = ""
    actor_class: str = ""
    """Empty for the environment."""
    environment_name: str
    cast: Cast | None = None
    """Cogment's protocol tells only the environment."""
    seed: int
    config: bytes | None = None
    types: tuple[str, ...] = ()
    """What the orchestrator takes the config, observation and action to be. Empty if unknown."""
    action_shape: str = ""
    """As in `ActorSpec`."""
    default_action: bytes | None = None
    args: str = ""
    """What the orchestrator takes an adapter's arguments to be. A service only compares them."""
    turns: bool = True
    """Whether the orchestrator knows `acting` and `dismiss`."""
    record_pictures: bool = False
    wants_state: bool = True
    orchestrator: str = ""
    """An id that keeps its models apart from those of others. Empty if it has none."""
    limits: Limits = DEFAULT_LIMITS
    """Those of the host that runs the participant, which puts them here."""


class Uplink(Protocol):
    """From participants to their trials. `who` tells apart those that share one uplink."""

    @property
    def models(self) -> ModelSource: ...

    def reached(self, who: int) -> None:
        """The implementation is running."""

    def ready(self, who: int) -> None:
        """It has called `start()`."""

    def observe(self, who: int, observations: ObservationSet) -> None: ...

    def dismiss(self, who: int, dismissal: Dismissal) -> None: ...

    def set_state(self, who: int, state: bytes) -> None: ...

    def drawn(self, who: int, seat: str, tick: int, picture: Picture | None, problem: str) -> None:
        """A picture of the world at `tick`, asked for or not. `problem` says why there is none."""

    def act(self, who: int, tick: int, action: bytes, info: bytes | None) -> None: ...

    def reward(
        self,
        who: int,
        target: str,
        tick: int,
        value: float,
        confidence: float,
        user_data: bytes | None,
        /,
    ) -> None: ...

    def message(self, who: int, target: str, tick: int, payload: bytes) -> None: ...

    def played(self, who: int, name: str, version: int, tick: int) -> None:
        """It has this version of a model from `tick` on."""

    def congested(self, who: int, congested: bool) -> None:
        """Its backlog of unread events has passed the limit, or has been read."""

    def done(self, who: int) -> None:
        """It will send no more."""

    def left(self, who: int, fault: Fault | None) -> None:
        """Its code returned or raised, or it can no longer be reached. Always the last call."""


class Downlink(Protocol):
    """From a trial to one participant."""

    def observe(
        self,
        tick: int,
        payload: bytes | None,
        role: int,
        rewards: Sequence[Reward],
        extras: Extras | None,
    ) -> None:
        """For an actor. Only a last observation may lack its payload."""

    def step(
        self, tick: int, actions: Sequence[bytes | None], statuses: Sequence[int], last: bool
    ) -> None:
        """For the environment."""

    def message(self, message: Message) -> None: ...

    def signal(self, signal: SentSignal) -> None:
        """It is handed over with the next observation, view or set of actions."""

    def draw(self, seat: str) -> bool:
        """Ask the environment for a picture. False if `drawn` will not follow."""

    def end(self, ending: Ending, rewards: Sequence[Reward]) -> None:
        """Always the last call."""
