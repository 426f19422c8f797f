"""The recorder, which writes trials in batches so that the loop never waits for the disk."""

import asyncio
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from time import monotonic, time
from typing import Any, Protocol

from google.protobuf import any_pb2
from google.protobuf.message import DecodeError

from trialyard._base.errors import StoreError
from trialyard._base.threads import SerialExecutor
from trialyard._core.outcomes import TrialState
from trialyard._core.ticks import Tick
from trialyard._spaces.space import ANYTHING
from trialyard._store.results import TrialResult
from trialyard._store.ticks.chunks import encode_chunk
from trialyard._store.ticks.compression import compress
from trialyard._store.ticks.tick_index import TickIndex
from trialyard._store.writer import TrialHeader, Update, Writer

FLUSH_SECONDS = 0.25
FOLLOWED_SECONDS = 0.02
"""The flush interval of a trial that a reader follows."""
FLUSH_BYTES = 4 * 2**20
BACKLOG_BYTES = 16 * 2**20
"""Backpressure: with this much waiting for the disk, trials wait before their next tick."""
CHUNK_TICKS = 512
"""The most ticks in a chunk, and about the most that a trial's stored index leaves out."""
_UPDATES_BETWEEN_PAUSES = 8  # so that encoding them holds up no paced tick for long
_TICK_BYTES = 1_000  # roughly what the objects of a tick take


class Destination(Protocol):
    """Where batches go, such as a `Writer`. Its methods block, and may raise `StoreError`."""

    path: Path

    def write(self, updates: Sequence[Update]) -> None: ...
    def note_run(self, run: str, kind: str, details: Mapping[str, Any]) -> None: ...
    def close(self) -> None: ...


class Recorded(Protocol):
    """What the recorder needs of a live trial."""

    epoch: float

    @property
    def open_tick(self) -> Tick: ...
    def result(self) -> TrialResult: ...
    def congested(self, who: str, congested: bool) -> None: ...
    def lose_record(self, error: StoreError) -> None: ...


class Recording:
    """The buffer of one live trial's ticks that have yet to be written."""

    __slots__ = (
        "_final",
        "_index",
        "_indexed",
        "_on_stored",
        "_recorder",
        "_seen",
        "_size",
        "_ticks",
        "header",
        "played",
        "trial",
    )

    def __init__(self, recorder: "Recorder", trial: Recorded, header: TrialHeader) -> None:
        self.trial = trial
        self.header = header
        self.played: list[tuple[int, str, int, int]] = []
        self._recorder = recorder
        self._ticks: list[Tick] = []
        self._size = 0
        self._index: TickIndex | None = None
        self._indexed = 0
        self._seen: object = None
        self._final: TrialResult | None = None
        self._on_stored: Callable[[], None] | None = None

    def add(self, tick: Tick, _: TrialState) -> None:
        size = bytes_held(tick)
        self._ticks.append(tick)
        self._size += size
        recorder = self._recorder
        recorder.backlog += size
        if recorder.backlog > FLUSH_BYTES:
            recorder.on_backlog(self)

    def finish(self, result: TrialResult, on_stored: Callable[[], None]) -> None:
        self._final, self._on_stored = result, on_stored
        self._recorder.hurry(self)

    def take_update(self) -> Update | None:
        """Empty the buffer into an update. Return None if nothing has changed since the last."""
        ticks, self._ticks, self._size = self._ticks, [], 0
        runs = [ticks[at : at + CHUNK_TICKS] for at in range(0, len(ticks), CHUNK_TICKS)]
        result = self._final or self.trial.result()
        if not self._final:
            # The tick under way is stored too, and replaced later: a trial may wait in it for days.
            tick = self.trial.open_tick
            seen = (
                result,
                tick.number,
                tick.observations,
                tick.state,
                tick.picture,
                tick.dismissals,
                tick.signals,
            )
            counts = (*tick.statuses, len(tick.rewards), len(tick.messages))
            if self._seen == (seen, counts) and not self.played:
                return None
            self._seen = seen, counts
            if tick.observations or tick.rewards or tick.messages:
                runs.append([tick])
        update = Update(self.header, result, time() if self._final else None)
        if self.played:
            update.played, self.played = self.played, []
        types: set[str] = set()
        untyped = self.header.spec.actors[0].observation_type == ANYTHING.name
        for run in runs:
            chunk = encode_chunk(run, self.trial.epoch)
            late = any(reward.tick != tick.number for tick in run for reward in tick.rewards)
            update.chunks.append((run[0].number, late, compress(chunk.SerializeToString())))
            types.update(_type_names(_packed(chunk, untyped)))
        update.packed_types = types
        if ticks and not (self._final and ticks[-1].number < CHUNK_TICKS):
            update.tick_index = self._index_if_due(ticks)
        return update

    def _index_if_due(self, ticks: list[Tick]) -> tuple[int, bytes] | None:
        """Add ticks to the trial's index, and return it if the stored one has fallen behind."""
        index = self._index = self._index or TickIndex()
        index.add(ticks)
        if index.scanned - self._indexed < CHUNK_TICKS and not self._final:
            return None
        self._indexed = index.scanned
        return index.scanned, index.encode()


