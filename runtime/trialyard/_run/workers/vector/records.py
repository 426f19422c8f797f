"""`ShareRecords`, which takes what the workers of one vector have taped to the store."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from time import time

from trialyard._base.errors import StoreError
from trialyard._engine.plan import Plan
from trialyard._engine.vector.ended import new_ids
from trialyard._engine.vector.recording import history_for
from trialyard._run.workers.messages import Progress
from trialyard._run.workers.trials import result_without_worker
from trialyard._run.workers.vector.messages import JobProgress
from trialyard._store.recorder import Recorder, Relay
from trialyard._store.results import Keyed, TrialResult, complete_result
from trialyard._store.writer import TrialHeader, Update

OnStored = Callable[[list[Keyed]], None]


@dataclass(slots=True)
class _OpenRecord:
    """A trial that has not ended. It keeps its id and its row if it is played again."""

    header: TrialHeader
    result: TrialResult
    attempt: str
    """The id that its present worker has for it."""
    kept: dict[int, bytes] = field(default_factory=dict)
    """Its chunks by their first ticks, if its result is to hold them."""


class ShareRecords:
    """Gives trials their headers and histories, and passes ended ones on once they are on disk."""

    def __init__(
        self, plan: Plan, recorder: Recorder | None, on_error: Callable[[StoreError], None]
    ) -> None:
        self.is_taped = recorder is not None or plan.keep_ticks
        self.writes = 0
        """How many writes are on their way to the disk."""
        self._plan = plan
        self._relay = Relay(recorder, self._lose) if recorder else None
        self._on_error = on_error
        self._is_lost = False
        self._open: dict[int, _OpenRecord] = {}

    def write(self, trials: Iterable[JobProgress], on_stored: OnStored) -> None:
        """`on_stored` gets those that have ended, or none if the store was lost."""
        updates = list(map(self._update, trials))
        ended = [(each.job, each.result) for each in updates if each.ended is not None]

        def stored() -> None:
            self.writes -= 1
            on_stored([] if self._is_lost else ended)

        self.writes += 1
        if self._relay and not self._is_lost:
            self._relay.write(updates, stored)
        else:
            stored()

    def conclude(
        self, seeds: Mapping[int, int], stop_reason: str | None, problem: str, on_stored: OnStored
    ) -> None:
        """End jobs that have no worker, with the ticks that they have: as stopped, or failed."""
        trials, now = [], time()
        for (key, seed), new_id in zip(seeds.items(), new_ids(len(seeds)), strict=True):
            record = self._open.get(key)
            result = result_without_worker(
                self._plan,
                new_id,
                seed,
                record.result if record else None,
                stop_reason,
                problem,
            )
            if record:
                record.attempt = result.id
            trials.append(JobProgress(key, now, False, Progress(result, now, [], [], (), None)))
        self.write(trials, on_stored)

    async def close(self) -> None:
        if self._relay:
            await self._relay.close()

    def _update(self, trial: JobProgress) -> Update:
        key, started, restarted, progress = trial
        plan, result = self._plan, progress.result
        if record := self._open.pop(key, None):
            if restarted or record.attempt != result.id:
                record.attempt, record.kept = result.id, {}
                if self._relay:
                    self._relay.rewind(record.header)
            record.result = replace(result, id=record.result.id)
        else:
            header = TrialHeader(plan.spec, plan.provenance, plan.origin, started)
            record = _OpenRecord(header, result, result.id)
        if plan.keep_ticks:
            record.kept |= {first_tick: chunk for first_tick, _, chunk in progress.chunks}
        if progress.ended is None:
            self._open[key] = record
        elif self.is_taped:
            history = history_for(plan, self._relay, record.header, record.kept.values())
            complete_result(record.result, history, ())
        return Update(record.header, record.result, *progress[1:], job=key)

    def _lose(self, error: StoreError) -> None:
        self._is_lost = True
        self._on_error(error)
