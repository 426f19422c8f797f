"""The routes that start and poll benchmarks, and read recorded runs."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter, Query

from trialyard._base.errors import suggest
from trialyard._config.scalars import quoted
from trialyard._core.outcomes import Outcome
from trialyard._eval.benchmarks import benchmark_result
from trialyard._eval.reports.building import DEFAULT_THRESHOLD
from trialyard._run.options import TrialOptions
from trialyard._run.run_spec import RunSpec
from trialyard._run.runner import Runner
from trialyard._run.schedules import Results, Schedule, seeds
from trialyard._spaces.json_form import to_json
from trialyard._store.reader import Store
from trialyard._store.scores.run_table import (
    KINDS,
    RunRow,
    failure_groups,
    run_page,
    runs_like,
    score_names,
)
from trialyard._web.api.bodies import (
    INTERNAL_ROUTE,
    StartBenchmark,
    body_of,
    field_errors,
    route_docs,
)
from trialyard._web.api.context import ApiContext
from trialyard._web.api.runs.documents import (
    ReportDocument,
    failure_document,
    progress_of,
    ranking_document,
)
from trialyard._web.api.runs.list_routes import refusing_bad_input
from trialyard._web.refusals import Refusal, json_response

BENCHMARKS_KEPT = 100
_RUNS_PER_PAGE = 25
_Page = Annotated[int, Query(ge=1, le=2**40)]


class _Benchmark:
    """A benchmark that plays in the background, and its progress."""

    def __init__(self, runner: Runner, schedule: Schedule) -> None:
        self._schedule = schedule
        self._played = 0
        self.task = asyncio.create_task(self._play(runner))
        self.task.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def _play(self, runner: Runner) -> Any:
        run = await runner.run(self._schedule)
        gathered: Results = {}
        async with aclosing(run.results()) as results:
            async for place, result in results:
                gathered[place] = result
                self._played += 1
        return to_json(benchmark_result(self._schedule, gathered, run.seconds).to_json())

    def to_json(self) -> dict[str, Any]:
        task, schedule = self.task, self._schedule
        error = "The server stopped." if task.cancelled() else task.done() and task.exception()
        status = "failed" if error else "done" if task.done() else "running"
        return {
            "id": schedule.id,
            "url": f"/api/benchmarks/{schedule.id}",
            "tag": schedule.spec.tag,
            "status": status,
            "played": self._played,
            "total": schedule.total,
            "error": str(error) if error else None,
            "report": task.result() if status == "done" else None,
        }


def run_routes(api: ApiContext) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["Rankings"])
    benchmarks: dict[str, _Benchmark] = {}
    cache = api.repository.runs

    def cancel_all() -> None:
        for each in benchmarks.values():
            each.task.cancel()

    api.backend.on_close.append(cancel_all)

    @router.post("/benchmarks", status_code=202, **route_docs(404, 422, 429, takes=StartBenchmark))
    @api.route
    async def start_benchmark(body: Annotated[StartBenchmark, body_of(StartBenchmark)]) -> Any:
        """Run `trials` of every scenario with the tag. Poll `url` for the report."""
        tags = sorted(
            {tag for each in api.registry.catalog.scenarios.values() for tag in each.tags}
        )
        if body.tag not in tags:
            known = f"The tags are: {', '.join(tags)}." if tags else "None has any."
            message = f"No scenario has the tag {quoted(body.tag)}. {known}"
            raise Refusal(404, "unknown_tag", message, tags=tags)
        with field_errors("seed"):
            seeds(body.trials or 1, body.seed)
        done = [key for key, each in benchmarks.items() if each.task.done()]
        most = api.backend.settings.limits.benchmarks
        if len(benchmarks) - len(done) >= most.value:
            message = f"{most} benchmarks are running already. Wait for one to end."
            raise Refusal(429, "backlogged", message)
        if done and len(benchmarks) >= BENCHMARKS_KEPT:
            del benchmarks[done[0]]
        runner = api.backend.runner
        spec = RunSpec(options=TrialOptions(), tag=body.tag, trials=body.trials, seed=body.seed)
        schedule = runner.schedule(spec)
        benchmarks[schedule.id] = _Benchmark(runner, schedule)
        started = benchmarks[schedule.id].to_json()
        return json_response(started, 202, location=started["url"])

    @router.get("/benchmarks/{id}", **route_docs(404))
    @api.route
    async def show_benchmark(id: str) -> Any:
        """Once `status` is "done", `report` is what `trialyard run --tag --json` prints."""
        if id not in benchmarks:
            raise Refusal(404, "unknown_benchmark", f"There is no benchmark {quoted(id)} here.")
        return benchmarks[id].to_json()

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
            failures = failure_groups(store, run.id, counts.superseded) if has_failures else []
            return progress_of(store, run, counts) | {
                "failures": list(map(failure_document, failures)),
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


async def with_run(
    api: ApiContext, prefix: str, work: Callable[[Store, RunRow], dict[str, Any]]
) -> Any:
    """Return the JSON that `work` makes, on another thread, of the run that `prefix` names."""

    def read(store: Store) -> Any:
        runs = runs_like(store, prefix)
        if runs[1:]:
            message = f"Several runs start with {quoted(prefix)}. Give more of the id."
            raise Refusal(404, "ambiguous_run", message)
        return to_json(work(store, runs[0])) if runs else None

    with refusing_bad_input():
        if found := await api.repository.in_fresh_store(read):
            return found
    raise Refusal(404, "unknown_run", f"There is no run {quoted(prefix)} in this server's store.")
