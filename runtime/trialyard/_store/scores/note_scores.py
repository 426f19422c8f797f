"""The scores that a trial's notes give its actors and teams."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from trialyard._base.errors import UsageError, suggest
from trialyard._core.spec import team_by_member
from trialyard._store.note_table import CHOICE
from trialyard._store.trial_table import TrialTable

Earned = tuple[float, dict[str, float]]
"""A return or a score, and its parts by name. A plain number has none."""


def check_score_name(table: TrialTable, name: str | None, runs: Sequence[str] = ()) -> None:
    """Raise `UsageError` if no trial of these runs, or else of the store, has such a note."""
    notes, values = "notes WHERE tick IS NULL", {"name": name, "runs": json.dumps(runs)}
    if runs:
        notes += " AND trial IN (SELECT key FROM trials, (SELECT value FROM json_each(:runs))"
        notes += " WHERE run = value)"
    if name is None or table.all(f"SELECT 1 FROM {notes} AND name = :name LIMIT 1", values):
        return
    names = [row[0] for row in table.all(f"SELECT DISTINCT name FROM {notes}", values)]
    by_people = "Ratings and choices come from the web page or `trialyard trials note`."
    if name in ("rating", CHOICE):
        advice = f"{by_people} {suggest(name, names)}" if names else by_people
    elif names:
        advice = suggest(name, names)
    else:
        advice = f"`trialyard score` writes a scorer's notes. {by_people}"
    place = f"of {' or '.join(runs)}" if runs else f"in {table.path}"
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
