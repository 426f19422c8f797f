"""The messages between the two ends of a share. Each carries many trials."""

from dataclasses import dataclass
from typing import NamedTuple

from trialyard._base.errors import TrialyardError
from trialyard._engine.vector.ended import EndedRows
from trialyard._engine.vector.rollout import SeatRollout
from trialyard._run.workers.messages import Progress
from trialyard._spaces.rows.arrays import Array

# To the worker


@dataclass(slots=True)
class Jobs:
    """More trials of a run."""

    keys: Array
    seeds: Array
    are_last: bool
    """The rows are not to wait for more, although retries may still bring some."""


@dataclass(slots=True)
class Collect:
    """Play a rollout."""

    ticks: int


@dataclass(slots=True)
class Stored:
    """The answer to `Taped`, once that is on disk."""


@dataclass(slots=True)
class Finish:
    """Stop the trials, after their next step or with `hard` at once, and close the share."""

    reason: str
    hard: bool


# To the pool


@dataclass(slots=True)
class Advanced:
    """The trials of a run that have ended, and a request for more jobs."""

    ended: list[EndedRows]
    """Empty if ticks are recorded or kept, since results then come in `Taped`."""
    wanted: int
    """How many jobs it would like to have been sent, since it opened."""


@dataclass(slots=True)
class Collected:
    """The answer to `Collect`."""

    seats: dict[str, SeatRollout]
    ended: list[EndedRows]
    """As in `Advanced`."""
    seeds: list[int]
    """Of the trials that are under way."""
    next_seed: int


class JobProgress(NamedTuple):
    """A store's update, with what the pool needs to find or make its header."""

    key: int
    started: float
    restarted: bool
    progress: Progress


@dataclass(slots=True)
class Taped:
    """Results and ticks, to be recorded or kept."""

    trials: list[JobProgress]


@dataclass(slots=True)
class Finished:
    """The last message of a share."""

    error: TrialyardError | None
