"""`SharedVector`: what runs and rollouts on workers have in common."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from trialyard._base.errors import TrialyardError
from trialyard._engine.vector.ended import EndedRows
from trialyard._run.workers.handle import WorkerHandle
from trialyard._run.workers.messages import OfShare, OpenShare
from trialyard._run.workers.pool import SECONDS_TO_STOP, WorkerPool
from trialyard._run.workers.trials import PreparedPlan
from trialyard._run.workers.vector import messages as m
from trialyard._run.workers.vector.records import ShareRecords
from trialyard._store.recorder import Recorder
from trialyard._store.results import Keyed

_KILLED = "it was killed, since code that blocks its loop kept it going"


class Share:
    """The pool's end of one worker's rows. They pass to another worker if that one is lost."""

    def __init__(self, vector: "SharedVector", rows: int) -> None:
        self.rows = rows
        self.worker: WorkerHandle | None = None
        self.seeds: dict[int, int] = {}
        """By key, the trials that the worker is known to have."""
        self.ended: list[EndedRows] = []
        """The trials that have ended and, if they are recorded, are on disk."""
        self.sent = self.wanted = 0
        """How many jobs its worker has been sent, and how many it has asked for, in all."""
        self.has_last = False
        """Whether its worker has been told not to wait for more jobs."""
        self.is_finishing = False
        self.collected: m.Collected | None = None
        self._vector = vector
        self._number = 0

    def open(self, worker: WorkerHandle, opening: OpenShare) -> None:
        self.worker, self._number = worker, worker.open_share(self, opening)
        self.sent, self.wanted = 0, opening.rows
        self.has_last = self.is_finishing = False

    def send(self, message: object) -> None:
        assert self.worker
        self.worker.send(OfShare(self._number, message))

    def finish(self, reason: str, hard: bool) -> None:
        if self.worker:
            self.is_finishing = True
            self.send(m.Finish(reason, hard))

    def handle(self, message: object) -> None:
        assert self.worker
        match message:
            case m.Advanced(ended, wanted):
                self.wanted = wanted
                self._add(ended)
            case m.Collected():
                self.collected = message
                self._add(message.ended)
                self.seeds = {seed: seed for seed in message.seeds}
            case m.Taped(trials):
                for key, _, _, progress in trials:
                    if progress.ended is None:
                        self.seeds[key] = progress.result.seed
                    else:
                        self.seeds.pop(key, None)
                answer = partial(self.worker.send, OfShare(self._number, m.Stored()))
                self._vector.records.write(trials, partial(self.add_stored, answer=answer))
            case m.Finished(error):
                del self.worker.shares[self._number]
                self.worker = None
                if error:
                    self._vector.fail(error)

    def lose(self, loss: str) -> int:
        self.worker = None
        return self._vector.lose(self, loss)

    def add_stored(self, results: list[Keyed], answer: Callable[[], None] | None = None) -> None:
        if results:
            self.ended.append(EndedRows.of(results))
        if answer:
            answer()
        self._vector.pool.changed.set()

    def _add(self, ended: list[EndedRows]) -> None:
        self.ended += ended
        for each in ended:
            for key in each.keys.tolist():
                self.seeds.pop(key, None)


class SharedVector(ABC):
    """The rows of one plan, in shares that are as even as can be. It stays open until `close`."""

    def __init__(
        self, pool: WorkerPool, prepared: PreparedPlan, recorder: Recorder | None, size: int
    ) -> None:
        self.pool = pool
        self.records = ShareRecords(prepared.plan, recorder, self.fail)
        self.stop_reason = ""
        count = min(size, pool.size)
        self._shares = [Share(self, len(range(first, size, count))) for first in range(count)]
        self._prepared = prepared
        self._error: TrialyardError | None = None
        self._closing: asyncio.Task[None] | None = None
        pool.vectors.add(self)

    @abstractmethod
    def lose(self, share: Share, loss: str) -> int:
        """Deal with the trials of a worker that is gone. Return how many will be played again."""

    def fail(self, error: TrialyardError) -> None:
        self._error = self._error or error
        self.pool.changed.set()

    def take_ended(self) -> list[EndedRows]:
        """Take the trials that have ended and, if they are recorded, are on disk."""
        ended = [each for share in self._shares for each in share.ended]
        for share in self._shares:
            share.ended = []
        return ended

    async def stop(self, reason: str, grace: float) -> None:
        """Make the next step the last, and close if that is not played within `grace` seconds."""
        try:
            if grace:
                await self._finish(reason, grace, hard=False)
        finally:
            await self.close(reason)

    async def close(self, reason: str) -> None:
        """Stop the trials that are left, at once, and record them."""
        self.stop_reason = self.stop_reason or reason
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    @abstractmethod
    def _conclude(self) -> None:
        """End the trials that are left with no worker, once all the shares are closed."""

    @property
    def _workers(self) -> list[WorkerHandle]:
        return [share.worker for share in self._shares if share.worker]

    def _open(self, share: Share, rows: int, seeds: tuple[int, int] | None = None) -> bool:
        """Give a share a worker. Return False if it has to wait for one."""
        if worker := self.pool.worker_for(self._prepared, self._workers):
            key = self._prepared.prepare.key
            share.open(worker, OpenShare(key, rows, self.records.is_taped, seeds))
        return worker is not None

    async def _finish(self, reason: str, seconds: float, hard: bool) -> None:
        self.stop_reason = self.stop_reason or reason
        self.pool.changed.set()
        for share in self._shares:
            share.finish(self.stop_reason, hard)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.pool.until(lambda: not self._workers)

    async def _close(self) -> None:
        try:
            await self._finish(self.stop_reason, SECONDS_TO_STOP, hard=True)
            # A worker that has no trial left is only slow to close.
            stuck = [share for share in self._shares if share.seeds]
            for share in stuck:
                if share.worker:
                    share.worker.kill(_KILLED)
            await self.pool.until(lambda: not any(share.worker for share in stuck))
            self._conclude()
            await self.records.close()
        finally:
            self.pool.vectors.discard(self)
