"""A recorded trial as a stream of JSON texts, for a caller that cannot open the store's file."""

import json
import threading
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from pathlib import Path

from trialyard._base.errors import UsageError
from trialyard._engine.engine import Engine
from trialyard._rpc.refusals import NO_STORE
from trialyard._store.reader import cancellable_store
from trialyard._store.reads.documents import trial_document
from trialyard._store.reads.snapshots import in_batches, snapshot_of


async def recorded_json(engine: Engine, trial: str, history: bool) -> AsyncGenerator[str, None]:
    """Yield the trial as JSON, then each of its ticks if `history` is wanted."""
    if engine.recorder is None:
        raise UsageError(NO_STORE)
    await engine.stored()
    cancelled = threading.Event()
    texts = _read(engine.recorder.path, trial, history, cancelled)
    async with aclosing(in_batches(texts, cancelled)) as batches:
        async for batch in batches:
            for text in batch:
                yield text


def _read(path: Path, trial: str, history: bool, cancelled: threading.Event) -> Iterator[str]:
    with cancellable_store(path, cancelled) as store:
        record = store.trial(trial)
        ticks = snapshot_of(store, record).history() if history else ()
        document = trial_document(record)
    yield json.dumps(document)
    for tick in ticks:
        yield json.dumps(tick.to_json())
