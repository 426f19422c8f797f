"""Makes a report from trials that come task by task, in memory that does not grow with them."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from numbers import Real
from operator import attrgetter
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.figures import counted
from trialyard._core.outcomes import Outcome
from trialyard._eval.reports.figures import Comparison, Group, Variant
from trialyard._eval.reports.report import Report
from trialyard._eval.reports.sums import GroupSums, PairSums, TaskScores
from trialyard._eval.reports.task_scores import ScoresByTask
from trialyard._eval.reports.wording import Wording
from trialyard._run.resuming.stored_runs import KEPT_OUTCOMES
from trialyard._store.scores.seat_table import SeatRow, TrialRow

DEFAULT_THRESHOLD = 1.0
LABELS = {"benchmark": "scenario", "tournament": "pairing"}
"""What the labels stand for in a run that has several. Only trials of one label are compared."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RunLayout:
    """What a run set out to play."""

    id: str
    kind: str = "run"
    variants: Sequence[Variant] = ()
    """The first is the baseline."""
    samples: int = 1
    tasks: int = 0
    """0 if that is not known."""
    setup: Mapping[str, Any] = field(default_factory=dict)
    """What may tell it from another run, such as its implementations, by path."""


@dataclass(slots=True, eq=False)
class _Arm:
    """One variant of one run, under one label."""

    run: RunLayout
    label: str
    variant: Variant
    order: tuple[int, int]
    """The places of its run and its variant."""
    groups: dict[str, GroupSums] = field(default_factory=dict)
    pairs: defaultdict[str, PairSums] = field(default_factory=lambda: defaultdict(PairSums))

    @property
    def is_baseline(self) -> bool:
        return self.order == (0, 0)


def build_report(
    runs: Sequence[RunLayout],
    trials: Iterable[TrialRow],
    threshold: float,
    score: str | None,
    by_task: ScoresByTask | None = None,
) -> Report:
    """`trials` has each task's trials together. `by_task` is filled with their scores."""
    if isinstance(threshold, bool) or not (
        isinstance(threshold, Real) and math.isfinite(threshold)
    ):
        raise UsageError(f"The threshold must be a finite number, not {threshold!r}.")
    builder = _ReportBuilder(runs, float(threshold), by_task)
    for task, of_task in groupby(trials, attrgetter("task")):
        builder.add(task or "", of_task)
    return builder.report(score)


class _ReportBuilder:
    """Sorts each task's trials into arms, and pairs those with their baseline."""

    def __init__(
        self, runs: Sequence[RunLayout], threshold: float, by_task: ScoresByTask | None
    ) -> None:
        self._by_task = by_task
        self._runs = {run.id: run for run in runs}
        self._threshold = threshold
        self._variants = {run.id: list(map(_canonical, run.variants)) for run in runs}
        self._arms: dict[tuple[str | None, str | None, str], _Arm] = {}
        self._played: Counter[str] = Counter()
        self._unfinished: Counter[str] = Counter()
        self._tasks_by_label: Counter[str] = Counter()
        self._doubts = _Doubts()

    def add(self, task: str, trials: Iterable[TrialRow]) -> None:
        by_label: defaultdict[str, list[tuple[_Arm, TrialRow]]] = defaultdict(list)
        for trial in trials:
            arm = self._arms.get((trial.run, trial.label, trial.variant)) or self._new_arm(trial)
            by_label[arm.label].append((arm, trial))
        for attempts in by_label.values():
            self._add_attempts(task, attempts)

    def report(self, score: str | None) -> Report:
        if len(self._runs) > 1 and not any(arm.groups for arm in self._arms.values()):
            raise UsageError(
                f"The runs {' and '.join(self._runs)} have played no task in common, so they "
                "cannot be compared. Report each one by itself."
            )
        groups: list[Group] = []
        comparisons: list[Comparison] = []
        baselines: dict[tuple[str, str], Group] = {}
        arms = sorted(self._arms.values(), key=attrgetter("label", "order"))
        if self._by_task:
            self._by_task.close([sums for arm in arms for sums in arm.groups.values()])
        for arm in arms:
            for actor, sums in arm.groups.items():
                groups.append(group := sums.group(arm.run.id, arm.variant, actor, arm.run.samples))
                if arm.is_baseline:
                    baselines[arm.label, actor] = group
                elif baseline := baselines.get((arm.label, actor)):
                    tasks = self._tasks_by_label[arm.label]
                    comparisons.append(arm.pairs[actor].comparison(group, baseline, tasks))
        warnings = self._doubts.sentences()
        if len(self._runs) > 1 and not any(
            each.variant["run"] != each.baseline["run"] for each in comparisons
        ):
            warnings.append("The runs have no actor or team of the same name to compare.")
        report = Report(
            runs=list(self._runs),
            run_differences=_differences(list(self._runs.values())),
            score=score,
            threshold=self._threshold,
            groups=groups,
            comparisons=comparisons,
            unplayed=sum(map(self._unplayed, self._runs.values())),
            warnings=warnings,
        )
        return replace(report, warnings=[*warnings, *Wording(report).warnings()])

    def _add_attempts(self, task: str, attempts: list[tuple[_Arm, TrialRow]]) -> None:
        played = []
        for arm, trial in attempts:
            if _is_played(trial):
                played.append(trial)
                self._played[arm.run.id] += 1
            elif not trial.superseded:
                self._unfinished[arm.run.id] += 1
        if len(self._runs) > 1:
            by_run = list({trial.run: trial for trial in played}.values())
            if len(by_run) < len(self._runs):
                if by_run:
                    self._doubts.note("unshared", task)
                return
            self._doubts.compare(task, by_run)
        # In a fixed order, so that the sums' last digits do not depend on which ended first.
        for arm, trial in sorted(attempts, key=lambda attempt: attempt[1].sample):
            for name, members, seats in _sides(trial):
                if name not in arm.groups:
                    arm.groups[name] = GroupSums(members, self._threshold)
                arm.groups[name].spend(seats)
                if _is_played(trial):
                    arm.groups[name].count(trial, seats, trial.earned(name, seats))
        self._tasks_by_label[attempts[0][0].label] += bool(played)
        self._end_task(task, attempts[0][1].seed, {arm for arm, _ in attempts})

    def _end_task(self, task: str, seed: int, arms: set[_Arm]) -> None:
        baseline: dict[str, TaskScores] = {}
        scored: dict[Hashable, TaskScores] = {}
        for arm in sorted(arms, key=attrgetter("order")):
            for name, sums in arm.groups.items():
                if (scores := sums.end_task()) is None:
                    continue
                scored[sums] = scores
                if arm.is_baseline:
                    baseline[name] = scores
                elif name in baseline:
                    arm.pairs[name].add(task, seed, scores, baseline[name])
        if self._by_task:
            self._by_task.add(task, seed, scored)

    def _new_arm(self, trial: TrialRow) -> _Arm:
        run, variant = self._runs[trial.run or ""], json.loads(trial.variant)
        known = self._variants[run.id]
        if (text := _canonical(variant)) not in known:
            known.append(text)
        label = (trial.label or "") if run.kind in LABELS else ""
        named = {"run": run.id} if len(self._runs) > 1 else {}
        named |= {LABELS[run.kind]: label} if label else {}
        arm = _Arm(run, label, named | variant, (list(self._runs).index(run.id), known.index(text)))
        self._arms[trial.run, trial.label, trial.variant] = arm
        return arm

    def _unplayed(self, run: RunLayout) -> int:
        labels = {arm.label for arm in self._arms.values() if arm.run is run}
        planned = run.tasks * run.samples * (len(self._variants[run.id]) or 1) * (len(labels) or 1)
        return max(planned - self._played[run.id], self._unfinished[run.id])


