"""`VectorLink`, which keeps one participant of a vector connected to one of its services."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from random import Random
from time import monotonic
from typing import Any, TypeVar

import grpc

from trialyard._base.discovery_queries import DiscoveryQuery, is_discovery, seat_query
from trialyard._base.errors import PeerError, TrialyardError, UsageError
from trialyard._base.faults import Fault, KnownFault
from trialyard._core import faults
from trialyard._core.frozen_texts import DECLINED
from trialyard._core.spec import ActorSpec, ParticipantSpec
from trialyard._links.batched.handshake import open_batched_stream
from trialyard._links.discovery import DirectoryClient, DirectoryDown
from trialyard._links.grpc.channels import open_channel, token_metadata
from trialyard._links.grpc.rpc import why_unreached
from trialyard._links.services import ATTEMPTS_BEFORE_NOTICE, RETRY_SECONDS, ServicePool
from trialyard._links.vector.messages import checked, read_failure
from trialyard._links.vector.stream import Pending, VectorStream
from trialyard._sessions.vector.calls import CallDeadline
from trialyard._sessions.vector.players import PlayerKind
from trialyard._wire.link_pb2 import VectorCall, VectorOpening, VectorReply

log = logging.getLogger("trialyard")

T = TypeVar("T")
SharedStreams = dict[tuple[str, float], VectorStream]
"""The streams that further players may join, by endpoint and by the seconds for a call.

