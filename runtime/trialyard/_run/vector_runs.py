"""Runs in the rows of a vector: of a schedule's jobs, or of endless rollouts."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from functools import partial
from itertools import filterfalse, groupby, islice
from time import perf_counter

import numpy as np

from trialyard._base.errors import Draining, PeerError
from trialyard._engine.engine import Engine
from trialyard._engine.plan import Plan
from trialyard._engine.stopping import STOP_GRACE_SECONDS
from trialyard._engine.vector.collector import RolloutCollector
from trialyard._engine.vector.ended import EndedRows
from trialyard._engine.vector.rollout import Rollout
from trialyard._engine.vector.seating import Seating
from trialyard._engine.vector.vector import Vector
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner
from trialyard._run.runs import ABANDONED, Run
from trialyard._run.schedules import Job, Schedule
from trialyard._run.workers.pool import WorkerPool
from trialyard._run.workers.vector.jobs import SharedJobs
from trialyard._run.workers.vector.rollouts import SharedRollouts
from trialyard._spaces.rows.arrays import Array
from trialyard._store.results import Keyed, TrialResult

log = logging.getLogger("trialyard")

_TASKS_PLAY_ALONE = (
    "Warning: the rows of a vector share one config, and each task has its own, so these trials "
    "play one at a time. Without --vector, or vector=, they play side by side."
)
_TRIALS_PER_ROW = 16
"""What one arm plays before the next has its turn, so an unfinished run is about balanced."""


class VectorRun(Run):
    """A run on one vector for each stretch of jobs that share a plan."""

    def __init__(
        self, schedule: Schedule, planner: Planner, engine: Engine, pool: WorkerPool | None
    ) -> None:
        super().__init__(schedule, engine.recorder)
        self._planner = planner
        self._engine = engine
        self._pool = pool
        self._size = schedule.spec.vector or 1
        self._vector: Vector | SharedJobs | None = None
        self._again: deque[Job] = deque()
        self._has_ended = asyncio.Event()
        self._is_starting = True
        if schedule.tasks:
            log.warning(_TASKS_PLAY_ALONE)
            self._size = 1
        elif schedule.plays_per_seed > 1:
            self._jobs = _arm_by_arm(self._jobs, schedule, self._size * _TRIALS_PER_ROW)

    async def stop(self, reason: str, grace: float = STOP_GRACE_SECONDS) -> None:
        self._stop_reason = reason
        if self._vector:
            await self._vector.stop(reason, grace)

    async def drain(self, reason: str, grace: float) -> None:
        self._stop_reason, softly = reason, min(STOP_GRACE_SECONDS, grace / 2)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_ended.wait(), grace - softly)
        finally:
            await self.stop(reason, softly)

    def start_no_more(self) -> None:
        self._is_starting = False

    async def _play(self) -> AsyncGenerator[list[Keyed], None]:
        try:
            plans = _Plans(self._planner)
            for plan, jobs in groupby(self._jobs, plans.of):
                if self._stop_reason or not self._is_starting:
                    break
                async with aclosing(self._play_alike(plan, plans.options, jobs)) as batches:
                    async for results in batches:
                        yield results
                if self._stop_reason or not self._is_starting:
                    break  # or groupby would read through all the jobs that are left
        except Draining as refusal:
            raise PeerError(str(refusal)) from None
        finally:
            self._has_ended.set()

    async def _play_alike(
        self, plan: Plan, options: TrialOptions, jobs: Iterator[Job]
    ) -> AsyncGenerator[list[Keyed], None]:
        async def take(count: int) -> tuple[Array, Array]:
            count = count if self._is_starting and not self._stop_reason else 0
            taken = [self._again.popleft() for _ in range(min(count, len(self._again)))]
            taken += islice(jobs, count - len(taken))
            keys, _, seeds = zip(*taken, strict=True) if taken else ((), (), ())
            return np.array(keys, np.int64), np.array(seeds, np.int64)

        vector: Vector | SharedJobs
        if pool := self._pool:
            vector = SharedJobs(pool, await pool.prepare(options), self._recorder, self._size)
        else:
            vector = Vector(self._engine, plan, self._size)
        self._vector = vector
        self._began = self._began or perf_counter()
        try:
            has_more = True
            while has_more or (self._again and not (self._stop_reason or vector.stop_reason)):
                has_more = await vector.advance(take)
                self._seconds = perf_counter() - self._began
                for ended in vector.take_ended():
                    results = ended.make_results(plan)
                    may_retry = self.schedule.spec.retries and not vector.stop_reason
                    yield list(filterfalse(self._put_back, results)) if may_retry else results
            self._stop_reason = self._stop_reason or vector.stop_reason
        finally:
            await vector.close(ABANDONED)

    def _put_back(self, keyed: Keyed) -> bool:
        """Queue a trial to be played again, if it may be."""
        key, result = keyed
        if is_retried := self._may_retry(key, result):
            self._again.append(Job(key, self.schedule.spec.options, result.seed))
            self._note_retry(key)
        else:
            self._retries.pop(key, None)
        return is_retried


async def ask_services(schedule: Schedule, planner: Planner, engine: Engine) -> None:
    """Refuse a run with an unfit remote participant in any arm, before its first arm plays."""
    asked: set[object] = set()
    for arm in schedule.arms:
        seating = Seating(planner.plan(arm), engine.settings, services=engine.services)
        await seating.ask_services(schedule.spec.vector or 1, asked)


class _Plans:
    """Plans jobs, and gives the same object for consecutive ones that can share a vector."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._latest: tuple[Job, Plan] | None = None

    @property
    def options(self) -> TrialOptions:
        """Those of the latest job."""
        assert self._latest
        return self._latest[0].options

    def of(self, job: Job) -> Plan:
        if self._latest is None:
            self._latest = job, self._planner.plan(job.options)
        elif job.options is not self._latest[0].options:
            (before, plan), new = self._latest, self._planner.plan(job.options)
            is_same = (plan.spec, plan.origin) == (new.spec, new.origin)
            is_same = is_same and before.options.functions == job.options.functions
            self._latest = job, plan if is_same else new
        return self._latest[1]


def _arm_by_arm(jobs: Iterator[Job], schedule: Schedule, seeds: int) -> Iterator[Job]:
    """Reorder jobs, so that each arm plays so many seeds before the next has its turn."""
    plays = schedule.plays_per_seed
    for _, some in groupby(jobs, lambda job: job.key // plays // seeds):
        yield from sorted(some, key=lambda job: job.key % plays)


async def play_rollouts(
    engine: Engine,
    pool: WorkerPool | None,
    plan: Plan,
    options: TrialOptions,
    size: int,
    ticks: int,
    seed: int,
) -> AsyncGenerator[Rollout, None]:
    """Yield rollouts until this is closed, which stops the trials under way."""
    vector: Vector | SharedRollouts
    if pool:
        vector = SharedRollouts(pool, await pool.prepare(options), engine.recorder, size, seed)
        collect = vector.collect
    else:
        vector = Vector(engine, plan, size, wants_arrays=True)
        collect = RolloutCollector(vector, seed).collect
    try:
        while (collected := await collect(ticks)) is not None:
            yield Rollout(collected.seats, partial(_results_of, collected.ended, plan))
    finally:
        await vector.close("The rollouts were closed.")


def _results_of(ended: list[EndedRows], plan: Plan) -> list[TrialResult]:
    return [result for each in ended for _, result in each.make_results(plan)]
