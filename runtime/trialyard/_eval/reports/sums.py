"""The running sums behind a group and a comparison. They take one task at a time."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from trialyard._base.figures import finite
from trialyard._core.outcomes import Outcome
from trialyard._eval.reports.figures import (
    Bar,
    Comparison,
    Example,
    Group,
    GroupDetails,
    TaskGap,
    Variant,
)
from trialyard._eval.statistics import RunningMean, pass_chances
from trialyard._store.scores.note_scores import Earned
from trialyard._store.scores.seat_table import SeatRow, TrialRow

T = TypeVar("T")

_EXAMPLES = 2
_TASKS_NAMED = 5
_MOST_BARS = 24
_ROUNDING = 1e-9
"""Sums of floats within this share of each other are equal: ten rewards of 0.1 make 1."""
_FEWEST_ALIKE = 6
"""With no real difference, fewer tasks than this all lean one way more than 5% of the time."""


class TaskScores(NamedTuple):
    """One group's samples of one task."""

    mean: float
    samples: list[tuple[float, bool]]
    """Each score, and whether a model fell back in its trial."""

    def lead_over(self, other: float) -> float:
        """The mean less `other`, if no trial with a fallback scores more than that."""
        capped = [min(score, other) if fell_back else score for score, fell_back in self.samples]
        return difference_of(sum(capped) / len(capped), other)


class GroupSums:
    """The trials of one actor or team under one variant."""

    def __init__(self, members: Sequence[str], threshold: float) -> None:
        self._members = tuple(members)
        self._lowest_pass = threshold - _ROUNDING * abs(threshold)
        self._trials = self._failed = self._unscored = self._server_faults = self._fallbacks = 0
        self._prompt_tokens = self._completion_tokens = self._unpriced_tokens = 0
        self._without_usage = 0
        self._cost: float | None = None
        self._means = RunningMean()
        self._parts: dict[str, float] = {}
        self._tasks_by_passes: Counter[tuple[int, int]] = Counter()
        self._histogram = _Histogram()
        self._best: _Greatest[Example] = _Greatest(_EXAMPLES)
        self._worst: _Greatest[Example] = _Greatest(_EXAMPLES)
        self._task: list[tuple[float, bool, TrialRow, dict[str, float]]] = []

    def spend(self, seats: Sequence[SeatRow]) -> None:
        """Add what one attempt cost, whether or not it counts."""
        self._without_usage += any(seat.lacks_usage for seat in seats)
        for seat in seats:
            self._prompt_tokens += seat.prompt_tokens
            self._completion_tokens += seat.completion_tokens
            if seat.cost is None:
                self._unpriced_tokens += seat.prompt_tokens + seat.completion_tokens
            elif not seat.lacks_usage:
                self._cost = (self._cost or 0.0) + seat.cost

    def count(self, trial: TrialRow, seats: Sequence[SeatRow], earned: Earned | None) -> None:
        """Add one sample of the present task."""
        self._trials += 1
        if trial.outcome == Outcome.FAILED:
            self._failed += 1
        elif earned is None:
            self._unscored += 1
            self._server_faults += any(seat.server_fallbacks for seat in trial.seats)
        else:
            self._task.append((earned[0], any(seat.fallbacks for seat in seats), trial, earned[1]))

    def end_task(self) -> TaskScores | None:
        """Close the present task, and return its scores if it has any."""
        samples, self._task = self._task, []
        if not samples:
            return None
        total, passes, parts = 0.0, 0, dict[str, float]()
        for score, fell_back, _, own_parts in samples:
            total += score
            self._fallbacks += fell_back
            passes += score >= self._lowest_pass and not fell_back
            for name, value in own_parts.items():
                parts[name] = parts.get(name, 0.0) + value
        for name, value in parts.items():
            self._parts[name] = self._parts.get(name, 0.0) + value / len(samples)
        mean = total / len(samples)
        self._means.add(mean)
        self._histogram.add(mean)
        self._tasks_by_passes[len(samples), passes] += 1
        self._keep_examples(samples)
        return TaskScores(mean, [sample[:2] for sample in samples])

    def group(self, run: str, variant: Variant, actor: str, samples: int) -> Group:
        tasks = self._means.count
        samples = max([samples, *(scored for scored, _ in self._tasks_by_passes)])
        chances, pass_tasks = [0.0] * samples, [0] * samples
        for (scored, passes), count in sorted(self._tasks_by_passes.items()):
            for index, chance in enumerate(pass_chances(scored, passes)):
                chances[index] += chance * count
                pass_tasks[index] += count
        return Group(
            variant=variant,
            actor=actor,
            tasks=tasks,
            trials=self._trials,
            failed=self._failed,
            unscored=self._unscored,
            fallbacks=self._fallbacks,
            mean=self._means.mean,
            stderr=self._means.stderr,
            interval=self._means.interval,
            pass_at={
                str(index + 1): chances[index] / count if count else None
                for index, count in enumerate(pass_tasks)
            },
            parts={name: finite(total / tasks) for name, total in sorted(self._parts.items())},
            tokens=self._prompt_tokens + self._completion_tokens,
            prompt_tokens=self._prompt_tokens,
            completion_tokens=self._completion_tokens,
            cost=self._cost and finite(self._cost),
            _details=GroupDetails(
                run=run,
                members=self._members,
                server_faults=self._server_faults,
                unpriced_tokens=self._unpriced_tokens,
                without_usage=self._without_usage,
                pass_tasks=pass_tasks,
                histogram=self._histogram.bars(),
                best=self._best.items(),
                worst=self._worst.items(),
            ),
        )

    def _keep_examples(self, samples: list[tuple[float, bool, TrialRow, Any]]) -> None:
        """A task gives at most one of each. What a fallback earned is never among the best."""
        best = worst = None
        for sample in samples:
            if worst is None or sample[0] < worst[0]:
                worst = sample
            if not sample[1] and (best is None or sample[0] > best[0]):
                best = sample
        for kept, chosen, sign in ((self._best, best, 1), (self._worst, worst, -1)):
            if chosen and kept.takes(rank := (sign * chosen[0], -chosen[2].seed)):
                score, fell_back, trial, _ = chosen
                kept.add(rank, Example(trial.id, trial.task or "", score, fell_back))


