"""Notes: named JSON values about a trial, kept beside its record. Scores are notes."""

import json
import math
import threading
import time
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from trialyard._base.errors import UsageError, suggest, whole_number
from trialyard._base.limits import Limits
from trialyard._config.nodes import from_python
from trialyard._store.files.connection import StoreConnection
from trialyard._store.files.database import explained, open_for_writing
from trialyard._store.migration import write_transaction
from trialyard._store.results import TrialResult

if TYPE_CHECKING:
    from trialyard._store.reader import Store, TrialRecord

Score = tuple[float, dict[str, float]]
"""A score, and its parts by name. A plain number has none."""

_LONGEST_NAME = 200
_KEY = "SELECT max(key) FROM trials WHERE id = ? AND started = ?"
_SELECT = (
    f"SELECT name, value, actor, tick, author, created FROM notes WHERE trial = ({_KEY})"
    " AND name = coalesce(?, name) ORDER BY id"
)
_INSERT = (
    "INSERT INTO notes (trial, name, value, actor, tick, author, created)"
    f" SELECT key, ?, ?, ?, ?, ?, ? FROM trials WHERE key = ({_KEY})"
)
# A judge signs with its model in brackets, which may have changed since.
_DELETE = (
    "DELETE FROM notes WHERE trial IN (SELECT key FROM trials WHERE run = :run)"
    " AND (author = :author OR instr(author, :author || ' (llm:') = 1)"
)


class NewNote(NamedTuple):
    """A checked note, ready to be written."""

    trial: str
    started: float
    """With the id, this tells the trial from any other."""
    name: str
    value: str
    """As JSON."""
    actor: str | None
    tick: int | None
    author: str | None


class NoteTable:
    """The notes of one store. Any thread may use it.

    It writes on a connection of its own, since an unfinished `Store.trials` keeps the store's at
    an earlier moment, from which SQLite cannot write.
    """

    def __init__(self, reader: StoreConnection, path: Path) -> None:
        self._reader, self._path = reader, path
        self._writer: StoreConnection | None = None
        self._lock = threading.Lock()

    def read(self, trial: str, started: float, name: str | None = None) -> list[dict[str, Any]]:
        """Return a trial's notes, or those of one name, the oldest first."""
        with self._lock, explained(self._path):
            writer = self._writer
            connection = writer if writer and writer.is_up_to_date else self._reader
            with connection.reading():
                cursor = connection.execute(_SELECT, [trial, started, name])
                columns = [column[0] for column in cursor.description]
                notes = [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]
        return [note | {"value": json.loads(note["value"])} for note in notes]

    def add(self, notes: Sequence[NewNote], replacing: tuple[str, str] | None = None) -> int:
        """Commit notes together, and return how many. Those of a deleted trial are left out.

        `replacing` is a run and an author, whose notes on it are deleted first.
        """
        with self._lock, explained(self._path):
            self._writer = self._writer or self._connect()
            with write_transaction(self._writer, self._path):
                if replacing:
                    self._writer.execute(_DELETE, {"run": replacing[0], "author": replacing[1]})
                now = time.time()
                rows = [(*note[2:], now, note.trial, note.started) for note in notes]
                return self._writer.executemany(_INSERT, rows).rowcount

    def close(self) -> None:
        with self._lock:
            if self._writer:
                self._writer.close()

    def _connect(self) -> StoreConnection:
        with self._reader.reading():
            ((mode,),) = self._reader.execute("PRAGMA journal_mode").fetchall()
        if mode != "wal":  # as after VACUUM INTO; a second connection would wait for the first
            return self._reader
        if not self._path.exists():
            raise UsageError(f"The store {self._path} has been moved or deleted.")
        return open_for_writing(self._path)


