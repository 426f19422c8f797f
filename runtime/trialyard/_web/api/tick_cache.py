"""A web server's own trials, with their latest ticks if there is no store to read them from."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from time import time

from trialyard._core.outcomes import TrialState
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import Tick
from trialyard._engine.ended_trials import Retention, Snapshot
from trialyard._engine.engine import Engine
from trialyard._engine.live_trial import LiveTrial
from trialyard._store.recorder import bytes_held
from trialyard._store.setups import spec_from_json, spec_to_json
from trialyard._store.ticks.tick_index import BLOCK, TickIndex
from trialyard._store.trial_record import TrialRecord, unstored_record
from trialyard._web.api.trial_reader import TrialReader

TRIAL_BYTES = 16 * 2**20


class TickBuffer:
    """One trial and its latest ticks, readable as if they had been recorded."""

    def __init__(self, trial: LiveTrial) -> None:
        self.trial = trial
        self.ticks: deque[Tick] = deque()
        self.size = 0
        self.running_pace = trial.spec.tick_interval
        """The pace that it last had before a manual one, at which a pause ends."""
        self._index = TickIndex()
        self._started = time() - trial.seconds

    def drop_oldest(self) -> int:
        """Drop one tick and return its size. Its rewards are indexed, so the returns stay whole."""
        oldest, index = self.ticks.popleft(), self._index
        with index.lock:
            if oldest.number >= index.scanned:
                index.add([oldest])
            index.forget_rewards_for(oldest.number // BLOCK - 1)
        return bytes_held(oldest)

    def record(self, ticks: list[Tick] | None = None) -> TrialRecord:
        trial, result = self.trial, self.trial.result()
        ended = self._started + trial.seconds if result.outcome else None
        return unstored_record(result, self._spec, ticks or [], self._started, ended)

    def reader(self) -> TrialReader:
        """Return a reader of the ticks that are here now, which another thread may use."""
        ticks = list(self.ticks)
        if not ticks or ticks[-1] is not self.trial.open_tick:
            ticks.append(self.trial.open_tick)
        record = self.record(ticks)
        span = range(ticks[0].number, ticks[-1].number + bool(record.outcome))

        def read(start: int, stop: int) -> list[Tick]:
            return ticks[max(start - span.start, 0) : max(stop - span.start, 0)]

        return TrialReader(record, read, self._index, span)

    @cached_property
    def _spec(self) -> TrialSpec:
        """The spec as a store would have it, which is without logins."""
        return spec_from_json(spec_to_json(self.trial.spec))


class TickCache:
    """A cache with a `TickBuffer` for each trial of an engine. Use it on the engine's loop.

    The buffers are kept in the engine's `EndedTrials`, which evicts them.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._retention: Retention[TickBuffer] = engine.ended.ticks
        self._listening = ExitStack()
        self._listening.enter_context(engine.listening(self._state_changed))
        for trial in engine.live.values():
            self._follow(trial)

    def get(self, trial_id: str) -> TickBuffer | None:
        return self.engine.ended.get(self._retention, trial_id)

    def buffers(self) -> Iterator[TickBuffer]:
        """Yield every buffer, in the order in which the trials started."""
        return self.engine.ended.values(self._retention)

    def _state_changed(self, snapshot: Snapshot) -> None:
        if snapshot.state is TrialState.INITIALIZING:
            self._follow(self.engine.live[snapshot.result.id])
        elif snapshot.state is TrialState.ENDED and self.engine.recorder:
            buffer = self.get(snapshot.result.id)
            assert buffer is not None
            self._resize(buffer, bytes_held(buffer.trial.open_tick))  # the trial still holds it

    def _follow(self, trial: LiveTrial) -> None:
        buffer = TickBuffer(trial)
        self.engine.ended.attach(self._retention, trial, buffer)
        if not self.engine.recorder:
            trial.sinks.append(partial(self._add, buffer))

    def _add(self, buffer: TickBuffer, tick: Tick, _: TrialState) -> None:
        buffer.ticks.append(tick)
        self._resize(buffer, bytes_held(tick))
        total = self._retention
        while len(buffer.ticks) > 1 and (buffer.size > TRIAL_BYTES or total.size > total.max_bytes):
            self._resize(buffer, -buffer.drop_oldest())

    def _resize(self, buffer: TickBuffer, change: int) -> None:
        buffer.size += change
        self.engine.ended.resize(self._retention, buffer.trial.id, change)
