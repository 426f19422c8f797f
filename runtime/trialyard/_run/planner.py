"""From what a caller asks for to what a trial needs."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from trialyard._base.endpoints import LOCAL
from trialyard._base.errors import UsageError
from trialyard._base.limits import Limits
from trialyard._base.locations import default_store
from trialyard._base.settings import Settings
from trialyard._core.pace import checked_interval
from trialyard._core.seeds import checked_seed
from trialyard._core.spec import ActorSpec, ParticipantSpec, TrialSpec, cast_mistakes
from trialyard._engine.plan import Plan
from trialyard._hosted.building import is_adapter
from trialyard._project import Overrides, Placement, Project
from trialyard._project.trial_params import RESPONSE_TIMEOUT
from trialyard._run.debugging import in_this_process, without_deadlines
from trialyard._run.forks import SUPPLIED, Parent
from trialyard._sessions.catalog import Catalog, ClassSpaces, Implementation
from trialyard._sessions.policy import check_implementation
from trialyard._spaces.space import ANYTHING, UNTYPED_CONFIG, Space, imported_type, message_space
from trialyard._store.setups import Origin, Provenance

Code = str | Callable[..., Any]
"""`IMPL`, `IMPL@ENDPOINT`, or the code itself."""
Player = Code | Placement

_PLAIN_CLASS = "actor"


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialOptions:
    """A scenario, and what to change in it."""

    scenario: str | None = None
    max_ticks: int | None = None
    settings: tuple[tuple[str, Any], ...] = ()
    environment: Player | None = None
    actors: Mapping[str, Player] = field(default_factory=dict)
    args: tuple[tuple[str, Any], ...] = ()
    isolation: str | None = None
    """These two are for an adapter."""
    remote: bool = field(default=False, compare=False)
    """It comes from another process, so it may use only the adapters that the project lists."""
    run: str | None = None
    label: str | None = None
    """These two are recorded, to find the trials of a run, and of one part of it, again."""
    keep_ticks: bool = False
    """Hand the ticks over with the result, whether or not they are recorded."""
    parent: Parent | None = None
    """A recorded trial, which takes the scenario's place."""
    debug: bool = False
    """Run all that the project has in this process, with no deadlines."""

    def changed(
        self,
        scenario: str | None = None,
        max_ticks: int | None = None,
        settings: Mapping[str, Any] | None = None,
        environment: Code | None = None,
        actors: Mapping[str, Code] | None = None,
        args: Mapping[str, Any] | None = None,
        tick_interval: float | str | None = None,
    ) -> "TrialOptions":
        """With a Python caller's keywords on top. None changes nothing."""
        if scenario is not None and not isinstance(scenario, str):
            raise UsageError("A scenario is a name. Pass functions as environment= and actors=.")
        for name, given in (("settings", settings), ("actors", actors), ("args", args)):
            if given is None:
                continue
            if not isinstance(given, Mapping):
                raise UsageError(f"{name} is a dict keyed by name, not a {type(given).__name__}.")
            for key in given:
                if not isinstance(key, str):
                    raise UsageError(f"The keys of {name} are names, not {key!r:.80}.")
        return replace(
            self,
            scenario=scenario or self.scenario,
            max_ticks=self.max_ticks if max_ticks is None else max_ticks,
            settings=(*self.settings, *(settings or {}).items()),
            args=(*self.args, *(args or {}).items()),
            environment=environment or self.environment,
            actors={**self.actors, **(actors or {})},
        ).paced(tick_interval)

    def paced(self, tick_interval: float | str | None) -> "TrialOptions":
        """None keeps the scenario's pace, and 0 is as fast as possible."""
        if tick_interval is None:
            return self
        setting = ("tick_interval", checked_interval(tick_interval) or 0)
        return replace(self, settings=(*self.settings, setting))

    def seed(self, wanted: int | None) -> int:
        return self.parent.seed(wanted) if self.parent else checked_seed(wanted)

    @property
    def all_settings(self) -> tuple[tuple[str, Any], ...]:
        isolation = [("environment.isolation", self.isolation)] if self.isolation else []
        args = [(f"environment.args.{key}", value) for key, value in self.args]
        return (*self.settings, *args, *isolation)

    def overrides(self) -> tuple[Overrides, dict[str, Callable[..., Any]]]:
        """Also gives the code that the caller brought, under the names that the overrides use."""
        supplied: dict[str, Callable[..., Any]] = {}

        def placed(player: Player, kind: str) -> Placement:
            if isinstance(player, Placement):
                return player
            if isinstance(player, str):
                return Placement.parse(player)
            check_implementation(player, kind)
            name = f"{SUPPLIED}{getattr(player, '__name__', type(player).__name__)}"
            while supplied.setdefault(name, player) is not player:
                name += "'"
            return Placement(name, supplied=True)

        overrides = Overrides(
            settings=self.all_settings,
            remote=self.remote,
            max_ticks=self.max_ticks,
            environment=None
            if self.environment is None
            else placed(self.environment, "environment"),
            actors={name: placed(player, "actor") for name, player in self.actors.items()},
        )
        return overrides, supplied


