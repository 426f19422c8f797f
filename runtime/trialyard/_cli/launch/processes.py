"""A launch's processes: each command leads a process group, and on Linux strays are adopted."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: 0


def start_group(
    words: Sequence[str], folder: Path, variables: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """Start a program with no input and no terminal. Its pid is that of its group."""
    return subprocess.Popen(
        words,
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=partial(_prctl, _PR_SET_PDEATHSIG, int(signal.SIGTERM)),  # should we be killed
    )


def signal_group(group: int, number: int) -> bool:
    """Return whether the group still has a process that we may signal. 0 only asks."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def exited_children() -> Iterator[tuple[int, int]]:
    """Reap children. Yield each one's pid, and its status or the negated number of its signal."""
    with suppress(ChildProcessError):
        while (found := os.waitpid(-1, os.WNOHANG))[0]:
            yield found[0], os.waitstatus_to_exitcode(found[1])


class Orphans:
    """Descendants whose parents have exited. Linux hands them to us, whatever their group."""

    def __init__(self) -> None:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        self._foreign_sessions = {os.getsid(0)}
        # A shell may have left us children of its own, by `exec`.
        self._foreign_sessions |= {session for _, session in self._children()}

    def groups(self) -> set[int]:
        return {
            group for group, session in self._children() if session not in self._foreign_sessions
        }

    def _children(self) -> Iterator[tuple[int, int]]:
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError, ValueError):  # it has just gone
                fields = (entry / "stat").read_bytes().rpartition(b")")[2].split()
                parent, group, session = map(int, fields[1:4])
                if parent == os.getpid():
                    yield group, session
