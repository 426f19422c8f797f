"""Finds the run to continue in a store, and what it has played already."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from trialyard._base.errors import UsageError
from trialyard._base.logins import NO_LOGIN
from trialyard._core.frozen_texts import SEEDS_ITSELF
from trialyard._core.outcomes import Outcome
from trialyard._core.spec import TrialSpec
from trialyard._project.scenarios import DEFAULT
from trialyard._project.secret_settings import is_only_secrets
from trialyard._run.run_spec import RunDetails, RunKind, RunSpec, masked_details, stored_setting
from trialyard._store.reader import (
    Store,
    TrialRecord,
    key_of,
    noted_runs,
    stored_history,
    was_played_with,
)
from trialyard._store.results import TrialResult, with_history

_KEPT = (Outcome.FINISHED, Outcome.TRUNCATED, Outcome.FAILED)
_MAY_DIFFER = ("count", "entrants", "vector")
"""A resumed run may differ in these. All else that it stores must agree."""
_OPEN: tuple[object, ...] = (None, [], {})

LabelAndSeed = tuple[str | None, int]
"""A trial's label and seed, which name it within its run."""


class StoredRun(NamedTuple):
    """A run as the store has it."""

    id: str
    kind: RunKind
    details: RunDetails


def stored_runs(store: Store, kinds: Sequence[RunKind], prefix: str = "") -> list[StoredRun]:
    """The runs of these kinds, the latest first. A prefix must name exactly one."""
    runs = [
        StoredRun(run, kind, details) for kind in kinds for run, details in noted_runs(store, kind)
    ]
    runs = [each for each in runs if each.id.startswith(prefix.lower())]
    if prefix and len(runs) != 1:
        problem = f"Several {kinds[0]}s start with" if runs else f"There is no {kinds[0]}"
        raise UsageError(f'{problem} "{prefix}" in {store.path}. Give its id, as it was printed.')
    return sorted(runs, key=lambda each: -each.details["began"])


def run_to_resume(store: Store, asked: RunSpec, kinds: Sequence[RunKind], prefix: str) -> StoredRun:
    """The stored run that agrees with all that was asked: the closest match, then the latest."""
    runs, wanted = stored_runs(store, kinds, prefix), _public(asked.to_json())
    if not runs:
        raise UsageError(f"There is nothing to resume: {store.path} holds no {asked.kind}.")
    if agreeing := [each for each in runs if not _conflicts(wanted, _public(each.details))]:
        return max(agreeing, key=lambda each: _likeness(wanted, _public(each.details)))
    which = f"The {runs[0].kind}" if prefix else "The latest,"
    conflicts = _conflicts(wanted, _public(runs[0].details))
    raise UsageError(
        f"There is nothing to resume with these parameters in {store.path}. {which} {runs[0].id}"
        f"{'' if prefix else ','} differs in: {', '.join(conflicts)}. "
        "Leave those out to resume it, or go without resuming to start afresh."
    )


def _public(details: RunDetails) -> RunDetails:
    """The details less the settings that only give secrets, which do not tell runs apart."""
    details = masked_details(details)  # an older store has them in full
    settings = [each for each in details["settings"] if not is_only_secrets(*stored_setting(each))]
    return details | {"settings": settings}


def _conflicts(wanted: RunDetails, stored: RunDetails) -> list[str]:
    keys = [key for key in wanted if key not in _MAY_DIFFER and wanted[key] not in _OPEN]
    return [key for key in keys if _text(wanted, key) != _text(stored, key)] + [
        f'the entrant "{label}"'
        for label in wanted["entrants"]
        if label in stored["entrants"]
        and _text(wanted["entrants"], label) != _text(stored["entrants"], label)
    ]


def _likeness(wanted: RunDetails, stored: RunDetails) -> tuple[bool, ...]:
    options = wanted.keys() - {*_MAY_DIFFER, "seed", "seats"}
    same = all(_text(wanted, key) == _text(stored, key) for key in options)
    entrants, league = set(wanted["entrants"]), set(stored["entrants"])
    whole_league = bool(league) and league <= entrants
    # Asking only for more trials, or for one more entrant, says nothing of which run is meant.
    described = whole_league or any(wanted[key] not in _OPEN for key in (*options, "seed"))
    repeated = same and entrants == league and wanted["count"] == stored["count"]
    return repeated, whole_league, described and same


def _text(details: RunDetails, key: str) -> str:
    value = details.get(key)  # an older store lacks the newer keys
    if key == "scenario":
        value = value or DEFAULT
    elif key == "settings":
        value = sorted(value or (), key=lambda setting: setting["path"])
    return json.dumps(value, sort_keys=True)


def lost_connection(result: TrialResult) -> bool:
    """Whether it failed in a way that says nothing of its participants, so is worth a retry."""
    return result.error is not None and result.error.kind == "connection"


def played(records: Iterable[TrialRecord]) -> dict[LabelAndSeed, TrialRecord]:
    """The trials that count. Those that were stopped or interrupted are to be played again."""
    trials: dict[LabelAndSeed, TrialRecord] = {}
    for record in records:
        key = record.label, record.seed
        if key in trials and lost_connection(trials[key]):  # it was tried again
            del trials[key]
        if record.outcome in _KEPT:
            trials.setdefault(key, record)
    return trials


def kept_trials(
    store: Store, run: str, specs: Mapping[str | None, TrialSpec]
) -> dict[LabelAndSeed, TrialRecord]:
    """What a run has played, if all of it had the parameters that its label has today."""
    if store.count(run=run, outcome="running"):
        raise UsageError(f"{run} is still being played by another process. Let that end first.")
    if NO_LOGIN in repr(specs):
        raise UsageError(f"The record of {run} holds no URL's login. Give that URL again in full.")
    kept = {}
    for key, record in played(store.trials(run=run)).items():
        if spec := specs.get(record.label):
            if not was_played_with(record, spec):
                raise UsageError(
                    f'The project has changed the parameters of "{record.label or record.scenario}"'
                    f" since {run} was played, so old and new trials would not compare. Undo that "
                    f"(`trialyard trials show {record.id[:8]}` has the old ones), or start afresh."
                )
            history = partial(stored_history, store.path, key_of(store, record), spec)
            kept[key] = with_history(record, history)
    return kept


def refuse_if_self_seeded(run: str, records: Iterable[TrialRecord]) -> None:
    if any(SEEDS_ITSELF.text in record.warnings for record in records):
        raise UsageError(
            f"{run} cannot be resumed. Its environment is a vector that seeds itself, so its "
            "trials repeat only as a whole run, and a new vector might play the same episodes "
            "again. Play the whole run afresh, or start another with a later seed."
        )


def busy_seconds(records: Iterable[TrialRecord]) -> float:
    """The time during which any of these trials was under way."""
    total = reached = 0.0
    for started, ended in sorted((each.started, each.ended or each.started) for each in records):
        total += max(ended - max(started, reached), 0)
        reached = max(reached, ended)
    return total
