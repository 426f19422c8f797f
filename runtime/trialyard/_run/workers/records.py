"""The one store of a pool, which all its workers write to through the caller."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trialyard._base.errors import StoreError
from trialyard._store.writer import TrialHeader, Update, Writer


class Records:
    def __init__(self, path: Path, on_error: Callable[[StoreError], None]) -> None:
        """After `on_error`, no trial that has been begun may be written to again."""
        self._writer = _RewindingWriter(path)
        self.path = self._writer.path
        self._on_error = on_error
        self._thread = ThreadPoolExecutor(1, "trialyard-store")
        self._waiting: list[Update | TrialHeader] = []
        self._callbacks: list[Callable[[], None]] = []
        self._task: asyncio.Task[None] | None = None

    def write(self, updates: Sequence[Update], then: Callable[[], None]) -> None:
        """All that comes in during one transaction goes into the next."""
        self._waiting += updates
        self._callbacks.append(then)
        self._task = self._task or asyncio.create_task(self._write_waiting())

    def rewind(self, header: TrialHeader) -> None:
        """Drop the ticks of a lost attempt, with the next write. The trial keeps its row."""
        self._waiting.append(header)

    async def close(self) -> None:
        if self._task:
            await self._task
        await asyncio.wrap_future(self._thread.submit(self._writer.close))
        self._thread.shutdown(wait=False)

    async def _write_waiting(self) -> None:
        while self._callbacks:
            batch, callbacks, self._waiting, self._callbacks = (
                self._waiting,
                self._callbacks,
                [],
                [],
            )
            try:
                await asyncio.wrap_future(self._thread.submit(self._writer.apply, batch))
            except Exception as error:
                self._waiting.clear()
                unexpected = StoreError(f"Recording in {self.path} failed: {error!r}")
                self._on_error(error if isinstance(error, StoreError) else unexpected)
            for callback in callbacks:
                callback()
        self._task = None


class _RewindingWriter(Writer):
    _rewound: Sequence[TrialHeader] = ()

    def apply(self, batch: Sequence[Update | TrialHeader]) -> None:
        """A heading by itself undoes the ticks that came before it, here and on disk."""
        updates: list[Update] = []
        for item in batch:
            if isinstance(item, Update):
                updates.append(item)
            else:
                updates = [each for each in updates if each.header is not item]
        self._rewound = [item for item in batch if isinstance(item, TrialHeader)]
        self.write(updates)

    def _write(self, updates: Sequence[Update]) -> None:
        for header in self._rewound:
            for table in ("chunks", "played"):
                self._connection.execute(f"DELETE FROM {table} WHERE trial = ?", (header.key,))
        super()._write(updates)
