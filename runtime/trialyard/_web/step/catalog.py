"""The scenarios that a server exposes, and the parsing of a reset's arguments into a plan.

A caller picks a scenario, seats and config values. It can never name code or an endpoint.
"""

import json
import logging
import re
import uuid
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

from trialyard._base.endpoints import CLIENT, LOCAL
from trialyard._base.errors import Problem, ProjectError, UsageError
from trialyard._base.secrets.logins import without_logins
from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._core.seeds import checked_seed
from trialyard._core.spec import ActorSpec, TrialSpec
from trialyard._engine.external_seats import seat_named
from trialyard._engine.plan import Plan, adapter_of, declared_fields
from trialyard._engine.trial_registry import LONGEST_ID
from trialyard._hosted.games import Description
from trialyard._hosted.libraries import traits_of
from trialyard._project import Project
from trialyard._project.builtin_actors import HUMAN
from trialyard._project.scenarios.layers import DEFAULT, Scenario
from trialyard._project.targets import Targets
from trialyard._run.environments import EnvironmentKind, classified
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner
from trialyard._run.runner import Runner
from trialyard._web.refusals import Refusal, invalid, invalid_field

log = logging.getLogger("trialyard")

TASK_KEYS = ("task", "task_id")
_RESET_KEYS = ("seed", "episode_id", "seat", "seats", "max_ticks")
_PLAN_CACHE_SIZE = 64
_KEYS_LOGGED = 100


@dataclass(frozen=True, slots=True)
class ResetRequest:
    """The validated arguments of a reset."""

    plan: Plan
    seats: list[str]
    keyed: bool
    """Whether it gave `seats`, so that actions and replies are keyed by name."""
    seed: int | None
    episode_id: str
    ignored: list[str]
    """The keys that neither the server nor the environment takes."""
    passes_task: bool
    """Whether a task goes on to the environment, which may reject it."""


