"""Tournaments: the games to play, and the ranking that comes of them."""

import logging
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations, permutations
from pathlib import Path
from typing import Any, NamedTuple, Self

from trialyard._base.errors import ProjectError, UsageError, whole_number
from trialyard._base.extras import require
from trialyard._base.figures import counted
from trialyard._config.problems import relocated
from trialyard._core.outcomes import Outcome
from trialyard._core.spec import TrialSpec
from trialyard._eval.contests import Contest, too_few_sides
from trialyard._eval.entrants import Entrant, entrants_of
from trialyard._eval.lineups import EntrantGroup, Lineup, groups_of, label_of, lineups_of
from trialyard._eval.ratings import comparison_weight, ratings
from trialyard._project import Placement
from trialyard._project.overrides import setting_target
from trialyard._project.targets import Targets
from trialyard._run.environments import EnvironmentKind, classified
from trialyard._run.options import Keywords, Player, TrialOptions
from trialyard._run.planner import Planner
from trialyard._run.resuming.stored_runs import stored_runs
from trialyard._run.run_spec import RunDetails, RunKind, RunSpec, player_json, stored_player
from trialyard._run.runner import Runner
from trialyard._run.schedules import Results, Schedule
from trialyard._store.reader import Store
from trialyard._store.results import TrialResult
from trialyard._store.scores.counting import Exclusion, exclusion_of
from trialyard._store.scores.run_table import brief_results

log = logging.getLogger("trialyard")

DEFAULT_GAMES = 10
RESULTS = ("wins", "draws", "losses", "failures", "unscored")
Credit = tuple[str, str, str | None]
"""What a game counts as for an entrant: its label, one of `RESULTS` or "games", and any rival."""
_UNKNOWN_MEMBERS = (
    "Only the orchestrator knows the members of these teams, so a member's failure "
    "counts for every entrant in the game. Pass --project to tell them apart."
)
_STAND_IN = Placement("entrant", supplied=True)


