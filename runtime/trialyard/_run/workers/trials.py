"""The caller's side of a trial that plays on a worker."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import time

from trialyard._base.endpoints import CLIENT
from trialyard._base.errors import TrialyardError, UsageError
from trialyard._core.outcomes import Failure, Outcome
from trialyard._engine.external_seats import human_seats
from trialyard._engine.handle import STOPPED_BY_OWNER, TrialHandle
from trialyard._engine.plan import Plan
from trialyard._run.workers.messages import Prepare, Stop
from trialyard._store.decoding import Types
from trialyard._store.history import History
from trialyard._store.reader import stored_history
from trialyard._store.results import TrialResult, with_history
from trialyard._store.ticks.chunks import decode_chunk
from trialyard._store.writer import TrialHeader

ATTEMPTS = 3
"""For each trial. The last is alone on its worker, in case it is the trial that kills them."""
CRASH_ADVICE = "Look for code that exits, crashes or runs out of memory."
LOST_EVERY_WORKER = (
    f"the trial lost its worker {ATTEMPTS} times, the last time with no other trial on it: {{}}. "
    + CRASH_ADVICE
)


def refuse_for_workers(plan: Plan) -> None:
    """Raise `UsageError` for a trial that needs a person, a client or steering."""
    advice = "so it cannot run on workers or on Ray. Run it without them."
    people = human_seats(plan)
    for seat in plan.spec.players:
        if seat.endpoint == CLIENT:
            raise UsageError(f'The seat "{seat.name}" is left open for a client, {advice}')
        if seat.name in people:
            raise UsageError(f'The seat "{seat.name}" is played by a human, {advice}')
    if plan.needs_steering:
        raise UsageError(f"This trial is manual and needs steering, {advice}")


def result_without_worker(
    plan: Plan,
    trial_id: str,
    seed: int,
    recorded: TrialResult | None,
    stop_reason: str | None,
    problem: str,
) -> TrialResult:
    """End a trial as far as it is recorded: as stopped if there is a reason, or else as failed."""
    spec = plan.spec
    result = recorded or TrialResult(
        id=trial_id,
        scenario=spec.scenario,
        seed=seed,
        state="pending",
        outcome=None,
        reason="",
        ticks=0,
        returns={actor.name: 0.0 for actor in spec.actors},
        team_returns=dict.fromkeys(spec.teams, 0.0),
        error=None,
        warnings=[],
        run=plan.origin.run,
        **plan.origin.key.fields_of(seed),
    )
    if result.outcome:
        return result
    if stop_reason is not None:
        return replace(result, state="ended", outcome=Outcome.STOPPED, reason=stop_reason)
    error = Failure(spec.environment.name, result.ticks, "connection", problem)
    return replace(result, state="ended", outcome=Outcome.FAILED, reason=str(error), error=error)


@dataclass(frozen=True, slots=True)
class PreparedPlan:
    """A trial's options, planned here and pickled for the workers."""

    plan: Plan
    prepare: Prepare


class WorkerTrial(TrialHandle):
    """The handle of a trial on a worker, and what the pool knows of its attempts."""

    def __init__(
        self,
        prepared: PreparedPlan,
        trial_id: str,
        seed: int,
        on_stop: Callable[["WorkerTrial"], None],
    ) -> None:
        self._id, self._seed = trial_id, seed
        self.prepared = prepared
        self.ended: asyncio.Future[TrialResult] = asyncio.get_running_loop().create_future()
        self.header = TrialHeader(
            prepared.plan.spec, prepared.plan.provenance, prepared.plan.origin, time()
        )
        self.losses = 0
        self.stopping: Stop | None = None
        self.recorded: TrialResult | None = None
        """As far as the store has this attempt."""
        self._on_stop = on_stop

    @property
    def is_stopping_hard(self) -> bool:
        return self.stopping is not None and self.stopping.hard

    def stop(self, reason: str = STOPPED_BY_OWNER, *, hard: bool = False) -> None:
        if not (self.ended.done() or self.is_stopping_hard):
            self.stopping = Stop(self.id, reason, hard)
            self._on_stop(self)

    def result_without_worker(self, loss: str = "") -> TrialResult:
        """The result of a trial that was stopped before it had a worker, or lost too many."""
        reason = self.stopping.reason if self.stopping else None
        plan, problem = self.prepared.plan, LOST_EVERY_WORKER.format(loss)
        return result_without_worker(plan, self.id, self.seed, self.recorded, reason, problem)

    def end(self, result: TrialResult, chunk: bytes | None, store: Path | None) -> None:
        spec, history = self.header.spec, None
        if self.prepared.plan.keep_ticks:
            ticks = partial(decode_chunk, chunk, spec, Types()) if chunk else list
            history = partial(History, spec, Types(), ticks)
        elif store:
            history = partial(stored_history, store, self.header.key, spec)
        if not self.ended.done():
            self.ended.set_result(with_history(result, history))

    def fail(self, error: TrialyardError) -> None:
        if not self.ended.done():
            self.ended.set_exception(error)
            self.ended.exception()  # when all fail alike, only the first is looked at
