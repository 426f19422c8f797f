"""A seat's `coach`, which is written as a mapping or as only its implementation's name."""

from collections.abc import Callable
from dataclasses import replace

from trialyard._config.nodes import Node


def as_mapping(coach: Node) -> Node:
    """The long form, into which more keys can be merged without losing the name."""
    if not coach.given or isinstance(coach.value, dict):
        return coach
    return Node({"implementation": coach}, coach.where)


def with_coach(seat: Node, change: Callable[[Node], Node] = as_mapping) -> Node:
    """The seat, with what `change` makes of its coach's long form, if it has a coach."""
    if not (isinstance(seat.value, dict) and seat["coach"].given):
        return seat
    return replace(seat, value=seat.value | {"coach": change(as_mapping(seat["coach"]))})
