"""`run --pdb`, and the command that takes a failed trial there."""

import json
import shlex
import signal
import site
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, TracebackType

from trialyard._cli import output
from trialyard._core.outcomes import Fault
from trialyard._orchestrator.plans import Request
from trialyard._project import Placement, Text
from trialyard._sessions.ports import Opening
from trialyard._store.results import TrialResult

_PACKAGE = Path(__file__).parents[1]


class Debugger:
    def __init__(self) -> None:
        self.on_quit: Callable[[], None] = lambda: None
        self._quit = False

    def open(self, opening: Opening, error: BaseException, fault: Fault) -> None:
        """An `ErrorHandler`. It blocks the loop, so the trial stands still meanwhile."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        frames = _user_frames(error)
        if self._quit or frames is None:
            return
        output.note(fault.traceback)
        output.note(
            f'"{opening.name}" raised this at tick {fault.tick}. '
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


def _user_frames(error: BaseException) -> TracebackType | None:
    """Without trialyard's own, and ending in the user's code rather than in a library."""
    frames = [
        each for each in traceback.walk_tb(error.__traceback__) if not _is_in(each[0], _PACKAGE)
    ]
    libraries = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    own = [index for index, (frame, _) in enumerate(frames) if not _is_in(frame, *libraries)]
    chain = None
    for frame, line in reversed(frames[: own[-1] + 1] if own else frames):
        chain = TracebackType(chain, frame, frame.f_lasti, line)
    return chain


def _is_in(frame: FrameType, *folders: str | Path) -> bool:
    name = frame.f_code.co_filename
    return name.startswith("<") or any(map(Path(name).is_relative_to, folders))


@contextmanager
def _usual_signals() -> Iterator[None]:
    """At the prompt, Ctrl-C is the debugger's and not a request to stop the run."""
    wakeup = signal.set_wakeup_fd(-1)
    interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)
    terminate = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, terminate)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)


class Reproducer:
    """Words the command that brings a failure of this `run` about again."""

    def __init__(self, places: list[str], *, recorded: bool) -> None:
        """`places` are the flags that name the project and the store."""
        self._recorded = recorded
        self._first: tuple[int, TrialResult, Request] | None = None
        self._places = places if recorded else [*places, "--no-record"]

    def add(self, place: int, result: TrialResult, request: Request) -> None:
        if result.error and not request.debug and (not self._first or place < self._first[0]):
            self._first = place, result, request

    def show(self) -> None:
        if self._first is None:
            return
        _, result, request = self._first
        error = result.error
        assert error is not None
        # A fork would run a lost participant here, and the debugger would wait for a late one.
        if self._recorded and error.kind != "connection":
            words = ["--from", result.id, "--at", str(max(result.ticks, error.tick))]
        else:
            words = [
                *filter(None, [result.scenario]),
                "--seed",
                str(result.seed),
                *_changes(request),
            ]
        debug = ["--pdb"] if error.kind == "code" else []
        output.note(f"To {'debug' if debug else 'repeat'} the first failure:")
        output.note(f"  trialyard run {shlex.join([*words, *self._places, *debug])}\n")


def _changes(request: Request) -> list[str]:
    overrides, _ = request.overrides()
    flags = [("--actor", f"{name}={_written(each)}") for name, each in overrides.actors.items()]
    flags += [("--set", f"{path}={_text(value)}") for path, value in overrides.settings]
    if overrides.environment:
        flags.append(("--environment", _written(overrides.environment)))
    if overrides.max_ticks is not None:
        flags.append(("--max-ticks", str(overrides.max_ticks)))
    if request.parent:
        flags += [("--from", request.parent.result.id), ("--at", str(request.parent.at))]
    return [word for flag in flags for word in flag]


def _written(placement: Placement) -> str:
    return f"{placement.implementation}@{placement.endpoint}".removesuffix("@")


def _text(value: object) -> str:
    return value if isinstance(value, Text) else json.dumps(value)
