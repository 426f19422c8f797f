"""The session of an actor, and the actor classes that `cog_settings.py` lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from trialyard._base.errors import UsageError, suggest
from trialyard._sessions.actor import ActorSession

__all__ = ["ActorClass", "ActorClassList", "ActorSession"]


@dataclass(eq=False)
class ActorClass:
    """An actor class: its name and its protobuf message classes. `config_type` may be None."""

    name: str
    config_type: Any
    action_space: Any
    observation_space: Any


class _UnknownClass(UsageError, KeyError, AttributeError):
    """The error for a missing actor class, which callers may catch as either built-in type."""

    __str__ = Exception.__str__  # that of KeyError adds quotes


class ActorClassList:
    """A project's actor classes. Iterate, or look one up as `classes["x"]` or `classes.x`."""

    def __init__(self, *classes: ActorClass) -> None:
        self._classes = {actor_class.name: actor_class for actor_class in classes}

    def __iter__(self) -> Iterator[ActorClass]:
        return iter(self._classes.values())

    def __len__(self) -> int:
        return len(self._classes)

    def __contains__(self, key: object) -> bool:
        return key in self._classes

    def __getitem__(self, key: str) -> ActorClass:
        if key not in self._classes:
            hint = suggest(key, self._classes)
            raise _UnknownClass(f'cog_settings has no actor class "{key}". {hint}')
        return self._classes[key]

    def __getattr__(self, name: str) -> ActorClass:
        if "_classes" not in vars(self):  # while it is being copied or unpickled
            raise AttributeError(name)
        return self[name]

    def get(self, key: str, default: Any = None) -> Any:
        return self._classes.get(key, default)

    def get_class_by_index(self, index: int) -> ActorClass:
        return list(self)[index]

    def __repr__(self) -> str:
        return f"ActorClassList({', '.join(self._classes)})"
