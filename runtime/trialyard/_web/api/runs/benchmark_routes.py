"""The routes that start and poll benchmarks."""

import asyncio
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter

from trialyard._config.scalars import quoted
from trialyard._eval.benchmarks import benchmark_result
from trialyard._run.options import TrialOptions
from trialyard._run.run_spec import RunSpec
from trialyard._run.runner import Runner
from trialyard._run.schedules import Results, Schedule, seeds
from trialyard._spaces.json_form import to_json
from trialyard._web.api.bodies import StartBenchmark, body_of, field_errors, route_docs
from trialyard._web.api.context import ApiContext
from trialyard._web.refusals import Refusal, json_response

_BENCHMARKS_KEPT = 100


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


def benchmark_routes(api: ApiContext) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["Rankings"])
    benchmarks: dict[str, _Benchmark] = {}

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
        if done and len(benchmarks) >= _BENCHMARKS_KEPT:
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

    return router
