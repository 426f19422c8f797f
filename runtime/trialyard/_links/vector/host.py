"""`VectorHost`: a service's end of the vector link. It needs NumPy only once a vector calls."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any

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
from trialyard._links.grpc.streams import Outgoing, converse_as_server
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
        return len(self._streams)

    async def handle(self, _: object, context: CallContext) -> None:
        await check_caller(context)
        await context.write(VectorReply(version=VERSION))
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
    """One stream, and the participant that it opens."""

    def __init__(self, host: VectorHost) -> None:
        self.outgoing = Outgoing[VectorReply]()
        self.over: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Done once the participant has been released."""
        self._host = host
        self._weights = RemoteWeights(
            lambda request: self.outgoing.put(VectorReply(weights=as_frame(request)))
        )
        self._name = ""
        self._participant: ServedParticipant | None = None
        self._call: asyncio.Task[None] | None = None
        self._ending: asyncio.Task[None] | None = None

    def receive(self, call: VectorCall | None) -> None:
        if call is None:
            raise PeerError("it sent something that is not a frame.")
        if self._ending:
            return
        if call.HasField("weights"):
            replies_in(call.weights, self._weights.receive)
        elif self._call or self.outgoing.depth > UNREAD_EVENTS:
            raise PeerError("it sent a call before it had the reply to the last.")
        elif self._participant:
            self._start(self._play(self._participant.read(call)))
        elif call.HasField("opening"):
            self._start(self._open(call.opening))
        else:
            raise PeerError("it sent a call before an opening.")

    def end(self) -> asyncio.Task[None]:
        self._ending = self._ending or asyncio.create_task(self._release())
        return self._ending

    def _start(self, replying: Coroutine[Any, Any, None]) -> None:
        self._call = asyncio.create_task(replying, name=self._name)

    async def _open(self, opening: VectorOpening) -> None:
        host, self._name = self._host, opening.name[:200]
        fetch = partial(host.weights.fetch, opening.orchestrator, self._weights)
        try:
            require("gym", "numpy")
            from trialyard._links.vector.served import open_participant

            self._participant = await open_participant(opening, host.catalog, host.settings, fetch)
        except Exception as error:
            reason = str(error) if isinstance(error, UsageError) else fault_of(error).message
            self._reply(VectorReply(refusal=reason))
        else:
            self._reply(VectorReply(opened=self._participant.kind))

    async def _play(self, work: "Work") -> None:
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
        if failures:
            self._host.on_fault(self._name, next(iter(failures.values())))
        self._reply(reply)

    def _reply(self, reply: VectorReply) -> None:
        self._call = None
        self.outgoing.put(reply)

    async def _release(self) -> None:
        try:
            self.outgoing.close()
            self._weights.disconnect()
            if call := self._call:
                call.cancel()
                await asyncio.wait([call], timeout=_SECONDS_TO_CANCEL)
            if self._participant:
                await self._participant.close()
        finally:
            self.over.set_result(None)