class ScenarioCatalog:
    """The scenarios that callers may start, with a cache of their plans."""

    def __init__(
        self,
        planner: Planner,
        options: TrialOptions,
        seat: str | None = None,
        *,
        joinable: bool = False,
        may_be_empty: bool = False,
    ) -> None:
        """`joinable` says that client actors can connect to this server. Raises `UsageError`.

        `may_be_empty` is for a server that has trials to show, even if it can start none.
        """
        self._planner = planner
        self.joinable = joinable
        self._logged: set[str] = set()
        self._plan = lru_cache(_PLAN_CACHE_SIZE)(self._make_plan)
        self.why_empty = ""
        """Why there is no scenario to start, if there is none."""
        if may_be_empty and options == TrialOptions() and not seat:
            planner.allow_no_project()
            self.why_empty = _why_empty(planner.project)
        if self.why_empty:
            self._options, self.scenario = options, ""
            self.scenarios: Mapping[str, Scenario] = {}
            self.description = Description("trialyard", self.why_empty, {}, [])
            return
        listed = planner.project_for(options).scenarios
        if options.scenario is None and DEFAULT not in listed and not _brings_cast(options):
            options = replace(options, scenario=next(iter(listed), None))
        self._options = options
        self._default_plan = planner.plan(options)
        self._seat = _only_seat(self.plan.spec, seat) if seat else self.plan.spec.actors[0]
        self.scenarios = listed if self.plan.spec.scenario in listed else {}
        self.scenario = without_logins(self.plan.spec.scenario or DEFAULT)
        """The id that callers are shown. An adapter's is its target, which may hold a login."""
        self.description = self._describe()
        hosted = self.plan.spec.environment
        if hosted.reuse and hosted.endpoint != LOCAL and traits_of(hosted.adapter).keeps_state:
            log.warning(
                "The environment runs on a service, so callers share its instances and whatever "
                "those remember. Set environment.reuse=false, or host the class here."
            )

    def refuse_if_empty(self) -> None:
        if self.why_empty:
            raise Refusal(404, "no_scenario", self.why_empty)

    @property
    def plan(self) -> Plan:
        """The default scenario's plan. Raises `Refusal` if there is no scenario."""
        self.refuse_if_empty()
        return self._default_plan

    @property
    def seat(self) -> ActorSpec:
        """The seat that callers hold by default. Raises `Refusal` likewise."""
        self.refuse_if_empty()
        return self._seat

    def parse_reset(self, data: Mapping[str, Any]) -> ResetRequest:
        """Validate a reset's arguments. A null counts as absent. Raises `Refusal`."""
        given = {key: value for key, value in data.items() if value is not None}
        config = {key: value for key, value in given.items() if key not in _RESET_KEYS}
        scenario = self._scenario(config)
        plan = self._plan(scenario, None, "")
        taken = _config_fields(plan, config)
        ignored = [key for key in config if key not in taken]
        config = {key: value for key, value in config.items() if key in taken}
        episode_id = _episode_id(given)
        if "episode_id" in given and traits_of(plan.spec.environment.adapter).has_episode_id:
            config["episode_id"] = episode_id
        max_ticks = _read(given, "max_ticks", scalars.count)
        if config or max_ticks is not None:
            plan = self.plan_of(scenario, max_ticks, config)
        seats = self._seats(plan, given)
        for actor in () if self.joinable else plan.spec.actors:
            if actor.endpoint == CLIENT and actor.name not in seats and not actor.optional:
                message = f'The seat "{actor.name}" is open, and nobody can join this server.'
                advice = 'Hold it too, with "seats", or start the server with --actor NAME=IMPL.'
                raise invalid_field("seats", f"{message} {advice}")
        self._log_once(ignored)
        seed = _read(given, "seed", lambda node: checked_seed(scalars.integer(node)))
        passes_task = any(key in config for key in TASK_KEYS)
        return ResetRequest(plan, seats, "seats" in given, seed, episode_id, ignored, passes_task)

    def seat_in(self, task: str | None, seat: str | None) -> tuple[Plan, ActorSpec]:
        """Return the plan and the seat that a reset would get. Raises `Refusal`."""
        plan = self._plan(self._scenario({"task": task} if task else {}), None, "")
        return plan, seat_named(plan.spec, *self._seats(plan, {"seat": seat} if seat else {}))

    def listed(self) -> dict[str, dict[str, Any]]:
        """Return the scenarios that can be started, by id. An adapter counts as one."""
        if self.scenarios or self.why_empty:
            return {key: asdict(each) for key, each in self.scenarios.items()}
        key, about = self.scenario, self.description
        return {key: {"id": key, "name": about.name, "description": about.description, "tags": []}}

    def _scenario(self, config: dict[str, Any]) -> str | None:
        """Return the scenario to play. A task that names one is removed from `config`."""
        named = None
        takes_any_key = traits_of(self.plan.spec.environment.adapter).takes_any_reset_key
        for key in TASK_KEYS:
            if key not in config:
                continue
            task = config[key]
            if isinstance(task, str) and task in self.scenarios and named in (None, task):
                named = config.pop(key)
            elif named or takes_any_key or set(self.scenarios) <= {DEFAULT}:
                continue
            elif key not in declared_fields(self.plan):
                message = f"There is no task {scalars.quoted(str(task))}."
                known = list(self.scenarios)
                advice = f"The scenarios are: {', '.join(known)}."
                raise Refusal(404, "unknown_task", f"{message} {advice}", scenarios=known)
        return named or self._options.scenario

    def plan_of(
        self,
        scenario: str | None,
        max_ticks: int | None = None,
        config: Any = None,
        coaches: Mapping[str, str] | None = None,
    ) -> Plan:
        """Return a scenario's plan, with these fields of the environment's config.

        Raises `Refusal` if they do not fit. `coaches` must be from `coaches_for`.
        """
        if scenario == self.scenario:
            scenario = self._options.scenario
        try:
            written = json.dumps(config) if config else ""
            return self._plan(scenario, max_ticks, written, *(coaches or {}).items())
        except ProjectError as error:
            problems = [Problem(_config_key(each, config), each.message) for each in error.problems]
            raise invalid(problems, config) from None

    def coaches_for(self, seat: ActorSpec) -> list[str]:
        """Return what a caller may choose as a seat's coach: a person, or the project's code."""
        listed = self._planner.project_for(self._options).actors_for(seat)
        return list(dict.fromkeys([HUMAN, *listed]))

    def _make_plan(
        self, scenario: str | None, max_ticks: int | None, config: str, *coaches: tuple[str, str]
    ) -> Plan:
        options = replace(self._options, scenario=scenario)
        if scenario not in (self._options.scenario, self.plan.spec.scenario):
            try:
                self._planner.plan(options)
            except ProjectError:  # the server's changes were written for another scenario
                options = TrialOptions(scenario=scenario)
        if coaches:
            options = options.changed(coaches=dict(coaches))
        if max_ticks is not None:
            options = replace(options, max_ticks=max_ticks)
        if config:
            setting = "environment.config", json.loads(config)
            options = replace(options, settings=(*options.settings, setting))
        return self._planner.plan(options)

    def _seats(self, plan: Plan, given: Mapping[str, Any]) -> list[str]:
        cast = [actor.name for actor in plan.spec.actors]
        key = "seats" if "seats" in given else "seat"
        default = self.seat.name if self.seat.name in cast else cast[0]
        seats = given["seats"] if key == "seats" else [given.get("seat", default)]
        if "seats" in given and "seat" in given:
            raise invalid_field("seats", 'Give "seat" or "seats", not both.')
        if not (isinstance(seats, list) and seats and all(type(each) is str for each in seats)):
            form = "a list of names" if key == "seats" else "a name"
            raise invalid_field(key, f'"{key}" must be {form}, from: {", ".join(cast)}.', given)
        if key == "seats":
            targets = Targets.of_spec(plan.spec)
            seats = [seat for each in seats for seat in targets.seats(each) or [each]]
        for name in seats:
            if name not in cast:
                advice = f"The seats are: {', '.join(cast)}."
                raise invalid_field(
                    key, f"There is no seat {scalars.quoted(name)}. {advice}", given
                )
        return list(dict.fromkeys(seats))

    def _log_once(self, ignored: list[str]) -> None:
        for key in ignored:
            if key not in self._logged and len(self._logged) < _KEYS_LOGGED:
                self._logged.add(key)
                log.warning("A reset gave %s, which nothing takes.", scalars.quoted(key))

    def _describe(self) -> Description:
        if adapter := adapter_of(self.plan):
            return adapter.describe()
        spec, project = self.plan.spec, self._planner.project_for(self._options)
        name = spec.environment.implementation or project.root.name
        cast = ", ".join(actor.name for actor in spec.actors)
        text = spec.briefing.description or f"The environment {name}, played by {cast}."
        return Description(name, text, {}, [])


