"""The messages between a pool and its workers. They are sent in order, as pickled lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from trialyard._base.settings import Settings
from trialyard._links.weights import WeightReply, WeightRequest
from trialyard._store.results import TrialResult, with_history
from trialyard._store.writer import Update

PLANS_KEPT = 256
"""How many plans a worker caches. The pool evicts in the same order, the oldest first."""


@dataclass(slots=True)
class OfShare:
    """One of `vector/messages.py`, in either direction, and the number of the share it is about."""

    share: int
    message: object


# To a worker


@dataclass(slots=True)
class Setup:
    """The first message: what a worker needs to build its engine."""

    version: str
    record: bool
    weights_id: str
    import_path: list[str]
    """The caller's `sys.path`. Empty on Ray."""
    settings: Settings | None
    """None on Ray, whose nodes have their own token, certificates and limits."""
    liveness: float


@dataclass(slots=True)
class Load:
    """Load the project: from this path or, with an archive, from this place inside that."""

    spec_file: str
    archive: bytes | None = None


@dataclass(slots=True)
class Prepare:
    """Plan these pickled options, which `Play` will name by their key."""

    key: bytes
    options: bytes
    in_project: bool


@dataclass(slots=True)
class Play:
    """Start a trial of a prepared plan."""

    trial: str
    key: bytes
    seed: int


@dataclass(slots=True)
class OpenShare:
    """Open some rows of a vector, for a prepared plan."""

    key: bytes
    rows: int
    is_taped: bool
    seeds: tuple[int, int] | None
    """For rollouts, the first seed and the step to each next one."""


@dataclass(slots=True)
class Stop:
    """Stop a trial."""

    trial: str
    reason: str
    hard: bool


@dataclass(slots=True)
class Written:
    """The answer to a `Write`, once that is on disk."""


@dataclass(slots=True)
class Close:
    """The last message: close the engine and exit."""


ToWorker = Setup | Load | Prepare | Play | Stop | Written | OfShare | WeightReply | Close


# To the pool


@dataclass(slots=True)
class Ready:
    """The answer to `Setup`, and to each `Prepare`."""


@dataclass(slots=True)
class Incompatible:
    """The worker cannot serve this pool, as when its version differs."""

    problem: str


@dataclass(slots=True)
class Ended:
    """The result of a trial."""

    result: TrialResult
    ticks: bytes | None
    """A serialized Chunk, if the options keep the ticks."""


@dataclass(slots=True)
class Rejected:
    """A trial could not be started, or its record was lost."""

    trial: str
    problem: str


class Progress(NamedTuple):
    """A store's `Update` without its header, which the pool has."""

    result: TrialResult
    ended: float | None
    chunks: list[tuple[int, bool, bytes]]
    packed_types: list[str]
    played: Sequence[tuple[int, str, int, int]]
    tick_index: tuple[int, bytes] | None

    @classmethod
    def of(cls, update: Update) -> Self:
        result, types = with_history(update.result, None), [*update.packed_types]
        return cls(result, update.ended, update.chunks, types, update.played, update.tick_index)


@dataclass(slots=True)
class Write:
    """Record this progress in the caller's store."""

    trials: list[Progress]


@dataclass(slots=True)
class Logged:
    """A line for the caller's log."""

    level: int
    text: str
    once: bool
    """Whether other workers may say the same, which is then not repeated."""


ToPool = Ready | Incompatible | Ended | Rejected | Write | OfShare | WeightRequest | Logged
