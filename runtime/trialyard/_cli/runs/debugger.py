"""The debugger that `run --pdb` opens where user code raises."""

import signal
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import TracebackType

from trialyard._base.faults import Fault
from trialyard._base.tracebacks import user_frames
from trialyard._cli import output
from trialyard._sessions.ports import SessionInit


class Debugger:
    """Opens pdb on each exception of user code, until the user quits."""

    def __init__(self) -> None:
        self.on_quit: Callable[[], None] = lambda: None
        self._quit = False

    def open(self, init: SessionInit, error: BaseException, fault: Fault) -> None:
        """Debug one exception. This blocks the loop, so the trial stands still meanwhile."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        frames = _user_traceback(error)
        if self._quit or frames is None:
            return
        output.note(fault.traceback)
        output.note(
            f'"{init.name}" raised this at tick {fault.tick}. '
            "`continue` goes on with the run, and `quit` ends it.",
            "red",
        )
        import pdb  # it loads readline, which other runs can do without

        debugger = pdb.Pdb(nosigint=True)  # pdb.post_mortem would not tell `quit` from `continue`
        debugger.reset()
        with _usual_signals():
            try:
                debugger.interaction(None, frames)
            except (KeyboardInterrupt, SystemExit):
                debugger.set_quit()
        if debugger.quitting:
            self._quit = True
            self.on_quit()


def _user_traceback(error: BaseException) -> TracebackType | None:
    chain = None
    for frame, line in reversed(user_frames(traceback.walk_tb(error.__traceback__))):
        chain = TracebackType(chain, frame, frame.f_lasti, line)
    return chain


@contextmanager
def _usual_signals() -> Iterator[None]:
    """Restore Python's own signal handlers, so that Ctrl-C at the prompt stops no run."""
    wakeup = signal.set_wakeup_fd(-1)
    interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)
    terminate = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, terminate)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
