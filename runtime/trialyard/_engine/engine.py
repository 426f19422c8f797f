"""All the trials of one orchestrator."""

import asyncio
import logging
import os
import uuid
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import grpc

from trialyard._base.errors import Draining, UsageError, forked
from trialyard._base.settings import Settings
from trialyard._core.outcomes import TrialState
from trialyard._core.seeds import checked_seed
from trialyard._core.spec import TrialSpec
from trialyard._engine.admission import Admission
from trialyard._engine.deadlines import Deadlines
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.metrics import Metrics
from trialyard._engine.plan import Plan
from trialyard._engine.stalls import StallDetector
from trialyard._engine.stopping import drain_trials, stop_trials
from trialyard._links.cogment.datalog import Datalog
from trialyard._links.services import Services
from trialyard._sessions.host import ErrorHandler, Host
from trialyard._store.recorder import Recorder
from trialyard._store.results import TrialResult
from trialyard._store.weights import Models
from trialyard._store.writer import Writer

log = logging.getLogger("trialyard")

LONGEST_ID = 255
_SECONDS_FOR_BACKGROUND_TASKS = 5.0


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A trial at one moment, without its payloads."""

    result: TrialResult
    spec: TrialSpec
    state: TrialState
    tick: int
    seconds: float

    @classmethod
    def of(cls, trial: LiveTrial) -> "Snapshot":
        return cls(trial.result(), trial.spec, trial.state, trial.rules.tick.number, trial.seconds)


class Engine:
    def __init__(
        self,
        settings: Settings,
        *,
        store: Path | None = None,
        sweep_every: int = 10,
        credentials: grpc.ChannelCredentials | None = None,
        on_error: ErrorHandler | None = None,
        models: Models | None = None,
    ) -> None:
        """As in Cogment, every so many starts a sweep frees the ids of ended trials."""
        self.settings = settings
        self.host = Host(settings.limits, on_error)
        self.recorder = None if store is None else Recorder(Writer(store))
        self.models = models or Models(store, settings.limits)
        self.services = Services(settings, credentials, self.models)
        self.admission = Admission(settings.limits)
        self.live: dict[str, LiveTrial] = {}
        self.stalls = StallDetector(self.live, self.host, settings.liveness)
        self.deadlines = Deadlines(self.stalls.look)
        self.metrics = Metrics(self, self.live, self.admission.waiting)
        self.remember = False
        """Whether to keep the results of ended trials, as a server must."""
        self._ended: OrderedDict[str, Snapshot] = OrderedDict()
        self._unswept: dict[str, Snapshot] = {}
        self._recent: OrderedDict[str, LiveTrial] = OrderedDict()
        self._diagnostics: dict[str, dict[str, Any]] = {}
        self._reserved: set[str] = set()
        self._sweep_every = sweep_every
        self._starts = 0
        self._listeners: list[Callable[[Snapshot], None]] = []
        self.background_tasks: set[asyncio.Task[None]] = set()
        """Datalogs and sources, which get a moment to finish when the engine closes."""
        self._closing = ""
        self._preparations: set[asyncio.Timeout] = set()
        self._process = os.getpid()

    def is_taken(self, trial_id: str) -> bool:
        return trial_id in self.live or trial_id in self._unswept or trial_id in self._reserved

    def id_like(self, wanted: str) -> str:
        """This id if a new trial can have it, or else a fresh one."""
        try:
            return self._usable_id(wanted)
        except UsageError:
            return self._usable_id("")

    @contextmanager
    def reserving(self, trial_id: str) -> Iterator[str]:
        """Keep an id, or a fresh one, from others while the parameters are being made."""
        trial_id = self._usable_id(trial_id)
        self._reserved.add(trial_id)
        try:
            yield trial_id
        finally:
            self._reserved.remove(trial_id)

    @asynccontextmanager
    async def preparing(self) -> AsyncIterator[None]:
        """For a wait that comes before `start`. Closing cuts it short, with the same refusal."""
        self._check_open()
        try:
            async with asyncio.timeout(None) as limit:
                self._preparations.add(limit)
                yield
        except TimeoutError:
            self._check_open()
            raise
        finally:
            self._preparations.discard(limit)

    def start(
        self, plan: Plan, seed: int | None = None, trial_id: str = "", user_id: str = ""
    ) -> LiveTrial:
        self._check_open()
        if self._process != os.getpid():
            raise forked("this orchestrator")
        self.stalls.keep_watch()
        self.admission.check_room(plan)
        trial = LiveTrial(self, plan, self._usable_id(trial_id), checked_seed(seed))
        self.models.catch_up()
        self._starts += 1
        if self._sweep_every and self._starts % self._sweep_every == 0:
            self._unswept.clear()
        self._ended.pop(trial.id, None)
        self._recent.pop(trial.id, None)
        self.live[trial.id] = trial
        if plan.spec.datalog.endpoint:
            self._add_datalog(trial, user_id)
        self.state_changed(trial)
        self.admission.enter(trial)
        return trial

    async def stored(self) -> None:
        """Return once the store, if there is one, has all that has happened so far."""
        if self.recorder:
            await self.recorder.flush()

    def listed(self) -> list[Snapshot]:
        """The trials that Cogment would list: those under way, and those ended since the sweep."""
        return [*self._unswept.values(), *map(Snapshot.of, self.live.values())]

    def known(self) -> list[Snapshot]:
        """Every trial still remembered, the ended ones first."""
        return [*self._ended.values(), *map(Snapshot.of, self.live.values())]

    def snapshot(self, trial_id: str) -> Snapshot | None:
        trial = self.live.get(trial_id)
        return Snapshot.of(trial) if trial else self._ended.get(trial_id)

    def find(self, prefix: str) -> Snapshot:
        if found := self.snapshot(prefix):
            return found
        matches = [
            each for each in (*self._ended, *self.live) if prefix and each.startswith(prefix)
        ]
        if len(matches) != 1:
            problem = f"{len(matches)} trials start with" if matches else "There is no trial"
            raise UsageError(f'{problem} "{prefix}". `trialyard trials list` shows their ids.')
        return self.find(matches[0])

    def trial(self, prefix: str) -> LiveTrial:
        """One under way, or one of the latest to have ended."""
        trial_id = self.find(prefix).result.id
        trial = self.live.get(trial_id) or self._recent.get(trial_id)
        if trial is None:
            raise UsageError(
                f"Trial {trial_id} is not among the last {self.settings.limits.recent_trials} "
                "to have ended. Read its record instead."
            )
        return trial

    def diagnostics(self, prefix: str) -> dict[str, Any]:
        """Of any trial still remembered."""
        trial_id = self.find(prefix).result.id
        trial = self.live.get(trial_id)
        return trial.diagnostics.to_json() if trial else self._diagnostics[trial_id]

    @contextmanager
    def listening(self, listener: Callable[[Snapshot], None]) -> Iterator[None]:
        """Have `listener` hear of every change of state."""
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def state_changed(self, trial: LiveTrial) -> None:
        if trial.state is TrialState.ENDED:
            del self.live[trial.id]
            self.admission.leave(trial)
            self.metrics.add(trial)
            if self.remember:
                self._remember(trial)
        if self._listeners:
            snapshot = Snapshot.of(trial)
            for listener in self._listeners:
                listener(snapshot)

    async def drain(self, reason: str, grace: float) -> None:
        """Start no more trials, and have all ended within `grace` seconds."""
        self._shut_doors(reason)
        await drain_trials(self.live.values(), reason, grace)

    async def close(self, reason: str, grace: float = 0) -> None:
        """Stop every trial, softly for `grace` seconds and then hard, and release everything."""
        self._shut_doors(reason)
        await stop_trials(self.live.values(), reason, grace)
        await asyncio.gather(
            self.host.close(), self.services.close(), self._finish_background_tasks()
        )
        self.deadlines.close()
        self.stalls.close()
        await self.models.close()
        if self.recorder:
            await self.recorder.close()

    def _shut_doors(self, reason: str) -> None:
        self._closing = reason
        while self._preparations:
            self._preparations.pop().reschedule(0)

    def _check_open(self) -> None:
        if self._closing:
            raise Draining(f"No new trial can start. {self._closing}")

    def _remember(self, trial: LiveTrial) -> None:
        self._ended[trial.id] = self._unswept[trial.id] = Snapshot.of(trial)
        self._diagnostics[trial.id] = trial.diagnostics.to_json()
        self._recent[trial.id] = trial
        if len(self._recent) > self.settings.limits.recent_trials.value:
            self._recent.popitem(last=False)
        if len(self._ended) > self.settings.limits.ended_trials.value:
            forgotten, _ = self._ended.popitem(last=False)
            self._unswept.pop(forgotten, None)
            del self._diagnostics[forgotten]

    def _usable_id(self, trial_id: str) -> str:
        if not trial_id:
            return str(uuid.uuid4())
        printable = trial_id.isascii() and trial_id.isprintable() and trial_id == trial_id.strip()
        if not printable or len(trial_id) > LONGEST_ID:
            raise UsageError(f"A trial id is up to {LONGEST_ID} printable ASCII characters.")
        if self.is_taken(trial_id):
            raise UsageError(f'The trial id "{trial_id}" is in use. Choose another, or none.')
        return trial_id

    def _add_datalog(self, trial: LiveTrial, user_id: str) -> None:
        datalog = Datalog(trial.spec, self.settings, partial(trial.congested, "datalog"))
        trial.sinks.append(
            lambda tick, state: datalog.add(tick, state, int(trial.wall_time(tick.opened_at) * 1e9))
        )

        async def send() -> None:
            if problem := await datalog.run(trial.id, user_id, self.services.credentials):
                trial.rules.warnings.add(f"The datalog failed: {problem}")
                if trial.rules.state is TrialState.ENDED:  # too late for its record
                    log.warning(
                        "The datalog of trial %s failed: %s",
                        trial.id,
                        problem,
                        extra={"trial": trial.id},
                    )

        task = asyncio.create_task(send())
        self.background_tasks.add(task)
        task.add_done_callback(self.background_tasks.discard)

    async def _finish_background_tasks(self) -> None:
        if self.background_tasks:
            _, late = await asyncio.wait(
                self.background_tasks, timeout=_SECONDS_FOR_BACKGROUND_TASKS
            )
            for task in late:
                task.cancel()
