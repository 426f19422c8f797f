"""A bounded queue of trials' state changes, for a remote watcher."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import contextmanager

from trialyard._base.errors import PeerError
from trialyard._engine.ended_trials import Snapshot
from trialyard._engine.engine import Engine

UNREAD_CHANGES = 100_000


@contextmanager
def watching(
    engine: Engine, present: Iterable[Snapshot], wanted: Callable[[Snapshot], bool]
) -> Iterator[AsyncIterator[Snapshot]]:
    """Yield the `present` states, then each change. A slow watcher gets `PeerError`."""
    queue: asyncio.Queue[Snapshot | None] = asyncio.Queue()
    overrun = False

    def enqueue(snapshot: Snapshot) -> None:
        nonlocal overrun
        if wanted(snapshot) and not overrun:
            overrun = queue.qsize() >= UNREAD_CHANGES
            queue.put_nowait(None if overrun else snapshot)

    async def changes() -> AsyncIterator[Snapshot]:
        while snapshot := await queue.get():
            yield snapshot
        raise PeerError(f"The watcher fell {UNREAD_CHANGES} changes behind. Watch again.")

    for snapshot in present:
        enqueue(snapshot)
    with engine.listening(enqueue):
        yield changes()
