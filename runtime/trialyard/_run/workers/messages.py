"""What a pool and its workers tell each other. They go pickled, in lists, in order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from trialyard._base.settings import Settings
from trialyard._links.weights import WeightReply, WeightRequest
from trialyard._store.results import TrialResult

PLANS_KEPT = 256
"""By a worker, which forgets the oldest first. The pool keeps the same count."""


# To a worker


@dataclass(slots=True)
class Setup:
    version: str
    record: bool
    weights_id: str
    import_path: list[str]
    """Empty on another machine."""
    settings: Settings | None
    """None on Ray, whose nodes have their own token, certificates and limits."""
    liveness: float


@dataclass(slots=True)
class Load:
    """The project: the path of its file or, with an archive, that file's place inside it."""

    spec_file: str
    archive: bytes | None = None


@dataclass(slots=True)
class Prepare:
    """A request that orders will name by its key."""

    key: bytes
    options: bytes
    in_project: bool


@dataclass(slots=True)
class Play:
    trial: str
    key: bytes
    seed: int


@dataclass(slots=True)
class Stop:
    trial: str
    reason: str
    hard: bool


@dataclass(slots=True)
class Written:
    """Answers a `Write`, once that is on disk."""


@dataclass(slots=True)
class Close:
    pass


ToWorker = Setup | Load | Prepare | Play | Stop | Written | WeightReply | Close


# To the pool


@dataclass(slots=True)
class Ready:
    """Follows `Setup`, and each `Prepare`."""


@dataclass(slots=True)
class Unfit:
    """The worker cannot work at all."""

    problem: str


@dataclass(slots=True)
class Ended:
    result: TrialResult
    ticks: bytes | None
    """A serialized Chunk, if the request keeps its ticks."""


@dataclass(slots=True)
class Refused:
    trial: str
    problem: str


class Progress(NamedTuple):
    """An `Update` without its heading, which the pool has."""

    result: TrialResult
    ended: float | None
    chunks: list[tuple[int, bool, bytes]]
    packed_types: list[str]
    played: Sequence[tuple[int, str, int, int]]


@dataclass(slots=True)
class Write:
    trials: list[Progress]


@dataclass(slots=True)
class Logged:
    level: int
    text: str


ToPool = Ready | Unfit | Ended | Refused | Write | WeightRequest | Logged
