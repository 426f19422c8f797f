"""`WorkerPool`: gives trials to workers, and plays again those that are lost with one."""

import asyncio
import hashlib
import logging
from collections import deque
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from time import monotonic, time

from trialyard._base.errors import PeerError, StoreError, UsageError
from trialyard._base.version import __version__
from trialyard._core.seeds import checked_seed
from trialyard._engine.engine import Engine, OpenVector
from trialyard._engine.stopping import stop_trials
from trialyard._links.weights import Acknowledgement, Fetch
from trialyard._run.executors import Executor
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner
from trialyard._run.workers import messages as m
from trialyard._run.workers.handle import WorkerHandle
from trialyard._run.workers.pickling import pickled_options
from trialyard._run.workers.transports import Transport, WorkerLost
from trialyard._run.workers.trials import ATTEMPTS, PreparedPlan, WorkerTrial, refuse_for_workers
from trialyard._store.recorder import Relay
from trialyard._store.results import TrialResult
from trialyard._store.writer import Update

log = logging.getLogger("trialyard")

SECONDS_TO_START = 120.0
_SECONDS_FOR_STRAGGLERS = 10.0  # on a busy cluster they join later, or never
SECONDS_TO_STOP = 5.0
_SECONDS_TO_STOP_AT_THE_END = 1.0  # a second signal leaves the command two
_FAILED_STARTS = 2  # after more in a row, the next would only fail too