@dataclass(frozen=True, slots=True)
class Standing:
    """One entrant's row in the ranking."""

    entrant: str
    rating: float
    uncertainty: float
    """OpenSkill's mu and sigma. Before any game they are 25 and 25 / 3."""
    wins: int
    draws: int
    losses: int
    failures: int
    unscored: int = 0
    """Its games in which any model fell back through its server's fault."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TournamentResult:
    """The ranking of a tournament, and the trials that it comes from."""

    run: str
    seed: int
    seats: tuple[str, ...]
    """What the entrants contested: the name of each team or seat."""
    ranking: list[Standing]
    """The best first. Entrants with no completed game come last."""
    wins: dict[str, dict[str, int]]
    """`wins[a][b]` is how often a beat b."""
    trials: list[TrialResult] = field(repr=False)
    teams: dict[str, list[str]] = field(default_factory=dict)
    """The members of each team in `seats`."""
    warnings: list[str] = field(default_factory=list)
    """Why the ranking may not say what it seems to."""

    def to_json(self) -> dict[str, Any]:
        """What `trialyard tournament --json` prints."""
        return {
            "ranking": list(map(asdict, self.ranking)),
            "wins": self.wins,
            "run": self.run,
            "seed": self.seed,
            "seats": list(self.seats),
            "teams": self.teams,
            "warnings": self.warnings,
            "trials": [trial.to_json() for trial in self.trials],
        }


@dataclass(frozen=True, kw_only=True)
class TournamentSpec(RunSpec):
    """A run whose arms are groups of entrants, each in every rotation of the sides."""

    entrants: tuple[Entrant, ...] = ()
    seats: tuple[str, ...] = ()
    """The seats, teams or wildcards that were named for the entrants."""
    contest: Contest | None = None
    groups: tuple[EntrantGroup, ...] = ()
    """These two are chosen by `settled`, unless they come from the tournament that is resumed."""
    predates_teams: bool = False
    """True if release 1 began it. It goes on without any teams that the scenario has gained."""

    @classmethod
    def take(cls, keywords: Keywords, store: Callable[[], Path]) -> Self:
        seats = keywords["seats"]
        if isinstance(seats, str) or not isinstance(seats, Iterable | None):
            raise UsageError(
                f'seats is a list of two names or more, as in ["ana", "bo"], not {seats!r}.'
            )
        keywords["seats"] = tuple(seats or ())
        keywords["entrants"] = entrants_of(keywords["entrants"])
        if (games := keywords.pop("games")) is not None:
            keywords["trials"] = whole_number(games, "The number of trials")
        return super().take(keywords, store)

    @property
    def kind(self) -> RunKind:
        return "tournament"

    @property
    def default_trials(self) -> int:
        return DEFAULT_GAMES

    def settled(self, planner: Planner, remote: bool) -> Self:
        """Choose the sides that are contested, and the groups of entrants that play."""
        if len(self.entrants) < 2:
            raise UsageError(
                "A tournament needs two entrants or more, as in --entrant A --entrant B."
            )
        if len(set(self.seats)) < len(self.seats):
            raise too_few_sides()
        spec = self._scenario(planner, remote)
        if spec is None:
            contest = Contest.unchecked(self.seats)
        elif self.predates_teams:
            contest = Contest.of_seats(self.seats, spec.teams)
        else:
            contest = self.contest or Contest.chosen(spec, self.seats)
        targets = Targets.of_spec(spec) if spec else Targets(((it, "") for it in self.seats), {})
        _refuse_other_players(self.options, targets, contest.seats)
        for warning in contest.teammate_warnings():
            log.warning("%s", warning)
        groups = groups_of(self._labels, len(contest.sides), self.groups)
        seats = self.seats or tuple(contest.sides)
        return replace(self, seats=seats, contest=contest, groups=tuple(groups))

    def arms(self, planner: Planner, remote: bool) -> list[TrialOptions]:
        require("data", "openskill")
        entrants = {each.label: each for each in self.entrants}
        arms = [
            self._arm([entrants[label] for label in lineup], None if remote else planner)
            for lineup in lineups_of(self._labels, self.groups)
        ]
        for label, count in Counter(arm.label for arm in arms).items():
            if count > 1:
                raise UsageError(f'Two pairings would be called "{label}". Relabel an entrant.')
        return arms

    def completed(self, stored: RunDetails) -> Self:
        """New entrants join the stored ones."""
        spec, given = super().completed(stored), {each.label: each for each in self.entrants}
        league = [
            given.pop(label)
            if label in given
            else Entrant(label, stored_player(each), each["config"])
            for label, each in stored["entrants"].items()
        ]
        return replace(
            spec,
            entrants=(*league, *given.values()),
            seats=tuple(stored["seats"]),
            contest=_stored_contest(stored),
            groups=tuple(_stored_groups(stored)),
            predates_teams="contest" not in stored,
        )

    @property
    def _labels(self) -> list[str]:
        return [each.label for each in self.entrants]

    def _details(self) -> RunDetails:
        entrants = {
            each.label: player_json(each.implementation) | {"config": each.config}
            for each in self.entrants
        }
        details = super()._details() | {"entrants": entrants, "seats": self.seats}
        if self.contest and not self.predates_teams:
            details["contest"] = self.contest.to_json()
            if len(self.contest.sides) > 2:
                details["groups"] = self.groups
        return details

    def _scenario(self, planner: Planner, remote: bool) -> TrialSpec | None:
        """The parameters without the entrants. None if only another orchestrator has them."""
        options = self.options
        if classified(options)[0] is EnvironmentKind.FUNCTION and options.scenario is None:
            if not self.seats:
                raise UsageError(
                    'With a function as the environment, pass seats=["ana", "bo"] too.'
                )
            if planner.project_for(options).is_empty:  # then only those who are named have seats
                stand_ins = dict.fromkeys(self.seats, _STAND_IN)
                options = replace(options, actors={**stand_ins, **options.actors})
        try:
            spec = planner.resolve(options)
        except UsageError:
            if remote and self.seats:
                return None
            # The scenario may leave its seats to the entrants. If not, this raises again.
            spec = planner.resolve(replace(options, actors={"*": _STAND_IN, **options.actors}))
        return None if remote and not all(map(Targets.of_spec(spec).seats, self.seats)) else spec

    def _arm(self, lineup: Sequence[Entrant], planner: Planner | None) -> TrialOptions:
        assert self.contest
        base, sides = self.options, zip(self.contest.sides.values(), lineup, strict=True)
        seated = {seat: entrant for seats, entrant in sides for seat in seats}
        actors: dict[str, Player] = {}
        settings: list[tuple[str, Any]] = []
        for seat, entrant in seated.items():
            if isinstance(player := entrant.implementation, str):
                actors[seat] = replace(Placement.parse(player), config=entrant.config)
            else:
                actors[seat] = player
                if entrant.config is not None:
                    settings.append((f"actors.{seat}.config", entrant.config))
        if self.predates_teams and self.contest.teams:  # its recorded trials have none
            settings.append(("teams", None))
        label = label_of(entrant.label for entrant in lineup)
        options = replace(base, actors={}, settings=(*settings, *base.settings), label=label)
        options = options.changed(actors={**actors, **base.actors})
        optional = list(seated)
        if planner:
            try:
                cast = planner.plan(options).spec.actors
            except ProjectError as error:
                flags = {f"--actor {seat}": f"--entrant {it.label}" for seat, it in seated.items()}
                raise relocated(error, flags) from None
            optional = [actor.name for actor in cast if actor.optional and actor.name in actors]
        # In an optional seat, an entrant that crashed would play on as a score of zero.
        return options.changed(settings={f"actors.{seat}.optional": False for seat in optional})


def _refuse_other_players(options: TrialOptions, targets: Targets, contested: list[str]) -> None:
    """Refuse a choice of player for seats that all go to entrants. A wider one has the rest."""
    chosen = list(options.actors)
    for path, _ in options.settings:
        target, keys = setting_target(path, targets)
        if keys == ["implementation"]:
            chosen.append(target)
    for seats in map(targets.seats, chosen):
        if seats and set(seats) <= set(contested):
            raise UsageError(
                f'The entrants play the seat "{seats[0]}", so no other actor can have it.'
            )


def _stored_contest(details: RunDetails) -> Contest:
    if "contest" in details:
        return Contest.from_json(details["contest"])
    return Contest.of_seats(details["seats"], {})


def _stored_groups(details: RunDetails) -> list[EntrantGroup]:
    """A tournament of two sides stores none, since every two entrants play."""
    return list(map(tuple, details.get("groups") or combinations(details["entrants"], 2)))


async def play_tournament(runner: Runner, spec: RunSpec) -> TournamentResult:
    run = await runner.run(runner.schedule(spec))
    return tournament_result(run.schedule, await run.gathered())


def tournament_result(schedule: Schedule, results: Results) -> TournamentResult:
    """Rank the entrants, from the results so far."""
    scoreboard, keys = _Scoreboard(schedule.details), sorted(results)
    for key in keys:
        scoreboard.add(schedule.arm_of(key).label, results[key])
    return scoreboard.result(schedule.id, [results[key] for key in keys])


class _Scoreboard:
    """Counts what each game means for its entrants. Stopped trials count for nothing."""

    def __init__(self, details: RunDetails) -> None:
        self._labels, self._contest = list(details["entrants"]), _stored_contest(details)
        self._seed = details["seed"]
        lineups = lineups_of(self._labels, _stored_groups(details))
        self._lineups = {label_of(each): each for each in lineups}
        self._counts: Counter[Credit] = Counter()
        self._lacks_members = False

    def add(self, label: str | None, trial: TrialResult) -> list[Credit]:
        lineup = self._lineups[label or ""]
        credits = list(self._credits(lineup, trial))
        self._counts.update(credits)
        if trial.error and trial.team_returns.keys() & self._contest.seats:
            self._lacks_members = True
        return credits + [(one, "games", other) for one, other in permutations(set(lineup), 2)]

    def _credits(self, lineup: Lineup, trial: TrialResult) -> Iterator[Credit]:
        """A game is a win, a draw or a loss between every two sides with different entrants."""
        if trial.outcome is Outcome.FAILED:
            at_fault = {lineup[side] for side in self._contest.sides_at_fault(trial)}
            yield from ((entrant, "failures", None) for entrant in at_fault)
        elif (exclusion := exclusion_of(trial)) is Exclusion.SERVER_FAULT:
            yield from ((entrant, "unscored", None) for entrant in set(lineup))
        elif exclusion is None:
            scored = zip(lineup, self._contest.scores(trial), strict=True)
            for (entrant, own), (rival, other) in permutations(scored, 2):
                if entrant != rival:
                    result = "wins" if own > other else "losses" if other > own else "draws"
                    yield entrant, result, rival

    def _against_rivals(self, result: str) -> Counter[tuple[str, str]]:
        counts = self._counts.items()
        return Counter({(a, b): n for (a, kind, b), n in counts if b and kind == result})

    def result(self, run: str, trials: list[TrialResult]) -> TournamentResult:
        labels, contest = self._labels, self._contest
        wins, draws = self._against_rivals("wins"), self._against_rivals("draws")
        failures, unscored = (
            {label: self._counts[label, kind, None] for label in labels}
            for kind in ("failures", "unscored")
        )
        weight = comparison_weight(len(contest.sides))
        points = {pair: weight * (wins[pair] + draws[pair] / 2) for pair in permutations(labels, 2)}
        rated = ratings(labels, points)
        warnings = [*contest.teammate_warnings(), *[_UNKNOWN_MEMBERS] * self._lacks_members]
        if any(unscored.values()):
            each = ", ".join(f"{label} {unscored[label]:,}" for label in labels if unscored[label])
            warnings.append(
                f"Wins and ratings leave out the games {Exclusion.SERVER_FAULT.value}. "
                f"Unscored games by entrant: {each}."
            )
        if draws and not wins:
            warnings.append(contest.all_drawn_warning())
        ranking = [
            Standing(
                label,
                *rated[label],
                wins=sum(wins[label, rival] for rival in labels),
                draws=sum(draws[label, rival] for rival in labels),
                losses=sum(wins[rival, label] for rival in labels),
                failures=failures[label],
                unscored=unscored[label],
            )
            for label in labels
        ]
        ranking.sort(key=_rank)
        ranked = [each.entrant for each in ranking]
        return TournamentResult(
            run=run,
            seed=self._seed,
            seats=tuple(contest.sides),
            teams=contest.contested_teams,
            warnings=warnings,
            ranking=ranking,
            wins={a: {b: wins[a, b] for b in ranked if b != a} for a in ranked},
            trials=trials,
        )


def _rank(each: Standing) -> tuple[bool, float, int, float, str]:
    """A sort key. The starting rating of an entrant with no completed game earns no place."""
    return bool(why_unrated(each)), -each.rating, each.failures, each.uncertainty, each.entrant


def why_unrated(each: Standing) -> str | None:
    """What to say of an entrant whose rating is only the one that all start with."""
    if each.wins or each.draws or each.losses:
        return None
    if each.failures and not each.unscored:
        return f"failed in {counted(each.failures, 'game')} and completed none"
    return "has no scored game" if each.unscored else "completed no game"


def lineup_count(details: RunDetails) -> int:
    """How many trials a stored tournament plays for each seed."""
    return len(lineups_of(list(details["entrants"]), _stored_groups(details)))


def entrants_by_seat(details: RunDetails) -> dict[tuple[str | None, str], str]:
    """Who plays in a stored tournament, by a trial's label and a seat."""
    sides = _stored_contest(details).sides.values()
    return {
        (label_of(lineup), seat): entrant
        for lineup in lineups_of(list(details["entrants"]), _stored_groups(details))
        for seats, entrant in zip(sides, lineup, strict=True)
        for seat in seats
    }


