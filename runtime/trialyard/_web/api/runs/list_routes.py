"""The route behind the page's list of trials. Its filters are those of `trialyard trials list`."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from starlette.datastructures import QueryParams

from trialyard._base.errors import UsageError, suggest
from trialyard._base.figures import counted
from trialyard._config.scalars import quoted
from trialyard._eval.reports.report import Report
from trialyard._eval.reports.stored import SUBSETS, TrialScores, trials_behind
from trialyard._eval.reports.task_scores import ScoresByTask
from trialyard._eval.tournaments import RESULTS, Games
from trialyard._project import parse_setting
from trialyard._run.resuming.stored_runs import KEPT_OUTCOMES, find_run
from trialyard._run.tasks.variants import variant_filter
from trialyard._store.queries import NarrowFilter
from trialyard._store.reader import Store
from trialyard._store.reads.listing import TrialPage, ranked_page, stored_page
from trialyard._store.reads.unmet_filters import unmet_filters
from trialyard._store.scores.run_table import keys_in_run
from trialyard._web.api.bodies import INTERNAL_ROUTE
from trialyard._web.api.context import ApiContext
from trialyard._web.api.repository import entry
from trialyard._web.api.runs.cache import RunCache
from trialyard._web.api.runs.reading import refusing_bad_input
from trialyard._web.api.trial_reader import seats_of

PAGE = 50

_TEXTS = ("scenario", "outcome", "run", "task", "implementation", "actor", "label")
_FAILURES = ("failure", "participant")
_NUMBERS: dict[str, Callable[[str], Any]] = {"seed": int, "min_return": float, "max_return": float}
_OF_A_RUN = ("only", "entrant", "result", "rival", "score", "like")
_NAMES = (*_TEXTS, *_FAILURES, *_NUMBERS, *_OF_A_RUN, "id", "variant", "sort", "page")
_SIDES = ("higher", "lower")
_ONLY = ("latest", "played", *SUBSETS, *_SIDES)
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
            if sort.removeprefix("-") == "score" and "score" not in given:
                raise UsageError('To sort by a score, name it, as in "score=rating".')

            def read(store: Store) -> dict[str, Any]:
                return _stored_list(store, repository.runs, chosen, given, sort, offset)

            if api.backend.store is not None:
                return await repository.in_fresh_store(read) or _document(TrialPage([], 0), [])
            if named := given.keys() & _OF_A_RUN:
                raise UsageError(f"{quoted(min(named))} needs a store, and there is none.")
            page = await repository.unstored(chosen, sort, PAGE, offset)
            return _document(page, repository.runs.exclusions(None, page.records))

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


def _stored_list(
    store: Store,
    runs: RunCache,
    chosen: NarrowFilter,
    given: Mapping[str, str],
    sort: str,
    offset: int,
) -> dict[str, Any]:
    scores: TrialScores | None = None
    remarks: list[str] = []
    if named := given.keys() & _OF_A_RUN:
        if chosen.run is None or (run := find_run(store, chosen.run)) is None:
            raise UsageError(f"{quoted(min(named))} is about the trials of a run. Name the run.")
        chosen = _narrowed(store, runs, run, chosen, given)
        if "score" in given:
            scores = runs.scores(store, run, given["score"])
        if "result" in given:
            remarks += _games_and_results(runs.games(store, run), given)
    if scores is not None and sort.removeprefix("-") == "score":
        page = ranked_page(store, chosen, _rank(scores, chosen.actor, sort), PAGE, offset)
    else:
        page = stored_page(store, chosen, sort, PAGE, offset)
    if not page.total:
        names = {it: getattr(chosen, it) for it in ("run", "task", "actor", "variant")}
        remarks += unmet_filters(store, names)
    document = _document(page, runs.exclusions(store, page.records))
    if scores is not None:
        for row in document["trials"]:
            row["scores"] = scores.get(row["id"], {})
    return document | {"remarks": remarks}


def _rank(scores: TrialScores, actor: str | None, sort: str) -> Callable[[str], float]:
    """By the actor's or team's score, or else the best. Trials with none come last either way."""
    sign = -1 if sort.startswith("-") else 1

    def rank(trial: str) -> float:
        own = [score for name, score in scores.get(trial, {}).items() if actor in (None, name)]
        return sign * max(own) if own else math.inf

    return rank


def _games_and_results(games: Games, given: Mapping[str, str]) -> Iterator[str]:
    """Yield a remark if a count of the ranking is not that of its games."""
    entrant, result, rival = given["entrant"], given["result"], given.get("rival")
    tally, played = games.tally(entrant, result, rival), len(games.keys(entrant, result, rival))
    if tally != played:
        against = f" against {rival}" if rival else ""
        yield (
            f"The {tally:,} {result} of {entrant}{against} come from {counted(played, 'game')}. "
            "A game counts once for every two sides that different entrants play."
        )


def _narrowed(
    store: Store, runs: RunCache, run: str, chosen: NarrowFilter, given: Mapping[str, str]
) -> NarrowFilter:
    """Keep to the trials behind one figure of a run's report or ranking."""
    if "entrant" in given:
        games = runs.games(store, run)
        for name, known in ("entrant", games.labels), ("rival", games.labels), ("result", RESULTS):
            _check(name, given.get(name), known)
        keys = games.keys(given["entrant"], given.get("result"), given.get("rival"))
        chosen = replace(chosen, keys=keys)
    elif given.keys() & {"result", "rival"}:
        raise UsageError('"result" and "rival" describe the games of an entrant. Name the entrant.')
    if like := given.get("like"):
        trial = store.trial(like).id
        alike = (each.keys.values() for each in runs.failures(store, run) if trial in each.keys)
        if (failed := next(alike, None)) is None:
            raise UsageError(f"Trial {trial} is none of the run's failures, or was played again.")
        chosen = _among(chosen, failed)
    _check("only", only := given.get("only"), _ONLY)
    if only in SUBSETS:
        ids = trials_behind(store, run, only, chosen.actor, given.get("score"))
        return _among(chosen, keys_in_run(store, run, ids))
    if only in _SIDES:
        tasks = _differing_tasks(*runs.report(store, run, given.get("score")), chosen, only)
        chosen = replace(chosen, tasks=tasks)
    if only:
        outcomes = None if only == "latest" else KEPT_OUTCOMES
        return replace(chosen, outcomes=outcomes, not_keys=[*runs.counts(store, run).superseded])
    return chosen


