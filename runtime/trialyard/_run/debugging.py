"""A trial's parameters, changed so that a debugger can stop it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from trialyard._base.endpoints import LOCAL
from trialyard._core.spec import TrialSpec
from trialyard._project import Project


def in_this_process(spec: TrialSpec, project: Project) -> TrialSpec:
    """As far as the project has the implementations."""
    return _with_seats(
        spec, lambda seat: replace(seat, endpoint=LOCAL) if project.can_run(seat) else seat
    )


def without_deadlines(spec: TrialSpec) -> TrialSpec:
    return _with_seats(
        replace(spec, max_inactivity=0, tick_interval=None),
        lambda seat: replace(seat, connection_timeout=0, start_timeout=0, response_timeout=0),
    )


def _with_seats(spec: TrialSpec, change: Callable[[Any], Any]) -> TrialSpec:
    actors = tuple(map(change, spec.actors))
    return replace(spec, environment=change(spec.environment), actors=actors)
