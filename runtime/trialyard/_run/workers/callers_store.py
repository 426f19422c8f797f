"""`CallersStore`: the store of the pool's process, as a worker's recorder sees it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from trialyard._store.writer import Update


class CallersStore:
    """A `Destination` that blocks until the pool has written, so a slow disk holds trials back."""

    path = Path("the caller's store")

    def __init__(self, send: Callable[[Sequence[Update]], None]) -> None:
        self.written = threading.Semaphore(0)
        """Released by the pool's answer."""
        self._send = send

    def write(self, updates: Sequence[Update]) -> None:
        self._send(updates)
        self.written.acquire()

    def note_run(self, run: str, kind: str, details: Mapping[str, Any]) -> None:
        raise AssertionError("Only the caller knows of runs.")

    def close(self) -> None:
        pass
