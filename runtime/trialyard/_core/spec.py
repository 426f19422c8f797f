"""Specs: the parameters of one trial, with every default applied and every config serialized.

Times are in seconds. For times and counts alike, 0 means no limit. Records store these fields by
name, so they cannot be renamed.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from trialyard._base.endpoints import CLIENT, LOCAL
from trialyard._base.limits import Limits
from trialyard._core.briefings import Briefing
from trialyard._core.pace import TickInterval


@dataclass(frozen=True, slots=True, kw_only=True)
class ParticipantSpec:
    """The parameters of an environment, which are also those that every actor has."""

    name: str
    implementation: str = ""
    endpoint: str = LOCAL
    config: bytes | None = None
    config_type: str = ""
    """The full name of the config's type, if it is known."""
    connection_timeout: float = 0
    """From the first attempt to reach the participant until its code calls `start()`."""
    start_timeout: float | None = None
    """If set, replaces what is left of `connection_timeout` once the participant is reached."""
    response_timeout: float = 0
    adapter: str = ""
    """What a hosted environment is made from, as in `gymnasium:CartPole-v1`."""
    args: str = ""
    """The keywords of the adapter's constructor, as JSON."""
    isolation: str = ""
    reuse: bool = True
    """False if a hosted environment is to be built for this trial alone."""
    record_state: bool = False
    """Whether a hosted PettingZoo environment gives its `state()` on every tick."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ActorSpec(ParticipantSpec):
    """The parameters of one actor."""

    actor_class: str
    observation_type: str = ""
    action_type: str = ""
    observation_shape: str = ""
    action_shape: str = ""
    """A JSON Schema, as text, for a seat whose values are plain. Empty if unknown."""
    optional: bool = False
    default_action: bytes | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class CoachSpec(ActorSpec):
    """The parameters of one coach. Its class, types and shapes are those of its seat."""

    seat: str
    """The name of the actor that it coaches."""


_COACH_SUFFIX = ".coach"


def coach_name(seat: str) -> str:
    return seat + _COACH_SUFFIX


def seat_coached(name: str) -> str | None:
    """Undo `coach_name`. None if this is no such name."""
    return name.removesuffix(_COACH_SUFFIX) if name.endswith(_COACH_SUFFIX) else None


def role_of(participant: ParticipantSpec) -> str:
    if isinstance(participant, CoachSpec):
        return "coach"
    return "actor" if isinstance(participant, ActorSpec) else "environment"


def seat_of(player: ActorSpec) -> str:
    """Return the name of the seat that an actor plays, or that a coach watches."""
    return player.seat if isinstance(player, CoachSpec) else player.name


@dataclass(frozen=True, slots=True, kw_only=True)
class DatalogSpec:
    """The Cogment datalog service that a trial's ticks are sent to, if any."""

    endpoint: str = ""
    exclude_fields: tuple[str, ...] = ()
    buffered_ticks: int = 0


SourceKind = Literal["rss", "file", "run"]


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceSpec:
    """The parameters of one source of signals: a feed, an event file or a function."""

    name: str
    kind: SourceKind
    origin: str
    """Its URL, file or function, without credentials."""
    every: float = 0
    every_ticks: int = 0
    """With neither this nor `every`, the source has the default interval of its kind."""
    start: int = 0
    to: tuple[str, ...] = ()

    # What the project adds in order to run it. None of it is recorded.
    address: str = field(default="", compare=False, repr=False)
    root: str = field(default="", compare=False, repr=False)
    where: str = field(default="", compare=False, repr=False)


