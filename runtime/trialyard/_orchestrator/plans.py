"""From what a caller asks for to what a trial needs."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from trialyard._core.endpoints import LOCAL
from trialyard._core.errors import UsageError
from trialyard._core.spec import ActorSpec, ParticipantSpec, TrialSpec, cast_mistakes
from trialyard._project import Overrides, Placement, Project
from trialyard._project.trial_params import RESPONSE_TIMEOUT
from trialyard._reading.locations import default_store
from trialyard._sessions.catalog import Catalog, ClassSpaces, Implementation
from trialyard._sessions.policy import check_implementation
from trialyard._sessions.spaces import ANYTHING, UNTYPED_CONFIG, Space, imported_type, message_space
from trialyard._store.setups import Origin, Source

Player = str | Placement | Callable[..., Any]
"""`IMPL`, `IMPL@ENDPOINT`, or the code itself."""

_PLAIN_CLASS = "actor"


@dataclass(frozen=True, slots=True)
class Plan:
    spec: TrialSpec
    catalog: Catalog
    """Has at least the implementations that run in this process."""
    source: Source = field(default_factory=Source)
    origin: Origin = field(default_factory=Origin)
    keep_ticks: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """A scenario, and what to change in it."""

    scenario: str | None = None
    max_ticks: int | None = None
    settings: tuple[tuple[str, Any], ...] = ()
    environment: Player | None = None
    actors: Mapping[str, Player] = field(default_factory=dict)
    run: str | None = None
    label: str | None = None
    """These two are recorded, to find the trials of a run, and of one part of it, again."""
    keep_ticks: bool = False
    """Hand the ticks over with the result, whether or not they are recorded."""

    def overrides(self) -> tuple[Overrides, dict[str, Callable[..., Any]]]:
        """Also gives the code that the caller brought, under the names that the overrides use."""
        supplied: dict[str, Callable[..., Any]] = {}

        def placed(player: Player, kind: str) -> Placement:
            if isinstance(player, Placement):
                return player
            if isinstance(player, str):
                return Placement.parse(player)
            check_implementation(player, kind)
            name = f"python:{getattr(player, '__name__', type(player).__name__)}"
            while supplied.setdefault(name, player) is not player:
                name += "'"
            return Placement(name, supplied=True)

        overrides = Overrides(
            settings=self.settings,
            max_ticks=self.max_ticks,
            environment=None
            if self.environment is None
            else placed(self.environment, "environment"),
            actors={name: placed(player, "actor") for name, player in self.actors.items()},
        )
        return overrides, supplied


class Planner:
    def __init__(self, project: Project | str | os.PathLike[str] | None) -> None:
        """With no project named, the nearest is loaded if a request needs one."""
        self._named = project is not None
        self._project = (
            project if project is None or isinstance(project, Project) else Project.load(project)
        )
        self._latest: tuple[Request, Plan] | None = None
        self._no_project = Source()

    @property
    def project(self) -> Project:
        if self._project is None:
            self._project = Project.load()
        return self._project

    @cached_property
    def _source(self) -> Source:
        return Source(self.project.root, self.project.proto_files)

    def default_store(self) -> Path:
        return default_store(self._project.root if self._project else None)

    def plan(self, request: Request) -> Plan:
        """Raises `UsageError`, which a `ProjectError` is too."""
        if self._latest is None or self._latest[0] is not request:
            self._latest = request, self._plan(request)
        return self._latest[1]

    def plan_for(self, spec: TrialSpec) -> Plan:
        """For parameters that came ready-made, in which no endpoint means this project."""
        catalog = self.project.catalog_for(spec)
        if any(each.endpoint == LOCAL and not each.implementation for each in spec.participants):
            catalog = self.project.catalog()
        return Plan(spec, catalog, self._source)

    def _plan(self, request: Request) -> Plan:
        overrides, supplied = request.overrides()
        if callable(request.environment) and not self._named and request.scenario is None:
            spec = _plain_spec(overrides)
            catalog = Catalog({_PLAIN_CLASS: ClassSpaces(ANYTHING, ANYTHING)})
            source = self._no_project
        else:
            spec = self.project.resolve(request.scenario, overrides)
            catalog = self.project.catalog_for(spec)
            source = self._source
        if supplied:
            catalog = _with_code(catalog, spec, supplied)
        return Plan(spec, catalog, source, Origin(request.run, request.label), request.keep_ticks)


def _plain_spec(overrides: Overrides) -> TrialSpec:
    """A trial of callables, in which observations and actions are any messages or plain values."""
    assert overrides.environment is not None
    if overrides.settings or not all(each.supplied for each in overrides.actors.values()):
        raise UsageError(
            "With a function as the environment, settings and named implementations need a "
            'project: pass project="." too.'
        )
    if not overrides.actors:
        raise UsageError('With no project, name the actors: actors={"ana": function, ...}.')
    max_ticks = overrides.max_ticks or 0
    if not isinstance(max_ticks, int) or max_ticks < 0:
        raise UsageError(f"max_ticks is a whole number, 0 for no limit, not {max_ticks!r}.")
    timeouts: dict[str, Any] = {
        "start_timeout": RESPONSE_TIMEOUT,
        "response_timeout": RESPONSE_TIMEOUT,
    }
    spec = TrialSpec(
        environment=ParticipantSpec(
            name="env", implementation=overrides.environment.implementation, **timeouts
        ),
        actors=tuple(
            ActorSpec(
                name=name,
                implementation=placement.implementation,
                actor_class=_PLAIN_CLASS,
                observation_type=ANYTHING.name,
                action_type=ANYTHING.name,
                **timeouts,
            )
            for name, placement in overrides.actors.items()
        ),
        max_ticks=max_ticks,
    )
    for _, mistake in cast_mistakes(spec):
        raise UsageError(f"Bad actors: {mistake}")
    return spec


def _with_code(
    catalog: Catalog, spec: TrialSpec, supplied: Mapping[str, Callable[..., Any]]
) -> Catalog:
    def brought(*seats: ParticipantSpec) -> dict[str, Implementation]:
        return {
            seat.implementation: Implementation(
                name=seat.implementation,
                run=supplied[seat.implementation],
                config_space=_config_space(seat) if seat is spec.environment else None,
            )
            for seat in seats
            if seat.implementation in supplied
        }

    return replace(
        catalog,
        environments={**catalog.environments, **brought(spec.environment)},
        actors={**catalog.actors, **brought(*spec.actors)},
    )


def _config_space(seat: ParticipantSpec) -> Space:
    if seat.config_type in ("", UNTYPED_CONFIG.name):
        return UNTYPED_CONFIG
    return message_space(imported_type(seat.config_type))
