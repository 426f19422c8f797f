"""What a command line or a caller changes in a scenario."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

from trialyard._base.errors import Problem, ProjectError, UsageError
from trialyard._base.limits import Limits
from trialyard._base.logs import warn_once
from trialyard._config.nodes import Node, from_python, merge, setting_keys
from trialyard._config.problems import ProblemList
from trialyard._config.scalars import guess, quoted
from trialyard._core.spec import coach_name
from trialyard._hosted.llm.settings import is_model
from trialyard._project.scenarios.coaches import as_mapping, with_coach
from trialyard._project.scenarios.layers import actor_name, extend
from trialyard._project.scenarios.sources import refuse_remote_changes
from trialyard._project.targets import Targets
from trialyard._project.task_rows import TaskRow
from trialyard._project.yaml_reader import read_yaml

_EXAMPLES = {"--arg": "size=6", "--vary": "environment.config.ticks=6,12"}


class Text(str):
    """A `--set` value as typed. It is read as YAML against the type of the field it lands on."""


def parse_setting(text: str, flag: str = "--set") -> tuple[str, Text]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        example = _EXAMPLES.get(flag, "environment.config.ticks=6")
        raise ProjectError([Problem(flag, f"{quoted(text)} is not KEY=VALUE, as in {example}.")])
    return key.strip(), Text(value)


@dataclass(frozen=True, slots=True)
class Placement:
    """Who plays a seat, and where."""

    implementation: str
    """Empty keeps the scenario's."""
    endpoint: str = ""
    config: Mapping[str, Any] | None = None
    """Merged over the seat's config."""
    supplied: bool = False
    """True if the caller brings the code for this name, so that it is not looked up."""
    code: Callable[..., Any] | None = None
    factory: Callable[..., Any] | None = None
    """In place of `code`, what builds instances of a hosted environment."""

    @classmethod
    def parse(cls, text: str) -> "Placement":
        """Read `IMPL`, `IMPL@ENDPOINT`, `@ENDPOINT` or `ENDPOINT`."""
        implementation, at, endpoint = (part.strip() for part in text.rpartition("@"))
        if not endpoint:
            raise UsageError(f"{quoted(text)} is not IMPL or IMPL@ENDPOINT.")
        if is_model(text.strip()) and "://" not in endpoint:  # a model's name may hold an @
            return cls(text.strip())
        if at or endpoint.lower().startswith(("grpc://", "grpcs://", "cogment://")):
            return cls(implementation, endpoint)
        return cls(endpoint)

    def __str__(self) -> str:
        """The text that `parse` reads."""
        return f"{self.implementation}@{self.endpoint}".removesuffix("@")


@dataclass(frozen=True, slots=True)
class Overrides:
    """The changes that a project applies to a scenario's parameters."""

    settings: tuple[tuple[str, Any], ...] = ()
    """Dotted paths from `trial_params`, each with a Python value, a message or a `Text`."""
    max_ticks: int | None = None
    environment: Placement | None = None
    actors: Mapping[str, Placement] = field(default_factory=dict)
    """By target: an actor, a team or a wildcard."""
    coaches: Mapping[str, Placement] = field(default_factory=dict)
    """By the target that they coach."""
    row: TaskRow | None = None
    """A task's values. They go over the environment's config, and under the settings."""
    remote: bool = field(default=False, compare=False)
    """True if they come from another process, which may not choose what is imported here."""

    @property
    def factory(self) -> Callable[..., Any] | None:
        return self.environment.factory if self.environment else None

    @property
    def players(self) -> list[tuple[str, Placement]]:
        """The placements of actors and then of coaches, each with the name of whom it places."""
        coaches = [(coach_name(target), each) for target, each in self.coaches.items()]
        return [*self.actors.items(), *coaches]

    @property
    def is_empty(self) -> bool:
        changes = self.settings or self.environment or self.actors or self.coaches or self.row
        return not changes and self.max_ticks is None


