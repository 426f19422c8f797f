"""A blocking read as an async stream, which holds no thread while its consumer is slow."""

import threading
from collections.abc import AsyncGenerator, Iterator

from trialyard._base.threads import SerialExecutor

_BATCH_CHARACTERS = 2**18


async def in_batches(
    texts: Iterator[str], cancelled: threading.Event
) -> AsyncGenerator[list[str], None]:
    """Yield the texts in batches, each read on a thread of its own.

    `cancelled` is set when the consumer leaves, so that a read under way can stop early.
    """
    thread = SerialExecutor("trialyard-reader")
    try:
        while batch := await thread.run(_next_batch, texts):
            thread.shutdown()
            yield batch
    finally:
        cancelled.set()
        thread.shutdown()


def _next_batch(texts: Iterator[str]) -> list[str]:
    batch, size = [], 0
    while size < _BATCH_CHARACTERS and (text := next(texts, None)) is not None:
        batch.append(text)
        size += len(text)
    return batch
