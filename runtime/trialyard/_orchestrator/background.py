"""The one event loop that all blocking calls share.

Async gRPC on several loops at once floods the log with errors.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from trialyard._core.errors import UsageError
from trialyard._orchestrator.loops import new_loop

T = TypeVar("T")

_lock = threading.Lock()
_running: tuple[int, threading.Thread, asyncio.AbstractEventLoop] | None = None


def wait_for(work: Coroutine[Any, Any, T], stop: Callable[[], Coroutine[Any, Any, None]]) -> T:
    """Block until the work is done. Ctrl-C calls `stop`, and is raised once the work has ended."""
    working = submit(work)
    try:
        return working.result()
    except KeyboardInterrupt:
        submit(stop())
        working.exception()
        raise


def is_current() -> bool:
    return _running is not None and _running[1] is threading.current_thread()


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    global _running
    with _lock:
        if _running is None or _running[0] != os.getpid():  # a fork keeps no threads
            loop = new_loop()
            thread = threading.Thread(target=loop.run_forever, name="trialyard", daemon=True)
            thread.start()
            _running = os.getpid(), thread, loop
        _, thread, loop = _running
    if threading.current_thread() is thread:
        work.close()
        raise UsageError(
            "This call blocks, so a trial's own code cannot make it. Use trialyard.Orchestrator."
        )
    return asyncio.run_coroutine_threadsafe(work, loop)
