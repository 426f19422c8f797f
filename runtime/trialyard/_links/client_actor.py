"""A client actor: it connects to the orchestrator, and plays one seat."""

import asyncio
from collections.abc import Sequence

import grpc

from trialyard._base.faults import Fault
from trialyard._base.limits import Limits
from trialyard._base.settings import Settings
from trialyard._core.outcomes import Ending
from trialyard._links.batched.handshake import open_batched_stream
from trialyard._links.batched.host import BatchedTrials, Opener
from trialyard._links.cogment.host import CogmentTrial
from trialyard._links.cogment.liveness import LivenessProbe
from trialyard._links.grpc.channels import open_channel, token_metadata
from trialyard._links.grpc.rpc import Metadata, method, trial_metadata
from trialyard._links.grpc.streams import converse_as_client
from trialyard._links.host_service import ORCHESTRATOR_LOST
from trialyard._sessions.catalog import Catalog
from trialyard._sessions.host import Host
from trialyard._sessions.inbox import Inbox
from trialyard._sessions.ports import Downlink, SessionInit, Uplink
from trialyard._wire import cogment_pb2 as wire

PLAYABLE_CLASS_KEY = "playable-class-bin"
"""Metadata that lists the classes that a client can play, so that it is refused any other seat."""


async def join(
    endpoint: str,
    trial_id: str,
    catalog: Catalog,
    host: Host,
    settings: Settings,
    *,
    implementation: str = "",
    name: str = "",
    actor_class: str = "",
    credentials: grpc.ChannelCredentials | None = None,
    metadata: Metadata = (),
) -> Ending | None:
    """Play until the actor's code returns, and return the ending if the actor stayed for it.

    A refusal, or an orchestrator that is unreachable or lost, raises `AioRpcError`.
    """
    seated: list[Downlink] = []

    def take_seat(init: SessionInit, uplink: Uplink, who: int) -> Downlink:
        init.implementation = implementation or init.implementation
        seated.append(host.open(catalog, init, uplink, who))
        return seated[0]

    seat = {"actor_name": name} if name else {"actor_class": actor_class}
    headers = [*trial_metadata(trial_id), *token_metadata(settings), *metadata]
    async with open_channel(endpoint, settings, credentials, trialyard=True) as channel:
        played = await _join_batched(channel, headers, seat, _OneSeat(take_seat, host.limits))
    if not played:
        async with (
            open_channel(endpoint, settings, credentials) as channel,
            LivenessProbe(channel, endpoint, settings, credentials) as probe,
        ):
            await probe.guard(_join_cogment(channel, headers, seat, take_seat, trial_id))
    ending = seated[0].ending if seated and isinstance(seated[0], Inbox) else None
    return None if ending is ORCHESTRATOR_LOST else ending


class _OneSeat(BatchedTrials):
    """A client's end of a batched stream, which closes when its one participant leaves."""

    def __init__(self, take_seat: Opener, limits: Limits) -> None:
        super().__init__(take_seat, limits)
        self.gone = asyncio.Event()

    def left(self, who: int, fault: Fault | None) -> None:
        super().left(who, fault)
        self.close()
        self.gone.set()


async def _join_batched(
    channel: grpc.aio.Channel,
    headers: Sequence[tuple[str, str | bytes]],
    seat: dict[str, str],
    trial: _OneSeat,
) -> bool:
    """Play over the batched link. Return False if the orchestrator does not have it."""
    wanted = [(f"{key.replace('_', '-')}-bin", value.encode()) for key, value in seat.items()]
    opened = await open_batched_stream(channel, "trialyard.v1.Seats", "Join", [*headers, *wanted])
    if opened is None:
        return False
    call, _ = opened
    try:
        await converse_as_client(call, trial, trial.receive)
    finally:
        trial.end_all(ORCHESTRATOR_LOST)
    if trial.has_participants:
        await trial.gone.wait()
    return True


async def _join_cogment(
    channel: grpc.aio.Channel,
    headers: Sequence[tuple[str, str | bytes]],
    seat: dict[str, str],
    take_seat: Opener,
    trial_id: str,
) -> None:
    trial = CogmentTrial(trial_id, wire.ActorRunTrialOutput, take_seat)
    trial.greet(**seat)
    call = method(channel, "cogmentAPI.ClientActorSP", "RunTrial")(metadata=tuple(headers))
    try:
        await converse_as_client(call, trial.outgoing, trial.receive)
    finally:
        trial.end(ORCHESTRATOR_LOST)
    await trial.gone.wait()
