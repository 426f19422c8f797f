"""Forks: a recorded trial as the start of another, with its parameters, seed and ticks."""

import base64
import json
from collections import deque
from collections.abc import Callable, Collection, Generator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from trialyard._base.endpoints import CLIENT, LOCAL
from trialyard._base.errors import UsageError
from trialyard._base.secrets.arguments import has_secrets
from trialyard._config.nodes import from_python
from trialyard._core.briefings import SeatBriefing
from trialyard._core.frozen_texts import SEEDS_ITSELF
from trialyard._core.outcomes import Failure
from trialyard._core.replay import Script
from trialyard._core.spec import ActorSpec, CoachSpec, ParticipantSpec, TrialSpec
from trialyard._core.ticks import Tick
from trialyard._core.warnings import WarningCode
from trialyard._hosted.libraries import is_adapter
from trialyard._project import Overrides, Placement, Project
from trialyard._project.overrides import placements_by_seat
from trialyard._project.scenarios.trial_params import RESPONSE_TIMEOUT
from trialyard._project.targets import Targets
from trialyard._run.comparison import TickFields, divergence
from trialyard._run.ignoring import IgnoredPaths
from trialyard._spaces.own_values import with_own_types
from trialyard._spaces.space import ANYTHING, Opaque
from trialyard._spaces.written import written_form
from trialyard._store.decoding import Types
from trialyard._store.history import History
from trialyard._store.reader import Store
from trialyard._store.results import TrialResult, coded_warnings, history_of
from trialyard._store.setups import masked_spec
from trialyard._store.trial_record import TrialRecord

SUPPLIED = "python:"
"""Starts the name of an implementation that was passed as a function."""


