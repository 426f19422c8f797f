"""Plays a JSON Lines file of signals."""

import codecs
import json
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from trialyard._base.errors import Problem, ProjectError, UsageError
from trialyard._base.limits import Limits
from trialyard._config.problems import ProblemList, shown
from trialyard._config.scalars import quoted
from trialyard._core.spec import SourceSpec
from trialyard._sessions.signals import Draft, read_signals

_MISTAKES_SHOWN = 10
_OWN_KEYS = ("text", "source", "data", "to")


class BadLine(ProjectError):
    """The file can be read on from the next line."""


class EventFile:
    """Holds no file open, and finds the lines that are added later."""

    def __init__(self, source: SourceSpec, limits: Limits) -> None:
        self._limits = limits
        self.place = ""
        """Of the latest event, as FILE:LINE."""
        self._path = Path(source.root, source.address)
        self._to_skip = source.start
        self._offset = self._lines = 0

    def next(self) -> Draft | None:
        """None at the end. Raises `ProjectError`, or `BadLine`."""
        name = shown(self._path)
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                while line := file.readline(self._limits.event_bytes.value + 1):
                    self.place = f"{name}:{self._lines + 1}"
                    self._check_readable(line)
                    text = line.removeprefix(codecs.BOM_UTF8).strip()
                    if text and not self._to_skip:
                        return self._event(line, text)
                    self._to_skip -= bool(text)
                    self._pass(line)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise ProjectError([Problem(name, f"cannot be read: {cause}.")]) from None
        return None

    def _check_readable(self, line: bytes) -> None:
        if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise ProjectError([Problem(self.place, "this is UTF-16. Save the file as UTF-8.")])
        if b"}\r{" in line:
            message = "lines end in a bare carriage return. Save the file with LF or CRLF."
            raise ProjectError([Problem(self.place, message)])
        if len(line) > self._limits.event_bytes.value:
            message = f"this line is over the limit of {self._limits.event_bytes}. Shorten it."
            raise ProjectError([Problem(self.place, message)])

    def _event(self, line: bytes, text: bytes) -> Draft:
        try:
            draft = _draft(text, self._limits)
        except UsageError as error:
            if not line.endswith(b"\n"):  # it may be half written, so it is tried again
                raise ProjectError([Problem(self.place, str(error))]) from None
            self._pass(line)
            raise BadLine([Problem(self.place, str(error))]) from None
        self._pass(line)
        return draft

    def _pass(self, line: bytes) -> None:
        self._offset += len(line)
        self._lines += line.endswith(b"\n")


def _draft(line: bytes, limits: Limits) -> Draft:
    try:
        event = json.loads(line.decode(), object_pairs_hook=_without_duplicates)
    except UnicodeDecodeError:
        raise UsageError("this is not UTF-8. Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "it is too large")
        raise UsageError(f'this is not JSON ({cause}). Write one {{"text": ...}} a line.') from None
    if isinstance(event, dict):
        own = _without_duplicates(
            (key.lower(), value) for key, value in event.items() if key.lower() in _OWN_KEYS
        )
        others = {key: value for key, value in event.items() if key.lower() not in _OWN_KEYS}
        data = own.get("data") or {}
        if others and own.get("text") and isinstance(data, dict):
            own["data"], others = _without_duplicates([*others.items(), *data.items()]), {}
        if isinstance(own.get("to"), str):
            own["to"] = [own["to"]]
        event = own | others
    return read_signals([event], limits)[0]


def _without_duplicates(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key in entries:
            raise UsageError(f"duplicate key {quoted(key)}. Keep one of the two.")
        entries[key] = value
    return entries


def report_bad_files(sources: Iterable[SourceSpec], report: ProblemList, limits: Limits) -> None:
    """Reads each file to its end."""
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
