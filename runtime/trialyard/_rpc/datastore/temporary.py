"""A temporary store: its folder, and the bound on its size."""

import asyncio
import logging
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from trialyard._base.errors import StoreError, UsageError
from trialyard._rpc.datastore.access import StoreAccess
from trialyard._store.files.database import explained
from trialyard._store.files.file_locks import WHOLE_FILE, LockableFile, LocksUnsupported
from trialyard._store.reader import delete_ended
from trialyard._store.writer import Update

log = logging.getLogger("trialyard")

_PREFIX = "trialyard-datastore-"
_STORE, _LOCK = "trials.db", "in-use"


@contextmanager
def temporary_store() -> Iterator[Path]:
    """Give the path for a store that is deleted on exit, and delete those of killed services."""
    try:
        folder = tempfile.TemporaryDirectory(prefix=_PREFIX)
    except OSError as error:
        raise UsageError(
            f"A temporary store cannot be made: {error}. Set TMPDIR, or give --file_storage."
        ) from None
    with folder as name:
        # A store is made only under its lock, so an unlocked one has lost its process.
        for store in Path(name).parent.glob(f"{_PREFIX}*/{_STORE}"):
            with suppress(OSError, LocksUnsupported):
                with closing(LockableFile(store.with_name(_LOCK))) as other:
                    is_stale = other.writable and other.lock(WHOLE_FILE, exclusive=True)
                if is_stale:
                    shutil.rmtree(store.parent)
        Path(name, _LOCK).touch()
        with closing(LockableFile(Path(name, _LOCK))) as lock:
            with explained(Path(name, _STORE)):
                lock.lock(WHOLE_FILE, exclusive=True)
            yield Path(name, _STORE)


class SizeBound:
    """Deletes the ended trials that were used least recently, while ticks take too much room."""

    def __init__(self, access: StoreAccess, most_bytes: int) -> None:
        self._access = access
        self._most_bytes = most_bytes
        self._running: dict[int, int] = {}
        self._ended: dict[int, int] = {}
        """The stored size of each trial's ticks, by its key, in order of last use."""
        self._ids: dict[int, str] = {}
        self._keys: dict[str, dict[int, None]] = {}
        """The keys of the trials that have each id, oldest first."""
        self._total = 0
        self._changed = asyncio.Event()
        access.recorder.listeners.append(self._note_written)
        access.on_read, access.on_deleted = self._note_read, self._forget

    async def enforce(self) -> None:
        """Run until cancelled."""
        level = logging.WARNING
        while await self._changed.wait():
            self._changed.clear()
            if keys := self._surplus():
                log.log(level, "Dropping the least recently used trials, to stay within the size.")
                level = logging.DEBUG
                try:
                    with self._access.connected() as store:
                        await store.run(delete_ended, keys)
                except StoreError as error:
                    log.error("%s", error)
                else:
                    self._forget(keys)

    def _surplus(self) -> list[int]:
        keys, excess = [], self._total - self._most_bytes
        for key, size in self._ended.items():
            if excess <= 0:
                break
            if key not in self._access.being_read and not self._hides_another(key):
                keys.append(key)
                excess -= size
        return keys

    def _hides_another(self, key: int) -> bool:
        """Whether dropping this trial would give the readers of its id an earlier one."""
        keys = self._keys[self._ids[key]]
        return len(keys) > 1 and key == next(reversed(keys))

    def _note_written(self, updates: Sequence[Update]) -> None:
        for update in updates:
            key, size = update.header.key, sum(len(data) for *_, data in update.chunks)
            self._ids[key] = update.result.id
            self._keys.setdefault(update.result.id, {})[key] = None
            self._total += size
            size += self._running.pop(key, 0)
            (self._running if update.ended is None else self._ended)[key] = size
        self._changed.set()

    def _note_read(self, keys: Iterable[int]) -> None:
        for key in keys:
            if key in self._ended:
                self._ended[key] = self._ended.pop(key)
        self._changed.set()

    def _forget(self, keys: Iterable[int]) -> None:
        for key in self._ended.keys() & keys:
            self._total -= self._ended.pop(key)
            trial_id = self._ids.pop(key)
            del self._keys[trial_id][key]
            if not self._keys[trial_id]:
                del self._keys[trial_id]
        self._changed.set()  # a trial that hid one of these may now be dropped
