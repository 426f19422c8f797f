"""`Schedule`: the trials of a run as a lazy sequence, less those that were played before."""

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count, cycle, repeat
from typing import Any, NamedTuple

from trialyard._base.errors import UsageError, suggest, whole_number
from trialyard._core.seeds import checked_seed
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner
from trialyard._run.resuming.kept import KeptTrials
from trialyard._run.run_spec import RunDetails, RunSpec
from trialyard._run.spending import Spending
from trialyard._run.tasks.checks import RowChecker
from trialyard._run.tasks.task_list import TaskList, Tasks
from trialyard._run.tasks.variants import refuse_equal_variants, variant_count
from trialyard._store.results import TrialResult
from trialyard._store.samples import SampleKey

Results = dict[int, TrialResult]
"""The results of a run, by the keys of their jobs."""


class Job(NamedTuple):
    """One trial that a run is to play."""

    key: int
    """Its place in the run, which is the same when the run is resumed."""
    options: TrialOptions
    seed: int


@dataclass(slots=True, kw_only=True)
class Schedule:
    """A checked run. It plays seed by seed, or task by task, so an unfinished run is balanced.

    Each seed is played by every arm, and by each arm once for every sample.
    """

    id: str
    spec: RunSpec
    """With nothing left open."""
    arms: Sequence[TrialOptions]
    seeds: range
    """For a stream of tasks, whose length is unknown, only the first."""
    tasks: TaskList | None = None
    details: RunDetails = field(default_factory=dict)
    """What the store keeps, to resume it. Empty if it cannot be resumed."""
    kept: KeptTrials = field(default_factory=KeptTrials)
    """What was played before it was resumed."""
    spending: Spending = field(default_factory=Spending)
    """Of every attempt so far, before a resume too. The run adds to it."""

    @property
    def samples(self) -> int:
        return self.spec.samples or 1

    @property
    def plays_per_seed(self) -> int:
        return len(self.arms) * self.samples

    @property
    def total(self) -> int:
        return self.plays_per_seed * len(self.seeds)

    @property
    def is_evaluation(self) -> bool:
        """Whether it has tasks, samples or variants, and so ends with a report."""
        return self.spec.kind == "run" and (self.spec.is_evaluation or self.tasks is not None)

    def plays(self, seed: int, sample: int) -> bool:
        number = seed - self.seeds.start
        has_seed = self.tasks.has(number) if self.tasks else seed in self.seeds
        return has_seed and sample < self.samples

    def key_of(self, seed: int, arm: int, sample: int) -> int:
        return (seed - self.seeds.start) * self.plays_per_seed + arm * self.samples + sample

    def arm_index(self, key: int) -> int:
        return key % self.plays_per_seed // self.samples

    def arm_of(self, key: int) -> TrialOptions:
        return self.arms[self.arm_index(key)]

    def jobs(self) -> Iterator[Job]:
        """The jobs that are still to be played. A list of trials is read only as they are taken."""
        if isinstance(listed := self.spec.trials, Iterable):
            return (self._listed_job(key, changes) for key, changes in enumerate(listed))
        plays = [
            replace(arm, key=replace(arm.key, sample=sample)) if sample else arm
            for arm in self.arms
            for sample in range(self.samples)
        ]
        if self.tasks:
            return self._task_jobs(self.tasks, plays)
        seeds = repeat(self.seeds.start) if self.spec.options.parent else self.seeds
        by_key = chain.from_iterable(map(repeat, seeds, repeat(len(plays))))
        jobs = map(Job, range(self.total), cycle(plays), by_key)
        return (job for job in jobs if job.key not in self.kept) if self.kept else jobs

    def _task_jobs(self, tasks: TaskList, plays: Sequence[TrialOptions]) -> Iterator[Job]:
        keys = count()
        for seed, task in enumerate(tasks, self.seeds.start):
            for play, key in zip(plays, keys, strict=False):
                if key not in self.kept:
                    own = replace(play.key, task=task.id, task_digest=task.digest)
                    yield Job(key, replace(play, row=task.row, key=own), checked_seed(seed))

    def _listed_job(self, key: int, changes: Mapping[str, Any]) -> Job:
        if not isinstance(changes, Mapping):
            raise UsageError(f"Each item of trials is a dict of changes, not {changes!r}.")
        known = ["seed", *self.spec.trial_keywords]
        for name in changes:
            if name not in known:
                hint = suggest(str(name), known)
                raise UsageError(f'A trial has no "{name}" to change. {hint}')
        options, rest = self.spec.options, dict(changes)
        seed = options.seed(rest.pop("seed", None if options.parent else self.seeds.start + key))
        return Job(key, options.changed(**rest) if rest else options, seed)


