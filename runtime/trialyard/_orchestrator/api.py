"""Trials from Python."""

import asyncio
import os
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Iterable,
    Mapping,
    Sequence,
)
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar
from weakref import WeakSet

from trialyard._core.errors import UsageError, suggest
from trialyard._core.pace import MANUAL
from trialyard._orchestrator import background
from trialyard._orchestrator.benchmarks import BenchmarkResult
from trialyard._orchestrator.forks import Parent, parent_of
from trialyard._orchestrator.handle import Trial
from trialyard._orchestrator.plans import Planner, Request
from trialyard._orchestrator.remote import RemoteYard
from trialyard._orchestrator.runs import STOP_GRACE_SECONDS, Order, Run, Started, new_run_id
from trialyard._orchestrator.schedules import ScheduledRun, new_schedule, resumed_schedule
from trialyard._orchestrator.shards import Spread
from trialyard._orchestrator.terms import Entry, Terms, entrants_of
from trialyard._orchestrator.tournaments import TournamentResult
from trialyard._orchestrator.yard import Yard
from trialyard._project import Project
from trialyard._sessions.weights import check_name, counting_number, encode_model
from trialyard._store.results import TrialResult

if TYPE_CHECKING:
    from trialyard._orchestrator.shards.pool import Pool

Code = str | Callable[..., Any]
Trials = int | Iterable[Mapping[str, Any]]
T = TypeVar("T")
R = TypeVar("R", bound=Run)

_PER_TRIAL = ("scenario", "seed", "max_ticks", "settings", "environment", "actors", "args")


