"""Byte-range locks that belong to an open file description (OFD locks), not to a process.

A process loses all its POSIX locks on a file when it closes any descriptor of that file. OFD locks
outlast that, and conflict with POSIX locks, even those of their own process. Windows ties every
lock to a handle already, so there this module takes none.
"""

import errno
import os
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

FileId = tuple[int, int]
Span = tuple[int, int]
"""The first byte and the length. A length of 0 has no end."""
WHOLE_FILE = (0, 0)

_DARWIN_F_OFD_SETLK = 90  # from <sys/fcntl.h>

_in_use: dict[int, FileId] = {}
_idle: dict[int, tuple[FileId, bool]] = {}
"""Unlocked descriptors, with whether each is writable. Closing one would drop SQLite's locks."""


class LocksUnsupported(Exception):
    """The system, or the file system, has no OFD locks."""


class LockableFile:
    """An open file with locks of its own. In a forked child, its locks stay with the parent."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.writable = os.access(path, os.W_OK)
        self._process = os.getpid()
        self._descriptor = _descriptor_for(path, self.writable)
        self.id = _id_of(self._descriptor)
        _in_use[self._descriptor] = self.id

    @property
    def is_open(self) -> bool:
        return self._process == os.getpid()

    def lock(self, span: Span, *, exclusive: bool = False, seconds: float = 0) -> bool:
        """Lock these bytes, waiting up to `seconds`. Return whether that succeeded."""
        if sys.platform == "win32" or not self.is_open:
            return True
        kind = fcntl.F_WRLCK if exclusive and self.writable else fcntl.F_RDLCK
        deadline, pause = time.monotonic() + seconds, 0.0002
        while not _set_lock(self._descriptor, kind, span):
            if time.monotonic() >= deadline:
                return False
            time.sleep(pause)
            pause = min(2 * pause, 0.01)
        return True

    def unlock(self, span: Span) -> None:
        if sys.platform != "win32" and self.is_open:
            _set_lock(self._descriptor, fcntl.F_UNLCK, span)

    def stat(self) -> os.stat_result:
        return os.fstat(self._descriptor)

    def read(self, start: int, length: int) -> bytes:
        if sys.platform == "win32":
            os.lseek(self._descriptor, start, os.SEEK_SET)
            return os.read(self._descriptor, length)
        return os.pread(self._descriptor, length, start)

    def current_path(self) -> Path | None:
        """Return the name that the file has after any renaming, or None if it has been deleted."""
        with suppress(OSError):
            if sys.platform == "darwin":
                name = fcntl.fcntl(self._descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0")
            else:
                name = os.readlink(b"/proc/self/fd/%d" % self._descriptor)
            if file_id(path := Path(os.fsdecode(name))) == self.id:
                return path
        return None

    def close(self) -> None:
        """Drop the locks. The descriptor is closed once the process has no other for this file."""
        if self.is_open:
            self.unlock(WHOLE_FILE)
            self._process = 0
            del _in_use[self._descriptor]
            _idle[self._descriptor] = self.id, self.writable
            _close_idle()


def file_id(path: Path) -> FileId | None:
    """Return the device and inode of the file with this name, or None if there is none."""
    try:
        return _id_of(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _id_of(file: Path | int) -> FileId:
    status = os.stat(file)
    return status.st_dev, status.st_ino


def _descriptor_for(path: Path, writable: bool) -> int:
    wanted = file_id(path), writable
    for descriptor, held in _idle.copy().items():
        if held == wanted and _claim(descriptor, held):
            return descriptor
    return os.open(path, (os.O_RDWR if writable else os.O_RDONLY) | getattr(os, "O_BINARY", 0))


def _close_idle() -> None:
    idle, needed = _idle.copy(), set(_in_use.copy().values())
    if all(file in needed for file, _ in idle.values()):
        return
    with suppress(OSError):  # the user's code may have a SQLite connection of its own
        for descriptor in set(map(int, os.listdir("/dev/fd"))) - idle.keys():
            with suppress(OSError):
                needed.add(_id_of(descriptor))
    for descriptor, held in idle.items():
        if held[0] not in needed and _claim(descriptor, held):
            os.close(descriptor)


def _claim(descriptor: int, expected: tuple[FileId, bool]) -> bool:
    """Take an idle descriptor. It needs no mutex, on which a finalizer could deadlock."""
    held = _idle.pop(descriptor, None)
    if held and held != expected:  # another thread has closed it, and the number was reused
        _idle[descriptor] = held
    return held == expected


def _set_lock(descriptor: int, kind: int, span: Span) -> bool:
    if sys.platform == "linux":
        command, request = fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", kind, os.SEEK_SET, *span, 0)
    elif sys.platform == "darwin":
        command, request = _DARWIN_F_OFD_SETLK, struct.pack("qqihh", *span, 0, kind, os.SEEK_SET)
    else:
        raise LocksUnsupported
    try:
        fcntl.fcntl(descriptor, command, request)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):
            return False
        if error.errno in (errno.EINVAL, errno.ENOTSUP):
            raise LocksUnsupported from error
        raise
    return True


def _close_inherited() -> None:
    """Close a forked child's descriptors, which would keep a dead parent's locks alive."""
    for descriptors in (_in_use, _idle):
        while descriptors:
            with suppress(OSError):
                os.close(descriptors.popitem()[0])


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_inherited)
