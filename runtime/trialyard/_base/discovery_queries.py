"""What a `cogment://discover[/PATH][?NAME=VALUE&...]` endpoint asks a directory for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import lru_cache
from typing import Self

from trialyard._base.errors import UsageError, suggest

DISCOVER = "cogment://discover"
IMPLEMENTATION = "__implementation"
ACTOR_CLASS = "__actor_class"

_ID = "__id"
_TOKEN = "__authentication-token"
_ENDPOINT = re.compile(rf"{DISCOVER}(?:/([^?\s]*?)/?)?(?:\?(\S*))?", re.IGNORECASE)


class ServiceKind(IntEnum):
    """The types of a directory's entries. Each name, in lower case, is the path that means it."""

    LIFECYCLE = 1
    ACTSERVICE = 2
    ACTOR = 3
    ENVIRONMENT = 4
    PREHOOK = 5
    DATALOG = 6
    DATASTORE = 7
    MODELREGISTRY = 8
    DIRECTORY = 9
    OTHER = 100


PATHS = {kind.name.lower(): kind for kind in ServiceKind}
_IN_TRIALS = (ServiceKind.ACTOR, ServiceKind.ENVIRONMENT, ServiceKind.PREHOOK, ServiceKind.DATALOG)


@dataclass(frozen=True, slots=True)
class DiscoveryQuery:
    """A question for a directory: one entry by its id, or all of a kind with some properties."""

    kind: ServiceKind | None = None
    properties: tuple[tuple[str, str], ...] = ()
    service_id: int | None = None
    token: str | None = field(default=None, repr=False)
    """Replaces the asker's `authentication-token`."""
    actor_class: str = ""
    """Rules out the entries that name another class. Those that name none play any."""

    @classmethod
    def parse(cls, endpoint: str) -> Self:
        """Read an endpoint. As in Cogment's orchestrator, nothing is percent-decoded."""
        if not (match := _ENDPOINT.fullmatch(endpoint.strip())):
            raise UsageError(
                f"Write a discovery endpoint as {DISCOVER}[/TYPE][?NAME=VALUE&...], with no spaces."
            )
        path = (match[1] or "").lower()
        properties = read_properties(match[2] or "", "&")
        token = properties.pop(_TOKEN, None)
        if path == "service":
            number = properties.pop(_ID, "")
            if properties or not re.fullmatch("[0-9]{1,20}", number) or int(number) >= 2**64:
                raise UsageError(f"{DISCOVER}/service takes one entry's id, as ?{_ID}=N, alone.")
            return cls(service_id=int(number), token=token)
        if path and path not in PATHS:
            hint = suggest(path, [*PATHS, "service"])
            raise UsageError(f'{DISCOVER} has no path "{path}". {hint}')
        return cls(PATHS.get(path), tuple(properties.items()), token=token)

    def check_for_trials(self) -> None:
        if self.kind and self.kind not in _IN_TRIALS:
            paths = ", ".join(f"/{kind.name.lower()}" for kind in _IN_TRIALS)
            raise UsageError(f"A trial cannot use {self}. It takes {paths}, /service or no path.")

    def used_as(self, kind: ServiceKind, implementation: str = "", actor_class: str = "") -> Self:
        """Add what follows from where the endpoint is used, unless it has a path."""
        if self.kind or self.service_id is not None:
            return self
        properties = {IMPLEMENTATION: implementation} if implementation else {}
        properties |= dict(self.properties)
        if actor_class and IMPLEMENTATION not in properties:
            properties.setdefault(ACTOR_CLASS, actor_class)
        actor_class = "" if ACTOR_CLASS in properties else actor_class
        return replace(
            self, kind=kind, properties=tuple(properties.items()), actor_class=actor_class
        )

    def admits(self, properties: Mapping[str, str]) -> bool:
        """Whether an entry that the directory has matched also fits `actor_class`."""
        return not self.actor_class or properties.get(ACTOR_CLASS) in (None, self.actor_class)

    def __str__(self) -> str:
        """The question as an endpoint, without its token."""
        if self.service_id is not None:
            return f"{DISCOVER}/service?{_ID}={self.service_id}"
        pairs = [*self.properties, *([(ACTOR_CLASS, self.actor_class)] if self.actor_class else [])]
        path = f"/{self.kind.name.lower()}" if self.kind else ""
        return f"{DISCOVER}{path}?{'&'.join(map('='.join, pairs))}".removesuffix("?")


def is_discovery(endpoint: str) -> bool:
    return endpoint.lstrip()[: len(DISCOVER)].lower() == DISCOVER


@lru_cache(maxsize=1_000)
def seat_query(endpoint: str, implementation: str, actor_class: str) -> DiscoveryQuery:
    """The question for an actor's endpoint or, with no class, for the environment's."""
    kind = ServiceKind.ACTOR if actor_class else ServiceKind.ENVIRONMENT
    return DiscoveryQuery.parse(endpoint).used_as(kind, implementation, actor_class)


def read_properties(text: str, separator: str = ",") -> dict[str, str]:
    """Read `a=1,b`. A bare name has an empty value."""
    properties: dict[str, str] = {}
    for pair in filter(str.strip, text.split(separator)):
        name, _, value = (part.strip() for part in pair.partition("="))
        if not name:
            raise UsageError(f"A property has no name. Write a=1{separator}b=2.")
        if properties.setdefault(name, value) != value:
            raise UsageError(f'The property "{name}" is given twice, with different values.')
    return properties