@dataclass(frozen=True, slots=True)
class Parent:
    """A recorded trial that is forked or replayed."""

    result: TrialResult
    history: History
    at: int | None
    """The first tick that the actors play. With None, the whole trial is replayed without them."""
    ignored: IgnoredPaths = field(default_factory=IgnoredPaths, compare=False)
    """The fields that are not compared with the record."""

    @classmethod
    def of(cls, result: TrialResult) -> "Parent":
        next(result.history(), None)  # raises if its ticks cannot be read
        history = _history(result)
        if not isinstance(result, TrialRecord):  # so that it forks just as its record would
            history = replace(history, spec=masked_spec(history.spec))
        return cls(result, history, None)

    @classmethod
    def find(cls, trial: str | TrialResult, store: Path) -> "Parent":
        """Look up a parent: a result, a record, or an id in `store` or the start of one."""
        if isinstance(trial, TrialResult):
            return cls.of(trial)
        if not isinstance(trial, str):
            raise UsageError(f"Name a trial by its id, its result or its record, not {trial!r}.")
        with Store(store) as opened:
            record = opened.trial(trial)

        def ticks() -> Generator[Tick, None, None]:
            with Store(store) as opened:
                yield from _history(opened.trial(record.id)).ticks()

        return cls(record, replace(_history(record), ticks=ticks), None)

    def forked_at(self, at: int) -> "Parent":
        if isinstance(at, bool) or not hasattr(at, "__index__"):
            raise UsageError(f"The tick to fork at is a whole number, not {at!r}.")
        if not 0 <= at <= self.result.ticks:  # there are more if the environment went on by itself
            latest = sum(tick.number + tick.stepped for tick in deque(self.ticks(), maxlen=1))
            if not 0 <= at <= latest:
                raise UsageError(
                    f"Trial {self.result.id} cannot be forked at tick {at}. "
                    f"Choose a tick from 0 to {latest}."
                )
        return replace(self, at=int(at))

    def seed(self, wanted: int | None) -> int:
        if wanted not in (None, self.result.seed):
            raise UsageError(
                f"A fork keeps its parent's seed, {self.result.seed}, so it cannot have the seed "
                f"{wanted}. Leave the seed out."
            )
        return self.result.seed

    def ticks(self) -> Generator[Tick, None, None]:
        yield from self.history.ticks()

    @property
    def environment(self) -> ParticipantSpec:
        return self.history.spec.environment

    @property
    def is_untyped(self) -> bool:
        """Whether its environment was a function, with no project."""
        return self.history.spec.actors[0].observation_type == ANYTHING.name

    @property
    def spoke_cogment(self) -> bool:
        """Whether the environment was on Cogment's protocol."""
        return any(
            each.code is WarningCode.SPEAKS_COGMENT and each.participant == self.environment.name
            for each in coded_warnings(self.result)
        )

    @property
    def crash(self) -> Failure | None:
        """The failure of the environment's own code, if that ended the trial."""
        error, name = self.result.error, self.environment.name
        return error if error and (error.participant, error.kind) == (name, "code") else None

    def resolve(self, project: Project, scenario: str | None, overrides: Overrides) -> TrialSpec:
        """The recorded parameters in today's project, with the overrides on top."""
        spec = self.history.spec
        if spec.logged_by is not None:
            raise UsageError(
                f"Trial {self.result.id} cannot be {'verified' if self.at is None else 'forked'}. "
                "It was logged to the datastore, and a log does not carry the seed."
            )
        if SEEDS_ITSELF.text in self.result.warnings:
            raise UsageError(
                f"Trial {self.result.id} cannot be {'verified' if self.at is None else 'forked'}. "
                f"{SEEDS_ITSELF.text} Trials that are played without --vector, or vector=, can be."
            )
        if scenario not in (None, spec.scenario):
            raise UsageError(
                f'A fork has the parameters of its parent, so it cannot be of "{scenario}". '
                "Leave the scenario out."
            )
        placed = placements_by_seat(overrides.actors, Targets.of_spec(spec))
        seats = {e.name: self._seat(project, e, placed.get(e.name)) for e in spec.actors}
        placed = placements_by_seat(overrides.coaches, Targets.of_spec(spec))
        for coach in () if self.at is None else spec.coaches:
            seats[coach.seat]["coach"] = self._seat(project, coach, placed.get(coach.seat))
        params = {
            "environment": self._seat(project, spec.environment, overrides.environment),
            "actors": list(seats.values()),
            "teams": spec.teams,
            "max_ticks": spec.max_ticks,
            "max_inactivity": spec.max_inactivity,
            "tick_interval": spec.tick_interval,
            "record_pictures": spec.record_pictures and self.at is not None,
            "public_picture": spec.public_picture,
            "properties": spec.properties,
            "trial_config": self._written("", spec.trial_config),
        }
        where = f"trial {self.result.id}"
        resolved = project.resolve_params(spec.scenario, from_python(params, where), overrides)
        config = with_own_types(resolved.environment.config, spec.environment.config)
        resolved = replace(resolved, environment=replace(resolved.environment, config=config))
        if spec.scenario in project.scenarios and self.at is not None:
            with suppress(UsageError):  # a fork plays even if today's scenario does not
                told = _still_told(project.resolve(spec.scenario), resolved)
                resolved = replace(resolved, briefing=replace(resolved.briefing, seats=told))
        if not spec.sources or self.at is None or spec.scenario not in project.scenarios:
            return resolved
        # A record holds no credentials, and is not trusted to name code, so the project does.
        today = {(each.kind, each.origin): each for each in project.resolve(spec.scenario).sources}
        sources = tuple(
            replace(each, address=found.address, root=found.root, where=found.where)
            for each in spec.sources
            if (found := today.get((each.kind, each.origin)))
        )
        return replace(resolved, sources=resolved.sources or sources)

    def script(self, spec: TrialSpec, costly: Collection[str]) -> Script | None:
        """What the rules replay in a trial with these parameters. None if there is nothing."""
        same_cast = _cast(spec) == _cast(self.history.spec)
        if self.at == 0 and not (same_cast and any(t.signals for t in islice(self.ticks(), 1))):
            return None
        if not same_cast:
            raise UsageError(
                "The recorded actions need the parent's cast, with its names and classes. "
                "Change only who plays each seat, or fork at tick 0."
            )
        if self.at and 0 < spec.max_ticks < min(self.at, self.result.ticks):
            raise UsageError(
                f"A limit of {spec.max_ticks} ticks would end the fork before tick {self.at}. "
                "The limit counts the replayed ticks too."
            )
        then, now = [
            TickFields(spec, types, self.ignored, as_cogment=self.spoke_cogment)
            for types in (self.history.types, Types())
        ]
        return Script(
            ticks=self.ticks,
            until=self.at,
            compare=partial(divergence, then, now),
            unasked=frozenset(
                who
                for who, actor in enumerate(spec.players)
                if actor.endpoint == CLIENT
                or actor.implementation in costly
                # On a paced tick it may have been silent, and would then be waited for in vain.
                or (isinstance(actor, CoachSpec) and self.history.spec.tick_interval)
            ),
            paced=bool(self.history.spec.tick_interval),
            raised=self.crash is not None,
        )

    def _seat(
        self, project: Project, seat: ParticipantSpec, placed: Placement | None
    ) -> dict[str, Any]:
        written: dict[str, Any] = {} if isinstance(seat, CoachSpec) else {"name": seat.name}
        if isinstance(seat, ActorSpec) and not isinstance(seat, CoachSpec):
            written |= {"actor_class": seat.actor_class, "optional": seat.optional}
            if self.at is None:  # nobody will sit there, so the project need not have its player
                return written | {"endpoint": CLIENT}
            written["default_action"] = self._written(seat.action_type, seat.default_action)
        if placed is None and seat.implementation.startswith(SUPPLIED):
            raise _function_needed(seat)
        # Whoever joins an open seat brings their own player, whatever name the seat has.
        here = self.at is None or (seat.endpoint != CLIENT and project.can_run(seat))
        written["endpoint"] = LOCAL if here else seat.endpoint
        written["implementation"] = seat.implementation
        is_same = placed is None or _is_same_code(seat, placed)
        if is_same or self.at is None:
            written["config"] = self._written(seat.config_type, seat.config)
        is_factory = placed is not None and placed.factory is not None
        if seat.adapter and (is_same or (is_factory and self.at is None)):
            written |= {"args": json.loads(seat.args or "{}"), "isolation": seat.isolation or None}
            written |= {"reuse": seat.reuse, "record_state": seat.record_state}
        # The usual limits are left unwritten, so that they follow a change of endpoint.
        if seat.response_timeout != (0 if seat.endpoint == CLIENT else RESPONSE_TIMEOUT):
            written["response_timeout"] = seat.response_timeout
        if seat.start_timeout is None:
            written["initial_connection_timeout"] = seat.connection_timeout
        return written

    def _written(self, type_name: str, data: bytes | None) -> Any:
        """A recorded value as a project would write it. A message keeps its exact bytes."""
        value = self.history.types.decode(type_name, data)
        if isinstance(value, Message) and has_secrets(fields := written_form(value)):
            return fields  # for the project to fill in
        is_message = isinstance(value, Message) and "content" not in value.DESCRIPTOR.fields_by_name
        if data is not None and (is_message or isinstance(value, Opaque)):
            return {"content": base64.b64encode(data).decode()}
        return value