Teams = Mapping[str, tuple[str, ...]]
"""The members of each team. No actor is in two."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialSpec:
    """The parameters of one trial."""

    environment: ParticipantSpec
    actors: tuple[ActorSpec, ...]
    scenario: str | None = None
    max_ticks: int = 0
    """The most action sets. Cogment's `max_steps: N` is N + 1 of them."""
    max_inactivity: float = 0
    tick_interval: TickInterval = None
    sources: tuple[SourceSpec, ...] = ()
    record_pictures: bool = False
    public_picture: bool = False
    """Whether a seat with no picture of its own is shown that of the whole world."""
    briefing: Briefing = field(default=Briefing(), compare=False, repr=False)
    """It is not recorded."""
    wait_for_services: bool = False
    """Keep trying an unreachable service until its `connection_timeout`. Cogment gives up."""
    trial_config: bytes | None = None
    properties: Mapping[str, str] = field(default_factory=dict)
    datalog: DatalogSpec = DatalogSpec()
    teams: Teams = field(default_factory=dict)
    coaches: tuple[CoachSpec, ...] = ()
    logged_by: str | None = None
    """Set, to a user id, if the trial was played elsewhere and logged to the datastore."""

    @property
    def players(self) -> tuple[ActorSpec, ...]:
        """All that have an actor's session, by their index: the actors, then the coaches."""
        return self.actors + self.coaches

    @property
    def participants(self) -> tuple[ParticipantSpec, ...]:
        """The players by their index, then the environment, whose index is -1."""
        return (*self.actors, *self.coaches, self.environment)

    @property
    def team_of(self) -> dict[str, str]:
        """The team of each actor that is in one."""
        return team_by_member(self.teams)

    @property
    def coach_of(self) -> dict[int, int]:
        """For the index of each actor that has a coach, the index of that coach."""
        seats = {actor.name: who for who, actor in enumerate(self.actors)}
        return {seats[each.seat]: who for who, each in enumerate(self.coaches, len(self.actors))}

    def with_players(self, change: Callable[[Any], Any]) -> "TrialSpec":
        """Return a copy in which each actor and coach is what `change` makes of it."""
        actors, coaches = tuple(map(change, self.actors)), tuple(map(change, self.coaches))
        return replace(self, actors=actors, coaches=coaches)

    def team_returns(self, returns: Mapping[str, float]) -> dict[str, float]:
        """Add up the returns of each team's members."""
        return {team: sum(returns[name] for name in names) for team, names in self.teams.items()}


def team_by_member(teams: Mapping[str, Iterable[str]]) -> dict[str, str]:
    return {member: team for team, members in teams.items() for member in members}


def teams_by_actor(actors: Iterable[str], teams: Teams) -> tuple[str, ...]:
    """Return the teams as a `Cast` has them."""
    team_of = team_by_member(teams)
    return tuple(team_of.get(name, "") for name in actors) if teams else ()


def is_wildcard(name: str) -> bool:
    return name == "*" or name.endswith(".*")


Culprit = int | Literal["actors", "datalog"]
"""Where a mistake is: the index of a participant, or else a key of the parameters."""


def cast_mistakes(spec: TrialSpec, limits: Limits) -> Iterator[tuple[Culprit, str]]:
    """Yield each reason why this cast cannot play, with where the mistake is."""
    if not spec.actors:
        yield "actors", 'a trial needs at least one actor. Add one under "actors".'
    if len(spec.actors) > limits.actors.value:
        count = len(spec.actors)
        yield "actors", f"{count:,} actors are over the limit of {limits.actors} for a trial."
    if spec.environment.endpoint == CLIENT:
        yield -1, "the environment cannot be a client. Give it a grpc://HOST:PORT endpoint."
    if spec.datalog.endpoint == CLIENT:
        yield "datalog", "the datalog cannot be a client. Give it a grpc://HOST:PORT endpoint."
    seen = set()
    for index, actor in enumerate(spec.actors):
        if not actor.name:
            yield index, f'actor number {index + 1} has no "name".'
        elif not actor.actor_class:
            yield index, f'actor "{actor.name}" has no "actor_class".'
        elif actor.name in seen:
            yield index, f'two actors are named "{actor.name}". Rename one.'
        elif actor.name == spec.environment.name:
            yield index, f'actor "{actor.name}" has the name of the environment. Rename one.'
        elif is_wildcard(actor.name):
            yield index, f'"{actor.name}" is a wildcard, so it cannot name an actor. Rename it.'
        seen.add(actor.name)
    for index, coach in enumerate(spec.coaches, len(spec.actors)):
        if coach.name in seen or coach.name == spec.environment.name:
            taken = f'"{coach.seat}" cannot have a coach, which would be named "{coach.name}"'
            yield index, f"{taken}: another participant has that name. Rename that one."
        elif coach.endpoint == CLIENT:
            yield index, 'a coach cannot be a client. Make it "human", or run it with `serve`.'