class Planner:
    def __init__(
        self, project: Project | str | os.PathLike[str] | None, settings: Settings
    ) -> None:
        """With no project named, the nearest is loaded if a request needs one."""
        self.settings = settings
        self._named = project is not None
        self._project = (
            project
            if project is None or isinstance(project, Project)
            else Project.load(project, settings)
        )
        self._latest: tuple[TrialOptions, Plan] | None = None
        self._no_project = Provenance()

    @property
    def project(self) -> Project:
        if self._project is None:
            self._project = Project.load(None, self.settings)
        return self._project

    @property
    def loaded_project(self) -> Project | None:
        """One with a file, if it has been named or needed so far."""
        return self._project if self._project and self._project.spec_file.exists() else None

    def project_for(self, scenario: str | None) -> Project:
        """An empty one will do for an adapter."""
        self._allow_no_project(scenario)
        return self.project

    @cached_property
    def _source(self) -> Provenance:
        if not self.project.spec_file.exists():
            return self._no_project
        return Provenance(self.project.root, self.project.proto_files)

    def default_store(self) -> Path:
        return default_store(self._project.root if self._project else None)

    def plan(self, request: TrialOptions) -> Plan:
        """Raises `UsageError`, which a `ProjectError` is too."""
        if self._latest is None or self._latest[0] is not request:
            self._latest = request, self._plan(request)
        return self._latest[1]

    def plan_for(self, spec: TrialSpec) -> Plan:
        """For parameters that came ready-made, in which no endpoint means this project."""
        self._allow_no_project(spec.environment.adapter)
        self.project.models.refuse_others(spec)
        catalog = self.project.catalog_for(spec)
        if any(each.endpoint == LOCAL and not each.implementation for each in spec.participants):
            catalog = self.project.catalog()
        return Plan(spec, catalog, self._source)

    def _allow_no_project(self, name: str | None) -> None:
        if self._project is None and is_adapter(name):
            self._project = Project.load_or_empty(None, self.settings)

    def _costly(self, spec: TrialSpec, catalog: Catalog) -> set[str]:
        """The catalog lacks those that run elsewhere."""
        names = {name for name, each in catalog.actors.items() if each.costly}
        if self._project:
            names.update(filter(self._project.is_costly, (a.implementation for a in spec.actors)))
        return names

    def _plan(self, request: TrialOptions) -> Plan:
        overrides, supplied = request.overrides()
        parent, origin = request.parent, Origin(request.run, request.label)
        self._allow_no_project(parent.environment.implementation if parent else request.scenario)
        plain = callable(request.environment) and not self._named and request.scenario is None
        if parent.is_plain if parent else plain:
            spec = _plain_spec(
                parent.plain_overrides(overrides) if parent else overrides, self.settings.limits
            )
            catalog = Catalog({_PLAIN_CLASS: ClassSpaces(ANYTHING, ANYTHING)})
            source = self._no_project
        else:
            resolve = partial(parent.resolve, self.project) if parent else self.project.resolve
            spec = resolve(request.scenario, overrides)
            if request.debug:
                spec = without_deadlines(in_this_process(spec, self.project))
            catalog = self.project.catalog_for(spec)
            source = self._source
        if supplied:
            catalog = _with_code(catalog, spec, supplied)
        if parent:
            origin = replace(origin, parent=parent.result.id, parent_tick=parent.at)
        script = parent.script(spec, self._costly(spec, catalog)) if parent else None
        return Plan(spec, catalog, source, origin, request.keep_ticks, script=script)


def _plain_spec(overrides: Overrides, limits: Limits) -> TrialSpec:
    """A trial of callables, in which observations and actions are any messages or plain values."""
    assert overrides.environment is not None
    settings = dict(overrides.settings)
    tick_interval = checked_interval(settings.pop("tick_interval", None))
    record_pictures = bool(settings.pop("record_pictures", False))
    if settings or not all(each.supplied for each in overrides.actors.values()):
        raise UsageError(
            "With a function as the environment, settings and named implementations need a "
            'project: pass project="." too.'
        )
    if not overrides.actors:
        raise UsageError('With no project, name the actors: actors={"ana": function, ...}.')
    max_ticks = overrides.max_ticks or 0
    if not hasattr(max_ticks, "__index__") or max_ticks < 0:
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
        max_ticks=int(max_ticks),
        tick_interval=tick_interval,
        record_pictures=record_pictures,
    )
    for _, mistake in cast_mistakes(spec, limits):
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
