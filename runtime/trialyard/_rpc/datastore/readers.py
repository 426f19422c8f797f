"""`SampleReaders`: the open streams of samples, which a draining orchestrator waits for."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


class SampleReaders:
    """Counts a server's open `RetrieveSamples` calls."""

    def __init__(self, stopping: asyncio.Event) -> None:
        self.stopping = stopping
        """Once it is set, the calls that wait for further trials or versions end."""
        self.count = 0
        self._none = asyncio.Event()

    @contextmanager
    def counted(self) -> Iterator[None]:
        self.count += 1
        self._none.clear()
        try:
            yield
        finally:
            self.count -= 1
            if not self.count:
                self._none.set()

    async def finished(self) -> None:
        while self.count:
            await self._none.wait()
