"""Takes the loop back from user code that blocks it, so that a drain can be completed."""

import asyncio
import signal
import threading
import time
from pathlib import Path
from types import FrameType

from trialyard._sessions.host import Interrupted

_PACKAGE = Path(__file__).parents[1]
_CALLERS_OF_USER_CODE = {"host.py", "policy.py", "batching.py", "shutdown.py"}
_SECONDS_TO_ANSWER = 0.25
_SECONDS_BETWEEN_LOOKS = 0.02


class LoopInterrupter:
    """Make it on the main thread. Python runs a signal's handler there, even during a sleep."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._stuck: object = None
        self._signal = getattr(signal, "SIGURG", None)  # Windows has none
        if self._signal:
            signal.signal(self._signal, self._raise_in_user_code)

    def keep_loop_free(self, until: float) -> None:
        """Blocks until that reading of `time.monotonic`, so call it on another thread."""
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
                if not answered.wait(_SECONDS_BETWEEN_LOOKS) and task:
                    self._stuck = task
                    signal.pthread_kill(threading.main_thread().ident or 0, self._signal)

    def _raise_in_user_code(self, _: int, frame: FrameType | None) -> None:
        if self._stuck is None or self._stuck is not asyncio.current_task(self._loop):
            return
        ours = frame
        while ours and not Path(ours.f_code.co_filename).is_relative_to(_PACKAGE):
            ours = ours.f_back
        # Anywhere else it could leave a trial half changed.
        if ours and ours != frame and Path(ours.f_code.co_filename).name in _CALLERS_OF_USER_CODE:
            self._stuck = None
            raise Interrupted
