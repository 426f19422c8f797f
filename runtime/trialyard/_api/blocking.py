"""Runs, benchmarks and tournaments as blocking calls."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from trialyard._eval.benchmarks import BenchmarkResult
from trialyard._eval.tournaments import TournamentResult
from trialyard._run.planner import Code, TrialOptions
from trialyard._run.run_spec import Entry, RunSpec
from trialyard._run.runner import Runner, Trials
from trialyard._store.results import TrialResult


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
    runner = Runner(project, store, record, orchestrator, workers, ray)
    request = TrialOptions(keep_ticks=transitions).changed(
        scenario, max_ticks, settings, environment, actors, args, tick_interval
    )
    request = runner.forked(request, parent, at)

    async def play() -> list[TrialResult]:
        batch = await runner.run(request, trials, seed, parallel, resume, retries)
        return list((await batch.gathered()).values())

    return runner.block(play)


def benchmark(
    tag: str,
    *,
    trials: int | None = None,
    parallel: int | None = None,
    seed: int | None = None,
    max_ticks: int | None = None,
    tick_interval: float | str | None = None,
    settings: Mapping[str, Any] | None = None,
    environment: Code | None = None,
    actors: Mapping[str, Code] | None = None,
    args: Mapping[str, Any] | None = None,
    resume: bool | str = False,
    retries: int = 0,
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
    runner = Runner(project, store, record, orchestrator, workers, ray)
    request = TrialOptions().changed(
        None, max_ticks, settings, environment, actors, args, tick_interval
    )
    terms = RunSpec.of_benchmark(request, seed, trials, tag)
    return runner.block(lambda: runner.benchmark(terms, parallel, resume, retries))


def tournament(
    scenario: str | None = None,
    *,
    entrants: Iterable[Entry] = (),
    games: int | None = None,
    seats: Sequence[str] = (),
    parallel: int | None = None,
    seed: int | None = None,
    max_ticks: int | None = None,
    tick_interval: float | str | None = None,
    settings: Mapping[str, Any] | None = None,
    environment: Code | None = None,
    actors: Mapping[str, Code] | None = None,
    args: Mapping[str, Any] | None = None,
    resume: bool | str = False,
    retries: int = 0,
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
    runner = Runner(project, store, record, orchestrator, workers, ray)
    request = TrialOptions().changed(
        scenario, max_ticks, settings, environment, actors, args, tick_interval
    )
    terms = RunSpec.of_tournament(request, seed, games, entrants, seats)
    return runner.block(lambda: runner.tournament(terms, parallel, resume, retries))
