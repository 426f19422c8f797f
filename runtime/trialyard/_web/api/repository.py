"""The repository that finds and reads trials, whether live, in the store or only in memory."""

import asyncio
import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

from anyio import to_thread

from trialyard._base.errors import UsageError
from trialyard._config.scalars import quoted
from trialyard._engine.live_trial import LiveTrial
from trialyard._spaces.json_form import to_json
from trialyard._store.queries import Filter
from trialyard._store.reader import Store, cancellable_store, stored_ticks
from trialyard._store.reads.documents import moment, trial_document
from trialyard._store.reads.listing import TrialPage, stored_page, unstored_page
from trialyard._store.reads.snapshots import snapshot_of
from trialyard._store.ticks.tick_index import TickIndex
from trialyard._store.trial_record import TrialRecord
from trialyard._web.api.runs.cache import RunCache
from trialyard._web.api.tick_cache import TickCache
from trialyard._web.api.trial_reader import TrialReader
from trialyard._web.backend import Backend
from trialyard._web.refusals import Refusal

T = TypeVar("T")

_INDEX_CACHE_SIZE = 64
_SECONDS_BETWEEN_FLUSHES = 0.05  # shared by all viewers


class TrialRepository:
    """Read access to a server's trials. Call it on the engine's loop; it reads on other threads."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.runs = RunCache()
        self._cache: TickCache | None = None
        self._index = lru_cache(_INDEX_CACHE_SIZE)(lambda _id, _started: TickIndex())
        self._flush_at = 0.0

    def cache(self) -> TickCache:
        """Return the tick cache, which follows the engine from the first call on."""
        if self._cache is None or self._cache.engine is not self.backend.engine:
            self._cache = TickCache(self.backend.engine)
        return self._cache

    async def resolve(self, prefix: str) -> str:
        """Return the whole id of the one trial that `prefix` names. Raises `Refusal`."""
        cache = self.cache()
        if cache.get(prefix):
            return prefix
        found = {each.trial.id for each in cache.buffers() if each.trial.id.startswith(prefix)}
        found.update(await self.in_store(lambda store: _ids_like(store, prefix)) or ())
        if prefix in found:
            return prefix
        if not found:
            raise _unknown(prefix)
        if len(found) > 1:
            message = f"Several trials start with {quoted(prefix)}. Give more of the id."
            raise Refusal(404, "ambiguous_trial", message)
        return found.pop()

    def local(self, trial_id: str) -> LiveTrial | None:
        """Return a trial that this server is running or has run recently, or else None."""
        buffer = self.cache().get(trial_id)
        return buffer.trial if buffer else None

    async def require_local(self, prefix: str) -> LiveTrial:
        """As `local`, but for a prefix, and raising `Refusal` in place of None."""
        trial_id = await self.resolve(prefix)
        if trial := self.local(trial_id):
            return trial
        if await self.read(trial_id, lambda reader: reader.record.outcome):
            message = f"Trial {trial_id} has ended, and only its record is left."
            raise Refusal(409, "trial_ended", message)
        raise Refusal(409, "elsewhere", f"Trial {trial_id} is running in another process.")

    async def read(self, trial_id: str, work: Callable[[TrialReader], T]) -> T:
        """Call `work` with the trial's reader, on another thread."""
        if self.backend.store is None:
            return await to_thread.run_sync(work, self._cached_reader(trial_id))

        def read(store: Store, record: TrialRecord) -> T:
            ticks = stored_ticks(store, record)
            index = ticks.advance(self._index(record.id, record.started))
            return work(TrialReader(record, ticks.between, index))

        return await self._with_record(trial_id, read, threading.Event())

    async def snapshot(self, trial_id: str, cancelled: threading.Event) -> TrialRecord:
        """Return a record that holds no connection. Setting `cancelled` stops its reads."""
        if self.backend.store is None:
            return self._cached_reader(trial_id).record
        return await self._with_record(trial_id, snapshot_of, cancelled)

    async def listing(self, limit: int, offset: int, **filters: Any) -> dict[str, Any]:
        """Return a page of trials, the newest first, by `id_prefix`, `scenario` and `outcome`."""
        chosen = Filter.of(filters)

        def read(store: Store) -> TrialPage:
            return stored_page(store, chosen, "-started", limit, offset)

        if self.backend.store is None:
            page = await self.unstored(chosen, "-started", limit, offset)
        else:
            page = await self.in_fresh_store(read) or TrialPage([], 0)
        return {"trials": await to_thread.run_sync(_entries, page), "total": page.total}

    async def unstored(self, chosen: Filter, sort: str, limit: int, offset: int) -> TrialPage:
        """Return a page of the trials that a server with no store remembers."""
        records = [each.record() for each in self.cache().buffers()]
        return await to_thread.run_sync(unstored_page, records, chosen, sort, limit, offset)

    async def in_fresh_store(self, work: Callable[[Store], T]) -> T | None:
        """As `in_store`, once the store has this server's live trials as they are now."""
        if self.backend.engine.live:
            await self._flush()
        return await self.in_store(work)

    async def in_store(self, work: Callable[[Store], T]) -> T | None:
        """Call `work` with the store, on another thread. Return None if there is no store yet."""
        path = self.backend.store
        if path is None or not path.exists():
            return None
        return await _read_store(path, work, threading.Event())

    def _cached_reader(self, trial_id: str) -> TrialReader:
        if buffer := self.cache().get(trial_id):
            return buffer.reader()
        raise _unknown(trial_id)

    async def _with_record(
        self, trial_id: str, work: Callable[[Store, TrialRecord], T], cancelled: threading.Event
    ) -> T:
        def read(store: Store) -> T:
            try:
                record = store.trial(trial_id)
            except UsageError:  # it has been pruned
                raise _unknown(trial_id) from None
            return work(store, record)

        assert self.backend.store is not None
        if trial_id in self.backend.engine.live:
            await self._flush()
        return await _read_store(self.backend.store, read, cancelled)

    async def _flush(self) -> None:
        """Wait until the store has the latest ticks. Flushes are rate limited."""
        if self.backend.store is None:
            return
        now = monotonic()
        if self._flush_at <= now:
            self._flush_at = max(now, self._flush_at + _SECONDS_BETWEEN_FLUSHES)
        await asyncio.sleep(self._flush_at - now)
        await self.backend.engine.stored()


