"""`NoteTable`: named JSON values about trials, kept beside their records, and their checks."""

import json
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Final, NamedTuple

from trialyard._base.builtin_values import as_builtin
from trialyard._base.errors import UsageError, suggest, whole_number
from trialyard._base.limits import Limits
from trialyard._config.nodes import from_python
from trialyard._store.files.connection import StoreConnection
from trialyard._store.files.database import explained, open_for_writing
from trialyard._store.migration import write_transaction
from trialyard._store.results import TrialResult

CHOICE = "choice"
"""The note that says which of two samples of a task is the better.

It is on the chosen trial, as `{"over": ID}`. A tie is on either, as `{"tie": ID}`.
"""
OVER: Final = "over"
TIE: Final = "tie"
ON_THE_SAME_TWO = f"""
name = '{CHOICE}' AND actor IS :actor
AND (trial, coalesce(json_extract(value, '$.{OVER}'), json_extract(value, '$.{TIE}')))
    IN (VALUES (:one_key, :other), (:other_key, :one))
AND trial IN (:one_key, :other_key)
"""


_LONGEST_NAME = 200
_KEY = "SELECT max(key) FROM trials WHERE id = ? AND started = ?"
_SELECT = (
    f"SELECT id, name, value, actor, tick, author, created FROM notes WHERE trial = ({_KEY})"
    " AND name = coalesce(?, name) ORDER BY id"
)
_INSERT = (
    "INSERT INTO notes (trial, name, value, actor, tick, author, created)"
    f" SELECT key, ?, ?, ?, ?, ?, ? FROM trials WHERE key = ({_KEY})"
)
_DELETE = (
    "DELETE FROM notes WHERE trial IN (SELECT key FROM trials WHERE run = :run)"
    " AND instr(author, :author) = 1"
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
        return list(self.by_id(trial, started, name).values())

    def by_id(
        self, trial: str, started: float, name: str | None = None
    ) -> dict[int, dict[str, Any]]:
        """As `read`, with the id that `remove` takes as each note's key."""
        with self._lock, explained(self._path):
            writer = self._writer
            connection = writer if writer and writer.is_up_to_date else self._reader
            with connection.reading():
                cursor = connection.execute(_SELECT, [trial, started, name])
                columns = [column[0] for column in cursor.description]
                notes = [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]
        return {note.pop("id"): note | {"value": json.loads(note["value"])} for note in notes}

    def add(self, notes: Sequence[NewNote], replacing: tuple[str, str] | None = None) -> int:
        """Commit notes together, and return how many. Those of a deleted trial are left out.

        `replacing` is a run and the start of an author's name, whose notes on it go first.
        """
        if not replacing:
            return self._write(notes, "", {})
        return self._write(notes, _DELETE, {"run": replacing[0], "author": replacing[1]})

    def replace(self, note: NewNote, condition: str, values: Mapping[str, Any]) -> int:
        """As `add`, in one transaction with the deletion of the notes that meet a condition."""
        return self._write([note], f"DELETE FROM notes WHERE {condition}", values)

    def _write(self, notes: Sequence[NewNote], deletion: str, values: Any) -> int:
        with self._lock, explained(self._path):
            self._writer = self._writer or self._connect()
            with write_transaction(self._writer, self._path):
                if deletion:
                    self._writer.execute(deletion, values)
                now = time.time()
                rows = [(*note[2:], now, note.trial, note.started) for note in notes]
                return self._writer.executemany(_INSERT, rows).rowcount

    def remove(self, trial: str, started: float, note_id: int, created: float) -> None:
        """A later note may get the id of one that is gone, so its time must match too."""
        query = f"DELETE FROM notes WHERE trial = ({_KEY}) AND id = ? AND created = ?"
        self._write([], query, [trial, started, note_id, created])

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
    record: TrialResult,
    started: float,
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
    subjects = [*record.returns, *record.team_returns]
    if actor is not None and not (isinstance(actor, str) and actor in subjects):
        kind = "actor or team" if record.team_returns else "actor"
        raise UsageError(f'Trial {record.id} has no {kind} "{actor}". {suggest(actor, subjects)}')
    if tick is not None and (tick := whole_number(tick, "A note's tick")) > record.ticks:
        raise UsageError(f"Trial {record.id} has no tick {tick}. Its last is {record.ticks}.")
    encoded = _encoded(value, f'The note "{name}"', limits)
    return NewNote(record.id, started, name, encoded, actor, tick, author)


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
        text = json.dumps(value, allow_nan=False, ensure_ascii=False, default=_convertible)
        size = len(text.encode())
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"{what} must be JSON: text, a finite number, true, false, null, or lists and "
            f"mappings of these. {str(error).rstrip('.')}."
        ) from None
    if size > limits.note_bytes.value:
        raise UsageError(f"{what} takes {size:,} bytes, over the limit of {limits.note_bytes}.")
    return text


def _convertible(value: Any) -> Any:
    if (converted := as_builtin(value)) is not value:
        return converted
    raise TypeError(f"It holds a {type(value).__name__}")


def read_choice(value: Any) -> tuple[Any, bool] | None:
    """Return the other trial, and whether it is a tie."""
    if not isinstance(value, Mapping) or len(value) != 1:
        return None
    ((kind, other),) = value.items()
    is_choice = kind in (OVER, TIE) and isinstance(other, str | TrialResult)
    return (other, kind == TIE) if is_choice else None


def checked_choice(value: Any, tick: int | None) -> tuple[Any, bool]:
    """As `read_choice`, for a new note. Its other trial may be a prefix or a result."""
    if tick is not None:
        raise UsageError("A choice is between whole trials, so it takes no tick.")
    if (read := read_choice(value)) is None:
        raise UsageError(
            f'The note "{CHOICE}" compares this trial with another sample of its task. Its value '
            f"is {{{OVER}: ID}} or {{{TIE}: ID}}, with the other's id as text, not {value!r:.80}."
        )
    return read


def check_samples(one: TrialResult, other: TrialResult) -> None:
    """Raise `UsageError` unless these are two samples of one task, of any variants."""
    if one.id == other.id:
        raise UsageError(f"A choice needs two trials, and both of these are {one.id}.")
    advice = "A choice is between two samples of one task, which `--samples 2` plays."
    for each in (one, other):
        if each.run is None or each.task is None:
            raise UsageError(f"Trial {each.id} is of no run's task. {advice}")
    if one.run != other.run:
        raise UsageError(f"Trials {one.id} and {other.id} are of different runs. {advice}")
    if one.task != other.task:
        raise UsageError(
            f'Trial {one.id} is of the task "{one.task}", and {other.id} of "{other.task}". '
            f"{advice}"
        )
