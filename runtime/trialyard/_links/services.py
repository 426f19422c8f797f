"""Connections to participants' services, over the batched link if the peer has it."""

import asyncio
import logging
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import grpc

from trialyard._base.discovery_queries import DiscoveryQuery, is_discovery, seat_query
from trialyard._base.errors import PeerError, UsageError
from trialyard._base.faults import Fault
from trialyard._base.settings import Settings
from trialyard._core.frozen_texts import DECLINED, read_fault
from trialyard._core.outcomes import Ending
from trialyard._core.ticks import Reward
from trialyard._links.batched.handshake import COACHES, open_batched_stream
from trialyard._links.batched.participants import BatchedParticipants
from trialyard._links.cogment.liveness import LivenessProbe
from trialyard._links.cogment.messages import ORCHESTRATOR_KEY, PAST_RELEASE_1
from trialyard._links.cogment.participant import CogmentParticipant
from trialyard._links.directory_follower import DirectoryFollower
from trialyard._links.grpc.channels import open_channel, token_metadata
from trialyard._links.grpc.rpc import (
    connection_lost,
    explain,
    method,
    trial_metadata,
    why_unreached,
)
from trialyard._links.grpc.streams import converse_as_client
from trialyard._links.replicas import Replicas, TrialPort
from trialyard._sessions.host import Nobody
from trialyard._sessions.ports import SessionInit
from trialyard._sessions.weights import WeightSource
from trialyard._wire.link_pb2 import Frame

log = logging.getLogger("trialyard")

RETRY_SECONDS = 0.2
ATTEMPTS_BEFORE_NOTICE = 10
_SECONDS_TO_CLOSE = 1.0


@dataclass(eq=False)
class _PendingParticipant(Nobody):
    """A placeholder `Downlink` for a participant whose service is not yet connected."""

    init: SessionInit
    trial: TrialPort
    who: int
    patient: bool
    withdrawn: bool = False

    def end(self, ending: Ending, rewards: Sequence[Reward]) -> None:
        self.withdrawn = True


class ServicePool:
    """The connection pool of one orchestrator, with one connection for each endpoint."""

    def __init__(
        self,
        settings: Settings,
        credentials: grpc.ChannelCredentials | None = None,
        weights: WeightSource | None = None,
    ) -> None:
        self.settings = settings
        self.weights = weights
        self.credentials = credentials
        self._connections: dict[str, _Connection] = {}
        self._tasks: dict[asyncio.Task[None], _Connection] = {}
        self._groups: dict[str | DiscoveryQuery, Replicas] = {}
        self._followers: dict[DiscoveryQuery, DirectoryFollower] = {}
        self.replicas: set[str] = set()
        """Endpoints that are kept connected, so that it is known which are up."""

    def open(
        self, endpoint: str, init: SessionInit, trial: TrialPort, who: int, patient: bool
    ) -> None:
        """Start a participant. A `patient` one waits for its service until the trial gives up."""
        if is_discovery(endpoint):
            group = self._discovered(seat_query(endpoint, init.implementation, init.actor_class))
        elif "," in endpoint:
            if endpoint not in self._groups:
                self._groups[endpoint] = Replicas(endpoint.split(","), self._connection)
                self._review_replicas()
            group = self._groups[endpoint]
        else:
            self.route(endpoint, _PendingParticipant(init, trial, who, patient))
            return
        trial.attach(who, Nobody())
        group.open(init, trial, who, patient)

    def route(self, endpoint: str, pending: _PendingParticipant) -> None:
        self._connection(endpoint).open(pending)

    @property
    def waiting(self) -> int:
        """The number of participants whose service is not yet connected."""
        return sum(not it.withdrawn for each in self._tasks.values() for it in each._waiting)

    @property
    def unsent(self) -> int:
        return sum(each._batched.writer.depth for each in self._tasks.values() if each._batched)

    def reconsider(self) -> None:
        for group in list(self._groups.values()):
            group.reconsider()

    def _discovered(self, query: DiscoveryQuery) -> Replicas:
        """Return the replicas that the directory lists, and follow it while they are in use."""
        if query not in self._followers:
            group = self._groups[query] = Replicas((), self._connection)
            self._followers[query] = DirectoryFollower(
                query, self.settings, group, self._review_replicas, partial(self._unfollow, query)
            )
        self._followers[query].note_use()
        return self._groups[query]

    def _unfollow(self, query: DiscoveryQuery) -> None:
        del self._followers[query], self._groups[query]
        self._review_replicas()

    def _review_replicas(self) -> None:
        """Keep the replicas of every group connected, and let go of those that have left."""
        before = self.replicas
        self.replicas = {each for group in self._groups.values() for each in group.endpoints}
        for endpoint in before - self.replicas:
            if connection := self._connections.get(endpoint):
                connection.release()

    def _connection(self, endpoint: str) -> "_Connection":
        connection = self._connections.get(endpoint)
        if connection is None or connection.retired:
            connection = self._connections[endpoint] = _Connection(self, endpoint)
            task = asyncio.create_task(connection.run())
            self._tasks[task] = connection
            task.add_done_callback(self._forget)
        return connection

    async def close(self) -> None:
        """Close all connections, after a moment for ended trials' last messages to go out."""
        await asyncio.gather(*(each.stop() for each in self._followers.values()))
        self.replicas.clear()
        for connection in self._tasks.values():
            connection.retire()
        if tasks := list(self._tasks):
            await asyncio.wait(tasks, timeout=_SECONDS_TO_CLOSE)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def _forget(self, task: asyncio.Task[None]) -> None:
        connection = self._tasks.pop(task)
        if self._connections.get(connection.endpoint) is connection:
            del self._connections[connection.endpoint]
        if connection.endpoint in self.replicas and not task.cancelled():
            asyncio.get_running_loop().call_later(RETRY_SECONDS, self._watch, connection.endpoint)

    def _watch(self, endpoint: str) -> None:
        if endpoint in self.replicas:
            self._connection(endpoint)


