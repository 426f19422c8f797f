"""The gRPC services by which client actors take seats, over the batched link or Cogment's."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial

import grpc

from trialyard._base.errors import PeerError, UsageError, suggest
from trialyard._base.faults import Fault
from trialyard._engine.engine import Engine
from trialyard._engine.live_trial import LiveTrial
from trialyard._links.batched.handshake import check_caller, greeting
from trialyard._links.batched.participants import BatchedParticipants
from trialyard._links.client_actor import PLAYABLE_CLASS_KEY
from trialyard._links.cogment.participant import CogmentParticipant
from trialyard._links.grpc.access import bears
from trialyard._links.grpc.rpc import CallContext, Metadata, metadata_value, metadata_values, refuse
from trialyard._links.grpc.server import Server
from trialyard._links.grpc.streams import converse_as_server
from trialyard._sessions.weights import NoWeights
from trialyard._wire import cogment_pb2 as wire

SECONDS_TO_ASK = 30.0
_DISCONNECTED = Fault(
    "connection",
    "its client disconnected, or stopped answering. An optional actor's seat can be joined again.",
)

_NO_WEIGHTS = NoWeights("A seat's token cannot fetch \"{name}\". That takes the server's own.")


def register_seats(server: Server, engine: Engine) -> None:
    server.add("trialyard.v1.Seats", Join=partial(_join_batched, engine))
    server.add("cogmentAPI.ClientActorSP", RunTrial=partial(_join_cogment, engine))
    for path in ("/trialyard.v1.Seats/Join", "/cogmentAPI.ClientActorSP/RunTrial"):
        server.guests[path] = partial(_guest_seat, engine)


def _guest_seat(engine: Engine, metadata: Metadata) -> str | None:
    """Return the seat whose token the call carries, in the live trial that the call names."""
    named = next((str(value) for key, value in metadata if key == "trial-id"), "")
    with suppress(UsageError):
        if trial := engine.live.get(engine.trials.find(named).result.id):
            return next(
                (seat for seat, it in trial.seat_tokens.items() if bears(metadata, it)), None
            )
    return None


def _admitted_seat(engine: Engine, context: CallContext) -> str | None:
    """Return the seat that the caller's token opens, or None for the server's own token.

    Call it just before seating: since the call began, another trial may have taken the same id.
    """
    metadata = context.invocation_metadata() or ()
    seat = _guest_seat(engine, metadata)
    if seat is None and engine.settings.token and not bears(metadata, engine.settings.token):
        raise UsageError("The trial of this seat's token is over.")
    return seat


async def _join_batched(engine: Engine, _: object, context: CallContext) -> None:
    await check_caller(context)
    name, actor_class = (metadata_value(context, f"actor-{key}-bin") for key in ("name", "class"))
    try:
        trial_id = engine.trials.find(metadata_value(context, "trial-id")).result.id
        guest = _admitted_seat(engine, context)
        trial, who = _free_seat(engine, trial_id, name, actor_class, guest, rejoin=True)
        seat, playable = trial.spec.actors[who], metadata_values(context, PLAYABLE_CLASS_KEY)
        if playable and seat.actor_class not in playable:
            raise UsageError(
                f'The seat "{seat.name}" has the class "{seat.actor_class}", but this '
                f"implementation plays {', '.join(playable)}. Choose another."
            )
    except UsageError as error:
        await refuse(context, grpc.StatusCode.UNKNOWN, error)
    link = BatchedParticipants(
        engine.settings.limits, engine.weights if guest is None else _NO_WEIGHTS
    )
    link.writer.put(greeting())
    if who in trial.vacated_seats():
        trial.rejoin(who)
    trial.attach(who, link.open(trial.init(who), trial, who))
    trial.ready(who)
    try:
        await _converse_or_refuse(context, converse_as_server(context, link.writer, link.receive))
    finally:
        link.lose_all(_DISCONNECTED)


async def _join_cogment(engine: Engine, _: object, context: CallContext) -> None:
    try:
        first = await asyncio.wait_for(context.read(), SECONDS_TO_ASK)
    except TimeoutError:
        first = None
    try:
        if not isinstance(first, wire.ActorRunTrialOutput) or not first.HasField("init_output"):
            raise UsageError("A client actor must first ask for a seat, by name or by class.")
        wanted = first.init_output
        trial_id = metadata_value(context, "trial-id")
        guest = _admitted_seat(engine, context)
        trial, who = _free_seat(engine, trial_id, wanted.actor_name, wanted.actor_class, guest)
    except UsageError as error:
        await refuse(context, grpc.StatusCode.UNKNOWN, error)
    participant = CogmentParticipant(trial.init(who), trial, who, engine.settings.limits)
    trial.attach(who, participant, participant.caveat)
    trial.ready(who)
    try:
        talk = converse_as_server(context, participant.outgoing, participant.receive)
        await _converse_or_refuse(context, talk)
        participant.leave(None)
    finally:
        participant.leave(None if participant.acknowledged else _DISCONNECTED)


async def _converse_or_refuse(context: CallContext, talk: Awaitable[None]) -> None:
    try:
        await talk
    except PeerError as error:
        await refuse(context, grpc.StatusCode.INVALID_ARGUMENT, f"Client actor: {error}")


def _free_seat(
    engine: Engine,
    trial_id: str,
    name: str,
    actor_class: str,
    guest: str | None,
    *,
    rejoin: bool = False,
) -> tuple[LiveTrial, int]:
    """Find the open seat that a client asks for. With `rejoin`, a vacated one counts."""
    trial = engine.live.get(trial_id)
    if trial is None:
        raise UsageError(f'No trial "{trial_id}" is under way.')
    actors, free = trial.spec.actors, trial.free_seats()
    free += trial.vacated_seats() if rejoin else []
    if guest is not None:
        if name not in ("", guest):
            raise UsageError(f'This token opens the seat "{guest}" only.')
        free = [who for who in free if actors[who].name == guest]
    for who in free:
        if actors[who].name == name if name else actors[who].actor_class == actor_class:
            return trial, who
    if not free:
        raise UsageError(
            f"Trial {trial_id} has no open seat. A seat is open if its endpoint is "
            "cogment://client, until someone takes it or the trial starts."
            + (" An optional one opens again once its holder is lost." if rejoin else "")
        )
    wanted = f'"{name}"' if name else f'of the class "{actor_class}"'
    hint = suggest(name, [actors[who].name for who in free])
    raise UsageError(f"Trial {trial_id} has no open seat {wanted}. {hint}")
