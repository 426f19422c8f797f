"""The two sides of one call of an environment: its `Orders`, and the `CheckedStep` it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from trialyard._base.faults import Fault
from trialyard._spaces.model import Choices
from trialyard._spaces.rows.arrays import Array, Arrays, every, row_info
from trialyard._spaces.rows.masks import Masks
from trialyard._spaces.rows.row_space import RowSpace
from trialyard._spaces.space import Space

NO_TRIAL = -1
"""In place of a seed: the row is to stay empty."""


class VectorSeat(NamedTuple):
    """One seat of a vector, with its spaces as arrays. It is the same in every row."""

    name: str
    actor_class: str
    observation: RowSpace
    action: RowSpace


def vector_seat(name: str, actor_class: str, observation: Space, action: Space) -> VectorSeat:
    """Raises `UsageError` if arrays cannot hold one of the spaces."""
    return VectorSeat(name, actor_class, RowSpace(observation), RowSpace(action))


class Shown(NamedTuple):
    """What one seat is shown in one row, as a session would get it."""

    observation: Any
    info: Mapping[str, Any]
    choices: Choices


@dataclass(slots=True)
class View:
    """What one seat is shown in each row."""

    observations: Arrays
    masks: Masks | None = None
    info: Arrays = None
    exact: Sequence[Shown | None] | None = None
    """Each row as it is to be recorded, if the arrays would not give that."""
    has_mask: bool = False
    """Whether any row has choices, or an `action_mask` in its observation or info."""
    own_observations: Sequence[Any] | None = None
    """For a wrapper: each row as a hosted environment gave it. None if the arrays are the same."""
    own_infos: Sequence[dict[Any, Any] | None] | None = None

    def shown(self, seat: VectorSeat, row: int) -> Shown:
        if self.exact is not None and (exact := self.exact[row]) is not None:
            return exact
        choices = seat.action.masks.choices(self.masks, row) if self.masks else {}
        return Shown(
            seat.observation.value(self.observations, row), row_info(self.info, row), choices
        )


@dataclass(slots=True)
class CheckedStep:
    """A checked copy of the result of a reset or a step. Its arrays are shaped [seat, row]."""

    views: list[View]
    rewards: Array
    rewarded: Array
    """0 where no reward was given. Otherwise its rank in the record, with ties going by seat."""
    terminated: Array
    truncated: Array
    acting: Array
    seen: Array | None = None
    """Where a seat has an observation. None if everywhere."""
    failures: dict[int, Fault] = field(default_factory=dict)
    """The rows whose trials the environment failed. All else about them means nothing."""
    ready: Array | None = None
    """After a step, the rows that can be reset without resetting all. None if any can."""
    has_turns: bool = False
    """Whether a vector class has said who is `acting`."""

    def fail_rows_without_finite_rewards(self, seats: Sequence[VectorSeat]) -> None:
        if every(np.isfinite(self.rewards)):
            return
        for who, row in np.argwhere(~np.isfinite(self.rewards)).tolist():
            value = self.rewards.item(who, row)
            text = f'the reward of "{seats[who].name}" must be finite, not {value}.'
            self.failures.setdefault(row, Fault("code", text))
            self.rewards[who, row] = 0


class Orders(NamedTuple):
    """What an environment is to do in one step."""

    actions: list[Arrays]
    """By seat, for all rows."""
    asked: Array
    """By seat and row, where the action is that of a trial."""
    live: Array
    """The rows that have a trial."""
    last: Array | None = None
    """The rows whose trials get no further step, if there are any."""
