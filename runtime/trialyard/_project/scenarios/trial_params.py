"""The parser of a scenario's merged parameters, which checks them and applies defaults."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from trialyard._base.endpoints import CLIENT, LOCAL
from trialyard._base.errors import UsageError, suggest
from trialyard._base.limits import Limits
from trialyard._config import scalars
from trialyard._config.nodes import Node, merge
from trialyard._config.problems import ProblemList
from trialyard._core.pace import TickInterval, checked_interval
from trialyard._core.spec import (
    ActorSpec,
    CoachSpec,
    DatalogSpec,
    ParticipantSpec,
    TrialSpec,
    cast_mistakes,
    coach_name,
)
from trialyard._hosted.libraries import ADAPTER_KEYS
from trialyard._hosted.llm.settings import is_model
from trialyard._project.datatypes import BROKEN, DataType, encode, encode_config
from trialyard._project.implementations import ListedImplementation, Listing, ParticipantKind
from trialyard._project.scenarios.briefings import BRIEFING_KEYS
from trialyard._project.scenarios.coaches import as_mapping
from trialyard._project.scenarios.model_seats import encode_model_config
from trialyard._project.scenarios.sources import read_sources
from trialyard._project.scenarios.teams import read_teams
from trialyard._project.spec_file import DeclaredClass, DeclaredTypes
from trialyard._wire.cogment_pb2 import DatalogSample

RESPONSE_TIMEOUT = 600.0
CONNECTION_TIMEOUT = 30.0

TRIAL_KEYS = (
    "environment",
    "actors",
    "teams",
    "max_ticks",
    "max_steps",
    "max_inactivity",
    "tick_interval",
    "sources",
    "record_pictures",
    "public_picture",
    *BRIEFING_KEYS,
    "properties",
    "trial_config",
    "datalog",
    "nb_buffered_ticks",
)
_SEAT_KEYS = (
    "name",
    "implementation",
    "endpoint",
    "config",
    "initial_connection_timeout",
    "response_timeout",
)
_ENVIRONMENT_KEYS = (*_SEAT_KEYS, *ADAPTER_KEYS)
_ACTOR_KEYS = (*_SEAT_KEYS, "actor_class", "optional", "default_action", *BRIEFING_KEYS, "coach")
_COACH_KEYS = tuple(key for key in _SEAT_KEYS if key != "name")
_DATALOG_KEYS = ("endpoint", "exclude_fields")
_UNKNOWN_CLASS = DeclaredClass(BROKEN, BROKEN, BROKEN)


@dataclass(frozen=True, slots=True)
class SpecReader:
    """A builder of `TrialSpec`s for one project, which reports every mistake that it finds."""

    declared: DeclaredTypes
    listing: Listing
    report: ProblemList
    root: Path
    supplied: Collection[tuple[ParticipantKind, str]] = ()
    """Implementations that need no listing: built in, or brought by the caller."""
    unfilled: ProblemList | None = None
    """Where to report actors that have no implementation, if a run may yet give them one."""
    has_cast: bool = True
    """False while an adapter has yet to say which seats it has."""

    def trial(self, scenario: str | None, node: Node, limits: Limits) -> TrialSpec:
        report = self.report
        params = report.section(node, "trial_params", TRIAL_KEYS)
        environment = report.section(params["environment"], "environment", _ENVIRONMENT_KEYS)
        items = report.items(params["actors"], "actors")
        seats = [report.section(item, "actors[]", _ACTOR_KEYS) for item in items]
        trial_config = None
        if params["trial_config"].given:
            kind = self.declared.trial_config
            trial_config, _ = encode_config(kind, params["trial_config"], "trial_config", report)
        actors = tuple(map(self._actor, seats))
        coached = [(a, seat) for a, seat in zip(actors, seats, strict=True) if seat["coach"].given]
        environment_name = report.get(environment, "name", scalars.name, "") or "env"
        names = [actor.name for actor in actors] if self.has_cast else None
        teams = read_teams(params["teams"], names, self.declared.classes, environment_name, report)
        spec = TrialSpec(
            environment=ParticipantSpec(
                name=environment_name,
                **self._participant("environment", environment, self.declared.environment_config),
            ),
            actors=actors,
            coaches=tuple(self._coach(actor, seat["coach"]) for actor, seat in coached),
            teams=teams,
            scenario=scenario,
            max_ticks=self._max_ticks(params),
            max_inactivity=report.get(params, "max_inactivity", scalars.seconds, 0.0),
            tick_interval=report.get(params, "tick_interval", _interval, None),
            sources=read_sources(params["sources"], actors, teams, self.root, report),
            record_pictures=report.get(params, "record_pictures", scalars.boolean, False),
            public_picture=report.get(params, "public_picture", scalars.boolean, False),
            wait_for_services=True,
            trial_config=trial_config,
            properties={
                key: report.read(value, f"properties.{key}", scalars.text, "")
                for key, value in report.entries(params["properties"], "properties").items()
            },
            datalog=self._datalog(params),
        )
        places = [*(seat.where for seat in seats), *(seat["coach"].where for _, seat in coached)]
        places.append(environment["endpoint"].where)
        for culprit, reason in cast_mistakes(spec, limits):
            where = places[culprit] if isinstance(culprit, int) else params[culprit].where
            report.add(where, reason)
        return spec

    def with_config(self, spec: TrialSpec, node: Node) -> TrialSpec:
        """The spec, with the config that these parameters give its environment."""
        params = self.report.section(node, "trial_params", TRIAL_KEYS)
        seat = self.report.section(params["environment"], "environment", _ENVIRONMENT_KEYS)
        read = self._participant("environment", seat, self.declared.environment_config)
        own = replace(spec.environment, config=read["config"], config_type=read["config_type"])
        return replace(spec, environment=own)

    def _max_ticks(self, params: Node) -> int:
        limits = [key for key in params.value if key in ("max_ticks", "max_steps")]
        limits = [key for key in limits if params[key].given]
        if len(limits) > 1 and params.inherited.isdisjoint(limits):
            message = 'write "max_ticks" or "max_steps", not both.'
            self.report.add(params[limits[-1]].where, message)
        if not limits:
            return 0
        count = self.report.get(params, limits[-1], scalars.count, 0)
        return count + 1 if count and limits[-1] == "max_steps" else count

    def _datalog(self, params: Node) -> DatalogSpec:
        datalog = self.report.section(params["datalog"], "datalog", _DATALOG_KEYS)
        excluded = self.report.names(datalog["exclude_fields"], "exclude_fields")
        known = DatalogSample.DESCRIPTOR.fields_by_name
        for name, node in excluded.items():
            if name.lower() not in known:
                self.report.unknown(node.where, "datalog field", name, known)
        return DatalogSpec(
            endpoint=self.report.get(datalog, "endpoint", scalars.endpoint, ""),
            exclude_fields=tuple(excluded),
            buffered_ticks=self.report.get(params, "nb_buffered_ticks", scalars.integer, 0),
        )

    def _actor(self, seat: Node) -> ActorSpec:
        report, classes = self.report, self.declared.classes
        class_name = report.get(seat, "actor_class", scalars.name, "")
        if class_name and class_name not in classes:
            report.unknown(seat["actor_class"].where, "actor class", class_name, classes)
        actor_class = classes.get(class_name, _UNKNOWN_CLASS)
        default_action = None
        if seat["default_action"].given:
            default_action = encode(
                actor_class.action, seat["default_action"], "default_action", report
            )
        known_class = class_name if class_name in classes else None
        return ActorSpec(
            name=report.get(seat, "name", scalars.name, ""),
            actor_class=class_name,
            observation_type=actor_class.observation.name,
            action_type=actor_class.action.name,
            observation_shape=actor_class.observation.shape,
            action_shape=actor_class.action.shape,
            optional=report.get(seat, "optional", scalars.boolean, False),
            default_action=default_action,
            **self._participant("actor", seat, actor_class.config, known_class),
        )

    def _coach(self, actor: ActorSpec, node: Node) -> CoachSpec:
        coach = self.report.section(as_mapping(node), "coach", _COACH_KEYS)
        declared = self.declared.classes.get(actor.actor_class)
        known_class = actor.actor_class if declared else None
        if not (coach["implementation"].given or coach["endpoint"].given):
            self.report.add(node.where, f'the coach of "{actor.name}" has no "implementation".')
            known_class = None  # or the first that is listed would be taken
        return CoachSpec(
            name=coach_name(actor.name),
            seat=actor.name,
            actor_class=actor.actor_class,
            observation_type=actor.observation_type,
            action_type=actor.action_type,
            observation_shape=actor.observation_shape,
            action_shape=actor.action_shape,
            **self._participant("actor", coach, (declared or _UNKNOWN_CLASS).config, known_class),
        )

    def _participant(
        self,
        kind: ParticipantKind,
        seat: Node,
        config_type: DataType | None,
        actor_class: str | None = None,
    ) -> dict[str, Any]:
        """Read the fields that actors and the environment share."""
        report = self.report
        # After a mistake in the endpoint, the seat is still taken to be remote.
        endpoint = report.get(seat, "endpoint", scalars.endpoints, None)
        endpoint = ("?" if seat["endpoint"].given else LOCAL) if endpoint is None else endpoint
        name = report.get(seat, "implementation", scalars.name, "")
        config = seat["config"]
        has_model = kind == "actor" and is_model(name)
        if (kind, name) in self.supplied or has_model:
            pass
        elif listed := self._listed(kind, name, seat, actor_class, local=endpoint == LOCAL):
            name, config_type = listed.name, listed.config_type or config_type
            has_model = listed.model is not None
            config = merge(listed.config, config) if config.given else listed.config
            if not seat["endpoint"].given:
                endpoint = listed.endpoint
            elif endpoint == LOCAL and listed.endpoint and not listed.target:
                report.add(seat["endpoint"].where, f'"{name}" has no "run", so needs an endpoint.')
        elif endpoint == LOCAL:
            config_type = BROKEN
        if has_model:
            encoded, type_name = encode_model_config(config_type, config, report)
        else:
            encoded, type_name = encode_config(config_type, config, "config", report)

        is_client = endpoint == CLIENT
        response = report.get(
            seat, "response_timeout", scalars.seconds, 0 if is_client else RESPONSE_TIMEOUT
        )
        connection = report.get(seat, "initial_connection_timeout", scalars.seconds, None)
        usual_connection = 0 if is_client else CONNECTION_TIMEOUT
        return {
            "implementation": name,
            "endpoint": endpoint,
            "config": encoded,
            "config_type": type_name,
            "response_timeout": response,
            "connection_timeout": usual_connection if connection is None else connection,
            "start_timeout": response if connection is None else None,
        }

    def _listed(
        self, kind: ParticipantKind, name: str, seat: Node, actor_class: str | None, *, local: bool
    ) -> ListedImplementation | None:
        known, where = self.listing[kind], seat["implementation"].where
        if name in known:
            listed = known[name]
            if actor_class and listed.classes and actor_class not in listed.classes:
                plays = ", ".join(listed.classes)
                self.report.add(where, f'"{name}" plays the class {plays}, not "{actor_class}".')
                return replace(listed, config_type=BROKEN)
            return listed
        if not local:
            return None
        advice = f'List one under "implementations.{kind}s", or give an "endpoint".'
        hint = suggest(name, known) if known else advice
        if name:
            self.report.add(where, f"unknown {kind} implementation {scalars.quoted(name)}. {hint}")
            return None
        for listed in known.values():
            if kind == "environment" or actor_class in listed.classes:
                return listed
        if kind == "environment" or actor_class:
            report = self.report if kind != "actor" or self.unfilled is None else self.unfilled
            report.add(where, f'this {kind} has no "implementation". {hint}')
        return None


def _interval(node: Node) -> TickInterval:
    try:
        return checked_interval(node.value)
    except UsageError:
        raise scalars.expected('seconds or "manual"', node) from None
