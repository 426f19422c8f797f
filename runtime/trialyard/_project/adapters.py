"""Adapters in a project: which one a scenario uses, and the seats that it brings."""

import json
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from trialyard._base.endpoints import CLIENT
from trialyard._base.errors import UsageError
from trialyard._base.settings import Settings
from trialyard._config import scalars
from trialyard._config.nodes import Node, from_python, merge
from trialyard._config.problems import ProblemList
from trialyard._core.spec import ActorSpec, TrialSpec, seat_of
from trialyard._hosted.adapter import Adapter
from trialyard._hosted.games import ONLY_SEAT, Outline, Recipe
from trialyard._hosted.libraries import ADAPTER_KEYS, PROCESS, is_adapter, is_remote
from trialyard._hosted.pool import InstancePool
from trialyard._project.builtin_actors import ABSENT_HUMAN, HUMAN
from trialyard._project.datatypes import PLAIN
from trialyard._project.implementations import ListedImplementation, Listing, listed_for
from trialyard._project.imports import extend_path, import_object
from trialyard._project.scenarios.coaches import with_coach
from trialyard._project.scenarios.layers import actor_name
from trialyard._project.spec_file import DeclaredClass, DeclaredTypes
from trialyard._project.targets import HOSTED
from trialyard._sessions.catalog import Implementation
from trialyard._sessions.random_actor import play_at_random
from trialyard._spaces.json_form import to_json
from trialyard._spaces.space import UNTYPED_CONFIG
from trialyard._spaces.written import read_plain

HOSTED_CLASS = DeclaredClass(PLAIN, PLAIN, None)
RANDOM = "random"
BUILT_IN_RANDOM = "builtin:random"
"""Its name in a project that has a `random` of its own."""


class Adapters:
    """A project's adapters, with their instance pools and the built-in actors for their seats."""

    def __init__(
        self, root: Path, listing: Listing, declared: DeclaredTypes, settings: Settings
    ) -> None:
        self._settings = settings
        self._root = root
        self._listing = listing
        self.declared = replace(
            declared, classes={HOSTED: HOSTED_CLASS, **declared.classes}, environment_config=PLAIN
        )
        """The project's types, as a scenario with an adapter sees them."""
        self.built_in = {
            name: Implementation(name=name, run=play_at_random)
            for name in (RANDOM, BUILT_IN_RANDOM)
            if name not in listing["actor"]
        }
        if HUMAN not in listing["actor"]:
            self.built_in[HUMAN] = ABSENT_HUMAN
        self._adapters: dict[Recipe, Adapter] = {}
        self._pools: dict[Recipe, InstancePool] = {}

    def recipe(
        self, seat: Node, report: ProblemList, factory: Callable[..., Any] | None = None
    ) -> Recipe | None:
        """Return the recipe of this environment's adapter, if any. Nothing is imported."""
        known = self._listing["environment"]
        name = ProblemList().get(seat, "implementation", scalars.name, "")
        listed = known.get(name or ("" if seat["endpoint"].value else next(iter(known), "")))
        target = listed.target if listed else name
        if factory is None and not is_adapter(target):
            _refuse_adapter_keys(seat, report)
            return None
        written = merge(listed.entry, seat) if listed else seat
        args = Node(report.entries(written["args"], "args"), written["args"].where)
        keywords = read_plain(args, "args", report)
        try:
            by_name = dict(sorted(keywords.items()))  # the mappings in them keep their order
            text = json.dumps(by_name, default=to_json) if keywords else ""
        except AttributeError:
            report.add(args.where, '"args" are recorded, so they must be plain data.')
            text = ""
        isolation = report.get(written, "isolation", _isolation, "")
        reuse = report.get(written, "reuse", scalars.boolean, True)
        record_state = report.get(written, "record_state", scalars.boolean, False)
        recipe = Recipe(target, text, isolation, reuse, factory, record_state)
        if is_remote(recipe) and (recipe.args or recipe.isolation):
            report.add(seat.where, 'a server builds its own instances: no "args" or "isolation".')
        return recipe

    def listed_recipes(self, report: ProblemList) -> dict[str, Recipe]:
        recipes = {}
        for name, listed in self._listing["environment"].items():
            if not is_adapter(listed.target):
                _refuse_adapter_keys(listed.entry, report)
            elif recipe := self.recipe(from_python({"implementation": name}, listed.where), report):
                recipes[name] = recipe
        return recipes

    def implementation(self, name: str, recipe: Recipe) -> Implementation:
        adapter, listed = self._adapter(recipe), self._listing["environment"].get(name)
        return Implementation(
            name=name,
            run=adapter,
            config_space=UNTYPED_CONFIG,
            config=listed.encoded_config if listed else None,
            close=adapter.pool.close,
        )

    def outline(self, recipe: Recipe) -> Outline:
        """Describe an adapter, by building an instance the first time. Raises `UsageError`."""
        adapter = self._adapter(recipe)
        library, _, name = recipe.target.partition(":")
        if library.lower() == "openenv" and not (adapter.is_built or is_remote(recipe)):
            if ":" not in name:
                raise UsageError(
                    f'"{recipe.target}" is not openenv:MODULE:CLASS or openenv:http://HOST:PORT.'
                )
            if not recipe.isolation:
                import_object(self._root, name)  # it explains a failure best
        return adapter.outline()

    def _adapter(self, recipe: Recipe) -> Adapter:
        if recipe not in self._adapters:
            root = None
            if {":", "."} & set(recipe.target.partition(":")[2]) and not is_remote(recipe):
                extend_path(root := self._root)  # it names a module, which may be the user's
            key = replace(recipe, args="", reuse=True, record_state=False)
            pool = self._pools.get(key) or InstancePool(self._settings)
            self._adapters[recipe] = Adapter(
                replace(recipe, root=root), self._pools.setdefault(key, pool)
            )
        return self._adapters[recipe]

    def with_defaults(self, params: Node, report: ProblemList) -> Node:
        """Give each seat a class and an implementation, unless it has them."""
        actors = [
            self._completed(seat, report) for seat in report.items(params["actors"], "actors")
        ]
        defaults = {}
        if "env" in map(actor_name, actors):
            defaults["environment"] = {"name": "environment"}
        params = merge(from_python(defaults, params.where), params)
        return merge(params, Node({"actors": Node(actors, params["actors"].where)}, params.where))

    def _completed(self, seat: Node, report: ProblemList) -> Node:
        if not isinstance(seat.value, dict):
            return seat
        name = ProblemList().get(seat, "implementation", scalars.name, "")
        listed = self._listing["actor"].get(name)
        seat = with_coach(seat, self._completed_coach)
        coach = listed_for(self._listing, "actor", seat["coach"]) if seat["coach"].given else None
        fitting = self._plain_classes(listed if listed and listed.classes else coach)
        changes = {}
        is_open = ProblemList().get(seat, "endpoint", scalars.endpoints, "") == CLIENT
        if (name == RANDOM and self._is_for_messages(listed)) or not (name or is_open):
            changes["implementation"] = next(iter(self.built_in))
        written = seat["actor_class"] if seat["actor_class"].given else seat["actorClass"]
        if not written.given:
            changes["actor_class"] = fitting[0] if fitting else HOSTED
        elif (chosen := str(written.value)) in self.declared.classes and not self._is_plain(chosen):
            report.add(written.where, f"an adapter's seats need the space {PLAIN.name}. Omit this.")
        return merge(seat, from_python(changes, seat.where))

    def can_seat(self, name: str) -> bool:
        """Whether this listed actor implementation can take an adapter's seat."""
        return not self._is_for_messages(self._listing["actor"][name])

    def _completed_coach(self, coach: Node) -> Node:
        name = ProblemList().get(coach, "implementation", scalars.name, "")
        if name != RANDOM or not self._is_for_messages(self._listing["actor"].get(name)):
            return coach
        return merge(coach, from_python({"implementation": next(iter(self.built_in))}, coach.where))

    def _is_for_messages(self, listed: ListedImplementation | None) -> bool:
        classes = (listed and listed.classes) or self.declared.classes.keys() - {HOSTED}
        return bool(classes) and not any(map(self._is_plain, classes))

    def _plain_classes(self, listed: ListedImplementation | None) -> list[str]:
        """Return the classes in which this implementation can take an adapter's seat."""
        return list(filter(self._is_plain, (listed and listed.classes) or [HOSTED]))

    def _is_plain(self, actor_class: str) -> bool:
        declared = self.declared.classes[actor_class]
        return declared.observation == declared.action == PLAIN


