"""The cast of a trial: its participants, and the actors that each target reaches."""

from functools import lru_cache
from typing import Final

ENVIRONMENT: Final = -1
"""The environment's index, which makes it the last item of a list of participants."""


class Cast:
    """The participants of a trial. It is immutable, so trials share one from `cast_of`."""

    __slots__ = ("actors", "dismissed", "environment", "names", "remaining", "targets", "teams")

    def __init__(
        self,
        environment: str,
        actors: tuple[tuple[str, str], ...],
        teams: tuple[str, ...],
        dismissed: frozenset[int],
    ) -> None:
        self.environment = environment
        self.actors = actors
        """The name and class of each actor."""
        self.teams = teams
        """The team of each actor, or "" if it is in none. It is empty in a trial without teams."""
        self.dismissed = dismissed
        self.names = (*(name for name, _ in actors), environment)
        self.remaining = tuple(index for index in range(len(actors)) if index not in dismissed)
        by_class: dict[str, list[int]] = {actor_class: [] for _, actor_class in actors}
        for index in self.remaining:
            by_class[actors[index][1]].append(index)
        by_team: dict[str, list[int]] = {team: [] for team in teams if team}
        for index in self.remaining if teams else ():
            if teams[index]:
                by_team[teams[index]].append(index)
        self.targets: dict[str, tuple[int, ...]] = {
            "*": self.remaining,
            "*.*": self.remaining,
            **{f"{actor_class}.*": tuple(members) for actor_class, members in by_class.items()},
            **{f"{team}.*": tuple(members) for team, members in by_team.items()},
            **{f"{group}.{name}": (index,) for index, (name, group) in enumerate(actors)},
            **{team: tuple(members) for team, members in by_team.items()},
            **{name: (index,) for index, (name, _) in enumerate(actors)},
        }
        """The actors that each target reaches. Only wildcards and teams leave out the dismissed."""

    def without(self, index: int) -> "Cast":
        """Return a cast in which this actor has been dismissed."""
        return Cast(self.environment, self.actors, self.teams, self.dismissed | {index})

    def message_receivers(self, target: str) -> tuple[int, ...] | None:
        """Return the participants that a message's target reaches, or None if it is unknown."""
        return (ENVIRONMENT,) if target == self.environment else self.targets.get(target)


@lru_cache(maxsize=256)
def cast_of(
    environment: str, actors: tuple[tuple[str, str], ...], teams: tuple[str, ...] = ()
) -> Cast:
    return Cast(environment, actors, teams, frozenset())
