"""Reports code that blocks the event loop, by participant and line."""

import asyncio
import logging
import sys
import threading
from collections.abc import Container

from trialyard._sessions import batching
from trialyard._sessions.tracebacks import user_line

log = logging.getLogger("trialyard")

BLOCKED_SECONDS = 1.0
_LINES_REPORTED = 100


class Watchdog:
    """A thread that looks at the loop's stack whenever the loop stops answering."""

    def __init__(self, participants: Container[object]) -> None:
        """`participants` holds the tasks that run user code, each named after its participant."""
        self._participants = participants
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._closed = threading.Event()
        self._reported: set[str] = set()
        threading.Thread(target=self._watch, name="trialyard-watchdog", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(BLOCKED_SECONDS / 4):
            answered = threading.Event()
            try:
                self._loop.call_soon_threadsafe(answered.set)
            except RuntimeError:  # the loop has closed
                return
            # A loop that is only busy is in another task by the second look.
            if not answered.wait(BLOCKED_SECONDS / 2):
                task = asyncio.current_task(self._loop)
                if not answered.wait(BLOCKED_SECONDS / 2) and task is asyncio.current_task(
                    self._loop
                ):
                    self._report(task)

    def _report(self, task: asyncio.Task[object] | None) -> None:
        frame = sys._current_frames().get(self._loop_thread)
        is_users = task in self._participants or task in batching.calls
        line = user_line(frame) if frame and is_users else ""
        if task and line and line not in self._reported and len(self._reported) < _LINES_REPORTED:
            self._reported.add(line)
            log.warning(
                '"%s" is blocking every trial in this process, at %s. Await that work, or set '
                "`blocking: true` on a policy.",
                task.get_name(),
                line,
            )
