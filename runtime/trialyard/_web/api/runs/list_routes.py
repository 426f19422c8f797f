"""The route behind the page's list of trials. Its filters are those of `trialyard trials list`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from starlette.datastructures import QueryParams

from trialyard._base.errors import UsageError, suggest
from trialyard._config.scalars import quoted
from trialyard._eval.reports.report import Report
from trialyard._eval.reports.stored import SUBSETS, trials_behind
from trialyard._eval.reports.task_scores import ScoresByTask
from trialyard._eval.tournaments import RESULTS
from trialyard._project import parse_setting
from trialyard._run.resuming.stored_runs import KEPT_OUTCOMES, find_run
from trialyard._run.tasks.variants import variant_filter
from trialyard._store.listing import TrialPage, stored_page
from trialyard._store.queries import NarrowFilter
from trialyard._store.reader import Store, TrialRecord, key_of
from trialyard._store.scores.run_table import keys_of
from trialyard._store.unmet_filters import unmet_filters
from trialyard._web.api.bodies import INTERNAL_ROUTE
from trialyard._web.api.context import ApiContext
from trialyard._web.api.repository import entry
from trialyard._web.api.runs.cache import RunCache
from trialyard._web.api.runs.reading import refusing_bad_input

PAGE = 50

_TEXTS = ("scenario", "outcome", "run", "task", "implementation", "actor", "label")
_FAILURES = ("failure", "participant")
_NUMBERS: dict[str, Callable[[str], Any]] = {"seed": int, "min_return": float, "max_return": float}
_OF_A_RUN = ("only", "entrant", "result", "rival", "score")
_NAMES = (*_TEXTS, *_FAILURES, *_NUMBERS, *_OF_A_RUN, "id", "variant", "sort", "page")
_SCORED = (*SUBSETS, "higher", "lower")
_ONLY = ("latest", "played", *_SCORED)
_LAST_PAGE = 2**40


async def _query(request: Request) -> QueryParams:
    return request.query_params


def list_routes(api: ApiContext) -> APIRouter:
    router, repository = APIRouter(prefix="/api"), api.repository

    @router.get("/trial-list", **INTERNAL_ROUTE)
    @api.route
    async def trial_list(query: Annotated[Any, Depends(_query)]) -> Any:
        """One page of trials. It takes the query of the page's address `#/trials`."""
        with refusing_bad_input():
            given = _given(query)
            chosen = _filter(given, query.getlist("variant"))
            sort, offset = given.get("sort", "-started"), PAGE * (_page(given) - 1)

            def read(store: Store) -> dict[str, Any]:
                narrowed = _narrowed(store, repository.runs, chosen, given)
                found = stored_page(store, narrowed, sort, PAGE, offset)
                names = {it: getattr(chosen, it) for it in ("run", "task", "actor", "variant")}
                remarks = [] if found.total else list(unmet_filters(store, names))
                return _document(found, _superseded(store, repository.runs, found), remarks)

            if api.backend.store is None:
                if named := given.keys() & _OF_A_RUN:
                    raise UsageError(f"{quoted(min(named))} needs a store, and there is none.")
                return _document(await repository.unstored(chosen, sort, PAGE, offset), set(), [])
            return await repository.in_fresh_store(read) or _document(TrialPage([], 0), set(), [])

    return router


def _given(query: QueryParams) -> dict[str, str]:
    """The values by name. A name may have a flag's dashes, and an empty value is none."""
    given: dict[str, str] = {}
    for written, value in query.multi_items():
        if (name := written.replace("-", "_")) not in _NAMES:
            raise UsageError(f"There is no filter {quoted(name)}. {suggest(name[:80], _NAMES)}")
        if name in given and name != "variant":
            raise UsageError(f"The address has {quoted(name)} twice. Leave one out.")
        if value:
            given[name] = value
    return given


