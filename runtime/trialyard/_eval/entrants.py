"""The competitors of a tournament, from the forms in which callers give them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from google.protobuf.message import Message

from trialyard._base.errors import UsageError
from trialyard._project.overrides import Placement
from trialyard._run.options import function_name


@dataclass(frozen=True, slots=True)
class Entrant:
    """One competitor in a tournament.

    `implementation` is `"IMPL"`, `"IMPL@ENDPOINT"` or a function. `config` is merged over the
    implementation's own, so one implementation can enter under several labels.
    """

    label: str
    implementation: str | Callable[..., Any]
    config: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.label, str) and self.label.strip()):
            raise UsageError(f"An entrant's label is some text, not {self.label!r}.")
        if not (isinstance(self.implementation, str) or callable(self.implementation)):
            raise UsageError(f'The entrant "{self.label}" needs a name or a function to play.')
        if not isinstance(self.config, Mapping | Message | None):
            raise UsageError(f'The config of the entrant "{self.label}" must be a dict.')


Entry = Entrant | str | Callable[..., Any]
"""An `Entrant`, `[LABEL=]IMPL[@ENDPOINT]`, or a function that goes by its name."""


def entrants_of(entries: Iterable[Entry]) -> tuple[Entrant, ...]:
    """Label the entries. The default label is the implementation, with its endpoint if needed."""
    if isinstance(entries, str | Mapping) or not isinstance(entries, Iterable):
        raise UsageError('entrants is a list, as in ["copycat", Entrant("mine", function)].')
    entrants: dict[str, Entrant] = {}
    entries = list(entries)
    names = [_entrant(entry).label for entry in entries]
    for entry, name in zip(entries, names, strict=True):
        entrant = _entrant(entry)
        if isinstance(entry, str) and "=" not in entry and names.count(name) > 1:
            entrant = replace(entrant, label=entry.strip())
        if entrant.label in entrants:
            raise UsageError(
                f'Two entrants are called "{entrant.label}". Give each its own label, as in '
                "LABEL=IMPL."
            )
        entrants[entrant.label] = entrant
    return tuple(entrants.values())


def _entrant(entry: Entry) -> Entrant:
    if isinstance(entry, Entrant):
        return entry
    if callable(entry):
        return Entrant(function_name(entry), entry)
    if not isinstance(entry, str):
        raise UsageError(f"An entrant is a name, a function or a trialyard.Entrant, not {entry!r}.")
    label, equals, player = (part.strip() for part in entry.rpartition("="))
    if not player or (equals and not label):
        raise UsageError(f'The entrant "{entry}" is not IMPL, IMPL@ENDPOINT or LABEL=IMPL.')
    return Entrant(label or Placement.parse(player).implementation or player, player)
