"""Tracebacks and stacks of user code, without trialyard's own frames."""

import asyncio
import inspect
import os
import selectors
import site
import sysconfig
import traceback
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import dropwhile
from types import CodeType, FrameType
from typing import Any, TypeVar

from trialyard._base.faults import Fault, KnownFault
from trialyard._base.secrets.redaction import redact

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_ASYNCIO = (os.path.dirname(asyncio.__file__) + os.sep, selectors.__file__)
_LONGEST_MESSAGE = 2_000
_LONGEST_TRACEBACK = 20_000

F = TypeVar("F", bound=Callable[..., Any])
_callers_of_user_code: set[CodeType] = set()


def calls_user_code(function: F) -> F:
    """Mark a function, and those defined in it, as able to take any exception from what it calls.

    The function itself is returned, so the mark costs nothing per call.
    """
    pending = [function.__code__]
    while pending:
        _callers_of_user_code.add(code := pending.pop())
        pending += (each for each in code.co_consts if isinstance(each, CodeType))
    return function


def is_interruptible(frame: FrameType) -> bool:
    """Whether this innermost frame is in user code that a `calls_user_code` function called.

    An exception raised anywhere else could leave a trial half changed.
    """
    stack = (each for each, _ in traceback.walk_stack(frame))
    ours = next((each for each in stack if _file(each).startswith(_PACKAGE)), frame)
    return ours is not frame and ours.f_code in _callers_of_user_code


def user_traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    pending = [report]
    while pending:
        part = pending.pop()
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(_PACKAGE)]
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    return _printable("".join(report.format()).rstrip(), _LONGEST_TRACEBACK)


def user_frames(stack: Iterable[tuple[FrameType, int]]) -> list[tuple[FrameType, int]]:
    """Keep the user's part of a stack of frames and lines, which has the outermost first.

    Our frames go, and so do libraries' below the user's last. If all are in libraries, the user's
    code was installed as one, so all of those stay.
    """
    folders = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
    libraries = tuple(os.path.join(folder, "") for folder in folders)
    frames = [each for each in stack if not _file(each[0]).startswith((_PACKAGE, "<frozen"))]
    own = [index for index, each in enumerate(frames) if not _file(each[0]).startswith(libraries)]
    return frames[: own[-1] + 1] if own else frames


def blocking_frames(frame: FrameType) -> list[tuple[FrameType, int]]:
    """Return the user's frames in an event loop's current step, from its innermost frame."""
    stack = [*traceback.walk_stack(frame)][::-1]
    # What started the loop is left out. uvloop has no frames, so a task may be its first sign.
    inside = dropwhile(lambda each: not _is_in_loop(each[0]), stack)
    return user_frames(dropwhile(lambda each: _file(each[0]).startswith(_ASYNCIO), inside))


def user_line(frame: FrameType) -> str:
    """Return `FILE:LINE` of the user's innermost frame, or "" while a debugger has it."""
    if any(os.path.basename(_file(each)) == "pdb.py" for each, _ in traceback.walk_stack(frame)):
        return ""
    found, line = (blocking_frames(frame) or [(frame, frame.f_lineno)])[-1]
    return f"{_file(found)}:{line}"


def _is_in_loop(frame: FrameType) -> bool:
    return _file(frame).startswith(_ASYNCIO) or bool(frame.f_code.co_flags & inspect.CO_COROUTINE)


def _file(frame: FrameType) -> str:
    return frame.f_code.co_filename


def fault_of(error: BaseException, tick: int | None = None) -> Fault:
    """Describe an exception as a `Fault`, redacted and cut to a safe length."""
    if isinstance(error, KnownFault):
        message = _printable(error.fault.message, _LONGEST_MESSAGE)
        return replace(error.fault, message=message, tick=tick)
    try:
        text = str(error)
    except Exception:
        text = ""
    message = f"{type(error).__name__}: {text}" if text else type(error).__name__
    message = _printable(message, _LONGEST_MESSAGE)
    return Fault("code", message, user_traceback(error), tick)


def _printable(text: str, limit: int) -> str:
    text = redact(text)
    if len(text) > limit:
        text = f"{text[: limit // 2]} [...] {text[-limit // 2 :]}"
    return text.encode(errors="backslashreplace").decode()  # protobuf refuses lone surrogates
