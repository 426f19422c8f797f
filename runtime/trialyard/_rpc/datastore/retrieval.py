"""The reading half of `cogmentAPI.TrialDatastoreSP`: list trials, and follow their samples."""

import logging
import sys
from collections.abc import Sequence
from time import monotonic

import grpc

from trialyard._base.errors import NoRoom
from trialyard._base.limits import Limits
from trialyard._links.cogment.params import params_of
from trialyard._links.grpc.rpc import CallContext, refuse, write_reply
from trialyard._rpc.datastore.access import StoreAccess, StoreThread
from trialyard._rpc.datastore.readers import SampleReaders
from trialyard._rpc.datastore.stored_samples import SampleMaker
from trialyard._rpc.refusals import NotInDatastore, place_in, refusing
from trialyard._store.reader import Store
from trialyard._store.reads.following import (
    ListedTrial,
    TickFollower,
    TickPage,
    trials_after,
)
from trialyard._wire import cogment_pb2
from trialyard._wire import datastore_pb2 as wire

log = logging.getLogger("trialyard")

_LISTED_AT_ONCE = 200  # so that a long listing holds up no follower for long


class Retrieval:
    """The handlers that read a store."""

    def __init__(self, access: StoreAccess, readers: SampleReaders, limits: Limits) -> None:
        self._access = access
        self._readers = readers
        self._stopping = readers.stopping
        self._limits = limits

    async def trials(
        self, request: wire.RetrieveTrialsRequest, context: CallContext
    ) -> wire.RetrieveTrialsReply:
        ids, limit = list(request.trial_ids), request.trials_count or sys.maxsize
        # As in Cogment, a call with no count waits for as long as its timeout says.
        enough = min(limit, len(set(ids))) if ids and request.trials_count else limit
        deadline, reply = monotonic() + request.timeout / 1000, wire.RetrieveTrialsReply()
        found, size = reply.trial_infos, 0
        async with refusing(context):
            key, properties = place_in(request.trial_handle), dict(request.properties)
            with self._access.connected() as store, self._access.watching() as watch:
                await self._access.recorder.flush()  # a trial that has just started is listed
                while len(found) < enough:
                    count = min(limit - len(found), _LISTED_AT_ONCE)
                    more, key = await store.run(trials_after, key, ids, properties, count)
                    infos = list(map(_info, more))
                    self._check_size(size := size + sum(each.ByteSize() for each in infos))
                    found.extend(infos)
                    if len(more) < count and len(found) < enough:
                        if monotonic() >= deadline or self._stopping.is_set():
                            break
                        await watch.changed()
        reply.next_trial_handle = str(key)
        return reply

    def _check_size(self, size: int) -> None:
        """Refuse a listing that is too long, since a client takes a short one for the whole."""
        if size > self._limits.message_bytes.value:
            raise NoRoom(
                f"This listing takes more than {self._limits.message_bytes}. Ask for fewer trials "
                "at once, as all_trials(bundle_size=100) does."
            )

    async def samples(self, request: wire.RetrieveSamplesRequest, context: CallContext) -> None:
        if not (ids := list(request.trial_ids)):
            return
        access = self._access
        async with refusing(context):
            with self._readers.counted(), access.connected() as store:
                await access.recorder.flush()
                trials, _ = await store.run(trials_after, 0, ids, {}, len(ids))
                for missing in sorted(set(ids) - {each.id for each in trials}):
                    raise NotInDatastore(
                        f'The datastore has no trial "{missing}". It may have been deleted, or '
                        "dropped to make room."
                    )
                with access.reading(each.key for each in trials):
                    problems = await self._follow(store, trials, request, context)
        if problems:  # last, so that one lost trial costs the reader no other's samples
            await refuse(context, grpc.StatusCode.ABORTED, " ".join(problems))

    async def _follow(
        self,
        store: StoreThread,
        trials: Sequence[ListedTrial],
        request: wire.RetrieveSamplesRequest,
        context: CallContext,
    ) -> list[str]:
        """Send every sample of these trials. Return why any could not be followed to its end."""
        feeds = {each.key: _SampleFeed(each, request) for each in trials}
        running = [each.key for each in trials if not each.has_ended]
        problems, due = [], set(feeds)
        with self._access.watching(running) as watch, self._access.recorder.following(running):
            while feeds:
                for key in sorted(due & feeds.keys()):
                    page = await feeds[key].send(store, context)
                    if page.problem:
                        trial = feeds[key].follower.trial
                        problems.append(f'Trial "{trial.id}" {page.problem} while it was read.')
                    if page.problem or page.is_last:
                        del feeds[key]
                    elif page.has_more:
                        watch.remind(key)
                due = await watch.changed() if feeds else set()
        return problems


class _SampleFeed:
    """The samples of one trial, for one reader. It holds a page of them at most."""

    def __init__(self, trial: ListedTrial, request: wire.RetrieveSamplesRequest) -> None:
        self.follower = TickFollower(trial)
        self._maker = SampleMaker(trial, request)
        self._has_warned = False

    async def send(self, store: StoreThread, context: CallContext) -> TickPage:
        """Send all of an ended trial, but one page of a running one, which may never run out."""
        trial = self.follower.trial
        while True:
            page, samples = await store.run(self._read)
            for sample in samples:
                await write_reply(context, wire.RetrieveSampleReply(trial_sample=sample))
            if not (page.has_more and trial.has_ended):
                break
        if self.follower.missed_rewards and not self._has_warned:
            self._has_warned = True
            log.warning(
                "A reader of trial %s missed a reward, which came after the sample of its tick had "
                "been sent. Raise nb_buffered_ticks, or read the trial once it has ended.",
                trial.id,
                extra={"trial": trial.id},
            )
        return page

    def _read(self, store: Store) -> tuple[TickPage, list[wire.StoredTrialSample]]:
        page = self.follower.read(store)
        samples = [
            self._maker.sample(placed, is_last=page.is_last and placed is page.ticks[-1])
            for placed in page.ticks
        ]
        return page._replace(ticks=[]), samples


def _info(trial: ListedTrial) -> wire.StoredTrialInfo:
    state = cogment_pb2.RUNNING if trial.readable else cogment_pb2.UNKNOWN
    return wire.StoredTrialInfo(
        trial_id=trial.id,
        last_state=cogment_pb2.ENDED if trial.has_ended else state,
        user_id=trial.spec.logged_by,
        samples_count=trial.readable,
        params=params_of(trial.spec),
    )
