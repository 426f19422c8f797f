"""Tournaments: the pairings to play, and the ranking that comes of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations, permutations
from pathlib import Path
from typing import Any, Self

from trialyard._base.errors import ProjectError, UsageError, suggest, whole_number
from trialyard._base.extras import require
from trialyard._core.outcomes import Outcome
from trialyard._core.spec import ActorSpec
from trialyard._eval.entrants import Entrant, entrants_of
from trialyard._eval.ratings import ratings
from trialyard._project import Placement
from trialyard._run.environments import EnvironmentKind, classified
from trialyard._run.options import Keywords, Player, TrialOptions
from trialyard._run.planner import Planner
from trialyard._run.resuming import played, stored_runs
from trialyard._run.run_spec import RunDetails, RunKind, RunSpec, player_json, stored_player
from trialyard._run.runner import Runner
from trialyard._run.schedules import Results, Schedule
from trialyard._store.reader import Store
from trialyard._store.results import TrialResult

DEFAULT_GAMES = 10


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


@dataclass(frozen=True, slots=True, kw_only=True)
class TournamentResult:
    """The ranking of a tournament, and the trials that it comes from."""

    run: str
    seed: int
    seats: tuple[str, ...]
    ranking: list[Standing]
    """The best first. Entrants with no completed game come last."""
    wins: dict[str, dict[str, int]]
    """`wins[a][b]` is how often a beat b."""
    trials: list[TrialResult] = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        """What `trialyard tournament --json` prints."""
        return {
            "ranking": list(map(asdict, self.ranking)),
            "wins": self.wins,
            "run": self.run,
            "seed": self.seed,
            "seats": list(self.seats),
            "trials": [trial.to_json() for trial in self.trials],
        }


@dataclass(frozen=True, kw_only=True)
class TournamentSpec(RunSpec):
    """A run whose parts are every two entrants, in both seat orders."""

    entrants: tuple[Entrant, ...] = ()
    seats: tuple[str, ...] = ()
    """The two that the entrants play."""

    @classmethod
    def take(cls, keywords: Keywords, store: Callable[[], Path]) -> Self:
        seats = keywords["seats"]
        if isinstance(seats, str) or not isinstance(seats, Iterable | None):
            raise UsageError(f'seats is a list of two names, as in ["ana", "bo"], not {seats!r}.')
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
        """The seats are those that were named, or else the scenario's first two of one class."""
        options, seats = self.options, self.seats
        if seats and (len(seats) != 2 or seats[0] == seats[1]):
            raise UsageError("Name two different seats for the entrants, or none.")
        if classified(options)[0] is EnvironmentKind.FUNCTION and options.scenario is None:
            if not seats:
                raise UsageError(
                    'With a function as the environment, pass seats=["ana", "bo"] too.'
                )
        elif not (remote and seats):
            seats = _contested(planner.resolve(options).actors, seats)
        for seat in options.actors.keys() & seats:
            raise UsageError(f'The entrants play the seat "{seat}", so no other actor can have it.')
        return replace(self, seats=seats)

    def parts(self, planner: Planner, remote: bool) -> list[TrialOptions]:
        require("data", "openskill")
        if len(self.entrants) < 2:
            raise UsageError(
                "A tournament needs two entrants or more, as in --entrant A --entrant B."
            )
        pairs = permutations(self.entrants, 2)
        parts = [self._pairing(pair, None if remote else planner) for pair in pairs]
        for label, count in Counter(part.label for part in parts).items():
            if count > 1:
                raise UsageError(f'Two pairings would be called "{label}". Relabel an entrant.')
        return parts

    def completed(self, stored: RunDetails) -> Self:
        """New entrants join the stored ones."""
        spec, given = super().completed(stored), {each.label: each for each in self.entrants}
        league = [
            given.pop(label)
            if label in given
            else Entrant(label, stored_player(each), each["config"])
            for label, each in stored["entrants"].items()
        ]
        return replace(spec, entrants=(*league, *given.values()), seats=tuple(stored["seats"]))

    def _details(self) -> RunDetails:
        entrants = {
            each.label: player_json(each.implementation) | {"config": each.config}
            for each in self.entrants
        }
        return super()._details() | {"entrants": entrants, "seats": self.seats}

    def _pairing(self, pair: Sequence[Entrant], planner: Planner | None) -> TrialOptions:
        base, seated = self.options, dict(zip(self.seats, pair, strict=True))
        actors: dict[str, Player] = {}
        configs: list[tuple[str, Any]] = []
        for seat, entrant in seated.items():
            if isinstance(player := entrant.implementation, str):
                actors[seat] = replace(Placement.parse(player), config=entrant.config)
            else:
                actors[seat] = player
                if entrant.config is not None:
                    configs.append((f"actors.{seat}.config", entrant.config))
        label = _label(*(entrant.label for entrant in pair))
        options = replace(base, actors={}, settings=(*configs, *base.settings), label=label)
        options = options.changed(actors={**actors, **base.actors})
        optional = list(self.seats)
        if planner:
            try:
                cast = planner.plan(options).spec.actors
            except ProjectError as error:
                flags = {f"--actor {seat}": f"--entrant {it.label}" for seat, it in seated.items()}
                raise ProjectError(
                    [replace(it, where=flags.get(it.where, it.where)) for it in error.problems]
                ) from None
            optional = [actor.name for actor in cast if actor.optional and actor.name in actors]
        # In an optional seat, an entrant that crashed would play on as a score of zero.
        return options.changed(settings={f"actors.{seat}.optional": False for seat in optional})


