"""Finds the stored run that a resume continues."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

from trialyard._base.endpoints import CLIENT, normalise_endpoints
from trialyard._base.errors import UsageError
from trialyard._core.outcomes import Outcome
from trialyard._project.scenarios.layers import DEFAULT
from trialyard._project.secret_settings import is_only_secrets
from trialyard._run.run_spec import (
    RunDetails,
    RunKind,
    RunSpec,
    masked_details,
    may_change,
    stored_setting,
)
from trialyard._store.reader import Store
from trialyard._store.scores.run_table import noted_runs, unnoted_runs

KEPT_OUTCOMES = (Outcome.FINISHED, Outcome.TRUNCATED, Outcome.FAILED)
"""Trials that were stopped or interrupted are to be played again."""

_GROWING = ("count", "entrants", "vector", "vary")
"""These do not tell runs apart. `vary` is compared as `variants`, however it was written."""
_OPEN: tuple[object, ...] = (None, [], {})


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
    runs.sort(key=lambda each: -each.details["began"])
    if not prefix:
        return runs
    named = _named(store, [each.id for each in runs], prefix, kinds[0])
    return [each for each in runs if each.id == named]


def find_run(store: Store, prefix: str | None) -> str | None:
    """Return the id of the run with this prefix, or else of the one last started or resumed.

    Forks and lists of trials are the latest only in a store that has no other run.
    """
    runs = [each.id for each in stored_runs(store, get_args(RunKind))]
    if prefix is None:
        return next(iter(runs or unnoted_runs(store)), None)
    if prefix == "":  # as from an unset variable
        raise UsageError("The id of a run is empty.")
    if not isinstance(prefix, str):
        raise UsageError(f"A run is named by its id, not by {prefix!r:.80}.")
    return _named(store, runs + unnoted_runs(store), prefix, "run")


def _named(store: Store, runs: Sequence[str], prefix: str, kind: str) -> str:
    matches = [run for run in runs if run.startswith(prefix.lower())]
    if len(matches) > 1:
        raise UsageError(
            f'Several {kind}s start with "{prefix}", such as {matches[0]} and {matches[1]}. '
            "Give more of the id."
        )
    if not matches:
        latest = f" The latest are {', '.join(runs[:5])}." if runs else ""
        raise UsageError(f'There is no {kind} "{prefix}" in {store.path}.{latest}')
    return matches[0]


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
    """What was asked for, and is otherwise in the stored run. Tasks are compared one by one."""
    keys = ("scenario", "tag", "max_ticks", "seed", "seats", "variants")
    found = [k for k in keys if wanted[k] not in _OPEN and _text(wanted, k) != _text(stored, k)]
    settings = [each for each in wanted["settings"] if not may_change(*stored_setting(each))]
    known = {*map(_sorted_json, stored["settings"])}
    if paths := [each["path"] for each in settings if _sorted_json(each) not in known]:
        found.append(f"settings ({', '.join(paths)})")
    if wanted["tasks"] and not (stored.get("tasks") or stored.get("parameters")):
        found.append("tasks")
    if wanted["environment"] and not _is_same_player(wanted["environment"], stored["environment"]):
        found.append("environment")
    for key in ("actors", "coaches"):
        players = stored.get(key, {})  # release 1 stored no coaches
        if not all(_is_same_player(each, players.get(name)) for name, each in wanted[key].items()):
            found.append(key)
    return found + [
        f'the entrant "{label}"'
        for label, each in wanted["entrants"].items()
        if label in stored["entrants"] and not _is_same_player(each, stored["entrants"][label])
    ]


def _is_same_player(wanted: RunDetails, stored: RunDetails | None) -> bool:
    """Whether they differ at most in the address of a service."""

    def described(player: RunDetails) -> str:
        is_client = normalise_endpoints(player.get("endpoint", "")) == CLIENT
        return _sorted_json(player | {"endpoint": is_client})

    stored = stored or {"implementation": ""}
    if wanted.get("implementation") == "":
        wanted = wanted | {"implementation": stored.get("implementation")}
    return described(wanted) == described(stored)


def _likeness(wanted: RunDetails, stored: RunDetails) -> tuple[bool, ...]:
    options = wanted.keys() - {*_GROWING, "seed", "seats"}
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
    elif key == "variants":  # the order of the paths makes no difference, but the baseline does
        value = value and [value[0], sorted(map(_sorted_json, value))]
    elif key == "settings":
        value = sorted(value or (), key=lambda setting: setting["path"])
    return _sorted_json(None if value in _OPEN else value)


def _sorted_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
