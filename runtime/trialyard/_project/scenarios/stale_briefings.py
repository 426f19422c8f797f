"""Instructions and controls are for one game and one class of seat, and end with those."""

from collections.abc import Callable, Collection
from dataclasses import replace

from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList
from trialyard._project.scenarios.briefings import BRIEFING_KEYS


def without_stale_briefing(
    base: Node, changed: Node, change: Callable[[Node], Node], default_environment: str = ""
) -> Node:
    """Return `changed`, which is `change(base)`, less what it inherits and has outgrown."""
    if not any(each[key].given for each in (base, *_seats(base)) for key in BRIEFING_KEYS):
        return changed
    if replaces_environment(base, changed, default_environment):
        return change(_unbriefed(base))
    if not (recast := _recast(base, changed)):
        return changed
    own, seats = change(_unbriefed(base)), _seats(changed)
    is_all = len(recast) == len(seats)
    for place in recast:
        controls = _seats(own)[place]["controls"]
        if not (controls.given or is_all):  # the scenario's stay, for the other seats
            controls = own["controls"] if own["controls"].given else Node({}, controls.where)
        seats[place] = _with(seats[place], "controls", controls)
    changed = _with(changed, "actors", replace(changed["actors"], value=seats))
    return _with(changed, "controls", own["controls"]) if is_all else changed


def replaces_environment(base: Node, changed: Node, default: str = "") -> bool:
    """`default` plays where none is named. Without one, to name the first replaces nothing."""
    before, after = (_name(e["environment"], "implementation") or default for e in (base, changed))
    return bool(before) and before != after


def _recast(base: Node, changed: Node) -> list[int]:
    """The places of the seats whose class has changed, and of new seats of a new class."""
    before = {_name(seat, "name"): _name(seat, "actor_class") for seat in _seats(base)}
    places = []
    for place, seat in enumerate(_seats(changed)):
        name, now = _name(seat, "name"), _name(seat, "actor_class")
        earlier = {before[name]} if name in before else {*before.values()}
        if now and any(earlier) and now not in earlier:
            places.append(place)
    return places


def _unbriefed(params: Node) -> Node:
    if seats := [_without(seat, BRIEFING_KEYS) for seat in _seats(params)]:
        params = _with(params, "actors", replace(params["actors"], value=seats))
    return _without(params, BRIEFING_KEYS)


def _seats(params: Node) -> list[Node]:
    return list(ProblemList().items(params["actors"], ""))


def _name(node: Node, key: str) -> str:
    return ProblemList().get(node, key, scalars.name, "")


def _with(node: Node, key: str, entry: Node) -> Node:
    return replace(node, value=node.value | {key: entry})


def _without(node: Node, keys: Collection[str]) -> Node:
    if not isinstance(node.value, dict):
        return node
    return replace(node, value={key: each for key, each in node.value.items() if key not in keys})
