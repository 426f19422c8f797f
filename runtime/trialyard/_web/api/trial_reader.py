"""A reader of a trial's ticks by range, from a store or memory. It blocks: use it off the loop."""

import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from trialyard._core.ticks import Dismissal, Reward, Tick
from trialyard._spaces.json_form import to_json
from trialyard._store.history import History, TickRecord
from trialyard._store.reader import TrialRecord, setup_of

POINTS = 512
"""The most points in a chart of returns."""
BLOCK = 128
"""Late rewards are indexed by blocks of this many ticks."""
_ALL = range(sys.maxsize)

TickLoader = Callable[[int, int], Iterable[Tick]]
"""Returns the ticks from a start up to, and not including, a stop."""


@dataclass(slots=True)
class RewardIndex:
    """An incremental index of a trial's rewards: sums for a chart, and where the late ones are."""

    scanned: int = 0
    """The number of the next tick to index."""
    width: int = 1
    sums: list[list[float]] = field(default_factory=list)
    """For each actor, the sum of its rewards in each bucket of `width` ticks."""
    late: dict[int, set[int]] = field(default_factory=dict)
    """For a block of ticks, the blocks in which late rewards for it arrived."""
    lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, tick: Tick) -> None:
        self.scanned = tick.number + 1
        sums = self.sums = self.sums or [[0.0] * POINTS for _ in tick.actions]
        while tick.number >= self.width * POINTS:
            self.width *= 2
            for row in sums:
                row[:] = [*map(sum, zip(row[::2], row[1::2], strict=True)), *[0.0] * (POINTS // 2)]
        for reward in tick.rewards:
            for who in reward.receivers:
                sums[who][reward.tick // self.width] += reward.value * reward.confidence
            if reward.tick != tick.number:
                self.late.setdefault(reward.tick // BLOCK, set()).add(tick.number // BLOCK)


class TrialReader:
    """Random access to one trial's ticks, returns, state and pictures."""

    def __init__(
        self, record: TrialRecord, read: TickLoader, index: RewardIndex, span: range = _ALL
    ) -> None:
        """`span` is the complete ticks of a copy in memory. The shared index may be ahead of it."""
        self.record = record
        self.spec, types = setup_of(record)
        self.first, self._stop = span.start, span.stop
        self._read = read
        self._index = index
        self._history = History(self.spec, types, tuple)

    def complete(self) -> int:
        """Index the new ticks, and return how many are complete. Late rewards may still come."""
        index, latest = self._index, None
        with index.lock:
            for tick in self._read(index.scanned, _ALL.stop):
                if latest:
                    index.add(latest)
                latest = tick
            if latest and self.record.outcome:
                index.add(latest)
            return min(index.scanned, self._stop)

    def records(self, start: int, stop: int) -> Iterator[TickRecord]:
        """Yield history records, with the late rewards that `complete` has indexed."""
        late = self._late_rewards(start, stop)
        dismissed: Sequence[Dismissal] = ()
        for tick in self._read(max(start - 1, 0), stop):
            if tick.number >= start and (tick.observations or tick.rewards or tick.messages):
                yield self._history.record_of(tick, late[tick.number], dismissed)
            dismissed = [each for each in tick.dismissals if each.tick != tick.number]

    def returns(self) -> dict[str, Any]:
        count, index = self.complete(), self._index
        with index.lock:
            ticks = [min(start + index.width, count) - 1 for start in range(0, count, index.width)]
            totals = [list(accumulate(row[: len(ticks)])) for row in index.sums]
        lines = {
            name: totals[who] if totals else [] for who, name in enumerate(self.record.returns)
        }
        return {"ticks": ticks, "returns": to_json(lines)}

    def latest(self, part: str, until: int | None = None) -> Any:
        """Return the last `state` or `picture` at or before the tick `until`, or None."""
        stop, window = self.complete() + 1, 2
        stop = stop if until is None else min(stop, until + 1)
        while stop > self.first:
            start = max(stop - window, 0)
            found = [tick for tick in self._read(start, stop) if getattr(tick, part) is not None]
            if found:
                return getattr(self._history.record_of(found[-1]), part)
            stop, window = start, min(window * 8, 4_096)
        return None

    def _late_rewards(self, start: int, stop: int) -> dict[int, list[Reward]]:
        with self._index.lock:
            wanted = range(start // BLOCK, stop // BLOCK + 1)
            blocks = {each for block in wanted for each in self._index.late.get(block, ())}
        late = defaultdict(list)
        for block in sorted(blocks):
            for tick in self._read(block * BLOCK, (block + 1) * BLOCK):
                for reward in tick.rewards:
                    if reward.tick != tick.number:
                        late[reward.tick].append(reward)
        return late


def list_loader(ticks: Sequence[Tick]) -> TickLoader:
    first = ticks[0].number
    return lambda start, stop: ticks[max(start - first, 0) : max(stop - first, 0)]