class Orchestrator:
    """Runs trials on the current loop, inside `async with`. Leaving stops those still going.

    `project` is a folder or a `cogment.yaml`, by default the nearest upwards. Trials are recorded
    in `store`, by default the project's `.trialyard/trials.db`. With `url`, they run at that
    orchestrator, from its project and into its store. With `workers`, they are spread over so many
    processes. `ray` puts those on a Ray cluster: its address, or True to start one here.

    `start` and `run` take the same changes to a scenario. `settings` maps paths, as in `--set`, to
    values. `environment`, and `actors` by name, are each `"IMPL"`, `"IMPL@ENDPOINT"` or a function.
    A scenario may be an adapter, such as `"gymnasium:CartPole-v1"`; `args` go to its constructor.
    If the environment is a function and no project or scenario is named, none is used: `actors` is
    the whole cast, and observations and actions are any messages or plain values.

    `parent`, a trial's id, result or record, takes the scenario's place: the new trial has its
    parameters and seed, and replays its actions before the tick `at`.
    `tick_interval` is seconds, "manual", or 0 for as fast as possible whatever the scenario says.
    """

    def __init__(
        self,
        project: str | os.PathLike[str] | None = None,
        *,
        store: str | os.PathLike[str] | None = None,
        record: bool = True,
        url: str | None = None,
        workers: int | None = None,
        ray: bool | str | None = None,
    ) -> None:
        if store is not None and (url or not record):
            raise UsageError(
                "A store cannot be named with recording off, or at another orchestrator."
            )
        self._spread = Spread.of(workers, ray, url)
        self._pool: Pool | None = None
        self._planner = Planner(None if url else project)
        self._store = Path(store or self._planner.default_store()) if record and not url else None
        self._url = url
        self._yard: Yard | RemoteYard | None = None
        self._exit = AsyncExitStack()
        self._runs: WeakSet[Run] = WeakSet()
        self._blocking = False
        self._interrupted = False

    async def __aenter__(self) -> Self:
        if self._yard is not None:
            raise UsageError("This Orchestrator is open already.")
        if self._url:
            self._yard = await self._exit.enter_async_context(RemoteYard(self._url))
        else:
            self._yard = Yard(store=self._store)
            try:
                if self._spread:
                    self._pool = await self._spread.open(self._planner, self._yard)
            except BaseException:
                await self.__aexit__()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        yard, self._yard = self._yard, None
        async with self._exit:
            for each in (self._pool, yard) if isinstance(yard, Yard) else ():
                if each:
                    await each.close("The orchestrator was closed.", STOP_GRACE_SECONDS)

    async def start(
        self,
        scenario: str | None = None,
        *,
        seed: int | None = None,
        max_ticks: int | None = None,
        tick_interval: float | str | None = None,
        settings: Mapping[str, Any] | None = None,
        environment: Code | None = None,
        actors: Mapping[str, Code] | None = None,
        args: Mapping[str, Any] | None = None,
        trial_id: str = "",
        parent: str | TrialResult | None = None,
        at: int | None = None,
    ) -> Trial:
        """Start one trial, and return without waiting for it."""
        base = Request(parent=self._parent(parent, at))
        request = _changed(base, scenario, max_ticks, settings, environment, actors, args)
        request = request.paced(tick_interval)
        trial = Trial(await self._start(request, request.seed(seed), trial_id))
        if isinstance(self._yard, Yard):
            await self._yard.stored()
        return trial

    async def run(
        self,
        scenario: str | None = None,
        *,
        trials: Trials | None = None,
        parallel: int | None = None,
        seed: int | None = None,
        max_ticks: int | None = None,
        tick_interval: float | str | None = None,
        settings: Mapping[str, Any] | None = None,
        environment: Code | None = None,
        actors: Mapping[str, Code] | None = None,
        args: Mapping[str, Any] | None = None,
        transitions: bool = False,
        resume: bool | str = False,
        retries: int = 0,
        parent: str | TrialResult | None = None,
        at: int | None = None,
    ) -> AsyncGenerator[TrialResult, None]:
        """Yield results as trials end. Trial i has the seed `seed + i`.

        `trials` is a count, by default 1, or an iterable of dicts that hold each trial's own
        `scenario`, `seed`, `max_ticks`, `settings`, `environment` or `actors`. It is read only as
        trials start.

        `resume=True` continues the store's latest run that agrees with the other arguments, and
        `resume=ID` that run. The results that it had come first.

        `retries` is how often a trial that fails with the kind "connection" is played again, with
        the same seed. Only its last attempt is yielded.

        `result.transitions(actor)` reads the store. With `transitions=True` each result holds its
        own ticks instead, which is faster and works with recording off.
        """
        base = Request(keep_ticks=transitions, parent=self._parent(parent, at))
        request = _changed(base, scenario, max_ticks, settings, environment, actors, args)
        request = request.paced(tick_interval)
        run = await self._run(request, trials, seed, parallel, resume, retries)
        async with aclosing(run.results()) as results:
            async for _, result in results:
                yield result

    async def benchmark(
        self,
        tag: str,
        *,
        trials: int | None = None,
        parallel: int | None = None,
        seed: int | None = None,
        max_ticks: int | None = None,
        settings: Mapping[str, Any] | None = None,
        environment: Code | None = None,
        actors: Mapping[str, Code] | None = None,
        resume: bool | str = False,
        retries: int = 0,
    ) -> BenchmarkResult:
        """Run `trials` of every scenario with the tag, on common seeds, and score each actor."""
        if not isinstance(tag, str):
            raise UsageError(f"A tag is a name, not {tag!r}.")
        request = _changed(Request(), None, max_ticks, settings, environment, actors)
        terms = Terms(kind="benchmark", request=request, seed=seed, count=trials, tag=tag)
        run = await self._scheduled(terms, parallel, resume, retries)
        return run.schedule.benchmark(await run.gathered(), run.seconds)

    async def tournament(
        self,
        scenario: str | None = None,
        *,
        entrants: Iterable[Entry] = (),
        games: int | None = None,
        seats: Sequence[str] = (),
        parallel: int | None = None,
        seed: int | None = None,
        max_ticks: int | None = None,
        settings: Mapping[str, Any] | None = None,
        environment: Code | None = None,
        actors: Mapping[str, Code] | None = None,
        args: Mapping[str, Any] | None = None,
        resume: bool | str = False,
        retries: int = 0,
    ) -> TournamentResult:
        """Play `games`, by default 10, for each pairing in each seat order, on common seeds.

        An entrant is an `Entrant`, `"[LABEL=]IMPL[@ENDPOINT]"` or a function. They contest the two
        `seats`, by default the first two of one class. With `resume`, new ones join the league.
        """
        terms = Terms(
            kind="tournament",
            request=_changed(Request(), scenario, max_ticks, settings, environment, actors, args),
            seed=seed,
            count=games,
            entrants=entrants_of(entrants),
            seats=(seats,) if isinstance(seats, str) else tuple(seats),
        )
        run = await self._scheduled(terms, parallel, resume, retries)
        return run.schedule.tournament(await run.gathered())

    async def publish(self, name: str, data: Any) -> int:
        """Keep a new version of a model for `session.fetch`, and return its number, from 1.

        `data` is bytes, or any plain value such as a dict of arrays. It is copied.
        """
        check_name(name)
        return await self._open_yard().models.publish(name, encode_model(data))

    async def prune(self, name: str, *, keep: int) -> int:
        """Delete for good all but the latest `keep` versions of a model. Returns how many."""
        check_name(name)
        return await self._open_yard().models.prune(name, counting_number(keep, "keep"))

    async def serve(self, port: int = 0, *, host: str | None = None, insecure: bool = False) -> str:
        """Let controllers and client actors in, as `trialyard orchestrator` does. Gives the URL."""
        from trialyard._links.server import Server
        from trialyard._orchestrator.serving import offer_orchestrator

        if not isinstance(yard := self._open_yard(), Yard):
            raise UsageError(f"This Orchestrator stands for {self._url}, which serves already.")
        if self._spread:
            raise UsageError("An Orchestrator with workers or Ray cannot serve. Open one without.")
        server = Server(host, insecure=insecure)
        offer_orchestrator(yard, self._planner, server)
        await server.start(port)
        self._exit.push_async_callback(server.stop)
        return server.url

    async def _run(
        self,
        request: Request,
        trials: Trials | None,
        seed: int | None,
        parallel: int | None,
        resume: bool | str,
        retries: int,
    ) -> Run:
        if not isinstance(trials, Iterable):
            terms = Terms(request=request, seed=seed, count=trials)
            return await self._scheduled(terms, parallel, resume, retries)
        if resume:
            raise UsageError("Only a run whose `trials` is a count can be resumed.")
        request, first = replace(request, run=new_run_id()), request.seed(seed)
        orders = (_order(request, changes, first + index) for index, changes in enumerate(trials))
        return self._tracked(Run(self._start, orders, self._at_once(parallel), retries))

    async def _scheduled(
        self, terms: Terms, parallel: int | None, resume: bool | str, retries: int
    ) -> ScheduledRun:
        yard = self._open_yard()
        if resume:
            run_id = resume if isinstance(resume, str) else ""
            schedule = resumed_schedule(terms, self._planner, self._store, run_id)
        else:
            schedule = new_schedule(terms, self._planner, remote=bool(self._url))
        schedule.allow_retries(retries)
        run = self._tracked(ScheduledRun(self._start, schedule, self._at_once(parallel)))
        await schedule.note(yard)
        return run

    def _parent(self, trial: str | TrialResult | None, at: int | None) -> Parent | None:
        return parent_of(trial, at, lambda: self._store or self._planner.default_store())

    def _at_once(self, parallel: int | None) -> int | None:
        return self._pool.parallel if self._pool and parallel is None else parallel

    def _tracked(self, run: R) -> R:
        self._runs.add(run)
        return run

    def _block(self, work: Callable[[], Awaitable[T]]) -> T:
        """Open this on the background loop for one piece of work, which Ctrl-C stops."""

        async def opened() -> T:
            async with self:
                if self._interrupted:  # while its workers were starting
                    raise UsageError("The run was interrupted.")
                return await work()

        async def stop() -> None:
            self._interrupted = True
            await asyncio.gather(*(run.stop("The run was interrupted.") for run in self._runs))

        self._blocking = True
        return background.wait_for(opened(), stop)

    async def _start(self, request: Request, seed: int, trial_id: str = "") -> Started:
        if isinstance(yard := self._open_yard(), RemoteYard):
            return await yard.start(request, seed, trial_id)
        if self._pool:
            return await self._pool.start(request, seed, trial_id)
        plan = self._planner.plan(request)
        if self._blocking and plan.spec.tick_interval == MANUAL and not plan.spec.sources:
            raise UsageError(
                "This trial is manual, and nothing could open its ticks during a call that blocks. "
                "Pass tick_interval=0, or steer it from Orchestrator.start."
            )
        return yard.start(plan, seed, trial_id)

    def _open_yard(self) -> Yard | RemoteYard:
        if self._yard is None:
            raise UsageError("Open it first: `async with trialyard.Orchestrator() as yard:`.")
        return self._yard


