"""`Planner`: turns the options of a trial into its plan."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from trialyard._base.endpoints import LOCAL
from trialyard._base.errors import UsageError
from trialyard._base.limits import Limits
from trialyard._base.locations import default_store
from trialyard._base.settings import Settings
from trialyard._core.pace import checked_interval
from trialyard._core.spec import ActorSpec, ParticipantSpec, TrialSpec, cast_mistakes
from trialyard._engine.plan import Plan
from trialyard._hosted.building import is_adapter
from trialyard._project import Overrides, Project
from trialyard._project.trial_params import RESPONSE_TIMEOUT
from trialyard._run.options import TrialOptions
from trialyard._sessions.catalog import Catalog, ClassSpaces, Implementation
from trialyard._spaces.space import ANYTHING, UNTYPED_CONFIG, Space, imported_type, message_space
from trialyard._store.setups import Origin, Provenance

_PLAIN_CLASS = "actor"


class Planner:
    """Resolves a trial's options against a project, into a `Plan`."""

    def __init__(self, project: str | os.PathLike[str] | None, settings: Settings) -> None:
        """The project, by default the nearest, is loaded when it is first needed."""
        self.settings = settings
        self._path = project
        self._project: Project | None = None
        self._latest: tuple[TrialOptions, Plan] | None = None
        self._no_project = Provenance()

    @property
    def project(self) -> Project:
        if self._project is None:
            self._project = Project.load(self._path, self.settings)
        return self._project

    @property
    def loaded_project(self) -> Project | None:
        """The project, if one with a file has been loaded so far."""
        return self._project if self._project and self._project.spec_file.exists() else None

    def project_for(self, scenario: str | None) -> Project:
        """The project. An adapter needs none, and gets an empty one if there is none."""
        self._allow_no_project(scenario)
        return self.project

    @cached_property
    def _provenance(self) -> Provenance:
        if not self.project.spec_file.exists():
            return self._no_project
        return Provenance(self.project.root, self.project.proto_files)

    def default_store(self) -> Path:
        return default_store(self._project.root if self._project else self._path)

    def plan(self, options: TrialOptions) -> Plan:
        """The plan for these options. The latest is cached. Raises `UsageError`."""
        if self._latest is None or self._latest[0] is not options:
            self._latest = options, self._plan(options)
        return self._latest[1]

    def plan_for(self, spec: TrialSpec) -> Plan:
        """The plan for ready-made parameters, in which no endpoint means this project."""
        self._allow_no_project(spec.environment.adapter)
        self.project.models.refuse_others(spec)
        catalog = self.project.catalog_for(spec)
        if any(each.endpoint == LOCAL and not each.implementation for each in spec.participants):
            catalog = self.project.catalog()
        return Plan(spec, catalog, self._provenance)

    def _allow_no_project(self, name: str | None) -> None:
        if self._project is None and is_adapter(name):
            self._project = Project.load_or_empty(self._path, self.settings)

    def _costly(self, spec: TrialSpec, catalog: Catalog) -> set[str]:
        """The actors' implementations that are people or language models, wherever they run."""
        names = {name for name, each in catalog.actors.items() if each.costly}
        if self._project:
            names.update(filter(self._project.is_costly, (a.implementation for a in spec.actors)))
        return names

    def _plan(self, options: TrialOptions) -> Plan:
        parent, origin = options.parent, Origin(options.run, options.label)
        self._allow_no_project(parent.environment.implementation if parent else options.scenario)
        plain = options.environment_is_function and self._path is None and options.scenario is None
        if parent.is_plain if parent else plain:
            spec = _plain_spec(
                parent.plain_overrides(options) if parent else options, self.settings.limits
            )
            catalog = Catalog({_PLAIN_CLASS: ClassSpaces(ANYTHING, ANYTHING)})
            provenance = self._no_project
        else:
            resolve = partial(parent.resolve, self.project) if parent else self.project.resolve
            spec = resolve(options.scenario, options)
            if options.debug:
                spec = _for_debugger(spec, self.project)
            catalog = self.project.catalog_for(spec)
            provenance = self._provenance
        if supplied := options.functions:
            catalog = _with_code(catalog, spec, supplied)
        if parent:
            origin = replace(origin, parent=parent.result.id, parent_tick=parent.at)
        script = parent.script(spec, self._costly(spec, catalog)) if parent else None
        return Plan(spec, catalog, provenance, origin, options.keep_ticks, script=script)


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


def _for_debugger(spec: TrialSpec, project: Project) -> TrialSpec:
    """The same trial with no deadlines, and in this process as far as the project has the code."""

    def patient(seat: Any) -> Any:
        endpoint = LOCAL if project.can_run(seat) else seat.endpoint
        return replace(
            seat, endpoint=endpoint, connection_timeout=0, start_timeout=0, response_timeout=0
        )

    return replace(
        spec,
        environment=patient(spec.environment),
        actors=tuple(map(patient, spec.actors)),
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
        actors={**catalog.actors, **brought(*spec.actors)},
    )


def _config_space(seat: ParticipantSpec) -> Space:
    if seat.config_type in ("", UNTYPED_CONFIG.name):
        return UNTYPED_CONFIG
    return message_space(imported_type(seat.config_type))
