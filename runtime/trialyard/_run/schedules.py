"""Every trial of a run, a benchmark or a tournament, and which of them are still to be played."""

import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from pathlib import Path

from trialyard._base.errors import UsageError
from trialyard._base.limits import Limits
from trialyard._engine.engine import Engine
from trialyard._eval.benchmarks import BenchmarkResult, benchmark_result, tagged
from trialyard._eval.tournaments import (
    DEFAULT_GAMES,
    TournamentResult,
    contested_seats,
    pairings,
    tournament_result,
)
from trialyard._run import resuming
from trialyard._run.planner import Planner, TrialOptions
from trialyard._run.run_spec import Details, RunKind, RunSpec
from trialyard._run.runs import (
    Order,
    Run,
    Starter,
    lost_connection,
    new_run_id,
    seeds,
    whole_number,
)
from trialyard._store.reader import Store, TrialRecord
from trialyard._store.results import TrialResult

Results = dict[int, TrialResult]
"""By their place in the schedule."""


@dataclass(slots=True, kw_only=True)
class Schedule:
    """Each part plays each seed. Seed by seed, so that an unfinished one is still balanced."""

    id: str
    terms: RunSpec
    """With nothing left open."""
    parts: Sequence[TrialOptions]
    seeds: range
    details: Details
    kept: dict[int, TrialRecord] = field(default_factory=dict)
    """What was played before it was resumed."""
    retries: int = 0

    def allow_retries(self, retries: int) -> None:
        """They apply to the kept trials too."""
        self.retries = whole_number(retries, "retries")
        if retries:
            self.kept = {at: each for at, each in self.kept.items() if not lost_connection(each)}

    @property
    def total(self) -> int:
        return len(self.parts) * len(self.seeds)

    def order(self, place: int) -> Order:
        turn, part = divmod(place, len(self.parts))
        return self.parts[part], self.seeds[0 if self.terms.request.parent else turn]

    async def note(self, engine: object) -> None:
        """Keep the terms in the engine's store, if it has one, so that this can be resumed."""
        if isinstance(engine, Engine) and engine.recorder and not self.terms.request.parent:
            await engine.recorder.note_run(self.id, self.terms.kind, self.details)

    def benchmark(self, results: Results, seconds: float) -> BenchmarkResult:
        scenarios = [part.label or "" for part in self.parts]
        trials = [results[place] for place in sorted(results)]
        tag = self.terms.tag or ""
        return benchmark_result(self.id, tag, self.seeds.start, scenarios, trials, seconds)

    def tournament(self, results: Results) -> TournamentResult:
        games = [(self.order(place)[0].label, results[place]) for place in sorted(results)]
        return tournament_result(self.id, self.details, games)


class ScheduledRun(Run):
    """Yields the trials that were kept, then plays the others."""

    def __init__(
        self, start: Starter, schedule: Schedule, limits: Limits, parallel: int | None = None
    ) -> None:
        self.schedule = schedule
        self._places: dict[int, int] = {}
        self._seconds_before = resuming.busy_seconds(schedule.kept.values())
        super().__init__(start, self._missing(), limits, parallel, schedule.retries)

    @property
    def seconds(self) -> float:
        return self._seconds_before + super().seconds

    async def results(self) -> AsyncGenerator[tuple[int, TrialResult], None]:
        for kept in self.schedule.kept.items():
            yield kept
        async with aclosing(super().results()) as results:
            async for index, result in results:
                yield self._places.pop(index), result

    def _missing(self) -> Iterator[Order]:
        schedule = self.schedule
        places = (place for place in range(schedule.total) if place not in schedule.kept)
        for index, place in enumerate(places):
            self._places[index] = place
            yield schedule.order(place)


def new_schedule(terms: RunSpec, planner: Planner, *, remote: bool = False) -> Schedule:
    """Raises `UsageError` before anything is played. A `remote` orchestrator checks the parts."""
    return _schedule(new_run_id(), terms, planner, remote)


def resumed_schedule(
    asked: RunSpec, planner: Planner, path: Path | None, run: str = "", also: Sequence[RunKind] = ()
) -> Schedule:
    """Continue the run with this id or prefix, or the latest match of this kind or of `also`."""
    if asked.request.parent:
        raise UsageError("A run of forks cannot be resumed. Fork the trial again.")
    if path is None:
        raise UsageError(
            "Resuming needs the store that the run is in, so it cannot go with recording off or "
            "with another orchestrator."
        )
    if not path.exists():
        raise UsageError(f"There is nothing to resume: there is no store at {path}.")
    with Store(path) as store:
        stored = resuming.run_to_resume(store, asked, [asked.kind, *also], run)
        schedule = _schedule(stored.id, asked.completed(stored.kind, stored.details), planner)
        specs = {part.label: planner.plan(part).spec for part in schedule.parts}
        kept = resuming.kept_trials(store, stored.id, specs)
    schedule.details["count"] = max(len(schedule.seeds), stored.details["count"])
    parts = {label: index for index, label in enumerate(specs)}
    schedule.kept = {
        schedule.seeds.index(seed) * len(parts) + parts[label]: record
        for (label, seed), record in kept.items()
        if seed in schedule.seeds
    }
    return schedule


def _schedule(run: str, terms: RunSpec, planner: Planner, remote: bool = False) -> Schedule:
    count = terms.count
    if count is None:
        count = DEFAULT_GAMES if terms.kind == "tournament" else 1
    request = replace(terms.request, run=run)
    if request.parent and terms.tag is not None:
        raise UsageError("A fork has the parameters of its parent, so it cannot go with a tag.")
    terms = replace(terms, request=request, seed=request.seed(terms.seed), count=count)
    all_seeds = seeds(count, terms.seed)
    if terms.kind == "tournament":
        terms = replace(terms, seats=contested_seats(terms, planner, remote))
        parts = pairings(terms, None if remote else planner)
    else:
        parts = [request] if terms.tag is None else tagged(request, terms.tag, planner.project)
        for part in () if remote else parts:
            planner.plan(part)
    details = terms.to_json() | {"began": time.time()}
    return Schedule(id=run, terms=terms, parts=parts, seeds=all_seeds, details=details)
