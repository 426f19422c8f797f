"""`TrialOptions`: all that a caller can choose about one trial."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from google.protobuf import json_format
from google.protobuf.message import Message

from trialyard._base.builtin_values import as_builtin
from trialyard._base.errors import UsageError
from trialyard._core.pace import MANUAL, checked_interval
from trialyard._core.seeds import checked_seed
from trialyard._project import Overrides, Placement, Text
from trialyard._run.forks import SUPPLIED, Parent, parent_of
from trialyard._sessions.policy import check_implementation
from trialyard._store.samples import SampleKey

Code = str | Callable[..., Any]
"""`IMPL`, `IMPL@ENDPOINT`, or the code itself."""
Player = Code | Placement
Keywords = dict[str, Any]
"""The arguments of a public call, or the flags of a command, by name."""


class Assignments(tuple[tuple[str, Any], ...]):
    """The values of a repeatable KEY=VALUE flag, in order. Unlike a dict, it can repeat a key."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialOptions(Overrides):
    """A scenario or a recorded trial, the changes to it, and how the new trial is kept."""

    scenario: str | None = None
    parent: Parent | None = None
    """A recorded trial, which takes the scenario's place."""
    run: str | None = None
    label: str | None = None
    """These two are recorded, to find the trials of a run, and of one arm of it, again."""
    key: SampleKey = field(default_factory=SampleKey)
    keep_ticks: bool = False
    """Hand the ticks over with the result, whether or not they are recorded."""
    debug: bool = False
    """Run all that the project has in this process, with no deadlines."""

    @classmethod
    def take(cls, keywords: Keywords, store: Callable[[], Path] | None = None) -> Self:
        """Build the options from the keywords that describe a trial, and remove those.

        `store` gives the store in which a `parent` is looked up.
        """
        options = cls().changed(**take_arguments(cls.changed, keywords))
        parent, at = keywords.pop("parent", None), keywords.pop("at", None)
        return replace(options, parent=parent_of(parent, at, store)) if store else options

    def changed(
        self,
        *,
        scenario: str | None = None,
        max_ticks: int | None = None,
        settings: Mapping[str, Any] | Assignments | None = None,
        environment: Player | None = None,
        actors: Mapping[str, Player] | Assignments | None = None,
        coaches: Mapping[str, Player] | Assignments | None = None,
        tick_interval: float | str | None = None,
        record_pictures: bool = False,
        public_picture: bool = False,
        args: Mapping[str, Any] | Assignments | None = None,
        isolation: str | None = None,
        transitions: bool = False,
        debug: bool = False,
    ) -> Self:
        """A copy with these keywords on top. The defaults change nothing.

        Every keyword and flag of a trial is defined here. Most stand for a setting, which reaches
        workers, other orchestrators and resumed runs with no further code.
        """
        if not isinstance(scenario, str | None):
            raise UsageError("A scenario is a name. Pass functions as environment= and actors=.")
        paths = [*self.settings, *_pairs("settings", settings)]
        if record_pictures:
            paths.append(("record_pictures", Text("true")))
        if public_picture:
            paths.append(("public_picture", Text("true")))
        if tick_interval is not None:
            paths.append(("tick_interval", checked_interval(tick_interval) or 0))
        paths += [(f"environment.args.{key}", value) for key, value in _pairs("args", args)]
        if isolation:
            paths.append(("environment.isolation", isolation))
        players = {**self.actors, **dict(_pairs("actors", actors))}
        watchers = {**self.coaches, **dict(_pairs("coaches", coaches))}
        functions: dict[str, Callable[..., Any]] = {}
        environment = environment or self.environment
        return replace(
            self,
            scenario=scenario or self.scenario,
            max_ticks=self.max_ticks if max_ticks is None else max_ticks,
            settings=tuple(paths),
            environment=_placed(environment, "environment", functions) if environment else None,
            actors={name: _placed(each, "actor", functions) for name, each in players.items()},
            coaches={name: _placed(each, "actor", functions) for name, each in watchers.items()},
            keep_ticks=transitions or self.keep_ticks,
            debug=debug or self.debug,
        )

    def unpaced_if_manual_fork(self) -> Self:
        """A copy that plays freely if its parent was manual, unless the settings give a pace."""
        if not (self.parent and self.parent.history.spec.tick_interval == MANUAL):
            return self
        return replace(self, settings=(("tick_interval", Text("0")), *self.settings))

    def seed(self, wanted: int | None) -> int:
        """The wanted seed, checked; a fresh one for None; or that of the parent."""
        return self.parent.seed(wanted) if self.parent else checked_seed(wanted)

    @property
    def functions(self) -> dict[str, Callable[..., Any]]:
        """The code that the caller passed, by the name that stands for it."""
        placements = (self.environment, *self.actors.values(), *self.coaches.values())
        return {each.implementation: each.code for each in placements if each and each.code}


def arguments(local_variables: Mapping[str, Any]) -> Keywords:
    """A function's arguments, from its `locals()`, so that no list of them is written twice."""
    return {name: value for name, value in local_variables.items() if name != "self"}


def take_arguments(function: Callable[..., Any], keywords: Keywords) -> Keywords:
    """Remove from `keywords`, and return, those that `function` has a parameter for."""
    return {name: keywords.pop(name) for name in _parameters(function) if name in keywords}


def function_name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def as_json(value: Any) -> object:
    """The `default` of `json.dumps` for the values of settings."""
    if isinstance(value, Message):
        return json_format.MessageToDict(value, preserving_proto_field_name=True)
    return str(value) if (converted := as_builtin(value)) is value else converted


@cache
def _parameters(function: Callable[..., Any]) -> list[str]:
    found = inspect.signature(function).parameters.values()
    return [each.name for each in found if each.kind is not each.POSITIONAL_ONLY]


def _pairs(name: str, given: object) -> tuple[tuple[str, Any], ...]:
    if given is None or isinstance(given, Assignments):
        return given or ()
    if not isinstance(given, Mapping):
        raise UsageError(f"{name} is a dict keyed by name, not a {type(given).__name__}.")
    for key in given:
        if not isinstance(key, str):
            raise UsageError(f"The keys of {name} are names, not {key!r:.80}.")
    return tuple(given.items())


def _placed(player: Player, kind: str, functions: dict[str, Callable[..., Any]]) -> Placement:
    """A function gets a name that no other in `functions` has, and is added to them."""
    if isinstance(player, str):
        return Placement.parse(player)
    if isinstance(player, Placement):
        if player.code is None:
            return player
        player = player.code
    if kind == "actor":
        check_implementation(player, kind)
    elif not callable(player):  # the planner tells what kind of callable it is
        raise UsageError(
            f"The environment is a name, an `async def NAME(session)`, a class or a factory, not "
            f"a {type(player).__name__}. Trials build their own instances: pass what builds one, "
            'as in `lambda: gymnasium.make("CartPole-v1")`.'
        )
    name = f"{SUPPLIED}{function_name(player)}"
    while functions.setdefault(name, player) is not player:
        name += "'"
    return Placement(name, supplied=True, code=player)
