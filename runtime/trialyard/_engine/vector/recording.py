"""`VectorRecording`, which takes the trials of a vector from its tape to the store."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import time

import numpy as np

from trialyard._base.errors import StoreError
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import Tick
from trialyard._engine.plan import Plan
from trialyard._engine.vector.ended import EndedRows, new_ids
from trialyard._engine.vector.lockstep import Lockstep
from trialyard._store.decoding import Types
from trialyard._store.history import History
from trialyard._store.reader import stored_history
from trialyard._store.recorder import BACKLOG_BYTES, CHUNK_TICKS, FLUSH_BYTES, Recorder, Relay
from trialyard._store.ticks.chunks import decode_chunk
from trialyard._store.ticks.tape import Reel, Tape
from trialyard._store.writer import TrialHeader, Update

_SECONDS_BETWEEN_LOOKS = 1.0
"""A trial that ends sooner is written once. Others are written this often while they play."""
_SECONDS_TO_GATHER = 0.1  # a few large transactions cost far less than many small ones
_UPDATE_BYTES = 2_000  # roughly what the objects of an update take


@dataclass(slots=True)
class _KnownTrial:
    """What a trial keeps between its updates."""

    id: str
    header: TrialHeader
    indexed: int = 0
    kept: list[bytes] = field(default_factory=list)
    """Its finished chunks, if its result is to hold its ticks."""


@dataclass(slots=True)
class _Queued:
    """What is gathered for one write."""

    updates: list[Update] = field(default_factory=list)
    ended: list[EndedRows] = field(default_factory=list)
    size: int = 0


class VectorRecording:
    """Gives ended trials their ids and histories, and passes them on once they are on disk."""

    def __init__(
        self,
        plan: Plan,
        tape: Tape,
        recorder: Recorder | None,
        on_stored: Callable[[EndedRows], None],
    ) -> None:
        self.error: StoreError | None = None
        self._plan = plan
        self._tape = tape
        self._relay = Relay(recorder, self._lose) if recorder else None
        self._on_stored = on_stored
        self._known: dict[Reel, _KnownTrial] = {}
        self._looked_at = time()
        self._queued = _Queued()
        self._timer: asyncio.TimerHandle | None = None
        self._backlog = 0
        self._progress = asyncio.Event()

    def announce(self, row: int, trial_id: str, plan: Plan) -> None:
        """Give the trial that has just begun in a row its id, and a plan with its own config."""
        reel = self._tape.reels[row]
        header = TrialHeader(plan.spec, plan.provenance, plan.origin, reel.started)
        self._known[reel] = _KnownTrial(trial_id, header)
        self._tape.full.add(row)

    def add(self, ended: list[EndedRows], lockstep: Lockstep) -> None:
        """Queue these trials for the store, and now and then those that are under way."""
        if self.error:
            return
        now = time()
        updates = [update for each in ended for update in self._updates(each, now)]
        reels = self._tape.reels
        if abs(now - self._looked_at) > _SECONDS_BETWEEN_LOOKS:
            since, self._looked_at = self._looked_at, now
            live = lockstep.state.live.nonzero()[0].tolist()
            self._tape.full.update(row for row in live if reels[row].started <= since)
        if rows := [row for row in sorted(self._tape.full) if lockstep.state.live[row]]:
            standing = lockstep.standing(np.array(rows))
            standing.endings = [None] * len(rows)
            updates += self._updates(standing, None)
        self._tape.full.clear()
        if not (self._relay and updates):
            self._stored(ended, 0)
            return
        self._queued.updates += updates
        self._queued.ended += ended
        sizes = [len(chunk) for update in updates for _, _, chunk in update.chunks]
        self._queued.size += _UPDATE_BYTES * len(updates) + sum(sizes)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_SECONDS_TO_GATHER, self._send)

    async def catch_up(self, fully: bool) -> None:
        """Wait until the store has all that was added, or else is not far behind."""
        if fully or self._queued.size > FLUSH_BYTES:
            self._send()
        while self._backlog > (0 if fully else BACKLOG_BYTES):
            self._progress.clear()
            await self._progress.wait()

    async def close(self) -> None:
        if self._relay:
            self._send()
            await self._relay.close()

    def _send(self) -> None:
        batch, self._queued = self._queued, _Queued()
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._relay and batch.updates and not self.error:
            self._backlog += batch.size
            self._relay.write(batch.updates, partial(self._stored, batch.ended, batch.size))

    def _stored(self, ended: list[EndedRows], size: int) -> None:
        self._backlog -= size
        self._progress.set()
        for each in () if self.error else ended:
            self._on_stored(each)

    def _lose(self, error: StoreError) -> None:
        self.error = self.error or error

    def _updates(self, trials: EndedRows, ended_at: float | None) -> Iterator[Update]:
        plan, ids = self._plan, new_ids(len(trials.reels))
        known = list(map(self._known_for, trials.reels, ids))
        histories = [history_for(plan, self._relay, each.header, each.kept) for each in known]
        results = trials.make_results(plan, [each.id for each in known], histories)
        for reel, own, (key, result) in zip(trials.reels, known, results, strict=True):
            update = Update(own.header, result, ended_at, reel.chunks, played=reel.played, job=key)
            reel.chunks, reel.played = [], []
            if plan.keep_ticks:
                own.kept += (chunk for _, _, chunk in update.chunks)
            if reel.index and reel.index.scanned - own.indexed >= CHUNK_TICKS:
                own.indexed = reel.index.scanned
                update.tick_index = own.indexed, reel.index.encode()
            if ended_at is None:
                self._known[reel] = own
                update.chunks += self._tape.chunk(reel) if self._relay else ()
            yield update

    def _known_for(self, reel: Reel, new_id: str) -> _KnownTrial:
        attempt: Reel | None = reel
        while attempt:
            if own := self._known.pop(attempt, None):
                if attempt is reel:
                    return own
                if self._relay:
                    self._send()  # or the lost attempt's ticks would come after this
                    self._relay.rewind(own.header)
                return _KnownTrial(own.id, own.header)
            attempt = attempt.previous
        plan = self._plan
        return _KnownTrial(
            new_id, TrialHeader(plan.spec, plan.provenance, plan.origin, reel.started)
        )


def history_for(
    plan: Plan, relay: Relay | None, header: TrialHeader, kept: Iterable[bytes]
) -> Callable[[], History]:
    """Where a result finds its ticks: in the chunks that were kept, or else in the store."""
    if plan.keep_ticks or not relay:
        return partial(History, plan.spec, Types(), partial(_ticks_in, kept, plan.spec))
    return partial(_history_in, relay.path, header, plan.spec)


def _history_in(store: Path, header: TrialHeader, spec: TrialSpec) -> History:
    """Every result keeps this, and a closure would be five objects for the collector to visit."""
    return stored_history(store, header.key, spec)


def _ticks_in(chunks: Iterable[bytes], spec: TrialSpec) -> Iterator[Tick]:
    for chunk in chunks:
        yield from decode_chunk(chunk, spec, Types())
