"""The background event loop, which all blocking calls share.

Async gRPC on several loops at once floods the log with errors.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from trialyard._base.errors import UsageError
from trialyard._base.loops import new_loop, run_until_done

T = TypeVar("T")

_SECONDS_BETWEEN_WAKINGS = 0.2

_lock = threading.Lock()
_running: tuple[int, threading.Thread, asyncio.AbstractEventLoop] | None = None


def wait_for(work: Coroutine[Any, Any, T], stop: Callable[[], Coroutine[Any, Any, None]]) -> T:
    """Run the work there, and block. Ctrl-C calls `stop`, and is raised once the work ends."""
    working = submit(work)
    try:
        sleep_until_done(working)
    except KeyboardInterrupt:
        submit(stop())
        sleep_until_done(working)
        raise
    return working.result()


def wait_or_cancel(work: Coroutine[Any, Any, T]) -> T:
    """As `wait_for`, for work that Ctrl-C cancels."""
    tasks: list[asyncio.Task[T]] = []

    async def start() -> T:
        tasks.append(asyncio.create_task(work))
        return await tasks[0]

    async def cancel() -> None:
        tasks[0].cancel()

    return wait_for(start(), cancel)


def sleep_until_done(working: Future[Any]) -> None:
    # A signal that comes just before a wait, or to another thread, would not end an endless one.
    while not working.done():
        with suppress(TimeoutError, CancelledError):
            working.exception(_SECONDS_BETWEEN_WAKINGS)


def is_current() -> bool:
    """Whether this is the background loop's thread."""
    return _running is not None and _running[1] is threading.current_thread()


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Schedule a coroutine on the background loop, which is started on first use."""
    global _running
    with _lock:
        if _running is None or _running[0] != os.getpid():  # a fork keeps no threads
            loop = new_loop()
            for_ever = partial(run_until_done, loop.create_future())
            thread = threading.Thread(target=for_ever, name="trialyard", daemon=True)
            thread.start()
            _running = os.getpid(), thread, loop
        _, thread, loop = _running
    if threading.current_thread() is thread:
        work.close()
        raise UsageError(
            "This call blocks, so a trial's own code cannot make it. Use trialyard.Orchestrator."
        )
    return asyncio.run_coroutine_threadsafe(work, loop)
