"""The writing half of `cogmentAPI.TrialDatastoreSP`: add trials and samples, and delete trials."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator

import grpc

from trialyard._base.errors import UsageError
from trialyard._base.limits import Limits
from trialyard._links.grpc.rpc import CallContext, refuse
from trialyard._rpc.datastore.access import StoreAccess
from trialyard._rpc.datastore.intake import BROKE_OFF, STOPPED, Intake, trial_id_of
from trialyard._rpc.datastore.logged_trial import LoggedTrial
from trialyard._rpc.datastore.stored_samples import add_sample
from trialyard._rpc.refusals import LogClosed, NotInDatastore, refusing
from trialyard._store.reads.following import keys_of
from trialyard._wire import datastore_pb2 as wire


class Additions:
    """The handlers that change a store. An added trial stays open from one stream to the next."""

    def __init__(self, access: StoreAccess, intake: Intake, limits: Limits) -> None:
        self._access = access
        self._intake = intake
        self._limits = limits
        self._added: dict[str, LoggedTrial] = {}
        self._idle: dict[LoggedTrial, asyncio.TimerHandle] = {}
        self._streams: Counter[LoggedTrial] = Counter()
        self._adding = asyncio.Lock()

    async def add_trial(
        self, request: wire.AddTrialRequest, context: CallContext
    ) -> wire.AddTrialReply:
        async with refusing(context), self._adding:
            trial_id = trial_id_of(context)
            spec, _ = self._intake.specs.of(request.trial_params, request.user_id)
            earlier = self._added.get(trial_id)
            if earlier and earlier.spec == spec:
                return wire.AddTrialReply()
            if earlier and not earlier.count:
                await self._intake.delete([trial_id])
            elif await self._is_stored(trial_id):
                reason = f'The datastore has samples of a trial "{trial_id}". Delete that first.'
                await refuse(context, grpc.StatusCode.ALREADY_EXISTS, reason)
            trial = self._intake.begin(trial_id, request.trial_params, request.user_id)
            self._added[trial_id] = trial
            trial.closed.add_done_callback(lambda _: self._forget(trial))
            self._note_streams(trial, 0)
            await self._access.recorder.flush()
            trial.check_stored()
        return wire.AddTrialReply()

    async def add_samples(
        self, requests: AsyncIterator[wire.AddSampleRequest], context: CallContext
    ) -> wire.AddSamplesReply:
        async with refusing(context, requests):
            trial_id = trial_id_of(context)
            if (trial := self._added.get(trial_id)) is None:
                if not await self._is_stored(trial_id):
                    reason = f'The datastore has no trial "{trial_id}". Call AddTrial first.'
                    raise NotInDatastore(reason)
                async for request in requests:
                    _check_id(request.trial_sample, trial_id)
                    raise LogClosed(f'Trial "{trial_id}" has ended, or a datalog is writing it.')
                return wire.AddSamplesReply()
            self._note_streams(trial, 1)
            try:
                async for request in requests:
                    _check_id(request.trial_sample, trial_id)
                    add_sample(trial, request.trial_sample)
                    await trial.wait_for_room()
                await self._access.recorder.flush()
            except asyncio.CancelledError:
                trial.break_off(BROKE_OFF)
                raise
            finally:
                self._note_streams(trial, -1)
            trial.check_stored()
        return wire.AddSamplesReply()

    async def delete_trials(
        self, request: wire.DeleteTrialsRequest, context: CallContext
    ) -> wire.DeleteTrialsReply:
        async with refusing(context):
            await self._intake.delete(list(request.trial_ids))
        return wire.DeleteTrialsReply()

    def stop_waiting(self) -> None:
        """End the trials that no stream is adding to, since none can come any more."""
        for trial in self._idle:
            trial.break_off(STOPPED)

    async def _is_stored(self, trial_id: str) -> bool:
        with self._access.connected() as store:
            await self._access.recorder.flush()
            return bool(await store.run(keys_of, [trial_id]))

    def _note_streams(self, trial: LoggedTrial, change: int) -> None:
        """Count a trial's open streams. With none for long it ends, so no reader waits for ever."""
        if trial.closed.done():
            return
        self._streams[trial] += change
        if timer := self._idle.pop(trial, None):
            timer.cancel()
        if not self._streams[trial]:
            limit = self._limits.idle_seconds
            reason = f"No sample was added for too long. The limit, in seconds, is {limit}."
            loop = asyncio.get_running_loop()
            self._idle[trial] = loop.call_later(limit.value, trial.break_off, reason)

    def _forget(self, trial: LoggedTrial) -> None:
        del self._streams[trial]
        if timer := self._idle.pop(trial, None):
            timer.cancel()
        if self._added.get(trial.id) is trial:
            del self._added[trial.id]


def _check_id(sample: wire.StoredTrialSample, trial_id: str) -> None:
    if sample.trial_id not in ("", trial_id):
        raise UsageError(f'A sample of trial "{sample.trial_id}" was sent for "{trial_id}".')
