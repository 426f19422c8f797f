"""The instances of a vector's rows, and where their calls run: in a plain loop, or on threads."""

import logging
import queue
from collections.abc import Callable, Iterable
from functools import partial
from itertools import repeat
from math import inf
from time import monotonic, perf_counter
from typing import Any

from trialyard._base.faults import Fault, KnownFault
from trialyard._base.limits import Limits
from trialyard._base.loops import is_from_outside
from trialyard._base.threads import CallThread, check_room
from trialyard._base.tracebacks import fault_of
from trialyard._hosted.games import Game
from trialyard._sessions.vector.calls import CallDeadline
from trialyard._sessions.vector.environments import SECONDS_TO_BUILD

log = logging.getLogger("trialyard")

_STEPS_TIMED = 8
_SECONDS_FOR_A_QUICK_STEP = 0.000_25  # about what it costs to wake a thread among dozens
_SECONDS_FOR_A_QUICK_BUILD = 1.0
_SECONDS_TO_CLOSE = 5.0


class RowInstance:
    """The instance of one row. After an exception it is closed, and the next trial gets another."""

    def __init__(self, build: Callable[[], Game], reuse: bool) -> None:
        self.game: Any = None
        self._build = build
        self._reuse = reuse
        self._is_used = False

    def build(self, _: object = None) -> None:
        self.game = self.game or self._build()

    def ready(self) -> Any:
        """Return the game on which the next trial is to play."""
        if self._is_used and not self._reuse:
            self.close()
        self._is_used = True
        self.build()
        return self.game

    def failed(self, error: BaseException) -> Fault:
        if is_from_outside(error):
            raise error
        self.close()
        return fault_of(error)

    def close(self, _: object = None) -> None:
        game, self.game = self.game, None
        try:
            if game:
                game.close()
        except Exception as error:
            log.warning("Closing an instance failed: %s", fault_of(error).message)

    def interrupt(self) -> None:
        if game := self.game:
            game.interrupt()


Work = Callable[[RowInstance, Any], Any]
"""A call of one instance, with that row's argument."""


class RowInstances:
    """Calls instances one after another. A row whose call fails has a `Fault` as its result."""

    def __init__(self, make: Callable[[], RowInstance], size: int) -> None:
        self.rows = [make() for _ in range(size)]

    def build(self) -> None:
        for instance in self.rows:
            instance.build()

    def reset(self, work: Work, rows: list[int], arguments: Iterable[Any]) -> list[Any]:
        return self._in_turn(work, rows, arguments)

    def step(self, work: Work, rows: list[int], arguments: Iterable[Any]) -> list[Any]:
        return self._in_turn(work, rows, arguments)

    def close(self) -> None:
        for instance in self.rows:
            instance.close()

    def interrupt(self) -> None:
        for instance in self.rows:
            instance.interrupt()

    def _in_turn(self, work: Work, rows: list[int], arguments: Iterable[Any]) -> list[Any]:
        results, instances = [], self.rows
        for row, argument in zip(rows, arguments, strict=False):
            try:
                results.append(work(instances[row], argument))
            except BaseException as error:
                results.append(instances[row].failed(error))
        return results


