"""`Run`, a schedule under way, and the kind of run that feeds its jobs to an executor."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from functools import partial
from itertools import chain
from time import perf_counter

from trialyard._base.errors import Draining, PeerError, UsageError, whole_number
from trialyard._base.faults import FaultCode
from trialyard._base.figures import money
from trialyard._base.limits import Limits
from trialyard._core.frozen_texts import read_lockout
from trialyard._engine.handle import TrialHandle
from trialyard._engine.stopping import STOP_GRACE_SECONDS, drain_trials, stop_trials
from trialyard._run.executors import Executor
from trialyard._run.schedules import Job, Results, Schedule
from trialyard._store.recorder import Recorder
from trialyard._store.results import Keyed, TrialResult, totals_of

log = logging.getLogger("trialyard")

ABANDONED = "The run was abandoned."


class Run(ABC):
    """A run under way. It plays as its results are read, and retries lost connections."""

    def __init__(self, schedule: Schedule, recorder: Recorder | None) -> None:
        self.schedule = schedule
        self.on_start: Callable[[Job, TrialHandle], Awaitable[None]] | None = None
        """Called for each trial that has a handle of its own."""
        self.retried = 0
        """How many attempts failed and were made again."""
        self.ends_at_lockout = False
        """Whether to start no more trials after a `lockout`."""
        self.lockout: FaultCode | None = None
        """Set once a model's server has refused its key, or found its balance spent."""
        self._recorder = recorder
        self._jobs = schedule.jobs()
        self._retries: dict[int, int] = {}
        self._stop_reason = ""
        self._began: float | None = None
        self._seconds = 0.0

    @property
    def seconds(self) -> float:
        """From the first trial's start to the latest end, with the time before any resuming."""
        return self.schedule.kept.seconds + self._seconds

    async def gathered(self) -> Results:
        """All of `results`, in the order of their keys."""
        async with aclosing(self.batches()) as batches:
            return dict(sorted(chain.from_iterable([each async for each in batches])))

    async def results(self) -> AsyncGenerator[Keyed, None]:
        """Yield each job's key and result: first those that were kept, then others as they end.

        A trial starts only when the caller is back for more, so that its options can depend on the
        results so far. Those still going when the caller leaves are stopped.
        """
        for kept in chain.from_iterable(self.schedule.kept.pages()):
            yield kept
        async with aclosing(self._play()) as batches:
            async for batch in batches:
                for keyed in batch:
                    if self._recorder:  # the store may have gone while the result waited
                        await self._recorder.check_store()
                    yield keyed

    async def batches(self) -> AsyncGenerator[list[Keyed], None]:
        """As `results`, for a caller that reports only at the end, when the store is checked."""
        for page in self.schedule.kept.pages():
            yield page
            await asyncio.sleep(0)  # so that a long run can be stopped meanwhile
        async with aclosing(self._play()) as batches:
            async for batch in batches:
                yield batch
        if self._recorder:
            await self._recorder.check_store()

    @abstractmethod
    async def stop(self, reason: str, grace: float = STOP_GRACE_SECONDS) -> None:
        """Start no more trials, and end those under way. `results` still yields them."""

    @abstractmethod
    async def drain(self, reason: str, grace: float) -> None:
        """As `stop`, but the trials first get time to end by themselves."""

    def start_no_more(self) -> None:
        """Drop the jobs that have not started."""
        self._jobs = iter(())

    @abstractmethod
    def _play(self) -> AsyncGenerator[list[Keyed], None]:
        """Yield the last attempts of jobs, as they end."""

    def _may_retry(self, key: int, result: TrialResult) -> bool:
        has_retries = self._retries.get(key, 0) < self.schedule.spec.retries
        has_lost_connection = result.error is not None and result.error.kind == "connection"
        if not (has_retries and has_lost_connection) or _lockout(result):
            return False
        return not (self._stop_reason or self._is_halted)

    @property
    def _is_halted(self) -> bool:
        if self.lockout and self.ends_at_lockout:
            return True
        return self.schedule.spending.has_reached(self.schedule.spec.max_cost)

    def _note_models(self, result: TrialResult) -> None:
        """Take in what an attempt says of its language models."""
        if result.error or result.warnings:
            self.lockout = self.lockout or _lockout(result)
        if not (totals := totals_of(result)):
            return
        spending = self.schedule.spending
        was_priced = not spending.unpriced
        spending.add(totals)
        if self.schedule.spec.max_cost and was_priced and spending.unpriced:
            log.warning('Warning: a model has no "price", so the limit on cost leaves it out.')

    def _halt(self) -> None:
        self.start_no_more()
        spending, limit = self.schedule.spending, self.schedule.spec.max_cost
        if spending.has_reached(limit):
            log.warning(
                "The run has reached its cost limit of %s, so no more trials start.", money(limit)
            )

    def _note_retry(self, key: int) -> None:
        self._retries[key] = self._retries.get(key, 0) + 1
        self.retried += 1


