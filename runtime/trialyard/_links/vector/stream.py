"""`VectorStream`: the orchestrator's end of one stream, for as long as that lasts."""

import asyncio
from typing import Any

import grpc

from trialyard._base.errors import PeerError
from trialyard._base.faults import Fault
from trialyard._base.limits import Limits
from trialyard._links.batched.weights import as_frame, requests_in
from trialyard._links.grpc.rpc import connection_lost
from trialyard._links.grpc.streams import converse_as_client
from trialyard._links.vector.bundles import Bundles
from trialyard._links.weights import WeightReply, WeightResponder
from trialyard._sessions.host import EVICTED
from trialyard._sessions.weights import WeightSource
from trialyard._wire.link_pb2 import VectorCall, VectorReply

Pending = asyncio.Future[VectorReply | Fault]
"""The reply to a call, or why none will come."""

_SECONDS_TO_CLOSE = 5.0


class VectorStream:
    """Sends one call at a time for each slot, and answers the service's fetches at any time."""

    def __init__(
        self,
        endpoint: str,
        channel: grpc.aio.Channel,
        call: Any,
        limits: Limits,
        weights: WeightSource | None,
    ) -> None:
        """It takes over the channel, and the call on it, whose greeting has been read."""
        self.endpoint = endpoint
        self.loss: Fault | None = None
        """Why the stream has ended, once it has."""
        self.is_draining = False
        self.participants = 0
        """How many it has opened, which is the slot of the next."""
        self._channel = channel
        self._limits = limits
        self._outgoing = Bundles[VectorCall]()
        self._responder = weights and WeightResponder(weights, self._send_weights, limits)
        self._pending: dict[int, Pending] = {}
        self._task = asyncio.create_task(self._talk(call))

    def send(self, call: VectorCall) -> Pending:
        pending: Pending = asyncio.get_running_loop().create_future()
        if self.loss:
            pending.set_result(self.loss)
        elif (size := call.ByteSize()) > self._limits.message_bytes.value:
            error = self._limits.too_large("A frame with all its rows", size)
            pending.set_result(Fault("code", str(error)))
        else:
            self._pending[call.slot] = pending
            self._outgoing.join(call, size)
        return pending

    def drop(self, fault: Fault) -> Fault:
        """End the stream at once, for this reason unless it has ended already."""
        self._task.cancel()
        self._lose(fault)
        return fault

    def broken(self, error: PeerError) -> Fault:
        return self.drop(Fault("connection", f"{self.endpoint} broke the protocol: {error}"))

    async def close(self) -> None:
        """Give the service a moment to release the participants, unless one is in a call."""
        self._outgoing.close()
        try:
            if not (self._pending or self.loss):
                await asyncio.wait([self._task], timeout=_SECONDS_TO_CLOSE)
        finally:
            self.drop(Fault("connection", f"the connection to {self.endpoint} was closed."))
            await self._channel.close()

    async def _talk(self, call: Any) -> None:
        fault = Fault("connection", f"{self.endpoint} closed the connection.")
        try:
            await converse_as_client(call, self._outgoing, self._receive)
        except PeerError as error:
            self.broken(error)
        except grpc.aio.AioRpcError as error:
            fault = Fault("connection", connection_lost(error, self.endpoint))
        finally:
            self._lose(EVICTED if self.is_draining else fault)

    def _receive(self, reply: VectorReply | None) -> None:
        kind = reply and reply.WhichOneof("kind")
        if reply is None or kind is None:
            raise PeerError("it sent something that is not a frame.")
        if kind == "draining":
            self.is_draining = True
        elif kind == "weights" and self._responder:
            requests_in(reply.weights, self._responder.receive)
        else:
            for each in (reply, *reply.more):
                if each.slot not in self._pending:
                    raise PeerError("it sent a reply to no call.")
                self.participants += each.HasField("opened")
                self._resolve(each.slot, each)

    def _send_weights(self, reply: WeightReply) -> None:
        self._outgoing.put(VectorCall(weights=as_frame(reply)))

    def _lose(self, fault: Fault) -> None:
        if self.loss is None:
            self.loss = fault
            for slot in list(self._pending):
                self._resolve(slot, fault)
            if self._responder:
                self._responder.close()

    def _resolve(self, slot: int, result: VectorReply | Fault) -> None:
        if not (pending := self._pending.pop(slot)).done():
            pending.set_result(result)
