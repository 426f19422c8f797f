"""Scenarios: layers of trial parameters, each over the one that it extends."""

from dataclasses import dataclass, replace
from functools import partial

from trialyard._config import scalars
from trialyard._config.nodes import Node, merge
from trialyard._config.problems import ProblemList
from trialyard._project.scenarios.coaches import with_coach
from trialyard._project.scenarios.stale_briefings import without_stale_briefing
from trialyard._project.scenarios.trial_params import TRIAL_KEYS

DEFAULT = "default"

_INHERITED_KEYS = (*TRIAL_KEYS, "tasks")
_OWN_KEYS = ("name", "description", "tags", "extends")


@dataclass(frozen=True, slots=True)
class Scenario:
    """A scenario's id, and what listings show of it."""

    id: str
    name: str
    description: str
    tags: tuple[str, ...]


def read_scenarios(
    top: Node, report: ProblemList
) -> tuple[dict[str, Scenario], dict[str, Node], dict[str, str]]:
    """Return all scenarios, and the parameters and task files of those with a valid `extends`."""
    written = {DEFAULT: top["trial_params"]} if top["trial_params"].value else {}
    for key, node in report.entries(top["scenarios"], "scenarios").items():
        if key in written:
            report.add(node.where, f'"trial_params" is the scenario "{DEFAULT}". Rename this one.')
        else:
            written[key] = node
    entries = {
        key: report.section(written[key], key, (*_INHERITED_KEYS, *_OWN_KEYS))
        for key in sorted(written, key=lambda key: key != DEFAULT)
    }
    scenarios = {
        key: Scenario(
            key,
            report.get(entry, "name", scalars.name, key),
            report.get(entry, "description", scalars.name, ""),
            tuple(report.names(entry["tags"], "tags")),
        )
        for key, entry in entries.items()
    }
    params, task_files = {}, {}
    for key, node in _follow_extends(entries, report).items():
        if file := report.get(node, "tasks", scalars.name, ""):
            task_files[key] = file
        own = {name: each for name, each in node.value.items() if name != "tasks"}
        params[key] = replace(node, value=own)
    return scenarios, params, task_files


def _follow_extends(entries: dict[str, Node], report: ProblemList) -> dict[str, Node]:
    parents = {key: report.get(node, "extends", scalars.name, "") for key, node in entries.items()}
    merged: dict[str, Node] = {}
    for start in entries:
        chain: dict[str, Node] = {}
        key = start
        while key in entries and key not in merged and key not in chain:
            chain[key] = entries[key]
            key = parents[key]
        if key in chain:
            if key == start:
                circle = " -> ".join([*chain, start])
                report.add(chain[key]["extends"].where, f'"extends" goes in a circle: {circle}.')
        elif key and key not in merged:
            report.unknown([*chain.values()][-1]["extends"].where, "scenario", key, entries)
        else:
            base = merged.get(key, Node(None, ""))
            for link, entry in reversed(chain.items()):
                params = {
                    name: node for name, node in entry.value.items() if name in _INHERITED_KEYS
                }
                layer = partial(extend, over=Node(params, entry.where))
                base = merged[link] = without_stale_briefing(base, layer(base), layer)
    return merged


def extend(base: Node, over: Node) -> Node:
    """Like `merge`, but actors are merged by name."""
    result = merge(base, over)
    if not (isinstance(base["actors"].value, list) and isinstance(over["actors"].value, list)):
        return result
    actors = list(base["actors"].value)
    # Each seat is amended once, so that a name that is repeated still shows as a mistake.
    seats = {actor_name(actor): index for index, actor in enumerate(actors)}
    for actor in over["actors"].value:
        if (index := seats.pop(actor_name(actor), None)) is None:
            actors.append(actor)
        else:
            actors[index] = merge(with_coach(actors[index]), actor)
    return replace(result, value={**result.value, "actors": Node(actors, over["actors"].where)})


def actor_name(actor: Node) -> str:
    return ProblemList().get(actor, "name", scalars.name, "")