async def _read_store(path: Path, work: Callable[[Store], T], cancelled: threading.Event) -> T:
    """Call `work` with the store on another thread. Cancelling this ends it at its next row."""

    def read() -> T:
        with cancellable_store(path, cancelled) as store:
            return work(store)

    try:
        return await to_thread.run_sync(read, abandon_on_cancel=True)
    except asyncio.CancelledError:
        cancelled.set()
        raise


def entry(record: TrialRecord) -> dict[str, Any]:
    """Return a trial as in `trialyard run --json`, with its state, reason and start."""
    extra = {"state": record.state, "reason": record.reason, "started": moment(record.started)}
    return dict(to_json(record.to_json() | extra))


def document(record: TrialRecord) -> dict[str, Any]:
    """Return a trial as in `trialyard trials show --json`, without the history."""
    return dict(to_json(trial_document(record)))


def _ids_like(store: Store, prefix: str) -> list[str]:
    try:
        return [store.trial(prefix).id]
    except UsageError:  # there is none, or there are several
        return [each.id for each in store.trials(id_prefix=prefix, limit=100)]


def _entries(page: TrialPage) -> list[dict[str, Any]]:
    return list(map(entry, page.records))


def _unknown(prefix: str) -> Refusal:
    message = f"There is no trial {quoted(prefix)}. GET /api/trials lists them."
    return Refusal(404, "unknown_trial", message)
