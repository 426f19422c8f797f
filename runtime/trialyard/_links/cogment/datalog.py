"""The client of a Cogment datalog, which is sent each tick. Its failure never stops the trial."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import time_ns
from typing import Any

import grpc

from trialyard._base.discovery_queries import ServiceKind
from trialyard._base.errors import TrialyardError
from trialyard._base.settings import Settings
from trialyard._core.cast import cast_of
from trialyard._core.outcomes import Ending, TrialState
from trialyard._core.rewards import COACH_PART
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import ACTIVE, DEFAULT, Message, Reward, Tick
from trialyard._links.cogment import messages
from trialyard._links.cogment.params import params_of
from trialyard._links.cogment.sample_notes import notes_of
from trialyard._links.discovery import resolve
from trialyard._links.grpc.channels import open_channel, token_metadata
from trialyard._links.grpc.rpc import explain, method, trial_metadata
from trialyard._links.grpc.streams import Outgoing
from trialyard._store.setups import with_masked_endpoints
from trialyard._wire import cogment_pb2 as wire

log = logging.getLogger("trialyard")

_NO_ACTION = -2
_STATUS_LOST = "Internal error from Core"  # what gRPC says if a write crosses the end of the call
_FIELDS = frozenset(wire.DatalogSample.DESCRIPTOR.fields_by_name)


class Datalog:
    """One trial's stream to a datalog service."""

    def __init__(self, spec: TrialSpec, settings: Settings, hold: Callable[[bool], None]) -> None:
        """`hold` delays the trial's next tick while the datalog is far behind."""
        self._endpoint = spec.datalog.endpoint
        self._settings = settings
        self._hold = hold
        self._patience = settings.liveness / 2
        self.opened = asyncio.Event()
        """Set once a datastore has the trial, or it is known that none will."""
        self.is_awaited = False
        """Set before `run` if a caller waits for `opened`."""
        self._outgoing: Outgoing[wire.RunTrialDatalogInput] = Outgoing(hold)
        self._outgoing.put(
            wire.RunTrialDatalogInput(trial_params=params_of(with_masked_endpoints(spec)))
        )
        excluded = {name.lower() for name in spec.datalog.exclude_fields}
        for name in sorted(excluded - _FIELDS):
            log.warning('The datalog has no field "%s" to exclude.', name)
        self._excluded = excluded & _FIELDS
        # Cogment's count includes the tick under way, and one more.
        self._keep = max(spec.datalog.buffered_ticks, 2) - 2
        self._kept: deque[wire.DatalogSample] = deque()
        actors = tuple((each.name, each.actor_class) for each in spec.actors)
        self._cast = cast_of(spec.environment.name, actors)
        """The cast as a datalog knows it: with no coaches, teams or dismissals."""
        self._coaches = {each.name for each in spec.coaches}

    def add(self, tick: Tick, state: TrialState, timestamp: int, ending: Ending | None) -> None:
        """Log a complete tick. The last one comes with the state ENDED, and the trial's ending."""
        is_last = state is TrialState.ENDED
        self._kept.append(_sample(tick, state, timestamp))
        self._kept[-1].messages.extend(
            messages.message(each.sender, target, each.tick, each.payload)
            for each in tick.messages
            if each.sender not in self._coaches
            for target in self._targets(each)
        )
        ending, has_payloads = ending if is_last else None, "observations" not in self._excluded
        notes = notes_of(tick, ending, with_observations=has_payloads)
        self._kept[-1].info.special_events.extend(notes)
        oldest = self._kept[0].info.tick_id
        for reward in tick.rewards:
            if reward.part == COACH_PART:  # a datalog would add it to the return
                continue
            logged = [messages.reward(target, [reward]) for target in self._targets(reward)]
            if reward.tick >= oldest:
                self._kept[reward.tick - oldest].rewards.extend(logged)
            elif logged and "rewards" not in self._excluded:
                info = wire.SampleInfo(tick_id=reward.tick, timestamp=time_ns(), out_of_sync=True)
                self._send(wire.DatalogSample(info=info, rewards=logged))
        while len(self._kept) > (0 if is_last else self._keep):
            self._send(self._kept.popleft())
        if is_last:
            self._outgoing.close()

    async def wait_until_open(self) -> None:
        """Wait for `opened`, but no longer than for any other answer."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.opened.wait(), self._patience)

    async def run(
        self, trial_id: str, user_id: str, credentials: grpc.ChannelCredentials | None
    ) -> str:
        """Send until the trial has ended. Return the reason if that failed, or else ""."""
        metadata = (*trial_metadata(trial_id, user_id=user_id), *token_metadata(self._settings))
        try:
            self._endpoint = await resolve(self._endpoint, ServiceKind.DATALOG, self._settings)
            channel = open_channel(self._endpoint, self._settings, credentials)
        except TrialyardError as error:
            self._outgoing.close()
            self._hold(False)
            return str(error)
        async with channel:
            call = method(channel, "cogmentAPI.DatalogSP", "RunTrialDatalog")(metadata=metadata)
            answers = asyncio.create_task(self._read_answers(call))
            probe = asyncio.create_task(self._probe(channel))
            try:
                await self._outgoing.drain_into(
                    lambda sample: asyncio.wait_for(call.write(sample), self._patience)
                )
                await asyncio.wait_for(call.done_writing(), self._patience)
                code = await asyncio.wait_for(call.code(), self._patience)
                return "" if code is grpc.StatusCode.OK else await self._why_it_stopped(call)
            except TimeoutError:
                return f"{self._endpoint} took no data for {self._patience:g} s."
            except grpc.aio.AioRpcError as error:
                problem = explain(error, self._endpoint)
                return problem if self._endpoint in problem else await self._why_it_stopped(call)
            except asyncio.InvalidStateError:
                return await self._why_it_stopped(call)
            finally:
                answers.cancel()
                probe.cancel()
                self._hold(False)

    async def _read_answers(self, call: Any) -> None:
        """Read what a datastore answers to each message, since the status comes after that."""
        with suppress(grpc.aio.AioRpcError):  # the writer reports it
            while await call.read() is not grpc.aio.EOF:
                self.opened.set()
        self.opened.set()

    async def _probe(self, channel: grpc.aio.Channel) -> None:
        """Keep a caller from waiting for a server that is no datastore, and need never answer."""
        if self.is_awaited:
            version = method(channel, "cogmentAPI.TrialDatastoreSP", "Version")
            try:
                await version(wire.VersionRequest(), metadata=token_metadata(self._settings))
            except grpc.aio.AioRpcError:
                self.opened.set()

    async def _why_it_stopped(self, call: grpc.aio.Call) -> str:
        details = await call.details()
        if not details or details == _STATUS_LOST:
            return f"{self._endpoint} stopped reading. See its log."
        return f"{self._endpoint} stopped reading: {details}"

    def _targets(self, sent: Reward | Message) -> list[str]:
        """The target as it was written, or the receivers' names if a datalog would misread it."""
        if (self._cast.message_receivers(sent.target) or ()) == tuple(sent.receivers):
            return [sent.target]
        return [self._cast.names[who] for who in sent.receivers if who < len(self._cast.actors)]

    def _send(self, sample: wire.DatalogSample) -> None:
        for name in self._excluded:
            sample.ClearField(name)
        self._outgoing.put(wire.RunTrialDatalogInput(sample=sample))


def _sample(tick: Tick, state: TrialState, timestamp: int) -> wire.DatalogSample:
    sample = wire.DatalogSample(
        info=wire.SampleInfo(tick_id=tick.number, timestamp=timestamp, state=state.name)
    )
    if tick.observations:
        payloads = tick.observations.payloads
        sample.observations.CopyFrom(messages.observation_set(tick.number, payloads, timestamp))
    for who, status in enumerate(tick.statuses):
        if status == ACTIVE:
            sample.actions.add(tick_id=tick.number, timestamp=timestamp, content=tick.actions[who])
            continue
        sample.actions.add(tick_id=_NO_ACTION)
        if tick.stepped:
            (sample.default_actors if status == DEFAULT else sample.unavailable_actors).append(who)
    return sample