class _Connection:
    """A connection to one service. Once it is lost or retired, a new one takes over."""

    def __init__(self, services: ServicePool, endpoint: str) -> None:
        self.endpoint = endpoint
        self.refusal: tuple[str, bool] | None = None
        self._services = services
        self._settings = services.settings
        self._streams = 0
        self._retired = asyncio.Event()
        self._waiting: list[_PendingParticipant] = []
        self._batched: BatchedParticipants | None = None
        self._cogment: tuple[grpc.aio.Channel, LivenessProbe, asyncio.TaskGroup] | None = None

    @property
    def retired(self) -> bool:
        return self._retired.is_set()

    @property
    def is_up(self) -> bool:
        return bool(self._batched or self._cogment)

    @property
    def load(self) -> int:
        return self._batched.seated if self._batched else self._streams

    def seat(self, init: SessionInit, trial: TrialPort, who: int) -> None:
        self.open(_PendingParticipant(init, trial, who, patient=False))

    def retire(self) -> None:
        self._retired.set()
        if self._batched:
            self._batched.writer.close()

    def release(self) -> None:
        """Close once its trials have ended. A batched link is closed by its service."""
        if self._cogment:
            self._retired.set()

    def open(self, pending: _PendingParticipant) -> None:
        if (
            pending.init.coached
            and self.is_up
            and not (self._batched and self._batched.takes_coaches)
        ):
            self._refuse_coach(pending)
            return
        if self._batched:
            declined = partial(self._declined, pending)
            downlink = self._batched.open(pending.init, pending.trial, pending.who, declined)
            pending.trial.attach(pending.who, downlink)
            return
        pending.trial.attach(pending.who, pending)
        if self._cogment:
            channel, probe, streams = self._cogment
            self._streams += 1
            stream = streams.create_task(self._run_cogment_stream(channel, probe, pending))
            stream.add_done_callback(self._count_down)
        else:
            self._waiting.append(pending)

    def _refuse_coach(self, pending: _PendingParticipant) -> None:
        """Such a service would take it for an actor, and so could never accept."""
        why = "runs an earlier release" if self._batched else "speaks only Cogment's protocol"
        message = (
            f"{self.endpoint} {why}, which has no coaches. "
            'Run the coach with this release\'s "trialyard serve".'
        )
        pending.trial.attach(pending.who, pending)
        fault = Fault("connection", message)
        asyncio.get_running_loop().call_soon(pending.trial.left, pending.who, fault)

    def _declined(self, pending: _PendingParticipant) -> None:
        """Handle a draining service: its trials go on, and new ones wait for its successor."""
        self._retired.set()
        pending.trial.unreached(pending.who)  # Cogment's protocol counts an open stream as reached
        if pending.patient and pending.trial.is_awaiting(pending.who):
            self._services.route(self.endpoint, pending)
        else:
            pending.trial.left(pending.who, DECLINED)

    def _count_down(self, _: object) -> None:
        self._streams -= 1

    async def run(self) -> None:
        try:
            attempts = 0
            while self._still_wanted() and not await self._try_once():
                attempts += 1
                if attempts == ATTEMPTS_BEFORE_NOTICE:
                    doing = "Waiting for" if self._waiting else "Sending no trials to"
                    log.warning("%s %s, which is not answering.", doing, self.endpoint)
                if self._still_wanted():
                    await asyncio.sleep(RETRY_SECONDS)
        finally:
            self._retired.set()

    def _still_wanted(self) -> bool:
        self._waiting = [pending for pending in self._waiting if not pending.withdrawn]
        return bool(self._waiting or self.endpoint in self._services.replicas) and not self.retired

    async def _try_once(self) -> bool:
        """Connect, and serve for as long as that lasts. Return False if it cannot connect."""
        credentials = self._services.credentials
        try:
            channel = open_channel(self.endpoint, self._settings, credentials, trialyard=True)
        except UsageError as error:
            self._refuse_waiting(str(error), keep_patient=False)
            return False
        async with channel:
            try:
                opened = await open_batched_stream(
                    channel, "trialyard.v1.Participants", "Host", token_metadata(self._settings)
                )
            except grpc.aio.AioRpcError as error:
                reason, may_come_up = await why_unreached(error, self.endpoint, bool(credentials))
                self._refuse_waiting(reason, keep_patient=may_come_up)
                return False
            except PeerError as error:
                self._refuse_waiting(str(error), keep_patient=False)
                return False
            if opened:
                await self._run_batched(*opened)
                return True
        async with (
            open_channel(self.endpoint, self._settings, credentials) as channel,
            LivenessProbe(
                channel, self.endpoint, self._settings, credentials, self._retired.set
            ) as probe,
            asyncio.TaskGroup() as tasks,
        ):
            self._cogment = channel, probe, tasks
            self._admit_waiting()
            await self._retired.wait()
        return True

    def _refuse_waiting(self, reason: str, keep_patient: bool) -> None:
        self.refusal = reason, keep_patient
        waiting, self._waiting = self._waiting, []
        for pending in waiting:
            if keep_patient and pending.patient:
                self._waiting.append(pending)
            else:
                pending.trial.left(pending.who, Fault("connection", reason))
        self._services.reconsider()

    def _admit_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        for pending in waiting:
            if not pending.withdrawn:
                self.open(pending)
        self._services.reconsider()

    async def _run_batched(self, call: Any, greeting: Frame) -> None:
        participants = self._batched = BatchedParticipants(
            self._settings.limits, self._services.weights
        )
        participants.takes_coaches = COACHES in greeting.names
        self._admit_waiting()
        fault = Fault("connection", f"{self.endpoint} closed the connection.")
        try:
            talk = converse_as_client(call, participants.writer, participants.receive)
            fault = await self._fault_of(talk) or fault
        finally:
            self._retired.set()
            participants.lose_all(fault)

    async def _run_cogment_stream(
        self, channel: grpc.aio.Channel, probe: LivenessProbe, pending: _PendingParticipant
    ) -> None:
        init, trial, who = pending.init, pending.trial, pending.who
        if init.record_state or not init.reuse:
            setting = "record_state: true" if init.reuse else "reuse: false"
            message = (
                f"{self.endpoint} speaks only Cogment's protocol, which cannot carry "
                f'"{setting}". Serve the environment with "trialyard serve --protocol both".'
            )
            if not pending.withdrawn:
                trial.left(who, Fault("connection", message))
            return
        service = "cogmentAPI.ServiceActorSP" if init.actor_class else "cogmentAPI.EnvironmentSP"
        metadata = (
            *trial_metadata(init.trial_id),
            (ORCHESTRATOR_KEY, PAST_RELEASE_1),
            *token_metadata(self._settings),
        )
        call = method(channel, service, "RunTrial")(metadata=metadata)
        try:
            await probe.guard(call.wait_for_connection())
        except grpc.aio.AioRpcError as error:
            if error.code() is grpc.StatusCode.UNAVAILABLE:  # gone since the last trial
                call.cancel()
                self._retired.set()
                self._services.route(self.endpoint, pending)
                return
        if pending.withdrawn:
            call.cancel()
            return
        participant = CogmentParticipant(
            init, trial, who, self._settings.limits, partial(self._declined, pending)
        )
        trial.attach(who, participant, participant.caveat)
        trial.reached(who)
        has_spoken = False

        def receive(output: Any) -> None:
            nonlocal has_spoken
            has_spoken = True
            participant.receive(output)

        async def talk() -> None:
            try:
                await converse_as_client(call, participant.outgoing, receive)
            except grpc.aio.AioRpcError as error:
                # A server that begins to stop cancels the calls that it has yet to pick up.
                if has_spoken or error.code() is not grpc.StatusCode.CANCELLED:
                    raise
                participant.decline()

        participant.leave(await self._fault_of(probe.guard(talk())))

    async def _fault_of(self, talk: Coroutine[Any, Any, None]) -> Fault | None:
        try:
            await talk
        except PeerError as error:
            return Fault("connection", f"{self.endpoint} broke the protocol: {error}")
        except grpc.aio.AioRpcError as error:
            if error.code() is grpc.StatusCode.UNKNOWN and self._cogment:  # its code raised
                return read_fault("code", error.details() or "its code raised.")
            if error.code() is grpc.StatusCode.UNIMPLEMENTED:
                return Fault("connection", explain(error, self.endpoint))
            return Fault("connection", connection_lost(error, self.endpoint))
        return None
