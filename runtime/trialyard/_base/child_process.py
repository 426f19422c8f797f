"""A child Python process that exchanges messages with its parent over pipes.

It stands in for `multiprocessing`, whose children run the parent's main script again.
"""

import os
import pkgutil
import select
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO

Receive = Callable[[], bytes]
Send = Callable[[bytes], None]

_BOOTSTRAP = (
    f"import sys; sys.path[:] = sys.argv[2:] or sys.path; from {__name__} import _main; _main()"
)
_LENGTH_BYTES = 8
_PARENT_POLL_SECONDS = 0.5
_LONGEST_WAIT = 2_000_000  # in seconds, about the most that `poll` takes


class ChildProcess:
    """The parent's handle on a process that runs `main(receive, send)`. Its methods block.

    The child prints to stderr, and exits when its parent does, even if `main` is stuck.
    """

    def __init__(
        self,
        main: Callable[[Receive, Send], None],
        *,
        import_path: Sequence[str] = (),
        variables: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        """`import_path` replaces the child's `sys.path`, and `variables` its environment.

        It inherits the open files of these `descriptors`.
        """
        entry_point = f"{main.__module__}:{main.__qualname__}"
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOTSTRAP, entry_point, *map(str, import_path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=variables,
            pass_fds=descriptors,
            start_new_session=True,  # Ctrl-C is for the parent, which ends its trials in order
        )
        assert process.stdin and process.stdout
        self._to_child, self._from_child = process.stdin, process.stdout
        self.pid = process.pid

    def send(self, message: bytes) -> None:
        """Write one message. Raises `OSError` if the child has gone."""
        _write(self._to_child, message)

    def receive(self) -> bytes:
        """Return the next message. Raises `EOFError` if the child has gone."""
        return _read(self._from_child)

    def has_sent(self, until: float | None) -> bool:
        """Wait, up to a time of `monotonic`, for the child to exit or answer the last message."""
        pipe = select.poll()
        pipe.register(self._from_child, select.POLLIN)
        left = None if until is None else min(max(until - time.monotonic(), 0), _LONGEST_WAIT)
        return bool(pipe.poll(left and 1_000 * left))

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> int:
        """Return the exit status, or the negated number of the signal that killed the child."""
        return self._process.wait()

    def close_sending(self) -> None:
        with suppress(OSError):  # unsent bytes have nowhere to go
            self._to_child.close()

    def close_receiving(self) -> None:
        self._from_child.close()


def _write(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(_LENGTH_BYTES))
    pipe.write(message)
    pipe.flush()


def _read(pipe: IO[bytes]) -> bytes:
    length = int.from_bytes(pipe.read(_LENGTH_BYTES))
    if not length or len(message := pipe.read(length)) < length:
        raise EOFError
    return message


def _main() -> None:
    """Run in the child: move the pipes out of user code's way, then call the entry point."""
    entry_point, sys.argv[1:] = sys.argv[1], []
    from_parent, to_parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    def receive() -> bytes:
        try:
            return _read(from_parent)
        except (EOFError, OSError):
            os._exit(1)

    def send(message: bytes) -> None:
        try:
            _write(to_parent, message)
        except OSError:
            os._exit(1)

    threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()
    try:
        pkgutil.resolve_name(entry_point)(receive, send)
    except SystemExit:
        raise
    except BaseException:  # exit at once: a thread of user code could hold up a normal exit
        traceback.print_exc()
        os._exit(1)


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:  # a fork of the parent would keep the pipe open
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)