Replies may wait for each other, so a patient player must not share with a hurried one.
"""

_SECONDS_FOR_ONE_ATTEMPT = 2.0
_SECONDS_FOR_LATE_NOTICE = 1.0
"""Added to a deadline, so that the service reports a late call first and the stream survives."""
_TOO_OLD = (
    "its service speaks only Cogment's protocol, or is of a release that has no vectors. "
    'Host it with this release\'s "trialyard serve".'
)


class VectorLink:
    """Opens or joins a stream when it is asked to, and another after that one is lost."""

    def __init__(
        self,
        services: ServicePool,
        seat: ParticipantSpec,
        opening: Callable[[], VectorOpening],
        deadline: CallDeadline,
        is_patient: bool,
        shared: SharedStreams,
    ) -> None:
        """A patient link waits for its service, until the seat's `connection_timeout`."""
        self.kind: PlayerKind | None = None
        """What kind of player the service has, once it has said. None for an environment."""
        self.stream: VectorStream | None = None
        self._slot = 0
        self._shared = shared
        self._services = services
        self._seat = seat
        self._opening = opening
        self._deadline = deadline
        self._patience = seat.connection_timeout if is_patient else 0
        self._give_up_at: float | None = None
        self._query: DiscoveryQuery | None = None
        if is_discovery(seat.endpoint):
            actor_class = seat.actor_class if isinstance(seat, ActorSpec) else ""
            self._query = seat_query(seat.endpoint, seat.implementation, actor_class)
        self._endpoints = [] if self._query else seat.endpoint.split(",")
        Random().shuffle(self._endpoints)  # so that vectors spread over the replicas

    @property
    def is_open(self) -> bool:
        return self.stream is not None and self.stream.loss is None

    def start_waiting(self) -> None:
        """Count the connection timeout from now, unless it is being counted already."""
        self._give_up_at = self._give_up_at or monotonic() + self._patience

    async def open(self) -> None:
        """Call `reach` unless a stream is open, and raise its fault as a `KnownFault`."""
        if not self.is_open and (fault := await self.reach()):
            self._give_up_at = None
            raise KnownFault(fault)

    async def reach(self) -> Fault | None:
        """Open a stream, or say why that could not be done in time.

        Raises `UsageError` if the participant is unfit, and `PeerError` if waiting cannot help.
        """
        await self.close()
        self.start_waiting()
        attempts = 0
        while isinstance(reached := await self._reach_any(), Fault):
            if not self._seconds_left():
                return faults.absent(self._seat, False) if self._patience else reached
            if (attempts := attempts + 1) == ATTEMPTS_BEFORE_NOTICE:
                log.warning(
                    "Waiting for %s, which is not answering.", self._query or self._seat.endpoint
                )
            await asyncio.sleep(RETRY_SECONDS)
        self.stream, self._give_up_at = reached, None
        return None

    def send(self, call: VectorCall) -> Pending:
        assert self.stream
        call.slot = self._slot
        return self.stream.send(call)

    async def reply(
        self, pending: Pending, kind: str, read: Callable[[Any], T], extra_seconds: float = 0
    ) -> T:
        """Await a reply of this kind, and read it. Raises `KnownFault`."""
        stream, (seconds, late) = self.stream, self._deadline
        assert stream
        seconds = seconds and seconds + extra_seconds + _SECONDS_FOR_LATE_NOTICE
        if isinstance(reply := await _within(seconds, pending, stream, late), Fault):
            raise KnownFault(reply)
        try:
            if reply.HasField(kind):
                return checked(read, getattr(reply, kind))
            if reply.HasField("fault"):
                raise KnownFault(checked(read_failure, reply.fault))
            raise PeerError(f"it sent a frame that is no {kind}.")
        except PeerError as error:
            raise KnownFault(stream.broken(error)) from None

    async def close(self) -> None:
        """End the stream, for all who share it. A later `open` makes another."""
        if self.stream:
            await self.stream.close()

    def _seconds_left(self) -> float:
        return max((self._give_up_at or 0) - monotonic(), 0)

    async def _reach_any(self) -> VectorStream | Fault:
        """Try each replica in turn. It is an error only if every one of them refuses."""
        if self._query and (vacancy := await self._discover(self._query)):
            return vacancy
        fault, refusal = None, None
        for _ in self._endpoints:
            self._endpoints.append(endpoint := self._endpoints.pop(0))
            try:
                return await self._reach(endpoint)
            except KnownFault as error:
                fault = error.fault
            except TrialyardError as error:
                refusal = error
        if fault is None:
            assert refusal
            raise refusal
        return fault

    async def _discover(self, query: DiscoveryQuery) -> Fault | None:
        """Ask the directory for the replicas, or say why there are none."""
        directory = DirectoryClient(self._services.settings)
        try:
            async with asyncio.timeout(max(self._seconds_left(), _SECONDS_FOR_ONE_ATTEMPT)):
                self._endpoints = await directory.locate_services(query)
            problem = directory.no_match(query)
        except (DirectoryDown, TimeoutError) as error:  # those that it last listed will do
            problem = str(error) or directory.no_match(query)
        Random().shuffle(self._endpoints)
        return None if self._endpoints else Fault("connection", problem)

    async def _reach(self, endpoint: str) -> VectorStream:
        key = endpoint, self._deadline.seconds
        if (stream := self._shared.get(key)) and not (stream.loss or stream.is_draining):
            await self._introduce(stream)
            return stream
        settings, credentials = self._services.settings, self._services.credentials
        async with AsyncExitStack() as unless_opened:
            channel = open_channel(endpoint, settings, credentials, trialyard=True)
            unless_opened.push_async_callback(channel.close)
            call, greeting = await self._greeted(channel, endpoint)
            stream = VectorStream(endpoint, channel, call, settings.limits, self._services.weights)
            unless_opened.push_async_callback(stream.close)
            await self._introduce(stream)
            unless_opened.pop_all()
        if greeting.has_slots:
            self._shared[key] = stream
        return stream

    async def _greeted(self, channel: grpc.aio.Channel, endpoint: str) -> tuple[Any, VectorReply]:
        """Return a call that the service has answered with its version, and that answer."""
        metadata = token_metadata(self._services.settings)
        seconds = max(self._seconds_left() / len(self._endpoints), _SECONDS_FOR_ONE_ATTEMPT)
        try:
            async with asyncio.timeout(seconds if self._seat.connection_timeout else None):
                opened = await open_batched_stream(
                    channel, "trialyard.v1.Participants", "Vector", metadata
                )
        except TimeoutError:
            raise KnownFault(Fault("connection", f"{endpoint} did not answer in time.")) from None
        except grpc.aio.AioRpcError as error:
            tried_tls = bool(self._services.credentials)
            reason, may_come_up = await why_unreached(error, endpoint, tried_tls)
            if may_come_up:
                raise KnownFault(Fault("connection", reason)) from None
            raise PeerError(f'"{self._seat.name}" cannot be reached: {reason}') from None
        if opened is None:
            raise unfit(self._seat, _TOO_OLD, endpoint)
        return opened

    async def _introduce(self, stream: VectorStream) -> None:
        """Send the opening, and learn what kind of player the service has for it."""
        seat, opening = self._seat, self._opening()
        opening.seconds, opening.late = self._deadline.seconds, self._deadline.late.message
        opening.orchestrator = self._services.weights.id if self._services.weights else ""
        seconds = seat.connection_timeout if seat.start_timeout is None else seat.start_timeout
        silent = Fault("connection", f"{stream.endpoint} did not answer in time.")
        call = VectorCall(opening=opening, slot=stream.participants)
        reply = await _within(seconds, stream.send(call), stream, silent)
        if stream.is_draining:
            raise KnownFault(DECLINED)
        if isinstance(reply, Fault):
            if reply.kind == "code":  # its config is too large
                raise unfit(seat, reply.message)
            raise KnownFault(reply)
        if reply.HasField("refusal"):
            raise unfit(seat, reply.refusal[:2_000], stream.endpoint)
        kind = PlayerKind.__members__.get(reply.opened)
        if not reply.HasField("opened") or (kind is None) != opening.is_environment:
            raise PeerError(f"{stream.endpoint} broke the protocol: it did not answer an opening.")
        if self.kind not in (None, kind):  # the environment was built to suit the earlier one
            reason = "it has become another kind of policy. Start the run again."
            raise unfit(seat, reason, stream.endpoint)
        self.kind, self._slot = kind, call.slot


async def _within(seconds: float, pending: Pending, stream: VectorStream, late: Fault) -> Any:
    """Await a reply. Giving up drops the stream, or a late reply would answer the next call."""
    timer = asyncio.get_running_loop().call_later(seconds, stream.drop, late) if seconds else None
    try:
        return await pending
    except asyncio.CancelledError:
        stream.drop(Fault("connection", f"a call to {stream.endpoint} was interrupted."))
        raise
    finally:
        if timer:
            timer.cancel()


def unfit(seat: ParticipantSpec, reason: str, endpoint: str = "") -> UsageError:
    """The error for a participant that cannot play in a vector."""
    role = "actor" if isinstance(seat, ActorSpec) else "environment"
    player = f" ({seat.implementation})" if seat.implementation not in ("", seat.name) else ""
    where = f" at {endpoint}" if endpoint else ""
    return UsageError(f'The {role} "{seat.name}"{player}{where} cannot play in a vector: {reason}')