def _is_played(trial: TrialRow) -> bool:
    """Whether it is among a group's `trials`, with a score or without."""
    return trial.outcome in KEPT_OUTCOMES and not trial.superseded


def subsets_of(trial: TrialRow, actor: str | None) -> Iterator[str]:
    """Yield "unscored" or "fallbacks" if a group of this actor, or any, counts the trial so."""
    if _is_played(trial) and trial.outcome != Outcome.FAILED:
        for name, _, seats in _sides(trial):
            if actor not in (None, name):
                continue
            if trial.earned(name, seats) is None:
                yield "unscored"
            elif any(seat.fallbacks for seat in seats):
                yield "fallbacks"


def _canonical(variant: Variant) -> str:
    return json.dumps(variant, sort_keys=True, default=str)


def _differences(runs: Sequence[RunLayout]) -> dict[str, dict[str, Any]]:
    paths = dict.fromkeys(path for run in runs for path in run.setup)
    first = runs[0].setup
    differing = [it for it in paths if any(run.setup.get(it) != first.get(it) for run in runs)]
    return {run.id: {it: run.setup.get(it) for it in differing} for run in runs if differing}


def _sides(trial: TrialRow) -> Iterator[tuple[str, Sequence[str], list[SeatRow]]]:
    """Each actor and then each team: its name, a team's members, and its seats."""
    for seat in trial.seats:
        yield seat.actor, (), [seat]
    for team, members in trial.teams.items():
        yield team, members, [seat for seat in trial.seats if seat.actor in members]


class _Doubts:
    """Counts the ways in which the tasks of several runs are not the same."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def compare(self, task: str, by_run: Sequence[TrialRow]) -> None:
        """Note how a task differs between the runs, given one trial of each."""
        if len({trial.scenario for trial in by_run}) > 1:
            self.note("scenarios", task)
        if len({trial.task_digest for trial in by_run}) > 1:
            self.note("rows", task)
        elif (
            len({(trial.seed, trial.task_digest) for trial in by_run if not trial.task_digest}) > 1
        ):
            self.note("seeds", task)

    def sentences(self) -> list[str]:
        return [
            _DOUBTS[kind].format(tasks=counted(self._counts[kind], "task"), task=self._first[kind])
            for kind in _DOUBTS
            if kind in self._counts
        ]

    def note(self, kind: str, task: str) -> None:
        self._counts[kind] += 1
        self._first.setdefault(kind, task)


_DOUBTS = {
    "scenarios": "The runs played different scenarios, so a difference may come from those.",
    "rows": 'The runs have different rows under the same id for {tasks}, such as "{task}". They '
    "are paired by id, so a difference may come from the tasks themselves.",
    "seeds": "The runs played {tasks} with different seeds. They are paired by number, which is "
    "fair but less sensitive: give each run the same --seed.",
    "unshared": 'This leaves out {tasks} that not every run has played, such as "{task}".',
}
