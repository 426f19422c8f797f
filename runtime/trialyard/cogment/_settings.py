"""Reads `cog_settings`: any object with `actor_classes`, `trial` and `environment`."""

from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from trialyard._base.errors import UsageError
from trialyard._sessions.catalog import ClassSpaces
from trialyard._spaces.space import DECODE_ERRORS, VALUE, Space, message_space, type_name
from trialyard.cogment.actor import ActorClass, ActorClassList

M = TypeVar("M", bound=Message)


def class_named(settings: Any, name: str) -> ActorClass:
    if settings is None:
        raise UsageError(f'The types of the actor class "{name}" are unknown without cog_settings.')
    classes = settings.actor_classes
    return (classes if isinstance(classes, ActorClassList) else ActorClassList(*classes))[name]


def space_of(message_type: Any) -> Space:
    is_message = isinstance(message_type, type) and issubclass(message_type, Message)
    if not is_message:
        raise UsageError(f"cog_settings has {message_type!r} where a message class is due.")
    space = message_space(message_type)
    return VALUE if space.name == VALUE.name else space


def config_space(owner: Any) -> Space | None:
    """Return the config space of an actor class, `settings.trial` or `settings.environment`."""
    return None if owner.config_type is None else space_of(owner.config_type)


def class_spaces(settings: Any) -> dict[str, ClassSpaces]:
    return {
        each.name: ClassSpaces(
            space_of(each.observation_space), space_of(each.action_space), config_space(each)
        )
        for each in settings.actor_classes
    }


def decode(data: bytes, message_type: Any, what: str) -> Any:
    space = space_of(message_type)
    try:
        return space.decode(data)
    except DECODE_ERRORS as error:
        raise UsageError(f"{what} is not a {space.name} ({error}).") from None


def parse(data: bytes, wire_type: type[M]) -> M:
    """Parse the argument of a `deserialize` method as one of Cogment's wire messages."""
    try:
        return wire_type.FromString(data)
    except (DecodeError, TypeError):
        raise UsageError(
            f"deserialize() takes the bytes that serialize() gave, but this {type_name(data)} "
            f"does not hold a {wire_type.DESCRIPTOR.name}."
        ) from None
