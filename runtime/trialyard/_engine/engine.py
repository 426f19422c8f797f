"""The engine: it starts and stops the trials of one orchestrator, and owns what they share."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol

import grpc

from trialyard._base.errors import Draining, forked
from trialyard._base.settings import Settings
from trialyard._core.outcomes import TrialState
from trialyard._core.seeds import checked_seed
from trialyard._core.warnings import TrialWarning, WarningCode
from trialyard._engine.admission import Admission
from trialyard._engine.datalog_waits import DatalogWaits
from trialyard._engine.deadlines import Deadlines
from trialyard._engine.ended_trials import EndedTrials, Snapshot
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.metrics import Metrics
from trialyard._engine.plan import Plan
from trialyard._engine.stalls import StallDetector
from trialyard._engine.steering import LocalTrial
from trialyard._engine.stopping import drain_trials, stop_trials
from trialyard._engine.trial_registry import TrialRegistry
from trialyard._links.cogment.datalog import Datalog
from trialyard._links.services import ServicePool
from trialyard._sessions.host import ErrorHandler, Host
from trialyard._sessions.weights import WeightSource
from trialyard._store.recorder import Recorder
from trialyard._store.setups import masked_spec
from trialyard._store.weights import WeightStore
from trialyard._store.writer import Writer

log = logging.getLogger("trialyard")

_SECONDS_FOR_BACKGROUND_TASKS = 5.0


class OpenVector(Protocol):
    """A vector of trials, as its engine sees it."""

    async def stop(self, reason: str, grace: float) -> None: ...


class Engine:
    """Runs live trials on one event loop, with the host, links, store and deadlines they share."""

    def __init__(
        self,
        settings: Settings,
        *,
        store: Path | None = None,
        sweep_every: int = 10,
        credentials: grpc.ChannelCredentials | None = None,
        on_error: ErrorHandler | None = None,
        weight_store: WeightStore | None = None,
        weights: WeightSource | None = None,
    ) -> None:
        """`sweep_every` is the number of starts after which the ids of ended trials are freed."""
        self.settings = settings
        self.host = Host(settings.limits, on_error)
        self.recorder = None if store is None else Recorder(Writer(store))
        self.weight_store = weight_store or WeightStore(store, settings.limits)
        self.weights = weights or self.weight_store
        """What participants fetch from: the store, unless this is a worker or a replay."""
        self.services = ServicePool(settings, credentials, self.weights)
        self.admission = Admission(settings.limits)
        self.live: dict[str, LiveTrial] = {}
        self.vectors: set[OpenVector] = set()
        self.ended = EndedTrials(settings.limits, sweep_every)
        self.trials = TrialRegistry(self.live, self.ended, settings.limits)
        """Finds live and ended trials by id, and gives out new ids."""
        self.stalls = StallDetector(self.live, self.host, settings.liveness)
        self.deadlines = Deadlines(self.stalls.check)
        self.metrics = Metrics(self, self.live, self.admission.waiting)
        self._listeners: list[Callable[[Snapshot], None]] = []
        self.background_tasks: set[asyncio.Task[None]] = set()
        """Datalogs and sources, which get a moment to finish when the engine closes."""
        self._datalogs: dict[str, Datalog] = {}
        """For each trial id, the latest that is still sending."""
        self._datalog_waits = DatalogWaits(settings)
        self._closing = ""
        self._pending_starts: set[asyncio.Timeout] = set()
        self._process = os.getpid()

    @asynccontextmanager
    async def preparing(self) -> AsyncIterator[None]:
        """Wrap a wait that comes before `start`, so that closing ends it with `Draining`."""
        self.check_open()
        try:
            async with asyncio.timeout(None) as limit:
                self._pending_starts.add(limit)
                yield
        except TimeoutError:
            self.check_open()
            raise
        finally:
            self._pending_starts.discard(limit)

    def start(
        self, plan: Plan, seed: int | None = None, trial_id: str = "", user_id: str = ""
    ) -> LiveTrial:
        """Create a trial and admit it. It begins at once, or waits for a place."""
        self.check_open()
        self.stalls.start()
        self.admission.check_room(plan)
        trial = LiveTrial(self, plan, self.trials.usable_id(trial_id), checked_seed(seed))
        self.weight_store.catch_up()
        self.ended.trial_started(trial.id)
        self.live[trial.id] = trial
        if plan.spec.datalog.endpoint:
            self._add_datalog(trial, user_id)
        self.state_changed(trial)
        self.admission.enter(trial)
        return trial

    async def logged(self, trial: LiveTrial) -> None:
        """Just after `start` with a chosen id, wait briefly for a datastore to have the trial."""
        if datalog := self._datalogs.get(trial.id):
            await self._datalog_waits.wait(datalog, trial.spec.datalog.endpoint, trial.id)

    async def stored(self) -> None:
        """Wait until everything that has happened so far is in the store, if there is one."""
        if self.recorder:
            await self.recorder.flush()

    @contextmanager
    def listening(self, listener: Callable[[Snapshot], None]) -> Iterator[None]:
        """Call `listener` at each change of any trial's state, until the block ends."""
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def state_changed(self, trial: LiveTrial) -> None:
        """Tell the listeners of a trial's new state, and retire the trial if it has ended."""
        has_ended = trial.state is TrialState.ENDED
        if has_ended:
            del self.live[trial.id]
            self.admission.leave(trial)
            self.metrics.add(trial)
        if self._listeners:
            snapshot = Snapshot.of(trial)
            for listener in self._listeners:
                listener(snapshot)
        if has_ended:  # last, so that no listener finds its part of the entry evicted
            self.ended.trial_ended(trial)

    async def drain(self, reason: str, grace: float) -> None:
        """Refuse new trials, and end those under way within `grace` seconds."""
        self._refuse_new_trials(reason)
        await drain_trials(map(LocalTrial, self.live.values()), reason, grace)

    async def close(self, reason: str, grace: float = 0) -> None:
        """Stop every trial, softly for `grace` seconds and then hard, and release everything."""
        self._refuse_new_trials(reason)
        trials = [LocalTrial(each) for each in self.live.values()]  # `gather` starts a turn later
        await asyncio.gather(
            stop_trials(trials, reason, grace),
            *(vector.stop(reason, grace) for vector in self.vectors),
        )
        await asyncio.gather(
            self.host.close(), self.services.close(), self._finish_background_tasks()
        )
        self.deadlines.close()
        self.stalls.close()
        await self.weight_store.close()
        if self.recorder:
            await self.recorder.close()

    def _refuse_new_trials(self, reason: str) -> None:
        self._closing = reason
        while self._pending_starts:
            self._pending_starts.pop().reschedule(0)

    def check_open(self) -> None:
        if self._closing:
            raise Draining(f"No new trial can start. {self._closing}")
        if self._process != os.getpid():
            raise forked("this orchestrator")

    def _add_datalog(self, trial: LiveTrial, user_id: str) -> None:
        """Stream the trial's ticks to its Cogment datalog service, in a background task."""
        datalog = Datalog(
            masked_spec(trial.spec), self.settings, partial(trial.congested, "datalog")
        )
        trial.sinks.append(
            lambda tick, state: datalog.add(
                tick, state, int(trial.wall_time(tick.opened_at) * 1e9), trial.ending
            )
        )

        async def send(earlier: Datalog | None) -> None:
            if earlier:  # a datastore takes the log that came last for the id's latest trial
                await earlier.wait_until_open()
            if problem := await datalog.run(trial.id, user_id, self.services.credentials):
                text = f"The datalog failed: {problem}"
                trial.warn(TrialWarning(WarningCode.DATALOG_FAILED, text))
                if trial.is_over:  # too late for its record
                    log.warning(
                        "The datalog of trial %s failed: %s",
                        trial.id,
                        problem,
                        extra={"trial": trial.id},
                    )

        def forget(_: object) -> None:
            datalog.opened.set()
            if self._datalogs.get(trial.id) is datalog:
                del self._datalogs[trial.id]

        task = asyncio.create_task(send(self._datalogs.get(trial.id)))
        self._datalogs[trial.id] = datalog
        task.add_done_callback(forget)
        self.background_tasks.add(task)
        task.add_done_callback(self.background_tasks.discard)

    async def _finish_background_tasks(self) -> None:
        if self.background_tasks:
            _, late = await asyncio.wait(
                self.background_tasks, timeout=_SECONDS_FOR_BACKGROUND_TASKS
            )
            for task in late:
                task.cancel()
