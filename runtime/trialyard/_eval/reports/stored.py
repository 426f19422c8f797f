"""The report of runs that are in a store."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from trialyard._base.errors import UsageError
from trialyard._eval.reports.building import DEFAULT_THRESHOLD, RunLayout, build_report, subsets_of
from trialyard._eval.reports.coaching import stored_coaching_notes
from trialyard._eval.reports.report import Report
from trialyard._eval.reports.task_scores import ScoresByTask
from trialyard._eval.scoring.signatures import signatures_on
from trialyard._project.scenarios.layers import DEFAULT
from trialyard._run.resuming.stored_runs import StoredRun, find_run, stored_runs
from trialyard._run.run_spec import RunDetails, RunKind, masked_details
from trialyard._store.reader import Store, table_of
from trialyard._store.scores.run_table import players_of
from trialyard._store.scores.seat_table import rows_by_task
from trialyard._store.setups import digest

SUBSETS = ("unscored", "fallbacks")
TrialScores = dict[str, dict[str, float]]
"""By a trial's id, and then by actor or team."""


def stored_report(
    store: Store,
    runs: Sequence[str] = (),
    threshold: float = DEFAULT_THRESHOLD,
    score: str | None = None,
    by_task: ScoresByTask | None = None,
) -> Report:
    """Report the runs with these ids or prefixes, or else the latest. It needs no project."""
    found = _found(store, runs)
    ids = [each.id for each in found]
    layouts = list(map(_layout, found, _setups(store, found) if found[1:] else [{}]))
    report = build_report(
        layouts, rows_by_task(table_of(store), ids, score), threshold, score, by_task
    )
    if score is not None and len(versions := signatures_on(store, ids, score)) > 1:
        report.warnings.append(
            f'These scores come from {len(versions)} versions of the scorer "{score}", so they may '
            "not compare. `trialyard score --again` scores a run anew."
        )
    report.warnings.extend(stored_coaching_notes(store, ids))
    return report


def trials_behind(
    store: Store, run: str, subset: str, actor: str | None, score: str | None
) -> list[str]:
    """Return the ids of the trials that a run's report counts under one of `SUBSETS`."""
    return [
        it.id
        for it in rows_by_task(table_of(store), [run], score)
        if subset in subsets_of(it, actor)
    ]


def scores_by_trial(store: Store, run: str, score: str) -> TrialScores:
    """Return the scores that a run's report averages."""
    return {
        trial.id: {name: earned[0] for name, earned in trial.noted.items()}
        for trial in rows_by_task(table_of(store), [run], score)
        if trial.noted and trial.counts()
    }


def _found(store: Store, prefixes: Sequence[str | None]) -> list[StoredRun]:
    known = {each.id: each for each in stored_runs(store, get_args(RunKind))}
    runs = []
    for prefix in prefixes or [None]:
        if (found := find_run(store, prefix)) is None:
            raise UsageError(f"{store.path} holds no run to report. `trialyard run` plays one.")
        if found not in known:
            raise UsageError(
                f"The run {found} played forks or a list of trials, which have no tasks to report "
                f"on. `trialyard trials list --run {found}` shows their returns."
            )
        runs.append(known[found])
    for index, run in enumerate(runs):
        if run in runs[:index]:
            raise UsageError(f"The run {run.id} is named twice. Name different runs to compare.")
        if run.kind != runs[0].kind:
            raise UsageError(
                f"{runs[0].id} is a {runs[0].kind} and {run.id} is a {run.kind}, so they have no "
                "tasks in common. Report each one by itself."
            )
    return runs


def _setups(store: Store, runs: list[StoredRun]) -> list[dict[str, Any]]:
    """What each run was played with, as far as the store knows, and with secrets masked."""
    setups, versions = [], [dict(_versions(run.details)) for run in runs]
    for run, own in zip(runs, versions, strict=True):
        details = masked_details(run.details)
        setup = {"scenario": details["scenario"] or DEFAULT, "max_ticks": details["max_ticks"]}
        setup |= {each["path"]: each.get("value", each.get("text")) for each in details["settings"]}
        setup |= players_of(store, run.id)
        setups.append(setup | {it: own[it] for it in own if all(it in each for each in versions)})
    return setups


def _versions(details: RunDetails) -> Iterator[tuple[str, str]]:
    """Of the project's files and implementations, the store has only digests."""
    for name, settings in details.get("implementations", {}).items():
        text = json.dumps(settings, sort_keys=True)
        yield f"settings of the {name}", f"version {digest(text.encode())[:8]}"
    for name, content in details.get("code", {}).items():
        yield f"code of {name}", f"version {content[:8]}"


def _layout(run: StoredRun, setup: dict[str, Any]) -> RunLayout:
    return RunLayout(
        id=run.id,
        kind=run.kind,
        variants=run.details.get("variants") or (),
        samples=run.details.get("samples") or 1,
        tasks=run.details.get("count") or 0,
        setup=setup,
    )
