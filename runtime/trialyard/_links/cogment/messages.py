"""Conversions between a trial's data and Cogment's wire messages."""

from collections.abc import Sequence
from contextlib import suppress
from time import time_ns
from typing import Any, Final

from google.protobuf.message import DecodeError

from trialyard._core.cast import Cast
from trialyard._core.rewards import weighted_mean
from trialyard._core.ticks import Reward
from trialyard._wire import cogment_pb2 as wire

ORCHESTRATOR_KEY: Final = "trialyard-orchestrator"
"""Request metadata by which a trialyard service knows that it may send asides."""
PAST_RELEASE_1: Final = "2"
"""Its value today, which sets `SessionInit.past_release_1`. Release 1 sends "1"."""
ASIDE_TYPE: Final = "type.googleapis.com/trialyard.v1.Frame"
"""An aside is a Message that carries a frame: turns, dismissals, state, a part or a traceback."""


def observation_set(
    tick: int, payloads: Sequence[bytes | None], timestamp: int = 0
) -> wire.ObservationSet:
    """Build an `ObservationSet`. The protocol cannot omit an actor, so None becomes empty."""
    places: dict[bytes, int] = {}
    actors_map = [places.setdefault(payload or b"", len(places)) for payload in payloads]
    return wire.ObservationSet(
        tick_id=tick, timestamp=timestamp or time_ns(), observations=places, actors_map=actors_map
    )


def payloads_of(observations: wire.ObservationSet) -> list[bytes | None]:
    payloads = dict(enumerate(observations.observations))
    return [payloads.get(place) for place in observations.actors_map]


def reward(receiver: str, sources: Sequence[Reward]) -> wire.Reward:
    message = wire.Reward(
        tick_id=sources[0].tick, receiver_name=receiver, value=weighted_mean(sources)
    )
    for source in sources:
        entry = message.sources.add(
            sender_name=source.sender, value=source.value, confidence=source.confidence
        )
        if source.user_data is not None:
            _fill_any(entry.user_data, source.user_data)
    return message


def sources_of(message: wire.Reward) -> list[Reward]:
    return [
        Reward(
            source.sender_name,
            message.tick_id,
            source.value,
            source.confidence,
            source.user_data.SerializeToString() if source.HasField("user_data") else None,
        )
        for source in message.sources
    ]


def message(sender: str, receiver: str, tick: int, payload: bytes) -> wire.Message:
    sent = wire.Message(tick_id=tick, sender_name=sender, receiver_name=receiver)
    _fill_any(sent.payload, payload)
    return sent


def trial_actors(cast: Cast) -> list[wire.TrialActor]:
    return [wire.TrialActor(name=name, actor_class=group) for name, group in cast.actors]


def serialized(content: bytes | None) -> wire.SerializedMessage | None:
    return None if content is None else wire.SerializedMessage(content=content)


def content_of(holder: Any, field: str) -> bytes | None:
    """Return a field's serialized content, or None if it is absent, which differs from empty."""
    return bytes(getattr(holder, field).content) if holder.HasField(field) else None


def _fill_any(field: Any, data: bytes) -> None:
    with suppress(DecodeError):  # a peer's garbage arrives as an empty payload
        field.ParseFromString(data)
