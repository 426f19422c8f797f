"""The states of a trial, and the ways in which it can end."""

from dataclasses import dataclass
from enum import Enum, StrEnum

from trialyard._base.faults import FailureKind


class TrialState(Enum):
    """The states of a trial that callers see, numbered as in Cogment's protocol."""

    UNKNOWN = 0
    INITIALIZING = 1
    PENDING = 2
    RUNNING = 3
    TERMINATING = 4
    ENDED = 5


class Outcome(StrEnum):
    """How a trial ended. Each member equals its name in lower case."""

    FINISHED = "finished"
    TRUNCATED = "truncated"
    STOPPED = "stopped"
    FAILED = "failed"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a trial failed: who, when and how. `traceback` is that of the user's own code."""

    participant: str
    tick: int
    kind: FailureKind
    message: str
    traceback: str = ""

    def __str__(self) -> str:
        return f'"{self.participant}" failed at tick {self.tick}: {self.message}'


@dataclass(frozen=True, slots=True)
class Ending:
    """How a trial ended, as told to a participant. Cogment's protocol may give no outcome."""

    outcome: Outcome | None
    reason: str