def apply_overrides(
    params: Node, overrides: Overrides, report: ProblemList, limits: Limits
) -> Node:
    """Lay the overrides over the parameters: placements, then settings, then `max_ticks`.

    Those for a group of seats come before all others, the widest first, so narrower ones win.
    """
    if overrides.remote:
        refuse_remote_changes(overrides.settings)
    changes = list(_changes(overrides, report, limits))
    if all(_is_for_no_group(each, params) for each in changes):
        return _changed(params, changes, report)
    # The other changes may add seats or teams, so the groups are those that they leave.
    outcome = _changed(params, changes, ProblemList())
    targets = Targets.of_params(outcome)
    for_groups, others = [], []
    for change in changes:
        target, keys = _addressed(change.keys, targets)
        if targets.is_group(target):
            for_groups.append((target, keys, change.value))
        elif not target or target in targets.actors or _is_for_no_group(change, params):
            others.append(change)
        else:
            kind = "actor or team" if targets.teams else "actor"
            if advice := _players_advice(target, outcome["environment"]):
                report.add(change.value.where, f"unknown {kind} {quoted(target)}. {advice}")
            else:
                report.unknown(change.value.where, kind, target, targets.names(target))
    if for_groups:
        seats = list(report.items(params["actors"], "actors"))
        seats += [
            from_python({"name": each}, params.where) for each in targets.actors[len(seats) :]
        ]
        for target, keys, value in sorted(for_groups, key=lambda each: targets.precedence(each[0])):
            for place in targets.places[target]:
                seats[place] = _put(seats[place], ["actors", target, *keys], value, report, 2)
        params = _put(params, ["actors"], Node(seats, params["actors"].where), report)
    return _changed(params, others, report)


def warn_of_undone_placements(params: Node, overrides: Overrides) -> None:
    """Warn of each placement that a setting of the whole list of `actors` has replaced."""
    lists = {f"--set {path}" for path, _ in overrides.settings if setting_keys(path) == ["actors"]}
    if not lists:
        return
    targets, seats = Targets.of_params(params), ProblemList().items(params["actors"], "actors")
    coaches = [as_mapping(each["coach"]) for each in seats]
    for flag, placements, players in (
        ("--actor, or actors=,", overrides.actors, seats),
        ("--coach, or coaches=,", overrides.coaches, coaches),
    ):
        for (target, placed), key in product(placements.items(), ("implementation", "endpoint")):
            wanted = getattr(placed, key)
            found = [players[place][key] for place in targets.places.get(target, ())]
            if wanted and found and all(e.where in lists and e.value != wanted for e in found):
                warn_once(
                    f"{found[0].where}: this list replaces the {key} that {flag} gives "
                    f"{quoted(target)}. Leave out one of the two."
                )


def placements_by_seat(actors: Mapping[str, Placement], targets: Targets) -> dict[str, Placement]:
    """For each seat that is placed, the placement that decides its implementation."""
    order = sorted(actors, key=lambda it: (bool(actors[it].implementation), targets.precedence(it)))
    return {seat: actors[target] for target in order for seat in targets.seats(target)}


def setting_target(path: str, targets: Targets) -> tuple[str, list[str]]:
    """The actor or group that a setting is for, or "" for none, and the keys within its seats."""
    return _addressed(setting_keys(path), targets)


class _Change(NamedTuple):
    """A value, and the path at which it is merged into the parameters."""

    keys: list[str]
    value: Node


def _changes(overrides: Overrides, report: ProblemList, limits: Limits) -> Iterator[_Change]:
    if overrides.environment:
        yield _Change(["environment"], _placed(overrides.environment, "--environment", limits))
    for target, placement in overrides.actors.items():
        yield _Change(["actors", target], _placed(placement, f"--actor {target}", limits))
    for target, placement in overrides.coaches.items():
        # In the path, "coach" could be taken for the end of another seat's name.
        coach = _placed(placement, f"--coach {target}", limits)
        yield _Change(["actors", target], Node({"coach": coach}, coach.where))
    for path, value in overrides.settings:
        where, keys = f"--set {path}", setting_keys(path)
        if len(keys) > limits.nesting.value:
            report.add(where, f"this is nested past the limit of {limits.nesting}.")
        elif not all(keys):
            report.add(where, "this is not a path, as in environment.config.ticks.")
        elif isinstance(value, Text):
            yield _Change(keys, read_text(value, where, limits))
        else:
            yield _Change(keys, from_python(value, where, limits))
    if overrides.max_ticks is not None:
        yield _Change(["max_ticks"], Node(overrides.max_ticks, "--max-ticks"))