def with_seats(params: Node, agents: Collection[str] | None, report: ProblemList) -> Node:
    """Give each agent a seat, amended by the listed actor of its name. None keeps those listed."""
    listed = report.items(params["actors"], "actors")
    if agents is None:
        agents = list(map(actor_name, listed)) or [ONLY_SEAT]
    seats = {name: from_python({"name": name}, params.where) for name in agents}
    others = []
    for actor in listed:
        if (name := actor_name(actor)) not in seats:
            report.unknown(actor.where, "agent", name, agents)
        elif any(seats[name] is each for each in listed):
            others.append(actor)  # for the check of the cast to report
        else:
            seats[name] = actor
    actors = Node([*seats.values(), *others], params["actors"].where)
    return merge(params, Node({"actors": actors}, params.where))


def as_hosted(spec: TrialSpec, recipe: Recipe, outline: Outline) -> TrialSpec:
    """Add the adapter and each seat's shapes to a spec, so that a record alone has them."""
    if recipe.record_state and outline.library == "gymnasium":
        raise UsageError("A Gymnasium environment has no state() to record. Remove record_state.")
    if recipe.record_state and outline.library == "textarena":
        raise UsageError("A TextArena game has no state() to record. Remove record_state.")
    shapes = outline.seats or {}
    library = "" if recipe.factory is None else f"{outline.library}:"

    def with_shapes(player: ActorSpec) -> ActorSpec:
        observation, action = shapes.get(seat_of(player), ({}, {}))
        return replace(player, observation_shape=_text(observation), action_shape=_text(action))

    return replace(
        spec.with_players(with_shapes),
        environment=replace(
            spec.environment,
            adapter=library + recipe.target,
            args=recipe.args,
            isolation=recipe.isolation,
            reuse=recipe.reuse,
            record_state=recipe.record_state,
        ),
    )


def _text(shape: object) -> str:
    return json.dumps(shape, separators=(",", ":")) if shape else ""


def _isolation(node: Node) -> str:
    word = scalars.name(node).lower()
    if word not in (PROCESS, "thread"):
        raise scalars.expected(f'"{PROCESS}" or "thread"', node)
    return PROCESS if word == PROCESS else ""


def _refuse_adapter_keys(entry: Node, report: ProblemList) -> None:
    for key in ADAPTER_KEYS:
        if entry[key].given:
            advice = "Remove it" if key in ("reuse", "record_state") else 'Use "config" here'
            message = f'"{key}" is for adapters, such as gymnasium:CartPole-v1. {advice}.'
            report.add(entry[key].where, message)
