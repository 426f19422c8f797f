"""Reading and changing the notes of a store's trials."""

import json
from collections.abc import Sequence
from typing import Any

from trialyard._store.note_table import NewNote
from trialyard._store.reader import Store, table_of
from trialyard._store.scores.note_scores import Earned, scores_in
from trialyard._store.trial_record import TrialRecord, setup_of


def add_notes(store: Store, notes: Sequence[NewNote], replacing: tuple[str, str] | None) -> int:
    return table_of(store).notes.add(notes, replacing)


def notes_by_id(store: Store, record: TrialRecord) -> dict[str, dict[str, Any]]:
    """SQLite gives a deleted row's number to the next, so an id has the note's time too."""
    notes = table_of(store).notes.by_id(record.id, record.started)
    return {f"{row}-{note['created'] * 1e6:.0f}": note for row, note in notes.items()}


def remove_note(store: Store, record: TrialRecord, note_id: str) -> bool:
    """Remove a note by its key in `notes_by_id`, and return whether it was there."""
    if note := notes_by_id(store, record).get(note_id):
        row = int(note_id.partition("-")[0])
        table_of(store).notes.remove(record.id, record.started, row, note["created"])
    return note is not None


def replace_note(store: Store, record: TrialRecord, note: NewNote) -> None:
    """Keep a note in place of its author's others of that name, on the same actor and tick."""
    same = "trial = :key AND name = :name AND (actor, tick, author) IS (:actor, :tick, :author)"
    table = table_of(store)
    if not table.notes.replace(note, same, note._asdict() | {"key": table.key_of(record)}):
        raise table.not_in_store(record.id)


def scores_of(store: Store, record: TrialRecord, name: str) -> dict[str, Earned]:
    """Return what `scores_in` makes of a trial's notes of this name."""
    notes = table_of(store).notes.read(record.id, record.started, name)
    about = [(note["actor"], note["value"]) for note in notes if note["tick"] is None]
    return scores_in(about, record.returns, setup_of(record)[0].teams)


def authors_of(store: Store, runs: Sequence[str], name: str) -> list[str]:
    """Return all who have written a score of this name on these runs."""
    query = (
        "SELECT DISTINCT author FROM trials CROSS JOIN notes ON trial = key AND name = ?"
        " WHERE run IN (SELECT value FROM json_each(?)) AND tick IS NULL AND author IS NOT NULL"
    )
    return [row[0] for row in table_of(store).all(query, [name, json.dumps(runs)])]
