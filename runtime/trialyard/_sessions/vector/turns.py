"""The two sides of one call of a player: the `Turns` that it is asked about, and its `Answer`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from trialyard._base.faults import Fault
from trialyard._sessions.vector.steps import Shown
from trialyard._spaces.rows.arrays import Array, Arrays
from trialyard._spaces.rows.masks import Masks

SentAction = tuple[bytes, bytes | None]
"""An action and its info, as a session would send them."""


@dataclass(slots=True)
class Turns:
    """The turns of the seats that share a player, in the rows where they must act."""

    places: Array
    """For each turn: its seat's index in the squad, times the vector's size, plus its row."""
    ticks: Array
    first: Array
    seeds: Callable[[], Array]
    """Gives the seats' own seeds, which take a hash each."""
    observations: Arrays = None
    masks: Masks | None = None
    shown: Sequence[Shown] | None = None
    """In place of the arrays, for a player that takes rows one by one."""
    proposals: Arrays = None
    """For a coach, its actor's actions."""


@dataclass(slots=True)
class Answer:
    """A player's actions, with a row for each turn. Its dicts are keyed by those rows."""

    actions: Arrays
    """None if every row failed."""
    info: Arrays = None
    exact: Sequence[SentAction] | None = None
    """Each row as it is to be recorded, if the arrays would not give that."""
    failures: dict[int, Fault] = field(default_factory=dict)
    refusals: dict[int, str] = field(default_factory=dict)
    """Why the environment cannot take an action that the seat did send."""
    versions: dict[str, int] = field(default_factory=dict)
    """Of the weights that were fetched for these actions."""


@dataclass(slots=True)
class Moves:
    """The answers of one tick, by seat, with arrays for all rows. An idle seat is left out."""

    actions: dict[int, Arrays] = field(default_factory=dict)
    info: dict[int, Arrays] = field(default_factory=dict)
    exact: dict[int, dict[int, SentAction]] = field(default_factory=dict)
    failures: dict[int, dict[int, Fault]] = field(default_factory=dict)
    """By row, and then by seat."""
    refusals: dict[int, Fault] = field(default_factory=dict)
    """By row."""
    versions: list[tuple[int, Array, str, int]] = field(default_factory=list)
    """A seat and its rows, with the name and the version of weights that it fetched."""


class Player(Protocol):
    """What plays some seats of every row."""

    takes_plain: bool
    """Whether it takes each turn as plain values, in `Turns.shown`, in place of the arrays."""
    reads_only_masks: bool
    """Whether it needs no observations at all, unless a view `has_mask`."""

    async def act(self, turns: Turns) -> Answer:
        """Raises `KnownFault` if the whole call failed."""

    async def close(self) -> None: ...
