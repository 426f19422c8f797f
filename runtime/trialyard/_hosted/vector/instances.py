"""The instances of a vector's rows, and where their calls run: in a plain loop, or on threads."""

import logging
import queue
from collections.abc import Callable, Iterable
from functools import partial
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
_SECONDS_BETWEEN_LOOKS = 0.1  # a Ctrl-C just before a wait is heard only after it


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


class _Errand:
    """The calls that one thread makes, in turn, for one call of the vector."""

    def __init__(self, rows: list[int], calls: Iterable[tuple[RowInstance, Any]]) -> None:
        self.rows = rows
        self.results: list[Any] = []
        self.began = monotonic()
        """When its latest call did."""
        self.calls = list(calls)

    def run(self, work: Work, done: queue.SimpleQueue[CallThread], thread: CallThread) -> None:
        results = self.results
        for instance, argument in self.calls:
            self.began = monotonic()
            try:
                results.append(work(instance, argument))
            except BaseException as error:
                results.append(instance.failed(error))
        done.put(thread)


class OverlappingInstances(RowInstances):
    """Builds, calls and closes each instance on one thread: at first its own, so calls overlap.

    If the first steps are too quick to be worth that, each row's next trial gets an instance on a
    thread that they share. A call that misses the deadline is left behind, and fails the rows of
    its thread.
    """

    def __init__(
        self,
        make: Callable[[], RowInstance],
        size: int,
        owner: str,
        limits: Limits,
        deadline: CallDeadline,
        may_share: bool,
    ) -> None:
        super().__init__(make, size)
        self._make = make
        self._owner = owner
        self._limits = limits
        self._deadline = deadline
        self._own: dict[int, CallThread] = {}
        self._shared: CallThread | None = None
        """The thread of the rows that have none of their own."""
        self._steps_to_time = _STEPS_TIMED if may_share and size > 1 else 0
        self._seconds: list[float] = []
        self._is_quick = False

    def build(self) -> None:
        rows = list(range(len(self.rows)))
        self._find_threads(rows)
        work = partial(self._timed, RowInstance.build)
        for result in self._at_once(work, rows, rows, SECONDS_TO_BUILD):
            if result:
                raise KnownFault(result)
        if min(self._seconds) > _SECONDS_FOR_A_QUICK_BUILD:
            self._steps_to_time = 0
        self._seconds.clear()

    def reset(self, work: Work, rows: list[int], arguments: Iterable[Any]) -> list[Any]:
        self._find_threads(rows)
        return self._at_once(work, rows, arguments, self._deadline.seconds)

    def step(self, work: Work, rows: list[int], arguments: Iterable[Any]) -> list[Any]:
        if not self._steps_to_time:
            return self._at_once(work, rows, arguments, self._deadline.seconds)
        results = self._at_once(partial(self._timed, work), rows, arguments, self._deadline.seconds)
        self._steps_to_time -= 1
        if not self._steps_to_time:  # slow calls are counted, as some only waited for the GIL
            slow = sum(each > _SECONDS_FOR_A_QUICK_STEP for each in self._seconds)
            self._is_quick = 4 * slow <= len(self._seconds)
        return results

    def close(self) -> None:
        self._close_rows([row for row, instance in enumerate(self.rows) if instance.game])
        for thread in filter(None, [*self._own.values(), self._shared]):
            thread.stop()
        self._own, self._shared = {}, None

    def _timed(self, work: Work, instance: RowInstance, argument: Any) -> Any:
        began = perf_counter()
        result = work(instance, argument)
        self._seconds.append(perf_counter() - began)
        return result

    def _find_threads(self, rows: list[int]) -> None:
        """Give a thread to each of these rows, which are about to begin a trial."""
        if not self._is_quick:
            for row in rows:
                self._own[row] = self._own.get(row) or self._new_thread()
            return
        self._shared = self._shared or self._new_thread()
        if self._own and (moving := [row for row in rows if row in self._own]):
            self._close_rows(moving)
            for row in self._own.keys() & moving:
                self._own.pop(row).stop()

    def _new_thread(self) -> CallThread:
        check_room(self._owner, self._limits)
        return CallThread(self._owner)

    def _close_rows(self, rows: list[int]) -> None:
        self._at_once(RowInstance.close, rows, rows, _SECONDS_TO_CLOSE)

    def _at_once(
        self, work: Work, rows: list[int], arguments: Iterable[Any], seconds: float
    ) -> list[Any]:
        """Call each row on its thread, with so many seconds for each call."""
        errands = self._errands(rows, zip(map(self.rows.__getitem__, rows), arguments, strict=True))
        unfinished, done = errands.copy(), queue.SimpleQueue[CallThread]()
        try:
            for thread, errand in errands.items():
                thread.post(errand.run, (work, done, thread), _ignore)
            _wait_for(unfinished, done, seconds)
        finally:
            for thread, errand in unfinished.items():
                errand.calls.clear()
                self._leave_behind(thread)
        if len(errands) == 1 and not unfinished:
            return errands.popitem()[1].results
        results: dict[int, Any] = {}
        for thread in errands.keys() - unfinished.keys():
            results.update(zip(errands[thread].rows, errands[thread].results, strict=True))
        return [results.get(row, self._deadline.late) for row in rows]

    def _errands(
        self, rows: list[int], calls: Iterable[tuple[RowInstance, Any]]
    ) -> dict[CallThread, _Errand]:
        if self._shared and not self._own:
            return {self._shared: _Errand(rows, calls)}
        errands: dict[CallThread, _Errand] = {}
        for row, call in zip(rows, calls, strict=True):
            thread = self._own.get(row, self._shared)
            assert thread
            errand = errands.get(thread) or errands.setdefault(thread, _Errand([], []))
            errand.rows.append(row)
            errand.calls.append(call)
        return errands

    def _leave_behind(self, thread: CallThread) -> None:
        for row, instance in enumerate(self.rows):
            if self._own.get(row, self._shared) is thread:
                self._own.pop(row, None)
                self.rows[row] = self._make()
                instance.interrupt()
                thread.post(instance.close, (), _ignore)
        if thread is self._shared:
            self._shared = None
        thread.abandon(self._owner)


def _wait_for(
    errands: dict[CallThread, _Errand], done: queue.SimpleQueue[CallThread], seconds: float
) -> None:
    """Take out the errands as they are done, until one has spent so many seconds on one call."""
    left = seconds = seconds or inf
    while errands:
        try:
            del errands[done.get(timeout=min(left, _SECONDS_BETWEEN_LOOKS))]
        except queue.Empty:
            if (left := min(each.began for each in errands.values()) + seconds - monotonic()) <= 0:
                return


def _ignore(result: object, error: BaseException | None) -> None:
    """Take a thread's reply, which has come by another way."""
