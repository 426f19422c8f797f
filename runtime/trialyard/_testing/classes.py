"""Parses the cast and the actor classes that a test gives to a mock session."""

from collections.abc import Iterable, Mapping
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._core.cast import Cast, cast_of
from trialyard._core.spec import ActorSpec, ParticipantSpec, TrialSpec, cast_mistakes
from trialyard._sessions.catalog import Catalog, ClassSpaces
from trialyard._spaces.space import VALUE, Space
from trialyard._testing.sent import snapshot
from trialyard.cogment._settings import space_of

ENVIRONMENT_NAME = "env"

ActorClasses = Mapping[str, Any] | Iterable[Any]
"""A dict of `(observation type, action type)`, or Cogment's `cog_settings.actor_classes`."""


def read_cast(actor_infos: Iterable[Any]) -> Cast:
    actors = tuple(map(_name_and_class, actor_infos))
    spec = TrialSpec(
        environment=ParticipantSpec(name=ENVIRONMENT_NAME),
        actors=tuple(ActorSpec(name=name, actor_class=group) for name, group in actors),
    )
    for culprit, mistake in cast_mistakes(spec, DEFAULT_LIMITS):
        if isinstance(culprit, int):
            raise UsageError(f"In actor_infos, {mistake}")
    return cast_of(ENVIRONMENT_NAME, actors)


def _name_and_class(info: Any) -> tuple[str, str]:
    if hasattr(info, "actor_name"):
        return info.actor_name, info.actor_class_name
    if isinstance(info, tuple) and len(info) == 2:
        return info[0], info[1]
    raise UsageError(f"actor_infos is a list of ActorInfo(name, class_name), but holds {info!r}.")


def read_classes(declared: ActorClasses | None, needed: Iterable[str]) -> dict[str, ClassSpaces]:
    if declared is None:
        space = _unchecked_space()
        return dict.fromkeys(needed, ClassSpaces(space, space))
    try:
        if isinstance(declared, Mapping):
            classes = {name: _class_spaces(types) for name, types in declared.items()}
        else:
            listed: Iterable[Any] = declared
            classes = {each.name: _class_spaces(each) for each in listed}
    except (AttributeError, TypeError, ValueError, UsageError):
        raise UsageError(
            'Give actor_classes as {"player": (Observation, Action)}, with None for a space of '
            "plain values, or as cog_settings.actor_classes."
        ) from None
    for name in needed:
        Catalog(classes).spaces(name)
    return classes


def _class_spaces(types: Any) -> ClassSpaces:
    if hasattr(types, "action_space"):
        types = types.observation_space, types.action_space
    observation, action = map(_space, types)
    return ClassSpaces(observation, action)


def _space(message_type: Any) -> Space:
    return VALUE if message_type is None else space_of(message_type)


def _unchecked_space() -> Space:
    """Return a space for any Python value: it keeps the value, and encodes a key to it."""
    values: dict[bytes, Any] = {b"": None}

    def encode(value: Any) -> bytes:
        key = b"%d" % len(values)
        values[key] = snapshot(value)
        return key

    return Space("value of any type", encode, lambda key: snapshot(values[key]))