def _filter(given: Mapping[str, str], variants: list[str]) -> NarrowFilter:
    filters: dict[str, Any] = {name: given.get(name) for name in (*_TEXTS, *_FAILURES)}
    for name in given.keys() & _NUMBERS:
        try:
            filters[name] = _NUMBERS[name](given[name])
        except ValueError:
            wanted = "A seed is a whole number" if name == "seed" else "A return is a number"
            raise UsageError(f"{wanted}, and {quoted(given[name])} is not.") from None
    variant = variant_filter(parse_setting(each, "--variant") for each in variants if each)
    return NarrowFilter(**filters, id_prefix=given.get("id"), variant=variant or None)


def _page(given: Mapping[str, str]) -> int:
    text = given.get("page", "1")
    if not (text.isdecimal() and 1 <= float(text) <= _LAST_PAGE):
        raise UsageError(f"Pages are numbered from 1, and there is none {quoted(text)}.")
    return int(text)


def _narrowed(
    store: Store, runs: RunCache, chosen: NarrowFilter, given: Mapping[str, str]
) -> NarrowFilter:
    """Keep to the trials behind one figure of a run's report or ranking."""
    if not (named := given.keys() & _OF_A_RUN):
        return chosen
    if chosen.run is None or (run := find_run(store, chosen.run)) is None:
        raise UsageError(f"{quoted(min(named))} chooses among the trials of a run. Name the run.")
    if "entrant" in given:
        games = runs.games(store, run)
        for name, known in ("entrant", games.labels), ("rival", games.labels), ("result", RESULTS):
            _check(name, given.get(name), known)
        keys = games.keys(given["entrant"], given.get("result"), given.get("rival"))
        chosen = replace(chosen, keys=keys)
    elif named & {"result", "rival"}:
        raise UsageError('"result" and "rival" describe the games of an entrant. Name the entrant.')
    _check("only", only := given.get("only"), _ONLY)
    if only in SUBSETS:
        ids = trials_behind(store, run, only, chosen.actor, given.get("score"))
        keys = keys_of(store, run, ids)
        return replace(chosen, keys=keys if chosen.keys is None else [*{*keys} & {*chosen.keys}])
    if only in _SCORED:
        tasks = _differing_tasks(*runs.report(store, run, given.get("score")), chosen, only)
        chosen = replace(chosen, tasks=tasks)
    elif "score" in given:
        raise UsageError(f'"score" needs "only" to be one of: {", ".join(_SCORED)}.')
    if only:
        outcomes = None if only == "latest" else KEPT_OUTCOMES
        return replace(chosen, outcomes=outcomes, not_keys=[*runs.counts(store, run).superseded])
    return chosen


def _differing_tasks(
    report: Report, by_task: ScoresByTask, chosen: NarrowFilter, side: str
) -> list[str]:
    """The tasks on which the chosen variant is "higher" or "lower" than the baseline."""
    for each in report.comparisons:
        if (each.actor, each.variant) == (chosen.actor, chosen.variant):
            own, baseline = map(report.groups.index, each.groups)
            return by_task.leading(*((own, baseline) if side == "higher" else (baseline, own)))
    raise UsageError(f'"{side}" needs an actor, and a variant that is compared with the baseline.')


def _check(name: str, value: str | None, known: Any) -> None:
    if value is not None and value not in known:
        raise UsageError(f'"{name}" cannot be {quoted(value)}. {suggest(value[:80], known)}')


def _superseded(store: Store, runs: RunCache, page: TrialPage) -> set[str]:
    """The ids of the page's trials that were played again."""
    shown = {record.run for record in page.records}
    keys = {run: runs.counts(store, run).superseded for run in shown if run}
    doubtful = (record for record in page.records if record.run and keys[record.run])
    return {each.id for each in doubtful if key_of(store, each) in keys[each.run or ""]}


def _document(page: TrialPage, superseded: set[str], remarks: list[str]) -> dict[str, Any]:
    def row(record: TrialRecord) -> dict[str, Any]:
        more = {"run": record.run, "label": record.label, "superseded": record.id in superseded}
        return entry(record) | more | {"warnings": []}

    trials = list(map(row, page.records))
    return {"trials": trials, "total": page.total, "per_page": PAGE, "remarks": remarks}
