"""`StoreAccess`: how the datastore's calls read the store off the loop, and hear of commits."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

from trialyard._base.threads import SerialExecutor
from trialyard._store.reader import Store
from trialyard._store.recorder import FLUSH_SECONDS, FOLLOWED_SECONDS, Recorder
from trialyard._store.writer import Update

T = TypeVar("T")


class StoreThread:
    """A connection to a store, with the thread that uses it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = SerialExecutor("trialyard-datastore")
        self._store: Store | None = None

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function with the store, and then these arguments."""
        return await self._thread.run(lambda: function(self._opened(), *arguments))

    def close(self) -> None:
        self._thread.submit(self._disconnect)
        self._thread.shutdown()

    def _disconnect(self) -> None:
        if self._store:
            self._store.close()

    def _opened(self) -> Store:
        self._store = self._store or Store(self._path)
        return self._store


class CommitWatch:
    """The trials that have been written to since one call last asked."""

    def __init__(self, keys: Iterable[int] | None) -> None:
        """With no keys, any trial counts."""
        self._keys = None if keys is None else set(keys)
        self._written: set[int] = set()
        self._wake = asyncio.Event()
        self._poll_at = monotonic() + FLUSH_SECONDS

    def note(self, updates: Sequence[Update]) -> None:
        if self._keys is not None:
            self._written |= self._keys.intersection(each.header.key for each in updates)
        if self._keys is None or self._written:
            self._wake.set()

    def remind(self, key: int) -> None:
        """Have `changed` give this trial again, since it has yet to be read to its end."""
        self._written.add(key)
        self._wake.set()

    async def changed(self) -> set[int]:
        """Wait for some of the trials to be written to.

        Now and then it gives them all, since nothing tells us of other processes and deletions.
        """
        await asyncio.sleep(FOLLOWED_SECONDS / 4)  # a busy store commits without a pause
        with suppress(TimeoutError):
            async with asyncio.timeout(self._poll_at - monotonic()):
                await self._wake.wait()
        self._wake.clear()
        written, self._written = self._written, set()
        if monotonic() < self._poll_at:
            return written
        self._poll_at = monotonic() + FLUSH_SECONDS
        return written.union(self._keys or ())


class StoreAccess:
    """The store that a recorder writes. Calls share one connection, which the last one closes."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.being_read: Counter[int] = Counter()
        """The number of readers, by trial key."""
        self.on_read: Callable[[Iterable[int]], None] = lambda keys: None
        """Called when a reader has let go of these trials."""
        self.on_deleted: Callable[[Iterable[int]], None] = lambda keys: None
        self._thread = StoreThread(recorder.path)
        self._users = 0

    @contextmanager
    def connected(self) -> Iterator[StoreThread]:
        self._users += 1
        try:
            yield self._thread
        finally:
            self._users -= 1
            if not self._users:
                self._thread.close()
                self._thread = StoreThread(self.recorder.path)

    @contextmanager
    def watching(self, keys: Iterable[int] | None = None) -> Iterator[CommitWatch]:
        watch = CommitWatch(keys)
        self.recorder.listeners.append(watch.note)
        try:
            yield watch
        finally:
            self.recorder.listeners.remove(watch.note)

    @contextmanager
    def reading(self, keys: Iterable[int]) -> Iterator[None]:
        """Keep these trials from being dropped to make room."""
        counts = Counter(keys)
        self.being_read += counts
        try:
            yield
        finally:
            self.being_read -= counts
            self.on_read(counts)
