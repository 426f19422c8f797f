"""Task files, read one row at a time: JSON Lines, JSON, CSV and Parquet."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from trialyard._base.errors import Problem, ProjectError, UsageError
from trialyard._base.extras import require
from trialyard._base.limits import Limit, Limits
from trialyard._base.text import PADDING, UNDECODABLE, open_text
from trialyard._config.problems import shown, without_duplicates
from trialyard._project.task_rows import TaskRow
from trialyard._run.tasks.csv_rows import csv_rows

_CHUNK_CHARACTERS = 2**16
_PARQUET_BATCH = 256
_SPACE = re.compile(f"[{re.escape(PADDING)}]*")
_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODER = json.JSONDecoder(object_pairs_hook=without_duplicates)


def read_rows(path: Path, limits: Limits) -> Iterator[TaskRow]:
    """Yield the rows of a file, whose ending tells its format. Raises `UsageError`."""
    name, ending = shown(path), path.suffix.lower()
    if ending == ".parquet":
        yield from _parquet_rows(path, name)
    elif ending in (".jsonl", ".ndjson", ".json"):
        with _opened(path, name) as file:
            yield from _JsonRows(file, name, limits.task_bytes)
    elif ending in (".csv", ".tsv"):
        with _opened(path, name) as file:
            yield from csv_rows(_lines(file, name, limits.task_bytes), name, limits.task_bytes)
    else:
        raise _mistake(name, "a task file ends in .jsonl, .json, .csv, .tsv or .parquet.")


def _mistake(where: str, message: str) -> ProjectError:
    return ProjectError([Problem(where, message)])


def _too_long(where: str, limit: Limit) -> ProjectError:
    return _mistake(where, f"this row is over the limit of {limit}.")


@contextmanager
def _opened(path: Path, name: str) -> Iterator[TextIO]:
    """Bytes that cannot be decoded come as lone surrogates, so that their line can be named."""
    try:
        with path.open("rb") as stream, open_text(stream, "surrogateescape") as file:
            file.reconfigure(newline=None)
            yield file
    except UnicodeError:
        raise _mistake(name, UNDECODABLE) from None
    except OSError as error:
        raise _mistake(name, f"cannot be read: {error.strerror or error}.") from None


def _lines(file: TextIO, name: str, limit: Limit) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(limit.value + 1), ""), 1):
        if len(line) > limit.value:
            raise _too_long(f"{name}:{number}", limit)
        if _UNDECODED.search(line):
            raise _mistake(f"{name}:{number}", UNDECODABLE)
        yield line


class _JsonRows:
    """The objects of one JSON list, or of a file that has them one after another."""

    def __init__(self, file: TextIO, name: str, limit: Limit) -> None:
        self._file, self._name, self._limit = file, name, limit
        self._text, self._at, self._line = "", 0, 1

    def __iter__(self) -> Iterator[TaskRow]:
        if self._take("["):
            while not self._take("]"):
                yield self._row()
                if not (self._take(",") or self._next() == "]"):
                    raise _mistake(self._where, 'the list of tasks needs a "," or a "]" here.')
            if self._next():
                raise _mistake(self._where, "the list of tasks has ended. Write one {...} a line.")
        elif self._next():
            first = self._row()
            if not self._next() and self._name.lower().endswith(".json"):
                _refuse_wrapper(first)
            yield first
            while self._next():
                yield self._row()

    @property
    def _where(self) -> str:
        return f"{self._name}:{self._line}"

    def _row(self) -> TaskRow:
        where = self._where
        values, end = self._decoded(where)
        if end - self._at > self._limit.value:
            raise _too_long(where, self._limit)
        if _UNDECODED.search(self._text, self._at, end):
            raise _mistake(where, UNDECODABLE)
        if not isinstance(values, dict):
            raise _mistake(where, 'a task is a JSON object, as in {"id": "a", "size": 6}.')
        self._advance(end)
        return TaskRow(where, values)

    def _decoded(self, where: str) -> tuple[Any, int]:
        while True:
            try:
                return _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # No token spans two lines, so only a mistake on the last may be a cut-off row.
                may_go_on = self._text.find("\n", error.pos) < 0
                if may_go_on and len(self._text) - self._at > self._limit.value:
                    raise _too_long(where, self._limit) from None
                if not (may_go_on and self._read_more()):
                    cause = error.msg.removesuffix(" at").removesuffix(" starting")
                    raise _mistake(where, f"this task is not valid JSON ({cause}).") from None
            except UsageError as error:
                raise _mistake(where, str(error)) from None
            except (ValueError, RecursionError):
                raise _mistake(where, "this task's numbers or nesting are too large.") from None

    def _next(self) -> str:
        """Skip space, and return the next character, which is empty at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            assert space
            self._advance(space.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _take(self, character: str) -> bool:
        if is_next := self._next() == character:
            self._at += 1
            self._next()
        return is_next

    def _advance(self, end: int) -> None:
        self._line += self._text.count("\n", self._at, end)
        self._at = end

    def _read_more(self) -> bool:
        rest = self._text[self._at :]
        more = self._file.read(max(_CHUNK_CHARACTERS, len(rest)))
        self._text, self._at = rest + more, 0
        return bool(more)


def _refuse_wrapper(only: TaskRow) -> None:
    """A JSON file's only object may hold the tasks, as `{"data": [...]}` or by column."""
    values = only.values.values()
    has_rows = any(isinstance(each, list) and each and isinstance(each[0], dict) for each in values)
    if has_rows or all(isinstance(each, list | dict) for each in values):
        message = "this object could be one task, or hold many. Write the tasks as one list: [...]."
        raise _mistake(only.where, message)


def _parquet_rows(path: Path, name: str) -> Iterator[TaskRow]:
    require("data", "pyarrow")
    import pyarrow
    import pyarrow.parquet

    try:
        with (
            path.open("rb") as stream,
            pyarrow.parquet.ParquetFile(stream, buffer_size=2**20) as file,
        ):
            batches = file.iter_batches(_PARQUET_BATCH, use_threads=False)
            rows = (values for batch in batches for values in batch.to_pylist())
            maps = [each.name for each in file.schema_arrow if pyarrow.types.is_map(each.type)]
            for number, values in enumerate(rows, 1):
                values |= {key: dict(values[key]) for key in maps if values[key] is not None}
                yield TaskRow(f"{name}, row {number}", values)
    except (OSError, pyarrow.ArrowException) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise _mistake(name, f"cannot be read as Parquet: {cause}.") from None