def parent_of(
    trial: str | TrialResult | None, at: int | None, store: Callable[[], Path]
) -> Parent | None:
    """The parent that `parent=` and `at=` name. None if no fork was asked for."""
    if trial is not None:
        return Parent.find(trial, store()).forked_at(0 if at is None else at)
    if at is not None:
        raise UsageError("A tick to fork at needs a trial to fork: add --from ID, or parent=.")
    return None


def _history(result: TrialResult) -> History:
    history = history_of(result)
    assert history is not None
    return history


def _is_same_code(seat: ParticipantSpec, placed: Placement) -> bool:
    """Whether the placement names what played the seat. A class may be passed, or be in a name."""
    if placed.implementation in ("", seat.implementation):
        return True
    names = seat.adapter, placed.implementation
    was_passed = seat.implementation.startswith(SUPPLIED) and is_adapter(placed.implementation)
    is_class = bool(seat.adapter) and (placed.factory is not None or was_passed)
    return is_class and len({name.rpartition(":")[2] for name in names}) == 1


def _cast(spec: TrialSpec) -> list[object]:
    return [spec.environment.name, *((each.name, each.actor_class) for each in spec.actors)]


def _function_needed(seat: ParticipantSpec) -> UsageError:
    how = f'actors={{"{seat.name}": ...}}' if isinstance(seat, ActorSpec) else "environment="
    if isinstance(seat, CoachSpec):
        how = f'coaches={{"{seat.seat}": ...}}'
    kind = "class or factory" if seat.adapter else "function"
    return UsageError(
        f'"{seat.name}" was played by the {kind} {seat.implementation.removeprefix(SUPPLIED)}, '
        f"which no project lists. From Python, pass it again as {how}."
    )


def _still_told(scenario: TrialSpec, fork: TrialSpec) -> dict[str, SeatBriefing]:
    """The briefings of a fork's seats: its scenario's, as far as the game and classes are those."""
    told = dict(fork.briefing.seats)
    if scenario.environment.implementation == fork.environment.implementation:
        classes = {actor.name: actor.actor_class for actor in fork.actors}
        for actor in scenario.actors:
            own = scenario.briefing.of(actor.name)
            is_same = classes.get(actor.name) == actor.actor_class
            told[actor.name] = own if is_same else replace(own, controls=())
    return told
