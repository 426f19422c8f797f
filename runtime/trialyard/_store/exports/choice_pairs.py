"""Pairs from choices between two samples of a task, in place of their returns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from trialyard._base.figures import counted
from trialyard._store.exports.chosen_seats import ChosenSeats, Warn
from trialyard._store.exports.pairs import Sample, listed, pair_of, why_unpaired
from trialyard._store.reader import Store, table_of
from trialyard._store.scores.choices import Choice
from trialyard._store.scores.counting import CountingRule, Exclusion
from trialyard._store.trial_record import TrialRecord, setup_of

_TIED = "that called a tie"
_HALF_THERE = "of which one trial was pruned, played again or filtered out"
_UNCOUNTED = "of which a trial is not complete, or met a server's fault"
_NOBODYS = "on whole trials with several actors, where `--actor` must say whose play was meant"
_OVERRULED = "overruled by another choice that names the actor or its team"

_Seats = Mapping[str, ChosenSeats]
"""The trials that are to be exported, by id."""


def choice_rows(
    store: Store, choices: Sequence[Choice], seats: Iterable[ChosenSeats], warn: Warn
) -> Iterator[dict[str, Any]]:
    """Yield a pair for each choice and actor, and then say how many choices gave none."""
    named = {trial for choice in choices for trial in (choice.chosen, choice.rejected)}
    found = {each.trial.id: each for each in seats if each.trial.id in named}
    concerned = [each for each in choices if _actors(each, found)]
    made = {_subject(each, each.actor) for each in choices}
    unpaired = Counter[str]()
    for choice in concerned:
        if isinstance(pairs := _pairs(store, choice, found, made), str):
            unpaired[pairs] += 1
        else:
            yield from pairs
    if unpaired:
        gave_none = counted(unpaired.total(), "choice")
        warn(f"{gave_none} gave no pair, of {len(concerned):,}: {listed(unpaired)}.")
    if not concerned:
        warn(f"None of the store's {counted(len(choices), 'choice')} is about these seats.")


def why_no_pair(store: Store, one: TrialRecord, other: TrialRecord, actor: str) -> str | None:
    """Return why a choice between these would export no pair. It goes after "samples"."""
    rule, choice = CountingRule(table_of(store)), Choice(one.id, other.id, False, actor, None)
    found = {it.id: ChosenSeats(it, [actor], exclusion=rule.exclusion(it)) for it in (one, other)}
    if any(each.exclusion is Exclusion.SUPERSEDED for each in found.values()):
        return "of which one was played again"
    pairs = _pairs(store, choice, found, {_subject(choice, actor)})
    return pairs if isinstance(pairs, str) else None


def _pairs(
    store: Store, choice: Choice, found: _Seats, made: set[object]
) -> list[dict[str, Any]] | str:
    """Return the pairs of a choice, or why there are none."""
    if choice.is_tie:
        return _TIED
    if choice.chosen not in found or choice.rejected not in found:
        return _HALF_THERE
    better, worse = found[choice.chosen], found[choice.rejected]
    if not (better.counts and worse.counts):
        return _UNCOUNTED
    actors = [each for each in _actors(choice, found) if each in better.actors]
    if not (actors := [each for each in actors if each in worse.actors]):
        return _HALF_THERE
    # The better game for one side may be the worse for the other.
    if choice.actor is None and len({_names(each, better)[-1] for each in actors}) > 1:
        return _NOBODYS
    if not (actors := [each for each in actors if _holds(choice, _names(each, better), made)]):
        return _OVERRULED

    def sample(seats: ChosenSeats, actor: str) -> Sample:
        return Sample(store, seats.trial.id, actor, seats.trial.returns[actor])

    samples = [(sample(better, each), sample(worse, each)) for each in actors]
    pairs = (pair_of(*each, "choice") for each in samples)
    return list(filter(None, pairs)) or why_unpaired(*samples[0])


def _actors(choice: Choice, found: _Seats) -> list[str]:
    """Return the exported actors of either trial that a choice is about."""
    sides = [found[each] for each in (choice.chosen, choice.rejected) if each in found]
    about = (
        actor
        for seats in sides
        for actor in seats.actors
        if choice.actor in (None, *_names(actor, seats))
    )
    return list(dict.fromkeys(about))


def _names(actor: str, seats: ChosenSeats) -> list[str]:
    """An actor's name, and then that of its team if it has one."""
    team = setup_of(seats.trial)[0].team_of.get(actor)
    return [actor] if team is None else [actor, team]


def _holds(choice: Choice, names: list[str], made: set[object]) -> bool:
    """As with scores, an actor's own choice goes before its team's, and that before the trial's."""
    return choice.actor == next((each for each in names if _subject(choice, each) in made), None)


def _subject(choice: Choice, actor: str | None) -> object:
    return frozenset((choice.chosen, choice.rejected)), actor
