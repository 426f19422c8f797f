"""A trial's history as it stands now, read in pages with no connection held between them.

So a slow or lost reader keeps no file or thread, and does not stop SQLite from truncating its log.
"""

import sqlite3
import threading
from collections.abc import AsyncGenerator, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from trialyard._base.errors import StoreError
from trialyard._base.threads import SerialExecutor
from trialyard._core.ticks import Tick
from trialyard._store.history import History
from trialyard._store.reader import Store, stored_ticks, table_of
from trialyard._store.trial_record import TrialRecord, setup_of

_PAGE_BYTES = 2**20
_BATCH_CHARACTERS = 2**18
_CHUNKS = "SELECT first_tick, data FROM chunks WHERE trial = ?"


class _ChunkPage(NamedTuple):
    """Consecutive rows of `chunks`."""

    rows: list[sqlite3.Row]
    is_full: bool
    """Whether more may follow."""


def snapshot_of(store: Store, record: TrialRecord) -> TrialRecord:
    """Return a copy of the record whose history and notes can be read after the store is closed."""
    pager = _ChunkPager(store, record)
    # The first pages are read here, so that a short trial needs no further connection.
    every, late = (
        partial(pager.ticks, condition, pager.read_page(store, condition, []))
        for condition in ("1", "has_late_rewards")
    )
    history = partial(History, *setup_of(record), every, late)
    return replace(record, _history=history, _notes=record._notes().copy)


class _ChunkPager:
    """A reader of the chunks that one trial has now."""

    def __init__(self, store: Store, record: TrialRecord) -> None:
        self._record = record
        self._stored = stored_ticks(store, record)
        table = table_of(store)
        self._cancelled = table.cancelled
        # A live trial's last chunk is replaced at each flush. All the others are final.
        self._last = table.all(f"{_CHUNKS} ORDER BY first_tick DESC LIMIT 1", [self._stored.key])

    def ticks(self, condition: str, page: _ChunkPage) -> Iterator[Tick]:
        """Yield the ticks of this page, of those after it, and of the last chunk."""
        while page.is_full:
            yield from self._decoded(page.rows)
            with Store(self._stored.path) as store:
                table_of(store).cancelled = self._cancelled
                page = self.read_page(store, condition, page.rows[-1:])
        yield from self._decoded(page.rows + self._last)

    def read_page(self, store: Store, condition: str, previous: list[sqlite3.Row]) -> _ChunkPage:
        """Return the next chunks that meet an SQL condition. `previous` has the one before."""
        key = self._stored.key
        start, stop = (rows[0]["first_tick"] if rows else -1 for rows in (previous, self._last))
        table = table_of(store)
        rows = table.rows(
            f"{_CHUNKS} AND first_tick > ? AND first_tick < ? AND {condition} ORDER BY first_tick",
            [key, start, stop],
        )
        page, size = [], 0
        while size < _PAGE_BYTES and (row := next(rows, None)):
            page.append(row)
            size += len(row["data"])
        is_unchanged = table.all(f"{_CHUNKS} AND first_tick = ?", [key, start]) == previous
        if not (is_unchanged and key and table.key_of(self._record) == key):
            raise StoreError(
                f"Trial {self._record.id} was deleted or restarted while it was read from "
                f"{store.path}."
            )
        return _ChunkPage(page, size >= _PAGE_BYTES)

    def _decoded(self, rows: list[sqlite3.Row]) -> Iterator[Tick]:
        for row in rows:
            yield from self._stored.decode(row["data"])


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
