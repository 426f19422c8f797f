"""`Game`: one interface to every library's environments, in this process or another."""

import json
import re
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from trialyard._base.errors import UsageError
from trialyard._base.faults import KnownFault
from trialyard._base.tracebacks import user_traceback
from trialyard._core.briefings import SeatBriefing
from trialyard._core.faults import bad_action
from trialyard._core.frozen_texts import reset_refused
from trialyard._spaces.own_values import Own, OwnTurn, own_copy
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.shapes import Shape

ONLY_SEAT = "agent"
IGNORED_KEYS = "ignored_reset_keys"


@dataclass(frozen=True, slots=True)
class Recipe:
    """The specification from which an instance is built, in this process or another."""

    target: str
    """As in `gymnasium:CartPole-v1`."""
    args: str = ""
    """The constructor's keywords, as JSON."""
    isolation: str = ""
    reuse: bool = True
    """Whether an instance may play more than one trial."""
    factory: Callable[..., Any] | None = field(default=None, hash=False)
    """A class or factory that was passed from Python. The target is then only its name."""
    record_state: bool = False
    root: Path | None = field(default=None, compare=False)
    """The folder of the project, if the target names a module, which may be that project's."""

    @property
    def keywords(self) -> dict[str, Any]:
        return dict(json.loads(self.args or "{}"))


class Description(NamedTuple):
    """An environment's metadata, as the step API shows it."""

    name: str
    description: str
    state_shape: Shape
    tools: list[dict[str, Any]]
    """Each has `name`, `description` and `inputSchema`."""


@dataclass(frozen=True, slots=True)
class Outline:
    """An environment's seats, shapes and abilities, which are known without playing it."""

    description: Description
    seats: Mapping[str, tuple[Shape, Shape]] | None
    """The shapes of each seat's observations and actions. None if it does not list its agents."""
    concurrent: bool = True
    one_thread: bool = False
    check_action: Callable[[Any], object] | None = field(default=None, compare=False)
    """Raises `ShapeError` for an action that fits its shape, but not the class's own validators."""
    has_picture: bool = False
    public_picture: bool = False
    briefings: Mapping[str, SeatBriefing] = field(default_factory=dict, compare=False)
    """By seat, for the games that trialyard knows."""
    board_order: str = "rows"
    """If the actions are the squares of a board, whether they count along "rows" or "columns"."""
    library: str = "openenv"
    spaces: Mapping[str, Own] = field(default_factory=dict, compare=False)
    """Each seat's Gymnasium spaces of observations and of actions, as the library has them."""
    state_space: Own | None = field(default=None, compare=False)
    vector_width: int | None = None
    """For another library's vector: 0 if it is built to any width, or else the one that it has."""
    resets_itself: bool = False
    """Whether it is a vector that begins episodes unasked, and so without their options."""


class Wanted(NamedTuple):
    """What one trial wants of a game, beside plain observations."""

    own_seats: frozenset[str] = frozenset()
    """The seats of a wrapper, which get the library's own values."""
    every_state: bool = False


@dataclass(slots=True)
class GameStep:
    """The result of a reset or a step, keyed by seat. With nobody to act, the game is over."""

    observations: dict[str, Any] = field(default_factory=dict)
    infos: dict[str, dict[str, Any]] = field(default_factory=dict)
    rewards: dict[str, float] = field(default_factory=dict)
    acting: list[str] = field(default_factory=list)
    choices: dict[str, list[Any]] = field(default_factory=dict)
    ended: dict[str, tuple[bool, bool]] = field(default_factory=dict)
    """Terminated and truncated, for the seats whose part ends here."""
    state: Any = None
    last_state: Own | None = None
    """`Game.state`, for a wrapper whose episode may end here."""
    common: dict[Any, Any] | None = None
    """As in `OwnTurn`."""
    own: dict[str, Own] | None = None
    """An `OwnTurn` for each of the wanted seats that has an observation."""

    def make_plain(self, own_seats: Set[str]) -> "GameStep":
        """Replace the library's own values with plain copies. Nothing else converts them."""
        seen, infos = self.observations, self.infos
        if own_seats:
            self.own, shared = {}, (self.last_state, own_copy(self.common))
            for seat, each in seen.items():
                if seat in own_seats:
                    info = own_copy(infos[seat]) if seat in infos else {}
                    self.own[seat] = Own(OwnTurn(own_copy(each), info, *shared))
        self.last_state = self.common = None
        for seat, each in seen.items():
            seen[seat] = plain(each)
        for seat, each in infos.items():
            infos[seat] = plain(each)
        if self.state is not None:
            self.state = plain(self.state)
        return self


class Game:
    """One environment instance. Methods named in `on_loop` return awaitables; the others block."""

    on_loop: Set[str] = frozenset()
    tells_state = True
    wanted = Wanted()
    """It is set before each reset."""
    was_restarted = False
    """Whether the last reset had to open a new session on a server, in place of a lost one."""
    check_action: Callable[[Any], object] | None = None
    """Validates an action, in the instance's own process. It must not touch the instance."""

    def outline(self) -> Outline:
        raise NotImplementedError

    def reset(self, seed: int, config: dict[str, Any], trial_id: str) -> Any:
        """Start an episode, and return a `GameStep`."""
        raise NotImplementedError

    def step(self, actions: dict[str, Any], last: bool) -> Any:
        """Apply actions, and return a `GameStep`. If `last`, it has every agent's observation.

        An action is a plain form, or an `Own` that the environment is to get as it is.
        """
        raise NotImplementedError

    def objection(self, action: Any) -> Any:
        """Return the `ShapeError` for which the next step would refuse this action, or None."""
        try:
            if self.check_action:
                self.check_action(action)
        except ShapeError as error:
            return error
        return None

    def state(self) -> Own | None:
        """Return PettingZoo's `state()`, or the exception that it raised. Others have none."""
        return None

    def picture(self) -> Any:
        """Return an array of pixels. Call it only if the outline has `has_picture`."""
        raise NotImplementedError

    def close(self) -> Any:
        raise NotImplementedError

    def interrupt(self) -> None:
        """End a call that nobody waits for any more. It is called from another thread."""


class ServerFull(KnownFault):
    """A remote server's refusal of another instance, until one is free."""


def refused_action(seat: str, reason: object) -> KnownFault:
    return KnownFault(bad_action(seat, reason))


def no_seat(agent: str) -> UsageError:
    return UsageError(f'The agent "{agent}" has no seat. List it under "actors".')


def wrong_width(own: int, asked: int | None) -> str:
    """Say that another library's vector has a width other than ours, which is None for one row."""
    ours = f"this vector has {asked}" if asked else "a trial outside a vector has one"
    return (
        f"Its vector has {own} rows, but {ours}. Play it with --vector {own}, or vector={own}, or "
        'have its factory take "num_envs", and leave that out of its args.'
    )


def reset_options(config: dict[str, Any]) -> Any:
    """The `options` of a reset: the config, or else what it holds under that one key."""
    return config["options"] if config.keys() == {"options"} else config


def refused_reset(error: ValueError) -> KnownFault:
    return KnownFault(reset_refused(str(error), user_traceback(error)))


def summary(owner: object) -> str:
    """Return the first paragraph of the class's own docstring."""
    text = re.sub(r"(?m)^\s*#.*$", "", type(owner).__doc__ or "")  # without Markdown headings
    return " ".join(re.split(r"\n\s*\n", text.strip())[0].split())
