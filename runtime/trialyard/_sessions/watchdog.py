"""Times code that blocks the event loop, and reports it by participant and line."""

import asyncio
import logging
import sys
import threading
from collections.abc import Mapping
from time import monotonic, process_time
from typing import Any

from trialyard._base.tracebacks import user_line
from trialyard._sessions.session import Session

log = logging.getLogger("trialyard")

BLOCKED_SECONDS = 1.0
_LINES_REPORTED = 100
_BLOCKERS_KEPT = 100
_SECONDS_BETWEEN_SAMPLES = 0.05


class Watchdog:
    """A thread that samples the loop's stack whenever the loop stops answering."""

    def __init__(self, participants: Mapping[Any, Session], blockers: dict[object, float]) -> None:
        """`participants` holds the tasks that run user code, each named after its participant.

        The seconds for which a task blocks the loop are added up in `blockers`.
        """
        self._blockers = blockers
        self._participants = participants
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._closed = threading.Event()
        self._reported: set[str] = set()
        threading.Thread(target=self._watch, name="trialyard-watchdog", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_SAMPLES):
            answered = threading.Event()
            try:
                self._loop.call_soon_threadsafe(answered.set)
            except RuntimeError:  # the loop has closed
                return
            if not answered.wait(_SECONDS_BETWEEN_SAMPLES):
                self._follow(answered)

    def _follow(self, answered: threading.Event) -> None:
        """Sample the loop until it answers. A task that is current in two samples is blocking."""
        suspect, blocked = asyncio.current_task(self._loop), _SECONDS_BETWEEN_SAMPLES
        while not self._closed.is_set():
            began, work = monotonic(), process_time()
            if answered.wait(_SECONDS_BETWEEN_SAMPLES):
                return
            # A sample comes late if the process was paused, or if the code kept the GIL.
            worked = max(process_time() - work, _SECONDS_BETWEEN_SAMPLES)
            seconds, task = min(monotonic() - began, worked), asyncio.current_task(self._loop)
            if task is not suspect:
                suspect, blocked = task, 0
            elif task and (line := self._line()):
                if len(self._blockers) >= _BLOCKERS_KEPT:  # in a service, nothing empties it
                    self._blockers.clear()
                self._blockers[task] = self._blockers.get(task, 0) + seconds
                blocked += seconds
                if blocked >= BLOCKED_SECONDS:
                    self._report(task, line)

    def _line(self) -> str:
        frame = sys._current_frames().get(self._loop_thread)
        return user_line(frame) if frame else ""

    def _report(self, task: asyncio.Task[object], line: str) -> None:
        listeners = (session._inbox.listener for session in list(self._participants.values()))
        is_batch = any(each and each.paused_for is task for each in listeners)
        is_users = is_batch or task in self._participants
        if is_users and line not in self._reported and len(self._reported) < _LINES_REPORTED:
            self._reported.add(line)
            session = self._participants.get(task)
            log.warning(
                '"%s" is blocking every trial in this process, at %s. Await that work, or set '
                "`blocking: true` on a policy.",
                task.get_name(),
                line,
                extra={"participant": task.get_name(), "trial": session and session.get_trial_id()},
            )