def new_run_id() -> str:
    return secrets.token_hex(4)


def seeds(trials: object, seed: int | None) -> range:
    """The seeds of so many trials: trial i has the seed S + i."""
    count, first = whole_number(trials, "The number of trials"), checked_seed(seed)
    checked_seed(first + max(count - 1, 0))
    return range(first, first + count)


def new_schedule(run: str, spec: RunSpec, planner: Planner, remote: bool) -> Schedule:
    """Raises `UsageError` before anything is played.

    With `remote`, the orchestrator that plays the trials checks their options.
    """
    _refuse_misfits(spec, planner)
    options = replace(spec.options, run=run)
    first = options.seed(spec.seed)
    spec = replace(spec, options=options, seed=first)
    if isinstance(spec.trials, Iterable) and spec.kind == "run":  # each is checked in its turn
        return Schedule(id=run, spec=spec, arms=(), seeds=seeds(0, first))
    asked = None if spec.trials is None else len(seeds(spec.trials, first))
    spec = replace(spec, options=replace(options, key=SampleKey(first_seed=first)))
    spec = spec.settled(planner, remote)
    arms, tasks = spec.arms(planner, remote), None
    if spec.vary and not remote:
        refuse_equal_variants(planner, arms)
    most = spec.default_trials if asked is None else asked
    if (source := _tasks_of(spec, planner, arms, remote)) is not None:
        checker = RowChecker(planner, () if remote else arms)
        limit = asked if spec.kind == "run" else most
        tasks = TaskList(source, limit, checker, planner.settings.limits)
        most = tasks.count
    spec = replace(spec, trials=most if tasks is None or tasks.is_complete else asked)
    schedule = Schedule(id=run, spec=spec, arms=arms, seeds=seeds(most, first), tasks=tasks)
    if not options.parent:
        schedule.details = spec.to_json() | {"began": time.time()}
        if tasks and asked is None and spec.kind == "run":
            schedule.details["all_tasks"] = True
    return schedule


def _refuse_misfits(spec: RunSpec, planner: Planner) -> None:
    if not spec.is_evaluation:
        return
    if isinstance(spec.trials, Iterable):
        raise UsageError("With tasks, samples or vary, trials is a count: how many tasks to play.")
    if spec.options.parent:
        raise UsageError(
            "A fork has its parent's task and seeds. Leave out tasks, samples and vary."
        )
    if spec.tag is not None:
        raise UsageError("Tasks, samples and variants are for one scenario. Name it, and no tag.")
    limit = planner.settings.limits.plays_of_task
    if (plays := variant_count(spec.vary) * (spec.samples or 1)) > limit.value:
        raise UsageError(
            f"{plays:,} samples and variants of each task are over the limit of {limit}."
        )


def _tasks_of(
    spec: RunSpec, planner: Planner, arms: Sequence[TrialOptions], remote: bool
) -> Tasks | None:
    """Those that were given, or else the scenario's."""
    if spec.tasks is not None or remote or spec.options.parent:
        return spec.tasks
    for arm in arms:
        scenario = planner.plan(arm).spec.scenario or ""
        if file := planner.project_for(arm).task_files.get(scenario):
            if spec.tag is None:
                return file
            raise UsageError(
                f'"{scenario}" has tasks, and a benchmark plays only seeds. Run that scenario by '
                "itself, and take the tag off it."
            )
    return None