def _among(chosen: NarrowFilter, keys: Iterable[int]) -> NarrowFilter:
    return replace(chosen, keys=[*keys] if chosen.keys is None else [*{*keys} & {*chosen.keys}])


def _differing_tasks(
    report: Report, by_task: ScoresByTask, chosen: NarrowFilter, side: str
) -> list[str]:
    """The tasks on which the chosen variant is "higher" or "lower" than the baseline."""

    # As JSON, since in Python the variants 1 and True are equal.
    def name(of: Any) -> str:
        return json.dumps([of.actor, of.variant], sort_keys=True)

    for each in report.comparisons:
        if name(each) == name(chosen):
            own, baseline = map([*map(name, report.groups)].index, map(name, each.groups))
            return by_task.leading(*((own, baseline) if side == "higher" else (baseline, own)))
    raise UsageError(f'"{side}" needs an actor, and a variant that is compared with the baseline.')


def _check(name: str, value: str | None, known: Any) -> None:
    if value is not None and value not in known:
        raise UsageError(f'"{name}" cannot be {quoted(value)}. {suggest(value[:80], known)}')


def _document(page: TrialPage, exclusions: list[str | None]) -> dict[str, Any]:
    trials: list[dict[str, Any]] = [
        entry(it)
        | {"run": it.run, "label": it.label, "exclusion": exclusion, "warnings": []}
        | {"players": seats_of(it)}
        for it, exclusion in zip(page.records, exclusions, strict=True)
    ]
    return {"trials": trials, "total": page.total, "per_page": PAGE, "remarks": []}
