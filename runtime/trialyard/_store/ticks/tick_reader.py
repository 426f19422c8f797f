"""`TickReader`: random access to a trial's ticks, by way of its index. It blocks."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal

from trialyard._core.rewards import COACH_PART
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import Dismissal, Reward, Tick
from trialyard._store.decoding import Types
from trialyard._store.history import History, PlacedTick, TickRecord
from trialyard._store.ticks.tick_index import BLOCK, TickIndex

EVERY_TICK = range(sys.maxsize)
_BLOCKS_AT_ONCE = 32

TickLoader = Callable[[int, int], Iterable[Tick]]
"""Returns the ticks from a start up to, and not including, a stop."""


class TickReader:
    """A reader of one trial's ticks, returns, state and pictures, from a store or from memory."""

    def __init__(
        self,
        spec: TrialSpec,
        types: Types,
        read: TickLoader,
        index: TickIndex,
        *,
        ended: bool,
        span: range = EVERY_TICK,
    ) -> None:
        """`span` is the complete ticks of a copy in memory. A shared index may be ahead of it."""
        self.spec = spec
        self.first, self._stop = span.start, span.stop
        self._read = read
        self._index = index
        self._ended = ended
        self._history = History(spec, types, tuple)

    def complete(self) -> int:
        """Index the new ticks, and return how many are complete. Late rewards may still come."""
        index = self._index
        with index.lock:
            ticks = self._read(index.scanned, EVERY_TICK.stop)
            index.add(ticks if self._ended else _but_the_last(ticks))
            return min(index.scanned, self._stop)

    def records(self, start: int, stop: int) -> Iterator[TickRecord]:
        """Yield history records, with the late rewards that `complete` has indexed."""
        return self._records(start, stop, lambda _: True)

    def placed(self, start: int, stop: int) -> Iterator[PlacedTick]:
        """As `records`, with the ticks undecoded."""
        late = self._late_rewards(start, stop)
        dismissed: Sequence[Dismissal] = ()
        for tick in self._read(max(start - 1, 0), stop):
            if tick.number >= start and (tick.observations or tick.rewards or tick.messages):
                yield tick, late[tick.number], dismissed
            dismissed = [each for each in tick.dismissals if each.tick != tick.number]

    def with_signals(self) -> Iterator[TickRecord]:
        """Yield the records of the complete ticks that carried signals."""
        stop = self.complete()
        with self._index.lock:
            spans = _joined(self._index.blocks_with("signals"))
        for blocks in spans:
            start, end = blocks.start * BLOCK, min(blocks.stop * BLOCK, stop)
            yield from self._records(start, end, lambda tick: bool(tick.signals))

    def returns(self) -> tuple[list[int], list[list[float]]]:
        """Return evenly spaced ticks, and each actor's return up to each of them."""
        count, index = self.complete(), self._index
        with index.lock:
            ticks = [min(start + index.width, count) - 1 for start in range(0, count, index.width)]
            totals = [list(accumulate(row[: len(ticks)])) for row in index.sums]
        return ticks, totals or [[] for _ in self.spec.actors]

    def returns_at(self, tick: int) -> list[float] | None:
        """Return each actor's return up to and including a complete tick, from one bucket's ticks.

        None if a copy in memory no longer has those that it needs.
        """
        index = self._index
        with index.lock:
            start = tick - tick % index.width
            end = min(start + index.width, index.scanned)
            is_added = start >= self.first and tick + 1 < end  # or else the rest is taken away
            totals = [sum(row[: tick // index.width + (not is_added)]) for row in index.sums]
        rest, sign = (range(start, tick + 1), 1) if is_added else (range(tick + 1, end), -1)
        if rest and (rest.start < self.first or rest.stop > self._stop):
            return None
        for reward in self._rewards_for(rest) if rest else ():
            for who in reward.receivers if reward.part != COACH_PART else ():
                totals[who] += sign * reward.value * reward.confidence
        return totals

    def latest(self, part: Literal["state", "picture"], until: int | None = None) -> Any:
        """Return the last `state` or `picture` at or before the tick `until`, or None."""
        stop = self.complete() + 1
        stop = stop if until is None else min(stop, until + 1)
        block: int | None = (stop - 1) // BLOCK  # it may hold a tick under way, which has no mark
        while block is not None and (block + 1) * BLOCK > self.first:
            ticks = self._read(block * BLOCK, min((block + 1) * BLOCK, stop))
            if found := [tick for tick in ticks if getattr(tick, part) is not None]:
                return getattr(self._history.record_of(found[-1]), part)
            with self._index.lock:
                block = self._index.last_block_with(part, before=block)
        return None

    def _records(
        self, start: int, stop: int, wanted: Callable[[Tick], bool]
    ) -> Iterator[TickRecord]:
        for tick, late, dismissed in self.placed(start, stop):
            if wanted(tick):
                yield self._history.record_of(tick, late, dismissed)

    def _rewards_for(self, ticks: range) -> Iterator[Reward]:
        for tick in self._read(ticks.start, ticks.stop):
            yield from (reward for reward in tick.rewards if reward.tick == tick.number)
        for late in self._late_rewards(ticks.start, ticks.stop).values():
            yield from late

    def _late_rewards(self, start: int, stop: int) -> dict[int, list[Reward]]:
        with self._index.lock:
            wanted = range(start // BLOCK, (stop - 1) // BLOCK + 1)
            spans = _joined(self._index.blocks_with_rewards_for(wanted))
        late = defaultdict(list)
        for blocks in spans:
            for tick in self._read(blocks.start * BLOCK, blocks.stop * BLOCK):
                for reward in tick.rewards:
                    if reward.tick != tick.number and start <= reward.tick < stop:
                        late[reward.tick].append(reward)
        return late


def _but_the_last(ticks: Iterable[Tick]) -> Iterator[Tick]:
    return (tick for tick, _ in pairwise(ticks))


def _joined(blocks: Iterable[int]) -> list[range]:
    """Join neighbours into short ranges, so that a chunk is not decoded again for each block."""
    spans: list[range] = []
    for block in blocks:
        if spans and spans[-1].stop == block and len(spans[-1]) < _BLOCKS_AT_ONCE:
            spans[-1] = range(spans[-1].start, block + 1)
        else:
            spans.append(range(block, block + 1))
    return spans