def run(
    scenario: str | None = None,
    *,
    trials: Trials | None = None,
    parallel: int | None = None,
    seed: int | None = None,
    max_ticks: int | None = None,
    tick_interval: float | str | None = None,
    settings: Mapping[str, Any] | None = None,
    environment: Code | None = None,
    actors: Mapping[str, Code] | None = None,
    args: Mapping[str, Any] | None = None,
    project: str | os.PathLike[str] | None = None,
    store: str | os.PathLike[str] | None = None,
    record: bool = True,
    transitions: bool = False,
    orchestrator: str | None = None,
    workers: int | None = None,
    ray: bool | str | None = None,
    resume: bool | str = False,
    retries: int = 0,
    parent: str | TrialResult | None = None,
    at: int | None = None,
) -> list[TrialResult]:
    """Block until the trials have ended, and return their results in the order of starting.

    The arguments are those of `Orchestrator` and its `run`. Implementations run on a background
    thread, so this works inside a running loop too, such as a notebook's.
    """
    yard = Orchestrator(
        project, store=store, record=record, url=orchestrator, workers=workers, ray=ray
    )
    base = Request(keep_ticks=transitions, parent=yard._parent(parent, at))
    request = _changed(base, scenario, max_ticks, settings, environment, actors, args)
    request = request.paced(tick_interval)

    async def play() -> list[TrialResult]:
        batch = await yard._run(request, trials, seed, parallel, resume, retries)
        return list((await batch.gathered()).values())

    return yard._block(play)


