"""Benchmarks and tournaments as blocking calls."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from trialyard._orchestrator.api import Code, Orchestrator
from trialyard._orchestrator.benchmarks import BenchmarkResult
from trialyard._orchestrator.terms import Entry
from trialyard._orchestrator.tournaments import TournamentResult


def benchmark(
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
    yard = Orchestrator(
        project, store=store, record=record, url=orchestrator, workers=workers, ray=ray
    )
    return yard._block(
        lambda: yard.benchmark(
            tag,
            trials=trials,
            parallel=parallel,
            seed=seed,
            max_ticks=max_ticks,
            settings=settings,
            environment=environment,
            actors=actors,
            resume=resume,
            retries=retries,
        )
    )


def tournament(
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
    yard = Orchestrator(
        project, store=store, record=record, url=orchestrator, workers=workers, ray=ray
    )
    return yard._block(
        lambda: yard.tournament(
            scenario,
            entrants=entrants,
            games=games,
            seats=seats,
            parallel=parallel,
            seed=seed,
            max_ticks=max_ticks,
            settings=settings,
            environment=environment,
            actors=actors,
            resume=resume,
            retries=retries,
        )
    )
