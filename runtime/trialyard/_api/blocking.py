"""Runs, benchmarks and tournaments as blocking calls."""

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from trialyard._base import background
from trialyard._base.errors import UsageError
from trialyard._eval.benchmarks import BenchmarkResult, play_benchmark
from trialyard._eval.entrants import Entry
from trialyard._eval.tournaments import TournamentResult, TournamentSpec, play_tournament
from trialyard._run.options import Code, Keywords, arguments
from trialyard._run.run_spec import RunSpec, Trials
from trialyard._run.runner import Runner
from trialyard._run.tasks.task_list import Tasks
from trialyard._store.results import TrialResult

T = TypeVar("T")

_INTERRUPTED = "The run was interrupted."


def run(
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
    project: str | os.PathLike[str] | None = None,
    store: str | os.PathLike[str] | None = None,
    record: bool = True,
    transitions: bool = False,
    orchestrator: str | None = None,
    workers: int | None = None,
    ray: bool | str | None = None,
    resume: bool | str = False,
    retry_failed: bool = False,
    retries: int = 0,
    max_cost: float | None = None,
    parent: str | TrialResult | None = None,
    at: int | None = None,
) -> list[TrialResult]:
    """Block until the trials have ended, and return their results in the order of starting.

    The arguments are those of `Orchestrator` and its `run`. Implementations run on a background
    thread, so this works inside a running loop too, such as a notebook's.
    """
    return _block(_play_run, RunSpec, arguments(locals()))


def benchmark(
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
    project: str | os.PathLike[str] | None = None,
    store: str | os.PathLike[str] | None = None,
    record: bool = True,
    orchestrator: str | None = None,
    workers: int | None = None,
    ray: bool | str | None = None,
) -> BenchmarkResult:
    """Run `trials` of every scenario with the tag, on common seeds, and score each actor.

    It blocks as `run` does. The arguments are those of `Orchestrator` and its `benchmark`.
    """
    return _block(play_benchmark, RunSpec, arguments(locals()))


def tournament(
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
    project: str | os.PathLike[str] | None = None,
    store: str | os.PathLike[str] | None = None,
    record: bool = True,
    orchestrator: str | None = None,
    workers: int | None = None,
    ray: bool | str | None = None,
) -> TournamentResult:
    """Play every pairing of the entrants in both seat orders, and rank them.

    It blocks as `run` does. The arguments are those of `Orchestrator` and its `tournament`.
    """
    return _block(play_tournament, TournamentSpec, arguments(locals()))


async def _play_run(runner: Runner, spec: RunSpec) -> list[TrialResult]:
    run = await runner.run(runner.schedule(spec))
    return list((await run.gathered()).values())


def _block(
    play: Callable[[Runner, RunSpec], Awaitable[T]], kind: type[RunSpec], keywords: Keywords
) -> T:
    """Open a runner on the background loop for one run, which Ctrl-C stops."""
    keywords["url"] = keywords.pop("orchestrator")
    runner = Runner.take(keywords)
    runner.steerable = False
    spec, interrupted = kind.take(keywords, runner.find_store), False

    async def work() -> T:
        async with runner:
            if interrupted:  # while its workers were starting
                raise UsageError(_INTERRUPTED)
            return await play(runner, spec)

    async def stop() -> None:
        nonlocal interrupted
        interrupted = True
        await runner.stop_runs(_INTERRUPTED)

    return background.wait_for(work(), stop)
