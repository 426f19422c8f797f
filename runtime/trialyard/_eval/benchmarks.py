"""Every scenario with a tag, and each actor's mean return in each."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from trialyard._base.errors import UsageError, suggest
from trialyard._core.outcomes import Outcome
from trialyard._eval.statistics import mean_and_interval
from trialyard._project import Project
from trialyard._run.planner import TrialOptions
from trialyard._store.results import TrialResult

_COMPLETE = (Outcome.FINISHED, Outcome.TRUNCATED)


@dataclass(frozen=True, slots=True)
class Score:
    """One actor's returns in one scenario."""

    scenario: str
    actor: str
    mean: float | None
    """None if no trial was completed."""
    interval: tuple[float, float] | None
    """The mean's 95% Student-t interval. None with fewer than two trials."""
    trials: int
    """Those in the mean: the finished and the truncated."""
    failures: int


@dataclass(frozen=True, slots=True, kw_only=True)
class BenchmarkResult:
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


def tagged(request: TrialOptions, tag: str, project: Project) -> list[TrialOptions]:
    if request.scenario is not None:
        raise UsageError("Name a scenario or a tag, not both.")
    scenarios = project.scenarios.values()
    if not (chosen := [each.id for each in scenarios if tag in each.tags]):
        known = [known for each in scenarios for known in each.tags]
        raise UsageError(f'No scenario has the tag "{tag}". {suggest(tag, known)}')
    return [replace(request, scenario=each, label=each) for each in chosen]


def benchmark_result(
    run: str,
    tag: str,
    seed: int,
    scenarios: Sequence[str],
    trials: list[TrialResult],
    seconds: float,
) -> BenchmarkResult:
    scores = []
    for scenario in scenarios:
        own = [trial for trial in trials if trial.scenario == scenario]
        complete = [trial for trial in own if trial.outcome in _COMPLETE]
        failures = sum(trial.outcome is Outcome.FAILED for trial in own)
        for actor in own[0].returns if own else ():
            returns = [trial.returns[actor] for trial in complete]
            mean, interval = mean_and_interval(returns) if returns else (None, None)
            scores.append(Score(scenario, actor, mean, interval, len(returns), failures))
    return BenchmarkResult(
        run=run, tag=tag, seed=seed, scores=scores, seconds=seconds, trials=trials
    )
