"""An exception from user code, told without trialyard's own frames."""

import os
import sysconfig
import traceback
from dataclasses import replace
from types import FrameType

from trialyard._core.outcomes import Fault
from trialyard._sessions.secrecy import hidden

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LONGEST_MESSAGE = 2_000
_LONGEST_TRACEBACK = 20_000


class KnownFault(Exception):
    """A failure that is already put into words, such as one from another thread or process."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault


def user_traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    pending = [report]
    while pending:
        part = pending.pop()
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(_PACKAGE)]
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    return _printable("".join(report.format()).rstrip(), _LONGEST_TRACEBACK)


def user_line(frame: FrameType) -> str:
    """`FILE:LINE` of the innermost frame that is no library's. Empty while a debugger has it."""
    frames = traceback.extract_stack(frame)
    if any(os.path.basename(each.filename) == "pdb.py" for each in frames):
        return ""
    libraries = (_PACKAGE, "<frozen", *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
    own = [each for each in frames if not each.filename.startswith(libraries)]
    found = own[-1] if own and own[-1] is not frames[0] else frames[-1]
    return f"{found.filename}:{found.lineno}"


def fault_of(error: BaseException, tick: int | None = None) -> Fault:
    if isinstance(error, KnownFault):
        message = _printable(error.fault.message, _LONGEST_MESSAGE)
        return replace(error.fault, message=message, tick=tick)
    try:
        text = str(error)
    except Exception:
        text = ""
    message = f"{type(error).__name__}: {text}" if text else type(error).__name__
    return Fault("code", _printable(message, _LONGEST_MESSAGE), user_traceback(error), tick)


def _printable(text: str, limit: int) -> str:
    text = hidden(text)
    if len(text) > limit:
        text = f"{text[: limit // 2]} [...] {text[-limit // 2 :]}"
    return text.encode(errors="backslashreplace").decode()  # protobuf refuses lone surrogates
