"""A benchmark's result: each actor's mean return in every scenario with a tag."""

from dataclasses import asdict, dataclass, field
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._core.outcomes import Outcome
from trialyard._eval.statistics import RunningMean
from trialyard._run.run_spec import RunSpec
from trialyard._run.runner import Runner
from trialyard._run.schedules import Results, Schedule
from trialyard._store.results import TrialResult
from trialyard._store.scores.counting import Exclusion, exclusion_of


@dataclass(frozen=True, slots=True)
class Score:
    """One actor's returns in one scenario."""

    scenario: str
    actor: str
    mean: float | None
    """None if no trial was completed, or if it is not finite."""
    interval: tuple[float, float] | None
    """The mean's 95% Student-t interval. None with fewer than two trials."""
    trials: int
    """How many are in the mean."""
    failures: int
    unscored: int = 0
    """The trials in which a model fell back through its server's fault."""


@dataclass(frozen=True, slots=True, kw_only=True)
class BenchmarkResult:
    """The scores of a benchmark, and the trials that they come from."""

    run: str
    tag: str
    seed: int
    scores: list[Score]
    seconds: float
    trials: list[TrialResult] = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        """What `trialyard run --tag --json` prints."""
        return {
            "trials": [trial.to_json() for trial in self.trials],
            "ticks": sum(trial.ticks for trial in self.trials),
            "seconds": self.seconds,
            "run": self.run,
            "tag": self.tag,
            "seed": self.seed,
            "scores": [
                asdict(score) | {"interval": score.interval and list(score.interval)}
                for score in self.scores
            ],
        }


async def play_benchmark(runner: Runner, spec: RunSpec) -> BenchmarkResult:
    if not isinstance(spec.tag, str):
        raise UsageError(f"A tag is a name, not {spec.tag!r}.")
    run = await runner.run(runner.schedule(spec))
    return benchmark_result(run.schedule, await run.gathered(), run.seconds)


def benchmark_result(schedule: Schedule, results: Results, seconds: float) -> BenchmarkResult:
    """Score each actor in each scenario, from the results so far."""
    trials = [results[key] for key in sorted(results)]
    scores = []
    for scenario in (arm.label or "" for arm in schedule.arms):
        own = [trial for trial in trials if trial.scenario == scenario]
        counting = [trial for trial in own if not exclusion_of(trial)]
        unscored = sum(exclusion_of(trial) is Exclusion.SERVER_FAULT for trial in own)
        failures = sum(trial.outcome is Outcome.FAILED for trial in own)
        for actor in own[0].returns if own else ():
            mean = RunningMean(trial.returns[actor] for trial in counting)
            counts = mean.count, failures, unscored
            scores.append(Score(scenario, actor, mean.mean, mean.interval, *counts))
    return BenchmarkResult(
        run=schedule.id,
        tag=schedule.spec.tag or "",
        seed=schedule.seeds.start,
        scores=scores,
        seconds=seconds,
        trials=trials,
    )
