"""The deadline scheduler: one heap and one timer for all the trials of an engine."""

import asyncio
import heapq
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic


@dataclass(order=True, slots=True)
class Deadline:
    """A scheduled call. `callback` is None once it has run or been cancelled."""

    when: float
    callback: Callable[[], None] | None = field(compare=False)


class Deadlines:
    """A heap of deadlines, with one timer of the loop set for the earliest."""

    def __init__(self, before_firing: Callable[[], None] = lambda: None) -> None:
        self._before_firing = before_firing
        self._heap: list[Deadline] = []
        self._cancelled = 0
        self._timer: asyncio.TimerHandle | None = None

    def add(self, when: float, callback: Callable[[], None]) -> Deadline:
        """Schedule a call. `when` is a reading of `time.monotonic`."""
        deadline = Deadline(when, callback)
        heapq.heappush(self._heap, deadline)
        if self._heap[0] is deadline:
            self._arm()
        return deadline

    def cancel(self, deadline: Deadline) -> None:
        """Mark the deadline as cancelled. The heap is compacted once about half of it is."""
        if deadline.callback is None:
            return
        deadline.callback = None
        self._cancelled += 1
        if self._cancelled > len(self._heap) // 2 + 64:
            self._heap = sorted(each for each in self._heap if each.callback)
            self._cancelled = 0

    def close(self) -> None:
        self._heap.clear()
        self._arm()

    def _arm(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._heap:
            delay = self._heap[0].when - monotonic()
            self._timer = asyncio.get_running_loop().call_later(delay, self._fire)

    def _fire(self) -> None:
        now = monotonic()
        try:
            self._before_firing()
            while self._heap and self._heap[0].when <= now:
                deadline = heapq.heappop(self._heap)
                callback, deadline.callback = deadline.callback, None
                if callback:
                    callback()
                else:
                    self._cancelled -= 1
        finally:
            self._arm()
