"""Event files: JSON Lines files of signals, read one line at a time."""

import json
import os
import zlib
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from time import time
from typing import TextIO

from trialyard._base.errors import Problem, ProjectError, UsageError
from trialyard._base.limits import Limits
from trialyard._base.text import LINE_ENDS, PADDING, UNDECODABLE, open_text
from trialyard._config.problems import ProblemList, shown, without_duplicates
from trialyard._core.spec import SourceSpec
from trialyard._sessions.signals import SIGNAL_KEYS, Draft, read_signals

_MISTAKES_SHOWN = 10
_CHUNK_CHARACTERS = 2**20
_TIMESTAMP_RESOLUTION = 0.1  # seconds within which two writes may leave the same timestamps


class BadLine(ProjectError):
    """A mistake in one line of an event file. Reading can go on from the next line."""


class EventFile:
    """A reader of one file's events. It holds no file open, and finds lines added later.

    If the text that it has read is no longer the start of the file, it begins again at line 1.
    """

    def __init__(self, source: SourceSpec, limits: Limits) -> None:
        self._limits = limits
        self.place = ""
        """FILE:LINE of the latest event."""
        self.was_replaced = False
        """Whether the file has ever been found rewritten, truncated or rotated."""
        self._path = Path(source.root, source.address)
        self._to_skip = source.start
        self._position = self._lines = self._characters = self._checksum = 0
        self._checked_version: tuple[int, ...] | None = None

    def next(self) -> Draft | None:
        """Return the next event, or None at the end. Raises `ProjectError`, or `BadLine`."""
        name, limit = shown(self._path), self._limits.event_bytes
        try:
            with self._path.open("rb") as stream, open_text(stream, "surrogateescape") as file:
                self._resume(file)
                while line := file.readline(limit.value + 1):
                    self.place = f"{name}:{self._lines + 1}"
                    if len(line.encode(errors="replace")) > limit.value:
                        message = f"this line is over the limit of {limit}. Shorten it."
                        raise ProjectError([Problem(self.place, message)])
                    text = line.strip(PADDING)
                    if text and not self._to_skip:
                        return self._event(file, line, text)
                    self._to_skip -= bool(text)
                    self._advance(file, line)
        except UnicodeError:
            raise ProjectError([Problem(f"{name}:{self._lines + 1}", UNDECODABLE)]) from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise ProjectError([Problem(name, f"cannot be read: {cause}.")]) from None
        return None

    def _resume(self, file: TextIO) -> None:
        """Seek to the first unread line, which is the first of all in a file that was replaced."""
        stat = os.fstat(file.fileno())
        version = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        if version != self._checked_version:
            is_settled = abs(time() - stat.st_ctime) > _TIMESTAMP_RESOLUTION
            if self._starts_as_before(file):
                self._position = file.tell()
            else:
                self.was_replaced = True
                self._position = self._lines = self._characters = self._checksum = 0
                self._to_skip = 0
            self._checked_version = version if is_settled else None
        file.seek(self._position)

    def _starts_as_before(self, file: TextIO) -> bool:
        left, checksum = self._characters, 0
        while left and (text := file.read(min(left, _CHUNK_CHARACTERS))):
            left, checksum = left - len(text), _checksum(text, checksum)
        return not left and checksum == self._checksum

    def _event(self, file: TextIO, line: str, text: str) -> Draft:
        try:
            draft = _draft(text, self._limits)
        except UsageError as error:
            if not line.endswith(LINE_ENDS):  # it may be half written, so it is tried again
                raise ProjectError([Problem(self.place, str(error))]) from None
            self._advance(file, line)
            raise BadLine([Problem(self.place, str(error))]) from None
        self._advance(file, line)
        return draft

    def _advance(self, file: TextIO, line: str) -> None:
        self._position = file.tell()
        self._lines += line.endswith(LINE_ENDS)
        self._characters += len(line)
        self._checksum = _checksum(line, self._checksum)


def _checksum(text: str, so_far: int) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"), so_far)


def _draft(line: str, limits: Limits) -> Draft:
    try:
        line.encode()  # bytes that could not be decoded are lone surrogates
        event = json.loads(line, object_pairs_hook=without_duplicates)
    except UnicodeEncodeError:
        raise UsageError(UNDECODABLE) from None
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "it is too large")
        raise UsageError(f'this is not JSON ({cause}). Write one {{"text": ...}} a line.') from None
    if isinstance(event, dict):
        own = without_duplicates(
            (key.lower(), value) for key, value in event.items() if key.lower() in SIGNAL_KEYS
        )
        others = {key: value for key, value in event.items() if key.lower() not in SIGNAL_KEYS}
        data = {} if own.get("data") in (None, "") else own["data"]
        if others and own.get("text") and isinstance(data, dict):
            own["data"], others = without_duplicates([*others.items(), *data.items()]), {}
        if isinstance(own.get("to"), str):
            own["to"] = [own["to"]]
        event = own | others
    return read_signals([event], limits)[0]


def report_bad_files(sources: Iterable[SourceSpec], report: ProblemList, limits: Limits) -> None:
    """Read each event file to its end, and report its first mistakes."""
    for source in sources:
        events, mistakes = EventFile(source, limits), count(1)
        while source.kind == "file":
            try:
                if events.next() is None:
                    break
            except ProjectError as error:
                if events.place:
                    report.extend(error.problems)
                else:
                    report.add(source.where, f'source "{source.name}": {error}')
                if not isinstance(error, BadLine) or next(mistakes) == _MISTAKES_SHOWN:
                    break
