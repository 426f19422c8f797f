"""The schedule of a resumed run. All that it has played must be what it would play today."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path

from trialyard._base.errors import UsageError
from trialyard._base.secrets.logins import NO_LOGIN
from trialyard._config.scalars import quoted
from trialyard._core.frozen_texts import SEEDS_ITSELF, read_lockout
from trialyard._core.outcomes import Outcome
from trialyard._core.spec import TrialSpec
from trialyard._run.options import function_name
from trialyard._run.planner import Planner
from trialyard._run.resuming.fingerprints import compare_fingerprints, fingerprints
from trialyard._run.resuming.kept import KeptTrials
from trialyard._run.resuming.stored_runs import KEPT_OUTCOMES, StoredRun, run_to_resume
from trialyard._run.run_spec import RunKind, RunSpec
from trialyard._run.schedules import Schedule, new_schedule
from trialyard._store.reader import Store
from trialyard._store.scores.attempts import Attempt, latest_attempts, spending_totals
from trialyard._store.setups import is_same_setup, spec_from_json, spec_to_json
from trialyard._store.trial_record import setup_of

log = logging.getLogger("trialyard")

_SEEDS_ITSELF = json.dumps(SEEDS_ITSELF.text)


def note_for_resuming(schedule: Schedule, planner: Planner) -> None:
    """Add to a schedule's details what a later resume compares with the project of its day."""
    schedule.details |= fingerprints(planner, schedule.arms)
    if schedule.tasks:  # each trial's own parameters hold its task too
        schedule.details["parameters"] = {
            _arm_name(arm.label, arm.key.variant): spec_to_json(planner.plan(arm).spec)
            for arm in schedule.arms
        }


def resumed_schedule(asked: RunSpec, planner: Planner, path: Path | None) -> Schedule:
    """The stored run that agrees with what was asked, and what it lacks. Raises `UsageError`."""
    if isinstance(asked.trials, Iterable):
        raise UsageError("Only a run whose `trials` is a count can be resumed.")
    if asked.options.parent:
        raise UsageError("A run of forks cannot be resumed. Fork the trial again.")
    if path is None:
        raise UsageError(
            "Resuming needs the store that the run is in, so it cannot go with recording off or "
            "with another orchestrator."
        )
    if not path.exists():
        raise UsageError(f"There is nothing to resume: there is no store at {path}.")
    kinds: list[RunKind] = [asked.kind]
    if asked.any_tag and asked.kind == "run":
        kinds.append("benchmark")
    prefix = asked.resume if isinstance(asked.resume, str) else ""
    with Store(path) as store:
        stored = run_to_resume(store, asked, kinds, prefix)
        if store.count(run=stored.id, outcome="running"):
            raise UsageError(
                f"{stored.id} is still being played by another process. Let that end first."
            )
        schedule = new_schedule(stored.id, asked.completed(stored.details), planner, remote=False)
        note_for_resuming(schedule, planner)
        schedule.kept = _Resumption(store, stored, schedule, planner).kept()
        for totals in spending_totals(store, stored.id):
            schedule.spending.add(totals)
    for varied, values in schedule.spec.vary:
        if len({*map(function_name, functions := [*filter(callable, values)])}) < len(functions):
            log.warning(
                "Warning: functions for %s have the same name, so the record knows them only by "
                "their order. It must be the one that they had before.",
                varied,
            )
    root = project.root if (project := planner.loaded_project) else None
    compare_fingerprints(stored.id, stored.details, schedule.details, root)
    schedule.details["code"] |= stored.details.get("code", {})  # so every later resume warns too
    for key in ("count", "samples"):  # a run never shrinks
        schedule.details[key] = max(schedule.details[key] or 0, stored.details.get(key) or 0)
    schedule.details["samples"] = schedule.details["samples"] or None
    if stored.details.get("all_tasks"):
        schedule.details["all_tasks"] = True
    return schedule


