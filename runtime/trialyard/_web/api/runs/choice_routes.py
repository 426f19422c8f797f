"""The routes behind judging side by side. A sample's return and variant come only with a choice."""

import shlex
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter

from trialyard._base.errors import UsageError, suggest
from trialyard._config.scalars import quoted
from trialyard._spaces.json_form import to_json
from trialyard._store.exports.choice_pairs import why_no_pair
from trialyard._store.note_table import check_samples
from trialyard._store.reader import Store
from trialyard._store.results import totals_of
from trialyard._store.scores.choices import add_choice, all_choices, choice_between
from trialyard._store.scores.run_table import RunRow
from trialyard._store.trial_record import TrialRecord, setup_of
from trialyard._web.api.bodies import INTERNAL_ROUTE, Choose, body_of
from trialyard._web.api.context import ApiContext
from trialyard._web.api.runs.reading import refusing_bad_input, with_run
from trialyard._web.refusals import Refusal

_Change = Callable[[Store, TrialRecord, TrialRecord, str], object]


def choice_routes(api: ApiContext) -> APIRouter:
    router, repository = APIRouter(prefix="/api"), api.repository

    async def pair_after(a: str, b: str, actor: str | None, change: _Change) -> Any:
        def work(store: Store) -> Any:
            left, right = store.trial(a), store.trial(b)
            check_samples(left, right)
            if running := [each.id for each in (left, right) if not each.outcome]:
                raise UsageError(f"Trial {running[0]} is still being played. Wait for its end.")
            judged = _judged_actor(left, actor)
            change(store, left, right, judged)
            return to_json(_pair_document(store, left, right, judged))

        with refusing_bad_input():
            if found := await repository.in_fresh_store(work):
                return found
        raise Refusal(409, "not_recorded", "This server has no recorded trials to compare.")

    @router.get("/pair", **INTERNAL_ROUTE)
    @api.route
    async def show_pair(a: str = "", b: str = "", actor: str | None = None) -> Any:
        """Two samples of one task, and the choice between them if there is one."""
        return await pair_after(a, b, actor, lambda *_: None)

    @router.get("/pair/export", **INTERNAL_ROUTE)
    @api.route
    async def check_export(a: str, b: str, actor: str) -> Any:
        """Why a choice would export no pair, or null. It reads all the ticks of both samples."""

        def read(store: Store) -> dict[str, Any]:
            left, right = store.trial(a), store.trial(b)
            check_samples(left, right)
            return {"obstacle": why_no_pair(store, left, right, _judged_actor(left, actor))}

        with refusing_bad_input():
            return await repository.in_store(read) or {"obstacle": None}

    @router.post("/pair", **INTERNAL_ROUTE)
    @api.route
    async def choose(body: Annotated[Choose, body_of(Choose)]) -> Any:
        """Keep a choice, in place of any earlier one."""

        def add(store: Store, left: TrialRecord, right: TrialRecord, actor: str) -> None:
            chosen, rejected = (right, left) if body.choice == "b" else (left, right)
            add_choice(store, chosen, rejected, actor, tie=body.choice == "tie")

        return await pair_after(body.a, body.b, body.actor, add)

    @router.get("/runs/{id}/pairs", **INTERNAL_ROUTE)
    @api.route
    async def next_pair(
        id: str, task: str | None = None, actor: str | None = None, a: str = "", b: str = ""
    ) -> Any:
        """How many of a run's pairs are judged, and the next after `a` and `b` that is not."""

        def read(store: Store, run: RunRow) -> dict[str, Any]:
            pairings = repository.runs.pairings(store, run.id)
            if task is not None:
                pairings = pairings.of_task(task)
            found: dict[str, Any] = {"run": run.id, "total": pairings.total}
            if (example := pairings.first_trial) is None:
                return found | {"judged": 0, "next": None}
            judged = pairings.judged(all_choices(store), _judged_actor(store.trial(example), actor))
            words = "export", "pairs.jsonl", "--format", "pairs", "--score", "choice"
            return found | {
                "judged": len(judged),
                "next": pairings.next(judged, frozenset((a, b))),
                "export": shlex.join(
                    ["trialyard", *words, "--run", run.id, "--store", str(store.path)]
                ),
            }

        return await with_run(api, id, read)

    return router


def _judged_actor(record: TrialRecord, named: str | None) -> str:
    """The one that was named; or else one that the run varies; or else a model; or the first."""
    actors = list(record.returns)
    if named is not None and named not in actors:
        raise UsageError(f"The trial has no actor {quoted(named)}. {suggest(named[:80], actors)}")
    if not actors:
        raise UsageError(f"Trial {record.id} has no actor to judge.")
    varied = (it for it in actors for path in record.variant if path.startswith(f"actors.{it}."))
    coached = {each.seat for each in setup_of(record)[0].coaches}  # their tokens may be a coach's
    models = [each.actor for each in totals_of(record) if each.kind == "tokens"]
    return named or next(varied, None) or min(models, key=coached.__contains__, default=actors[0])


def _pair_document(
    store: Store, left: TrialRecord, right: TrialRecord, actor: str
) -> dict[str, Any]:
    choice = choice_between(store, left, right, actor) or choice_between(store, left, right)

    def side(record: TrialRecord) -> dict[str, Any]:
        shown = {"id": record.id, "ticks": record.ticks, "failed": record.error is not None}
        told = {"returns": record.returns, "variant": record.variant}
        return shown | (told if choice else {})

    return {
        "run": left.run,
        "task": left.task,
        "actor": actor,
        "actors": list(left.returns),
        "a": side(left),
        "b": side(right),
        "choice": choice and ("tie" if choice.is_tie else "a" if choice.chosen == left.id else "b"),
    }
