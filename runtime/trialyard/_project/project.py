"""A loaded project: the one object through which the rest of trialyard sees `cogment.yaml`."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import FileDescriptor

from trialyard._base.endpoints import CLIENT, LOCAL
from trialyard._base.errors import Problem, ProjectError, UsageError, suggest
from trialyard._base.locations import SPEC_FILE, find_spec_file
from trialyard._base.settings import Settings, read_limits
from trialyard._config.nodes import Node, from_python, merge, setting_keys
from trialyard._config.problems import ProblemList, shown
from trialyard._config.scalars import quoted
from trialyard._core.spec import ActorSpec, ParticipantSpec, SourceSpec, TrialSpec
from trialyard._hosted.games import Outline, Recipe
from trialyard._hosted.libraries import is_adapter
from trialyard._hosted.llm.settings import is_model
from trialyard._project.adapters import Adapters, as_hosted, with_seats
from trialyard._project.builtin_actors import HUMAN, NamedModels
from trialyard._project.datatypes import UNDECLARED, ProjectTypes
from trialyard._project.implementations import (
    ListedImplementation,
    ParticipantKind,
    listed_for,
    read_listing,
)
from trialyard._project.imports import extend_path, import_protos, report_module_clashes
from trialyard._project.overrides import Overrides, apply_overrides, warn_of_undone_placements
from trialyard._project.protos import compile_protos
from trialyard._project.scenarios.briefings import read_briefing
from trialyard._project.scenarios.layers import DEFAULT, Scenario, actor_name, read_scenarios
from trialyard._project.scenarios.model_seats import (
    check_model_seats,
    with_hosted_tools,
    without_keys,
)
from trialyard._project.scenarios.run_settings import with_run_settings
from trialyard._project.scenarios.sources import report_unusable
from trialyard._project.scenarios.stale_briefings import (
    replaces_environment,
    without_stale_briefing,
)
from trialyard._project.scenarios.teams import written_teams
from trialyard._project.scenarios.trial_params import SpecReader
from trialyard._project.scorers import JudgeSettings, read_scorers
from trialyard._project.secret_filling import SecretFiller
from trialyard._project.spec_file import DeclaredClass, SpecFile, locate
from trialyard._project.targets import HOSTED, named_seats
from trialyard._project.task_rows import respelt
from trialyard._project.unapplied_rules import unapplied_rules
from trialyard._project.yaml_reader import read_yaml_file
from trialyard._sessions.catalog import Catalog, ClassSpaces, Implementation
from trialyard._spaces.descriptors import declare_actions
from trialyard._spaces.space import UNTYPED_CONFIG

_Key = tuple[ParticipantKind, str]
_NO_OVERRIDES = Overrides()
_UNTYPED_CLASS = "actor"


class Project:
    """A `cogment.yaml` that has been checked, with its protos and its code."""

    root: Path
    spec_file: Path
    scenarios: Mapping[str, Scenario]
    proto_files: tuple[FileDescriptor, ...]

    @classmethod
    def load(
        cls, path: str | os.PathLike[str] | None = None, settings: Settings | None = None
    ) -> "Project":
        """Load a folder or a file; by default the nearest project upwards.

        Raises `ProjectError` with every mistake. Implementations are imported when first needed.
        """
        return cls(locate(path), settings or Settings.read())

    @classmethod
    def load_or_empty(cls, path: str | os.PathLike[str] | None, settings: Settings) -> "Project":
        """For adapters, which need no project: outside any, an empty one in the current folder."""
        if path is None and find_spec_file(Path.cwd()) is None:
            return cls(Path.cwd() / SPEC_FILE, settings, empty=True)
        return cls.load(path, settings)

    @classmethod
    def untyped(cls, settings: Settings) -> "Project":
        """For a function as the environment: an empty one, whose seats take any value."""
        return cls(Path.cwd() / SPEC_FILE, settings, empty=True, untyped=True)

    def __init__(
        self, spec_file: Path, settings: Settings, *, empty: bool = False, untyped: bool = False
    ) -> None:
        self._limits = settings.limits
        self.is_empty, self._is_untyped = empty, untyped
        self.spec_file, self.root = spec_file, spec_file.parent
        report = ProblemList()
        document = Node({}, "") if empty else read_yaml_file(spec_file, report, self._limits)
        if not document.given:
            report.add(document.where, 'this file is empty. "trialyard init DIR" writes a starter.')
        file = SpecFile(document, report)
        protos = () if empty else compile_protos(self.root, file.listed_protos(), report)
        clashes = ProblemList()
        if not empty:
            report_module_clashes(self.root, clashes)
            clashes.raise_any()
            extend_path(self.root, protos or ())
        descriptors = None if protos is None else import_protos(self.root, protos, report)
        self.proto_files = descriptors or ()

        types = ProjectTypes(descriptors, report)
        self._declared = file.declared_types(types)
        if untyped:
            seats = DeclaredClass(UNDECLARED, UNDECLARED, None)
            self._declared = replace(self._declared, classes={_UNTYPED_CLASS: seats})
        actions = (each.action.message for each in self._declared.classes.values())
        self._in_actions = declare_actions(each.DESCRIPTOR for each in actions if each)
        self._protos = protos or ()
        self._listing = read_listing(file.top["implementations"], self._declared, types, report)
        self.scorers = read_scorers(file.top["implementations"]["scorers"], report)
        self.scenarios, self._params, task_files = read_scenarios(file.top, report)
        self.task_files = {key: self.root / name for key, name in task_files.items()}
        """By scenario, the tasks that a run of it plays."""
        self._adapters = adapters = Adapters(self.root, self._listing, self._declared, settings)
        self._listed_recipes = adapters.listed_recipes(report)
        self._recipes: dict[str, Recipe] = {}
        self._specs: dict[str, TrialSpec] = {}
        self.sources: list[SourceSpec] = []
        """Those of every scenario."""
        self.models = NamedModels()
        self.unfilled = ProblemList()
        """The implementations and secrets that are left out: mistakes, unless a run gives them."""
        for key, params in self._params.items():
            if recipe := adapters.recipe(params["environment"], report):
                self._recipes[key] = recipe  # its seats are unknown until it is first resolved
                seated = with_seats(params, None, report)
                spec = self._read(key, seated, _NO_OVERRIDES, recipe, report, ProblemList())
            else:
                unfilled = ProblemList()
                spec = self._read(key, params, _NO_OVERRIDES, None, report, unfilled)
                self.unfilled.extend(unfilled)
                if not unfilled:
                    self._specs[key] = spec
            self.sources += spec.sources
            self.models.note(spec)

        self._imported: dict[_Key, Implementation] = {}
        self._catalogs: dict[frozenset[_Key], Catalog] = {}
        # Without its protos or NumPy, imports would fail too, and only bury that mistake.
        if report and types.are_usable:
            self._import(self._keys(), report)
        if report:
            report.extend(self.unfilled)
        report.raise_any()

    def resolve(
        self, scenario: str | None = None, overrides: Overrides = _NO_OVERRIDES
    ) -> TrialSpec:
        """The parameters of a trial. Raises `ProjectError`."""
        key = DEFAULT if scenario is None else scenario
        if key in self._specs and overrides.is_empty:
            return self._specs[key]
        if key in self._params:
            params = self._params[key]
        elif is_adapter(key):
            params = from_python({"environment": {"implementation": key}}, key)
        else:
            raise ProjectError([self._no_such_scenario(scenario)])
        spec = self.resolve_params(key, params, overrides)
        if overrides.is_empty:
            self._specs[key] = spec
        return spec

    def with_task(self, spec: TrialSpec, overrides: Overrides) -> TrialSpec:
        """What `overrides` resolve to, given the `spec` that they gave with another row.

        Only the environment's config is read again. The environment must not be a hosted one.
        """
        settings = tuple(e for e in overrides.settings if setting_keys(e[0])[0] != "actors")
        own = Overrides(settings, environment=overrides.environment, row=overrides.row)
        key, report = spec.scenario, ProblemList()
        params = self._with_row(self._params.get(key or "", Node({}, "")), own, is_hosted=False)
        params = apply_overrides(without_keys(params, ["actors"]), own, report, self._limits)
        params = self._filler(key, own, report).params(params)
        reader = SpecReader(self._declared, self._listing, report, self.root, self._supplied(own))
        spec = reader.with_config(spec, params)
        report.raise_any()
        return spec

    def warnings(self) -> Iterator[Problem]:
        """Yield what may be a mistake, but does not keep the project from being played."""
        for proto, file in zip(self._protos, self.proto_files, strict=True):
            yield from unapplied_rules(proto, file, self._in_actions)

    def has_hosted(self, scenario: str) -> bool:
        """Whether there is such a scenario, with an adapter as its environment."""
        return scenario in self._recipes

    def resolve_params(self, key: str | None, params: Node, overrides: Overrides) -> TrialSpec:
        """As `resolve`, for parameters that need not be in the project's file."""
        if self._is_untyped:
            return self._resolve_untyped(params, overrides)
        report = ProblemList()
        recipe = self._recipe(key, params, overrides, report)
        if recipe is None:
            spec = self._read(key, params, overrides, None, report)
            report.raise_any()
            return spec
        report.raise_any()
        written = *self._recipes.values(), *self._listed_recipes.values()
        if overrides.remote and recipe not in written:
            raise UsageError(
                "A remote caller cannot name an adapter or change its arguments. "
                "List it in this orchestrator's cogment.yaml."
            )
        outline = self._adapters.outline(recipe)
        if outline.seats is None and not params["actors"].value:
            raise UsageError(
                f'{recipe.target} has no "possible_agents", and a trial\'s cast is fixed. '
                'List every agent that may appear under "actors", in cogment.yaml.'
            )
        seated = with_seats(params, outline.seats, report)
        spec = self._read(key, seated, overrides, recipe, report, outline=outline)
        report.raise_any()
        spec = as_hosted(spec, recipe, outline)
        return with_hosted_tools(spec, self._listing, outline.description.tools)

    def _resolve_untyped(self, params: Node, overrides: Overrides) -> TrialSpec:
        """Each actor that the overrides name gets a seat, as does each member of such a team."""
        report = ProblemList()
        seats = report.items(params["actors"], "actors")
        teams = written_teams(apply_overrides(params, overrides, ProblemList(), self._limits))
        seats = seats + [
            from_python({"name": name, "actor_class": _UNTYPED_CLASS}, "actors")
            for name in named_seats(list(overrides.actors), teams)
            if name not in map(actor_name, seats)
        ]
        if not seats:
            raise UsageError('With no project, name the actors: actors={"ana": function, ...}.')
        advice = 'With a function as the environment, that needs a project: pass project="." too.'
        for _, each in overrides.players:
            name = each.implementation
            if name and not (each.supplied or name in self._adapters.built_in or is_model(name)):
                raise UsageError(f"{quoted(name)} is no built-in actor. {advice}")
        params = merge(params, Node({"actors": Node(seats, "actors")}, params.where))
        self._recipe(None, params, overrides, report)
        spec = self._read(None, params, overrides, None, report)
        report.raise_any()

        def local(seat: Any) -> Any:
            if seat.endpoint not in (LOCAL, CLIENT):
                raise UsageError(f'"{seat.name}" is to play on a service. {advice}')
            return seat if seat.start_timeout is None else replace(seat, connection_timeout=0)

        environment = local(spec.environment)
        return replace(spec.with_players(local), environment=environment, wait_for_services=False)

    def _recipe(
        self, key: str | None, params: Node, overrides: Overrides, report: ProblemList
    ) -> Recipe | None:
        """The environment's recipe after its own overrides. The others may need its seats."""
        settings = tuple(
            (path, value)
            for path, value in overrides.settings
            if setting_keys(path)[0] == "environment"
        )
        own = Overrides(settings, environment=overrides.environment)
        seat = apply_overrides(params, own, ProblemList(), self._limits)["environment"]
        seat = self._filler(key, overrides, report).environment(seat)
        return self._adapters.recipe(seat, report, overrides.factory)

    def _filler(self, key: str | None, overrides: Overrides, report: ProblemList) -> SecretFiller:
        scenario = self._params.get(key or "", Node(None, ""))
        return SecretFiller(self._listing, scenario, overrides, report)

    def _read(
        self,
        key: str | None,
        params: Node,
        overrides: Overrides,
        recipe: Recipe | None,
        report: ProblemList,
        unfilled: ProblemList | None = None,
        outline: Outline | None = None,
    ) -> TrialSpec:
        # A step that bears on the environment's config belongs in `with_task` too.
        if overrides.row:
            params = self._with_row(params, overrides, is_hosted=recipe is not None)
        written, params = params, apply_overrides(params, overrides, report, self._limits)
        warn_of_undone_placements(params, overrides)
        params = without_stale_briefing(
            written,
            params,
            lambda base: apply_overrides(base, overrides, ProblemList(), self._limits),
            self._default_environment,
        )
        if overrides.settings or overrides.players:
            classes = self._declared.classes
            params = with_run_settings(params, written, self._listing, classes, report)
        filler = self._filler(key, overrides, report if unfilled is None else unfilled)
        params = filler.params(params)
        declared, supplied = self._declared, self._supplied(overrides)
        if recipe:
            supplied.add(("environment", recipe.target))
            declared = self._adapters.declared
            params = self._adapters.with_defaults(params, report)
        has_cast = recipe is None or unfilled is None  # no adapter is built as the project loads
        reader = SpecReader(
            declared, self._listing, report, self.root, supplied, unfilled, has_cast
        )
        spec = reader.trial(key, params, self._limits)
        if overrides.remote:
            self.models.refuse_others(spec)
        briefing = read_briefing(spec, params, declared.classes, outline, report)
        if key in self._params and (description := self.scenarios[key].description):
            is_stale = replaces_environment(self._params[key], params, self._default_environment)
            briefing = briefing if is_stale else replace(briefing, description=description)
        return replace(spec, briefing=briefing)

    def _supplied(self, overrides: Overrides) -> set[_Key]:
        """The implementations that need no listing: built in, or brought by the caller."""
        supplied: set[_Key] = {("actor", name) for name in self._adapters.built_in}
        supplied.update(("actor", e.implementation) for _, e in overrides.players if e.supplied)
        if overrides.environment and overrides.environment.supplied:
            supplied.add(("environment", overrides.environment.implementation))
        return supplied

    @property
    def _default_environment(self) -> str:
        return next(iter(self._listing["environment"]), "")

    def _with_row(self, params: Node, overrides: Overrides, *, is_hosted: bool) -> Node:
        """Lay a task's values over the environment's config, as far as its type takes them."""
        assert overrides.row
        seat = apply_overrides(params, overrides, ProblemList(), self._limits)["environment"]
        listed = listed_for(self._listing, "environment", seat)
        kind = (listed and listed.config_type) or self._declared.environment_config
        model = kind.space.model if kind and kind.message and not is_hosted else None
        config = overrides.row.config(model, self._limits, is_hosted=is_hosted)
        if model is None:
            layers = [params["environment"]["config"], *([listed.config] if listed else [])]
            config = respelt(config, [key for e in layers for key in ProblemList().entries(e, "")])
        own = params["environment"]
        own = merge(own, Node({"config": merge(own["config"], config)}, own.where))
        return replace(params, value={**params.value, "environment": own})

    def listed(self, seat: ParticipantSpec) -> ListedImplementation | None:
        kind: ParticipantKind = "actor" if isinstance(seat, ActorSpec) else "environment"
        return self._listing[kind].get(seat.implementation)

    def actors_for(self, seat: ActorSpec) -> list[str]:
        """The listed implementations that can play this seat's class."""
        classes = {name: each.classes for name, each in self._listing["actor"].items()}
        if seat.actor_class == HOSTED:
            return [name for name in classes if self._adapters.can_seat(name)]
        return [name for name, own in classes.items() if not own or seat.actor_class in own]

    def scorer(self, name: str) -> Callable[..., Any] | JudgeSettings:
        """Import a listed scorer. Raises `ProjectError`."""
        report = ProblemList()
        if name in self.scorers:
            if code := self.scorers[name].load(self.root, report):
                return code
        elif self.scorers:
            report.unknown(shown(self.spec_file), "scorer", name, self.scorers)
        else:
            advice = 'List it under "scorers" in "implementations".'
            report.add(shown(self.spec_file), f"unknown scorer {quoted(name)}. {advice}")
        raise ProjectError(list(report))

    def is_costly(self, name: str) -> bool:
        """Whether this actor implementation is a language model or a person, wherever it runs."""
        return self.is_model(name) or (name == HUMAN and name not in self._listing["actor"])

    def is_model(self, name: str) -> bool:
        listed = self._listing["actor"].get(name)
        return bool(listed.model) if listed else is_model(name)

    def can_run(self, seat: ParticipantSpec) -> bool:
        """Whether the seat's implementation could run in this process."""
        if (listed := self.listed(seat)) and not listed.target:
            return False
        if isinstance(seat, ActorSpec):
            return seat.implementation in {*self._listing["actor"], *self._adapters.built_in}
        return seat.implementation in self._listing["environment"] or bool(seat.adapter)

    def _no_such_scenario(self, scenario: str | None) -> Problem:
        hint = suggest(scenario or "", self.scenarios)
        if not self.scenarios:
            message = 'there is no scenario to run. Add "trial_params".'
        elif scenario is None:
            message = f'there are no "trial_params", so a scenario must be named. {hint}'
        else:
            message = f"unknown scenario {quoted(scenario)}. {hint}"
        return Problem(shown(self.spec_file), message)

    def catalog(
        self, names: Iterable[str] | None = None, overrides: Overrides = _NO_OVERRIDES
    ) -> Catalog:
        """Import these implementations, or all of them. Raises `ProjectError`.

        Adapters that are named are built at once, with what `overrides` sets for the environment.
        """
        report = ProblemList()
        known = [name for _, name in self._keys()]
        wanted = known if names is None else list(names)
        hosted = {} if names is not None else {r.target: r for r in self._recipes.values()}
        for name in () if names is None else wanted:
            if is_adapter(name) or name in self._listed_recipes:
                params = from_python({"environment": {"implementation": name}}, name)
                if recipe := self._recipe(None, params, overrides, report):
                    report.raise_any()
                    self._adapters.outline(recipe)
                    hosted[name] = recipe
            elif not (name in known or name in self._adapters.built_in or is_model(name)):
                report.unknown(shown(self.spec_file), "implementation", name, known)
        if not (overrides.is_empty or (names and hosted)):
            report.add("", "--arg and --isolation are for an adapter. Name one.")
        catalog = self._catalog([key for key in self._keys() if key[1] in wanted], report)
        named = {name: each for name, each in catalog.built_in.items() if name in wanted}
        named |= self.models.among(self.models.in_scenarios if names is None else wanted)
        return self._hosting(replace(catalog, actors={**named, **catalog.actors}), hosted)

    def catalog_for(self, spec: TrialSpec, factory: Callable[..., Any] | None = None) -> Catalog:
        """Import what the trial runs in this process, as far as the project lists it."""
        local: frozenset[_Key] = frozenset(
            ("environment" if seat is spec.environment else "actor", seat.implementation)
            for seat in spec.participants
            if seat.endpoint == LOCAL
        )
        check_model_seats(spec, self._listing)
        if spec.sources:
            report = ProblemList()
            report_unusable(spec.sources, report)
            report.raise_any()
        if local not in self._catalogs:
            keys = [key for key in self._keys() if key in local]
            catalog = self._catalog(keys, ProblemList())
            models = self.models.among(name for kind, name in local if kind == "actor")
            self._catalogs[local] = replace(catalog, actors={**models, **catalog.actors})
        seat = spec.environment
        if not seat.adapter:
            return self._catalogs[local]
        target = seat.adapter if factory is None else seat.implementation
        recipe = Recipe(target, seat.args, seat.isolation, seat.reuse, factory, seat.record_state)
        return self._hosting(self._catalogs[local], {seat.implementation: recipe})

    def _hosting(self, catalog: Catalog, recipes: Mapping[str, Recipe]) -> Catalog:
        hosted = {name: self._adapters.implementation(name, each) for name, each in recipes.items()}
        return replace(catalog, environments={**catalog.environments, **hosted})

    def _keys(self) -> list[_Key]:
        return [(kind, name) for kind, listed in self._listing.items() for name in listed]

    def _import(self, keys: list[_Key], report: ProblemList) -> None:
        for kind, name in keys:
            if kind == "environment" and (recipe := self._listed_recipes.get(name)):
                self._imported[kind, name] = self._adapters.implementation(name, recipe)
            elif (kind, name) not in self._imported and (
                implementation := self._listing[kind][name].load(self.root, report)
            ):
                self._imported[kind, name] = implementation

    def _catalog(self, keys: list[_Key], report: ProblemList) -> Catalog:
        self._import(keys, report)
        report.raise_any()
        classes = {
            name: ClassSpaces(
                declared.observation.space,
                declared.action.space,
                declared.config.config_space if declared.config else UNTYPED_CONFIG,
            )
            for name, declared in self._adapters.declared.classes.items()
        }
        return Catalog(
            classes,
            environments={key[1]: self._imported[key] for key in keys if key[0] == "environment"},
            actors={key[1]: self._imported[key] for key in keys if key[0] == "actor"},
            built_in=self._adapters.built_in,
        )


def prepare_imports(spec_file: Path) -> None:
    """Make a project's modules importable. Only mistakes that prevent it raise `ProjectError`."""
    spec_file, ignored, report = locate(spec_file), ProblemList(), ProblemList()
    extend_path(spec_file.parent)
    listed = SpecFile(read_yaml_file(spec_file, ignored, read_limits()), ignored).listed_protos()
    extend_path(spec_file.parent, compile_protos(spec_file.parent, listed, report) or ())
    report.raise_any()
