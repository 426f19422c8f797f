"""`Targets`: the seats that a name in `--actor`, `--set` or `--seat` stands for."""

from collections.abc import Collection, Iterable
from typing import Self

from trialyard._base.errors import suggest
from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList
from trialyard._core.cast import cast_of
from trialyard._core.spec import Teams, TrialSpec, is_wildcard, teams_by_actor
from trialyard._project.scenarios.layers import actor_name
from trialyard._project.scenarios.teams import written_teams

HOSTED = "hosted"
"""The class of an adapter's seats, unless a scenario gives another."""


class Targets:
    """The names of a cast's actors and groups, which are also those that rewards are sent to."""

    def __init__(self, actors: Iterable[tuple[str, str]], teams: Teams) -> None:
        """`actors` has the name and the class of each."""
        actors = tuple(actors)
        self.actors = [name for name, _ in actors]
        self.teams = teams
        self.places = cast_of("", actors, teams_by_actor(self.actors, teams)).targets
        """The indices in the cast that each target reaches."""

    @classmethod
    def of_spec(cls, spec: TrialSpec) -> Self:
        return cls(((each.name, each.actor_class) for each in spec.actors), spec.teams)

    @classmethod
    def of_params(cls, params: Node) -> Self:
        """The targets of parameters that have yet to be checked. Their mistakes are passed over."""
        seats = ProblemList().items(params["actors"], "actors")
        return cls(((actor_name(each), _class_of(each)) for each in seats), written_teams(params))

    def seats(self, target: str) -> tuple[str, ...]:
        """The actors that a target reaches, in the cast's order. An unknown one has none."""
        return tuple(self.actors[index] for index in self.places.get(target, ()))

    def is_group(self, target: str) -> bool:
        return target in self.places and target not in self.actors

    def team_named(self, target: str) -> str | None:
        """The team that `TEAM` or `TEAM.*` names."""
        return name if (name := target.removesuffix(".*")) in self.teams else None

    def precedence(self, target: str) -> tuple[int, bool, bool, bool]:
        """A sort key, by which the target that wins comes last: the one with the fewest seats."""
        is_actor, is_team = target in self.actors, bool(self.team_named(target))
        return -len(self.seats(target)), is_actor, is_team, not target.startswith("*")

    def names(self, wrong: str) -> list[str]:
        """What to suggest in place of an unknown target."""
        wildcards = [each for each in self.places if each.endswith(".*") and each != "*.*"]
        if "*" in wrong or (f"{wrong}.*" in wildcards and wrong not in self.teams):
            return [*wildcards, "*"]
        return [*self.actors, *self.teams]

    def hint(self, wrong: str) -> str:
        return suggest(wrong, self.names(wrong))


def named_seats(targets: Collection[str], teams: Teams) -> list[str]:
    """The cast that these targets make where no scenario has one. A team brings its members."""
    seats: list[str] = []
    for target in targets:
        members = teams.get(target.removesuffix(".*"), ())
        if not set(members) <= set(targets):
            seats += members
        elif not is_wildcard(target):  # if a team has this name too, that is reported
            seats.append(target)
    return list(dict.fromkeys(seats))


def _class_of(seat: Node) -> str:
    written = seat["actor_class"] if seat["actor_class"].given else seat["actorClass"]
    return ProblemList().read(written, "actor_class", scalars.name, HOSTED)
