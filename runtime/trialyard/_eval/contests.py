"""`Contest`: the teams or seats that a tournament's entrants take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

from trialyard._base.errors import UsageError
from trialyard._core.spec import Teams, TrialSpec, is_wildcard
from trialyard._project.targets import Targets
from trialyard._store.results import TrialResult


@dataclass(frozen=True, slots=True)
class Contest:
    """The sides of a game. A side is a team, a seat or the seats of a class."""

    sides: Teams
    """The seats of each side, by its name."""
    teams: Teams
    """Those that the scenario declares."""

    @classmethod
    def of_seats(cls, seats: Sequence[str], teams: Teams) -> Self:
        return cls({seat: (seat,) for seat in seats}, teams)

    @classmethod
    def chosen(cls, spec: TrialSpec, named: Sequence[str]) -> Self:
        """The sides that were named; or else the teams; or else the first two seats of a class."""
        if not named and len(spec.teams) < 2:
            return cls.of_seats(_two_alike(spec), spec.teams)
        targets = Targets.of_spec(spec)
        for target in named:
            if not targets.seats(target):
                kind = "seat or team" if spec.teams else "seat"
                raise UsageError(f'The scenario has no {kind} "{target}". {targets.hint(target)}')
        if len(named) == 1:
            if len(seats := targets.seats(named[0])) < 2:
                raise too_few_sides()
            return cls.of_seats(seats, spec.teams)
        for one, other in combinations(named, 2):
            for seat in targets.seats(one):
                if seat in targets.seats(other):
                    raise UsageError(
                        f'"{one}" and "{other}" both have the seat "{seat}", which only one '
                        "entrant can play. Name different seats."
                    )
        sides = {targets.team_named(it) or it: targets.seats(it) for it in named or spec.teams}
        return cls(sides, spec.teams)

    @classmethod
    def unchecked(cls, named: Sequence[str]) -> Self:
        """Sides whose scenario only another orchestrator has. Each is a seat or a team there."""
        if len(named) < 2:
            raise too_few_sides()
        for target in filter(is_wildcard, named):
            raise UsageError(
                f'Only the project says which seats "{target}" stands for. Name seats or teams, '
                "or pass --project."
            )
        return cls.of_seats(named, {})

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        sides, teams = ({k: tuple(v) for k, v in stored[key]} for key in ("sides", "teams"))
        return cls(sides, teams)

    def to_json(self) -> dict[str, Any]:
        return {"sides": list(self.sides.items()), "teams": list(self.teams.items())}

    @property
    def seats(self) -> list[str]:
        return [seat for seats in self.sides.values() for seat in seats]

    @property
    def contested_teams(self) -> dict[str, list[str]]:
        """The seats of each side that is not just one actor's seat."""
        return {side: list(seats) for side, seats in self.sides.items() if seats != (side,)}

    def scores(self, trial: TrialResult) -> list[float]:
        """The return of each side."""
        returns = trial.returns | trial.team_returns
        # Sorted, so that rounding cannot part two teams that have the same returns.
        return [sum(sorted(returns[seat] for seat in seats)) for seats in self.sides.values()]

    def sides_at_fault(self, trial: TrialResult) -> list[int]:
        """The side whose seat failed, or all of them if another participant did."""
        culprit, sides = trial.error and trial.error.participant, list(self.sides.values())
        return [i for i, seats in enumerate(sides) if culprit in seats] or list(range(len(sides)))

    def teammate_warnings(self) -> Iterator[str]:
        """Yield a warning for each declared team that entrants would share."""
        for team, members in self.teams.items():
            sharing = [side for side, seats in self.sides.items() if set(seats) & set(members)]
            if sharing[1:]:
                yield (
                    f'{_listed(sharing)} are teammates in "{team}", so the entrants who take them '
                    "are ranked by their own returns, not by whose team wins. To set team against "
                    "team, name teams with --seat."
                )

    def all_drawn_warning(self) -> str:
        """The warning for a tournament in which no game had a winner."""
        fact = f"Every game was drawn: {_listed(list(self.sides))} always had equal returns."
        if self.contested_teams or self.teams:
            return f"{fact} The ratings do not tell the entrants apart."
        return (
            f"{fact} If those seats are teammates, who share their rewards, declare the sides "
            'under "teams:" in the scenario, or name opposing seats with --seat.'
        )


def too_few_sides() -> UsageError:
    return UsageError("Name two different seats or teams for the entrants, or more, or none.")


def _two_alike(spec: TrialSpec) -> tuple[str, str]:
    """The first two seats of one class that are not teammates."""
    pairs = combinations(spec.actors, 2)
    alike = [(one.name, other.name) for one, other in pairs if one.actor_class == other.actor_class]
    for pair in alike:
        if not any(set(pair) <= set(members) for members in spec.teams.values()):
            return pair
    if alike:
        raise UsageError(
            f'The scenario has one team, "{next(iter(spec.teams))}", and its only seats of one '
            'class are teammates. Add a rival under "teams", or name the sides with --seat.'
        )
    advice = "Name two with --seat." if spec.actors[1:] else "Compare actors with `run --actor`."
    raise UsageError(f"The scenario has no two seats of one class to contest. {advice}")


def _listed(names: Sequence[str]) -> str:
    *others, last = (f'"{name}"' for name in names)
    return f"{', '.join(others)} and {last}"
