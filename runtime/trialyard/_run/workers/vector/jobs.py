"""`SharedJobs`: the vector of a run on workers."""

from collections import Counter, deque
from math import ceil

import numpy as np

from trialyard._engine.plan import adapter_of
from trialyard._engine.vector.vector import TakeJobs
from trialyard._hosted.vector.environments import seeds_itself
from trialyard._run.workers.pool import WorkerPool
from trialyard._run.workers.trials import ATTEMPTS, LOST_EVERY_WORKER, PreparedPlan
from trialyard._run.workers.vector.messages import Jobs
from trialyard._run.workers.vector.shares import Share, SharedVector
from trialyard._store.recorder import Recorder

_KeyAndSeed = tuple[int, int]


class SharedJobs(SharedVector):
    """Deals jobs to its shares as they ask, and plays again those that are lost with a worker."""

    def __init__(
        self, pool: WorkerPool, prepared: PreparedPlan, recorder: Recorder | None, size: int
    ) -> None:
        super().__init__(pool, prepared, recorder, size)
        self._losses: Counter[int] = Counter()
        """By key, how many workers a job has been lost with."""
        self._again: deque[_KeyAndSeed] = deque()
        self._last_attempts: deque[_KeyAndSeed] = deque()
        """Each is played in a share of one row, in case it is what kills the workers."""
        self._alone: set[Share] = set()
        """The shares that are open for those last attempts."""
        self._seeds_itself = seeds_itself(adapter_of(prepared.plan))

    async def advance(self, take: TakeJobs) -> bool:
        """Wait for trials to end. Return False once no trial is left, and all are on disk."""
        while not (self._error or self.stop_reason):
            self.pool.changed.clear()
            self._open_shares()
            is_dry = await self._deal(take)
            if any(share.ended for share in self._shares):
                return True
            is_playing = self._last_attempts or any(share.seeds for share in self._shares)
            if is_dry and not (is_playing or self.records.writes):
                return False
            await self.pool.changed.wait()
        await self.pool.until(lambda: bool(self._error or self._closing or not self._workers))
        if not self._error:
            await self.close(self.stop_reason)
        if self._error:
            raise self._error
        return False

    def lose(self, share: Share, loss: str) -> int:
        failed = {}
        for key, seed in share.seeds.items():
            self._losses[key] += 1
            if self.stop_reason or self._losses[key] < ATTEMPTS - 1:
                self._again.append((key, seed))
            elif self._losses[key] < ATTEMPTS:
                self._last_attempts.append((key, seed))
            else:
                failed[key] = seed
                del self._losses[key]
        again, share.seeds = len(share.seeds) - len(failed), {}
        self.records.conclude(failed, None, LOST_EVERY_WORKER.format(loss), share.add_stored)
        return 0 if self.stop_reason else again

    def _conclude(self) -> None:
        lost = dict([*self._again, *self._last_attempts])
        for share in self._shares:  # a job that was never lost has not begun, so it has no record
            lost |= {key: seed for key, seed in share.seeds.items() if key in self._losses}
        self.records.conclude(lost, self.stop_reason, "", self._shares[0].add_stored)

    def _open_shares(self) -> None:
        for share in self._shares:
            if not share.worker:
                self._alone.discard(share)
                if not self._last_attempts:
                    self._open(share, share.rows)
                elif self._open(share, 1):
                    self._alone.add(share)
            if share.worker and share in self._alone and not (share.seeds or share.is_finishing):
                if self._last_attempts:
                    self._send(share, [self._last_attempts.popleft()], are_last=True)
                else:
                    share.finish("Its trials are over.", hard=True)

    async def _deal(self, take: TakeJobs) -> bool:
        """Send the jobs that were asked for. Return True if there turned out to be too few."""
        while asked := self._asked():
            wanted = sum(asked.values())
            jobs = [self._again.popleft() for _ in range(min(wanted, len(self._again)))]
            keys, seeds = await take(wanted - len(jobs))
            jobs += zip(keys.tolist(), seeds.tolist(), strict=True)
            is_dry = len(jobs) < wanted
            for share, most in asked.items():  # too few are spread, so that no worker is idle
                count, wanted = ceil(len(jobs) * most / wanted), wanted - most
                own, jobs = jobs[:count], jobs[count:]
                if own or not share.has_last:
                    self._send(share, own, is_dry)
            if is_dry:
                return True
        return False

    def _asked(self) -> dict[Share, int]:
        """How many jobs to send now to each share that wants some."""
        asked = {
            share: share.wanted - share.sent
            for share in self._shares
            if share.worker and share.wanted > share.sent and share not in self._alone
        }
        if not self._seeds_itself:
            return asked
        # Such a run repeats only if timing does not decide who gets a job, so deal in full rounds.
        return {share: share.rows for share in asked} if len(asked) == len(self._shares) else {}

    def _send(self, share: Share, jobs: list[_KeyAndSeed], are_last: bool) -> None:
        self.pool.announce_weights()
        share.seeds.update(jobs)
        share.sent, share.has_last = share.sent + len(jobs), are_last
        keys, seeds = np.array(jobs, np.int64).reshape(-1, 2).T
        share.send(Jobs(keys, seeds, are_last))
