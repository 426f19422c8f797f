"""`Rollout`: some ticks of every row of a vector, as arrays for a learner."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trialyard._base.errors import suggest
from trialyard._store.results import TrialResult


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class SeatRollout:
    """One seat's arrays, or dicts of arrays, shaped [tick, row, ...]. They are never reused."""

    observations: Any
    actions: Any
    """Zero where the seat did not act."""
    rewards: Any
    """Each at its own tick, whether or not the seat acted on it."""
    next_observations: Any
    """At the end of a trial, its last, and never the first of the next."""
    terminated: Any
    truncated: Any
    """These two are true on the tick on which the trial ends for this seat."""
    acted: Any
    action_info: dict[str, Any]


class Rollout(Mapping[str, SeatRollout]):
    """The arrays of each seat, by its name."""

    def __init__(
        self, seats: Mapping[str, SeatRollout], results: Callable[[], list[TrialResult]]
    ) -> None:
        self._seats = seats
        self._results = results

    @cached_property
    def results(self) -> list[TrialResult]:
        """The trials that ended during it, in that order."""
        return self._results()

    def __getitem__(self, seat: str) -> SeatRollout:
        if seat not in self._seats:
            raise KeyError(f'There is no seat "{seat}". {suggest(seat, self._seats)}')
        return self._seats[seat]

    def __iter__(self) -> Iterator[str]:
        return iter(self._seats)

    def __len__(self) -> int:
        return len(self._seats)

    def __repr__(self) -> str:
        ticks, rows = next(iter(self.values())).acted.shape
        return f"Rollout(seats={list(self)}, ticks={ticks}, rows={rows})"
