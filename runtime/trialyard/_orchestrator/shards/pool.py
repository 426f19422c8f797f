"""Gives trials to shards, and plays again those that are lost with one."""

import asyncio
import hashlib
import logging
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from time import time

from trialyard._core.errors import PeerError, StoreError, UsageError
from trialyard._core.limits import TRIALS
from trialyard._core.seeds import checked_seed
from trialyard._core.version import __version__
from trialyard._links.channels import liveness
from trialyard._orchestrator.plans import Planner, Request
from trialyard._orchestrator.runs import DEFAULT_PARALLEL, stop_trials
from trialyard._orchestrator.shards import messages as m
from trialyard._orchestrator.shards.members import Member
from trialyard._orchestrator.shards.pickling import pickled_request
from trialyard._orchestrator.shards.records import Records
from trialyard._orchestrator.shards.transports import Lost, Transport
from trialyard._orchestrator.shards.trials import ATTEMPTS, Job, ShardedTrial, refuse_unshardable
from trialyard._orchestrator.yard import Yard
from trialyard._store.results import TrialResult
from trialyard._store.writer import Update

log = logging.getLogger("trialyard")

SECONDS_TO_START = 120.0
_SECONDS_FOR_STRAGGLERS = 10.0  # on a busy cluster they join later, or never
_SECONDS_TO_OBEY = 5.0
_SECONDS_TO_OBEY_AT_THE_END = 1.0  # a second signal leaves the command two
_FALSE_STARTS = 2  # after more in a row, the next would only fail too


