"""`Batch`, which tells a vector policy about the rows of one call, and their steady indexes."""

import threading
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trialyard._sessions.vector.turns import Turns
    from trialyard._spaces.rows.arrays import Array

Fetch = Callable[[str, int | None], Awaitable[Any]]

_GOLDEN_RATIO = 0x9E3779B97F4A7C15


class Batch:
    """The rows that a vector policy is asked about. Each array has one entry for each."""

    __slots__ = ("_draws", "_fetch", "_indexes", "_turns", "capacity", "config")

    def __init__(
        self, turns: "Turns", indexes: "Array", capacity: int, config: Any, fetch: Fetch
    ) -> None:
        self.capacity = capacity
        """A number above every `index`."""
        self.config = config
        self._turns = turns
        self._indexes = indexes
        self._fetch = fetch
        self._draws = 0

    @property
    def seeds(self) -> "Array":
        """The seed of each row's seat, as `session.seed` has it."""
        return self._turns.seeds()

    @property
    def ticks(self) -> "Array":
        return self._turns.ticks

    @property
    def first(self) -> "Array":
        """Whether this is the seat's first action in its trial."""
        return self._turns.first

    @property
    def masks(self) -> Any:
        """The legal actions as flags, in an array or a dict of arrays by field. None if all are."""
        masks = self._turns.masks
        return masks and masks.get("", masks)

    @property
    def proposals(self) -> Any:
        """For a coach, its actor's actions, in the form that a policy returns. Otherwise None."""
        return self._turns.proposals

    @property
    def index(self) -> "Array":
        """A number that stays with a seat for its whole trial, and that no other has meanwhile."""
        return self._indexes[self._turns.places]

    def fetch(self, name: str, version: int | None = None) -> Awaitable[Any]:
        """Await this for a published model's data, by default its latest version."""
        return self._fetch(name, version)

    def random(self) -> "Array":
        """Draw a number from 0 to 1 for each row, from its seed, its tick and the draws so far."""
        import numpy as np

        self._draws += 1
        keys = (self.seeds << 32 ^ self.ticks).view(np.uint64)
        bits = _mixed(_mixed(keys) + np.uint64(self._draws * _GOLDEN_RATIO % 2**64))
        numbers: Array = (bits >> np.uint64(11)) * 2.0**-53
        return numbers


def _mixed(bits: "Array") -> "Array":
    """The output function of SplitMix64. Changing it would change the results of seeded trials."""
    word = bits.dtype.type
    bits = (bits ^ bits >> word(30)) * word(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> word(27)) * word(0x94D049BB133111EB)
    mixed: Array = bits ^ bits >> word(31)
    return mixed


class Indexes:
    """The indexes that one policy's seats hold, across all the runs of a process."""

    def __init__(self) -> None:
        self.capacity = 0
        self._issued = 0
        self._free: list[int] = []
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Indexes, ()

    def take(self, count: int, room: int = 0) -> list[int]:
        """Lend so many. If the capacity has to grow, it grows by at least `room`."""
        with self._lock:
            taken = [self._free.pop() for _ in range(min(count, len(self._free)))]
            first, self._issued = self._issued, self._issued + count - len(taken)
            if self._issued > self.capacity:
                self.capacity = max(self._issued, self.capacity + room)
            return [*taken, *range(first, self._issued)]

    def give_back(self, indexes: Iterable[int]) -> None:
        with self._lock:
            self._free += indexes
            if len(self._free) == self._issued:
                self._free, self._issued, self.capacity = [], 0, 0
