"""`TickIndex`: a small summary of a trial's ticks, so that a small answer reads few of them."""

import threading
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from trialyard._core.rewards import COACH_PART
from trialyard._core.ticks import Tick
from trialyard._store.ticks.compression import compress, decompress
from trialyard._wire import record_pb2 as stored

POINTS = 512
"""The most points in a chart of returns."""
BLOCK = 128
"""The index tells ticks apart by blocks of this many."""
_BUCKETS_AT_ONCE = 32

Mark = Literal["signals", "state", "picture", "late"]
"""What a block may hold. `late` is a late reward for that block or the one before."""


class TickIndex:
    """The sums of a trial's rewards for a chart, and the blocks that hold the rarer things.

    It is only a cache: whoever uses it first adds the ticks from `scanned` on.
    """

    __slots__ = ("_marks", "_very_late", "lock", "scanned", "sums", "width")

    def __init__(self) -> None:
        self.scanned = 0
        """The number of the next tick to add."""
        self.width = 1
        self.sums: list[array[float]] = []
        """For each actor, the sum of its rewards in each bucket of `width` ticks."""
        self.lock = threading.Lock()
        """For those who share an index between threads."""
        self._marks: dict[str, bytearray] = {}
        self._very_late: dict[int, set[int]] = {}

    def add(self, ticks: Iterable[Tick]) -> None:
        """Add complete ticks, in order."""
        sums, room = self.sums, 0
        for tick in ticks:
            number = tick.number
            if number >= room:
                room = self._make_room(number, len(tick.statuses))
            for reward in tick.rewards:
                if reward.part != COACH_PART:
                    for who in reward.receivers:
                        sums[who][reward.tick // self.width] += reward.value * reward.confidence
                if reward.tick != number:
                    self._add_late(reward.tick // BLOCK, number // BLOCK)
            if tick.signals:
                self._mark("signals", number // BLOCK)
            if tick.state is not None:
                self._mark("state", number // BLOCK)
            if tick.picture:
                self._mark("picture", number // BLOCK)
            self.scanned = number + 1

    def add_rewards(self, rewards: Sequence[Sequence[float]]) -> None:
        """Add the next ticks, which hold nothing rare, from each actor's reward on each of them."""
        first, stop = self.scanned, self.scanned + len(rewards[0])
        self._make_room(stop - 1, len(rewards))
        width, self.scanned = self.width, stop
        for sums, own in zip(self.sums, rewards, strict=True):
            for bucket in range(first // width, (stop - 1) // width + 1):
                start = bucket * width - first
                sums[bucket] += sum(own[max(start, 0) : start + width])

    def blocks_with(self, mark: Mark) -> Iterator[int]:
        marks, block = self._marks.get(mark, b""), -1
        while (block := marks.find(1, block + 1)) >= 0:
            yield block

    def last_block_with(self, mark: Mark, before: int) -> int | None:
        block = self._marks.get(mark, b"").rfind(1, 0, before)
        return None if block < 0 else block

    def blocks_with_rewards_for(self, blocks: range) -> list[int]:
        """Return, in order, the blocks in which late rewards for these blocks may have arrived."""
        marks, first = self._marks.get("late", b""), blocks.start
        near = {at for at, mark in enumerate(marks[first : blocks.stop + 1], first) if mark}
        return sorted(near.union(*(self._very_late.get(block, ()) for block in blocks)))

    def forget_rewards_for(self, block: int) -> None:
        self._very_late.pop(block, None)

    def encode(self) -> bytes:
        message = stored.TickIndex(
            scanned=self.scanned,
            width=self.width,
            sums=[stored.TickIndex.Sums(buckets=row) for row in self.sums],
            marks={mark: bytes(blocks) for mark, blocks in self._marks.items()},
        )
        for block, arrivals in self._very_late.items():
            message.very_late[block].blocks.extend(arrivals)
        return compress(message.SerializeToString())

    def load(self, data: bytes) -> None:
        """Become the index that `encode` gave this data for."""
        message = stored.TickIndex.FromString(decompress(data))
        self.scanned, self.width = message.scanned, message.width
        self.sums = [array("d", row.buckets) for row in message.sums]
        self._marks = {mark: bytearray(blocks) for mark, blocks in message.marks.items()}
        self._very_late = {block: set(each.blocks) for block, each in message.very_late.items()}

    def _make_room(self, number: int, actors: int) -> int:
        """Give this tick a bucket, and return the first tick that has none."""
        sums = self.sums
        if not sums:
            sums += (array("d") for _ in range(actors))
        while number >= self.width * POINTS:
            self.width *= 2
            sums[:] = (
                array("d", (sum(row[at : at + 2]) for at in range(0, len(row), 2))) for row in sums
            )
        buckets = min(number // self.width + _BUCKETS_AT_ONCE, POINTS)
        for row in sums:
            row.extend([0.0] * (buckets - len(row)))
        return buckets * self.width

    def _add_late(self, block: int, arrival: int) -> None:
        if arrival - block > 1:
            self._very_late.setdefault(block, set()).add(arrival)
        else:  # some trials have these in every tick, and a mark takes less room
            self._mark("late", arrival)

    def _mark(self, mark: Mark, block: int) -> None:
        marks = self._marks.setdefault(mark, bytearray())
        if block >= len(marks):
            marks += bytes(block - len(marks)) + b"\1"