class _Resumption:
    """One pass over a stored run's trials, which checks each and finds its job."""

    def __init__(
        self, store: Store, stored: StoredRun, schedule: Schedule, planner: Planner
    ) -> None:
        self._store, self._stored, self._schedule = store, stored, schedule
        self._specs = [planner.plan(arm).spec for arm in schedule.arms]
        self._arms = {
            _arm_name(arm.label, arm.key.variant): index for index, arm in enumerate(schedule.arms)
        }
        self._checked: set[tuple[int, str]] = set()

    def kept(self) -> KeptTrials:
        schedule, run = self._schedule, self._stored.id
        if NO_LOGIN in repr(self._specs):
            raise UsageError(
                f"The record of {run} holds no URL's login. Give that URL again in full."
            )
        kept, seeds_itself = KeptTrials(self._store.path), False
        for attempt in latest_attempts(self._store, run):
            arm = self._arms.get(_arm_name(attempt.label, attempt.variant))
            if arm is None:
                continue
            self._check_task(attempt)
            if attempt.outcome not in KEPT_OUTCOMES:
                continue
            self._check_parameters(attempt, arm)
            seeds_itself |= _SEEDS_ITSELF in (attempt.warnings or "")
            if schedule.plays(attempt.seed, attempt.sample) and not self._is_retried(attempt):
                kept.add(schedule.key_of(attempt.seed, arm, attempt.sample), attempt)
        if seeds_itself and len(kept) < schedule.total:
            raise UsageError(
                f"{run} cannot be resumed. Its environment is a vector that seeds itself, so its "
                "trials repeat only as a whole run, and a new vector might play the same episodes "
                "again. Play the whole run afresh, or start another with a later seed."
            )
        return kept

    def _is_retried(self, attempt: Attempt) -> bool:
        spec = self._schedule.spec
        if spec.retry_failed and (attempt.outcome == Outcome.FAILED or attempt.is_unscored):
            return True
        if read_lockout(attempt.error_message, json.loads(attempt.warnings or "[]")):
            return True
        return spec.retries > 0 and attempt.error_kind == "connection"

    def _check_task(self, attempt: Attempt) -> None:
        tasks, run = self._schedule.tasks, self._stored.id
        number, then = attempt.seed - self._schedule.seeds.start, quoted(attempt.task or "")
        if (tasks is None) != (attempt.task_digest is None):
            problem = f"{run} was played {'without' if tasks else 'with'} tasks"
        elif tasks is None or (not tasks.has(number) and tasks.is_cut_short):
            return
        elif number >= tasks.count:
            problem = f"The task {then}, which {run} has played, is no longer in {tasks.name}"
        elif (now := tasks[number]).id != attempt.task:
            problem = f"{now.row.where} is the task {quoted(now.id)}, where {run} played {then}"
        elif now.digest != attempt.task_digest:
            problem = f"{now.row.where}: the task {then} has changed since {run} played it"
        else:
            return
        raise UsageError(
            f"{problem}, so old and new trials would not compare. Undo that, or start afresh."
        )

    def _check_parameters(self, attempt: Attempt, arm: int) -> None:
        subject = arm, "" if attempt.task_digest else attempt.setup
        if subject in self._checked:
            return
        self._checked.add(subject)
        spec = self._specs[arm]
        if not is_same_setup(self._played_with(attempt), spec):
            raise UsageError(
                f'The project has changed the parameters of "{attempt.label or spec.scenario}" '
                f"since {self._stored.id} was played, so old and new trials would not compare. "
                f"Undo that (`trialyard trials show {attempt.id[:8]}` has the old ones), or start "
                "afresh."
            )

    def _played_with(self, attempt: Attempt) -> TrialSpec:
        """The trial's parameters, without its task."""
        if attempt.task_digest is None:
            return setup_of(self._store.trial(attempt.id))[0]
        name = _arm_name(attempt.label, attempt.variant)
        return spec_from_json(self._stored.details["parameters"][name])


def _arm_name(label: str | None, variant: str) -> str:
    return label or json.dumps(json.loads(variant), sort_keys=True)
