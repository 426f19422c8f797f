"""What a datalog reads: the samples of a trial, and the old form of its parameters."""

from collections.abc import Iterator
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._core.outcomes import TrialState
from trialyard._sessions.events import (
    ActorStatus,
    RecvAction,
    RecvMessage,
    RecvObservation,
    RecvReward,
)
from trialyard._spaces.space import type_name
from trialyard._wire.cogment_pb2 import DatalogSample
from trialyard.cogment._settings import decode, parse
from trialyard.cogment.parameters import ActorParameters, TrialParameters

_SERIALIZATION_TYPE = 2


def actor_as_dict(actor: ActorParameters) -> dict[str, Any]:
    """Return an actor as the dict that hooks and datalogs get in Cogment's older SDKs."""
    keys = ("name", "actor_class", "endpoint", "implementation", "config")
    return {key: getattr(actor, key) for key in keys}


class LogParams:
    """A read-only form of a trial's parameters, which `TrialParameters` has replaced."""

    def __init__(self, cog_settings: Any) -> None:
        self._parameters = TrialParameters(cog_settings)

    @property
    def max_steps(self) -> int:
        return self._parameters.max_steps

    @property
    def max_inactivity(self) -> int:
        return self._parameters.max_inactivity

    @property
    def nb_actors(self) -> int:
        return len(self._parameters.actors)

    @property
    def datalog(self) -> dict[str, Any]:
        exclude = list(self._parameters.datalog_exclude_fields)
        return {"endpoint": self._parameters.datalog_endpoint, "exclude": exclude}

    @property
    def environment(self) -> dict[str, str]:
        keys = ("name", "endpoint", "implementation")
        return {key: getattr(self._parameters, f"environment_{key}") for key in keys}

    def get_trial_config(self) -> Any:
        return self._parameters.config

    def get_environment_config(self) -> Any:
        return self._parameters.environment_config

    def get_actor_index(self, actor_name: str) -> int | None:
        names = [actor.name for actor in self._parameters.actors]
        return names.index(actor_name) if actor_name in names else None

    def get_actor_name(self, actor_index: int) -> str:
        return self._parameters.actors[actor_index].name

    def get_actor(self, actor_index: int) -> dict[str, Any]:
        actor = self._parameters.actors[actor_index]
        spec = actor.actor_class_spec
        spaces = {"action_space": spec.action_space, "observation_space": spec.observation_space}
        return actor_as_dict(actor) | spaces

    def get_serialization_type(self) -> int:
        return _SERIALIZATION_TYPE

    def serialize(self) -> bytes:
        return self._parameters.serialize()

    def deserialize(self, raw_string: bytes) -> None:
        self._parameters.deserialize(raw_string)

    def __repr__(self) -> str:
        return f"LogParams({self._parameters!r})"


class LogSample:
    """One tick of a trial. Its five attributes are None if the datalog excludes `info`."""

    def __init__(self, params: TrialParameters | LogParams) -> None:
        if isinstance(params, LogParams):
            params = params._parameters
        if not isinstance(params, TrialParameters):
            raise UsageError(f"LogSample takes TrialParameters, not a {type_name(params)}.")
        self._parameters = params
        self._load(DatalogSample())

    def _load(self, sample: DatalogSample) -> None:
        self._raw = sample
        info = sample.info if sample.HasField("info") else None
        self.tick_id = info.tick_id if info else None
        self.timestamp = info.timestamp if info else None
        self.state = TrialState(info.state) if info else None
        self.out_of_sync = info.out_of_sync if info else None
        self.events = list(info.special_events) if info else None

    def all_actor_names(self) -> Iterator[str]:
        return (actor.name for actor in self._parameters.actors)

    def all_rewards(self) -> Iterator[RecvReward]:
        return map(RecvReward, self._raw.rewards)

    def all_messages(self) -> Iterator[RecvMessage]:
        return map(RecvMessage, self._raw.messages)

    def get_observation(self, actor: int | str) -> RecvObservation | None:
        """Return the observation of the actor with this name or index, if the sample has one."""
        index, spec = self._find(actor)
        seen = self._raw.observations
        position = seen.actors_map[index] if index < len(seen.actors_map) else -1
        if not 0 <= position < len(seen.observations):
            return None
        space, what = spec.actor_class_spec.observation_space, f'The observation of "{spec.name}"'
        return RecvObservation(seen, decode(seen.observations[position], space, what))

    def get_action(self, actor: int | str) -> RecvAction | None:
        """Return the action of the actor with this name or index, if the sample has actions."""
        index, spec = self._find(actor)
        if index >= len(self._raw.actions):
            return None
        sent = self._raw.actions[index]
        if index in self._raw.unavailable_actors:
            return RecvAction(index, sent.tick_id, ActorStatus.UNAVAILABLE)
        if index in self._raw.default_actors:
            return RecvAction(index, sent.tick_id, ActorStatus.DEFAULT)
        space, what = spec.actor_class_spec.action_space, f'The action of "{spec.name}"'
        action = decode(sent.content, space, what)
        return RecvAction(index, sent.tick_id, ActorStatus.ACTIVE, sent.timestamp, action)

    def _find(self, actor: int | str) -> tuple[int, ActorParameters]:
        actors = self._parameters.actors
        index = actors._index(actor)
        if not 0 <= index < len(actors):
            raise UsageError(f"The trial has {len(actors)} actors, so none has the index {index}.")
        return index, actors[index]

    def get_serialization_type(self) -> int:
        return _SERIALIZATION_TYPE

    def serialize(self) -> bytes:
        return self._raw.SerializeToString()

    def deserialize(self, raw_string: bytes) -> None:
        self._load(parse(raw_string, DatalogSample))

    def __repr__(self) -> str:
        return f"LogSample({' '.join(str(self._raw).split())})"
