"""The threads on which instances live."""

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
    """A thread that ends when its last instance has left."""

    def __init__(self, target: str, limits: Limits, *, shared: bool = False) -> None:
        check_room(target, limits)
        self.shared = shared
        self.thread = CallThread(target)
        self.residents = 0
        self._target = target
        self._may_be_stuck = False

    def leave(self, sound: bool) -> None:
        self.residents -= 1
        self._may_be_stuck |= not sound
        if self.residents:
            return
        if self._may_be_stuck:
            self.thread.abandon(self._target)
        else:
            self.thread.stop()


class ThreadSharing:
    """Gives instances one home for as long as their calls are too quick to gain by overlapping.

    A stuck call then holds up the others, so this is only for trials that wait for each other
    in any case.
    """

    def __init__(self) -> None:
        self._quickest_build = inf
        self._is_ruled_out = False
        self.start_over()

    def start_over(self) -> None:
        """For after a failure, which may have left the shared thread stuck."""
        self._home: InstanceThread | None = None
        self._is_on = False
        self._calls, self._slow_calls, self._seconds = 0, 0, 0.0

    def home(self, target: str, limits: Limits) -> InstanceThread | None:
        """For the next instance. None if it is to have its own."""
        if not self._is_on:
            return None
        if not (self._home and self._home.residents):
            self._home = InstanceThread(target, limits, shared=True)
        return self._home

    def suits(self, home: InstanceThread) -> bool:
        return home is self._home if self._is_on else not home.shared

    def note_build(self, seconds: float) -> None:
        self._quickest_build = min(self._quickest_build, seconds)

    def timed(self, home: InstanceThread, method: Callable[..., Any], *arguments: Any) -> Any:
        """Runs on the home's thread. A count lost between two threads does no harm."""
        began = perf_counter()
        result = method(*arguments)
        seconds = perf_counter() - began
        self._calls += 1
        if home is self._home:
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
