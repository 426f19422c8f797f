"""Runs a command's event loop, and makes sure that Ctrl-C ends it whatever user code is doing."""

import asyncio
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from trialyard._base.loops import heard_elsewhere, new_loop, run_until_done, tune_collector
from trialyard._base.tracebacks import blocking_frames, calls_user_code
from trialyard._cli import output
from trialyard._cli.interrupter import LoopInterrupter
from trialyard._cli.logs import log
from trialyard._cli.options import grace_seconds

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SECONDS_AFTER_SECOND_SIGNAL = 2.0
_SECONDS_TO_CLOSE_LOOP = 3.0
_SECONDS_AFTER_GRACE = 10.0


class Shutdown:
    """The state of a command's shutdown: which signals have come, and how much grace is left."""

    def __init__(self) -> None:
        self.requested = asyncio.Event()
        """Set by the first SIGINT or SIGTERM."""
        self.forced = asyncio.Event()
        """Set by the second signal. A moment later the process exits, done or not."""
        self.notice = ""
        """Printed at the first signal, even if the loop is blocked."""
        self.before_forced_exit: Callable[[], object] = lambda: None
        """Called on another thread, just before a forced exit."""
        self.status = 0
        """The exit status if a drain overruns its grace and the exit is forced."""
        self.grace = grace_seconds()
        self.drain_by: float | None = None
        """The end of the grace period, if the first signal was SIGTERM. Ctrl-C gives none."""

    @property
    def grace_left(self) -> float:
        return max((self.drain_by or 0) - time.monotonic(), 0)

    def log_drain(self, what: str, count: int) -> None:
        """Tell the operator why the process has not exited yet."""
        if self.drain_by and count:
            log.info("Stopping, with a grace of %g s. %s under way: %d.", self.grace, what, count)


@calls_user_code  # as it closes the loop, which runs the clean-up of user code's tasks
def run_and_exit(command: Callable[[Shutdown], Coroutine[Any, Any, int]]) -> NoReturn:
    """Run a command's coroutine on a new loop, and exit with the status that it returns."""
    shutdown, runner, status = Shutdown(), asyncio.Runner(loop_factory=new_loop), 1
    inherited = {number: signal.getsignal(number) for number in _SIGNALS}

    def restore() -> None:
        signal.set_wakeup_fd(-1)
        for number, handler in inherited.items():
            signal.signal(number, handler)

    if hasattr(os, "register_at_fork"):  # or a signal to a child of user code would stop us
        os.register_at_fork(after_in_child=restore)
    tune_collector()
    try:
        status = _run(runner.get_loop(), shutdown, command)
    finally:
        # Closing waits for user code's tasks and threads, which may never end.
        limit = threading.Timer(_SECONDS_TO_CLOSE_LOOP, os._exit, [status])
        limit.daemon = True
        limit.start()
        runner.close()
        limit.cancel()
    sys.exit(status)


async def until(event: asyncio.Event, work: Awaitable[object]) -> bool:
    """Await `work`, but cancel it if `event` is set first. Return whether it completed."""
    working, waiting = asyncio.ensure_future(work), asyncio.create_task(event.wait())
    try:
        await asyncio.wait([working, waiting], return_when=asyncio.FIRST_COMPLETED)
    finally:
        waiting.cancel()
        working.cancel()
    await asyncio.wait([working])
    if not working.cancelled():
        working.result()
    return not working.cancelled()


def blocking_code() -> str:
    """Return the user's frames that the loop is running, if any. Call it on another thread."""
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    frames = traceback.StackSummary.extract(iter(blocking_frames(frame) if frame else ()))
    return "".join(frames.format()).rstrip()


def _run(
    loop: asyncio.AbstractEventLoop,
    shutdown: Shutdown,
    command: Callable[[Shutdown], Coroutine[Any, Any, int]],
) -> int:
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    # Called inside the loop, since uvloop takes the signals over each time that it starts.
    listen = partial(signal.set_wakeup_fd, writer.detach(), warn_on_full_buffer=False)

    async def watched() -> int:
        listen()
        _watch_signals(loop, shutdown, reader)
        return await command(shutdown)

    return run_until_done(loop.create_task(watched()), listen)


def _watch_signals(
    loop: asyncio.AbstractEventLoop, shutdown: Shutdown, reader: socket.socket
) -> None:
    """Handle signals on a thread of their own, since user code may be blocking the loop."""
    for number in _SIGNALS:
        signal.signal(number, heard_elsewhere)
    interrupter = LoopInterrupter(loop)

    def watch() -> None:
        for event in (shutdown.requested, shutdown.forced):
            while (number := reader.recv(1)[0]) not in _SIGNALS:
                pass
            if event is shutdown.requested and number == signal.SIGTERM:
                shutdown.drain_by = time.monotonic() + shutdown.grace
                threading.Thread(target=enforce_grace, name="drain", daemon=True).start()
            with suppress(RuntimeError):  # the loop is closed
                loop.call_soon_threadsafe(event.set)
            if event is shutdown.requested and shutdown.notice:
                output.note(shutdown.notice, "yellow")
        if shutdown.drain_by:  # its grace is cut short, and the store can still be completed
            interrupter.keep_loop_free(until=time.monotonic() + _SECONDS_AFTER_SECOND_SIGNAL)
        else:
            time.sleep(_SECONDS_AFTER_SECOND_SIGNAL)
        force_exit(128 + number)

    def enforce_grace() -> None:
        time.sleep(shutdown.grace)
        interrupter.keep_loop_free(until=time.monotonic() + _SECONDS_AFTER_GRACE)
        force_exit(shutdown.status)

    def force_exit(status: int) -> None:
        try:
            if frames := blocking_code():
                log.error("Gave up on this code, which blocks the loop:\n%s", frames)
            shutdown.before_forced_exit()
        finally:
            os._exit(status)

    threading.Thread(target=watch, name="signals", daemon=True).start()