class PairSums:
    """The differences of one group from its baseline."""

    def __init__(self) -> None:
        self._differences = RunningMean()
        self._own_lead, self._baseline_lead = RunningMean(), RunningMean()
        """What each is ahead by, with no credit for its fallbacks."""
        self._higher = self._lower = 0
        self._widest: _Greatest[TaskGap] = _Greatest(_TASKS_NAMED)

    def add(self, task: str, seed: int, own: TaskScores, other: TaskScores) -> None:
        mean, baseline = own.mean, other.mean
        difference = difference_of(mean, baseline)
        self._own_lead.add(own.lead_over(baseline))
        self._baseline_lead.add(other.lead_over(mean))
        self._differences.add(difference)
        self._higher += difference > 0
        self._lower += difference < 0
        if finite(difference) and self._widest.takes(rank := (abs(difference), -seed)):
            self._widest.add(rank, TaskGap(task, mean, baseline))

    def comparison(self, group: Group, baseline: Group, tasks: int) -> Comparison:
        """`tasks` is how many could have been compared."""
        sums = self._differences
        side = _side_of_chance(sums)
        is_earned = _side_of_chance(self._own_lead if side > 0 else self._baseline_lead) > 0
        return Comparison(
            actor=group.actor,
            variant=group.variant,
            baseline=baseline.variant,
            difference=sums.mean,
            stderr=sums.stderr,
            interval=sums.interval,
            tasks=sums.count,
            unpaired=tasks - sums.count,
            higher=self._higher,
            lower=self._lower,
            beyond_chance=bool(side) and is_earned,
            rests_on_fallbacks=bool(side) and not is_earned,
            differ_most=self._widest.items(),
            groups=(group, baseline),
        )


def difference_of(mean: float, other: float) -> float:
    return 0.0 if math.isclose(mean, other, rel_tol=1e-14) else mean - other


def _side_of_chance(differences: RunningMean) -> int:
    """Return 1 if their mean is above 0 beyond chance, -1 if it is below, and else 0."""
    low, high = differences.interval or (0.0, 0.0)
    # A few tasks that differ by the same amount have no spread, and so too sure an interval.
    if differences.count < _FEWEST_ALIKE and math.isclose(low, high, rel_tol=_ROUNDING):
        return 0
    return (low > 0) - (high < 0)


class _Greatest(Generic[T]):
    """The few items of the greatest rank."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._heap: list[tuple[tuple[float, int], T]] = []

    def takes(self, rank: tuple[float, int]) -> bool:
        return len(self._heap) < self._size or rank > self._heap[0][0]

    def add(self, rank: tuple[float, int], item: T) -> None:
        push = heapq.heappush if len(self._heap) < self._size else heapq.heappushpop
        push(self._heap, (rank, item))

    def items(self) -> list[T]:
        return [item for _, item in sorted(self._heap, reverse=True)]


class _Histogram:
    """Counts each value while there are few, and then bins whose width doubles as needed."""

    def __init__(self) -> None:
        self._width = 0.0
        self._counts: Counter[float] = Counter()

    def add(self, value: float) -> None:
        if not math.isfinite(value):
            return
        self._counts[self._bin_of(value)] += 1
        while len(self._counts) > _MOST_BARS:
            span = max(self._counts) / _MOST_BARS - min(self._counts) / _MOST_BARS
            self._width = max(2 * self._width, math.ldexp(0.5, math.frexp(span)[1]))
            counts, self._counts = self._counts, Counter()
            for low, count in counts.items():
                self._counts[self._bin_of(low)] += count

    def bars(self) -> list[Bar]:
        return [Bar(low, low + self._width, count) for low, count in sorted(self._counts.items())]

    def _bin_of(self, value: float) -> float:
        return value - value % self._width if self._width else value
