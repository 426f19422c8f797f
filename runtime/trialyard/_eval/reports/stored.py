"""The report of runs that are in a store."""

from collections.abc import Sequence
from typing import get_args

from trialyard._base.errors import UsageError
from trialyard._eval.reports.building import DEFAULT_THRESHOLD, RunLayout, build_report
from trialyard._eval.reports.report import Report
from trialyard._run.resuming.stored_runs import StoredRun, find_run, stored_runs
from trialyard._run.run_spec import RunKind
from trialyard._store.reader import Store
from trialyard._store.scores.seat_table import rows_by_task


def stored_report(
    store: Store,
    runs: Sequence[str] = (),
    threshold: float = DEFAULT_THRESHOLD,
    score: str | None = None,
) -> Report:
    """Report the runs with these ids or prefixes, or else the latest. It needs no project."""
    layouts = list(map(_layout, _found(store, runs)))
    trials = rows_by_task(store, [each.id for each in layouts], score)
    return build_report(layouts, trials, threshold, score)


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


def _layout(run: StoredRun) -> RunLayout:
    return RunLayout(
        id=run.id,
        kind=run.kind,
        variants=run.details.get("variants") or (),
        samples=run.details.get("samples") or 1,
        tasks=run.details.get("count") or 0,
    )
