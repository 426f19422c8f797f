"""The implementations that one process can run, and the actor classes that they play."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from trialyard._base.errors import UsageError, suggest
from trialyard._spaces.space import DECODE_ERRORS, Space


@dataclass(frozen=True, slots=True)
class ClassSpaces:
    """The observation, action and config spaces of an actor class."""

    observation: Space
    action: Space
    config: Space | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Implementation:
    """A named piece of code that can play an actor or an environment, and how to run it."""

    name: str
    run: Callable[..., Any]
    """An async function of one session, a `Policy` or a vector class."""
    classes: tuple[str, ...] = ()
    """The actor classes that it plays. Empty accepts any."""
    config_space: Space | None = None
    """For an actor, None falls back to the config space of its class."""
    config: bytes | None = None
    """Used when the trial gives none."""
    blocking: bool = False
    costly: bool = False
    """True for a person or a language model. A fork shows it the replayed ticks as views."""
    close: Callable[[], Awaitable[None]] | None = None
    """Releases what it keeps between trials. A host that has run it calls this on closing."""

    def config_from(self, given: bytes | None, space: Space | None) -> Any:
        """Decode the config that a trial gives, or else its own. Raises `UsageError`."""
        if (data := self.config if given is None else given) is None:
            return None
        if space is None:
            raise UsageError("It was given a config, but no config_type is declared for it here.")
        try:
            return space.decode(data)
        except DECODE_ERRORS as error:
            raise UsageError(f"Its config is not a {space.name} ({error}).") from None


@dataclass(frozen=True, slots=True)
class Catalog:
    """The implementations that a host can run, by name, and the spaces of each actor class."""

    classes: Mapping[str, ClassSpaces]
    environments: Mapping[str, Implementation] = field(default_factory=dict)
    actors: Mapping[str, Implementation] = field(default_factory=dict)
    built_in: Mapping[str, Implementation] = field(default_factory=dict)
    """Actors that can be named without being listed."""

    def spaces(self, actor_class: str) -> ClassSpaces:
        if actor_class not in self.classes:
            hint = suggest(actor_class, self.classes)
            raise UsageError(f'There is no actor class "{actor_class}" here. {hint}')
        return self.classes[actor_class]

    def environment(self, name: str) -> Implementation:
        """Return the environment with this name or, for an empty name, the first."""
        return look_up(name or next(iter(self.environments), ""), self.environments, "environment")

    def actor(self, name: str, actor_class: str) -> Implementation:
        """Return the actor with this name or, for an empty name, the first that lists the class."""
        if not name:
            for candidate in self.actors.values():
                if actor_class in candidate.classes:
                    return candidate
            raise UsageError(
                f'No actor implementation was named, and none here lists the class "{actor_class}".'
                f" {suggest('', self.actors)}"
            )
        found = (
            self.actors.get(name) or self.built_in.get(name) or look_up(name, self.actors, "actor")
        )
        if found.classes and actor_class not in found.classes:
            plays = ", ".join(found.classes)
            raise UsageError(f'"{name}" plays the class {plays}, not "{actor_class}".')
        return found


def check_types(names: Iterable[str], spaces: Iterable[Space | None]) -> None:
    """Raise `UsageError` unless an orchestrator's type names, where known, are those used here.

    A space with no name takes any type.
    """
    for theirs, ours in zip(names, spaces, strict=False):
        if theirs and ours and ours.name not in ("", theirs):
            raise UsageError(
                f"The orchestrator uses {theirs} where this side uses {ours.name}. "
                "Give both the same cogment.yaml."
            )


def look_up(name: str, known: Mapping[str, Implementation], kind: str) -> Implementation:
    if name not in known:
        raise UsageError(f'There is no {kind} implementation "{name}" here. {suggest(name, known)}')
    return known[name]