class Relay:
    """The recorder's intake for updates that other processes, such as workers, have encoded.

    After `on_error`, no trial that has been begun may be written to again.
    """

    def __init__(self, recorder: "Recorder", on_error: Callable[[StoreError], None]) -> None:
        self.path = recorder.path
        self._recorder = recorder
        self._on_error = on_error
        self._updates: list[Update] = []
        self._callbacks: list[Callable[[], None]] = []
        self._restarted: set[TrialHeader] = set()
        recorder._relays[self] = None

    def write(self, updates: Sequence[Update], on_done: Callable[[], None]) -> None:
        """Add updates to the next batch. `on_done` is called once that is written, or lost."""
        for update in updates:
            if update.header in self._restarted:
                self._restarted.remove(update.header)
                update.restarted = True
        self._updates += updates
        self._callbacks.append(on_done)
        self._recorder._wake.set()

    def rewind(self, header: TrialHeader) -> None:
        """Drop the ticks of a lost attempt with the trial's next update. It keeps its row."""
        self._updates = [each for each in self._updates if each.header is not header]
        self._restarted.add(header)

    async def close(self) -> None:
        """Wait for what is still queued, and leave the recorder."""
        if not self._recorder._closing:  # or else its last flush takes the queue
            await self._recorder.flush()
            self._recorder._relays.pop(self, None)

    def _take(self) -> tuple[list[Update], list[Callable[[], None]]]:
        taken, self._updates, self._callbacks = (self._updates, self._callbacks), [], []
        return taken

    def _fail(self, error: StoreError) -> None:
        _, callbacks = self._take()
        self._on_error(error)
        for callback in callbacks:
            callback()


class Recorder:
    """The batching writer of one loop. What arrives during one write goes into the next."""

    def __init__(self, destination: Destination) -> None:
        self.path = destination.path
        self.backlog = 0
        """Bytes that wait for the disk."""
        self.listeners: list[Callable[[Sequence[Update]], None]] = []
        """Each is called with every batch, once that is in the store."""
        self._followed: Counter[int] = Counter()
        self._destination = destination
        self._thread = SerialExecutor("trialyard-store")
        self._live: dict[Recording, None] = {}
        self._unwritten: OrderedDict[Recording, None] = OrderedDict()
        """The trials that have yet to get a row, in the order of their starts."""
        self._urgent: dict[Recording, None] = {}
        self._held: set[Recording] = set()
        self._relays: dict[Relay, None] = {}
        self._waiting: list[asyncio.Future[None]] = []
        self._due = self._followed_due = 0.0
        self._stored_up_to = 0.0
        self._wake = asyncio.Event()
        self._closing = False
        self._task = asyncio.create_task(self._flush_until_closed())

    @property
    def lag(self) -> float:
        """Seconds since the latest moment of which the store has everything."""
        return monotonic() - self._stored_up_to if self._live else 0.0

    def begin(self, trial: Recorded, header: TrialHeader) -> Recording:
        """The trial gets its row within the flush interval, so a short one is written only once."""
        if not self._live:
            self._stored_up_to = monotonic()
            self._wake.set()  # no timer is running
        recording = Recording(self, trial, header)
        self._live[recording] = self._unwritten[recording] = None
        return recording

    def hurry(self, recording: Recording) -> None:
        """Write this trial with the next batch, without waiting for the flush interval."""
        if recording in self._live:
            self._urgent[recording] = None
            self._wake.set()

    @contextmanager
    def following(self, keys: Iterable[int]) -> Iterator[None]:
        """Write the ticks of the trials with these keys sooner, until the block ends."""
        counts = Counter(keys)
        self._followed += counts
        self._wake.set()
        try:
            yield
        finally:
            self._followed -= counts

    def on_backlog(self, recording: Recording) -> None:
        """Flush at once, and hold this trial back if the backlog is over its bound."""
        self._due = 0
        self._wake.set()
        if self.backlog > BACKLOG_BYTES and recording not in self._held:
            self._held.add(recording)
            recording.trial.congested("store", True)

    async def flush(self) -> None:
        """Return once all that has happened so far is in the store, or has failed to get there."""
        self._waiting.append(asyncio.get_running_loop().create_future())
        self._due = 0
        self._wake.set()
        await asyncio.shield(self._waiting[-1])

    async def note_run(self, run: str, kind: str, details: Mapping[str, Any]) -> None:
        await self._thread.run(self._destination.note_run, run, kind, details)

    async def check_store(self) -> None:
        """Raise `StoreError` if the store has been renamed, replaced or deleted."""
        writer = self._destination
        if isinstance(writer, Writer) and not self._closing and writer.may_have_moved():
            await self._thread.run(writer.check)

    async def close(self) -> None:
        self._closing = True
        self._wake.set()
        try:
            await self._task
        finally:
            await self._thread.run(self._destination.close)
            self._thread.shutdown(wait=False)

    async def _flush_until_closed(self) -> None:
        loop = asyncio.get_running_loop()
        while not self._closing:
            pause = min(self._due - monotonic(), FOLLOWED_SECONDS if self._followed else inf)
            timer = loop.call_later(pause, self._wake.set) if self._live else None
            await self._wake.wait()
            if timer:
                timer.cancel()
            self._wake.clear()
            await self._flush()
        self._due = 0
        await self._flush()

    async def _flush(self) -> None:
        batch, self._urgent = self._urgent, {}
        waiting, self._waiting = self._waiting, []
        began = monotonic()
        if whole := began >= self._due:
            batch, self._due = dict(self._live), began + FLUSH_SECONDS
        elif self._followed and began >= self._followed_due:
            self._followed_due = began + FOLLOWED_SECONDS / 2  # a timer may fire early
            for recording in self._live:
                if recording._ticks and recording.header.key in self._followed:
                    batch[recording] = None
        batch = self._with_earlier_starts(batch)
        size, updates, finished, callbacks = 0, [], [], []
        try:
            for count, recording in enumerate(batch, 1):
                self._urgent.pop(recording, None)
                size += recording._size
                if recording._on_stored:
                    finished.append((recording, recording._on_stored))
                if update := recording.take_update():
                    updates.append(update)
                if count % _UPDATES_BETWEEN_PAUSES == 0:
                    await asyncio.sleep(0)
            for relayed, on_done in map(Relay._take, self._relays):
                updates += relayed
                callbacks += on_done
            if updates:
                await self._thread.run(self._destination.write, updates)
        except StoreError as error:
            self._lose_all(error)
        except Exception as error:  # or else every trial would wait for this task for ever
            self._lose_all(StoreError(f"Recording in {self.path} failed: {error!r}"))
        else:
            self.backlog -= size
            if whole:
                self._stored_up_to = max(self._stored_up_to, began)
            for recording, on_stored in finished:
                del self._live[recording]
                on_stored()
            for listener in self.listeners if updates else ():
                listener(updates)
        for callback in callbacks:
            callback()
        if self.backlog <= BACKLOG_BYTES:
            while self._held:
                self._held.pop().trial.congested("store", False)
                if self.backlog > BACKLOG_BYTES:
                    break
        for future in waiting:
            future.set_result(None)

    def _with_earlier_starts(self, batch: dict[Recording, None]) -> dict[Recording, None]:
        """Add the trials that must get a row first, so that keys are in the order of starting."""
        first: dict[Recording, None] = {}
        for recording in batch:
            while recording in self._unwritten:
                first[self._unwritten.popitem(last=False)[0]] = None
        return first | batch

    def _lose_all(self, error: StoreError) -> None:
        """End every trial, since its record would have a gap. Later ones try the store afresh."""
        lost, self._live, self._urgent = self._live, {}, {}
        self._unwritten.clear()
        for recording in lost:
            recording.trial.lose_record(error)
        for relay in self._relays:
            relay._fail(error)
        self.backlog = 0


