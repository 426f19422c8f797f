"""What a run, a benchmark or a tournament was asked to play, and how a store keeps that."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from google.protobuf import json_format
from google.protobuf.message import Message

from trialyard._base.errors import UsageError
from trialyard._base.logins import without_logins
from trialyard._project import Placement, Text
from trialyard._project.sources import fit_to_record
from trialyard._run.planner import Player, TrialOptions

RunKind = Literal["run", "benchmark", "tournament"]
Details = dict[str, Any]
"""Terms as JSON."""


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


@dataclass(frozen=True, slots=True, kw_only=True)
class RunSpec:
    """What is left open comes from the run that is resumed, or else has its default."""

    kind: RunKind = "run"
    request: TrialOptions
    seed: int | None = None
    count: int | None = None
    """How many seeds each scenario or pairing plays."""
    tag: str | None = None
    entrants: tuple[Entrant, ...] = ()
    seats: tuple[str, ...] = ()

    @classmethod
    def of_benchmark(
        cls, request: TrialOptions, seed: int | None, trials: int | None, tag: str
    ) -> "RunSpec":
        if not isinstance(tag, str):
            raise UsageError(f"A tag is a name, not {tag!r}.")
        return cls(kind="benchmark", request=request, seed=seed, count=trials, tag=tag)

    @classmethod
    def of_tournament(
        cls,
        request: TrialOptions,
        seed: int | None,
        games: int | None,
        entrants: Iterable[Entry],
        seats: Iterable[str],
    ) -> "RunSpec":
        if isinstance(seats, str) or not isinstance(seats, Iterable | None):
            raise UsageError(f'seats is a list of two names, as in ["ana", "bo"], not {seats!r}.')
        return cls(
            kind="tournament",
            request=request,
            seed=seed,
            count=games,
            entrants=entrants_of(entrants),
            seats=tuple(seats or ()),
        )

    def to_json(self) -> Details:
        request = self.request
        details = {
            "scenario": request.scenario,
            "max_ticks": request.max_ticks,
            "settings": [
                {
                    "path": path,
                    "text" if isinstance(value, Text) else "value": fit_to_record(path, value),
                }
                for path, value in request.all_settings
            ],
            "environment": request.environment and _player_json(request.environment),
            "actors": {name: _player_json(each) for name, each in request.actors.items()},
            "seed": self.seed,
            "count": self.count,
            "tag": self.tag,
            "entrants": {
                each.label: _player_json(each.implementation) | {"config": each.config}
                for each in self.entrants
            },
            "seats": self.seats,
        }
        text = without_logins(json.dumps(details, default=_as_json, skipkeys=True))
        plain: Details = json.loads(text)
        return plain

    def completed(self, kind: RunKind, stored: Details) -> "RunSpec":
        """These terms, with what they leave open taken from the stored ones."""
        asked = self.request
        settings = [
            (each["path"], Text(each["text"]) if "text" in each else each["value"])
            for each in stored["settings"]
        ]
        environment = asked.environment or (
            stored["environment"] and _player(stored["environment"])
        )
        request = replace(
            asked,
            scenario=asked.scenario or stored["scenario"],
            max_ticks=stored["max_ticks"],
            settings=asked.settings or tuple(settings),
            environment=environment,
            actors=asked.actors or {name: _player(each) for name, each in stored["actors"].items()},
        )
        given = {each.label: each for each in self.entrants}
        league = [
            given.pop(label) if label in given else Entrant(label, _player(each), each["config"])
            for label, each in stored["entrants"].items()
        ]
        return RunSpec(
            kind=kind,
            request=request,
            seed=stored["seed"],
            count=stored["count"] if self.count is None else self.count,
            tag=stored["tag"],
            entrants=(*league, *given.values()),
            seats=tuple(stored["seats"]),
        )


def entrants_of(entries: Iterable[Entry]) -> tuple[Entrant, ...]:
    """One with no label goes by its implementation, and its endpoint too if that name is taken."""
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
        return Entrant(_function_name(entry), entry)
    if not isinstance(entry, str):
        raise UsageError(f"An entrant is a name, a function or a trialyard.Entrant, not {entry!r}.")
    label, equals, player = (part.strip() for part in entry.rpartition("="))
    if not player or (equals and not label):
        raise UsageError(f'The entrant "{entry}" is not IMPL, IMPL@ENDPOINT or LABEL=IMPL.')
    return Entrant(label or Placement.parse(player).implementation or player, player)


def _function_name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _player_json(player: Player) -> Details:
    if callable(player):
        return {"function": _function_name(player)}
    placement = Placement.parse(player) if isinstance(player, str) else player
    return {"implementation": placement.implementation, "endpoint": placement.endpoint}


def _player(stored: Details) -> str:
    if "function" in stored:
        raise UsageError(
            f"The run to resume used the Python function {stored['function']}, which a store "
            "cannot keep. Resume it from Python, and pass that function again."
        )
    return f"{stored['implementation']}@{stored['endpoint']}".removesuffix("@")


def _as_json(value: Any) -> object:
    if isinstance(value, Message):
        return json_format.MessageToDict(value, preserving_proto_field_name=True)
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
