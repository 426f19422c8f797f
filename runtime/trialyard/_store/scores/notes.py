"""The notes of recorded trials, and the scores that they give."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from trialyard._base.errors import UsageError, suggest
from trialyard._core.spec import team_by_member
from trialyard._store.note_table import CHOICE, NewNote
from trialyard._store.reader import Store, TrialRecord, key_of, setup_of

Earned = tuple[float, dict[str, float]]
"""A return or a score, and its parts by name. A plain number has none."""


def add_notes(store: Store, notes: Sequence[NewNote], replacing: tuple[str, str] | None) -> int:
    return store._notes.add(notes, replacing)


def notes_by_id(store: Store, record: TrialRecord) -> dict[str, dict[str, Any]]:
    """SQLite gives a deleted row's number to the next, so an id has the note's time too."""
    notes = store._notes.by_id(record.id, record.started)
    return {f"{row}-{note['created'] * 1e6:.0f}": note for row, note in notes.items()}


def remove_note(store: Store, record: TrialRecord, note_id: str) -> bool:
    """Remove a note by its key in `notes_by_id`, and return whether it was there."""
    if note := notes_by_id(store, record).get(note_id):
        row = int(note_id.partition("-")[0])
        store._notes.remove(record.id, record.started, row, note["created"])
    return note is not None


def replace_note(store: Store, record: TrialRecord, note: NewNote) -> None:
    """Keep a note in place of its author's others of that name, on the same actor and tick."""
    same = "trial = :key AND name = :name AND (actor, tick, author) IS (:actor, :tick, :author)"
    if not store._notes.replace(note, same, note._asdict() | {"key": key_of(store, record)}):
        raise store._not_in_store(record.id)


def check_score_name(store: Store, name: str | None, runs: Sequence[str] = ()) -> None:
    """Raise `UsageError` if no trial of these runs, or else of the store, has such a note."""
    notes, values = "notes WHERE tick IS NULL", {"name": name, "runs": json.dumps(runs)}
    if runs:
        notes += " AND trial IN (SELECT key FROM trials, (SELECT value FROM json_each(:runs))"
        notes += " WHERE run = value)"
    if name is None or store._all(f"SELECT 1 FROM {notes} AND name = :name LIMIT 1", values):
        return
    names = [row[0] for row in store._all(f"SELECT DISTINCT name FROM {notes}", values)]
    by_people = "Ratings and choices come from the web page or `trialyard trials note`."
    if name in ("rating", CHOICE):
        advice = f"{by_people} {suggest(name, names)}" if names else by_people
    elif names:
        advice = suggest(name, names)
    else:
        advice = f"`trialyard score` writes a scorer's notes. {by_people}"
    place = f"of {' or '.join(runs)}" if runs else f"in {store.path}"
    raise UsageError(f'No trial {place} has a note "{name}". {advice}')


def score_of(value: Any) -> Earned | None:
    """Read a finite number, or `{part: number}` whose sum is the score. Anything else is None.

    True and false count as 1 and 0.
    """
    parts = value if isinstance(value, Mapping) else {"": value}
    if not (parts and all(isinstance(k, str) and isinstance(v, Real) for k, v in parts.items())):
        return None
    try:
        numbers = {part: float(number) for part, number in parts.items()}
        total = math.fsum(numbers.values())
    except (OverflowError, ValueError):
        return None
    return (total, numbers if parts is value else {}) if math.isfinite(total) else None


def scores_in(
    notes: Iterable[tuple[str | None, Any]],
    actors: Iterable[str],
    teams: Mapping[str, Sequence[str]],
) -> dict[str, Earned]:
    """Return the score of each actor and team that has one.

    `notes` has the subject and value of a trial's notes of one name with no tick, oldest first. An
    actor has its own latest note, or else its team's, or else the whole trial's. A team has its
    own, or else the sum of those that its members have, with a shared one counted once.
    """
    latest = {subject: score_of(value) for subject, value in notes}
    team_of = team_by_member(teams)
    subjects = {
        actor: next((each for each in (actor, team_of.get(actor)) if each in latest), None)
        for actor in actors
    }
    scores = {actor: latest.get(subject) for actor, subject in subjects.items()}
    for team, members in teams.items():
        summed = [team] if team in latest else dict.fromkeys(map(subjects.get, members))
        scores[team] = sum_of([latest.get(subject) for subject in summed])
    return {name: score for name, score in scores.items() if score}


def sum_of(scores: Iterable[Earned | None]) -> Earned | None:
    """Add up scores, part by part. None if one is missing, or if the sum is not finite."""
    total, parts = 0.0, dict[str, float]()
    for score in scores:
        if score is None:
            return None
        total += score[0]
        for name, amount in score[1].items():
            parts[name] = parts.get(name, 0.0) + amount
    return (total, parts) if math.isfinite(total) else None


def scores_of(store: Store, record: TrialRecord, name: str) -> dict[str, Earned]:
    """Return what `scores_in` makes of a trial's notes of this name."""
    notes = store._notes.read(record.id, record.started, name)
    about = [(note["actor"], note["value"]) for note in notes if note["tick"] is None]
    return scores_in(about, record.returns, setup_of(record)[0].teams)


def authors_of(store: Store, runs: Sequence[str], name: str) -> list[str]:
    """Return all who have written a score of this name on these runs."""
    query = (
        "SELECT DISTINCT author FROM trials CROSS JOIN notes ON trial = key AND name = ?"
        " WHERE run IN (SELECT value FROM json_each(?)) AND tick IS NULL AND author IS NOT NULL"
    )
    return [row[0] for row in store._all(query, [name, json.dumps(runs)])]
