"""`Node`, a configuration value with its source location, and the merging of nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message

from trialyard._base.errors import Problem, ProjectError
from trialyard._base.limits import DEFAULT_LIMITS, Limits

# For data that has already been checked against the limit, or that trialyard itself made.
_DEEPEST = Limits(nesting=replace(DEFAULT_LIMITS.nesting, value=DEFAULT_LIMITS.nesting.most))


@dataclass(slots=True)  # not frozen, which would take a quarter of the time of planning a task
class Node:
    """One value of a configuration, with the place where it was written. It is never changed."""

    value: Any
    """A dict or list of nodes, or a single value. None counts as not written."""
    where: str
    unquoted: str | None = None
    """Its text, if it had no quotes. The field's type decides what `1.10` or `no` means."""
    inherited: frozenset[str] = frozenset()
    """The keys that only an earlier layer wrote. They come first."""
    flaw: str = ""
    """Why a `--set` value is not valid YAML. It can still be text."""
    exact: bool = False
    """Whether it came as JSON, in which text and booleans are spelt one way only."""

    def __getitem__(self, key: str) -> "Node":
        """The entry of a mapping, or else an empty node in the same place."""
        found = self.value.get(key) if isinstance(self.value, dict) else None
        return found or Node(None, self.where)

    @property
    def given(self) -> bool:
        return self.value is not None


def from_python(value: object, where: str, limits: Limits = _DEEPEST, depth: int = 0) -> Node:
    """Wrap Python or JSON data."""
    if depth > limits.nesting.value:
        raise ProjectError([Problem(where, f"this is nested past the limit of {limits.nesting}.")])
    if isinstance(value, Mapping):
        entries = {
            str(key): from_python(item, where, limits, depth + 1) for key, item in value.items()
        }
        return Node(entries, where)
    if isinstance(value, list | tuple):
        return Node([from_python(item, where, limits, depth + 1) for item in value], where)
    return Node(value, where)


def from_json(value: object, limits: Limits, path: str = "", depth: int = 0) -> Node:
    """Wrap what a caller sent. The place of each node is its path, as in `lines[2].text`."""
    if depth > limits.nesting.value:
        raise ProjectError([Problem(path, f"this is nested past the limit of {limits.nesting}.")])
    if isinstance(value, dict):
        prefix = path and f"{path}."
        value = {
            key: from_json(item, limits, prefix + key, depth + 1) for key, item in value.items()
        }
    elif isinstance(value, list):
        value = [from_json(item, limits, f"{path}[{i}]", depth + 1) for i, item in enumerate(value)]
    return Node(value, path, exact=True)


def setting_keys(path: str) -> list[str]:
    """The keys of a path of `--set`, which may start with `trial_params`."""
    return path.removeprefix("trial_params.").split(".")


def merge(base: Node, over: Node) -> Node:
    """Lay `over` on `base`. Mappings merge deeply, and anything else is replaced."""
    if not isinstance(over.value, dict):
        return over
    if isinstance(base.value, Message):
        fields = json_format.MessageToDict(base.value, preserving_proto_field_name=True)
        base = from_python(fields, base.where)
    if not isinstance(base.value, dict):
        return over
    entries = {key: node for key, node in base.value.items() if key not in over.value}
    inherited = frozenset(entries) | over.inherited
    entries.update((key, merge(base[key], node)) for key, node in over.value.items())
    return Node(entries, over.where, inherited=inherited)