class Games(NamedTuple):
    """A stored tournament's ranking without its trials, and the games behind each count."""

    result: TournamentResult
    by_credit: Mapping[Credit, Sequence[int]]

    @property
    def labels(self) -> list[str]:
        return list(self.result.wins)

    def keys(self, entrant: str, result: str | None, rival: str | None) -> list[int]:
        """The store's keys of an entrant's games: all, or those with this result or rival."""
        return list(set().union(*self._credited(entrant, result, rival)))

    def tally(self, entrant: str, result: str, rival: str | None) -> int:
        """The ranking's count. A game of more than two sides may add to it several times."""
        return sum(map(len, self._credited(entrant, result, rival)))

    def _credited(
        self, entrant: str, result: str | None, rival: str | None
    ) -> Iterator[Sequence[int]]:
        for (own, kind, other), keys in self.by_credit.items():
            if own == entrant and result in (None, kind) and rival in (None, other):
                yield keys


def stored_games(store: Store, run: str) -> Games:
    """How a stored tournament stands. It needs no project, and reads no whole records."""
    require("data", "openskill")
    (found,) = stored_runs(store, ["tournament"], run)
    scoreboard = _Scoreboard(found.details)
    by_credit = defaultdict[Credit, "array[int]"](lambda: array("q"))
    for key, label, trial in brief_results(store, found.id):
        for credit in scoreboard.add(label, trial):
            by_credit[credit].append(key)
    return Games(scoreboard.result(found.id, []), dict(by_credit))
