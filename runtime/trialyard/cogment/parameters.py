"""The parameters of a trial and of its actors.

None resets an attribute. Configs and default actions read as copies, so assign one to change it.
"""

from collections.abc import Iterable, Iterator
from typing import Any, overload

from trialyard._base.errors import UsageError, suggest
from trialyard._spaces.space import type_name
from trialyard._wire.cogment_pb2 import ActorParams, TrialParams
from trialyard.cogment._attributes import (
    CountAttribute,
    FlagAttribute,
    MessageWrapper,
    NamesAttribute,
    PropertiesAttribute,
    SecondsAttribute,
    SerializedAttribute,
    TextAttribute,
    TypedAttribute,
)
from trialyard.cogment._settings import class_named, parse
from trialyard.cogment.actor import ActorClass

__all__ = ["ActorParameters", "TrialParameters"]

_SERIALIZATION_TYPE = 3


class ActorParameters(MessageWrapper):
    """The parameters of one actor in a trial."""

    _raw: ActorParams

    name = TextAttribute("name")
    endpoint = TextAttribute("endpoint")
    implementation = TextAttribute("implementation")
    optional = FlagAttribute("optional")
    initial_connection_timeout = SecondsAttribute("initial_connection_timeout")
    response_timeout = SecondsAttribute("response_timeout")
    config = TypedAttribute("config", lambda self: self.actor_class_spec.config_type)
    config_serialized = SerializedAttribute("config")
    default_action = TypedAttribute(
        "default_action", lambda self: self.actor_class_spec.action_space
    )
    default_action_serialized = SerializedAttribute("default_action")

    def __init__(self, cog_settings: Any, class_name: str | None = None, **attributes: Any) -> None:
        """The class is required, and fixed. `actor_class=` may replace `class_name=`."""
        alias = attributes.pop("actor_class", class_name)
        if class_name not in (None, alias):
            raise UsageError("ActorParameters takes class_name or actor_class, not both.")
        if not isinstance(alias, str):
            raise UsageError(f"ActorParameters needs its class_name as text, not {alias!r}.")
        self._settings = cog_settings
        self._raw = ActorParams(actor_class=alias)
        self._update(attributes)

    @property
    def class_name(self) -> str:
        return self._raw.actor_class

    @property
    def actor_class(self) -> str:
        return self._raw.actor_class

    @property
    def actor_class_spec(self) -> ActorClass:
        return class_named(self._settings, self.class_name)


class _ActorList:
    """A view of a trial's actors. It copies those put in, and hands out views of its own."""

    def __init__(self, settings: Any, params: TrialParams) -> None:
        self._settings = settings
        self._params = params

    def __len__(self) -> int:
        return len(self._params.actors)

    def __iter__(self) -> Iterator[ActorParameters]:
        return (ActorParameters._of(self._settings, raw) for raw in self._params.actors)

    @overload
    def __getitem__(self, key: int | str) -> ActorParameters: ...
    @overload
    def __getitem__(self, key: slice) -> list[ActorParameters]: ...
    def __getitem__(self, key: int | str | slice) -> ActorParameters | list[ActorParameters]:
        if isinstance(key, slice):
            return list(self)[key]
        return ActorParameters._of(self._settings, self._params.actors[self._index(key)])

    def __setitem__(self, key: int | str, actor: ActorParameters) -> None:
        self._params.actors[self._index(key)].CopyFrom(_copied(actor))

    def __delitem__(self, key: int | str | slice) -> None:
        del self._params.actors[key if isinstance(key, slice) else self._index(key)]

    def append(self, val: ActorParameters) -> None:
        self.extend([val])

    def extend(self, val: Iterable[ActorParameters]) -> None:
        self._params.actors.extend(_copies(val))

    def clear(self) -> None:
        self._params.ClearField("actors")

    def _index(self, key: object) -> int:
        if isinstance(key, int):
            return key
        if not isinstance(key, str):
            raise UsageError(f"An actor goes by its index or its name, not by {key!r}.")
        names = [actor.name for actor in self._params.actors]
        if key not in names:
            raise UsageError(f'The trial has no actor named "{key}". {suggest(key, names)}')
        return names.index(key)

    def __repr__(self) -> str:
        return repr(list(self))


def _copied(actor: object) -> ActorParams:
    if not isinstance(actor, ActorParameters):
        raise UsageError(f"An actor is given as ActorParameters, not as a {type_name(actor)}.")
    copy = ActorParams()
    copy.CopyFrom(actor._raw)
    return copy


def _copies(actors: object) -> list[ActorParams]:
    if not isinstance(actors, Iterable):
        raise UsageError(f"Actors are a list of ActorParameters, not one {type_name(actors)}.")
    return [_copied(actor) for actor in actors]


class TrialParameters(MessageWrapper):
    """The parameters of a trial: its limits, environment, actors and datalog."""

    _raw: TrialParams

    config = TypedAttribute("trial_config", lambda self: self._settings.trial.config_type)
    config_serialized = SerializedAttribute("trial_config")
    properties = PropertiesAttribute("properties")
    max_steps = CountAttribute("max_steps")
    max_inactivity = CountAttribute("max_inactivity")
    nb_buffered_ticks = CountAttribute("nb_buffered_ticks")
    datalog_endpoint = TextAttribute("datalog.endpoint")
    datalog_exclude_fields = NamesAttribute("datalog.exclude_fields")
    environment_name = TextAttribute("environment.name")
    environment_endpoint = TextAttribute("environment.endpoint")
    environment_implementation = TextAttribute("environment.implementation")
    environment_config = TypedAttribute(
        "environment.config", lambda self: self._settings.environment.config_type
    )
    environment_config_serialized = SerializedAttribute("environment.config")

    def __init__(self, cog_settings: Any, **attributes: Any) -> None:
        self._settings = cog_settings
        self._raw = TrialParams()
        self._update(attributes)

    @property
    def actors(self) -> _ActorList:
        return _ActorList(self._settings, self._raw)

    @actors.setter
    def actors(self, actors: Iterable[ActorParameters] | None) -> None:
        copies = [] if actors is None else _copies(actors)  # they may be views of the old ones
        self._raw.ClearField("actors")
        self._raw.actors.extend(copies)

    def get_serialization_type(self) -> int:
        return _SERIALIZATION_TYPE

    def serialize(self) -> bytes:
        return self._raw.SerializeToString()

    def deserialize(self, raw_string: bytes, type: int | None = None) -> None:
        if type not in (None, _SERIALIZATION_TYPE):
            raise UsageError(f"Parameters have serialization type 3, so {type!r} cannot be read.")
        self._raw = parse(raw_string, TrialParams)
