"""Where the trials of a Python caller play: in this process, on workers, or at an orchestrator."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar
from weakref import WeakSet

from trialyard._base import background
from trialyard._base.errors import UsageError, suggest
from trialyard._base.settings import Settings
from trialyard._core.pace import MANUAL
from trialyard._engine.engine import Engine
from trialyard._engine.stopping import STOP_GRACE_SECONDS, Started
from trialyard._eval.benchmarks import BenchmarkResult
from trialyard._eval.tournaments import TournamentResult
from trialyard._run.control_client import ControlClient
from trialyard._run.forks import parent_of
from trialyard._run.planner import Planner, TrialOptions
from trialyard._run.run_spec import RunSpec
from trialyard._run.runs import Order, Run, new_run_id, whole_number
from trialyard._run.schedules import ScheduledRun, new_schedule, resumed_schedule
from trialyard._run.workers import Spread
from trialyard._store.results import TrialResult

if TYPE_CHECKING:
    from trialyard._run.workers.pool import WorkerPool

Trials = int | Iterable[Mapping[str, Any]]
T = TypeVar("T")

_PER_TRIAL = (
    *("scenario", "seed", "max_ticks", "tick_interval"),
    *("settings", "environment", "actors", "args"),
)
_INTERRUPTED = "The run was interrupted."


class Runner:
    """What `Orchestrator`, the blocking calls and the trainers' adapters share."""

    def __init__(
        self,
        project: str | os.PathLike[str] | None,
        store: str | os.PathLike[str] | None,
        record: bool,
        url: str | None = None,
        workers: int | None = None,
        ray: bool | str | None = None,
    ) -> None:
        if not isinstance(url, str | None):
            raise UsageError(f'An orchestrator is named as "grpc://HOST:PORT", not {url!r:.80}.')
        for name, path in (("project", project), ("store", store)):
            if not isinstance(path, str | os.PathLike | None):
                raise UsageError(f"{name} is a path, not {path!r:.80}.")
        if store is not None and (url or not record):
            raise UsageError(
                "A store cannot be named with recording off, or at another orchestrator."
            )
        self.settings = settings = Settings.read()
        self._spread = Spread.of(workers, ray, url, settings.limits)
        self._pool: WorkerPool | None = None
        self.planner = Planner(None if url else project, settings)
        self._store = Path(store or self.planner.default_store()) if record and not url else None
        self._url = url
        self._engine: Engine | ControlClient | None = None
        self._exit = AsyncExitStack()
        self._runs: WeakSet[Run] = WeakSet()
        self._blocking = False
        self._interrupted = False

    @property
    def engine(self) -> Engine | ControlClient:
        if self._engine is None:
            raise UsageError("Open it first: `async with trialyard.Orchestrator() as yard:`.")
        return self._engine

    async def __aenter__(self) -> Self:
        if self._engine is not None:
            raise UsageError("This Orchestrator is open already.")
        if self._url:
            self._engine = await self._exit.enter_async_context(
                ControlClient(self._url, self.settings)
            )
        else:
            self._engine = Engine(self.settings, store=self._store)
            try:
                if self._spread:
                    self._pool = await self._spread.open(self.planner, self._engine)
            except BaseException:
                await self.__aexit__()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        engine, pool, self._engine, self._pool = self._engine, self._pool, None, None
        async with self._exit:
            for each in (pool, engine) if isinstance(engine, Engine) else ():
                if each:
                    await each.close("The orchestrator was closed.", STOP_GRACE_SECONDS)

    def block(self, work: Callable[[], Awaitable[T]]) -> T:
        """Open this on the background loop for one piece of work, which Ctrl-C stops."""

        async def opened() -> T:
            async with self:
                if self._interrupted:  # while its workers were starting
                    raise UsageError(_INTERRUPTED)
                return await work()

        async def stop() -> None:
            self._interrupted = True
            await asyncio.gather(*(run.stop(_INTERRUPTED) for run in self._runs))

        self._blocking = True
        return background.wait_for(opened(), stop)

    def forked(
        self, request: TrialOptions, parent: str | TrialResult | None, at: int | None
    ) -> TrialOptions:
        found = parent_of(parent, at, lambda: self._store or self.planner.default_store())
        return replace(request, parent=found)

    async def start(self, request: TrialOptions, seed: int, trial_id: str = "") -> Started:
        if not isinstance(trial_id, str | None):
            raise UsageError(f"A trial id is a text, not {trial_id!r:.80}.")
        if isinstance(engine := self.engine, ControlClient):
            return await engine.start(request, seed, trial_id)
        if self._pool:
            return await self._pool.start(request, seed, trial_id)
        plan = self.planner.plan(request)
        if self._blocking and plan.spec.tick_interval == MANUAL and not plan.spec.sources:
            raise UsageError(
                "This trial is manual, and nothing could open its ticks during a call that blocks. "
                "Pass tick_interval=0, or steer it from Orchestrator.start."
            )
        return engine.start(plan, seed, trial_id)

    async def run(
        self,
        request: TrialOptions,
        trials: Trials | None,
        seed: int | None,
        parallel: int | None,
        resume: bool | str,
        retries: int,
    ) -> Run:
        if isinstance(trials, str | Mapping):
            raise UsageError(f"trials is a count or a list of dicts, not {trials!r:.80}.")
        if not isinstance(trials, Iterable):
            terms = RunSpec(request=request, seed=seed, count=trials)
            return await self._scheduled(terms, parallel, resume, retries)
        if resume:
            raise UsageError("Only a run whose `trials` is a count can be resumed.")
        request, first = replace(request, run=new_run_id()), request.seed(seed)
        orders = (_order(request, changes, first + index) for index, changes in enumerate(trials))
        run = Run(self.start, orders, self.settings.limits, self._at_once(parallel), retries)
        self._runs.add(run)
        return run

    async def benchmark(
        self, terms: RunSpec, parallel: int | None, resume: bool | str, retries: int
    ) -> BenchmarkResult:
        run = await self._scheduled(terms, parallel, resume, retries)
        return run.schedule.benchmark(await run.gathered(), run.seconds)

    async def tournament(
        self, terms: RunSpec, parallel: int | None, resume: bool | str, retries: int
    ) -> TournamentResult:
        run = await self._scheduled(terms, parallel, resume, retries)
        return run.schedule.tournament(await run.gathered())

    async def serve(self, port: int, host: str | None, insecure: bool) -> str:
        from trialyard._links.grpc.server import Server
        from trialyard._rpc.services import offer_orchestrator

        if not isinstance(engine := self.engine, Engine):
            raise UsageError(f"This Orchestrator stands for {self._url}, which serves already.")
        if self._spread:
            raise UsageError("An Orchestrator with workers or Ray cannot serve. Open one without.")
        host, insecure = host or self.settings.host, insecure or self.settings.insecure
        server = Server(replace(self.settings, host=host, insecure=insecure))
        offer_orchestrator(engine, self.planner, server)
        await server.start(whole_number(port, "A port"))
        self._exit.push_async_callback(server.stop)
        return server.url

    async def _scheduled(
        self, terms: RunSpec, parallel: int | None, resume: bool | str, retries: int
    ) -> ScheduledRun:
        engine = self.engine
        if resume:
            run_id = resume if isinstance(resume, str) else ""
            schedule = resumed_schedule(terms, self.planner, self._store, run_id)
        else:
            schedule = new_schedule(terms, self.planner, remote=bool(self._url))
        schedule.allow_retries(retries)
        run = ScheduledRun(self.start, schedule, self.settings.limits, self._at_once(parallel))
        self._runs.add(run)
        await schedule.note(engine)
        return run

    def _at_once(self, parallel: int | None) -> int | None:
        return self._pool.parallel if self._pool and parallel is None else parallel


def _order(request: TrialOptions, changes: Mapping[str, Any], seed: int) -> Order:
    if not isinstance(changes, Mapping):
        raise UsageError(f"Each item of trials is a dict of changes, not {changes!r}.")
    for key in changes:
        if key not in _PER_TRIAL:
            raise UsageError(f'A trial has no "{key}" to change. {suggest(str(key), _PER_TRIAL)}')
    rest = {key: value for key, value in changes.items() if key != "seed"}
    seed = request.seed(changes.get("seed", None if request.parent else seed))
    return request.changed(**rest), seed