def bytes_held(tick: Tick) -> int:
    """Estimate the memory that a tick takes."""
    size = _TICK_BYTES + len(tick.state or b"") + _TICK_BYTES // 8 * len(tick.rewards)
    for reward in tick.rewards:
        if reward.user_data:
            size += len(reward.user_data)
    for action in tick.actions:
        if action:
            size += len(action)
    if seen := tick.observations:
        for payload in seen.payloads:
            if payload:
                size += len(payload)
        if seen.extras:
            size += sum(
                len(each.info or b"") + len(each.choices or b"") for each in seen.extras.values()
            )
    if tick.messages:
        size += sum(len(message.payload) for message in tick.messages)
    if tick.signals:
        size += sum(len(each.text) + len(each.data or b"") for each in tick.signals)
    if tick.picture:
        size += len(tick.picture.data)
    if tick.action_info:
        size += sum(map(len, tick.action_info.values()))
    if tick.corrections:
        size += sum(len(proposal or b"") for proposal in tick.corrections.values())
    if tick.coach_info:
        size += sum(map(len, tick.coach_info.values()))
    if tick.unplayed_info:
        size += sum(len(info) for _, info in tick.unplayed_info)
    return size


def _type_names(payloads: Iterable[bytes]) -> Iterator[str]:
    """Yield the names of the types in serialized `Any`s. Only the first of each type is parsed."""
    prefixes: tuple[bytes, ...] = ()
    for payload in payloads:
        if payload and not payload.startswith(prefixes):
            with suppress(DecodeError):  # a peer's garbage is shown as bytes
                packed = any_pb2.Any.FromString(payload)
                if packed.type_url:
                    prefixes += (any_pb2.Any(type_url=packed.type_url).SerializeToString(),)
                    yield packed.TypeName()


def _packed(chunk: Any, untyped: bool) -> Iterator[bytes]:
    """Yield every payload of a chunk that is a serialized `Any`."""
    if untyped:
        yield from (*chunk.observations, *chunk.actions)
    for details in chunk.details:
        yield details.state
        yield from details.reward_user_data.values()
        yield from (message.payload for message in details.messages)
        if untyped:
            yield from (dismissal.observation for dismissal in details.dismissals)
