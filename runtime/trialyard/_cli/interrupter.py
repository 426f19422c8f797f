"""Interrupts user code that blocks the event loop, so that a drain can finish."""

import asyncio
import signal
import threading
import time
from types import FrameType

from trialyard._base.tracebacks import is_interruptible
from trialyard._sessions.host import Interrupted

_SECONDS_TO_ANSWER = 0.25
_SECONDS_BETWEEN_CHECKS = 0.02


class LoopInterrupter:
    """A signal handler that raises `Interrupted` in the user code that is blocking the loop.

    Create it on the main thread. Python runs signal handlers there, even during a sleep.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._stuck_task: object = None
        self._signal = getattr(signal, "SIGURG", None)  # Windows has none
        if self._signal:
            signal.signal(self._signal, self._raise_in_user_code)

    def keep_loop_free(self, until: float) -> None:
        """Interrupt each task that blocks the loop, until this reading of `time.monotonic`.

        This blocks, so call it on another thread.
        """
        while (left := until - time.monotonic()) > 0:
            answered = threading.Event()
            try:
                self._loop.call_soon_threadsafe(answered.set)
            except RuntimeError:  # the loop has closed
                time.sleep(left)
                return
            time.sleep(_SECONDS_TO_ANSWER)
            while self._signal and not answered.is_set() and time.monotonic() < until:
                task = asyncio.current_task(self._loop)
                if not answered.wait(_SECONDS_BETWEEN_CHECKS) and task:
                    self._stuck_task = task
                    signal.pthread_kill(threading.main_thread().ident or 0, self._signal)

    def _raise_in_user_code(self, _: int, frame: FrameType | None) -> None:
        if self._stuck_task is None or self._stuck_task is not asyncio.current_task(self._loop):
            return
        if frame and is_interruptible(frame):
            self._stuck_task = None
            raise Interrupted
