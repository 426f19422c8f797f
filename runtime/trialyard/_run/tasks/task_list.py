"""`TaskList`: the tasks of a run, checked and kept on disk, so that memory stays level."""

import json
import os
import pickle
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from trialyard._base.errors import Problem, ProjectError, UsageError
from trialyard._base.limits import Limits
from trialyard._base.scratch import Scratch
from trialyard._base.secrets.arguments import masked
from trialyard._base.text import sorted_json
from trialyard._config.problems import shown
from trialyard._config.scalars import quoted
from trialyard._project.task_rows import ID, TaskRow
from trialyard._run.options import as_json
from trialyard._run.tasks.checks import RowChecker
from trialyard._run.tasks.files import read_rows
from trialyard._store.setups import digest

Tasks = str | os.PathLike[str] | Iterable[Mapping[str, Any]]
"""A file, or the rows themselves."""

_TASKS_IN_PAGE = 16
_MAPPING_ADVICE = (
    'Of a data set with splits, pass one: data["test"]. To play only its first rows, pass trials=.'
)
_FRAME_ADVICE = 'Pass frame.to_dict("records") for pandas, or frame.to_dicts() for Polars.'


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
        self._table = Scratch("tasks (number INTEGER PRIMARY KEY, id UNIQUE, digest, place, row)")
        if self._read_one() and not self._is_stream:
            while self._read_one():
                pass

    def __iter__(self) -> Iterator[Task]:
        number = 0
        while self.has(number):
            page = self._page(number, _TASKS_IN_PAGE)
            yield from page
            number += len(page)

    def __getitem__(self, number: int) -> Task:
        [task] = self._page(number, 1)
        return task

    def _page(self, first: int, most: int) -> list[Task]:
        """Of the tasks that have been read so far."""
        query = "SELECT id, digest, place, row FROM tasks WHERE number >= ? AND number < ?"
        return [
            Task(name, row_digest, TaskRow(place, *pickle.loads(row)))
            for name, row_digest, place, row in self._table.read(query, first, first + most)
        ]

    @property
    def is_cut_short(self) -> bool:
        """Whether more may follow than were asked for."""
        return self.count == self._most

    def has(self, number: int) -> bool:
        """Whether there is a task with this number. A stream is read that far."""
        while number >= self.count and self._read_one():
            pass
        return number < self.count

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
            for (first,) in self._table.read("SELECT place FROM tasks WHERE id = ?", name):
                message = f"the id {quoted(name)} is that of {first} too. Give each task its own."
                raise ProjectError([Problem(row.where, message)])
            content = pickle.dumps((taken.values, taken.separator))
            values = self.count, name, row_digest, row.where, content
            self._table.write("INSERT INTO tasks VALUES (?, ?, ?, ?, ?)", [values])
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
        advice = _MAPPING_ADVICE if isinstance(tasks, Mapping) else ""
        kind = type(tasks).__name__
        raise UsageError(f"tasks is a file or a list of dicts, not a {kind}. {advice}".strip())
    for number, values in enumerate(tasks):
        where = f"tasks[{number}]"
        if not (isinstance(values, Mapping) and all(isinstance(key, str) for key in values)):
            advice = _FRAME_ADVICE if hasattr(tasks, "columns") else ""
            message = f"a task is a dict with text keys, not {values!r:.80}. {advice}".strip()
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
    """It does not depend on secrets, on the order of keys, or on the file's format."""

    def described(value: Any) -> object:
        if isinstance(value, bytes):
            return digest(value)
        form = as_json(value)
        return type(value).__name__ if isinstance(form, str) and " at 0x" in form else form

    try:
        text = json.dumps(masked(row.as_json_has_it()), default=described, skipkeys=True)
        return digest(sorted_json(text).encode())
    except RecursionError:
        raise ProjectError([Problem(row.where, "this is nested too deeply.")]) from None
