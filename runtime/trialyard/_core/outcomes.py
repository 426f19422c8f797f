"""How far a trial has come, and how it ended."""

from dataclasses import dataclass
from enum import Enum, StrEnum

from trialyard._base.faults import FailureKind


class TrialState(Enum):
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
    """Who made a trial fail, when and how. `traceback` is that of the user's own code."""

    participant: str
    tick: int
    kind: FailureKind
    message: str
    traceback: str = ""

    def __str__(self) -> str:
        return f'"{self.participant}" failed at tick {self.tick}: {self.message}'


@dataclass(frozen=True, slots=True)
class Ending:
    """The last thing that a participant hears. Over Cogment's protocol it may have no outcome."""

    outcome: Outcome | None
    reason: str