class OverlappingInstances(RowInstances):
    """Builds, calls and closes each instance on a thread of its own, so that slow calls overlap.

    A call that misses the deadline fails only its row, and is left behind. If the first steps are
    too quick to be worth a thread, each row's next trial gets an instance in the plain loop.
    """

    def __init__(
        self,
        make: Callable[[], RowInstance],
        size: int,
        owner: str,
        limits: Limits,
        deadline: CallDeadline,
        needs_threads: bool,
    ) -> None:
        super().__init__(make, size)
        self._make = make
        self._owner = owner
        self._limits = limits
        self._deadline = deadline
        self._threads: dict[int, CallThread] = {}
        self._steps_to_time = 0 if needs_threads else _STEPS_TIMED
        self._seconds: list[float] = []
        self._is_quick = size == 1 and not needs_threads

    def build(self) -> None:
        if self._is_quick:
            super().build()
            return
        rows = list(range(len(self.rows)))
        self._start_threads(rows)
        work = partial(self._timed, RowInstance.build)
        for result in self._at_once(work, rows, repeat(None), SECONDS_TO_BUILD):
            if result:
                raise KnownFault(result)
        if min(self._seconds) > _SECONDS_FOR_A_QUICK_BUILD:
            self._steps_to_time = 0
        self._seconds.clear()

    def reset(self, work: Work, rows: list[int], arguments: Iterable[Any]) -> list[Any]:
        if not self._is_quick:
            self._start_threads(rows)
            return self._at_once(work, rows, arguments, self._deadline.seconds)
        if self._threads:
            self._end_threads(rows)
        return self._in_turn(work, rows, arguments)

    def step(self, work: Work, rows: list[int], arguments: Iterable[Any]) -> list[Any]:
        if not self._threads:
            return self._in_turn(work, rows, arguments)
        if not self._steps_to_time:
            return self._at_once(work, rows, arguments, self._deadline.seconds)
        results = self._at_once(partial(self._timed, work), rows, arguments, self._deadline.seconds)
        self._steps_to_time -= 1
        if not self._steps_to_time:  # slow calls are counted, as some only waited for the GIL
            slow = sum(each > _SECONDS_FOR_A_QUICK_STEP for each in self._seconds)
            self._is_quick = 4 * slow <= len(self._seconds)
        return results

    def close(self) -> None:
        self._end_threads(list(self._threads))
        super().close()

    def _timed(self, work: Work, instance: RowInstance, argument: Any) -> Any:
        began = perf_counter()
        result = work(instance, argument)
        self._seconds.append(perf_counter() - began)
        return result

    def _start_threads(self, rows: list[int]) -> None:
        for row in rows:
            if row not in self._threads:
                check_room(self._owner, self._limits)
                self._threads[row] = CallThread(self._owner)

    def _end_threads(self, rows: list[int]) -> None:
        rows = [row for row in rows if row in self._threads]
        self._at_once(RowInstance.close, rows, repeat(None), _SECONDS_TO_CLOSE)
        for row in rows:
            if thread := self._threads.pop(row, None):
                thread.stop()

    def _at_once(
        self, work: Work, rows: list[int], arguments: Iterable[Any], seconds: float
    ) -> list[Any]:
        """Call the rows that have a thread there, and meanwhile the others here."""
        deadline = monotonic() + (seconds or inf)
        replies: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
        results: dict[int, Any] = {}
        here: dict[int, Any] = {}

        def attempt(row: int, instance: RowInstance, argument: Any) -> None:
            try:
                replies.put((row, work(instance, argument)))
            except BaseException as error:
                replies.put((row, instance.failed(error)))

        try:
            for row, argument in zip(rows, arguments, strict=False):
                if thread := self._threads.get(row):
                    thread.post(attempt, (row, self.rows[row], argument), _ignore)
                else:
                    here[row] = argument
            results |= zip(here, self._in_turn(work, list(here), here.values()), strict=True)
            while len(results) < len(rows):
                left = max(deadline - monotonic(), 0) if seconds else None
                row, results[row] = replies.get(timeout=left)
        except queue.Empty:
            pass
        finally:
            for row in (self._threads.keys() & rows) - results.keys():
                self._leave_behind(row)
        return [results.get(row, self._deadline.late) for row in rows]

    def _leave_behind(self, row: int) -> None:
        thread, instance = self._threads.pop(row), self.rows[row]
        self.rows[row] = self._make()
        instance.interrupt()
        thread.post(instance.close, (), _ignore)
        thread.abandon(self._owner)


def _ignore(result: object, error: BaseException | None) -> None:
    """Take a thread's reply, which has come by another way."""