def _contested(cast: Sequence[ActorSpec], named: tuple[str, ...]) -> tuple[str, ...]:
    names = [actor.name for actor in cast]
    for seat in named:
        if seat not in names:
            raise UsageError(f'The scenario has no seat "{seat}". {suggest(seat, names)}')
    alike = ((a.name, b.name) for a, b in combinations(cast, 2) if a.actor_class == b.actor_class)
    if not (seats := named or next(alike, ())):
        advice = "Name two with --seat." if cast[1:] else "Compare actors with `run --actor`."
        raise UsageError(f"The scenario has no two seats of one class to contest. {advice}")
    return seats


def _label(first: str, second: str) -> str:
    return f"{first} vs {second}"


async def play_tournament(runner: Runner, spec: RunSpec) -> TournamentResult:
    run = await runner.run(runner.schedule(spec))
    return tournament_result(run.schedule, await run.gathered())


def tournament_result(schedule: Schedule, results: Results) -> TournamentResult:
    """Rank the entrants, from the results so far."""
    games = [(schedule.part_of(key).label, results[key]) for key in sorted(results)]
    return _ranked(schedule.id, schedule.details, games)


def _ranked(
    run: str, details: RunDetails, games: Iterable[tuple[str | None, TrialResult]]
) -> TournamentResult:
    """`games` pairs each trial with the label of its pairing. Stopped trials count for nothing."""
    labels, seats = list(details["entrants"]), tuple(details["seats"])
    pairs = {_label(*pair): pair for pair in permutations(labels, 2)}
    wins: Counter[tuple[str, str]] = Counter()
    draws: Counter[tuple[str, str]] = Counter()
    failures: Counter[str] = Counter()
    trials = []
    for label, trial in games:
        trials.append(trial)
        first, second = pair = pairs[label or ""]
        if trial.outcome is Outcome.FAILED:
            culprit = trial.error and trial.error.participant
            failures.update([pair[seats.index(culprit)]] if culprit in seats else pair)
        elif trial.outcome in (Outcome.FINISHED, Outcome.TRUNCATED):
            one, other = (trial.returns[seat] for seat in seats)
            if one > other:
                wins[first, second] += 1
            elif other > one:
                wins[second, first] += 1
            else:
                draws.update([(first, second), (second, first)])
    rated = ratings(labels, {pair: wins[pair] + draws[pair] / 2 for pair in pairs.values()})
    ranking = [
        Standing(
            label,
            *rated[label],
            wins=sum(wins[label, rival] for rival in labels),
            draws=sum(draws[label, rival] for rival in labels),
            losses=sum(wins[rival, label] for rival in labels),
            failures=failures[label],
        )
        for label in labels
    ]
    ranking.sort(key=_rank)
    ranked = [each.entrant for each in ranking]
    return TournamentResult(
        run=run,
        seed=details["seed"],
        seats=seats,
        ranking=ranking,
        wins={a: {b: wins[a, b] for b in ranked if b != a} for a in ranked},
        trials=trials,
    )


def _rank(each: Standing) -> tuple[bool, float, int, float, str]:
    """A sort key. The starting rating of an entrant with no completed game earns no place."""
    is_unrated = not (each.wins or each.draws or each.losses)
    return is_unrated, -each.rating, each.failures, each.uncertainty, each.entrant


def stored_tournament(store: Store, run: str = "") -> TournamentResult:
    """How the tournament with this id or prefix stands, by default the latest. Needs no project."""
    require("data", "openskill")
    if not (runs := stored_runs(store, ["tournament"], run)):
        raise UsageError(f"{store.path} holds no tournament.")
    games = played(store.trials(run=runs[0].id)).values()
    return _ranked(runs[0].id, runs[0].details, [(each.label, each) for each in games])
