"""Who meets whom in a tournament, and the ranking that comes of it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations, permutations
from typing import Any

from trialyard._base.errors import Problem, ProjectError, UsageError, suggest
from trialyard._base.extras import require
from trialyard._core.outcomes import Outcome
from trialyard._eval.statistics import ratings
from trialyard._project import Placement
from trialyard._run.planner import Planner, Player, TrialOptions
from trialyard._run.resuming import played, stored_runs
from trialyard._run.run_spec import Details, Entrant, RunSpec
from trialyard._store.reader import Store
from trialyard._store.results import TrialResult

DEFAULT_GAMES = 10


@dataclass(frozen=True, slots=True)
class Standing:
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


def contested_seats(terms: RunSpec, planner: Planner, remote: bool) -> tuple[str, ...]:
    """Those that were named, or else the scenario's first two of one class."""
    request, seats = terms.request, terms.seats
    if seats and (len(seats) != 2 or seats[0] == seats[1]):
        raise UsageError("Name two different seats for the entrants, or none.")
    if callable(request.environment) and request.scenario is None:
        if not seats:
            raise UsageError('With a function as the environment, pass seats=["ana", "bo"] too.')
    elif not (remote and seats):
        project = planner.project_for(request.scenario)
        cast = project.resolve(request.scenario, request.overrides()[0]).actors
        names = [actor.name for actor in cast]
        for seat in seats:
            if seat not in names:
                raise UsageError(f'The scenario has no seat "{seat}". {suggest(seat, names)}')
        alike = (
            (a.name, b.name) for a, b in combinations(cast, 2) if a.actor_class == b.actor_class
        )
        if not (seats := seats or next(alike, ())):
            advice = "Name two with --seat." if cast[1:] else "Compare actors with `run --actor`."
            raise UsageError(f"The scenario has no two seats of one class to contest. {advice}")
    for seat in request.actors.keys() & seats:
        raise UsageError(f'The entrants play the seat "{seat}", so no other actor can have it.')
    return seats


def pairings(terms: RunSpec, planner: Planner | None) -> list[TrialOptions]:
    """Every two entrants, in both seat orders. A planner checks that each can be played."""
    require("data", "openskill")
    if len(terms.entrants) < 2:
        raise UsageError("A tournament needs two entrants or more, as in --entrant A --entrant B.")
    requests = [_pairing(terms, pair, planner) for pair in permutations(terms.entrants, 2)]
    for label, count in Counter(request.label for request in requests).items():
        if count > 1:
            raise UsageError(f'Two pairings would be called "{label}". Relabel an entrant.')
    return requests


def _pairing(terms: RunSpec, pair: Sequence[Entrant], planner: Planner | None) -> TrialOptions:
    base = terms.request
    actors: dict[str, Player] = {}
    settings: list[tuple[str, Any]] = []
    for seat, entrant in zip(terms.seats, pair, strict=True):
        if isinstance(entrant.implementation, str):
            actors[seat] = replace(Placement.parse(entrant.implementation), config=entrant.config)
        else:
            actors[seat] = entrant.implementation
            if entrant.config is not None:
                settings.append((f"actors.{seat}.config", entrant.config))
    request = replace(
        base,
        actors=actors | dict(base.actors),
        settings=(*settings, *base.settings),
        label=_label(*(entrant.label for entrant in pair)),
    )
    optional = list(terms.seats)
    if planner:
        try:
            cast = planner.plan(request).spec.actors
        except ProjectError as error:
            blamed = {
                f"--actor {seat}": f"--entrant {entrant.label}"
                for seat, entrant in zip(terms.seats, pair, strict=True)
            }
            raise ProjectError(
                [
                    Problem(blamed.get(each.where, each.where), each.message)
                    for each in error.problems
                ]
            ) from None
        optional = [actor.name for actor in cast if actor.optional and actor.name in actors]
    # In an optional seat, an entrant that crashed would play on as a score of zero.
    required = [(f"actors.{seat}.optional", False) for seat in optional]
    return replace(request, settings=(*request.settings, *required))


def _label(first: str, second: str) -> str:
    return f"{first} vs {second}"


def tournament_result(
    run: str, details: Details, games: Iterable[tuple[str | None, TrialResult]]
) -> TournamentResult:
    """From trials with the labels of their pairings. Stopped ones count for nothing."""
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
    """With no completed game, the starting rating says nothing, and must not earn a place."""
    is_unrated = not (each.wins or each.draws or each.losses)
    return is_unrated, -each.rating, each.failures, each.uncertainty, each.entrant


def stored_tournament(store: Store, run: str = "") -> TournamentResult:
    """How the tournament with this id or prefix stands, by default the latest. Needs no project."""
    require("data", "openskill")
    if not (runs := stored_runs(store, ["tournament"], run)):
        raise UsageError(f"{store.path} holds no tournament.")
    games = played(store.trials(run=runs[0].id)).values()
    return tournament_result(runs[0].id, runs[0].details, [(each.label, each) for each in games])
