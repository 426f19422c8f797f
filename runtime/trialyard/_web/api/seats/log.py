"""The log of what a web seat has seen and done, with a version that readers wait on."""

import asyncio
from collections import deque
from typing import Any

from trialyard._web.api.seats.briefing import with_images
from trialyard._web.refusals import dumps

LOG_ENTRIES = 2_000
LOG_BYTES = 2 * 2**20


class SeatLog:
    """A seat's latest entries, as JSON. The version rises with any change of the seat."""

    def __init__(self) -> None:
        self.version = 0
        self.dropped = 0
        self.changed = asyncio.Event()
        self._entries: deque[tuple[dict[str, Any], int]] = deque()
        self._size = 0
        self._dropped_version = -1

    def add(self, kind: str, tick: int, **parts: Any) -> dict[str, Any]:
        self.touch()
        entry = {"version": self.version, "kind": kind, "tick": tick, **with_images(parts)}
        self._entries.append((entry, len(dumps(entry))))
        self._size += self._entries[-1][1]
        while len(self._entries) > (1 if self._size > LOG_BYTES else LOG_ENTRIES):
            oldest, size = self._entries.popleft()
            self._size -= size
            self._dropped_version = oldest["version"]
            self.dropped += 1
        return entry

    def touch(self) -> None:
        self.version += 1
        self.changed.set()
        self.changed.clear()

    def since(self, version: int) -> list[dict[str, Any]]:
        return [entry for entry, _ in self._entries if entry["version"] > version]

    def dropped_since(self, version: int) -> bool:
        return self._dropped_version > version
