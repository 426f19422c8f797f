"""`TaskList`: the tasks of a run, checked and kept on disk, so that memory stays level."""

import json
import os
import pickle
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from itertools import count, islice
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from trialyard._base.errors import Problem, ProjectError, UsageError
from trialyard._base.limits import Limits
from trialyard._base.secret_arguments import masked
from trialyard._config.problems import shown
from trialyard._config.scalars import quoted
from trialyard._project.task_rows import ID, TaskRow
from trialyard._run.tasks.checks import RowChecker
from trialyard._run.tasks.files import read_rows
from trialyard._store.setups import digest

Tasks = str | os.PathLike[str] | Iterable[Mapping[str, Any]]
"""A file, or the rows themselves."""


class Task(NamedTuple):
    """One task of a run."""

    id: str
    digest: str
    row: TaskRow


class TaskList:
    """The first `most` tasks of a file or an iterable. Reading raises `UsageError` at a bad row.

    A file or a collection is read at once. A stream may be endless, so it is read as it is played.
    """

    def __init__(self, tasks: Tasks, most: int | None, checker: RowChecker, limits: Limits) -> None:
        self._is_stream = not isinstance(tasks, os.PathLike | Sized)
        self.name = shown(os.fspath(tasks)) if isinstance(tasks, str | os.PathLike) else "tasks="
        self.count = 0
        """How many have been read so far."""
        self.is_complete = False
        self._rows = islice(_rows_of(tasks, limits), most)
        self._most = most
        self._checker = checker
        self._table = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._table.close)
        self._table.executescript(
            "PRAGMA cache_size = -512; PRAGMA journal_mode = OFF;"
            "CREATE TABLE tasks (number INTEGER PRIMARY KEY, id TEXT UNIQUE, digest, place, row)"
        )
        if self._read_one() and not self._is_stream:
            self.read_all()

    def __iter__(self) -> Iterator[Task]:
        for number in count():
            if number == self.count and not self._read_one():
                return
            yield self[number]

    def __getitem__(self, number: int) -> Task:
        query = "SELECT id, digest, row FROM tasks WHERE number = ?"
        name, row_digest, row = self._table.execute(query, [number]).fetchone()
        return Task(name, row_digest, pickle.loads(row))

    @property
    def is_cut_short(self) -> bool:
        """Whether more may follow than were asked for."""
        return self.count == self._most

    def read_all(self) -> None:
        while self._read_one():
            pass

    def _read_one(self) -> bool:
        if self.is_complete or (row := next(self._rows, None)) is None:
            self.is_complete = True
            self._checker.warn()
            if not self.count and self._most != 0:
                raise UsageError(f"There are no tasks in {self.name}.")
            return False
        name, row = _named(row, self.count)
        row_digest, taken = _digest_of(row), self._checker.checked(row)
        try:
            values = self.count, name, row_digest, row.where, pickle.dumps(taken)
            self._table.execute("INSERT INTO tasks VALUES (?, ?, ?, ?, ?)", values)
        except sqlite3.IntegrityError:
            (first,) = self._table.execute(
                "SELECT place FROM tasks WHERE id = ?", [name]
            ).fetchone()
            message = f"the id {quoted(name)} is that of {first} too. Give each task its own."
            raise ProjectError([Problem(row.where, message)]) from None
        except sqlite3.Error as error:
            raise UsageError(
                f"The tasks cannot be kept in the temporary folder: {error}."
            ) from None
        except (pickle.PicklingError, TypeError, AttributeError, UnicodeError) as error:
            raise ProjectError([Problem(row.where, f"this cannot be sent: {error}.")]) from None
        self.count += 1
        if self._is_stream:  # it may never end
            self._checker.warn()
        return True


def _rows_of(tasks: Tasks, limits: Limits) -> Iterator[TaskRow]:
    if isinstance(tasks, str | os.PathLike):
        yield from read_rows(Path(tasks), limits)
        return
    if isinstance(tasks, Mapping) or not isinstance(tasks, Iterable):
        advice = ' Of a data set with splits, pass one: data["test"].' * isinstance(tasks, Mapping)
        raise UsageError(
            f"tasks is a file or a list of dicts, not a {type(tasks).__name__}.{advice}"
        )
    for number, values in enumerate(tasks):
        where = f"tasks[{number}]"
        if not (isinstance(values, Mapping) and all(isinstance(key, str) for key in values)):
            advice = ' For a data frame, pass frame.to_dict("records").' * hasattr(tasks, "columns")
            message = f"a task is a dict with text keys, not {values!r:.80}.{advice}"
            raise ProjectError([Problem(where, message)])
        yield TaskRow(where, values)


def _named(row: TaskRow, number: int) -> tuple[str, TaskRow]:
    """The task's id; and its row, with `id` spelt so and without what is null."""
    values = {key: value for key, value in row.values.items() if value is not None}
    if ID not in values:
        values = {ID if key.casefold() == ID else key: value for key, value in values.items()}
    given = values.get(ID, number)
    if isinstance(given, float) and given.is_integer():  # as a data frame with gaps has them
        given = int(given)
    if isinstance(given, bool) or not isinstance(given, str | Integral) or not str(given).strip():
        message = f'"id" must be text or a whole number, not {given!r:.80}.'
        raise ProjectError([Problem(row.where, message)])
    return str(given).strip(), replace(row, values=values)


def _digest_of(row: TaskRow) -> str:
    """It does not depend on secrets, on the order of columns, or on the file's format."""

    def as_json(value: Any) -> object:
        if isinstance(value, bytes):
            return digest(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        return type(value).__name__ if " at 0x" in (text := str(value)) else text

    def as_cell(value: Any) -> str:
        if isinstance(value, str):
            return value
        return json.dumps(value, default=as_json, skipkeys=True)

    try:
        cells = {key: as_cell(value) for key, value in masked(row.values).items()}
    except RecursionError:
        raise ProjectError([Problem(row.where, "this is nested too deeply.")]) from None
    return digest(json.dumps(cells, sort_keys=True).encode())