def _changed(params: Node, changes: Iterable[_Change], report: ProblemList) -> Node:
    for keys, value in changes:
        if keys == ["actors"]:
            params = extend(params, Node({"actors": value}, params.where))
        else:
            params = _put(params, _rejoined(keys, params), value, report)
    return params


def _players_advice(target: str, environment: Node) -> str:
    """A TextArena game has the fewest seats that it takes, so one more is no misspelling."""
    is_textarena = str(environment["implementation"].value).lower().startswith("textarena:")
    if is_textarena and (seat := re.fullmatch(r"player_([0-9]{1,2})", target)):
        return f"If the game takes so many players, add --arg players={int(seat[1]) + 1}."
    return ""


def _is_for_no_group(change: _Change, params: Node) -> bool:
    """Whether it is for something other than seats, or for one that the parameters have."""
    if change.keys[0] != "actors" or not change.keys[1:]:
        return True
    names = map(actor_name, ProblemList().items(params["actors"], "actors"))
    return "*" not in change.keys[:3] and _rejoined(change.keys, params)[1] in names


def _addressed(path: list[str], targets: Targets) -> tuple[str, list[str]]:
    """The target that a path under `actors` starts with, known or not, and the rest of it."""
    first, *keys = path
    if first != "actors" or not keys:
        return "", []
    least = 2 if keys[1:2] == ["*"] else 1
    ends = range(len(keys), least, -1)  # a name may have dots
    end = next((end for end in ends if ".".join(keys[:end]) in targets.places), least)
    target = ".".join(keys[:end])
    if target not in targets.places and target in map(str, range(len(targets.actors))):
        target = targets.actors[int(target)]
    return target, keys[end:]


def _placed(placement: Placement, where: str, limits: Limits) -> Node:
    seat: dict[str, object] = {"endpoint": placement.endpoint}
    if placement.implementation:  # with no endpoint, it plays where the project lists it
        seat = {"implementation": placement.implementation, "endpoint": placement.endpoint or None}
    if placement.config is not None:
        seat["config"] = placement.config
    return from_python(seat, where, limits)


def read_text(text: str, where: str, limits: Limits) -> Node:
    """Read a `--set` value. It is YAML only in brackets or quotes, so text may hold ": "."""
    stripped = text.strip()
    if stripped.startswith(("{", "[", '"', "'")):
        try:
            mistakes = ProblemList()
            node = read_yaml(stripped, lambda _: where, mistakes, limits)
            mistakes.raise_any()
        except ProjectError as error:
            return Node(stripped, where, stripped, flaw=error.problems[0].message)
        return node if isinstance(node.value, str) else replace(node, unquoted=stripped)
    return Node(guess(stripped), where, stripped)


def _rejoined(keys: list[str], params: Node) -> list[str]:
    """The keys of a path, with any actor's or property's name that has dots put together."""
    if keys[0] == "properties" and keys[1:]:
        return [keys[0], ".".join(keys[1:])]
    if keys[0] == "actors" and isinstance(params["actors"].value, list):
        names = set(map(actor_name, params["actors"].value))
        for end in range(len(keys), 2, -1):
            if (name := ".".join(keys[1:end])) in names:
                return [keys[0], name, *keys[end:]]
    return keys


def _put(base: Node, keys: list[str], value: Node, report: ProblemList, depth: int = 0) -> Node:
    """Merge `value` into `base`, at the end of the path."""
    if keys[0] == "actors" and depth == 2 and (keys[2:3] == ["coach"] or value["coach"].given):
        base = with_coach(base)
    if depth == len(keys):
        return merge(base, value)
    key = keys[depth]
    if isinstance(base.value, list):
        items = list(base.value)
        places = [str(index) for index in range(len(items))]
        named = {"actors": "actor", "sources": "source"}.get(keys[0]) if depth == 1 else None
        names = [actor_name(item) for item in items] if named else places
        if key not in names + places:
            report.unknown(value.where, named or "list index", key, names)
            return base
        index = names.index(key) if key in names else int(key)
        items[index] = _put(items[index], keys, value, report, depth + 1)
        return replace(base, value=items, unquoted=None)
    parent = merge(base, Node({}, base.where if isinstance(base.value, dict) else value.where))
    others = {name: node for name, node in parent.value.items() if name != key}
    entry = _put(parent[key], keys, value, report, depth + 1)
    return Node({**others, key: entry}, parent.where, inherited=frozenset(others))
