"""The log of what a web seat has seen and done, with a version that readers wait on."""

import asyncio
from collections import deque
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from trialyard._web.api.images import image_bytes, image_json, with_images
from trialyard._web.refusals import dumps

LOG_ENTRIES = 2_000
LOG_BYTES = 2 * 2**20
UNREAD_IMAGE_BYTES = 4 * 2**20
_NOT_KEPT = "An image, which was not kept."


@dataclass(eq=False, slots=True)
class LogEntry:
    """One thing that a seat saw or did. `SeatLog.read` gives it as JSON."""

    version: int
    kind: str
    parts: dict[str, Any]
    size: int = 0
    """Of its JSON, while that counts toward the log's limit."""


class SeatLog:
    """A seat's latest entries. The version rises with any change of the seat.

    An image is encoded only when it is read, which most of a fast game's never are.
    """

    def __init__(self) -> None:
        self.version = 0
        self.changed = asyncio.Event()
        self._entries: deque[LogEntry] = deque()
        self._size = 0
        self._unread: dict[LogEntry, int] = {}  # those that still hold arrays, with their bytes
        self._dropped_version = -1

    def add(self, kind: str, tick: int, **parts: Any) -> LogEntry:
        self.touch()
        entry = LogEntry(self.version, kind, {"tick": tick, **parts})
        self._entries.append(entry)
        if size := image_bytes(parts):
            self._unread[entry] = size
            while len(self._unread) > 1 and sum(self._unread.values()) > UNREAD_IMAGE_BYTES:
                self._encode(next(iter(self._unread)), keeps_images=False)
        else:
            self._encode(entry)
        while len(self._entries) > (1 if self._size > LOG_BYTES else LOG_ENTRIES):
            oldest = self._entries.popleft()
            self._size -= oldest.size
            self._dropped_version = oldest.version
        return entry

    def touch(self) -> None:
        self.version += 1
        self.changed.set()
        self.changed.clear()

    def read(self, entry: LogEntry) -> dict[str, Any]:
        if entry in self._unread:
            self._encode(entry)
        return {"version": entry.version, "kind": entry.kind, **entry.parts}

    def since(self, version: int, but: Container[str] = ()) -> list[dict[str, Any]]:
        """Read the entries after a version, `but` for those of some kinds."""
        return [
            self.read(each)
            for each in self._entries
            if each.version > version and each.kind not in but
        ]

    def dropped_since(self, version: int) -> bool:
        return self._dropped_version > version

    def _encode(self, entry: LogEntry, *, keeps_images: bool = True) -> None:
        self._unread.pop(entry, None)
        entry.parts = with_images(entry.parts, image_json if keeps_images else lambda _: _NOT_KEPT)
        if not self.dropped_since(entry.version - 1):
            entry.size = len(dumps(entry.parts))
            self._size += entry.size
