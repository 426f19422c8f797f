"""`SharePlayer`: the worker's end of a share."""

import asyncio
import traceback
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from time import monotonic

import numpy as np

from trialyard._base.errors import PeerError, TrialyardError, UsageError
from trialyard._engine.engine import Engine
from trialyard._engine.plan import Plan
from trialyard._engine.vector.collector import RolloutCollector
from trialyard._engine.vector.ended import EndedRows
from trialyard._engine.vector.vector import Vector
from trialyard._run.workers.callers_store import CallersStore
from trialyard._run.workers.messages import OpenShare, Progress
from trialyard._run.workers.vector import messages as m
from trialyard._spaces.rows.arrays import Array
from trialyard._store.recorder import Recorder
from trialyard._store.writer import Update

_SECONDS_AHEAD = 0.05
"""A share asks for this much work in advance. More would leave others idle as a run ends."""


class SharePlayer:
    """Plays the jobs or the rollouts that the pool sends, on a vector of its own."""

    def __init__(self, opening: OpenShare, send: Callable[[object], None]) -> None:
        """Any thread may `send`."""
        self._opening = opening
        self._send = send
        self._store = CallersStore(self._send_updates)
        self._vector: Vector | None = None
        self._jobs = np.zeros((2, 0), np.int64)
        """The keys and the seeds that wait for a row."""
        self._are_last = False
        self._taken = self._completed = 0
        self._wanted = opening.rows
        self._opened_at = monotonic()
        self._ticks = 0
        """The length of the rollout that is asked for, if any."""
        self._stop_reason = ""
        self._closing: asyncio.Task[None] | None = None
        self._news = asyncio.Event()

    def handle(self, message: object) -> None:
        match message:
            case m.Jobs(keys, seeds, are_last):
                self._jobs, self._are_last = np.hstack([self._jobs, [keys, seeds]]), are_last
            case m.Collect(ticks):
                self._ticks = ticks
            case m.Stored():
                self._store.written.release()
            case m.Finish(reason, hard):
                self._stop_reason = reason
                if self._vector:
                    self._vector.lockstep.stop_reason = reason
                    if hard:
                        self._closing = asyncio.create_task(self._vector.close(reason))
        self._news.set()

    async def play(self, engine: Engine, plan: Plan | str) -> None:
        """Play until told to finish. In place of the plan comes the reason why there is none."""
        error: TrialyardError | None = None
        try:
            if isinstance(plan, str):
                raise UsageError(plan)
            await self._play(engine, replace(plan, keep_ticks=False))  # the pool keeps them
        except UsageError as raised:
            error = UsageError(f"On a worker with {self._opening.rows} of the rows: {raised}")
        except TrialyardError as raised:
            error = raised
        except Exception:
            error = PeerError(f"A worker failed:\n{traceback.format_exc()}")
        self._send(m.Finished(error))

    async def _play(self, engine: Engine, plan: Plan) -> None:
        rows, seeds = self._opening.rows, self._opening.seeds
        async with AsyncExitStack() as stack:
            if recorder := Recorder(self._store) if self._opening.is_taped else None:
                stack.push_async_callback(recorder.close)
            vector = Vector(engine, plan, rows, wants_arrays=bool(seeds), recorder=recorder)
            self._vector = vector
            stack.callback(self._report, vector)
            stack.push_async_callback(vector.close, "The worker failed.")
            await (self._play_rollouts(vector, *seeds) if seeds else self._play_jobs(vector))

    async def _play_jobs(self, vector: Vector) -> None:
        has_more = True
        while has_more or not self._stop_reason:
            has_more = await vector.advance(self._take)
            self._report(vector)
            await self._until(lambda: has_more or self._jobs.size > 0)  # noqa: B023

    async def _take(self, count: int) -> tuple[Array, Array]:
        # Waiting is cheaper than leaving a row empty for the length of a spare trial.
        if self._jobs.shape[1] < count:
            assert self._vector
            self._report(self._vector, count)
            await self._until(lambda: self._are_last or self._jobs.shape[1] >= count)
        count = 0 if self._stop_reason else count
        (keys, seeds), self._jobs = self._jobs[:, :count], self._jobs[:, count:]
        self._taken += len(keys)
        return keys, seeds

    def _report(self, vector: Vector, needed: int = 0) -> None:
        """Send the trials that have ended, and ask for jobs for the free rows and a few more."""
        ended = vector.take_ended()
        self._completed += sum(len(each.keys) for each in ended)
        seconds = max(monotonic() - self._opened_at, _SECONDS_AHEAD)
        ahead = int(self._completed / seconds * _SECONDS_AHEAD)
        free = self._opening.rows - np.count_nonzero(vector.lockstep.state.live)
        wanted = self._taken + max(int(free), needed) + ahead
        if (ended := self._untaped(ended)) or wanted > self._wanted:
            self._wanted = max(wanted, self._wanted)
            self._send(m.Advanced(ended, self._wanted))

    async def _play_rollouts(self, vector: Vector, seed: int, stride: int) -> None:
        collector = RolloutCollector(vector, seed, stride)
        state = vector.lockstep.state
        while await self._until(lambda: self._ticks > 0):
            ticks, self._ticks = self._ticks, 0
            if (part := await collector.collect(ticks)) is not None:
                ended, seeds = self._untaped(part.ended), state.seeds[state.live].tolist()
                self._send(m.Collected(part.seats, ended, seeds, collector.next_seed))

    def _untaped(self, ended: list[EndedRows]) -> list[EndedRows]:
        return [] if self._opening.is_taped or not ended else [EndedRows.joined(ended)]

    def _send_updates(self, updates: Sequence[Update]) -> None:
        trials = [
            m.JobProgress(each.job, each.header.started, each.restarted, Progress.of(each))
            for each in updates
        ]
        self._send(m.Taped(trials))

    async def _until(self, condition: Callable[[], bool]) -> bool:
        """Wait for the pool to bring this about. Return False if the share is to finish."""
        while not (self._stop_reason or condition()):
            self._news.clear()
            await self._news.wait()
        return not self._stop_reason
