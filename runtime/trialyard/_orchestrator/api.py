"""Trials from Python."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from trialyard._core.errors import UsageError, suggest
from trialyard._core.seeds import checked_seed
from trialyard._orchestrator import background
from trialyard._orchestrator.plans import Planner, Request
from trialyard._orchestrator.remote import RemoteYard
from trialyard._orchestrator.runs import STOP_GRACE_SECONDS, Order, Run, Started, new_run_id, orders
from trialyard._orchestrator.yard import Yard
from trialyard._project import Project
from trialyard._store.results import TrialResult

Code = str | Callable[..., Any]
Trials = int | Iterable[Mapping[str, Any]]

_PER_TRIAL = ("scenario", "seed", "max_ticks", "settings", "environment", "actors")


class Trial:
    """A trial under way. Awaiting it gives its `TrialResult`."""

    def __init__(self, started: Started) -> None:
        self.id = started.id
        self.seed = started.seed
        self._started = started

    def __await__(self) -> Generator[Any, None, TrialResult]:
        return asyncio.shield(self._started.ended).__await__()

    def stop(self, *, hard: bool = False) -> None:
        """End it after the next set of actions, or with `hard` at once."""
        self._started.stop("The trial's owner stopped it.", hard=hard)


class Orchestrator:
    """Runs trials on the current loop, inside `async with`. Leaving stops those still going.

    `project` is a folder or a `cogment.yaml`, by default the nearest upwards. Trials are recorded
    in `store`, by default the project's `.trialyard/trials.db`. With `url`, they run at that
    orchestrator, from its project and into its store.

    `start` and `run` take the same changes to a scenario. `settings` maps paths, as in `--set`, to
    values. `environment`, and `actors` by name, are each `"IMPL"`, `"IMPL@ENDPOINT"` or a function.
    If the environment is a function and no project or scenario is named, none is used: `actors` is
    the whole cast, and observations and actions are any messages or plain values.
    """

    def __init__(
        self,
        project: str | os.PathLike[str] | None = None,
        *,
        store: str | os.PathLike[str] | None = None,
        record: bool = True,
        url: str | None = None,
    ) -> None:
        if store is not None and (url or not record):
            raise UsageError(
                "A store cannot be named with recording off, or at another orchestrator."
            )
        self._planner = Planner(None if url else project)
        self._store = Path(store or self._planner.default_store()) if record and not url else None
        self._url = url
        self._yard: Yard | RemoteYard | None = None
        self._exit = AsyncExitStack()

    async def __aenter__(self) -> Self:
        if self._yard is not None:
            raise UsageError("This Orchestrator is open already.")
        if self._url:
            self._yard = await self._exit.enter_async_context(RemoteYard(self._url))
        else:
            self._yard = Yard(store=self._store)
        return self

    async def __aexit__(self, *_: object) -> None:
        yard, self._yard = self._yard, None
        async with self._exit:
            if isinstance(yard, Yard):
                await yard.close("The orchestrator was closed.", STOP_GRACE_SECONDS)

    async def start(
        self,
        scenario: str | None = None,
        *,
        seed: int | None = None,
        max_ticks: int | None = None,
        settings: Mapping[str, Any] | None = None,
        environment: Code | None = None,
        actors: Mapping[str, Code] | None = None,
        trial_id: str = "",
    ) -> Trial:
        """Start one trial, and return without waiting for it."""
        request = _changed(Request(), scenario, max_ticks, settings, environment, actors)
        trial = Trial(await self._start(request, checked_seed(seed), trial_id))
        if isinstance(self._yard, Yard):
            await self._yard.stored()
        return trial

    async def run(
        self,
        scenario: str | None = None,
        *,
        trials: Trials = 1,
        parallel: int | None = None,
        seed: int | None = None,
        max_ticks: int | None = None,
        settings: Mapping[str, Any] | None = None,
        environment: Code | None = None,
        actors: Mapping[str, Code] | None = None,
        transitions: bool = False,
    ) -> AsyncGenerator[TrialResult, None]:
        """Yield results as trials end. Trial i has the seed `seed + i`.

        `trials` is a count, or an iterable of dicts that hold each trial's own `scenario`, `seed`,
        `max_ticks`, `settings`, `environment` or `actors`. It is read only as trials start.

        `result.transitions(actor)` reads the store. With `transitions=True` each result holds its
        own ticks instead, which is faster and works with recording off.
        """
        base = Request(run=new_run_id(), keep_ticks=transitions)
        request = _changed(base, scenario, max_ticks, settings, environment, actors)
        run = Run(self._start, _orders(request, trials, seed), parallel)
        async with aclosing(run.results()) as results:
            async for _, result in results:
                yield result

    async def serve(self, port: int = 0, *, host: str | None = None, insecure: bool = False) -> str:
        """Let controllers and client actors in, as `trialyard orchestrator` does. Gives the URL."""
        from trialyard._links.server import Server
        from trialyard._orchestrator.serving import offer_orchestrator

        if not isinstance(yard := self._open_yard(), Yard):
            raise UsageError(f"This Orchestrator stands for {self._url}, which serves already.")
        server = Server(host, insecure=insecure)
        offer_orchestrator(yard, self._planner, server)
        await server.start(port)
        self._exit.push_async_callback(server.stop)
        return server.url

    async def _start(self, request: Request, seed: int, trial_id: str = "") -> Started:
        if isinstance(yard := self._open_yard(), RemoteYard):
            return await yard.start(request, seed, trial_id)
        return yard.start(self._planner.plan(request), seed, trial_id)

    def _open_yard(self) -> Yard | RemoteYard:
        if self._yard is None:
            raise UsageError("Open it first: `async with trialyard.Orchestrator() as yard:`.")
        return self._yard


def run(
    scenario: str | None = None,
    *,
    trials: Trials = 1,
    parallel: int | None = None,
    seed: int | None = None,
    max_ticks: int | None = None,
    settings: Mapping[str, Any] | None = None,
    environment: Code | None = None,
    actors: Mapping[str, Code] | None = None,
    project: str | os.PathLike[str] | None = None,
    store: str | os.PathLike[str] | None = None,
    record: bool = True,
    transitions: bool = False,
    orchestrator: str | None = None,
) -> list[TrialResult]:
    """Block until the trials have ended, and return their results in the order of starting.

    The arguments are those of `Orchestrator` and its `run`. Implementations run on a background
    thread, so this works inside a running loop too, such as a notebook's.
    """
    base = Request(run=new_run_id(), keep_ticks=transitions)
    request = _changed(base, scenario, max_ticks, settings, environment, actors)
    yard = Orchestrator(project, store=store, record=record, url=orchestrator)
    batch = Run(yard._start, _orders(request, trials, seed), parallel)

    async def play() -> list[TrialResult]:
        async with yard:
            results = {index: result async for index, result in batch.results()}
        return [results[index] for index in sorted(results)]

    playing = background.submit(play())
    try:
        return playing.result()
    except KeyboardInterrupt:
        background.submit(batch.stop("The run was interrupted."))
        playing.exception()
        raise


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
) -> Request:
    if scenario is not None and not isinstance(scenario, str):
        raise UsageError("A scenario is a name. Pass functions as environment= and actors=.")
    for name, given in (("settings", settings), ("actors", actors)):
        if given is not None and not isinstance(given, Mapping):
            raise UsageError(f"{name} is a dict keyed by name, not a {type(given).__name__}.")
    return replace(
        base,
        scenario=scenario or base.scenario,
        max_ticks=base.max_ticks if max_ticks is None else max_ticks,
        settings=(*base.settings, *(settings or {}).items()),
        environment=environment or base.environment,
        actors={**base.actors, **(actors or {})},
    )


def _orders(request: Request, trials: Trials, seed: int | None) -> Iterator[Order]:
    if not isinstance(trials, Iterable):
        return orders(request, trials, seed)
    first = checked_seed(seed)
    return (_order(request, changes, first + index) for index, changes in enumerate(trials))


def _order(request: Request, changes: Mapping[str, Any], seed: int) -> Order:
    if not isinstance(changes, Mapping):
        raise UsageError(f"Each item of trials is a dict of changes, not {changes!r}.")
    for key in changes:
        if key not in _PER_TRIAL:
            raise UsageError(f'A trial has no "{key}" to change. {suggest(key, _PER_TRIAL)}')
    rest = {key: value for key, value in changes.items() if key != "seed"}
    return _changed(request, **rest), checked_seed(changes.get("seed", seed))
