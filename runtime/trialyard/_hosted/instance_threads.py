"""The threads that environment instances run on."""

from collections.abc import Callable
from math import inf
from time import perf_counter
from typing import Any

from trialyard._base.limits import Limits
from trialyard._base.threads import CallThread, check_room

_CALLS_JUDGED_TOGETHER = 500
_MOST_SLOW_CALLS = 50
_SECONDS_FOR_A_QUICK_CALL = 0.000_25  # about what it costs to wake a thread among dozens
_SECONDS_FOR_SHARED_CALLS = 1.0
_SECONDS_FOR_A_QUICK_BUILD = 0.02


class InstanceThread:
    """A thread that runs one or more instances, and ends when the last has left."""

    def __init__(self, target: str, limits: Limits, *, shared: bool = False) -> None:
        check_room(target, limits)
        self.shared = shared
        self.calls = CallThread(target)
        self.instances = 0
        self._target = target
        self._may_be_stuck = False

    def leave(self, sound: bool) -> None:
        self.instances -= 1
        self._may_be_stuck |= not sound
        if self.instances:
            return
        if self._may_be_stuck:
            self.calls.abandon(self._target)
        else:
            self.calls.stop()


class ThreadSharing:
    """A policy that puts instances on one thread while their calls are too quick to overlap.

    A stuck call then holds up the others, so this is only for trials that wait for each other
    in any case.
    """

    def __init__(self) -> None:
        self._quickest_build = inf
        self._is_ruled_out = False
        self.start_over()

    def start_over(self) -> None:
        """Stop sharing after a failure, which may have left the shared thread stuck."""
        self._thread: InstanceThread | None = None
        self._is_on = False
        self._calls, self._slow_calls, self._seconds = 0, 0, 0.0

    def shared_thread(self, target: str, limits: Limits) -> InstanceThread | None:
        """Return the thread for the next instance, or None if it is to have its own."""
        if not self._is_on:
            return None
        if not (self._thread and self._thread.instances):
            self._thread = InstanceThread(target, limits, shared=True)
        return self._thread

    def suits(self, thread: InstanceThread) -> bool:
        return thread is self._thread if self._is_on else not thread.shared

    def note_build(self, seconds: float) -> None:
        self._quickest_build = min(self._quickest_build, seconds)

    def timed(self, thread: InstanceThread, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call and time a method on its own thread. A count lost in a race does no harm."""
        began = perf_counter()
        result = method(*arguments)
        seconds = perf_counter() - began
        self._calls += 1
        if thread is self._thread:
            self._seconds += seconds
            if self._seconds > _SECONDS_FOR_SHARED_CALLS:
                self._is_on, self._is_ruled_out = False, True
        elif seconds > _SECONDS_FOR_A_QUICK_CALL:  # not summed: it may have waited for the GIL
            self._slow_calls += 1
        if self._calls >= _CALLS_JUDGED_TOGETHER:
            cheap_to_move = self._quickest_build < _SECONDS_FOR_A_QUICK_BUILD
            if cheap_to_move and self._slow_calls <= _MOST_SLOW_CALLS and not self._is_ruled_out:
                self._is_on = True
            self._calls, self._slow_calls, self._seconds = 0, 0, 0.0
        return result
