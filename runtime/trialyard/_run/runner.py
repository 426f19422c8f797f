"""`Runner`: the one way in, for the command line, Python, the servers and the wrappers."""

import asyncio
import os
from collections.abc import AsyncGenerator, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakSet

from trialyard._base.errors import UsageError, whole_number
from trialyard._base.extras import require
from trialyard._base.settings import Settings
from trialyard._engine.engine import Engine
from trialyard._engine.handle import TrialHandle
from trialyard._engine.stopping import STOP_GRACE_SECONDS
from trialyard._engine.vector.rollout import Rollout
from trialyard._run.control_client import ControlClient, RemoteWeightStore
from trialyard._run.executors import Executor, Launcher, LocalExecutor
from trialyard._run.options import Keywords, TrialOptions, take_arguments
from trialyard._run.planner import Planner
from trialyard._run.resuming.schedules import note_for_resuming, resumed_schedule
from trialyard._run.run_spec import RunSpec
from trialyard._run.runs import ParallelRun, Run, trials_at_once
from trialyard._run.schedules import Schedule, new_run_id, new_schedule
from trialyard._run.spending import require_price
from trialyard._run.workers import transport_for
from trialyard._sessions.weights import check_name, encode_weights
from trialyard._store.reader import Store
from trialyard._store.weights import WeightStore

if TYPE_CHECKING:
    from trialyard._run.workers.pool import WorkerPool


