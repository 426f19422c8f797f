"""The `trialyard.v1.Control` service."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Any

import grpc

from trialyard._base.errors import Draining, NoRoom, TrialyardError, UsageError
from trialyard._core.outcomes import TrialState
from trialyard._core.warnings import TrialWarning, WarningCode
from trialyard._engine.engine import Engine
from trialyard._engine.plan import Plan
from trialyard._engine.steering import Backlogged, LocalTrial
from trialyard._links.grpc.rpc import CallContext, refuse, write_reply
from trialyard._links.grpc.server import Server
from trialyard._rpc.lifecycle import STOPPED_BY_CONTROLLER, Lifecycle
from trialyard._rpc.records import recorded_json
from trialyard._rpc.watchers import watching
from trialyard._run.control_messages import entry_message, options_of, signals_of
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner
from trialyard._run.tasks.checks import ignored_in
from trialyard._store.samples import SampleKey
from trialyard._wire import control_pb2 as wire

_Handler = Callable[[Any, CallContext], Awaitable[Any]]


class Control:
    """The handlers of `trialyard.v1.Control`: start, watch and steer trials, and publish."""

    def __init__(self, engine: Engine, planner: Planner | None, lifecycle: Lifecycle) -> None:
        self._engine = engine
        self._planner = planner
        self._lifecycle = lifecycle

    def register(self, server: Server) -> None:
        handlers: dict[str, _Handler] = {
            "Start": self._start,
            "Wait": self._wait,
            "List": self._list,
            "Watch": self._watch,
            "Stop": self._stop,
            "Show": self._show,
            "Signal": self._steering(
                lambda it, m: it.send_signals(signals_of(m.signals), None, m.wait)
            ),
            "Tick": self._steering(lambda it, m: it.tick(signals_of(m.signals))),
            "Pace": self._steering(lambda it, m: it.set_pace(m.tick_interval)),
            "State": self._steering(lambda it, _: it.state()),
            "Reactions": self._steering(lambda it, _: it.reactions()),
            "Diagnostics": self._diagnostics,
            "SeatTokens": self._steering(lambda it, _: it.seat_tokens()),
            "Publish": self._publish,
            "Prune": self._prune,
            "Sources": self._steering(lambda it, _: it.sources()),
            "Refresh": self._steering(lambda it, m: it.refresh_sources(m.source or None)),
        }
        server.add("trialyard.v1.Control", **{name: _refusing(h) for name, h in handlers.items()})

    async def _start(self, message: wire.StartRequest, _: CallContext) -> wire.TrialEntry:
        options = options_of(message)
        with self._engine.trials.reserving(message.trial_id) as trial_id:
            if self._planner:
                plan = self._planner.plan(options)
                _refuse_run_without_tasks(self._planner, options, plan)
            elif replace(options, run=None, label=None, key=SampleKey()) == TrialOptions():
                plan = await self._lifecycle.default_plan(trial_id, None, "")
            else:
                raise UsageError(
                    "This orchestrator has no project, so it starts only its default parameters. "
                    "For scenarios and overrides, use `trialyard orchestrator`."
                )
        seed = message.seed if message.HasField("seed") else None
        trial = self._engine.start(plan, seed, trial_id)
        if options.row and (text := ignored_in(options.row, plan.spec.environment.config_type)):
            trial.warn(TrialWarning(WarningCode.COLUMNS_IGNORED, text))
        if message.trial_id:
            await self._engine.logged(trial)
        await self._engine.stored()
        entry = entry_message(trial.result())
        entry.is_coached = bool(options.coaches)
        return entry

    async def _wait(self, message: wire.WaitRequest, _: CallContext) -> wire.TrialEntry:
        result = self._engine.trials.find(message.trial).result
        if trial := self._engine.live.get(result.id):
            result = await asyncio.shield(trial.ended)
        return entry_message(result)

    async def _list(self, message: wire.ListRequest, _: CallContext) -> wire.TrialEntries:
        return wire.TrialEntries(
            trials=[entry_message(each.result) for each in self._engine.trials.known()]
        )

    async def _watch(self, message: wire.WatchRequest, context: CallContext) -> None:
        named = {each.result.id: each for each in map(self._engine.trials.find, message.trials)}
        present = named.values() if named else self._engine.trials.known()
        with watching(
            self._engine, present, lambda s: not named or s.result.id in named
        ) as changes:
            async for snapshot in changes:
                await write_reply(context, entry_message(snapshot.result))
                if named and snapshot.state is TrialState.ENDED:
                    named.pop(snapshot.result.id, None)
                    if not named:
                        return

    async def _stop(self, message: wire.StopRequest, _: CallContext) -> wire.TrialEntries:
        trial_ids = [self._engine.trials.find(prefix).result.id for prefix in message.trials]
        for trial in filter(None, map(self._engine.live.get, trial_ids)):
            # A trial that waits for a seat might never reach the tick at which a soft stop acts.
            trial.stop(
                STOPPED_BY_CONTROLLER, hard=message.hard or trial.state is TrialState.PENDING
            )
        return wire.TrialEntries(
            trials=[entry_message(self._engine.trials.find(each).result) for each in trial_ids]
        )

    async def _show(self, message: wire.ShowRequest, context: CallContext) -> None:
        async with aclosing(recorded_json(self._engine, message.trial, message.history)) as texts:
            async for text in texts:
                await write_reply(context, wire.Document(json=text))

    def _steering(self, work: Callable[[LocalTrial, Any], Awaitable[Any]]) -> _Handler:
        async def handle(message: Any, _: CallContext) -> wire.Document:
            trial = LocalTrial(self._engine.trials.trial(message.trial))
            return wire.Document(json=json.dumps(await work(trial, message)))

        return handle

    async def _publish(self, message: wire.PublishRequest, _: CallContext) -> wire.Document:
        return wire.Document(
            json=str(await self._engine.weight_store.publish(message.name, message.data))
        )

    async def _prune(self, message: wire.PruneRequest, _: CallContext) -> wire.Document:
        return wire.Document(
            json=str(await self._engine.weight_store.prune(message.name, message.keep))
        )

    async def _diagnostics(self, message: wire.TrialRequest, _: CallContext) -> wire.Document:
        return wire.Document(json=json.dumps(self._engine.trials.diagnostics(message.trial)))


def _refusing(handler: _Handler) -> _Handler:
    async def handle(message: Any, context: CallContext) -> Any:
        try:
            return await handler(message, context)
        except Draining as error:
            await refuse(context, grpc.StatusCode.FAILED_PRECONDITION, error)
        except (NoRoom, Backlogged) as error:
            await refuse(context, grpc.StatusCode.RESOURCE_EXHAUSTED, error)
        except UsageError as error:
            await refuse(context, grpc.StatusCode.INVALID_ARGUMENT, error)
        except TrialyardError as error:
            await refuse(context, grpc.StatusCode.ABORTED, error)

    return handle


def _refuse_run_without_tasks(planner: Planner, options: TrialOptions, plan: Plan) -> None:
    """The caller of a run reads its tasks, and cannot know that the scenario has any."""
    scenario = plan.spec.scenario or ""
    if options.run and not options.row and scenario in planner.project_for(options).task_files:
        raise UsageError(
            f'"{scenario}" has tasks, which are read where the run is started. Pass --tasks FILE.'
        )
