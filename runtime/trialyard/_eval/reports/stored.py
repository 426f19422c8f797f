"""The report of runs that are in a store."""

from collections.abc import Sequence

from trialyard._base.errors import UsageError
from trialyard._eval.reports.building import DEFAULT_THRESHOLD, RunLayout, build_report
from trialyard._eval.reports.report import Report
from trialyard._run.resuming.stored_runs import StoredRun, stored_runs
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


def _found(store: Store, prefixes: Sequence[str]) -> list[StoredRun]:
    known = stored_runs(store, ["run", "benchmark", "tournament"])
    if not prefixes:
        if not known:
            raise UsageError(f"{store.path} holds no run to report. `trialyard run` plays one.")
        return known[:1]
    runs = [_named(store, known, prefix) for prefix in prefixes]
    for index, run in enumerate(runs):
        if run in runs[:index]:
            raise UsageError(f"The run {run.id} is named twice. Name different runs to compare.")
        if run.kind != runs[0].kind:
            raise UsageError(
                f"{runs[0].id} is a {runs[0].kind} and {run.id} is a {run.kind}, so they have no "
                "tasks in common. Report each one by itself."
            )
    return runs


def _named(store: Store, known: list[StoredRun], prefix: str) -> StoredRun:
    if not prefix:  # as from an unset variable
        raise UsageError("The id of a run is empty.")
    matches = [each for each in known if each.id.startswith(prefix.lower())]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UsageError(
            f'Several runs start with "{prefix}", such as {matches[0].id} and {matches[1].id}. '
            "Give more of the id."
        )
    if store.count(run=prefix.lower()):
        raise UsageError(
            f'The run "{prefix}" played forks or a list of trials, which have no tasks to report '
            f"on. `trialyard trials list --run {prefix}` shows their returns."
        )
    latest = f" The latest are {', '.join(each.id for each in known[:5])}." if known else ""
    raise UsageError(f'There is no run "{prefix}" in {store.path}.{latest}')


def _layout(run: StoredRun) -> RunLayout:
    return RunLayout(
        id=run.id,
        kind=run.kind,
        variants=run.details.get("variants") or (),
        samples=run.details.get("samples") or 1,
        tasks=run.details.get("count") or 0,
    )
