"""Event loops, and process settings, for running many trials."""

import asyncio
import ctypes
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from opcode import opmap
from typing import Any, TypeVar

T = TypeVar("T")

# A tick makes some sixty short-lived objects. At the default of 700, the collector would run
# several times in each round of trials, and find them all still in use.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 30_000
# glibc hands large blocks back to the system at once, so each large payload would fault its pages
# in anew. These are mallopt's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD.
_MALLOC_OPTIONS = {-1: 32 * 2**20, -3: 8 * 2**20}


def new_loop() -> asyncio.AbstractEventLoop:
    """Return uvloop's loop if it is installed and TRIALYARD_LOOP is not "asyncio"."""
    if os.environ.get("TRIALYARD_LOOP", "").lower() != "asyncio":
        try:
            import uvloop
        except ImportError:
            pass
        else:
            return uvloop.new_event_loop()
    return asyncio.new_event_loop()


def run_until_done(main: asyncio.Future[T], on_restart: Callable[[], object] = lambda: None) -> T:
    """Run a loop until `main` is done, even if a task of user code calls `sys.exit`."""
    loop = main.get_loop()
    while True:
        try:
            return loop.run_until_complete(main)
        except (SystemExit, KeyboardInterrupt) as error:
            if main.done() or is_from_outside(error):
                raise
            loop.call_soon(on_restart)


def tune_collector() -> None:
    """Tune the garbage collector and malloc. Call it only in a process that is ours."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS, 3, 3)
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in _MALLOC_OPTIONS.items():
            mallopt(option, value)


def heard_elsewhere(*_: object) -> None:
    """Do nothing. It is the handler of a signal that another thread acts on."""


def is_from_outside(error: BaseException, task: asyncio.Task[Any] | None = None) -> bool:
    """Whether this is a real Ctrl-C, or the disposal of `task`, and not raised by user code."""
    if isinstance(error, KeyboardInterrupt):
        on_main_thread = threading.current_thread() is threading.main_thread()
        is_heard = on_main_thread and signal.getsignal(signal.SIGINT) is not heard_elsewhere
        return is_heard and _is_from_signal(error)
    if isinstance(error, GeneratorExit) and task:  # a coroutine is closed while its task is idle
        return asyncio.current_task(task.get_loop()) is not task
    return False


def _is_from_signal(error: KeyboardInterrupt) -> bool:
    """Whether it came from a signal's handler, rather than from any other `raise` statement."""
    entry = error.__traceback__
    while entry and (inner := entry.tb_next):
        # A handler that is written in Python is passed the frame that it interrupts.
        for value in inner.tb_frame.f_locals.values():
            if any(each is entry.tb_frame for each in (value if type(value) is tuple else [value])):
                return True
        entry = inner
    # Python's own handler has no frame: its error appears at an instruction that is no `raise`.
    return not entry or entry.tb_frame.f_code.co_code[entry.tb_lasti] != opmap["RAISE_VARARGS"]
