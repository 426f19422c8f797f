"""The rows of a CSV file of tasks, as spreadsheets save one."""

import csv
import logging
import re
from collections.abc import Iterator
from itertools import chain

from trialyard._base.errors import Problem, ProjectError
from trialyard._base.limits import Limit
from trialyard._base.text import PADDING
from trialyard._config.scalars import quoted
from trialyard._project.task_rows import TaskRow

log = logging.getLogger("trialyard")

_TOTALS = ("total", "totals", "grand total")
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_STATED_SEPARATOR = re.compile(r'"?sep=([,;\t|])"?[,;\t|]*\s*', re.IGNORECASE)
_FIRST_ROW = "The first row must name every column, with no title above it."


def csv_rows(lines: Iterator[str], name: str, limit: Limit) -> Iterator[TaskRow]:
    """Yield each row below the header. An empty cell is left out. Raises `ProjectError`."""
    separator, skipped = "", 0
    for line in lines:
        if stated := _STATED_SEPARATOR.fullmatch(line):  # Excel reads this line, and writes it
            separator = stated[1]
        elif line.strip(PADDING + "".join(_SEPARATORS) + '"'):
            break
        skipped += 1
    else:
        return
    separator = separator or _separator(line, f"{name}:{skipped + 1}")
    csv.field_size_limit(max(csv.field_size_limit(), limit.value))
    reader = csv.reader(
        chain([line], lines),
        delimiter=separator,
        # Only where the header has them, since a cell of code may begin with spaces.
        skipinitialspace=f"{separator} " in line,
        strict=True,
    )
    header, last = list[str](), ("", "")
    while True:
        where = f"{name}:{skipped + reader.line_num + 1}"
        try:
            cells = next(reader)
        except StopIteration:
            if last[0].casefold() in _TOTALS:
                log.warning("Warning: %s looks like a row of totals, and plays as a task.", last[1])
            return
        except csv.Error as error:
            message = f'this row is not valid CSV ({error}). In a quoted cell, write a " as "".'
            raise ProjectError([Problem(where, message)]) from None
        words = [cell.strip(PADDING) for cell in cells]
        if not header:
            header = _checked_header(words, where)
        elif words == header and len(header) > 1:  # as in files that were joined
            log.warning("Warning: %s repeats the header, and is left out.", where)
        elif any(words):
            last = words[0].removesuffix(":"), where
            yield TaskRow(where, _values(header, cells, separator, where), separator)


def _separator(header: str, where: str) -> str:
    unquoted = re.sub('"[^"]*"', "", header)
    found = [each for each in _SEPARATORS if each in unquoted]
    if len(found) > 1:
        kinds = " and ".join(_SEPARATORS[each] for each in found)
        message = f"the header has {kinds}, so its columns are unclear. Separate them by one kind."
        raise ProjectError([Problem(where, message)])
    return found[0] if found else ","


def _checked_header(names: list[str], where: str) -> list[str]:
    for place, name in enumerate(names):
        if name and name in names[:place]:
            message = f"two columns are named {quoted(name)}. {_FIRST_ROW}"
            raise ProjectError([Problem(where, message)])
    return names


def _values(header: list[str], cells: list[str], separator: str, where: str) -> dict[str, str]:
    needed = max(place for place, name in enumerate(header, 1) if name)
    if len(cells) < needed or any(cell.strip() for cell in cells[len(header) :]):
        advice = f'Put a cell that holds a "{separator}" in quotes. ' * (len(cells) > needed)
        message = f"this row has {len(cells)} cells, and the header {needed}. {advice}{_FIRST_ROW}"
        raise ProjectError([Problem(where, message)])
    values = {}
    for place, (name, cell) in enumerate(zip(header, cells, strict=False)):
        is_index = place == 0 and cell.isdecimal()  # pandas writes its own with no name
        if name and cell.strip():
            values[name] = cell
        elif cell.strip() and not is_index:
            message = f"{quoted(cell)} is in column {place + 1}, which has no name. {_FIRST_ROW}"
            raise ProjectError([Problem(where, message)])
    return values