class ParallelRun(Run):
    """A run that gives an executor its jobs one by one, up to `parallel` at a time."""

    def __init__(
        self, schedule: Schedule, executor: Executor, limits: Limits, recorder: Recorder | None
    ) -> None:
        parallel = schedule.spec.parallel
        if parallel is None:
            parallel = min(executor.parallel, limits.trials.value)
        self._parallel = trials_at_once(parallel, "parallel", limits)
        super().__init__(schedule, recorder)
        self._executor = executor
        self._running: dict[int, TrialHandle] = {}
        self._under_way = 0
        """Those of `_running` whose cost is not yet counted."""
        self._ended: asyncio.Queue[Job] = asyncio.Queue()
        self._refusal: Draining | None = None

    async def stop(self, reason: str, grace: float = STOP_GRACE_SECONDS) -> None:
        self._stop_reason = reason
        await stop_trials(self._running.values(), reason, grace)

    async def drain(self, reason: str, grace: float) -> None:
        self._stop_reason = reason
        await drain_trials(self._running.values(), reason, grace)

    async def _play(self) -> AsyncGenerator[list[Keyed], None]:
        try:
            while await self._fill():
                job = await self._ended.get()
                result = self._running.pop(job.key).ended.result()
                if self._may_retry(job.key, result) and await self._start(job):
                    self._note_retry(job.key)
                else:
                    self._retries.pop(job.key, None)
                    yield [(job.key, result)]
            if self._refusal:
                raise PeerError(str(self._refusal))
        except GeneratorExit:  # closed on purpose, so the caller can wait for the records
            await self.stop(ABANDONED, grace=0)
            raise
        finally:
            for trial in self._running.values():
                trial.stop(ABANDONED, hard=True)

    async def _fill(self) -> bool:
        """Start jobs until there is no room. Returns whether any trial is under way."""
        while len(self._running) < self._parallel and not (self._stop_reason or self._refusal):
            if self._under_way and self._is_limit_in_sight:
                break  # not for good, since they may cost less than is expected
            if (job := next(self._jobs, None)) is None:
                break
            if self._is_halted:
                self._halt()
                break
            await self._start(job)
        return bool(self._running)

    @property
    def _is_limit_in_sight(self) -> bool:
        return self.schedule.spending.has_reached(self.schedule.spec.max_cost, self._under_way)

    async def _start(self, job: Job) -> bool:
        if self._refusal:
            return False
        try:
            trial = self._running[job.key] = await self._executor.start(job.options, job.seed)
        except Draining as refusal:  # the trials under way still have their grace
            self._refusal = refusal
            return False
        if self.on_start:
            await self.on_start(job, trial)
        self._began = self._began or perf_counter()
        self._under_way += 1
        trial.ended.add_done_callback(partial(self._note_end, job))
        if self._stop_reason:
            trial.stop(self._stop_reason, hard=True)
        return True

    def _note_end(self, job: Job, ended: asyncio.Future[TrialResult]) -> None:
        if not (ended.cancelled() or ended.exception()):  # now, since its result may have to queue
            self._note_models(ended.result())
        self._under_way -= 1
        assert self._began is not None
        self._seconds = perf_counter() - self._began
        self._ended.put_nowait(job)


def _lockout(result: TrialResult) -> FaultCode | None:
    return read_lockout(result.error.message if result.error else None, result.warnings)


def trials_at_once(number: object, name: str, limits: Limits) -> int:
    """Check the value of `parallel` or `vector`. Raises `UsageError`."""
    if (count := whole_number(number, name, 1)) > limits.trials.value:
        raise UsageError(f"{count:,} trials at once are over the limit of {limits.trials}.")
    return count
