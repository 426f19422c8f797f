"""What a command line or a caller changes in a scenario."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from trialyard._base.errors import Problem, ProjectError, UsageError
from trialyard._base.limits import Limits
from trialyard._config.nodes import Node, from_python, merge
from trialyard._config.problems import ProblemList
from trialyard._config.scalars import guess, quoted
from trialyard._hosted.llm.settings import is_model
from trialyard._project.scenarios import actor_name, extend
from trialyard._project.sources import refuse_remote_changes
from trialyard._project.task_rows import TaskRow
from trialyard._project.yaml_reader import read_yaml


class Text(str):
    """A `--set` value as typed. It is read as YAML against the type of the field it lands on."""


def parse_setting(text: str, flag: str = "--set") -> tuple[str, Text]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip()):
        example = "environment.config.ticks=6" if flag == "--set" else "size=6"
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
    row: TaskRow | None = None
    """A task's values. They go over the environment's config, and under the settings."""
    remote: bool = field(default=False, compare=False)
    """True if they come from another process, which may not choose what is imported here."""

    @property
    def factory(self) -> Callable[..., Any] | None:
        return self.environment.factory if self.environment else None

    @property
    def is_empty(self) -> bool:
        changes = self.settings or self.environment or self.actors or self.row
        return not changes and self.max_ticks is None


def apply_overrides(
    params: Node, overrides: Overrides, report: ProblemList, limits: Limits
) -> Node:
    """Lay the overrides over the parameters: placements, then settings, then `max_ticks`."""
    if overrides.remote:
        refuse_remote_changes(overrides.settings)
    if overrides.environment:
        seat = _placed(overrides.environment, "--environment", limits)
        params = _put(params, ["environment"], seat, report)
    for name, placement in overrides.actors.items():
        params = _put(
            params, ["actors", name], _placed(placement, f"--actor {name}", limits), report
        )
    for path, value in overrides.settings:
        where = f"--set {path}"
        keys = path.removeprefix("trial_params.").split(".")
        if len(keys) > limits.nesting.value:
            report.add(where, f"this is nested past the limit of {limits.nesting}.")
            continue
        if not all(keys):
            report.add(where, "this is not a path, as in environment.config.ticks.")
            continue
        node = (
            read_text(value, where, limits)
            if isinstance(value, Text)
            else from_python(value, where, limits)
        )
        if keys == ["actors"]:
            params = extend(params, Node({"actors": node}, params.where))
        else:
            params = _put(params, _rejoined(keys, params), node, report)
    if overrides.max_ticks is not None:
        params = _put(params, ["max_ticks"], Node(overrides.max_ticks, "--max-ticks"), report)
    return params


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