def web_catalog(runner: Runner, options: TrialOptions, seat: str | None) -> ScenarioCatalog:
    """Return the catalog of `trialyard web`, which needs no scenario to show a named store."""
    store = runner.store if runner.named_store else None
    catalog = ScenarioCatalog(runner.planner, options, seat, may_be_empty=store is not None)
    if store and catalog.why_empty and not store.exists():
        raise UsageError(f"There is no store at {store} to show, and no scenario to start.")
    return catalog


def _why_empty(project: Project) -> str:
    if project.is_empty:
        return (
            "This server has no scenario to start, since it runs outside any project. To start "
            "trials, run it in a project's folder, or with --project DIR."
        )
    if not project.scenarios:
        return (
            f"This server has no scenario to start, since the project's {project.spec_file.name} "
            'has no "trial_params" and no "scenarios". To start trials, add one of those.'
        )
    return ""


def _only_seat(spec: TrialSpec, target: str) -> ActorSpec:
    """Return the seat that `--seat` names, perhaps by its team or its class."""
    seats = Targets.of_spec(spec).seats(target) or (target,)
    if seats[1:]:
        raise UsageError(
            f'--seat is the one seat that callers hold, and "{target}" has several. Choose from: '
            f'{", ".join(seats)}. A caller holds them all by resetting with "seats": ["{target}"].'
        )
    return seat_named(spec, seats[0])


def _brings_cast(options: TrialOptions) -> bool:
    return classified(options)[0] is EnvironmentKind.HOSTED


def _config_fields(plan: Plan, config: Mapping[str, Any]) -> Collection[str]:
    """Return the keys that the config takes. A hosted environment gets all, and filters them."""
    return config if plan.spec.environment.adapter or not config else declared_fields(plan)


def _config_key(problem: Problem, config: Mapping[str, Any] | None) -> str:
    """Return the key of the caller's config that holds the value at fault, or else ""."""
    found = re.match(r"config\.([^.\[]+)", problem.label)
    return found[1] if found and config and found[1] in config else ""


def _episode_id(given: Mapping[str, Any]) -> str:
    chosen = given.get("episode_id", "")
    if not (isinstance(chosen, str) and len(chosen) <= LONGEST_ID and chosen.isprintable()):
        message = f'"episode_id" must be text of up to {LONGEST_ID} printable characters.'
        raise invalid_field("episode_id", message, given)
    return chosen or str(uuid.uuid4())


def _read(given: Mapping[str, Any], key: str, reader: Any) -> int | None:
    try:
        return int(reader(Node(given[key], key))) if key in given else None
    except UsageError as error:
        message = f'"{key}" {error}' if isinstance(error, scalars.Misfit) else str(error)
        raise invalid_field(key, message, given) from None
