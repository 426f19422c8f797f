"""`Orchestrator`: trials from async Python code. `blocking` serves other code."""

import os
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any, Self

from trialyard._engine.handle import Trial
from trialyard._engine.vector.rollout import Rollout
from trialyard._eval.benchmarks import BenchmarkResult, play_benchmark
from trialyard._eval.entrants import Entry
from trialyard._eval.tournaments import TournamentResult, TournamentSpec, play_tournament
from trialyard._project import Project
from trialyard._run.options import Code, TrialOptions, arguments
from trialyard._run.run_spec import RunSpec, Trials
from trialyard._run.runner import Runner
from trialyard._run.tasks.task_list import Tasks
from trialyard._sessions.weights import check_name, version_number
from trialyard._store.results import TrialResult


class Orchestrator:
    """Runs trials on the current loop, inside `async with`. Leaving stops those still going.

    `project` is a folder or a `cogment.yaml`, by default the nearest upwards. Trials are recorded
    in `store`, by default the project's `.trialyard/trials.db`. With `url`, they run at that
    orchestrator, from its project and into its store. With `workers`, they are spread over so many
    processes. `ray` puts those on a Ray cluster: its address, or True to start one here. With
    `record=False`, a `store` is opened for its weights only.

    Its methods take the same changes to a scenario. `settings` maps paths, as in `--set`, to
    values. `environment`, and `actors` by name, are each `"IMPL"`, `"IMPL@ENDPOINT"` or a function.
    A scenario may be an adapter, such as `"gymnasium:CartPole-v1"`; `args` go to its constructor.
    `environment` may also be a class or factory of a Gymnasium, PettingZoo or OpenEnv environment,
    which is called with `args`, and needs no project or scenario.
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
        self._runner = Runner.take(arguments(locals()))

    async def __aenter__(self) -> Self:
        await self._runner.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.__aexit__()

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
        coaches: Mapping[str, Code] | None = None,
        args: Mapping[str, Any] | None = None,
        trial_id: str = "",
        parent: str | TrialResult | None = None,
        at: int | None = None,
    ) -> Trial:
        """Start one trial, and return without waiting for it."""
        keywords = arguments(locals())
        options = TrialOptions.take(keywords, self._runner.find_store)
        return await self._runner.start(options, **keywords)

    async def run(
        self,
        scenario: str | None = None,
        *,
        trials: Trials | None = None,
        tasks: Tasks | None = None,
        samples: int | None = None,
        vary: Mapping[str, Iterable[Any]] | None = None,
        parallel: int | None = None,
        vector: int | None = None,
        seed: int | None = None,
        max_ticks: int | None = None,
        tick_interval: float | str | None = None,
        settings: Mapping[str, Any] | None = None,
        environment: Code | None = None,
        actors: Mapping[str, Code] | None = None,
        coaches: Mapping[str, Code] | None = None,
        args: Mapping[str, Any] | None = None,
        transitions: bool = False,
        resume: bool | str = False,
        retry_failed: bool = False,
        retries: int = 0,
        max_cost: float | None = None,
        parent: str | TrialResult | None = None,
        at: int | None = None,
    ) -> AsyncGenerator[TrialResult, None]:
        """Yield results as trials end. Trial i has the seed `seed + i`.

        `trials` is a count, by default 1, or an iterable of dicts that hold each trial's own
        `scenario`, or any of the keywords from `seed` to `args`. It is read only as trials start.

        `tasks` is a file or an iterable of dicts. Each goes over the environment's config, and
        `trials` then takes the first so many. Each task, or else each seed, is played `samples`
        times by every combination of the values that `vary` lists for the paths of `settings`.

        To leave early, loop inside `async with contextlib.aclosing(yard.run(...))`. That stops the
        trials under way, and waits until they are recorded.

        `resume=True` continues the store's latest run that agrees with the other arguments, and
        `resume=ID` that run. The results that it had come first. With `retry_failed`, its failed
        and unscored trials are played again too.

        `vector` plays so many trials in lockstep, with one call of each participant for a tick of
        them all. It takes a vector class or a hosted environment, and policies that take arrays.

        `retries` is how often a trial that fails with the kind "connection" is played again, with
        the same seed. Only its last attempt is yielded.

        No trial starts once the run's language models have cost `max_cost`, before a resume too.

        `result.transitions(actor)` reads the store. With `transitions=True` each result holds its
        own ticks instead, which is faster and works with recording off.
        """
        spec = RunSpec.take(arguments(locals()), self._runner.find_store)
        run = await self._runner.run(self._runner.schedule(spec))
        async with aclosing(run.results()) as results:
            async for _, result in results:
                yield result

    async def benchmark(
        self,
        tag: str,
        *,
        trials: int | None = None,
        parallel: int | None = None,
        vector: int | None = None,
        seed: int | None = None,
        max_ticks: int | None = None,
        tick_interval: float | str | None = None,
        settings: Mapping[str, Any] | None = None,
        environment: Code | None = None,
        actors: Mapping[str, Code] | None = None,
        coaches: Mapping[str, Code] | None = None,
        args: Mapping[str, Any] | None = None,
        resume: bool | str = False,
        retry_failed: bool = False,
        retries: int = 0,
        max_cost: float | None = None,
    ) -> BenchmarkResult:
        """Run `trials` of every scenario with the tag, on common seeds, and score each actor."""
        spec = RunSpec.take(arguments(locals()), self._runner.find_store)
        return await play_benchmark(self._runner, spec)

    async def tournament(
        self,
        scenario: str | None = None,
        *,
        entrants: Iterable[Entry] = (),
        games: int | None = None,
        seats: Sequence[str] = (),
        parallel: int | None = None,
        vector: int | None = None,
        seed: int | None = None,
        max_ticks: int | None = None,
        tick_interval: float | str | None = None,
        settings: Mapping[str, Any] | None = None,
        environment: Code | None = None,
        actors: Mapping[str, Code] | None = None,
        coaches: Mapping[str, Code] | None = None,
        args: Mapping[str, Any] | None = None,
        resume: bool | str = False,
        retry_failed: bool = False,
        retries: int = 0,
        max_cost: float | None = None,
    ) -> TournamentResult:
        """Play `games`, by default 10, for each pairing in each seat order, on common seeds.

        An entrant is an `Entrant`, `"[LABEL=]IMPL[@ENDPOINT]"` or a function. They contest the two
        `seats`, by default the first two of one class. With `resume`, new ones join the league.
        """
        spec = TournamentSpec.take(arguments(locals()), self._runner.find_store)
        return await play_tournament(self._runner, spec)

    def rollouts(
        self,
        scenario: str | None = None,
        *,
        vector: int,
        ticks: int,
        seed: int | None = None,
        max_ticks: int | None = None,
        settings: Mapping[str, Any] | None = None,
        environment: Code | None = None,
        actors: Mapping[str, Code] | None = None,
        coaches: Mapping[str, Code] | None = None,
        args: Mapping[str, Any] | None = None,
    ) -> AsyncGenerator[Rollout, None]:
        """Yield `ticks` ticks of `vector` trials at a time, as arrays, until it is closed.

        Trials go on from one rollout to the next, and trial i has the seed `seed + i`. A rollout
        plays only when it is asked for, so it has the latest weights.
        """
        keywords = arguments(locals())
        return self._runner.rollouts(TrialOptions.take(keywords), **keywords)

    async def publish(self, name: str, data: Any) -> int:
        """Keep a new version of a model for `session.fetch`, and return its number, from 1.

        `data` is bytes, or any plain value such as a dict of arrays. It is copied.
        """
        return await self._runner.publish(name, data)

    async def prune(self, name: str, *, keep: int) -> int:
        """Delete for good all but the latest `keep` versions of a model. Returns how many."""
        check_name(name)
        return await self._runner.weights.prune(name, version_number(keep, "keep"))

    async def serve(self, port: int = 0, *, host: str | None = None, insecure: bool = False) -> str:
        """Let controllers and client actors in, as `trialyard orchestrator` does. Gives the URL."""
        from trialyard._rpc.services import serve

        settings = self._runner.settings
        host, insecure = host or settings.host, insecure or settings.insecure
        return await serve(self._runner, port, replace(settings, host=host, insecure=insecure))


def load_project(project: str | os.PathLike[str] | None = None) -> None:
    """Check a project, by default the nearest upwards, and make its `_pb2` modules importable.

    Running trials does this too; call it only to import those modules first.
    """
    Project.load(project)
