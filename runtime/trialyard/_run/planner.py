"""`Planner`: turns the options of a trial into its plan."""

import os
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from trialyard._base.discovery_queries import is_discovery
from trialyard._base.endpoints import LOCAL
from trialyard._base.locations import default_store
from trialyard._base.settings import Settings
from trialyard._config.nodes import from_python
from trialyard._core.spec import ParticipantSpec, TrialSpec
from trialyard._engine.plan import Plan
from trialyard._links.discovery import DirectoryClient
from trialyard._project import Project
from trialyard._project.scenarios.layers import DEFAULT
from trialyard._run.environments import EnvironmentKind, classified
from trialyard._run.lost_types import warn_of_lost_types
from trialyard._run.options import TrialOptions
from trialyard._sessions.catalog import Catalog, Implementation
from trialyard._spaces.space import UNTYPED_CONFIG, Space, imported_type, message_space
from trialyard._store.samples import SampleKey
from trialyard._store.setups import Origin, Provenance

_MOST_ARMS = 64
_all_but_task = attrgetter(*(e.name for e in fields(TrialOptions) if e.name not in ("row", "key")))


class Planner:
    """Resolves a trial's options against a project, into a `Plan`."""

    def __init__(self, project: str | os.PathLike[str] | None, settings: Settings) -> None:
        """The project, by default the nearest, is loaded when it is first needed."""
        self.settings = settings
        self._path = project
        self._project: Project | None = None
        self._latest: tuple[TrialOptions, Plan] | None = None
        self._arms: dict[tuple[int, ...], tuple[TrialOptions, Plan]] = {}
        """The options and plan of one task of each arm. The options keep the key's ids in use."""
        self._no_project = Provenance()

    @property
    def project(self) -> Project:
        if self._project is None:
            self._project = Project.load(self._path, self.settings)
        return self._project

    @property
    def loaded_project(self) -> Project | None:
        """The project, if one with a file has been loaded so far."""
        return self._project if self._project and not self._project.is_empty else None

    def project_for(self, options: TrialOptions) -> Project:
        """The project in which these options are resolved, which may be an empty one."""
        kind, parent = classified(options)[0], options.parent
        is_alone = self._path is None and options.scenario is None
        is_untyped = parent.is_untyped if parent else kind is EnvironmentKind.FUNCTION and is_alone
        if is_untyped:
            return self._untyped
        if kind is EnvironmentKind.HOSTED:
            self.allow_no_project()
        return self.project

    @cached_property
    def _untyped(self) -> Project:
        return Project.untyped(self.settings)

    @cached_property
    def _provenance(self) -> Provenance:
        if self.project.is_empty:
            return self._no_project
        return Provenance(self.project.root, self.project.proto_files)

    def default_store(self) -> Path:
        return default_store(self._project.root if self._project else self._path)

    def plan(self, options: TrialOptions) -> Plan:
        """The plan for these options. The latest is cached. Raises `UsageError`."""
        if self._latest is None or self._latest[0] is not options:
            self._latest = options, self._plan_task(options) if options.row else self._plan(options)
        return self._latest[1]

    def plan_for(self, spec: TrialSpec) -> Plan:
        """The plan for ready-made parameters, in which no endpoint means this project."""
        if spec.environment.adapter:
            self.allow_no_project()
        self.project.models.refuse_others(spec)
        catalog = self.project.catalog_for(spec)
        if any(each.endpoint == LOCAL and not each.implementation for each in spec.participants):
            catalog = self.project.catalog()
        return Plan(spec, catalog, self._provenance)

    def resolve(self, options: TrialOptions) -> TrialSpec:
        """The parameters that these options describe. Raises `UsageError`."""
        project, (kind, options) = self.project_for(options), classified(options)
        if options.parent:
            return options.parent.resolve(project, options.scenario, options)
        own = options.environment.implementation if options.environment else ""
        if options.factory is not None:
            takes_default = self._path is not None and project.has_hosted(DEFAULT)
            is_alone = options.scenario == own if options.scenario else not takes_default
        else:
            has_cast = kind is EnvironmentKind.HOSTED or project is self._untyped
            is_alone = has_cast and options.scenario is None and DEFAULT not in project.scenarios
        if is_alone:
            return project.resolve_params(own, from_python({}, "environment="), options)
        return project.resolve(options.scenario, options)

    def allow_no_project(self) -> None:
        """Outside any project, take an empty one."""
        if self._project is None:
            self._project = Project.load_or_empty(self._path, self.settings)

    def _plan_task(self, options: TrialOptions) -> Plan:
        """The tasks of an arm differ only in the environment's config, so share the rest."""
        arm = tuple(map(id, _all_but_task(options)))  # not ==, which takes True for 1
        if known := self._arms.get(arm):
            plan = known[1]
            spec = self.project_for(options).with_task(plan.spec, options)
            return replace(plan, spec=spec, origin=replace(plan.origin, key=options.key))
        plan = self._plan(options)
        if not (options.parent or plan.spec.environment.adapter):
            if len(self._arms) == _MOST_ARMS:
                del self._arms[next(iter(self._arms))]
            self._arms[arm] = options, plan
        return plan

    def _plan(self, options: TrialOptions) -> Plan:
        project, spec = self.project_for(options), self.resolve(options)
        _, options = classified(options)
        if spec.environment.adapter:
            warn_of_lost_types(options.settings)
        if options.debug:
            spec = _for_debugger(spec, project)
        endpoints = spec.datalog.endpoint, *(each.endpoint for each in spec.participants)
        if self.settings.directory and any(map(is_discovery, endpoints)):
            DirectoryClient(self.settings)  # which refuses a bad address now, not in each trial
        catalog = project.catalog_for(spec, options.factory)
        if supplied := options.functions:
            catalog = _with_code(catalog, spec, supplied)
        origin, script = Origin(options.run, options.label, key=options.key), None
        if parent := options.parent:
            key = SampleKey(task=parent.result.task, sample=parent.result.sample)
            origin = replace(origin, parent=parent.result.id, parent_tick=parent.at, key=key)
            script = parent.script(spec, _costly(spec, catalog, project))
        provenance = self._no_project if project.is_empty else self._provenance
        models = frozenset(a.name for a in spec.players if project.is_model(a.implementation))
        return Plan(
            spec, catalog, provenance, origin, options.keep_ticks, script=script, model_seats=models
        )


def _costly(spec: TrialSpec, catalog: Catalog, project: Project) -> set[str]:
    """The actors' implementations that are people or language models, wherever they run."""
    names = {name for name, each in catalog.actors.items() if each.costly}
    return names.union(filter(project.is_costly, (a.implementation for a in spec.players)))


def _for_debugger(spec: TrialSpec, project: Project) -> TrialSpec:
    """The same trial with no deadlines, and in this process as far as the project has the code."""

    def patient(seat: Any) -> Any:
        endpoint = LOCAL if project.can_run(seat) else seat.endpoint
        return replace(
            seat, endpoint=endpoint, connection_timeout=0, start_timeout=0, response_timeout=0
        )

    return replace(
        spec.with_players(patient),
        environment=patient(spec.environment),
        max_inactivity=0,
        tick_interval=None,
    )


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
        actors={**catalog.actors, **brought(*spec.players)},
    )


def _config_space(seat: ParticipantSpec) -> Space:
    if seat.config_type in ("", UNTYPED_CONFIG.name):
        return UNTYPED_CONFIG
    return message_space(imported_type(seat.config_type))
