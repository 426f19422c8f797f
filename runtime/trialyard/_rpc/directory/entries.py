"""A directory's entries, and the private file that keeps them over a restart."""

import asyncio
import hmac
import json
import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from google.protobuf import json_format

from trialyard._base.errors import UsageError
from trialyard._base.settings import TOKEN_VARIABLE
from trialyard._store.files.drafts import drafted
from trialyard._wire import directory_pb2 as wire

log = logging.getLogger("trialyard")

_FORMAT = "trialyard directory 1"


@dataclass(eq=False)
class DirectoryEntry:
    """One registration, and what its latest health check found."""

    data: wire.FullServiceData
    partition: str = field(repr=False)
    """The `authentication-token` that it was made with."""
    secret: str = field(repr=False)
    load: int | None = None
    """From 0 to 255, or None while it does not answer."""
    checked: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once `load` is known, or the entry is gone."""

    def matches(self, partition: str, wanted: wire.ServiceDetails) -> bool:
        details = self.data.details
        return (
            self.partition == partition
            and wanted.type in (0, details.type)
            and all(details.properties.get(name) == it for name, it in wanted.properties.items())
        )


class EntryFile:
    """The file of a directory's entries. It holds their secrets, so only its owner may read it."""

    def __init__(self, path: Path, token: str) -> None:
        """`token` is the one that callers need, or ""."""
        self._shown = path
        self._path = path.resolve()  # so that a link stays one
        self._guard = token and hmac.new(token.encode(), _FORMAT.encode(), "sha256").hexdigest()

    def read(self) -> list[DirectoryEntry]:
        """Return the entries, the oldest first. Raises `UsageError`."""
        advice = "It was left as it is. Remove it, or name another with --persistence_file."
        try:
            if not self._path.exists():
                return []
            if not self._path.is_file():
                raise UsageError(f"{self._shown} is not an ordinary file. {advice}")
            if not (content := self._path.read_bytes()).strip():
                return []
            kept = json.loads(content)
            if kept["format"] != _FORMAT:
                raise ValueError
            guard, entries = kept["guard"], [_entry(**each) for each in kept["entries"]]
        except OSError as error:
            raise UsageError(f"Cannot read {self._shown}: {error.strerror}.") from None
        except (ValueError, LookupError, TypeError, json_format.ParseError):
            problem = "is not a file of this release's directory"
            raise UsageError(f"{self._shown} {problem}. {advice}") from None
        if not entries or self._guard in ("", guard):
            return entries
        # Callers send the token to what a guarded directory lists, and these never showed it.
        problem = f"{self._shown} has entries that were made without this {TOKEN_VARIABLE}."
        if any(entry.data.permanent for entry in entries):
            raise UsageError(f"{problem} {advice}")
        log.warning("%s They are dropped.", problem)
        return []

    def write(self, entries: Iterable[DirectoryEntry]) -> None:
        """Replace the file, whole or not at all. Raises `TrialyardError`."""
        rows = [
            {"data": json_format.MessageToDict(it.data), "token": it.partition, "secret": it.secret}
            for it in entries
        ]
        text = json.dumps({"format": _FORMAT, "guard": self._guard, "entries": rows})
        with (
            drafted(self._path, overwrite=True, private=True) as draft,
            draft.open("w", encoding="utf-8") as file,
        ):
            file.write(text)
            file.flush()
            os.fsync(file.fileno())


def _entry(data: dict[str, object], token: str, secret: str) -> DirectoryEntry:
    return DirectoryEntry(json_format.ParseDict(data, wire.FullServiceData()), token, secret)
