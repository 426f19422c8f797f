"""`Schedule`: the trials of a run as a lazy sequence, less those that were played before."""

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, cycle, repeat
from pathlib import Path
from typing import Any, NamedTuple

from trialyard._base.errors import UsageError, suggest, whole_number
from trialyard._core.seeds import checked_seed
from trialyard._run import resuming
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner
from trialyard._run.run_spec import RunDetails, RunKind, RunSpec
from trialyard._store.reader import Store, TrialRecord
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
    """A checked run. Each part plays each seed: seed by seed, so an unfinished run is balanced."""

    id: str
    spec: RunSpec
    """With nothing left open."""
    parts: Sequence[TrialOptions]
    seeds: range
    details: RunDetails = field(default_factory=dict)
    """What the store keeps, to resume it. Empty if it cannot be resumed."""
    kept: dict[int, TrialRecord] = field(default_factory=dict)
    """What was played before it was resumed, by key."""

    @property
    def total(self) -> int:
        return len(self.parts) * len(self.seeds)

    def part_of(self, key: int) -> TrialOptions:
        return self.parts[key % len(self.parts)]

    def jobs(self) -> Iterator[Job]:
        """The jobs that are still to be played. A list of trials is read only as they are taken."""
        if isinstance(listed := self.spec.trials, Iterable):
            return (self._listed_job(key, changes) for key, changes in enumerate(listed))
        seeds = repeat(self.seeds.start) if self.spec.options.parent else self.seeds
        by_key = chain.from_iterable(map(repeat, seeds, repeat(len(self.parts))))
        jobs = map(Job, range(self.total), cycle(self.parts), by_key)
        return (job for job in jobs if job.key not in self.kept) if self.kept else jobs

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


def schedule_of(spec: RunSpec, planner: Planner, store: Path | None, remote: bool) -> Schedule:
    """A new schedule, or the rest of a stored one. Raises `UsageError` before anything is played.

    With `remote`, the orchestrator that plays the trials checks their options.
    """
    if isinstance(spec.trials, str | Mapping):
        raise UsageError(f"trials is a count or a list of dicts, not {spec.trials!r:.80}.")
    spec = replace(spec, retries=whole_number(spec.retries, "retries"))
    if not spec.resume:
        return _schedule(new_run_id(), spec, planner, remote)
    if isinstance(spec.trials, Iterable):
        raise UsageError("Only a run whose `trials` is a count can be resumed.")
    if spec.options.parent:
        raise UsageError("A run of forks cannot be resumed. Fork the trial again.")
    if store is None:
        raise UsageError(
            "Resuming needs the store that the run is in, so it cannot go with recording off or "
            "with another orchestrator."
        )
    if not store.exists():
        raise UsageError(f"There is nothing to resume: there is no store at {store}.")
    with Store(store) as opened:
        return _resumed(spec, planner, opened)


def new_run_id() -> str:
    return secrets.token_hex(4)


def seeds(trials: object, seed: int | None) -> range:
    """The seeds of so many trials: trial i has the seed S + i."""
    count, first = whole_number(trials, "The number of trials"), checked_seed(seed)
    checked_seed(first + max(count - 1, 0))
    return range(first, first + count)


def _schedule(run: str, spec: RunSpec, planner: Planner, remote: bool) -> Schedule:
    options = replace(spec.options, run=run)
    spec = replace(spec, options=options, seed=options.seed(spec.seed))
    if (
        isinstance(spec.trials, Iterable) and spec.kind == "run"
    ):  # each is checked when its turn comes
        return Schedule(id=run, spec=spec, parts=(), seeds=seeds(0, spec.seed))
    all_seeds = seeds(spec.default_trials if spec.trials is None else spec.trials, spec.seed)
    options = replace(options, key=SampleKey(first_seed=all_seeds.start))
    spec = replace(spec, options=options, trials=len(all_seeds)).settled(planner, remote)
    parts = spec.parts(planner, remote)
    details = {} if options.parent else spec.to_json() | {"began": time.time()}
    return Schedule(id=run, spec=spec, parts=parts, seeds=all_seeds, details=details)


def _resumed(asked: RunSpec, planner: Planner, store: Store) -> Schedule:
    kinds: list[RunKind] = [asked.kind]
    if asked.any_tag and asked.kind == "run":
        kinds.append("benchmark")
    prefix = asked.resume if isinstance(asked.resume, str) else ""
    stored = resuming.run_to_resume(store, asked, kinds, prefix)
    schedule = _schedule(stored.id, asked.completed(stored.details), planner, remote=False)
    schedule.details["count"] = max(len(schedule.seeds), stored.details["count"])
    specs = {part.label: planner.plan(part).spec for part in schedule.parts}
    places = {label: index for index, label in enumerate(specs)}
    played = resuming.kept_trials(store, stored.id, specs)
    schedule.kept = {
        schedule.seeds.index(seed) * len(places) + places[label]: record
        for (label, seed), record in played.items()
        if seed in schedule.seeds and not (asked.retries and resuming.lost_connection(record))
    }
    if len(schedule.kept) < schedule.total:
        resuming.refuse_if_self_seeded(stored.id, played.values())
    return schedule
