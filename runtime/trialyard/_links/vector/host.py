"""`VectorHost`: a service's end of the vector link. It needs NumPy only once a vector calls."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import grpc

from trialyard._base.errors import PeerError, UsageError
from trialyard._base.extras import require
from trialyard._base.faults import Fault, KnownFault
from trialyard._base.limits import UNREAD_EVENTS
from trialyard._base.settings import Settings
from trialyard._base.tracebacks import fault_of
from trialyard._links.batched.handshake import VERSION, check_caller
from trialyard._links.batched.weights import as_frame, replies_in
from trialyard._links.grpc.rpc import CallContext, refuse
from trialyard._links.grpc.streams import converse_as_server
from trialyard._links.vector.bundles import Bundles
from trialyard._links.weights import RemoteWeights
from trialyard._sessions.catalog import Catalog
from trialyard._sessions.weights import WeightCache
from trialyard._wire.link_pb2 import VectorCall, VectorFault, VectorOpening, VectorReply

if TYPE_CHECKING:
    from trialyard._links.vector.served import ServedParticipant, Work

_SECONDS_TO_CANCEL = 2.0
_SECONDS_TO_CLOSE = 5.0


class VectorHost:
    """Plays a catalog's implementations in the vectors of any orchestrator that calls."""

    def __init__(
        self,
        catalog: Catalog,
        settings: Settings,
        weights: WeightCache,
        on_fault: Callable[[str, Fault], None],
    ) -> None:
        """`on_fault` is called with a participant's name, at most once for each call."""
        self.catalog = catalog
        self.settings = settings
        self.weights = weights
        self.on_fault = on_fault
        self._streams: set[_ServedStream] = set()
        self._is_draining = False

    def __len__(self) -> int:
        """Count the participants, of which a stream may have several."""
        return sum(len(stream._participants) for stream in self._streams)

    async def handle(self, _: object, context: CallContext) -> None:
        await check_caller(context)
        await context.write(VectorReply(version=VERSION, has_slots=True))
        if self._is_draining:
            await context.write(VectorReply(draining=True))
            return
        stream = _ServedStream(self)
        self._streams.add(stream)
        try:
            await converse_as_server(context, stream.outgoing, stream.receive)
        except PeerError as error:
            await refuse(context, grpc.StatusCode.INVALID_ARGUMENT, f"Orchestrator: {error}")
        finally:
            stream.over.add_done_callback(lambda _: self._streams.discard(stream))
            await asyncio.shield(stream.end())

    async def drain(self, grace: float) -> None:
        """Take no more vectors, and give the open ones `grace` seconds to end their trials."""
        self._is_draining = True
        for stream in self._streams:
            stream.outgoing.put(VectorReply(draining=True))
        await self._wait_for_streams(grace)

    async def close(self) -> None:
        for stream in self._streams:
            stream.end()
        await self._wait_for_streams(_SECONDS_TO_CLOSE)

    async def _wait_for_streams(self, seconds: float) -> None:
        if self._streams:
            await asyncio.wait([stream.over for stream in self._streams], timeout=seconds)


class _ServedStream:
    """One stream, and the participants that it opens."""

    def __init__(self, host: VectorHost) -> None:
        self.outgoing = Bundles[VectorReply]()
        self.over: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Done once the participants have been released."""
        self._host = host
        self._weights = RemoteWeights(
            lambda request: self.outgoing.put(VectorReply(weights=as_frame(request)))
        )
        self._participants: list[tuple[str, ServedParticipant]] = []
        """By slot, each with its name."""
        self._calls: dict[int, asyncio.Task[None]] = {}
        self._ending: asyncio.Task[None] | None = None

    def receive(self, call: VectorCall | None) -> None:
        if call is None:
            raise PeerError("it sent something that is not a frame.")
        if self._ending:
            return
        if call.HasField("weights"):
            replies_in(call.weights, self._weights.receive)
        else:
            for each in (call, *call.more):
                self._start(each)

    def end(self) -> asyncio.Task[None]:
        self._ending = self._ending or asyncio.create_task(self._release())
        return self._ending

    def _start(self, call: VectorCall) -> None:
        slot, count = call.slot, len(self._participants)
        if slot in self._calls or self.outgoing.depth > UNREAD_EVENTS:
            raise PeerError("it sent a call before it had the reply to the last.")
        if slot < count:
            name, participant = self._participants[slot]
            replying = self._play(slot, name, participant.read(call))
        elif slot == count and call.HasField("opening"):
            name = call.opening.name[:200]
            replying = self._open(slot, name, call.opening)
        else:
            raise PeerError("it sent a call before an opening.")
        self._calls[slot] = asyncio.create_task(replying, name=name)

    async def _open(self, slot: int, name: str, opening: VectorOpening) -> None:
        host = self._host
        fetch = partial(host.weights.fetch, opening.orchestrator, self._weights)
        try:
            require("gym", "numpy")
            from trialyard._links.vector.served import open_participant

            participant = await open_participant(opening, host.catalog, host.settings, fetch)
        except Exception as error:
            reason = str(error) if isinstance(error, UsageError) else fault_of(error).message
            reply = VectorReply(refusal=reason)
        else:
            self._participants.append((name, participant))
            reply = VectorReply(opened=participant.kind)
        self._reply(slot, reply, reply.ByteSize())

    async def _play(self, slot: int, name: str, work: "Work") -> None:
        limits = self._host.settings.limits
        try:
            reply, failures = await work()
            if (size := reply.ByteSize()) > limits.message_bytes.value:
                error = limits.too_large("A frame with all its rows", size)
                raise KnownFault(Fault("code", str(error)))
        except Exception as error:
            failures = {0: (fault := fault_of(error))}
            told = VectorFault(kind=fault.kind, message=fault.message, traceback=fault.traceback)
            reply = VectorReply(fault=told)
            size = reply.ByteSize()
        if failures:
            self._host.on_fault(name, next(iter(failures.values())))
        self._reply(slot, reply, size)

    def _reply(self, slot: int, reply: VectorReply, size: int) -> None:
        del self._calls[slot]
        reply.slot = slot
        self.outgoing.join(reply, size)

    async def _release(self) -> None:
        try:
            self.outgoing.close()
            self._weights.disconnect()
            if calls := list(self._calls.values()):
                for call in calls:
                    call.cancel()
                await asyncio.wait(calls, timeout=_SECONDS_TO_CANCEL)
            await asyncio.gather(*(participant.close() for _, participant in self._participants))
        finally:
            self.over.set_result(None)
