"""The seats that an export writes, and the scores that may stand in for their returns."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from trialyard._base.errors import UsageError
from trialyard._base.figures import counted
from trialyard._core.outcomes import Outcome
from trialyard._core.rewards import COACH_PART
from trialyard._store.note_table import CHOICE
from trialyard._store.queries import Filter
from trialyard._store.reader import Store, table_of
from trialyard._store.reads.unmet_filters import unmet_filters
from trialyard._store.scores.choices import all_choices
from trialyard._store.scores.counting import CountingRule, Exclusion
from trialyard._store.scores.note_scores import Earned, check_score_name
from trialyard._store.scores.notes import scores_of
from trialyard._store.totals import parts_of
from trialyard._store.transitions import Transition
from trialyard._store.trial_record import TrialRecord, setup_of

Warn = Callable[[str], None]
_LeftOut = Counter[tuple[str, str]]
"""How many were left out, by a noun and the reason."""

_BROKEN_OFF = (Outcome.FAILED, Outcome.STOPPED, Outcome.INTERRUPTED)


class ChosenSeats(NamedTuple):
    """The actors of one trial that are to be exported."""

    trial: TrialRecord
    actors: list[str]
    scores: Mapping[str, Earned] | None = None
    """Each one's score, if that takes the place of its return."""
    exclusion: Exclusion | None = None
    """Why the trial does not count, if it does not."""

    @property
    def counts(self) -> bool:
        """Whether the trial says how well its actors play, as those in a report's means do."""
        return self.exclusion is None

    def earned(self, actor: str) -> Earned:
        """Return the actor's return or score, and its parts."""
        if self.scores is None:
            return self.trial.returns[actor], parts_of(self.trial).get(actor, {})
        return self.scores[actor]

    def rewarded(self, rows: Iterator[Transition]) -> Iterator[Transition]:
        """Return the rows. With scores, an actor's last has its score, and the others nothing.

        A coach's rewards are no part of the return that a score replaces, so they stay.
        """
        return rows if self.scores is None else map(self._scored, rows)

    def _scored(self, row: Transition) -> Transition:
        is_last = row.terminated or row.truncated
        coached = row.parts.get(COACH_PART)
        row.reward, row.parts = self.earned(row.actor) if is_last else (0.0, {})
        if coached is not None:
            row.reward += coached
            row.parts = row.parts | {COACH_PART: row.parts.get(COACH_PART, 0.0) + coached}
        return row


def chosen_seats(store: Store, choice: Mapping[str, Any], warn: Warn) -> Iterator[ChosenSeats]:
    """Choose by the keywords of `Store.trials`, and by `score`. A mistake is raised at once.

    With a score, the bounds on returns and a sort by them apply to it. Paging comes last.
    """
    filters = dict(choice)
    score, sort = filters.pop("score", None), filters.pop("sort", "started")
    limit, offset = filters.pop("limit", None), filters.pop("offset", 0)
    chosen = Filter.of(filters)
    if min(limit or 0, offset) < 0:
        raise UsageError("limit and offset cannot be negative.")
    if chosen.run is not None and not store.count(run=chosen.run):
        raise _no_such_run(store, chosen.run)
    left_out: _LeftOut = Counter()
    if score is None:
        seats = _played_seats(store, store.trials(sort=sort, **filters), chosen, left_out)
    else:
        if score == CHOICE:
            _check_numbers(store)
        check_score_name(table_of(store), score)
        unbounded: dict[str, Any] = filters | {"min_return": None, "max_return": None}
        trials = store.trials(sort=sort.lower().replace("return", "started"), **unbounded)
        seats = _scored_seats(store, score, trials, chosen, left_out)

    def page() -> Iterator[ChosenSeats]:
        ranks = score is not None and sort.lower().removeprefix("-") == "return"
        best = partial(_best, chosen)
        ranked = sorted(seats, key=best, reverse=sort.startswith("-")) if ranks else seats
        end = None if limit is None else min(offset + limit, 2**62)
        yield from islice(ranked, min(offset, 2**62), end)
        for remark in unmet_filters(store, filters):
            warn(remark)
        for (noun, reason), count in left_out.items():
            warn(f"Left out {counted(count, noun)} {reason}.")

    return page()


def _check_numbers(store: Store) -> None:
    """Raise `UsageError` unless a scorer, too, has written notes with the name of choices."""
    ((notes,),) = table_of(store).all("SELECT count(*) FROM notes WHERE name = ?", [CHOICE])
    if not notes:
        raise UsageError(
            f"There are no choices in {store.path}. Make one on the web page, or with "
            "`trialyard trials note ID choice '{over: OTHER_ID}'`."
        )
    if notes == len(all_choices(store)):
        raise UsageError("A choice gives neither of its trials a score. Add --format pairs.")


def _no_such_run(store: Store, run: str) -> UsageError:
    query = (
        "SELECT run FROM trials WHERE run IS NOT NULL GROUP BY run ORDER BY max(key) DESC LIMIT 5"
    )
    runs = ", ".join(row[0] for row in table_of(store).all(query, []))
    latest = runs and f" The latest are {runs}."
    return UsageError(f'There is no run "{run}" among the trials in {store.path}.{latest}')


def _actors(trial: TrialRecord, chosen: Filter) -> list[str]:
    """Return the actors that the filter describes, or all if it describes the environment."""
    return [
        name
        for name, total in trial.returns.items()
        if chosen.describes(name, trial.implementations[name], total, setup_of(trial)[0].teams)
    ] or list(trial.returns)


def _played_seats(
    store: Store, trials: Iterable[TrialRecord], chosen: Filter, left_out: _LeftOut
) -> Iterator[ChosenSeats]:
    """Attempts that were played again are kept only for one who asks for what broke off."""
    rule, keeps_all = CountingRule(table_of(store)), (chosen.outcome or "").lower() in _BROKEN_OFF
    for trial in trials:
        exclusion = rule.exclusion(trial)
        if exclusion is Exclusion.SUPERSEDED and not keeps_all:
            left_out["trial", exclusion.value] += 1
        else:
            yield ChosenSeats(trial, _actors(trial, chosen), exclusion=exclusion)


def _scored_seats(
    store: Store, name: str, trials: Iterable[TrialRecord], chosen: Filter, left_out: _LeftOut
) -> Iterator[ChosenSeats]:
    unbounded = replace(chosen, min_return=None, max_return=None)
    rule, lack = CountingRule(table_of(store)), f'with no score "{name}"'
    for trial in trials:
        if exclusion := rule.exclusion(trial):
            left_out["trial", exclusion.value] += 1
            continue
        scores = scores_of(store, trial, name)
        described = _actors(trial, unbounded)
        if not (scored := [actor for actor in described if actor in scores]):
            left_out["trial", lack] += 1
            continue
        if lacking := len(described) - len(scored):
            left_out["seat", f"{lack}, in trials where others have one"] += lacking
        seats = ChosenSeats(trial, scored, scores)
        if actors := [it for it in scored if chosen.is_within_bounds(_score(chosen, seats, it))]:
            yield seats._replace(actors=actors)


def _score(chosen: Filter, seats: ChosenSeats, actor: str) -> float:
    """An actor's score, or that of the team which the filter names. NaN if that has none."""
    name = chosen.actor if chosen.actor and chosen.actor in seats.trial.team_returns else actor
    return seats.earned(name)[0] if name in (seats.scores or ()) else math.nan


def _best(chosen: Filter, seats: ChosenSeats) -> float:
    best = max(_score(chosen, seats, actor) for actor in seats.actors)
    return -math.inf if math.isnan(best) else best