def new_note(
    record: "TrialRecord",
    name: str,
    value: Any,
    actor: str | None,
    tick: int | None,
    author: str | None,
    limits: Limits,
) -> NewNote:
    """Check a note against its trial. Raises `UsageError`."""
    checked_name(name, "A note's name")
    if author is not None:
        checked_name(author, "A note's author")
    if actor is not None and not (isinstance(actor, str) and actor in record.returns):
        raise UsageError(
            f'Trial {record.id} has no actor "{actor}". {suggest(actor, record.returns)}'
        )
    if tick is not None and (tick := whole_number(tick, "A note's tick")) > record.ticks:
        raise UsageError(f"Trial {record.id} has no tick {tick}. Its last is {record.ticks}.")
    encoded = _encoded(value, f'The note "{name}"', limits)
    return NewNote(record.id, record.started, name, encoded, actor, tick, author)


def checked_name(name: object, what: str, longest: int = _LONGEST_NAME) -> str:
    is_text = isinstance(name, str) and name.isprintable()
    if not (is_text and 0 < len(text := str(name)) <= longest and text == text.strip()):
        raise UsageError(
            f"{what} is one line of 1 to {longest} characters, with no space at either end, "
            f"not {name!r:.80}."
        )
    return text


def _encoded(value: Any, what: str, limits: Limits) -> str:
    from_python(value, what, limits)  # for the limit on nesting
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False, default=_plain)
        size = len(text.encode())
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"{what} must be JSON: text, a finite number, true, false, null, or lists and "
            f"mappings of these. {str(error).rstrip('.')}."
        ) from None
    if size > limits.note_bytes.value:
        raise UsageError(f"{what} takes {size:,} bytes, over the limit of {limits.note_bytes}.")
    return text


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's and Torch's arrays and numbers
        return value.tolist()
    raise TypeError(f"It holds a {type(value).__name__}")


def record_named(store: "Store", trial: "str | TrialResult") -> "TrialRecord":
    """Return the record that an id, a prefix, a result or a record stands for, as it is now."""
    from trialyard._store.reader import TrialRecord

    if isinstance(trial, TrialRecord) and trial.outcome:
        if not store._all(_KEY, [trial.id, trial.started])[0][0]:
            raise not_in_store(store, trial.id)
        return trial
    if isinstance(trial, str):
        return store.trial(trial)
    if not isinstance(trial, TrialResult):
        raise UsageError(f"A trial is an id, a result or a record, not {trial!r:.80}.")
    if (record := store.trial(trial.id)).id != trial.id:
        raise not_in_store(store, trial.id)
    return record


def not_in_store(store: "Store", trial: str) -> UsageError:
    return UsageError(f"Trial {trial} is not in {store.path}. It may have been pruned.")


def add_notes(store: "Store", notes: Sequence[NewNote], replacing: tuple[str, str] | None) -> int:
    return store._notes.add(notes, replacing)


def notes_of(record: "TrialRecord") -> list[dict[str, Any]]:
    """Return a record's notes. Like its ticks, they can be read while its store is open."""
    return record._notes()


def check_score_name(store: "Store", name: str | None, runs: Sequence[str] = ()) -> None:
    """Raise `UsageError` if no trial of these runs, or else of the store, has such a note."""
    notes, values = "notes WHERE tick IS NULL", {"name": name, "runs": json.dumps(runs)}
    if runs:
        notes += " AND trial IN (SELECT key FROM trials, (SELECT value FROM json_each(:runs))"
        notes += " WHERE run = value)"
    if name is None or store._all(f"SELECT 1 FROM {notes} AND name = :name LIMIT 1", values):
        return
    names = [row[0] for row in store._all(f"SELECT DISTINCT name FROM {notes}", values)]
    advice = suggest(name, names) if names else "`trialyard score` writes such notes."
    place = f"of {' or '.join(runs)}" if runs else f"in {store.path}"
    raise UsageError(f'No trial {place} has a note "{name}". {advice}')


def score_of(value: Any) -> Score | None:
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


def scores_of(store: "Store", record: "TrialRecord", name: str) -> dict[str, Score]:
    """Return each actor's score under this name. An actor that has none is left out.

    It is the actor's latest note with no tick, or else the latest about the whole trial.
    """
    notes = store._notes.read(record.id, record.started, name)
    latest = {note["actor"]: note["value"] for note in notes if note["tick"] is None}
    scores = {actor: score_of(latest.get(actor, latest.get(None))) for actor in record.returns}
    return {actor: score for actor, score in scores.items() if score}
