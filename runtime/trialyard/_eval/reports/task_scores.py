"""`ScoresByTask`: what a report's means are made of, for one who wants to look behind them."""

import math
from array import array
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from trialyard._base.figures import finite
from trialyard._eval.reports.sums import TaskScores, difference_of


@dataclass(slots=True)
class _GroupScores:
    """One group's scores, in arrays, since a run may have a million."""

    means: "array[float]" = field(default_factory=lambda: array("d"))
    """By the task's index. NaN, or past the end, where it has no score."""
    scores: "array[float]" = field(default_factory=lambda: array("d"))
    tasks: "array[int]" = field(default_factory=lambda: array("q"))
    samples: "array[int]" = field(default_factory=lambda: array("q"))
    """For each score: its task's index, and its place among that task's scores."""


class ScoresByTask:
    """Each group's scores on each task. `build_report` fills it, and groups go by their index."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._seeds = array("Q")
        self._found: dict[Hashable, _GroupScores] = {}
        self._columns: list[_GroupScores] = []
        self._most_samples = 1

    def add(self, task: str, seed: int, groups: Mapping[Hashable, TaskScores]) -> None:
        if self.names[-1:] != [task]:  # it comes once for each label
            self.names.append(task)
            self._seeds.append(seed)
        index = len(self.names) - 1
        for group, scores in groups.items():
            column = self._found.get(group) or self._found.setdefault(group, _GroupScores())
            column.means.extend([math.nan] * (index - len(column.means)) + [scores.mean])
            for sample, (score, _) in enumerate(scores.samples):
                column.scores.append(score)
                column.tasks.append(index)
                column.samples.append(sample)
            self._most_samples = max(self._most_samples, len(scores.samples))

    def close(self, groups: Sequence[Hashable]) -> None:
        """Put the groups in the report's order."""
        self._columns = [self._found.get(each) or _GroupScores() for each in groups]
        self._found = {}

    def mean(self, group: int, task: int) -> float | None:
        means = self._columns[group].means
        return finite(means[task]) if task < len(means) else None

    def leading(self, group: int, other: int) -> list[str]:
        """The tasks on which a group has a higher mean than another."""
        means = zip(
            self.names, self._columns[group].means, self._columns[other].means, strict=False
        )
        return [task for task, own, others in means if difference_of(own, others) > 0]

    def in_order(self, group: int | None = None, descending: bool = False) -> list[int]:
        """The tasks' indexes as they were played, or by a group's mean. No score comes last."""
        played = sorted(range(len(self.names)), key=self._seeds.__getitem__)
        if group is None:
            return played[::-1] if descending else played
        sign = -1 if descending else 1

        def rank(task: int) -> float:
            return math.inf if (mean := self.mean(group, task)) is None else sign * mean

        return sorted(played, key=rank)

    def over_time(
        self, groups: Sequence[int], most: int
    ) -> tuple[list[int], list[list[float | None]]]:
        """Average the groups' trials in at most so many stretches, in the order of play.

        Returns the number of each stretch's last trial, and each group's means.
        """
        first = {task: place * self._most_samples for place, task in enumerate(self.in_order())}
        trials = len(first) * self._most_samples
        width = -(-trials // most) or 1
        ends = [min(start + width, trials) for start in range(0, trials, width)]
        series = []
        for column in map(self._columns.__getitem__, groups):
            sums, counts = [0.0] * len(ends), [0] * len(ends)
            for score, task, sample in zip(
                column.scores, column.tasks, column.samples, strict=True
            ):
                stretch = (first[task] + sample) // width
                sums[stretch] += score
                counts[stretch] += 1
            series.append([finite(x / n) if n else None for x, n in zip(sums, counts, strict=True)])
        return ends, series
