"""The kinds of actor that can play in a vector, and the `Player` of each."""

from enum import Enum, auto
from typing import Any

from trialyard._base.limits import Limits
from trialyard._sessions.catalog import Implementation
from trialyard._sessions.policy import Policy
from trialyard._sessions.random_actor import play_at_random
from trialyard._sessions.vector.calls import Caller
from trialyard._sessions.vector.policies import FetchVersion, PolicyPlayer, VectorPolicy
from trialyard._sessions.vector.row_players import BatchedPlayer, RandomPlayer, RowAnswers
from trialyard._sessions.vector.steps import VectorSeat
from trialyard._sessions.vector.turns import Player
from trialyard._spaces.own_values import Own

_ADVICE = "Write it with @trialyard.policy(vector=True)."


class PlayerKind(Enum):
    """What plays a seat of a vector."""

    VECTOR = auto()
    BATCHED = auto()
    RANDOM = auto()


def why_not_player(implementation: Implementation) -> str:
    """Say why an actor cannot play in a vector. Empty if it can."""
    run = implementation.run
    if run is play_at_random:
        return ""
    if implementation.costly:
        return "it is a person or a language model, who plays one trial at a time."
    if not isinstance(run, Policy):
        return f"it is a coroutine, which plays one trial. {_ADVICE}"
    if run._indexes:
        return ""
    if not run._batcher:
        return f"it is a policy of one observation at a time. {_ADVICE}"
    if run._takes_sessions:
        return f"it takes sessions, and a vector has none. {_ADVICE}"
    return "it has an on_end, which a vector does not call. Remove that." if run._on_end else ""


def kind_of(implementation: Implementation) -> PlayerKind:
    if not isinstance(run := implementation.run, Policy):
        return PlayerKind.RANDOM
    return PlayerKind.VECTOR if run._indexes else PlayerKind.BATCHED


def player_for(
    implementation: Implementation,
    seat: VectorSeat,
    *,
    places: int,
    config: Any,
    own_spaces: Own | None,
    caller: Caller,
    fetch: FetchVersion,
    limits: Limits,
) -> Player:
    """Make the player of so many places, each of which is like this seat."""
    if not isinstance(run := implementation.run, Policy):
        return RandomPlayer(seat, own_spaces, limits)
    if run._indexes:
        return PolicyPlayer(VectorPolicy(run, seat.action, config, places), caller, fetch)
    return BatchedPlayer(run, seat, RowAnswers(seat, own_spaces, limits), caller)
