"""The gRPC services that run a user's pre-trial hook and datalog."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc

from trialyard._base.faults import Fault
from trialyard._base.tracebacks import fault_of
from trialyard._links.grpc.rpc import CallContext, metadata_value, refuse
from trialyard._wire import cogment_pb2 as wire
from trialyard.cogment.datalog import DatalogSession, LogSample
from trialyard.cogment.parameters import TrialParameters
from trialyard.cogment.prehook import PrehookSession
from trialyard.cogment.utils import logger

HookFunction = Callable[[PrehookSession], Awaitable[Any]]
DatalogFunction = Callable[[DatalogSession], Awaitable[Any]]

_SECONDS_TO_CLOSE = 5.0


def log_fault(who: str, trial_id: str, fault: Fault) -> None:
    when = "" if fault.tick is None else f" at tick {fault.tick}"
    details = f"\n{fault.traceback}" if fault.traceback else f" {fault.message}"
    logger.error("%s failed%s in trial %r:%s", who, when, trial_id, details)


def _caller(call: CallContext) -> tuple[str, str]:
    """Return the trial id and the user id of a call."""
    return metadata_value(call, "trial-id"), metadata_value(call, "user-id")


class HookService:
    """The `TrialHooksSP` service, which passes a trial's parameters through the user's hook."""

    def __init__(self, hook: HookFunction, settings: Any) -> None:
        self._hook = hook
        self._settings = settings

    async def on_pre_trial(
        self, request: wire.PreTrialParams, call: CallContext
    ) -> wire.PreTrialParams:
        trial_id, user_id = _caller(call)
        parameters = TrialParameters._of(self._settings, request.params)
        session = PrehookSession(trial_id, user_id, parameters)
        try:
            await self._hook(session)
            session.validate()
        except (Exception, SystemExit) as error:
            fault = fault_of(error)
            log_fault("The pre-trial hook", trial_id, fault)
            await refuse(call, grpc.StatusCode.UNKNOWN, fault.message)
        return wire.PreTrialParams(params=session.trial_parameters._raw)


class DatalogService:
    """The `DatalogSP` service, which streams a trial's samples to the user's datalog.

    The user's code runs in its own task, so that it can save what it has even if the call is
    dropped.
    """

    def __init__(self, datalog: DatalogFunction, settings: Any) -> None:
        self._datalog = datalog
        self._settings = settings
        self._tasks: set[asyncio.Task[Fault | None]] = set()

    async def run(
        self, requests: AsyncIterator[wire.RunTrialDatalogInput], call: CallContext
    ) -> None:
        requests = aiter(requests)
        first = await anext(requests, wire.RunTrialDatalogInput())
        if not first.HasField("trial_params"):
            await refuse(call, grpc.StatusCode.UNKNOWN, "A datalog stream opens with trial_params.")
        parameters = TrialParameters._of(self._settings, first.trial_params)
        session = DatalogSession(*_caller(call), parameters)
        task = asyncio.create_task(self._play(session), name=f"datalog of {session.trial_id}")
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            async for request in requests:
                if task.done():
                    break
                if request.HasField("sample"):
                    sample = LogSample(parameters)
                    sample._load(request.sample)
                    await session._add(sample)
                    # Cogment's orchestrator keeps the stream open long after its last sample.
                    if request.sample.info.state == wire.ENDED:
                        break
        finally:
            session._end()
        if fault := await asyncio.shield(task):
            await refuse(call, grpc.StatusCode.UNKNOWN, fault.message)

    async def close(self) -> None:
        """Give user code a moment to finish, then cancel it."""
        try:
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=_SECONDS_TO_CLOSE)
        finally:
            for task in self._tasks:
                task.cancel()

    async def _play(self, session: DatalogSession) -> Fault | None:
        try:
            await self._datalog(session)
        except (Exception, SystemExit) as error:
            fault = fault_of(error)
            log_fault("The datalog", session.trial_id, fault)
            return fault
        finally:
            session._end()  # or the call could wait for room that nobody will make
        return None
