"""`Run`: feeds a schedule's jobs to an executor, a limited number at a time."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator
from contextlib import aclosing
from functools import partial
from itertools import chain, groupby
from time import perf_counter

from trialyard._base.errors import Draining, PeerError, UsageError, whole_number
from trialyard._base.limits import Limits
from trialyard._engine.handle import TrialHandle
from trialyard._engine.stopping import STOP_GRACE_SECONDS, drain_trials, stop_trials
from trialyard._run.executors import Executor
from trialyard._run.resuming import busy_seconds, lost_connection
from trialyard._run.schedules import Job, Results, Schedule
from trialyard._store.recorder import Recorder
from trialyard._store.results import TrialResult

_ABANDONED = "The run was abandoned."


class Run:
    """A run under way. It plays as its results are read, and retries lost connections."""

    def __init__(
        self, schedule: Schedule, executor: Executor, limits: Limits, recorder: Recorder | None
    ) -> None:
        parallel = schedule.spec.parallel
        if parallel is None:
            parallel = min(executor.parallel, limits.trials.value)
        self._parallel = whole_number(parallel, "parallel", 1)
        if self._parallel > limits.trials.value:
            raise UsageError(f"{parallel:,} trials at once are over the limit of {limits.trials}.")
        self.schedule = schedule
        self.on_start: Callable[[Job, TrialHandle], Awaitable[None]] | None = None
        self.retried = 0
        """How many attempts failed and were made again."""
        self._executor = executor
        self._recorder = recorder
        self._jobs = schedule.jobs()
        self._running: dict[int, TrialHandle] = {}
        self._retries: dict[int, int] = {}
        self._ended: asyncio.Queue[Job] = asyncio.Queue()
        self._refusal: Draining | None = None
        self._stop_reason = ""
        self._began: float | None = None
        self._seconds_before = busy_seconds(schedule.kept.values())
        self._seconds = 0.0

    @property
    def seconds(self) -> float:
        """From the first trial's start to the latest end, with the time before any resuming."""
        return self._seconds_before + self._seconds

    async def gathered(self) -> Results:
        """All of `results`, in the order of their keys."""
        async with aclosing(self.results()) as results:
            return dict(sorted([each async for each in results]))

    async def results(self) -> AsyncGenerator[tuple[int, TrialResult], None]:
        """Yield each job's key and result: first those that were kept, then others as they end.

        A trial starts only when the caller is back for more, so that its options can depend on the
        results so far. Those still going when the caller leaves are stopped.
        """
        for kept in self.schedule.kept.items():
            yield kept
        try:
            while await self._fill():
                job = await self._ended.get()
                result = self._running.pop(job.key).ended.result()
                if not await self._retry(job, result):
                    if self._recorder:  # the store may have gone while the result waited
                        await self._recorder.check_store()
                    yield job.key, result
            if self._refusal:
                raise PeerError(str(self._refusal))
        except GeneratorExit:  # closed on purpose, so the caller can wait for the records
            await self.stop(_ABANDONED, grace=0)
            raise
        finally:
            for trial in self._running.values():
                trial.stop(_ABANDONED, hard=True)

    async def stop(self, reason: str, grace: float = STOP_GRACE_SECONDS) -> None:
        """Start no more trials, and end those under way. `results` still yields them."""
        self._stop_reason = reason
        await stop_trials(self._running.values(), reason, grace)

    async def drain(self, reason: str, grace: float) -> None:
        """As `stop`, but the trials first get time to end by themselves."""
        self._stop_reason = reason
        await drain_trials(self._running.values(), reason, grace)

    def start_no_more(self) -> None:
        """Drop the jobs that have not started."""
        self._jobs = iter(())

    @property
    def _may_start(self) -> bool:
        return not (self._stop_reason or self._refusal)

    async def _fill(self) -> bool:
        """Start jobs until there is no room. Returns whether any trial is under way."""
        for _, alike in groupby(self._jobs_with_room(), lambda job: id(job.options)):
            await self._start(alike)
        return bool(self._running)

    def _jobs_with_room(self) -> Iterator[Job]:
        for _ in range(self._parallel - len(self._running)):
            if not (self._may_start and (job := next(self._jobs, None))):
                return
            yield job

    async def _retry(self, job: Job, result: TrialResult) -> bool:
        """Play the job again if it lost a connection and has retries left. Returns whether."""
        used = self._retries.pop(job.key, 0)
        if used < self.schedule.spec.retries and lost_connection(result) and self._may_start:
            await self._start([job])
            if job.key in self._running:
                self._retries[job.key] = used + 1
                self.retried += 1
                return True
        return False

    async def _start(self, jobs: Iterable[Job]) -> None:
        """Start jobs that share their options, in one call of the executor."""
        rest, taken = iter(jobs), deque[Job]()
        first = next(rest)

        def seeds() -> Iterator[int]:
            for job in chain([first], rest):
                taken.append(job)
                yield job.seed

        try:
            async for trial in self._executor.start_many(first.options, seeds()):
                job = taken.popleft()
                self._running[job.key] = trial
                if self.on_start:
                    await self.on_start(job, trial)
                self._began = self._began or perf_counter()
                trial.ended.add_done_callback(partial(self._note_end, job))
                if self._stop_reason:
                    trial.stop(self._stop_reason, hard=True)
        except Draining as refusal:  # the trials under way still have their grace
            self._refusal = refusal

    def _note_end(self, job: Job, _: object) -> None:
        assert self._began is not None
        self._seconds = perf_counter() - self._began
        self._ended.put_nowait(job)
