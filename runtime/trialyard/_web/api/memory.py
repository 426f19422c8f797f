"""What a server remembers of its trials: the latest ones, and their ticks if it has no store."""

from collections import OrderedDict, deque
from contextlib import ExitStack
from functools import cached_property, partial
from time import time

from trialyard._core.outcomes import TrialState
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import Tick
from trialyard._engine.engine import Engine, Snapshot
from trialyard._engine.live_trial import LiveTrial
from trialyard._store.reader import TrialRecord, unstored_record
from trialyard._store.recorder import bytes_held
from trialyard._store.setups import spec_from_json, spec_to_json
from trialyard._web.api.tapes import BLOCK, Index, Tape, listed_reader

ENDED_TRIALS = 1_000
TRIAL_BYTES = 16 * 2**20
ALL_BYTES = 128 * 2**20


class Kept:
    def __init__(self, trial: LiveTrial) -> None:
        self.trial = trial
        self.ticks: deque[Tick] = deque()
        self.size = 0
        self.index = Index()
        """It has seen every tick that was dropped, so the returns stay whole."""
        self._started = time() - trial.seconds

    def record(self, ticks: list[Tick] | None = None) -> TrialRecord:
        trial, result = self.trial, self.trial.result()
        ended = self._started + trial.seconds if result.outcome else None
        return unstored_record(result, self._spec, ticks or [], self._started, ended)

    @cached_property
    def _spec(self) -> TrialSpec:
        """As it would be recorded, and so with no logins."""
        return spec_from_json(spec_to_json(self.trial.spec))

    def tape(self) -> Tape:
        ticks = list(self.ticks)
        if not ticks or ticks[-1] is not self.trial.open_tick:
            ticks.append(self.trial.open_tick)
        record = self.record(ticks)
        span = range(ticks[0].number, ticks[-1].number + bool(record.outcome))
        return Tape(record, listed_reader(ticks), self.index, span)


class Memory:
    """Use it on the engine's loop."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.trials: dict[str, Kept] = {}
        """In the order of starting."""
        self._ended: OrderedDict[str, None] = OrderedDict()
        self._size = 0
        self._listening = ExitStack()
        self._listening.enter_context(engine.listening(self._note))
        for trial in engine.live.values():
            self._keep(trial)

    def _note(self, snapshot: Snapshot) -> None:
        trial_id = snapshot.result.id
        if snapshot.state is TrialState.INITIALIZING:
            self._keep(self.engine.live[trial_id])
        elif snapshot.state is TrialState.ENDED:
            self._ended[trial_id] = None
            if self.engine.recorder:  # an ended trial holds on to its last tick
                kept = self.trials[trial_id]
                self._grow(kept, bytes_held(kept.trial.open_tick))
            if len(self._ended) > ENDED_TRIALS:
                self._forget(next(iter(self._ended)))

    def _keep(self, trial: LiveTrial) -> None:
        if trial.id in self.trials:  # a caller has used the id again
            self._forget(trial.id)
        kept = self.trials[trial.id] = Kept(trial)
        if not self.engine.recorder:
            trial.sinks.append(partial(self._add, kept))

    def _add(self, kept: Kept, tick: Tick, _: TrialState) -> None:
        kept.ticks.append(tick)
        self._grow(kept, bytes_held(tick))
        while len(kept.ticks) > 1 and (kept.size > TRIAL_BYTES or self._size > ALL_BYTES):
            oldest = kept.ticks.popleft()
            with kept.index.lock:
                if oldest.number >= kept.index.scanned:
                    kept.index.add(oldest)
                kept.index.late.pop(oldest.number // BLOCK - 1, None)
            self._grow(kept, -bytes_held(oldest))

    def _grow(self, kept: Kept, size: int) -> None:
        kept.size += size
        self._size += size
        while self._size > ALL_BYTES and self._ended:
            self._forget(next(iter(self._ended)))

    def _forget(self, trial_id: str) -> None:
        self._ended.pop(trial_id, None)
        self._size -= self.trials.pop(trial_id).size
