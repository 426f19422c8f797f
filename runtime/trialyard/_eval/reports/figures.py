"""The figures of a report: its groups and comparisons."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

Variant = dict[str, Any]


class Example(NamedTuple):
    """A trial that is worth reading."""

    trial: str
    task: str
    score: float
    fell_back: bool


class TaskGap(NamedTuple):
    """A task's mean under a variant and under the baseline."""

    task: str
    mean: float
    baseline: float


class Bar(NamedTuple):
    """How many tasks have a mean from `low` up to `high`, or exactly that if they are equal."""

    low: float
    high: float
    tasks: int


@dataclass(frozen=True, slots=True, kw_only=True)
class GroupDetails:
    """What a group's words and charts need beyond its figures."""

    run: str
    members: tuple[str, ...]
    """Empty unless it is a team."""
    server_faults: int
    """How many of its unscored trials had a fallback through a server's fault."""
    unpriced_tokens: int
    without_usage: int
    """The attempts in which a priced model's server told of no tokens."""
    pass_tasks: list[int]
    """How many tasks are in each estimate of pass@k, from k = 1."""
    histogram: list[Bar]
    best: list[Example]
    worst: list[Example]


@dataclass(frozen=True, slots=True, kw_only=True)
class Group:
    """How one actor or team did under one variant."""

    variant: Variant
    actor: str
    tasks: int
    """Those with at least one score."""
    trials: int
    """The failed and the unscored ones included."""
    failed: int
    unscored: int
    fallbacks: int
    """Scored trials in which a model fell back after its own bad answers. None is a pass."""
    mean: float | None
    """The mean of the tasks' means."""
    stderr: float | None
    interval: tuple[float, float] | None
    """95%, by Student's t. It and `stderr` need two tasks."""
    pass_at: dict[str, float | None]
    """For each k from "1", over the tasks that have k scores or more."""
    parts: dict[str, float | None]
    tokens: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    """These four are totals over every attempt, whether it was scored or not."""
    _details: GroupDetails = field(repr=False, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """One actor or team under a variant, against itself under the baseline, task by task."""

    actor: str
    variant: Variant
    baseline: Variant
    difference: float | None
    """The variant's mean less the baseline's, on the tasks that both have a score for."""
    stderr: float | None
    interval: tuple[float, float] | None
    tasks: int
    unpaired: int
    """The tasks that are left out, since one of the two has no score for them, or neither."""
    higher: int
    lower: int
    """On how many of those tasks the variant's mean is higher, and lower."""
    beyond_chance: bool
    rests_on_fallbacks: bool
    """Whether it would be beyond chance only with what the leader's fallbacks earned."""
    differ_most: list[TaskGap]
    groups: tuple[Group, Group] = field(repr=False, compare=False)
    """The variant's and the baseline's."""


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Figures:
    """All that a report knows."""

    runs: list[str]
    run_differences: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each of several runs, what it has where they are not all alike."""
    score: str | None
    """The name of the notes that take the place of returns."""
    threshold: float
    groups: list[Group]
    comparisons: list[Comparison]
    unplayed: int
    """The trials that are still to be played."""
    warnings: list[str]
    """What is left out, and reasons to doubt that the runs compare."""

    def to_json(self) -> dict[str, Any]:
        """What `trialyard report --json` prints."""
        document: dict[str, Any] = _as_json(self)
        return document


def _as_json(value: Any) -> Any:
    if isinstance(value, Figures | Group | Comparison):
        return {
            each.name: _as_json(getattr(value, each.name)) for each in fields(value) if each.repr
        }
    if isinstance(value, TaskGap):
        return value._asdict()
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    return list(map(_as_json, value)) if isinstance(value, list | tuple) else value