class WorkerPool(Executor):
    """The executor for workers. Its trials share the ids and the store of the caller's engine."""

    def __init__(
        self, transport: Transport, workers: int | None, planner: Planner, engine: Engine
    ) -> None:
        self._transport = transport
        self._asked_for = workers
        self.size = 0
        """How many workers it keeps, once it is open."""
        self.vectors: set[OpenVector] = set()
        self._planner = planner
        self._engine = engine
        self._records: Relay | None = None
        self._project: m.Load | None = None
        self._prepared_plans: dict[int, tuple[TrialOptions, PreparedPlan]] = {}
        self._workers: dict[WorkerHandle, asyncio.Task[None]] = {}
        self._live: dict[WorkerTrial, None] = {}
        self._waiting: deque[WorkerTrial] = deque()
        self._last_attempts: deque[WorkerTrial] = deque()
        """Trials that have lost two workers. Each is played alone, in case it is the cause."""
        self.changed = asyncio.Event()
        """Set by any news of a worker or a vector. Whoever waits clears it."""
        self._expected_by = 0.0
        """When the latest worker to be started counts as a straggler."""
        self._last_loss = ""
        self._failed_starts = 0
        self._logged_once: set[str] = set()
        self._deadline: asyncio.TimerHandle | None = None
        self._closing = False

    async def open(self) -> None:
        """Return once the workers are up. Call `close` even if this raises."""
        if self._engine.recorder:
            self._records = Relay(self._engine.recorder, self._lose_record)
        if project := self._planner.loaded_project:  # one too large is refused before Ray starts
            self._project = await self._transport.locate(project)
        size = self.size = await self._transport.open(self._asked_for)
        self.parallel = min(self.parallel * size, self._engine.settings.limits.trials.value)
        for _ in range(size):
            self._spawn()
        await self.until(lambda: not self._workers or bool(self._up()))
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_FOR_STRAGGLERS):
                await self.until(lambda: all(each.is_up for each in self._workers))
        if not self._workers:
            raise self._no_workers()
        if len(self._up()) < size:
            log.warning("Only %d of %d workers are up. Going on with those.", len(self._up()), size)

    async def start(self, options: TrialOptions, seed: int, trial_id: str = "") -> WorkerTrial:
        prepared = await self.prepare(options)
        seed, claim = checked_seed(seed), ExitStack()
        trial_id = claim.enter_context(self._engine.trials.reserving(trial_id))
        trial = WorkerTrial(prepared, trial_id, seed, self._pass_on_stop)

        def forget(_: object) -> None:
            claim.close()
            del self._live[trial]

        trial.ended.add_done_callback(forget)
        self.announce_weights()
        self._live[trial] = None
        self._waiting.append(trial)
        self._dispatch()
        return trial

    async def close(self, reason: str, grace: float = 0) -> None:
        self._closing = True
        try:
            await asyncio.gather(
                stop_trials(self._live, reason, grace),
                *(vector.stop(reason, grace) for vector in self.vectors),
            )
            for worker in self._workers:
                if worker.is_up:
                    worker.send(m.Close())
                else:
                    worker.kill()
            if self._workers:
                await asyncio.wait(self._workers.values(), timeout=SECONDS_TO_STOP)
        finally:
            for worker, listener in self._workers.items():
                listener.cancel()
                worker.discard()
            if self._deadline:
                self._deadline.cancel()
            if self._records:
                await self._records.close()
            await self._transport.close()

    async def prepare(self, options: TrialOptions) -> PreparedPlan:
        """Raises `UsageError` if no trial with these options can start."""
        prepared = await self._prepare(options)
        if self._closing:
            raise UsageError("No new trial can start. The workers are closing.")
        return prepared

    def announce_weights(self) -> None:
        """Tell the workers of what other processes have published, ahead of the next message."""
        self._engine.weight_store.catch_up()

    def worker_for(
        self, prepared: PreparedPlan, taken: Collection[WorkerHandle]
    ) -> WorkerHandle | None:
        """A worker for a share of a vector, or None if a better one is on its way."""
        if not self._workers:
            raise self._no_workers()
        is_awaited = len(self._up()) < len(self._workers) and monotonic() < self._expected_by
        able = [each for each in self._up() if not (is_awaited and each in taken)]
        if not able:
            return None
        worker = min(able, key=lambda each: (each in taken, len(each.shares)))
        worker.prepare(prepared, self._project)
        return worker

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self.changed.clear()
            await self.changed.wait()

    async def _prepare(self, options: TrialOptions) -> PreparedPlan:
        if known := self._prepared_plans.get(id(options)):
            return known[1]
        plan = self._planner.plan(options)
        refuse_for_workers(plan)
        # A worker is always told its project, so it could take another scenario as the default.
        sent = replace(options, scenario=plan.spec.scenario)
        data = pickled_options(sent, self._transport.cloudpickle)
        in_project = plan.provenance.root is not None
        if in_project and self._project is None:
            self._project = await self._transport.locate(self._planner.project)
        prepared = PreparedPlan(plan, m.Prepare(hashlib.sha256(data).digest(), data, in_project))
        if not self._prepared_plans:  # the run's clock is not to count the workers' imports
            warming = self._up()
            for worker in warming:
                worker.prepare(prepared, self._project)
            await self.until(lambda: not any(e.unanswered for e in warming if e in self._workers))
        self._prepared_plans[id(options)] = options, prepared
        if len(self._prepared_plans) > m.PLANS_KEPT:
            del self._prepared_plans[next(iter(self._prepared_plans))]
        return prepared

    # Trials

    def _dispatch(self) -> None:
        def least_loaded() -> WorkerHandle:
            return min(free, key=lambda worker: len(worker.trials))

        free = [each for each in self._up() if not (each.plays_alone and each.trials)]
        while self._last_attempts and free:
            free.remove(worker := least_loaded())
            if worker.trials:  # it gets no more, and so will come free
                break
            worker.plays_alone = True
            worker.play(self._last_attempts.popleft(), self._project)
        while self._waiting and free:
            (worker := least_loaded()).plays_alone = False
            worker.play(self._waiting.popleft(), self._project)
        for queue in () if self._workers else (self._last_attempts, self._waiting):
            while queue:
                queue.popleft().fail(self._no_workers())

    def _pass_on_stop(self, trial: WorkerTrial) -> None:
        assert trial.stopping
        for queue in (self._waiting, self._last_attempts):
            if trial in queue:
                queue.remove(trial)
                self._conclude(trial, trial.result_without_worker())
                self._dispatch()
        for worker in self._workers:
            if trial.id in worker.trials:
                worker.send(trial.stopping)
                if trial.stopping.hard:
                    self._kill_unless_stopped(worker, trial)

    def _kill_unless_stopped(self, worker: WorkerHandle, trial: WorkerTrial) -> None:
        """Kill a worker that ignores a hard stop: sooner if it is stuck and no trial needs it."""

        def kill_if_still_playing() -> None:
            if worker in self._workers and worker.trials.get(trial.id) is trial:
                worker.kill("it was killed, since code that blocks its loop kept a trial going")

        def kill_if_not_needed(ended: int) -> None:
            if worker.ended == ended and all(each.is_stopping_hard for each in self._live):
                kill_if_still_playing()

        loop = asyncio.get_running_loop()
        loop.call_later(_SECONDS_TO_STOP_AT_THE_END, kill_if_not_needed, worker.ended)
        loop.call_later(SECONDS_TO_STOP, kill_if_still_playing)

    def _conclude(self, trial: WorkerTrial, result: TrialResult) -> None:
        if records := self._records:
            end = partial(trial.end, result, None, records.path)
            records.write([Update(trial.header, result, time())], end)
        else:
            trial.end(result, None, None)

    def _lose_record(self, error: StoreError) -> None:
        """Fail every trial under way, as its record has a gap. Later ones try the store afresh."""
        self._waiting.clear()
        self._last_attempts.clear()
        for trial in self._live:
            trial.stop(str(error), hard=True)
            trial.fail(error)

    # Workers

    def _up(self) -> list[WorkerHandle]:
        return [worker for worker in self._workers if worker.is_up]

    def _spawn(self) -> None:
        weights, path = self._engine.weights, self._transport.import_path
        settings = self._engine.settings
        shared = settings if path else None
        setup = m.Setup(
            __version__, self._records is not None, weights.id, path, shared, settings.liveness
        )
        try:
            worker = WorkerHandle(self._transport.spawn(), setup, weights, settings)
        except Exception as error:  # no more processes can be had, or the cluster is gone
            self._last_loss = str(error)
            return
        self._workers[worker] = asyncio.create_task(self._listen(worker))
        if self._deadline:
            self._deadline.cancel()
        loop = asyncio.get_running_loop()
        self._deadline = loop.call_later(SECONDS_TO_START, self._give_up)
        self._expected_by = monotonic() + _SECONDS_FOR_STRAGGLERS
        loop.call_later(_SECONDS_FOR_STRAGGLERS + 1, self.changed.set)

    def _give_up(self) -> None:
        for worker in () if self._up() else self._workers:
            worker.kill(f"none came up in {SECONDS_TO_START:g} s. Are there free CPUs?")

    async def _listen(self, worker: WorkerHandle) -> None:
        try:
            while True:
                for message in await worker.receive():
                    self._handle(worker, message)
                self._dispatch()
        except Exception as error:
            loss = (
                str(error)
                if isinstance(error, WorkerLost)
                else f"it was not understood ({error!r})"
            )
            self._lose(worker, worker.problem or loss)

    def _handle(self, worker: WorkerHandle, message: m.ToPool) -> None:
        match message:
            case m.Ended(result, chunk):
                store = self._records.path if self._records else None
                worker.trials.pop(result.id).end(result, chunk, store)
                worker.ended += 1
            case m.Write(progress):
                assert self._records
                updates = []
                for each in progress:
                    if not (trial := worker.trials[each.result.id]).ended.done():
                        trial.recorded = each.result
                        updates.append(Update(trial.header, **each._asdict()))
                self._records.write(updates, partial(worker.send, m.Written()))
            case m.OfShare(number, inner):
                worker.shares[number].handle(inner)
                self.changed.set()
            case Fetch() | Acknowledgement():
                worker.responder.receive(message)
            case m.Rejected(trial_id, problem):
                worker.trials.pop(trial_id).fail(UsageError(f"On a worker: {problem}"))
            case m.Logged(level, text, once):
                if text not in self._logged_once:
                    log.log(level, "%s", text)
                if once:
                    self._logged_once.add(text)
            case m.Ready():
                if not worker.is_up:
                    worker.is_up, self._failed_starts = True, 0
                worker.unanswered -= 1
                self.changed.set()
            case m.Incompatible(problem):
                worker.kill(problem)

    def _lose(self, worker: WorkerHandle, loss: str) -> None:
        del self._workers[worker]
        worker.discard()
        self._last_loss = loss
        again = sum(share.lose(loss) for share in worker.shares.values())
        for trial in worker.trials.values():
            if trial.ended.done():
                continue
            trial.losses += 1
            if self._records and not trial.stopping:
                self._records.rewind(trial.header)
                trial.recorded = None
            if trial.stopping or trial.losses == ATTEMPTS:
                self._conclude(trial, trial.result_without_worker(loss))
            else:
                again += 1
                (self._last_attempts if trial.losses == ATTEMPTS - 1 else self._waiting).append(
                    trial
                )
        self._failed_starts += not worker.is_up
        may_come_up = worker.is_up or not (worker.problem or self._failed_starts > _FAILED_STARTS)
        if may_come_up and not self._closing:
            log.warning("A worker was lost: %s. Trials to play again: %d.", loss, again)
            self._spawn()
        self.changed.set()
        self._dispatch()

    def _no_workers(self) -> PeerError:
        return PeerError(f"No worker could be started: {self._last_loss}")
