"""`StoredTicks`: the queries for one trial's ticks and their index."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from trialyard._base.errors import StoreError
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import Tick
from trialyard._store.decoding import Types
from trialyard._store.history import History, TickRecord
from trialyard._store.ticks.chunks import decode_chunk, observed_ticks
from trialyard._store.ticks.tick_index import TickIndex
from trialyard._store.ticks.tick_reader import TickReader


@dataclass(frozen=True, slots=True)
class StoredTicks:
    """The ticks of the trial with this key, read as they are needed."""

    path: Path
    rows: Callable[[str, Any], Iterable[Sequence[Any]]]
    """Runs a query with its values."""
    key: int
    spec: TrialSpec
    types: Types

    def __iter__(self) -> Iterator[Tick]:
        return self._where("1")

    def with_late_rewards(self) -> Iterator[Tick]:
        """Yield at least the ticks in which a reward for an earlier one arrived."""
        return self._where("has_late_rewards")

    def between(self, start: int, stop: int) -> Iterator[Tick]:
        holder = "SELECT max(first_tick) FROM chunks WHERE trial = :key AND first_tick <= :start"
        chunks = f"first_tick >= coalesce(({holder}), 0) AND first_tick < :stop"
        for tick in self._where(chunks, start=start, stop=stop):
            if tick.number >= stop:
                return
            if tick.number >= start:
                yield tick

    def advance(self, index: TickIndex) -> TickIndex:
        """Load the stored index into this one, if that covers more ticks, and return it."""
        query = "SELECT data FROM tick_indexes WHERE trial = ? AND scanned > ?"
        with index.lock:
            for (data,) in self.rows(query, [self.key, index.scanned]):
                with suppress(DecodeError, ValueError):  # the ticks give the same, only slower
                    index.load(data)
        return index

    def decode(self, chunk: bytes) -> Iterator[Tick]:
        with self._undamaged():
            yield from decode_chunk(chunk, self.spec, self.types)

    def count(self) -> int:
        """Return how many ticks have observations, the one under way included."""
        query = "SELECT data FROM chunks WHERE trial = ? ORDER BY first_tick DESC LIMIT 1"
        with self._undamaged():
            last = self.rows(query, [self.key])
            return sum(observed_ticks(data, self.spec, self.types) for (data,) in last)

    @contextmanager
    def _undamaged(self) -> Iterator[None]:
        try:
            yield
        except (DecodeError, ValueError, LookupError, TypeError, RuntimeError):
            raise StoreError(f"The store {self.path} holds damaged ticks for this trial.") from None

    def _where(self, condition: str, **values: int) -> Iterator[Tick]:
        query = f"SELECT data FROM chunks WHERE trial = :key AND {condition} ORDER BY first_tick"
        for (chunk,) in self.rows(query, values | {"key": self.key}):
            yield from self.decode(chunk)


def history_in(
    opened: Callable[[], AbstractContextManager[StoredTicks]], spec: TrialSpec, types: Types
) -> History:
    """Return a history that calls `opened` for each pass over the ticks."""

    def ticks() -> Iterator[Tick]:
        with opened() as stored:
            yield from stored

    def late() -> Iterator[Tick]:
        with opened() as stored:
            yield from stored.with_late_rewards()

    def with_signals() -> Iterator[TickRecord]:
        with opened() as stored:
            index = stored.advance(TickIndex())
            # As ended, so that a tick under way counts, as it does in the whole history.
            yield from TickReader(spec, types, stored.between, index, ended=True).with_signals()

    return History(spec, types, ticks, late, with_signals)