def load_project(project: str | os.PathLike[str] | None = None) -> None:
    """Check a project, by default the nearest upwards, and make its `_pb2` modules importable.

    Running trials does this too; call it only to import those modules first.
    """
    Project.load(project)


def _changed(
    base: Request,
    scenario: str | None = None,
    max_ticks: int | None = None,
    settings: Mapping[str, Any] | None = None,
    environment: Code | None = None,
    actors: Mapping[str, Code] | None = None,
    args: Mapping[str, Any] | None = None,
) -> Request:
    if scenario is not None and not isinstance(scenario, str):
        raise UsageError("A scenario is a name. Pass functions as environment= and actors=.")
    for name, given in (("settings", settings), ("actors", actors), ("args", args)):
        if given is not None and not isinstance(given, Mapping):
            raise UsageError(f"{name} is a dict keyed by name, not a {type(given).__name__}.")
    return replace(
        base,
        scenario=scenario or base.scenario,
        max_ticks=base.max_ticks if max_ticks is None else max_ticks,
        settings=(*base.settings, *(settings or {}).items()),
        args=(*base.args, *(args or {}).items()),
        environment=environment or base.environment,
        actors={**base.actors, **(actors or {})},
    )


def _order(request: Request, changes: Mapping[str, Any], seed: int) -> Order:
    if not isinstance(changes, Mapping):
        raise UsageError(f"Each item of trials is a dict of changes, not {changes!r}.")
    for key in changes:
        if key not in _PER_TRIAL:
            raise UsageError(f'A trial has no "{key}" to change. {suggest(key, _PER_TRIAL)}')
    rest = {key: value for key, value in changes.items() if key != "seed"}
    seed = request.seed(changes.get("seed", None if request.parent else seed))
    return _changed(request, **rest), seed
