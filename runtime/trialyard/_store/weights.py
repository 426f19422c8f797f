"""The weight store: versions that an orchestrator has published, in its store or in memory."""

import asyncio
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from trialyard._base.errors import TrialyardError, UsageError
from trialyard._base.limits import DEFAULT_LIMITS, SECONDS_TO_HEAR, Limits
from trialyard._base.threads import SerialExecutor
from trialyard._sessions.weights import (
    Latest,
    Watcher,
    Watchers,
    WeightSource,
    check_name,
    check_size,
    not_kept,
    unknown_name,
    version_number,
)
from trialyard._store.files.connection import StoreConnection
from trialyard._store.files.database import (
    explained,
    open_for_reading,
    open_for_writing,
    open_in_memory,
)
from trialyard._store.migration import write_transaction
from trialyard._store.schema import stand_in_for_newer_tables

T = TypeVar("T")

POLL_SECONDS = 0.25
"""How often watchers hear of what other processes have published to the same store."""
_KEEP_NUMBERS = "UPDATE registered_models SET keeps_numbers = 1 WHERE name = ?"


class WeightTable:
    """The SQL table of published weights, `models`. Its methods block."""

    def __init__(self, connection: StoreConnection, path: Path) -> None:
        self.connection = connection
        self._path = path

    def add(self, name: str, data: bytes) -> int:
        with self.transaction():
            self.rows(_KEEP_NUMBERS, name)
            return self.insert(name, data)

    def insert(self, name: str, data: bytes) -> int:
        """Add a version, within a transaction."""
        version = self.last_number(name) + 1
        self.rows("INSERT INTO models VALUES (?, ?, ?, ?)", name, version, time.time(), data)
        return version

    def last_number(self, name: str) -> int:
        number: int | None = self.rows(
            "SELECT coalesce((SELECT max(version) FROM models WHERE name = ?),"
            " (SELECT last_removed FROM registered_models WHERE name = ?))",
            *(name, name),
        )[0][0]
        return number or 0

    def latest(self, name: str) -> Latest:
        version, oldest = self.rows(
            "SELECT (SELECT max(version) FROM models WHERE name = ?),"
            " (SELECT min(version) FROM models WHERE name = ?)",
            *(name, name),
            wait=False,  # the event loop asks this
        )[0]
        if version is None:
            names = self.rows("SELECT DISTINCT name FROM models")
            raise unknown_name(name, [row[0] for row in names])
        return Latest(version, oldest)

    def data(self, name: str, version: int) -> bytes:
        rows = self.rows("SELECT data FROM models WHERE name = ? AND version = ?", name, version)
        if not rows:
            raise not_kept(name, version, self.latest(name))
        return bytes(rows[0][0])

    def data_for_sessions(self, name: str, version: int) -> bytes:
        """Return a version that caches and records will know by its number, for good."""
        if self.rows("SELECT 1 FROM registered_models WHERE name = ? AND NOT keeps_numbers", name):
            with self.transaction():
                self.rows(_KEEP_NUMBERS, name)
        return self.data(name, version)

    def prune(self, name: str, keep: int) -> int:
        """Delete old versions, and count them. The latest stays, so no number is used twice."""
        last = max(self.latest(name).version - keep, 0)
        with self.transaction():
            deleted = self.delete(name, 1, last)
        self.shrink()
        return deleted

    def delete(self, name: str, first: int, last: int) -> int:
        """Delete a range of versions, within a transaction, and count them."""
        chosen, values = "WHERE name = ? AND version BETWEEN ? AND ?", (name, first, last)
        self.connection.execute(f"DELETE FROM model_properties {chosen}", values)
        return self.connection.execute(f"DELETE FROM models {chosen}", values).rowcount

    def shrink(self) -> None:
        with explained(self._path), self.connection.writing():
            self.connection.executescript("PRAGMA incremental_vacuum")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with explained(self._path), write_transaction(self.connection, self._path):
            yield

    def listing(self) -> list[dict[str, Any]]:
        query = "SELECT name, version, published, length(data) FROM models ORDER BY name, version"
        keys = "name", "version", "published", "bytes"
        return [dict(zip(keys, row, strict=True)) for row in self.rows(query)]

    def rows(self, query: str, *values: object, wait: bool = True) -> list[Any]:
        with explained(self._path), self.connection.reading(wait=wait):
            return self.connection.execute(query, values).fetchall()