class Runner:
    """Plans trials from a project, and plays them on an executor, while it is open.

    The executor is this process's engine, unless `workers`, `ray` or the `url` of another
    orchestrator is given. A `store` with recording off is opened for its weights only.
    """

    def __init__(
        self,
        settings: Settings,
        /,
        project: str | os.PathLike[str] | None = None,
        *,
        store: str | os.PathLike[str] | None = None,
        record: bool = True,
        url: str | None = None,
        workers: int | None = None,
        ray: bool | str | None = None,
    ) -> None:
        if not isinstance(url, str | None):
            raise UsageError(f'An orchestrator is named as "grpc://HOST:PORT", not {url!r:.80}.')
        for name, path in (("project", project), ("store", store)):
            if not isinstance(path, str | os.PathLike | None):
                raise UsageError(f"{name} is a path, not {path!r:.80}.")
        if store is not None and url:
            raise UsageError("A store cannot be named at another orchestrator, which has its own.")
        self.settings = settings
        self.url = url
        self.planner = Planner(project, self.settings)
        self._transport = transport_for(workers, ray, url, self.settings.limits)
        self._workers = workers and int(workers)
        if project is not None and not url:
            _ = self.planner.project  # its mistakes are reported now
        self.named_store = Path(store) if store else None
        if self.named_store and not record and self.named_store.exists():
            Store(self.named_store).close()  # any other file is refused now, not in a trial
        self.store = self.find_store() if record and not url else None
        """The store that this process records trials in, if any."""
        self.steerable = True
        """False if nobody could open the ticks of a manual trial, which is then refused."""
        self.on_close = AsyncExitStack()
        """Unwound after the trials have ended, so that a server's clients still hear how."""
        self._engine: Engine | None = None
        self._client: ControlClient | None = None
        self._pool: WorkerPool | None = None
        self._runs: WeakSet[Run] = WeakSet()

    @classmethod
    def take(cls, keywords: Keywords, settings: Settings | None = None) -> Self:
        """Build it from the keywords that say where trials play, and remove those."""
        return cls(settings or Settings.read(), **take_arguments(cls, keywords))

    def find_store(self) -> Path:
        """The store that was named, or else the project's, whether or not it is recorded in."""
        return self.named_store or self.planner.default_store()

    @property
    def has_workers(self) -> bool:
        return self._transport is not None

    # Opening and closing

    @property
    def is_open(self) -> bool:
        return self._engine is not None or self._client is not None

    @property
    def engine(self) -> Engine:
        """This process's engine. There is none with a `url`."""
        if self._engine is None:
            raise UsageError("Open it first: `async with trialyard.Orchestrator() as yard:`.")
        return self._engine

    @property
    def weights(self) -> WeightStore | RemoteWeightStore:
        return self._client.weight_store if self._client else self.engine.weight_store

    def open(self, **engine_options: Any) -> Self:
        """Open it on the running loop. Workers also need `start_workers`."""
        if self.is_open:
            raise UsageError("This Orchestrator is open already.")
        if self.url:
            self._client = ControlClient(self.url, self.settings)
            self.on_close.push_async_exit(self._client)
        else:
            weights = WeightStore(self.store or self.named_store, self.settings.limits)
            engine_options.setdefault("weight_store", weights)
            self._engine = Engine(self.settings, store=self.store, **engine_options)
        return self

    async def start_workers(self) -> None:
        """Return once the workers, if there are to be any, are up."""
        if self._transport:
            from trialyard._run.workers.pool import WorkerPool

            self._pool = WorkerPool(self._transport, self._workers, self.planner, self.engine)
            await self._pool.open()

    async def close(
        self, reason: str = "The orchestrator was closed.", grace: float = STOP_GRACE_SECONDS
    ) -> None:
        """Stop every trial, softly for `grace` seconds, and release everything."""
        async with AsyncExitStack() as stack:  # last in, first out, even if one of them raises
            stack.callback(self._forget_executors)  # servers use the engine until they have stopped
            stack.push_async_exit(self.on_close)
            if self._engine:
                stack.push_async_callback(self._engine.close, reason, grace)
            if self._pool:
                stack.push_async_callback(self._pool.close, reason, grace)

    def _forget_executors(self) -> None:
        self._pool = self._engine = self._client = None

    async def __aenter__(self) -> Self:
        self.open()
        try:
            await self.start_workers()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    # Playing

    async def start(
        self, options: TrialOptions, seed: int | None = None, trial_id: str = ""
    ) -> TrialHandle:
        """Start one trial. It is in the store by the time this returns."""
        if not isinstance(trial_id, str | None):
            raise UsageError(f"A trial id is a text, not {trial_id!r:.80}.")
        trial = await self._executor().start(options, options.seed(seed), trial_id)
        if self._engine:
            await self._engine.stored()
        return trial

    def schedule(self, spec: RunSpec) -> Schedule:
        """Check a run and list its trials, or those that it lacks. This needs no opening."""
        if not self.steerable:
            spec = replace(spec, options=spec.options.unpaced_if_manual_fork())
        if spec.vector is not None:
            spec = replace(spec, vector=self._checked_vector(spec.vector, spec.options))
            if spec.parallel is not None:
                raise UsageError(
                    "A vector plays as many trials at once as it has rows. "
                    "Leave out --parallel, or parallel=."
                )
        schedule = self._schedule(spec)
        if spec.max_cost and schedule.spec.vector:
            raise UsageError("A vector seats no model. Leave out --max-cost, or max_cost=.")
        if spec.max_cost and schedule.arms and not self.url:
            require_price(schedule.arms, self.planner)
        if schedule.spec.vector:
            self._checked_vector(schedule.spec.vector, spec.options)
            from trialyard._engine.vector.seating import Seating

            for arm in schedule.arms:
                Seating(self.planner.plan(arm), self.settings)
        if self._transport:
            from trialyard._run.workers.trials import refuse_for_workers

            if spec.options.debug:
                raise UsageError(
                    "--pdb needs the code in this process. Leave out --workers and --ray."
                )
            for arm in schedule.arms:
                refuse_for_workers(self.planner.plan(arm))
        return schedule

    async def run(self, schedule: Schedule, launch: Launcher | None = None) -> Run:
        """Note the run in the store, so that it can be resumed. Reading its results plays it.

        A `launch` is for this process's engine only. With one, or with a debugger, trials play one
        at a time, since there is one person to attend to them.
        """
        if launch or schedule.spec.options.debug:
            schedule = replace(schedule, spec=replace(schedule.spec, parallel=1))
        recorder = self._engine.recorder if self._engine else None
        run: Run
        if schedule.spec.vector:
            from trialyard._run.vector_runs import VectorRun, ask_services

            await ask_services(schedule, self.planner, self.engine)
            run = VectorRun(schedule, self.planner, self.engine, self._pool)
        else:
            run = ParallelRun(schedule, self._executor(launch), self.settings.limits, recorder)
        self._runs.add(run)
        if schedule.details and recorder:
            await recorder.note_run(schedule.id, schedule.spec.kind, schedule.details)
        return run

    def rollouts(
        self, options: TrialOptions, vector: int, ticks: int, seed: int | None
    ) -> AsyncGenerator[Rollout, None]:
        """Check a stream of rollouts, which plays while it is read. Raises `UsageError`."""
        size, length = self._checked_vector(vector, options), whole_number(ticks, "ticks", 1)
        from trialyard._engine.vector.seating import Seating
        from trialyard._run.vector_runs import play_rollouts

        options = replace(options, run=new_run_id())
        plan = self.planner.plan(options)
        Seating(plan, self.settings)
        return play_rollouts(
            self.engine, self._pool, plan, options, size, length, options.seed(seed)
        )

    async def publish(self, name: str, data: Any) -> int:
        check_name(name)
        return await self.weights.publish(name, encode_weights(data, self.settings.limits))

    async def stop_runs(self, reason: str) -> None:
        await asyncio.gather(*(run.stop(reason) for run in self._runs))

    def _schedule(self, spec: RunSpec) -> Schedule:
        if isinstance(spec.trials, str | Mapping):
            raise UsageError(f"trials is a count or a list of dicts, not {spec.trials!r:.80}.")
        spec = replace(spec, retries=whole_number(spec.retries, "retries"))
        if spec.resume:
            return resumed_schedule(spec, self.planner, self.store)
        if spec.retry_failed:
            raise UsageError("Only a resumed run has failures to retry. Add --resume, or resume=.")
        schedule = new_schedule(new_run_id(), spec, self.planner, remote=bool(self.url))
        if self.store and schedule.details:
            note_for_resuming(schedule, self.planner)
        return schedule

    def _checked_vector(self, vector: object, options: TrialOptions) -> int:
        size = trials_at_once(vector, "vector", self.settings.limits)
        require("gym", "numpy")
        if self.url:
            raise UsageError("A vector cannot play at another orchestrator. Run it there instead.")
        if options.debug:
            raise UsageError("--pdb plays one trial at a time. Leave out --vector.")
        return size

    def _executor(self, launch: Launcher | None = None) -> Executor:
        remote = self._client or self._pool
        assert not (remote and launch)
        return remote or LocalExecutor(self.planner, self.engine, self.steerable, launch)
