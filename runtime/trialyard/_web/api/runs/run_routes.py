"""The routes that read recorded runs."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from trialyard._base.errors import suggest
from trialyard._config.scalars import quoted
from trialyard._core.outcomes import Outcome
from trialyard._eval.reports.building import DEFAULT_THRESHOLD
from trialyard._store.reader import Store
from trialyard._store.scores.run_table import KINDS, RunRow, run_page, score_names
from trialyard._web.api.bodies import INTERNAL_ROUTE
from trialyard._web.api.context import ApiContext
from trialyard._web.api.runs.documents import (
    ReportDocument,
    failure_document,
    progress_of,
    ranking_document,
)
from trialyard._web.api.runs.reading import with_run
from trialyard._web.refusals import Refusal

_RUNS_PER_PAGE = 25
_MOST_FAILURE_GROUPS = 50
_Page = Annotated[int, Query(ge=1, le=2**40)]


def run_routes(api: ApiContext) -> APIRouter:
    router = APIRouter(prefix="/api")
    cache = api.repository.runs

    @router.get("/runs", **INTERNAL_ROUTE)
    @api.route
    async def list_runs(kind: str = "", page: _Page = 1) -> Any:
        """The runs in the store with their progress, the last started or resumed first."""
        if kind and kind not in KINDS:
            message = f"{quoted(kind)} is no kind of run. {suggest(kind[:80], KINDS)}"
            raise Refusal(422, "invalid", message)

        def read(store: Store) -> dict[str, Any]:
            rows, total = run_page(store, kind or None, _RUNS_PER_PAGE, _RUNS_PER_PAGE * (page - 1))
            runs = [progress_of(store, each, cache.counts(store, each.id)) for each in rows]
            return {"runs": runs, "total": total}

        found = await api.repository.in_fresh_store(read) or {"runs": [], "total": 0}
        return found | {"per_page": _RUNS_PER_PAGE, "recording": api.backend.store is not None}

    @router.get("/runs/{id}", **INTERNAL_ROUTE)
    @api.route
    async def show_run(id: str) -> Any:
        """A run's progress and failures."""

        def read(store: Store, run: RunRow) -> dict[str, Any]:
            counts = cache.counts(store, run.id)
            has_failures = Outcome.FAILED in counts.outcomes
            failures = cache.failures(store, run.id) if has_failures else []
            return progress_of(store, run, counts) | {
                "failures": list(map(failure_document, failures[:_MOST_FAILURE_GROUPS])),
                "other_failures": sum(len(it.keys) for it in failures[_MOST_FAILURE_GROUPS:]),
                "scores": score_names(store, run.id),
                "has_pairs": (run.details.get("samples") or 1) > 1
                or len(run.details.get("variants") or ()) > 1,
            }

        return await with_run(api, id, read)

    @router.get("/runs/{id}/report", **INTERNAL_ROUTE)
    @api.route
    async def show_report(
        id: str,
        score: str | None = None,
        threshold: float = DEFAULT_THRESHOLD,
        actor: str | None = None,
        sort: str = "task",
        page: _Page = 1,
    ) -> Any:
        """What `trialyard report` prints, with returns over time and a page of tasks."""

        def read(store: Store, run: RunRow) -> dict[str, Any]:
            report, by_task = cache.report(store, run.id, score, threshold)
            return ReportDocument(run, report, by_task).to_json(actor, sort, page)

        return await with_run(api, id, read)

    @router.get("/runs/{id}/ranking", **INTERNAL_ROUTE)
    @api.route
    async def show_ranking(id: str) -> Any:
        """What `trialyard tournament --json` prints, without the trials."""
        return await with_run(
            api, id, lambda store, run: ranking_document(cache.games(store, run.id))
        )

    return router
