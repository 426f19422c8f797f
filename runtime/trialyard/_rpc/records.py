"""Reads a trial out of an orchestrator's store, for a caller that cannot open the file."""

import asyncio
import json
from collections.abc import AsyncGenerator, Generator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trialyard._base.errors import UsageError
from trialyard._engine.engine import Engine
from trialyard._store.documents import trial_document
from trialyard._store.reader import Store


async def recorded_json(engine: Engine, trial: str, history: bool) -> AsyncGenerator[str, None]:
    """Yield the trial as JSON, then each of its ticks if `history` is wanted."""
    if engine.recorder is None:
        raise UsageError("This orchestrator keeps no records. Start it with --store FILE.")
    await engine.stored()
    texts = _read(engine.recorder.path, trial, history)
    thread = ThreadPoolExecutor(1)  # so that a cancelled call closes the store after its last read
    try:
        while text := await asyncio.wrap_future(thread.submit(next, texts, "")):
            yield text
    finally:
        thread.submit(texts.close)
        thread.shutdown(wait=False)


def _read(path: Path, trial: str, history: bool) -> Generator[str, None, None]:
    with Store(path) as store:
        record = store.trial(trial)
        yield json.dumps(trial_document(record))
        for tick in record.history() if history else ():
            yield json.dumps(tick.to_json())
