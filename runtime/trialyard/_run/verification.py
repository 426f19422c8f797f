"""Verification: a record is replayed to the present environment code, to see if it still agrees."""

import asyncio
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from time import monotonic
from typing import Any

from trialyard._core.frozen_texts import exception_type
from trialyard._core.replay import Divergence
from trialyard._core.ticks import Tick
from trialyard._core.warnings import WarningCode
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan
from trialyard._run.comparison import NOTHING, match_ignored
from trialyard._run.diagnosis import Diagnosis, diagnose
from trialyard._run.experiments import Experiments
from trialyard._run.forks import Parent
from trialyard._run.ignoring import IgnoredPaths
from trialyard._run.options import Player, TrialOptions
from trialyard._run.runner import Runner
from trialyard._sessions.weights import Latest, Watcher, WeightSource
from trialyard._store.reader import Store
from trialyard._store.results import TrialResult, coded_warnings
from trialyard._store.trial_record import TrialRecord
from trialyard._store.weights import WeightStore

_TICKS_IN_EXPERIMENTS = 500
"""Or up to the difference. An instance needs steps, and often an ending, to gather state."""
_NO_SEED = (
    "The environment was on Cogment's protocol, which cannot carry the seed, "
    "so any random choices of its own will not repeat."
)


class _WeightsAsPlayed(WeightSource):
    """A store's weights, with the version that the environment had at this tick as the latest."""

    trial: LiveTrial

    def __init__(self, store: Path, parent: Parent) -> None:
        self.weight_store = WeightStore(store if store.exists() else None)
        self.id = self.weight_store.id
        self._store = store
        self._parent = parent

    async def latest(self, name: str) -> Latest:
        latest = await self.weight_store.latest(name)
        played = [
            each["version"]
            for each in self._played
            if each["name"] == name and each["tick"] <= self.trial.open_tick.number
        ]
        return latest._replace(version=max(played, default=latest.version))

    async def data(self, name: str, version: int) -> bytes:
        return await self.weight_store.data(name, version)

    def watch(self, name: str, watcher: Watcher) -> None:
        self.weight_store.watch(name, watcher)

    def unwatch(self, watcher: Watcher) -> None:
        self.weight_store.unwatch(watcher)

    @cached_property
    def _played(self) -> list[dict[str, Any]]:
        record, environment = self._parent.result, self._parent.environment.name
        if not isinstance(record, TrialRecord):
            with Store(self._store) as store:
                record = store.trial(record.id)
        return [each for each in record.weights if each["participant"] == environment]


class Verification:
    """One replay of a recorded trial, the first difference that it finds, and the cause of that."""

    def __init__(
        self,
        parent: Parent,
        runner: Runner,
        environment: Player | None = None,
        ignore: str | Iterable[str] = (),
        **changes: Any,
    ) -> None:
        """Plan the replay. Raises `UsageError` if the project lacks the environment."""
        self.ignored = IgnoredPaths(ignore)
        self._parent = parent = replace(parent, ignored=self.ignored)
        self._runner = runner
        self._options = TrialOptions(parent=parent).changed(environment=environment, **changes)
        self._plan = runner.planner.plan(self._options)
        self._weights = _WeightsAsPlayed(runner.find_store(), parent)
        self.note = _NO_SEED if parent.spoke_cogment else ""
        self.divergence: Divergence | None = None
        self.diagnosis = Diagnosis()
        self.traceback = ""
        """The traceback of the replay's crash, if that is the difference."""

    async def run(self) -> Divergence | None:
        """Replay the record, and return the first divergence, if any."""
        self._runner.open(weight_store=self._weights.weight_store, weights=self._weights)
        try:
            began = monotonic()
            if found := await self._replay():
                await self._explain(found, monotonic() - began)
        finally:
            await self._runner.close("The replay is over.", grace=0)
        return self.divergence

    def _start(self, plan: Plan, seed: int) -> LiveTrial:
        self._weights.trial = self._runner.engine.start(plan, seed)
        return self._weights.trial

    async def _replay(self) -> Divergence | None:
        trial = self._start(self._plan, self._parent.result.seed)
        result = await asyncio.shield(trial.ended)
        replay = trial.replay
        assert replay is not None
        if replay.read_error:
            raise replay.read_error
        if result.error and not replay.divergence:
            self.traceback = result.error.traceback
        return replay.divergence or _crash_divergence(self._parent, result)

    async def _explain(self, found: Divergence, seconds: float) -> None:
        def plan_with(settings: Mapping[str, Any]) -> Plan:
            plan = self._runner.planner.plan(self._options.changed(settings=settings))
            return _uncompared(plan, max(found.tick + 2, _TICKS_IN_EXPERIMENTS))

        history = self._parent.history
        with closing(self._parent.ticks()) as ticks:
            match_ignored(history.spec, history.types, ticks, self.ignored)
        experiments = Experiments(
            self._runner.engine, plan_with, self._parent.result.seed, self._start
        )
        self.diagnosis = await diagnose(experiments, self.ignored, seconds, recorded=found.field)
        notes = self.note, self.diagnosis.text if self.diagnosis.causes else ""
        self.divergence = replace(found, note="\n".join(filter(None, notes)))


def _uncompared(plan: Plan, most_ticks: int) -> Plan:
    """Return a replay of the first ticks, which goes on whatever the environment sends."""
    script = plan.script
    assert script is not None

    def ticks() -> Generator[Tick, None, None]:
        with closing(script.ticks()) as recorded:
            yield from islice(recorded, most_ticks)

    return replace(plan, script=replace(script, ticks=ticks, compare=lambda *_: None))


def _crash_divergence(parent: Parent, result: TrialResult) -> Divergence | None:
    """Compare the crashes by tick and exception type only, since a text may hold an address."""
    name, error = parent.environment.name, result.error
    crash = parent.crash
    then = (crash.tick, crash.message) if crash else _late_crash(name, parent.result)
    now = (error.tick, error.message) if error else _late_crash(name, result)
    crashes = [each for each in (then, now) if each]
    kinds = {(tick, exception_type(message)) for tick, message in crashes}
    if not crashes or (len(crashes), len(kinds)) == (2, 1):
        return None
    first = min(tick for tick, _ in crashes)
    recorded, present = (each[1] if each and each[0] == first else NOTHING for each in (then, now))
    return Divergence(first, "error", recorded, present)


def _late_crash(name: str, result: TrialResult) -> tuple[int, str] | None:
    """Find a crash after the last observations, which only draws a warning."""
    for warning in coded_warnings(result):
        if warning.code is WarningCode.LATE_CRASH and warning.participant == name:
            return warning.tick or 0, warning.exception
    return None