class Pool:
    """`start` is a `Starter`. `home` is the caller's yard, whose ids and store the trials share."""

    def __init__(
        self, transport: Transport, workers: int | None, planner: Planner, home: Yard
    ) -> None:
        self.parallel = DEFAULT_PARALLEL
        """How many trials keep it busy."""
        self._transport = transport
        self._workers = workers
        self._planner = planner
        self._home = home
        self._liveness = liveness()
        self._records: Records | None = None
        self._project: m.Load | None = None
        self._jobs: dict[int, tuple[Request, Job]] = {}
        self._members: dict[Member, asyncio.Task[None]] = {}
        self._live: dict[ShardedTrial, None] = {}
        self._waiting: deque[ShardedTrial] = deque()
        self._suspects: deque[ShardedTrial] = deque()
        """Those that wait for their last attempt."""
        self._changed = asyncio.Event()
        self._last_loss = ""
        self._false_starts = 0
        self._deadline: asyncio.TimerHandle | None = None
        self._closing = False

    async def open(self) -> None:
        """Return once the shards are up. Call `close` even if this raises."""
        if self._home.recorder:
            self._records = Records(self._home.recorder.path, self._lose_record)
        if project := self._planner.loaded_project:  # one too large is refused before Ray starts
            self._project = await self._transport.locate(project)
        size = await self._transport.open(self._workers)
        self.parallel = min(self.parallel * size, TRIALS.value)
        for _ in range(size):
            self._spawn()
        await self._until(lambda: not self._members or bool(self._up()))
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_FOR_STRAGGLERS):
                await self._until(lambda: all(each.is_up for each in self._members))
        if not self._members:
            raise self._no_shards()
        if len(self._up()) < size:
            log.warning("Only %d of %d workers are up. Going on with those.", len(self._up()), size)

    async def start(self, request: Request, seed: int, trial_id: str = "") -> ShardedTrial:
        job = await self._job(request)
        if self._closing:
            raise UsageError("No new trial can start. The workers are closing.")
        seed, claim = checked_seed(seed), ExitStack()
        trial_id = claim.enter_context(self._home.reserving(trial_id))
        trial = ShardedTrial(job, trial_id, seed, self._pass_on_stop)

        def forget(_: object) -> None:
            claim.close()
            del self._live[trial]

        trial.ended.add_done_callback(forget)
        self._home.models.catch_up()
        self._live[trial] = None
        self._waiting.append(trial)
        self._dispatch()
        return trial

    async def close(self, reason: str, grace: float = 0) -> None:
        self._closing = True
        try:
            await stop_trials(self._live, reason, grace)
            for member in self._members:
                if member.is_up:
                    member.tell(m.Close())
                else:
                    member.kill()
            if self._members:
                await asyncio.wait(self._members.values(), timeout=_SECONDS_TO_OBEY)
        finally:
            for member, listener in self._members.items():
                listener.cancel()
                member.discard()
            if self._deadline:
                self._deadline.cancel()
            if self._records:
                await self._records.close()
            await self._transport.close()

    async def _job(self, request: Request) -> Job:
        if known := self._jobs.get(id(request)):
            return known[1]
        plan = self._planner.plan(request)
        refuse_unshardable(plan)
        data = pickled_request(request, self._transport.cloudpickle)
        in_project = plan.source.root is not None
        if in_project and self._project is None:
            self._project = await self._transport.locate(self._planner.project)
        job = Job(plan, m.Prepare(hashlib.sha256(data).digest(), data, in_project))
        if not self._jobs:  # the run's clock is not to count the shards' imports
            warming = self._up()
            for member in warming:
                member.prepare(job, self._project)
            await self._until(lambda: not any(e.unanswered for e in warming if e in self._members))
        self._jobs[id(request)] = request, job
        if len(self._jobs) > m.PLANS_KEPT:
            del self._jobs[next(iter(self._jobs))]
        return job

    # Trials

    def _dispatch(self) -> None:
        def least_loaded() -> Member:
            return min(free, key=lambda member: len(member.trials))

        free = [each for each in self._up() if not (each.isolating and each.trials)]
        while self._suspects and free:
            free.remove(member := least_loaded())
            if member.trials:  # it gets no more, and so will come free
                break
            member.isolating = True
            member.play(self._suspects.popleft(), self._project)
        while self._waiting and free:
            (member := least_loaded()).isolating = False
            member.play(self._waiting.popleft(), self._project)
        for queue in () if self._members else (self._suspects, self._waiting):
            while queue:
                queue.popleft().fail(self._no_shards())

    def _pass_on_stop(self, trial: ShardedTrial) -> None:
        assert trial.stopping
        for queue in (self._waiting, self._suspects):
            if trial in queue:
                queue.remove(trial)
                self._conclude(trial, trial.result_without_shard())
                self._dispatch()
        for member in self._members:
            if trial.id in member.trials:
                member.tell(trial.stopping)
                if trial.stopping.hard:
                    self._insist(member, trial)

    def _insist(self, member: Member, trial: ShardedTrial) -> None:
        """Kill a shard that ignores a hard stop. Sooner if it ends none and none needs it."""

        def kill_if_deaf() -> None:
            if member in self._members and member.trials.get(trial.id) is trial:
                member.kill("it was killed, since code that blocks its loop kept a trial going")

        def kill_if_spare(ended: int) -> None:
            if member.ended == ended and all(each.is_stopping_hard for each in self._live):
                kill_if_deaf()

        loop = asyncio.get_running_loop()
        loop.call_later(_SECONDS_TO_OBEY_AT_THE_END, kill_if_spare, member.ended)
        loop.call_later(_SECONDS_TO_OBEY, kill_if_deaf)

    def _conclude(self, trial: ShardedTrial, result: TrialResult) -> None:
        if records := self._records:
            end = partial(trial.end, result, None, records.path)
            records.write([Update(trial.heading, result, time())], end)
        else:
            trial.end(result, None, None)

    def _lose_record(self, error: StoreError) -> None:
        """A trial with a gap in its record must not go on. Later trials try the store afresh."""
        self._waiting.clear()
        self._suspects.clear()
        for trial in self._live:
            trial.stop(str(error), hard=True)
            trial.fail(error)

    # Shards

    def _up(self) -> list[Member]:
        return [member for member in self._members if member.is_up]

    def _spawn(self) -> None:
        models, path = self._home.models, self._transport.import_path
        setup = m.Setup(__version__, self._records is not None, models.id, path)
        try:
            member = Member(self._transport.spawn(), setup, models, self._liveness)
        except Exception as error:  # no more processes can be had, or the cluster is gone
            self._last_loss = str(error)
            return
        self._members[member] = asyncio.create_task(self._listen(member))
        if self._deadline:
            self._deadline.cancel()
        self._deadline = asyncio.get_running_loop().call_later(SECONDS_TO_START, self._give_up)

    def _give_up(self) -> None:
        for member in () if self._up() else self._members:
            member.kill(f"none came up in {SECONDS_TO_START:g} s. Are there free CPUs?")

    async def _listen(self, member: Member) -> None:
        try:
            while True:
                for message in await member.hear():
                    self._hear(member, message)
                self._dispatch()
        except Exception as error:
            loss = str(error) if isinstance(error, Lost) else f"it was not understood ({error!r})"
            self._lose(member, member.problem or loss)

    def _hear(self, member: Member, message: m.ToPool) -> None:
        match message:
            case m.Ended(result, chunk):
                store = self._records.path if self._records else None
                member.trials.pop(result.id).end(result, chunk, store)
                member.ended += 1
            case m.Write(progress):
                assert self._records
                updates = []
                for each in progress:
                    if not (trial := member.trials[each.result.id]).ended.done():
                        trial.recorded = each.result
                        updates.append(Update(trial.heading, **each._asdict()))
                self._records.write(updates, partial(member.tell, m.Written()))
            case m.ModelFrame():
                member.desk.receive(message)
            case m.Refused(trial_id, problem):
                member.trials.pop(trial_id).fail(UsageError(f"On a worker: {problem}"))
            case m.Logged(level, text):
                log.log(level, "%s", text)
            case m.Ready():
                if not member.is_up:
                    member.is_up, self._false_starts = True, 0
                member.unanswered -= 1
                self._changed.set()
            case m.Unfit(problem):
                member.kill(problem)

    def _lose(self, member: Member, loss: str) -> None:
        del self._members[member]
        member.discard()
        self._last_loss = loss
        again = 0
        for trial in member.trials.values():
            if trial.ended.done():
                continue
            trial.losses += 1
            if self._records and not trial.stopping:
                self._records.rewind(trial.heading)
                trial.recorded = None
            if trial.stopping or trial.losses == ATTEMPTS:
                self._conclude(trial, trial.result_without_shard(loss))
            else:
                again += 1
                (self._suspects if trial.losses == ATTEMPTS - 1 else self._waiting).append(trial)
        self._false_starts += not member.is_up
        may_come_up = member.is_up or not (member.problem or self._false_starts > _FALSE_STARTS)
        if may_come_up and not self._closing:
            log.warning("A worker was lost: %s. Trials to play again: %d.", loss, again)
            self._spawn()
        self._changed.set()
        self._dispatch()

    def _no_shards(self) -> PeerError:
        return PeerError(f"No worker could be started: {self._last_loss}")

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()
