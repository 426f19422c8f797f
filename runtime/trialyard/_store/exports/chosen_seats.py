"""The seats that an export writes, and the scores that may stand in for their returns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from trialyard._base.errors import UsageError, suggest
from trialyard._store.queries import Filter
from trialyard._store.reader import Store, TrialRecord
from trialyard._store.scores.notes import Score, scores_of
from trialyard._store.totals import parts_of
from trialyard._store.transitions import Transition

Warn = Callable[[str], None]


class ChosenSeats(NamedTuple):
    """The actors of one trial that are to be exported."""

    trial: TrialRecord
    actors: list[str]
    scores: Mapping[str, Score] | None = None
    """Each one's score, if that takes the place of its return."""

    def earned(self, actor: str) -> Score:
        """Return the actor's return or score, and its parts."""
        if self.scores is None:
            return self.trial.returns[actor], parts_of(self.trial).get(actor, {})
        return self.scores[actor]

    def rewarded(self, rows: Iterator[Transition]) -> Iterator[Transition]:
        """Return the rows. With scores, an actor's last has its score, and the others nothing."""
        return rows if self.scores is None else map(self._scored, rows)

    def _scored(self, row: Transition) -> Transition:
        is_last = row.terminated or row.truncated
        row.reward, row.parts = self.earned(row.actor) if is_last else (0.0, {})
        return row


def chosen_seats(store: Store, choice: Mapping[str, Any], warn: Warn) -> Iterator[ChosenSeats]:
    """Choose by the keywords of `Store.trials`, and by `score`. A mistake is raised at once."""
    filters = dict(choice)
    score = filters.pop("score", None)
    paging = {key: filters.pop(key) for key in ("sort", "limit", "offset") if key in filters}
    chosen = Filter.of(filters)
    if score is not None:
        return _by_score(store, score, filters, warn, **paging)
    trials = store.trials(**filters, **paging)
    return (ChosenSeats(trial, _actors(trial, chosen)) for trial in trials)


def _actors(trial: TrialRecord, chosen: Filter) -> list[str]:
    """Return the actors that the filter describes, or all if it describes the environment."""
    return [
        name
        for name, total in trial.returns.items()
        if chosen.describes(name, trial.implementations[name], total)
    ] or list(trial.returns)


def _by_score(
    store: Store,
    name: str,
    filters: dict[str, Any],
    warn: Warn,
    sort: str = "started",
    limit: int | None = None,
    offset: int = 0,
) -> Iterator[ChosenSeats]:
    """The bounds on returns, and a sort by them, apply to the score. Paging comes after both."""
    names = [row[0] for row in store._all("SELECT DISTINCT name FROM notes WHERE tick IS NULL", [])]
    if name not in names:
        advice = suggest(name, names) if names else "`trialyard score` writes such notes."
        raise UsageError(f'No trial in {store.path} has a note "{name}". {advice}')
    if min(limit or 0, offset) < 0:
        raise UsageError("limit and offset cannot be negative.")
    chosen = Filter.of(filters)
    ranks = sort.lower().removeprefix("-") == "return"
    unbounded: dict[str, Any] = filters | {"min_return": None, "max_return": None}
    trials = store.trials(sort=sort.lower().replace("return", "started"), **unbounded)
    lacking = {"trial": 0, "seat": 0}

    def pages() -> Iterator[ChosenSeats]:
        seats: Iterable[ChosenSeats] = _scored_seats(store, name, trials, chosen, lacking)
        if ranks:
            seats = sorted(seats, key=_best, reverse=sort.startswith("-"))
        end = None if limit is None else min(offset + limit, 2**62)
        yield from islice(seats, min(offset, 2**62), end)
        if count := lacking["trial"]:
            warn(f'Left out {count:,} trial{"s" * (count > 1)} with no score "{name}".')
        if count := lacking["seat"]:
            warn(
                f'Left out {count:,} seat{"s" * (count > 1)} with no score "{name}", in trials '
                "where others have one."
            )

    return pages()


def _scored_seats(
    store: Store, name: str, trials: Iterable[TrialRecord], chosen: Filter, lacking: dict[str, int]
) -> Iterator[ChosenSeats]:
    unbounded = replace(chosen, min_return=None, max_return=None)
    bounds = Filter(min_return=chosen.min_return, max_return=chosen.max_return)
    for trial in trials:
        # A trial under way has no last action to put a score on.
        scores = scores_of(store, trial, name) if trial.outcome else {}
        described = _actors(trial, unbounded)
        if not (scored := [actor for actor in described if actor in scores]):
            lacking["trial"] += 1
            continue
        lacking["seat"] += len(described) - len(scored)
        if actors := [actor for actor in scored if bounds.describes(actor, "", scores[actor][0])]:
            yield ChosenSeats(trial, actors, scores)


def _best(seats: ChosenSeats) -> float:
    return max(seats.earned(actor)[0] for actor in seats.actors)