@contextmanager
def stored_weight_table(store: Path) -> Iterator[WeightTable]:
    with closing(open_for_reading(store)) as connection:
        yield WeightTable(connection, store)


class WeightStore(WeightSource):
    """An orchestrator's own weights, which can be published and pruned. It connects lazily."""

    def __init__(self, store: Path | None, limits: Limits = DEFAULT_LIMITS) -> None:
        self._limits = limits
        self.id = uuid.uuid4().hex
        self._store = store and store.absolute()
        self._thread = SerialExecutor("trialyard-weights")
        self._tables: dict[str, WeightTable] = {}
        self._known: dict[str, Latest] = {}
        self._watchers = Watchers()
        self._announced: dict[str, Latest] = {}
        self._poller: asyncio.Task[None] | None = None
        self._used = False

    async def publish(self, name: str, data: bytes) -> int:
        """Add a version, and return its number once every watcher has been told."""
        check_name(name)
        check_size(len(data), self._limits)
        return await self.change(name, lambda table: table.add(name, data))

    async def prune(self, name: str, keep: int) -> int:
        check_name(name)
        keep = version_number(keep, "keep")
        return await self.change(name, lambda table: table.prune(name, keep))

    async def change(self, name: str, work: Callable[[WeightTable], T]) -> T:
        """Change a name's versions, and tell its watchers even if the caller is cancelled."""
        return await asyncio.shield(self._change(name, work))

    async def latest(self, name: str) -> Latest:
        return self._latest(name)

    def _latest(self, name: str) -> Latest:
        if name not in self._known:
            if self._store is None:
                raise unknown_name(name, list(self._known))
            if not (self._tables or self._store.exists()):  # only publishing creates a store
                raise UsageError(f'"{name}" cannot be fetched: there is no store at {self._store}.')
            # Others may write to the store, so an answer lasts for one turn of the loop. Reading
            # it waits for no writer, and takes less time than handing the question to a thread.
            self._known[name] = self._table("loop").latest(name)
            asyncio.get_running_loop().call_soon(self._known.pop, name, None)
        return self._known[name]

    async def data(self, name: str, version: int) -> bytes:
        return await self.off_loop(lambda table: table.data_for_sessions(name, version))

    def watch(self, name: str, watcher: Watcher) -> None:
        self._watchers.add(name, watcher)
        if self._store and self._poller is None:
            self._poller = asyncio.create_task(self._poll())

    def unwatch(self, watcher: Watcher) -> None:
        self._watchers.remove(watcher)

    def catch_up(self) -> None:
        """Tell the watchers what other processes have done to the store."""
        if self._poller:
            for name in self._watchers.names:
                with suppress(TrialyardError):  # the next fetch reports it
                    if (latest := self._latest(name)) != self._announced.get(name):
                        self._announce(name, latest)

    async def close(self) -> None:
        if self._poller:
            self._poller.cancel()
        if self._used:
            await self._thread.run(self._close_tables)
        self._thread.shutdown(wait=False)

    async def _change(self, name: str, work: Callable[[WeightTable], T]) -> T:
        def changed(table: WeightTable) -> tuple[T, Latest | None]:
            answer = work(table)
            try:
                return answer, table.latest(name)
            except UsageError:  # the model has been removed
                return answer, None

        answer, latest = await self.off_loop(changed)
        self._known.pop(name, None)
        if latest is None:
            return answer
        if not self._store:
            self._known[name] = latest
        if deliveries := self._announce(name, latest):
            await asyncio.wait(deliveries, timeout=SECONDS_TO_HEAR)
        return answer

    def _announce(self, name: str, latest: Latest) -> list[asyncio.Future[None]]:
        self._announced[name] = latest
        return self._watchers.notify(name, latest)

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            self.catch_up()

    async def off_loop(self, work: Callable[[WeightTable], T]) -> T:
        self._used = True
        return await self._thread.run(lambda: work(self._table("thread")))

    def _table(self, user: str) -> WeightTable:
        """Return the table on the connection of this user, "loop" or "thread"."""
        if user not in self._tables:
            self._used, path = True, self._store
            connection = open_for_writing(path) if path else open_in_memory()
            path = path or Path("in memory")
            self._tables[user] = WeightTable(connection, path)
            with explained(path), connection.reading():  # reading must not migrate a store
                stand_in_for_newer_tables(connection)
        return self._tables[user]

    def _close_tables(self) -> None:
        while self._tables:
            self._tables.popitem()[1].connection.close()
