"""`Intake`: the trials that are being logged to a store, and `cogmentAPI.DatalogSP`."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from time import time

from trialyard._base.errors import Draining, NoRoom, UsageError
from trialyard._base.limits import Limits
from trialyard._engine.trial_registry import checked_id
from trialyard._links.grpc.rpc import CallContext, metadata_value, metadata_values
from trialyard._rpc.datastore.access import StoreAccess
from trialyard._rpc.datastore.datalog_samples import DatalogReader
from trialyard._rpc.datastore.logged_trial import LoggedTrial
from trialyard._rpc.datastore.specs import LoggedSpecs
from trialyard._rpc.refusals import refusing
from trialyard._store.reader import delete_ended
from trialyard._store.reads.following import keys_of
from trialyard._store.setups import Origin
from trialyard._store.writer import TrialHeader
from trialyard._wire import cogment_pb2 as wire

log = logging.getLogger("trialyard")

BROKE_OFF = "Its log broke off before the trial ended."
STOPPED = "The datastore stopped before the trial ended."
_DELETED = "It was deleted."
_SECONDS_FOR_ANSWERS = 1.0
_SECONDS_FOR_A_DEAF_SENDER = 10.0


class Intake:
    """The trials whose records are open."""

    def __init__(
        self, access: StoreAccess, specs: LoggedSpecs, limits: Limits, stopping: asyncio.Event
    ) -> None:
        self.specs = specs
        self._access = access
        self._limits = limits
        self._stopping = stopping
        self._open: set[LoggedTrial] = set()
        self._has_warned = False

    def begin(self, trial_id: str, params: wire.TrialParams, user_id: str) -> LoggedTrial:
        if self._stopping.is_set():
            raise Draining("The datastore is stopping.")
        if len(self._open) >= self._limits.trials.value:
            raise NoRoom(f"The datastore is at its limit of {self._limits.trials} open trials.")
        spec, warnings = self.specs.of(params, user_id)
        if warnings and not self._has_warned:
            self._has_warned = True
            log.warning("Trial %s: %s", trial_id, warnings[0], extra={"trial": trial_id})
        header = TrialHeader(spec, self.specs.provenance, Origin(), time())
        trial = LoggedTrial(self._access.recorder, trial_id, header, warnings)
        self._open.add(trial)
        trial.closed.add_done_callback(lambda _: self._open.remove(trial))
        return trial

    async def delete(self, ids: Sequence[str]) -> None:
        """Delete every trial that has one of these ids. The log of a running one is refused."""
        with self._access.connected() as store:
            await self._access.recorder.flush()
            keys = set(await store.run(keys_of, ids))
            ours = [each for each in self._open if each.key in keys]
            for trial in ours:
                trial.break_off(_DELETED)
            if ours:
                await asyncio.wait([each.closed for each in ours])
            await store.run(delete_ended, sorted(keys))
        self._access.on_deleted(keys)

    def close(self) -> None:
        for trial in self._open:
            trial.break_off(STOPPED)

    async def datalog(
        self, requests: AsyncIterator[wire.RunTrialDatalogInput], context: CallContext
    ) -> None:
        """The handler of `RunTrialDatalog`."""
        async with refusing(context):
            trial_id, requests = trial_id_of(context), aiter(requests)
            first = await anext(requests, wire.RunTrialDatalogInput())
            if not first.HasField("trial_params"):
                raise UsageError("A datalog stream opens with trial_params.")
            trial = self.begin(trial_id, first.trial_params, metadata_value(context, "user-id"))
            answers = _DatalogAnswers(context)
            try:
                await _read_log(trial, requests, answers)
            finally:
                trial.break_off(STOPPED if self._stopping.is_set() else BROKE_OFF)
                await answers.close()
            await asyncio.shield(trial.closed)
            trial.check_stored()


def trial_id_of(context: CallContext) -> str:
    ids = metadata_values(context, "trial-id")
    if len(ids) != 1 or not ids[0]:
        raise UsageError('Name the trial in exactly one "trial-id" entry of the metadata.')
    return checked_id(ids[0])


async def _read_log(
    trial: LoggedTrial,
    requests: AsyncIterator[wire.RunTrialDatalogInput],
    answers: "_DatalogAnswers",
) -> None:
    reader = DatalogReader(trial)
    answers.add()
    async for request in requests:
        if not request.HasField("sample"):
            raise UsageError("After trial_params, a datalog stream has only samples.")
        reader.add(request.sample)
        answers.add()
        if trial.ending:  # Cogment's orchestrator keeps the stream open long after its last sample
            return
        await trial.wait_for_room()
    # gRPC ends the requests of a lost call as it does those of a closed one. Only a write differs.
    if reader.holds_tick and (reader.holds_last_tick or await answers.is_call_open()):
        reader.end()


class _DatalogAnswers:
    """The empty answer to each message. A sender that reads none must not hold up its samples."""

    def __init__(self, context: CallContext) -> None:
        self._context = context
        self._owed = 0
        self._task: asyncio.Task[None] | None = None

    def add(self) -> None:
        self._owed += 1
        if self._owed == 1:
            self._task = asyncio.create_task(self._write())

    async def is_call_open(self) -> bool:
        """Whether the call is still open, which is tested by writing one more answer."""
        self.add()
        assert self._task
        done, _ = await asyncio.wait([self._task], timeout=_SECONDS_FOR_A_DEAF_SENDER)
        return not (done and self._owed)

    async def close(self) -> None:
        with suppress(TimeoutError):
            if self._task:
                await asyncio.wait_for(self._task, _SECONDS_FOR_ANSWERS)

    async def _write(self) -> None:
        with suppress(Exception):  # the call has ended, which its reader finds out too
            while self._owed:
                await self._context.write(wire.RunTrialDatalogOutput())
                self._owed -= 1
